"""The twin with learned group scales, against brute-force integration of the dense marginal Gaussian."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfCauchy, HalfNormal, ImproperPosteriorError, LogNormal
from bayestwin.analytic.interface import Grouping, Terms
from bayestwin.analytic.priors.groups import LKJ, correlations
from support import normalised

ROWS, LEVELS = 24, 5
RNG = np.random.default_rng(0)
G = RNG.permutation(np.arange(ROWS) % LEVELS)
H = RNG.integers(3, size=ROWS)
X = RNG.normal(4.0, 30.0, ROWS)
Y = 5e3 + 9 * X + RNG.normal(0, 500, LEVELS)[G] + RNG.normal(0, 8, LEVELS)[G] * X + RNG.normal(0, 300, ROWS)
ONES = np.ones(ROWS)
DESIGN = np.column_stack([ONES, X])
SAME_G, SAME_H = (labels[:, None] == labels for labels in (G, H))


def grouping(name, terms, levels):
    return Grouping(name, (terms,), tuple(map(str, range(levels))))


INTERCEPTS = grouping("g", ("intercept",), LEVELS), np.column_stack([G, ONES])
SLOPES = grouping("g", ("intercept", "x"), LEVELS), np.column_stack([G, ONES, X])
CROSSED = grouping("h", ("intercept",), 3), np.column_stack([H, ONES])


def fitted(*terms, group_scale=None, prior="flat", y=Y, **arguments):
    groupings, columns = zip(*terms, strict=True)
    model = AnalyticRegressor(prior, **arguments).set_terms(Terms(groupings=groupings, group_scale=group_scale))
    return model.fit(np.column_stack([X, *columns]), y)


def box(*axes):
    return [values.ravel() for values in np.meshgrid(*axes, indexing="ij")]


class Brute:
    """y ~ Normal(DESIGN·β, V) with β flat, at many V. ``log_prior`` includes each point's volume."""

    def __init__(self, V, log_prior, rows=slice(None)):
        design, self.precision = DESIGN[rows], np.linalg.inv(V[:, rows][:, :, rows])
        self.cov = np.linalg.inv(design.T @ self.precision @ design)
        self.beta = np.matvec(self.cov, design.T @ self.precision @ Y[rows])
        residual = Y[rows] - self.beta @ design.T
        self.pull = np.matvec(self.precision, residual)
        volume = np.linalg.slogdet(self.precision)[1] + np.linalg.slogdet(self.cov)[1]
        log_mass = log_prior + (volume - np.vecdot(residual, self.pull) - (len(design) - 2) * np.log(2 * np.pi)) / 2
        self.log_evidence, self.mass = special.logsumexp(log_mass), normalised(log_mass)

    def moments(self, mean, variance=0.0):
        centre = self.mass @ mean
        return centre, np.sqrt(self.mass @ ((mean - centre) ** 2 + variance))

    def assert_matches(self, model, scales):
        expected = {
            name: self.moments(self.beta[:, j], self.cov[:, j, j]) for j, name in enumerate(["intercept", "x0"])
        }
        expected = pd.DataFrame(expected | {name: self.moments(v) for name, v in scales.items()}, ["mean", "sd"]).T
        errors = (model.summary().loc[expected.index, ["mean", "sd"]] - expected).abs().div(expected["sd"], axis=0)
        assert errors.max(axis=None) <= model.accuracy_.error
        assert abs(model.log_evidence_ - self.log_evidence) <= model.accuracy_.log_evidence_error + 1e-9
        return errors.max(axis=None)


def outer(values):
    return values[:, None, None]


@pytest.fixture(scope="module")
def default():
    """σ has Jeffreys' prior, and the log of the group sd over σ is Normal(0, 2²)."""
    log_noise, log_ratio = np.arange(3.8, 9.0, 0.08), np.arange(-14, 10, 0.08)
    noise, ratio = np.exp(box(log_noise, log_ratio))
    V = outer(noise**2) * (np.eye(ROWS) + outer(ratio**2) * SAME_G)
    log_prior = stats.norm(0, 2).logpdf(np.log(ratio)) + np.log(0.08 * 0.08)
    return fitted(INTERCEPTS), V, log_prior, noise, noise * ratio


