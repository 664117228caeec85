"""Quadrature against a plain, fine grid with dense algebra at every node."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from bayestwin.analytic import (
    AnalyticRegressor,
    BayestwinWarning,
    Flat,
    Gaussian,
    HalfCauchy,
    ImproperPosteriorError,
    Jeffreys,
    Laplace,
    LogNormal,
)
from support import dense_log_evidence, normalised, regression, scale_log_density, scale_priors


def brute_force(X, y, scale_prior, noise_prior, relative):
    """Standardised columns and a flat intercept. Everything is in the space of the rows."""
    H, sd = linalg.helmert(len(y)), X.std(axis=0)
    Z = H @ X / sd
    gram, vectors = np.linalg.eigh(Z @ Z.T)
    gram, target = np.where(gram > 1e-9, gram, 0), vectors.T @ H @ y
    log_noise, log_scale = np.meshgrid(np.linspace(-6, 14, 901), np.linspace(-22, 22, 901), indexing="ij")
    noise, scale = np.exp(log_noise), np.exp(log_scale)
    t = scale * noise if relative else scale
    variance = t[..., None] ** 2 * gram + noise[..., None] ** 2
    log_mass = stats.norm.logpdf(target, 0, np.sqrt(variance)).sum(axis=-1) - np.log(len(y)) / 2
    log_mass += scale_log_density(noise_prior, noise) + scale_log_density(scale_prior, scale) + log_noise + log_scale
    first = Z[:, 0] @ vectors * (gram > 0)
    mean = t**2 * ((first * target) / variance).sum(axis=-1) / sd[0]
    spread = np.sqrt(np.maximum(t**2 - t**4 * (first**2 / variance).sum(axis=-1), 1e-300)) / sd[0]
    return (normalised(log_mass), special.logsumexp(log_mass) + np.log(20 / 900 * 44 / 900), mean, spread, noise, scale)


CASES = [
    *((prior, Jeffreys(), True, (25, 6)) for prior in scale_priors(0.5)),
    *((LogNormal(0.5, 1), prior, True, (25, 6)) for prior in scale_priors(200.0)[1::2]),
    *((HalfCauchy(100), prior, False, (25, 6)) for prior in scale_priors(200.0)[::2]),
    (LogNormal(0.3, 1), LogNormal(300, 0.7), True, (10, 30)),
    (LogNormal(0.3, 0.1), LogNormal(300, 0.7), True, (10, 30)),
]


@pytest.mark.parametrize(("scale_prior", "noise_prior", "relative", "shape"), CASES, ids=str)
def test_quadrature_matches_brute_force(scale_prior, noise_prior, relative, shape):
    X, y = regression(*shape)
    mass, log_evidence, mean, spread, noise, scale = brute_force(X, y, scale_prior, noise_prior, relative)
    model = AnalyticRegressor(Gaussian(scale=scale_prior, relative_to_noise=relative), noise=noise_prior).fit(X, y)
    table, centre = model.summary(), (mass * mean).sum()
    assert_allclose(model.log_evidence_, log_evidence, atol=1e-6)
    assert_allclose(
        table.loc["x0", ["mean", "sd"]], [centre, np.sqrt((mass * (spread**2 + (mean - centre) ** 2)).sum())], rtol=1e-6
    )
    assert_allclose((mass * stats.norm.cdf(table.loc["x0", "upper"], mean, spread)).sum(), 0.975, atol=1e-6)
    assert_allclose(
        table.loc[["noise_sd", "prior_scale"], "mean"], [(mass * noise).sum(), (mass * scale).sum()], rtol=1e-5
    )
    for name, ticks, axis in (("noise_sd", noise[:, 0], 1), ("prior_scale", scale[0], 0)):
        density = model.posterior_.marginal(name).pdf(ticks) * ticks * np.log(ticks[1] / ticks[0])
        assert_allclose(density, mass.sum(axis=axis), atol=1e-4 * density.max())
    assert model.accuracy_.error < 1e-5


def test_evidence_finds_the_higher_of_two_distant_peaks():
    X = np.diag([1e3, 1.0, 1.0, 1.0])
    for y in (np.array([6.0, 3, 3, 3]), np.array([6.0, 1.5, 1.5, 1.5])):
        scales = np.geomspace(1e-5, 1e3, 1500)
        curve = np.array([dense_log_evidence(X, y, 0.0, s**2 * np.eye(4), 1.0, False) for s in scales])
        assert (np.diff(np.sign(np.diff(curve))) < 0).sum() == 1 + (y[1] == 3)
        prior = Gaussian(scale="evidence", relative_to_noise=False)
        model = AnalyticRegressor(prior, noise=1.0, fit_intercept=False, standardize=False).fit(X, y)
        assert_allclose(model.map_scales_["prior_scale"], scales[curve.argmax()], rtol=0.013)
        assert model.log_evidence_ >= curve.max() - 1e-9


@pytest.mark.parametrize("family", [Gaussian, Laplace])
def test_evidence_says_when_its_maximum_is_on_a_boundary(family):
    X, y = regression(30, 2)
    y -= X @ np.linalg.lstsq(X - X.mean(axis=0), y, rcond=None)[0]
    with pytest.warns(BayestwinWarning, match="boundary, prior_scale → 0"):
        model = AnalyticRegressor(family(scale="evidence")).fit(X, y)
    assert np.abs(model.summary().loc["x0", "sd"] * X[:, 0].std() / y.std()) < 1e-4


@pytest.mark.parametrize("prior", ["gaussian", "laplace", "flat"])
def test_moments_that_do_not_exist_come_from_the_tails(prior):
    def table(spare):
        X, y = regression(spare + 1 + (prior == "flat"), 1)
        return AnalyticRegressor(prior).fit(X, y).summary().loc[["intercept", "noise_sd"]]

    with pytest.warns(BayestwinWarning, match="too few rows"):
        cauchy = table(1)
    assert np.isnan(cauchy["mean"].iloc[0])
    assert cauchy["mean"].iloc[1] == np.inf
    assert np.isfinite(cauchy[["lower", "median", "upper"]]).all(axis=None)
    assert np.isfinite(table(2)["mean"]).all()
    assert np.isinf(table(2)["sd"]).all()
    assert np.isfinite(table(3)["sd"]).all()


def test_a_half_cauchy_scale_has_no_mean_on_wide_data():
    model = AnalyticRegressor(Gaussian(scale=HalfCauchy(1))).set_params(noise=Jeffreys()).fit(*regression(10, 30))
    assert model.summary().loc["prior_scale", "mean"] == np.inf
    assert any("barely tell noise from signal" in note for note in model.notes_)


def test_improper_scales_are_refused():
    X, y = regression(30, 1)
    with pytest.raises(ImproperPosteriorError, match="cannot bound the prior's scale"):
        AnalyticRegressor(Gaussian(scale=Flat())).fit(X, y)
    with pytest.raises(ImproperPosteriorError, match="collapses"):
        AnalyticRegressor(Gaussian(scale=1.0), noise=Jeffreys()).fit(*regression(5, 9))
    with pytest.raises(ImproperPosteriorError, match="1 sample"):
        AnalyticRegressor().fit(X[:1], y[:1])


def test_an_exact_flat_fit_gives_the_zero_noise_limit():
    X = regression(10, 2)[0]
    with pytest.warns(BayestwinWarning, match="zero-noise limit"):
        model = AnalyticRegressor("flat").fit(X, 7 + X @ [3, -2])
    assert_allclose(model.summary()[["lower", "upper"]].T, [[7, 3, -2, 0]] * 2, atol=1e-10)
