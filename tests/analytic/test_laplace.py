"""The Laplace posterior against brute-force integration over the weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from bayestwin.analytic import AnalyticRegressor, InverseGamma, Jeffreys, Laplace
from support import normalised, regression


class BruteForce:
    """Simpson's rule on a lattice whose panels meet at the kinks. There is no intercept.

    A scale with an inverse-gamma prior on its square is summed over, as a function of Σ|w|.
    """

    def __init__(self, X, y, model, panels):
        limits = model.posterior_.marginals().ppf([[0.001], [0.999]])
        self.ticks = []
        for low, high in limits.T:
            step = 3.6 * (high - low) / (2 * panels)
            self.ticks.append(step * (2 * np.round((low + high) / 4 / step) + np.arange(-panels, panels + 1)))
        self.w = np.stack(np.meshgrid(*self.ticks, indexing="ij"), axis=-1)
        self.rule = np.ones(self.w.shape[:-1])
        for axis, ticks in enumerate(self.ticks):
            self.rule *= np.moveaxis(
                np.array(integrate.simpson(np.eye(len(ticks)), x=ticks), ndmin=self.rule.ndim), -1, axis
            )
        rss = y @ y - 2 * self.w @ (X.T @ y) + np.einsum("...i,ij,...j", self.w, X.T @ X, self.w)
        size, (n, d), scale = np.abs(self.w).sum(axis=-1), X.shape, model.prior.scale
        if isinstance(model.noise, Jeffreys):
            log_density = special.gammaln(n / 2) - np.log(2) - n / 2 * np.log(np.pi * rss)
        else:
            log_density = -rss / (2 * model.noise**2) - n / 2 * np.log(2 * np.pi * model.noise**2)
        if isinstance(scale, InverseGamma):
            sizes, b = np.linspace(0, size.max(), 20_000), np.sqrt(scale.scale) * np.geomspace(1e-2, 1e4, 400)
            terms = stats.invgamma(scale.shape, scale=scale.scale).logpdf(b**2) + np.log(2 * b**2 * np.log(b[1] / b[0]))
            log_density += np.interp(
                size, sizes, special.logsumexp(terms - sizes[:, None] / b - d * np.log(2 * b), axis=1)
            )
        else:
            log_density += -size / scale - d * np.log(2 * scale)
        self.log_evidence = special.logsumexp(log_density, b=self.rule)
        self.mass = normalised(log_density + np.log(self.rule))

    def moments(self):
        w, mass = self.w.reshape(-1, len(self.ticks)), self.mass.ravel()
        return mass @ w, np.sqrt(mass @ (w - mass @ w) ** 2)

    def quantiles(self, axis, levels):
        ticks = self.ticks[axis]
        density = np.moveaxis(self.mass, axis, 0).reshape(len(ticks), -1).sum(axis=1) / integrate.simpson(
            np.eye(len(ticks)), x=ticks
        )
        cumulative = integrate.cumulative_simpson(density, x=ticks, initial=0)[::2]
        return np.interp(stats.norm.ppf(levels), stats.norm.ppf(np.clip(cumulative, 1e-12, 1 - 1e-12)), ticks[::2])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("width", "correlation", "panels"), [(2, 0.3, 400), (2, 0.97, 400), (3, 0.8, 80)])
@pytest.mark.parametrize(("scale", "noise"), [(4.0, 300.0), (InverseGamma(3, 200), 300.0), (10.0, Jeffreys())], ids=str)
def test_the_reported_error_covers_the_true_error(width, correlation, panels, scale, noise, seed):
    X, y = regression(25, width, seed, correlation=correlation)
    X, y = X - X.mean(axis=0), y - y.mean()
    prior = Laplace(scale=scale, relative_to_noise=False)
    model = AnalyticRegressor(prior, noise=noise, fit_intercept=False, standardize=False).fit(X, y)
    truth, table, accuracy = BruteForce(X, y, model, panels), model.summary().iloc[:width], model.accuracy_
    mean, sd = truth.moments()
    assert "importance" in accuracy.method
    assert accuracy.error < 0.06
    assert (np.abs(table["mean"] - mean) <= accuracy.error * sd).all()
    assert (np.abs(table["sd"] - sd) <= accuracy.error * sd).all()
    assert abs(model.log_evidence_ - truth.log_evidence) <= accuracy.log_evidence_error < 0.01
    for j in range(width):
        gaps = table.iloc[j][["lower", "median", "upper"]] - truth.quantiles(j, [0.025, 0.5, 0.975])
        assert np.abs(gaps).max() <= accuracy.quantile_error * sd[j]
    if noise == 300.0:
        new = 30 * X[0]
        limit = model.predict_interval(new[None])[0, 1]
        level = (truth.mass * stats.norm.cdf(limit, truth.w @ new, 300.0)).sum()
        assert abs(level - 0.975) < 5 * np.sqrt(0.975 * 0.025 / 20_000)


@pytest.mark.parametrize("scale", [1e-3, 2.0, 1e5])
def test_orthogonal_columns_have_a_closed_form(scale):
    X, y = regression(20, 3)
    X = np.linalg.qr(X)[0] * [20, 50, 100]
    model = AnalyticRegressor(Laplace(1.0, scale), noise=300.0, fit_intercept=False).fit(X, y)
    assert "closed form" in model.accuracy_.method
    for j, column in enumerate(X.T):
        marginal = model.posterior_.marginal(f"x{j}")
        ends = marginal.mean() + 30 * marginal.std() * np.array([-1, 1])

        def density(w, column=column):
            return np.exp(
                stats.norm.logpdf(w, column @ y / (column @ column), 300 / np.linalg.norm(column)) - abs(w - 1) / scale
            )

        def integral(function, upper=ends[1], lower=ends[0]):
            return integrate.quad(function, lower, upper, points=[1.0], epsabs=0, epsrel=1e-11, limit=300)[0]

        total, mean = integral(density), marginal.mean()
        assert_allclose(marginal.mean(), integral(lambda w: w * density(w)) / total, rtol=1e-8)
        assert_allclose(marginal.var(), integral(lambda w, m=mean: (w - m) ** 2 * density(w)) / total, rtol=1e-7)
        assert_allclose(integral(density, marginal.ppf(0.9)) / total, 0.9, rtol=1e-8)
        assert_allclose(marginal.pdf(marginal.median()), density(marginal.median()) / total, rtol=1e-8)


def test_both_modes_of_park_and_casellas_example_are_found():
    X, y = np.eye(10)[:, :1], np.array([5.0, 1, *np.zeros(8)])
    model = AnalyticRegressor(Laplace(scale=1 / 3), noise=Jeffreys(), fit_intercept=False).fit(X, y)
    w = np.linspace(-8, 14, 44_001)
    mass = normalised(-5 * np.log(1 + (5 - w) ** 2) - 3 * np.abs(w))
    assert_allclose(model.coef_[0], mass @ w, rtol=1e-5)
    assert_allclose(model.posterior_.marginal("x0").cdf(2.00025), mass[w < 2.00025].sum(), atol=1e-5)
    assert 0.1 < mass[w < 2].sum() < 0.9


def test_the_noise_marginal_is_right_where_prior_and_data_conflict():
    X, y = regression(5000, 2, units=1e6)
    model = AnalyticRegressor(Laplace(scale=[1e6, 50.0]), noise=Jeffreys()).fit(X, y)
    noise = model.summary().loc["noise_sd"]
    assert_allclose(
        noise[["lower", "upper"]], noise["mean"] + 1.96 * noise["sd"] * np.array([-1, 1]), atol=0.1 * noise["sd"]
    )


def test_very_wide_data_get_plain_ep_labelled_as_approximate():
    model = AnalyticRegressor(Laplace(scale=1.0), noise=300.0).fit(*regression(20, 300))
    assert model.accuracy_.approximate
    assert "approximate" in str(model.accuracy_)
    draws = model.posterior_.rvs(4000, random_state=0)
    assert_allclose(draws.std(axis=0), model.summary()["sd"], rtol=5 / np.sqrt(2 * 4000))