def test_the_default_prior(default):
    model, V, log_prior, noise, sd = default
    assert Brute(V, log_prior).assert_matches(model, {"noise_sd": noise, "sd(intercept|g)": sd}) < 1e-5


def test_the_limits_of_the_coefficients_and_of_the_effects(default):
    model, V, log_prior, _, sd = default
    brute = Brute(V, log_prior)
    limits = model.summary().loc["x0", ["lower", "median", "upper"]].to_numpy(float)
    below = stats.norm(brute.beta[:, 1], np.sqrt(brute.cov[:, 1, 1])).cdf(limits[:, None]) @ brute.mass
    assert_allclose(below, [0.025, 0.5, 0.975], atol=1e-6)

    across = sd[:, None] ** 2 * (G == 2)
    seen = np.matvec(brute.precision, across) @ DESIGN
    variance = sd**2 - np.vecdot(across, np.matvec(brute.precision, across))
    variance += np.vecdot(seen, np.matvec(brute.cov, seen))
    effect = model.state_.effects_table("g", 0.95).loc[("2", "intercept")]
    assert_allclose(effect[["mean", "sd"]], brute.moments(np.vecdot(across, brute.pull), variance), rtol=1e-5)


def test_the_limits_of_a_scale_are_within_the_stated_error():
    """With σ in closed form given the ratio: P(sd ≤ s) = E[P(χ² ≥ squares × ratio² / s²)]."""
    log_ratio = np.arange(-11, 10, 0.01)
    brute = Brute(np.eye(ROWS) + outer(np.exp(2 * log_ratio)) * SAME_G, 0.0)
    squares = np.vecdot(Y - brute.beta @ DESIGN.T, brute.pull)
    volume = np.linalg.slogdet(brute.precision)[1] + np.linalg.slogdet(brute.cov)[1]
    mass = normalised(stats.norm(0, 2).logpdf(log_ratio) + (volume - (ROWS - 2) * np.log(squares)) / 2)

    model = fitted(INTERCEPTS)
    for name, factor in (("sd(intercept|g)", np.exp(2 * log_ratio)), ("noise_sd", 1.0)):
        row = model.summary().loc[name]
        for column, level in (("lower", 0.025), ("median", 0.5), ("upper", 0.975)):
            ends = row[column] + np.array([[-1], [1]]) * model.accuracy_.quantile_error * row["sd"]
            least, most = stats.chi2(ROWS - 2).sf(squares * factor / ends**2) @ mass
            assert least < level < most
    assert model.accuracy_.quantile_error < 2e-3


def test_leave_one_out_is_the_ratio_of_two_evidences(default):
    model, V, log_prior, *_ = default
    expected = [
        Brute(V, log_prior).log_evidence - Brute(V, log_prior, np.arange(ROWS) != i).log_evidence for i in (0, 7)
    ]
    assert_allclose(model.loo(np.column_stack([X, INTERCEPTS[1]]), Y)[[0, 7]], expected, atol=1e-5)


def test_crossed_groupings_with_priors_in_their_own_units():
    first, second = np.exp(box(np.arange(-9, 14, 0.17), np.arange(-13, 8.3, 0.17)))
    V = 300.0**2 * np.eye(ROWS) + outer(first**2) * SAME_G + outer(second**2) * SAME_H
    log_prior = stats.lognorm(1.0, scale=400).logpdf(first) + stats.halfnorm(scale=200).logpdf(second)
    brute = Brute(V, log_prior + np.log(first * second * 0.17**2))
    model = fitted(INTERCEPTS, CROSSED, noise=300.0, group_scale={"g": LogNormal(400, 1.0), "h": HalfNormal(200)})
    assert brute.assert_matches(model, {"sd(intercept|g)": first, "sd(intercept|h)": second}) < 1e-5


