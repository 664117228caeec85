"""cdf(ppf(q)) = q, for every distribution that a fit returns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, Laplace
from bayestwin.analytic.posterior.distributions.mixture import Mixture
from support import regression

LEVELS = np.array([1e-9, 1e-4, 0.025, 0.3, 0.5, 0.7, 0.975, 1 - 1e-6])[:, None]


def assert_quantiles_invert(model, X):
    posterior = model.posterior_
    distributions = [
        posterior.marginals(),
        *map(posterior.marginal, model.prior_.hyperpriors),
        posterior.contrast({"x0": 1, "x1": -2}),
        model.predictive(X[:3]),
        model.predictive(X[:3], noise=False),
    ]
    for distribution in distributions:
        assert np.abs(distribution.cdf(distribution.ppf(LEVELS)) - LEVELS).max() < 1e-8


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
@pytest.mark.parametrize("seed", range(4))
def test_a_raw_interaction_whose_weights_are_a_spike_and_a_slab(prior, seed):
    rng = np.random.default_rng(seed)
    year, group = rng.integers(2000, 2021, 200), rng.integers(0, 2, 200)
    X = np.column_stack([year, group, year * group])
    y = 0.05 * (year - 2010) * group + rng.normal(0, 0.3, 200)
    assert_quantiles_invert(AnalyticRegressor(prior).fit(X, y), X)


@pytest.mark.parametrize("prior", ["flat", Gaussian(0, 5.0), Laplace(0, 5.0), "gaussian"], ids=str)
@pytest.mark.parametrize("rows", [7, 60])
def test_nearly_equal_columns_of_unequal_sizes(prior, rows):
    X, y = regression(rows, 4, correlation=1 - 1e-10)
    X *= [1e-4, 1, 1, 1e3]
    assert_quantiles_invert(AnalyticRegressor(prior).fit(X, y), X)


@pytest.mark.parametrize("df", [0.5, 3.0, np.inf])
def test_mixtures_of_far_apart_components_against_scipys_cdf(df):
    rng = np.random.default_rng(0)
    mass = rng.dirichlet(np.ones(5))
    scale = 10 ** rng.uniform(-9, 9, (40, 5))
    loc = scale * rng.normal(0, 30, scale.shape)
    q = np.tile(LEVELS, 40)
    x = Mixture(mass, loc, scale, df).ppf(q)
    assert_allclose(stats.t.cdf(x[..., None], df, loc, scale) @ mass, q, rtol=1e-7)


def test_a_line_that_is_known_exactly_has_that_value_for_every_quantile():
    model = AnalyticRegressor(fit_intercept=False).fit(*regression())
    assert_allclose(model.predict_interval(np.zeros((2, 4)), noise=False), 0.0, atol=1e-290)
