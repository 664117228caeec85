"""The shortcuts for many rows against the plain ways, on both sides of their guards."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from bayestwin.analytic import AnalyticRegressor, Gaussian
from bayestwin.analytic.data import gram
from bayestwin.analytic.engine.marginals import SPLINE_ERROR
from bayestwin.analytic.posterior import few_nodes
from support import regression, sketch_error

ROWS = 70_000


def nearly_collinear(gap, order="C"):
    """The last column, y, differs from the first by ``gap`` of its sd. The second is a timestamp."""
    rng = np.random.default_rng(0)
    table = rng.standard_normal((ROWS, 4))
    table[:, -1] = table[:, 0] + gap * table[:, -1]
    return np.asarray(table * [1e-6, 3e3, 1, 1e5] + [0, 1.7e9, 5, 0], order=order)


def cross_product_factor(table, weights=None):
    return gram.factor(table[:, :-1], table[:, -1], weights, table[0])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("weights", [None, np.resize([0, 1, 2.5], ROWS)], ids=["plain", "weighted"])
@pytest.mark.parametrize("gap", [1.0, 3.3e-3])
def test_cross_products_give_the_factor_of_qr_in_every_direction(gap, weights, order):
    table = nearly_collinear(gap, order)
    design = np.column_stack([np.ones(ROWS), table - table[0]])
    plain = np.linalg.qr(design if weights is None else np.sqrt(weights)[:, None] * design, mode="r")
    whitened = linalg.solve_triangular(plain, cross_product_factor(table, weights).T, trans="T")
    assert_allclose(whitened @ whitened.T, np.eye(5), atol=2 * gram.MOST_ERROR, rtol=0)


@pytest.mark.parametrize("gap", [2.7e-3, 1e-8, 0.0])
def test_cross_products_are_not_used_beyond_their_guard(gap):
    assert cross_product_factor(nearly_collinear(gap)) is None


def test_the_guard_judges_all_rows_and_not_only_its_sample():
    table = nearly_collinear(1.0)
    table[1] = [1e3, 1.7e9, 5, 1e14]
    assert cross_product_factor(table) is None


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_squares_beyond_floating_point_go_the_plain_way(size):
    with np.errstate(all="ignore"):
        assert cross_product_factor(size * nearly_collinear(1.0)) is None


@pytest.mark.parametrize("distinct", [1, 3, 50])
def test_gauss_nodes_keep_eleven_moments(distinct):
    rng = np.random.default_rng(0)
    x, mass = rng.gumbel(size=distinct), rng.dirichlet(np.ones(distinct))
    nodes, node_mass = few_nodes.gauss_nodes(x, mass)
    assert len(nodes) == min(distinct, 6)
    assert_allclose(node_mass @ np.vander(nodes, 12), mass @ np.vander(x, 12), rtol=1e-8)


@pytest.mark.parametrize("df", [3, 40, np.inf])
@pytest.mark.parametrize("z", [-2.5, 0.7])
def test_the_series_leaves_out_only_the_sixth_power(z, df):
    t, d = stats.t(df), 0.01
    series = d + few_nodes._series(z, df) @ d ** np.arange(2, 6)
    assert abs(series - (t.cdf(z + d) - t.cdf(z)) / t.pdf(z)) < d**6


MODELS = {
    "default": {},
    "flat": {"prior": "flat"},
    "known noise": {"noise": 300.0},
    "no intercept": {"fit_intercept": False},
    "an unpenalized column": {"unpenalized": [1]},
    "absolute scale": {"prior": Gaussian(scale=10.0)},
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rows", [12, 60, 3000])
def test_sketched_quantiles_are_the_plain_ones_near_and_far(name, rows, monkeypatch):
    X, y = regression(rows)
    model = AnalyticRegressor(**MODELS[name]).fit(X, y)
    for farthest in (1, 10, 100):
        assert sketch_error(model, X, farthest, monkeypatch)[0] < SPLINE_ERROR / 2


@pytest.mark.parametrize(("rows", "is_used"), [(3000, True), (12, False)])
def test_the_sketch_is_used_only_where_the_data_fix_the_scale(rows, is_used, monkeypatch):
    X, y = regression(rows)
    assert sketch_error(AnalyticRegressor().fit(X, y), X, 2, monkeypatch)[1] == is_used