def test_correlated_slopes():
    first, second, z = box(np.arange(3, 9.5, 0.2), np.arange(-1.5, 5.5, 0.2), np.arange(-5.4, 5.5, 0.35))
    first, second, correlation = np.exp(first), np.exp(second), np.tanh(z)
    between = outer(first**2) + outer(second**2) * np.outer(X, X)
    between = between + outer(correlation * first * second) * np.add.outer(X, X)
    log_prior = stats.norm(np.log(500), 0.6).logpdf(np.log(first)) + stats.norm(np.log(8), 0.6).logpdf(np.log(second))
    log_prior += np.log(0.75 * (1 - correlation**2) ** 2 * 0.2 * 0.2 * 0.35)
    brute = Brute(300.0**2 * np.eye(ROWS) + between * SAME_G, log_prior)
    priors = {"sd(intercept|g)": LogNormal(500, 0.6), "sd(x|g)": LogNormal(8, 0.6)}
    model = fitted(SLOPES, noise=300.0, group_scale=priors)
    scales = {"sd(intercept|g)": first, "sd(x|g)": second, "cor(intercept,x|g)": correlation}
    assert brute.assert_matches(model, scales) < 1e-5


def test_the_default_prior_lies_on_centred_slopes_and_the_formulas_are_reported():
    origin = 60.0
    x = X - X.mean()
    first, second, z = box(np.arange(-1, 10, 0.2), np.arange(-6, 6, 0.2), np.arange(-5.4, 5.5, 0.3))
    log_prior = stats.norm(np.log(300), 2).logpdf(first) + stats.norm(np.log(300 / x.std()), 2).logpdf(second)
    first, second, correlation = np.exp(first), np.exp(second), np.tanh(z)
    log_prior += np.log(0.75 * (1 - correlation**2) ** 2 * 0.2 * 0.2 * 0.3)
    between = (
        outer(first**2) + outer(second**2) * np.outer(x, x) + outer(correlation * first * second) * np.add.outer(x, x)
    )
    brute = Brute(300.0**2 * np.eye(ROWS) + between * SAME_G, log_prior)

    mean = X.mean() + origin
    at_zero = np.sqrt(first**2 - 2 * mean * correlation * first * second + (mean * second) ** 2)
    scales = {"sd(intercept|g)": at_zero, "sd(x|g)": second}
    scales["cor(intercept,x|g)"] = (correlation * first - mean * second) / at_zero
    assert brute.assert_matches(fitted((SLOPES[0], SLOPES[1] + [0, 0, origin]), noise=300.0), scales) < 5e-3


def test_sobol_points_agree_with_the_grid(monkeypatch):
    prior = {"sd(intercept|g)": LogNormal(300, 2.0), "sd(x|g)": LogNormal(10, 2.0)}
    exact = fitted(SLOPES, noise=300.0, group_scale=prior).summary()
    monkeypatch.setattr("bayestwin.analytic.engine.grid.MOST_DIMENSIONS", 0)
    model = fitted(SLOPES, noise=300.0, group_scale=prior)
    errors = (model.summary() - exact).abs().div(exact["sd"], axis=0)
    assert "Sobol" in model.accuracy_.method
    assert errors[["mean", "sd"]].max(axis=None) < min(model.accuracy_.error, 5e-3)
    assert errors[["lower", "median", "upper"]].max(axis=None) < model.accuracy_.quantile_error


