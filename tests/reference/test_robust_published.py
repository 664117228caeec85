"""Student-t noise against published fits, and on a table whose outliers mask one another."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, StudentT
from bayestwin.models import MCMCRegressor
from support import normalised


@pytest.fixture(scope="module")
def published(reference):
    return json.loads((reference / "robust" / "student_t.json").read_text(encoding="utf-8"))


def table_of(reference, entry):
    table = pd.read_csv(reference / "robust" / entry["csv"])
    target, terms = entry["formula"].split(" ~ ")
    return table[terms.split(" + ")], table[target]


@pytest.mark.parametrize(
    ("name", "path"), [("marietta", ["published"]), ("stackloss", ["maximum_likelihood_computed_here", "nu_4"])]
)
def test_the_map_at_the_fitted_scales_is_the_maximum_likelihood_fit(reference, published, name, path):
    fit = published[name]
    for key in path:
        fit = fit[key]
    model = AnalyticRegressor("flat", noise=fit["scale"], likelihood=StudentT(fit["nu"]))
    model.fit(*table_of(reference, published[name]))
    assert_allclose([model.map_intercept_, *model.map_coef_], fit["coefficients"], rtol=1e-4)
    assert_allclose(model.log_likelihood(model.map_coef_, model.map_intercept_), fit["log_likelihood"], atol=1e-5)


def test_the_posterior_of_stackloss(reference, published):
    expected = published["stackloss"]["posterior_nu_4_computed_here"]
    model = AnalyticRegressor("flat", likelihood="student").fit(*table_of(reference, published["stackloss"]))
    errors = (model.summary()[["mean", "sd"]].T - np.array([expected["mean"], expected["sd"]])) / expected["sd"]
    assert errors.abs().max(axis=None) < model.accuracy_.error < 0.05


@pytest.mark.parametrize("jitter", [0.0, 0.05])
def test_the_main_mode_of_the_stars_repeated_ten_times(reference, jitter):
    """A climb from least squares ends at a negative slope, which holds next to none of the mass."""
    stars = pd.read_csv(reference / "robust" / "starsCYG.csv")[["log.Te", "log.light"]].to_numpy()
    x, y = (np.tile(stars, (10, 1)) + np.random.default_rng(0).normal(0.0, jitter, (470, 2))).T
    x -= np.median(x)
    model = MCMCRegressor("flat", likelihood=StudentT(1), random_state=0).fit(x[:, None], y)
    assert model.check(x[:, None], y).verdict == "pass"

    levels, slopes, scales = np.linspace(4.9, 5.3, 21), np.linspace(-1, 4, 101), np.geomspace(0.2, 0.5, 17)
    log_mass = [
        stats.cauchy.logpdf((y - slope * x - levels[:, None]), scale=scales[:, None, None]).sum(axis=2)
        for slope in slopes
    ]
    mass = normalised(np.array(log_mass)).sum(axis=(1, 2))
    mean = mass @ slopes
    sd = np.sqrt(mass @ (slopes - mean) ** 2)
    twin = model.twin_
    assert mean > 1
    assert_allclose(twin.summary().loc["x0", ["mean", "sd"]], [mean, sd], rtol=0, atol=twin.accuracy_.error * sd)
