"""conjugate.py is held to the joint Gaussian of w and y, and the spectral form to conjugate.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfNormal, InverseGamma, LogNormal
from bayestwin.analytic.regression import LeastSquares
from support import condition, dense_log_evidence, dense_posterior, regression, scale_log_density

NOISE = 300.0
shapes = pytest.mark.parametrize("shape", [(30, 4), (6, 6), (5, 12)], ids=["tall", "square", "wide"])


def prior_for(width):
    rng = np.random.default_rng(width)
    return rng.normal(0, 10, width), 10 ** rng.uniform(0, 2, width)


@shapes
def test_condition_equals_conditioning_the_joint_gaussian(shape):
    """This form works with the n × n covariance of y, and never forms a precision."""
    X, y = regression(*shape)
    mean, sd = prior_for(shape[1])
    V = np.diag(sd**2)
    K = X @ V @ X.T + NOISE**2 * np.eye(len(y))
    gain = V @ X.T @ np.linalg.inv(K)

    found = condition(LeastSquares(X, y, len(y)), NOISE, mean, sd**2)
    assert_allclose(found.mean, mean + gain @ (y - X @ mean), rtol=1e-9)
    assert_allclose(found.covariance, V - gain @ X @ V, rtol=1e-8)
    assert_allclose(found.log_evidence, stats.multivariate_normal(X @ mean, K).logpdf(y), rtol=1e-11)


@shapes
def test_an_infinite_variance_is_a_flat_prior_of_density_one(shape):
    X, y = regression(*shape)
    mean, sd = prior_for(shape[1])
    data = LeastSquares(np.column_stack([np.ones(len(y)), X]), y, len(y))
    found = condition(data, NOISE, np.append(0.0, mean), np.append(np.inf, sd**2))
    assert_allclose(found.mean, dense_posterior(X, y, mean, np.diag(sd**2), NOISE)[0], rtol=1e-9)
    assert_allclose(found.log_evidence, dense_log_evidence(X, y, mean, np.diag(sd**2), NOISE), rtol=1e-11)


def dense_rows(X, y, counts, intercept):
    design = np.column_stack([np.ones(len(y)), X]) if intercept else X
    return LeastSquares(np.sqrt(counts)[:, None] * design, np.sqrt(counts) * y, counts.sum())


@shapes
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("unpenalized", [[], [1]])
@pytest.mark.parametrize("duplicate", [False, True])
def test_the_fast_path_equals_condition_at_given_scales(shape, intercept, unpenalized, duplicate):
    X, y = regression(*shape)
    if duplicate:
        X[:, 3] = 2 * X[:, 0]
    counts = np.resize([1, 2.5, 4], len(y))
    mean, sd = prior_for(shape[1])
    model = AnalyticRegressor(Gaussian(mean, sd), noise=NOISE, fit_intercept=intercept, unpenalized=unpenalized)
    model.set_params(weight_kind="counts").fit(X, y, counts)

    variances = sd**2
    variances[unpenalized] = np.inf
    if intercept:
        mean, variances = np.append(0.0, mean), np.append(np.inf, variances)
    expected = condition(dense_rows(X, y, counts, intercept), NOISE, mean, variances)
    assert_allclose(model.posterior_.mean, expected.mean, rtol=1e-8)
    assert_allclose(model.map_coef_, expected.mean[-shape[1] :], rtol=1e-8)
    assert_allclose(model.posterior_.cov, expected.covariance, rtol=1e-8)
    assert_allclose(model.log_evidence_, expected.log_evidence, rtol=1e-11)


@pytest.mark.parametrize("shape", [(30, 4), (8, 12)], ids=["tall", "wide"])
@pytest.mark.parametrize("noise", [InverseGamma(4, 4 * NOISE**2), HalfNormal(NOISE)], ids=["student", "gaussian"])
def test_the_fast_path_equals_condition_summed_over_the_scales(shape, noise):
    X, y = regression(*shape)
    ratio = LogNormal(0.05, 0.5)
    model = AnalyticRegressor(Gaussian(scale=ratio), noise=noise, standardize=False).fit(X, y)

    data = dense_rows(X, y, np.ones(len(y)), intercept=True)
    log_sds, log_ratios = np.log(NOISE) + np.arange(-2.5, 3.5, 0.08), np.log(0.05) + np.arange(-4, 4, 0.2)
    nodes = []
    for sd in np.exp(log_sds):
        for r in np.exp(log_ratios):
            variances = np.append(np.inf, np.full(shape[1], (r * sd) ** 2))
            nodes.append(condition(data, sd, np.zeros(shape[1] + 1), variances))
    log_priors = [scale_log_density(prior, np.exp(x)) + x for prior, x in [(noise, log_sds), (ratio, log_ratios)]]
    log_mass = np.add.outer(*log_priors).ravel() + np.log(0.08 * 0.2) + [node.log_evidence for node in nodes]
    mass = special.softmax(log_mass)
    means = np.array([node.mean for node in nodes])
    within = np.tensordot(mass, [node.covariance for node in nodes], axes=1)

    assert_allclose(model.log_evidence_, special.logsumexp(log_mass), atol=1e-7)
    assert_allclose(model.posterior_.mean, mass @ means, rtol=1e-6)
    assert_allclose(model.posterior_.cov, within + np.cov(means.T, aweights=mass, ddof=0), rtol=1e-6)
