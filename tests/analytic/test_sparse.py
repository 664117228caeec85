"""The twins of the horseshoe and of the spike-and-slab prior, against brute force."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from bayestwin.analytic import AnalyticRegressor, Flat, HalfCauchy, Horseshoe, LogNormal, SpikeAndSlab
from bayestwin.analytic.interface import DEFAULTS
from support import dense_log_evidence, dense_posterior, normalised, regression

# Spike-and-slab

X, Y = regression(rows=25, width=5, correlation=0.8)
SUBSETS = np.array(list(product([False, True], repeat=5)))


def over_subsets(scale, noise, log_priors):
    """Each subset's log mass, and its mean and second moments, with the intercept first."""
    log_mass, means, squares = [], np.zeros((len(SUBSETS), 6)), np.zeros((len(SUBSETS), 6, 6))
    for k, subset in enumerate(SUBSETS):
        given = X[:, subset], Y, 0.0, scale**2 * np.eye(subset.sum()), noise
        log_mass.append(dense_log_evidence(*given) + log_priors[subset.sum()])
        mean, cov = dense_posterior(*given)
        own = np.flatnonzero(np.append(True, subset))
        means[k, own] = mean
        squares[k][np.ix_(own, own)] = cov + np.outer(mean, mean)
    return np.array(log_mass), means, squares


SIZES = np.arange(6)
LOG_PRIORS = {
    0.3: SIZES * np.log(0.3) + (5 - SIZES) * np.log(0.7),
    None: special.betaln(1 + SIZES, 5 + 5 - SIZES) - special.betaln(1, 5),
}


@pytest.mark.parametrize("inclusion", LOG_PRIORS)
def test_the_sum_over_subsets_is_brute_forces(inclusion):
    model = AnalyticRegressor(SpikeAndSlab(20.0, inclusion=inclusion), noise=300.0).fit(X, Y)
    log_mass, means, squares = over_subsets(20.0, 300.0, LOG_PRIORS[inclusion])
    mass = normalised(log_mass)
    mean = mass @ means
    assert_allclose(model.posterior_.mean, mean, rtol=1e-10)
    assert_allclose(model.posterior_.cov, np.tensordot(mass, squares, 1) - np.outer(mean, mean), rtol=1e-10)
    assert_allclose(model.summary()["prob_included"][1:], mass @ SUBSETS, rtol=1e-10)
    assert_allclose(model.log_evidence_, special.logsumexp(log_mass), rtol=1e-10)

    best = model.subsets(3)
    assert_allclose(best["probability"], np.sort(mass)[:-4:-1], rtol=1e-10)
    assert best["included"][0] == tuple(f"x{j}" for j in np.flatnonzero(SUBSETS[mass.argmax()]))
    assert_allclose(model.map_coef_, means[mass.argmax(), 1:], rtol=1e-10)

    row = np.append(1.0, 2 * X[0])
    sds = np.sqrt(row @ squares @ row - (means @ row) ** 2 + 300.0**2)
    levels = [mass @ stats.norm.cdf(limit, means @ row, sds) for limit in model.predict_interval(2 * X[:1])[0]]
    assert_allclose(levels, [0.025, 0.975], atol=1e-3)


def test_a_learned_slab_is_integrated_to_its_stated_accuracy():
    prior = SpikeAndSlab(LogNormal(20.0, 0.8), relative_to_noise=False)
    model = AnalyticRegressor(prior, noise=300.0, standardize=False).fit(X, Y)
    logs, spacing = np.linspace(-5.0, 5.0, 35, retstep=True)
    nodes = [over_subsets(20.0 * np.exp(x), 300.0, LOG_PRIORS[None] + stats.norm.logpdf(x, 0, 0.8)) for x in logs]
    log_mass, means, squares = map(np.concatenate, zip(*nodes, strict=True))
    mass = normalised(log_mass)
    mean = mass @ means
    sd = np.sqrt(np.tensordot(mass, squares, 1).diagonal() - mean**2)
    errors = (model.summary()[["mean", "sd"]][:6].T - np.array([mean, sd])) / sd
    assert errors.abs().max(axis=None) < model.accuracy_.error < 0.01
    assert abs(model.log_evidence_ - special.logsumexp(log_mass) - np.log(spacing)) < model.accuracy_.log_evidence_error


# The horseshoe


