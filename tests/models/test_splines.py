"""Splines: where their knots go, their penalty, and how they go on beyond the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.stats import chi2

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import TableRegressor, load
from support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:Some rows lie outside")
NOISE = 0.2


def waves(x):
    return pd.DataFrame({"x": x, "y": np.sin(x) + np.random.default_rng(1).normal(0, NOISE, len(x))})


def test_a_smooth_with_a_knot_at_each_value_is_the_smoothing_spline():
    """SciPy's minimises RSS + λ∫f″², where λ follows from the sd that the curved part has over the rows."""
    x = np.sort(np.random.default_rng(0).lognormal(0.5, 1, 25))
    table = waves(x)
    grid = np.linspace(x[0], x[-1], 200_001)
    bends = CubicSpline(x, np.eye(len(x)), bc_type="natural")(grid, 2)
    eigenvalues = np.linalg.eigvalsh(bends.T @ bends * (grid[1] - grid[0]))[2:]  # The other two are of a line.
    variance = np.sum(1 / eigenvalues) / len(x)
    expected = make_smoothing_spline(x, table["y"], lam=NOISE**2 * variance / 3.0**2)
    model = TableRegressor(AnalyticRegressor("flat", noise=NOISE), "y ~ s(x, k=25)", group_scale=3.0).fit(table)
    assert_allclose(model.predict(pd.DataFrame({"x": grid[::2000]})), expected(grid[::2000]), atol=1e-4 * NOISE)


EVEN = np.random.default_rng(0).uniform(0, 10, 200)
SHAPES = {
    "one far above": np.append(EVEN, 2000),
    "one far below": np.append(EVEN, -2000),
    "mostly zeros": np.append(EVEN, np.zeros(600)),
    "capped": np.minimum(EVEN, 5),
    "five values": np.resize([0.0, 1, 2, 3, 50], 200),
    "values that differ by rounding": np.resize([0.1 + 0.2, 0.3, 1, 2, 3, 4], 200),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_smooth_follows_the_rows_wherever_they_lie(shape):
    """Twenty unpenalised columns would leave squared errors that sum to the noise variance times a χ² of 20."""
    table = waves(SHAPES[shape])
    errors = TableRegressor(formula="y ~ s(x)").fit(table).predict(table) - np.sin(table["x"])
    assert np.sum(errors**2) < NOISE**2 * chi2(20).ppf(0.999)


@pytest.mark.parametrize("shape", ["mostly zeros", "capped"])
@pytest.mark.parametrize("term", ["s(x)", "bs(x, df=7)", "bs(x, knots=[2], degree=1)"])
def test_a_spline_goes_on_along_its_tangent(term, shape):
    table = waves(SHAPES[shape])
    model = TableRegressor(AnalyticRegressor("flat"), f"y ~ {term}").fit(table)
    for end, step in ((table["x"].max(), 1.0), (table["x"].min(), -1.0)):
        x = end + step * np.array([-1e-6, 0, 1, 100])
        gradients = np.diff(model.predict(pd.DataFrame({"x": x}))) / np.diff(x)
        assert_allclose(gradients, gradients[0], rtol=1e-3)


@pytest.mark.parametrize("folder", ["format_1", "format_2"])
def test_b_splines_of_an_earlier_format_go_on_as_cubics(folder):
    model = load(ROOT / "tests/fixtures" / folder / "table-splines.nc")
    rows = pd.DataFrame({"area": [300.0, 400, 500, 600, 700], "year": 2010, "sold": 1})
    third_differences = np.diff(model.transform(rows).filter(like="bs(").iloc[:, -1], 3)
    assert third_differences[0] > 1
    assert third_differences[0] == pytest.approx(third_differences[1])