def test_each_correlation_of_an_lkj_matrix_has_its_known_marginal():
    """It is Beta(shape − 1 + size/2, the same) on (−1, 1)."""
    draws = LKJ(2.0).rvs(4000, 4, np.random.default_rng(0))
    assert min(stats.kstest(column, stats.beta(3, 3, -1, 2).cdf).pvalue for column in draws.T) > 1e-3
    points = np.column_stack(box(*[np.arange(-6, 6, 0.25)] * 3))
    mass = np.exp(LKJ(2.0).log_density(points, 3)) * 0.25**3
    assert_allclose(mass @ correlations(np.tanh(points), 3) ** 2, stats.beta(2.5, 2.5, -1, 2).var(), rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_default_priors_ignore_the_units(unit):
    plain, scaled = (fitted(INTERCEPTS, prior="gaussian", y=y).summary()["mean"] for y in (Y, unit * Y))
    assert_allclose(scaled.drop("prior_scale"), unit * plain.drop("prior_scale"), rtol=1e-6)


def test_batches_and_dask_end_at_one_fit():
    import dask.array

    whole = fitted(SLOPES, prior=Gaussian(scale=20.0), noise=300.0, group_scale=50.0)
    rows = np.column_stack([X, SLOPES[1]])
    batched, spread = (AnalyticRegressor(**whole.get_params()).set_terms(whole.arguments().terms) for _ in range(2))
    for part in np.split(np.arange(ROWS), [1, 4, 15]):
        batched.partial_fit(rows[part], Y[part])
    spread.fit(dask.array.from_array(rows, chunks=(7, -1)), Y)
    for model in (batched, spread):
        assert_allclose(model.predict(rows, return_std=True), whole.predict(rows, return_std=True), rtol=1e-10)


def test_groups_a_million_times_the_noise_lose_nothing():
    """Their effects are then as good as flat, which leaves the regression within the groups."""
    y = Y + 3e8 * np.array([1.0, -2.0, 0.5, 3.0, -1.0])[G]
    within = np.linalg.lstsq(np.column_stack([X, np.eye(LEVELS)[G]]), Y)[0][0]
    assert_allclose(fitted(INTERCEPTS, y=y).coef_[0], within, rtol=1e-6)


def test_a_heavy_tail_that_the_data_do_not_tame_is_refused():
    two = grouping("g", ("intercept",), 2), np.column_stack([G % 2, ONES])
    with pytest.raises(ImproperPosteriorError, match="lighter tail"):
        fitted(two, group_scale=HalfCauchy(300))


def test_too_many_effects_beside_the_largest_grouping_are_refused_at_once():
    large = [(grouping(name, ("intercept",), 4001), INTERCEPTS[1]) for name in "ab"]
    with pytest.raises(ValueError, match="the limit is 4,000"):
        fitted(*large)


def test_the_laplace_prior_is_sent_to_the_sampler():
    with pytest.raises(ValueError, match="Use MCMCRegressor"):
        fitted(INTERCEPTS, prior="laplace")


@pytest.fixture(scope="module")
def many_levels():
    """Two crossed groupings that are large enough for their eliminations to be tabulated."""
    rng = np.random.default_rng(1)
    sizes = (400, 300)
    g, h = (rng.integers(size, size=3000) for size in sizes)
    x = rng.normal(4.0, 30.0, len(g))
    y = 9 * x + rng.normal(0, 500, 400)[g] + rng.normal(0, 400, 300)[h] + rng.normal(0, 300, len(g))
    terms = Terms(groupings=tuple(grouping(name, ("intercept",), size) for name, size in zip("gh", sizes, strict=True)))
    rows = np.column_stack([x, g, np.ones(len(g)), h, np.ones(len(g))])
    return lambda: AnalyticRegressor("flat").set_terms(terms).fit(rows, y)


def test_tabulated_eliminations_give_the_exact_ones_answer(many_levels, monkeypatch):
    fast = many_levels()
    assert fast.posterior_.regression.levels.table is not None
    monkeypatch.setattr("bayestwin.analytic.engine.by_level.tabulation._MOST_AXES", 0)
    found, exact = (pd.concat([m.summary(), m.state_.effects_table("h", 0.95)]) for m in (fast, many_levels()))
    errors = (found - exact).abs().div(exact["sd"], axis=0)
    assert errors[["mean", "sd"]].max(axis=None) < 1e-5
    assert errors[["lower", "upper"]].max(axis=None) < fast.accuracy_.quantile_error


def test_effects_drawn_by_conjugate_gradients_have_the_twins_moments(many_levels):
    posterior = many_levels().posterior_
    count = 2000
    for place, draws in enumerate(posterior.components.sample(count, np.random.default_rng(0)).effects):
        chosen = np.arange(0, 300, 5)
        exact = posterior.effects(place, chosen)
        z = (draws[:, chosen, 0] - exact.mean()) / exact.std()
        assert np.abs(z.mean(axis=0)).max() < 4.5 / np.sqrt(count)
        assert np.abs(z.var(axis=0) - 1).max() < 4.5 * np.sqrt(2 / count)
        assert abs(z.var() - 1) < 4.5 * (z**2).mean(axis=1).std() / np.sqrt(count)