@pytest.mark.parametrize("slab", [None, 0.7])
def test_the_horseshoes_density_and_score_are_those_of_its_mixture(slab):
    prior = Horseshoe(slab=slab).settled(DEFAULTS, 1, 1.0).given(0.1)

    def density(x):
        def integrand(log_local):
            local = np.exp(log_local)
            sd = local if slab is None else 1 / np.hypot(1 / local, 0.1 / slab)
            return np.exp(-((x / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi)) * 2 * local / (np.pi * (1 + local**2))

        return integrate.quad(integrand, -20, 40, points=[np.log(abs(x)), 0], epsabs=0, epsrel=1e-12, limit=200)[0]

    x = np.array([1e-6, -0.3, 2.0, 50.0])
    assert_allclose(prior.log_density(x), np.log([density(own) for own in x]), rtol=1e-8)
    slopes = [np.log(density(own * 1.0001) / density(own * 0.9999)) / (0.0002 * own) for own in x]
    assert_allclose(prior.score(x), slopes, rtol=1e-6)


@pytest.mark.parametrize("slab", [None, 0.05])
def test_the_horseshoes_stated_accuracy_covers_its_error_with_two_columns_correlated_995(slab):
    """Either column may carry the signal. The reference is a grid over both local scales, the global one and σ."""
    rng = np.random.default_rng(0)
    x = 10 * rng.multivariate_normal([0, 0], [[1, 0.995], [0.995, 1]], 60)
    y = 30 * x[:, 0] + rng.normal(0.0, 300.0, 60)
    prior = Horseshoe(LogNormal(0.002, 0.5), slab=slab)
    model = AnalyticRegressor(prior, noise=LogNormal(300.0, 1.0), standardize=False, fit_intercept=False).fit(x, y)

    local = np.arange(-12.0, 14.0, 0.4)
    axes = np.log(300) + np.linspace(-0.6, 0.6, 17), np.log(0.002) + np.linspace(-3, 3, 17), local, local
    noise, scale, *locals_ = map(np.exp, np.meshgrid(*axes, indexing="ij"))
    variances = np.stack([1 / ((scale * own) ** -2 + (slab or np.inf) ** -2) for own in locals_], axis=-1)
    covariance = np.linalg.inv(x.T @ x + np.eye(2) / variances[..., None])
    means = covariance @ (x.T @ y)
    log_volume = (np.log(variances).sum(axis=-1) - np.linalg.slogdet(covariance).logabsdet) / 2
    log_mass = -60 * np.log(noise * np.sqrt(2 * np.pi)) - log_volume - (y @ y - means @ (x.T @ y)) / (2 * noise**2)
    log_mass += stats.norm.logpdf(np.log(noise / 300)) + stats.norm.logpdf(np.log(scale / 0.002), 0, 0.5)
    log_mass += sum(stats.halfcauchy.logpdf(own) + np.log(own) for own in locals_)
    mass = normalised(log_mass)

    values = np.concatenate([means, noise[..., None], scale[..., None]], axis=-1)
    mean = np.tensordot(mass, values, 4)
    within = np.pad(np.tensordot(mass * noise**2, covariance, 4).diagonal(), (0, 2))
    sd = np.sqrt(np.tensordot(mass, (values - mean) ** 2, 4) + within)
    errors = (model.summary()[["mean", "sd"]].T - np.array([mean, sd])).abs() / sd
    assert errors.max(axis=None) < min(model.accuracy_.error, 0.02)
    log_evidence = special.logsumexp(log_mass) + np.log([axis[1] - axis[0] for axis in axes]).sum()
    assert abs(model.log_evidence_ - log_evidence) < model.accuracy_.log_evidence_error


def test_the_horseshoes_mode_keeps_large_weights_whole_and_drops_the_rest():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 4))
    y = 1e4 * (3 * x[:, 2] + rng.standard_normal(200))
    mode = AnalyticRegressor(Horseshoe(100.0), noise=1e4).partial_fit(x, y).map_coef_
    assert_array_equal(mode != 0, [False, False, True, False])
    assert_allclose(mode[2], stats.linregress(x[:, 2], y).slope, rtol=2e-3)


def test_a_constant_column_keeps_the_horseshoe_which_has_no_mean():
    with pytest.warns(UserWarning, match="constant"):
        summary = AnalyticRegressor("horseshoe").fit(np.column_stack([X[:, 0], np.ones(25)]), Y).summary()
    assert np.isnan(summary["mean"]["x1"])
    assert np.isfinite(summary["sd"]["x0"])


# Both


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: SpikeAndSlab(inclusion=1.0), "between 0 and 1"),
        (lambda: SpikeAndSlab(HalfCauchy(1.0)), "no variance"),
        (lambda: Horseshoe("evidence"), "cannot be 'evidence'"),
        (lambda: Horseshoe(mean=1.0), "takes no mean"),
        (lambda: Horseshoe(slab=-1.0), "positive number"),
        (lambda: Horseshoe([1.0, 2.0], slab=1.0), "one scale"),
        (lambda: Horseshoe(Flat(), slab=1.0), "proper prior"),
        (lambda: AnalyticRegressor("spike-and-slab").fit(*regression(width=21)), "beyond 20 columns.*MCMCRegressor"),
        (lambda: AnalyticRegressor("horseshoe").fit(*regression(width=65)), "beyond 64 columns.*MCMCRegressor"),
        (lambda: AnalyticRegressor().fit(X, Y).subsets(), "prior='spike-and-slab'"),
    ],
)
def test_refusals_name_the_remedy(make, remedy):
    with pytest.raises(ValueError, match=remedy):
        make()
