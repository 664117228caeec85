"""Huge counts, exact fits and extreme sizes get the right answer, or a refusal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfNormal, Laplace, LogNormal

COLUMNS = ["mean", "sd", "lower", "median", "upper"]
MODELS = {
    "default": {},
    "flat": {"prior": "flat"},
    "two scales": {"noise": HalfNormal(2.0)},
    "fixed scale": {"prior": Gaussian(0, 3.0)},
    "evidence": {"prior": Gaussian(scale="evidence")},
    "laplace": {"prior": "laplace"},
}
every_model = pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)


def standard(rows=50, noise=1.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 4))
    return X, X @ [1, 2, -3, 4] + noise * rng.standard_normal(rows)


def assert_least_squares(model, X, y, count):
    """With so many rows no prior matters, and everything is normal: σ too, with sd σ/√2n."""
    n = count * len(y)
    design = np.column_stack([np.ones(len(y)), X])
    mean = np.linalg.lstsq(design, y)[0]
    noise = np.sqrt(np.mean((y - design @ mean) ** 2))
    sd = noise * np.sqrt(np.linalg.inv(design.T @ design).diagonal() / count)
    mean, sd = np.append(mean, noise), np.append(sd, noise / np.sqrt(2 * n))
    expected = np.column_stack([mean, sd, *stats.norm(mean, sd).ppf([[0.025], [0.5], [0.975]])])
    errors = np.abs(model.summary()[COLUMNS].to_numpy()[:6] - expected) / sd[:, None]
    not_yet_the_limit = 20 / np.sqrt(n)
    rounding = 64 * np.finfo(float).eps * np.abs(mean).max() / sd.min()
    assert errors.max() < model.accuracy_.quantile_error + not_yet_the_limit + rounding
    assert model.accuracy_.error < 0.01


@every_model
@pytest.mark.parametrize("count", [1e10, 1e15])
def test_huge_weights_give_least_squares(options, count):
    X, y = standard()
    assert_least_squares(AnalyticRegressor(**options).fit(X, y, np.full(50, count)), X, y, count)


def test_a_million_almost_noiseless_rows_give_least_squares():
    X, y = standard(1_000_000, noise=1e-7)
    assert_least_squares(AnalyticRegressor().fit(X, y), X, y, 1)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_a_known_noise_that_huge_weights_contradict_leaves_the_prior_scale_alone(prior):
    """The weights are known either way, so the posterior of their scale is the same."""
    X, y = standard()
    few, many = (AnalyticRegressor(prior, noise=0.5).fit(X, y, np.full(50, count)) for count in (1e6, 1e15))
    ours, theirs = (model.summary().loc["prior_scale", COLUMNS] for model in (many, few))
    assert_allclose(ours[["mean", "sd"]], theirs[["mean", "sd"]], rtol=1e-4)
    assert_allclose(ours, theirs, atol=2 * few.accuracy_.quantile_error * theirs["sd"])


@pytest.mark.parametrize("df", [4, 499, 501, 9e6, 2e7, 1e17])
def test_the_noise_sd_has_the_moments_of_its_density(df):
    X, y = standard()
    model = AnalyticRegressor("flat", weight_kind="counts").fit(X, y, np.full(50, (df + 5) / 50))
    noise = model.posterior_.marginal("noise_sd")
    low, high = np.log(noise.ppf([1e-15, 1 - 1e-15]))
    x = np.exp(np.linspace(low, high, 2001))
    mass = noise.pdf(x) * x * (high - low) / 2000
    assert_allclose(mass.sum(), 1, rtol=1e-6)
    assert_allclose(mass @ (x - noise.mean()) / noise.std(), 0, atol=1e-6)
    assert_allclose(mass @ (x - noise.mean()) ** 2, noise.var(), rtol=1e-6)
    assert_allclose(stats.chi2(df).sf(stats.chi2(df).median() * (noise.median() / x) ** 2), noise.cdf(x), atol=1e-5)


def test_counts_beyond_float64_are_refused():
    X, y = standard()
    with pytest.raises(ValueError, match="pass weight_kind='precision'"):
        AnalyticRegressor().fit(X, y, np.full(50, 1e30))
    with pytest.raises(ValueError, match="lost in rounding"):
        AnalyticRegressor(noise=LogNormal(1e-3, 1e-7)).fit(X, y, np.full(50, 1e15))


@pytest.mark.parametrize("prior", ["gaussian", "laplace", Gaussian(0, 3.0), Laplace(0, 3.0)], ids=str)
@pytest.mark.parametrize("rows", [30, 700, 100_000])
def test_an_exact_fit_is_consistent_and_noted(prior, rows):
    X = np.random.default_rng(rows).standard_normal((rows, 2))
    model = AnalyticRegressor(prior).fit(X, X.sum(axis=1))
    table = model.summary()
    assert_allclose(table["mean"][:3], [0, 1, 1], atol=1e-12)
    assert (table["lower"] <= table["mean"]).all()
    assert (table["mean"] <= table["upper"]).all()
    assert_allclose(table["prob_positive"][1:], 1)
    assert any("fit y exactly" in note for note in model.notes_)


@every_model
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e90, 1e-90), (1e-90, 1e90), (1, 1e-170), (1e-170, 1e-100)])
def test_sizes_whose_squares_leave_float64_are_refused(options, x_unit, y_unit):
    X, y = standard()
    with pytest.raises(ValueError, match=r"Change (its|their) units"):
        AnalyticRegressor(**options).fit(X * x_unit, y * y_unit)


@pytest.mark.parametrize("prior", ["gaussian", "laplace", "flat"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e90, 1e-35), (1e-35, 1e90), (1, 1e-125), (1e-125, 1e-125)])
def test_sizes_just_inside_the_limits_change_only_the_units(prior, x_unit, y_unit):
    X, y = standard()
    expected = AnalyticRegressor(prior).fit(X, y).summary()[COLUMNS][:6]
    table = AnalyticRegressor(prior).fit(X * x_unit, y * y_unit).summary()[COLUMNS][:6]
    units = [y_unit, *[y_unit / x_unit] * 4, y_unit]
    assert_allclose(table.div(units, axis=0), expected, atol=1e-5)


@pytest.mark.parametrize("size", [1e-200, 1e-120, 1e120, 1e200])
@pytest.mark.parametrize("shape", [(50, 4), (3, 4)])
@pytest.mark.parametrize("argument", ["scale", "scales", "noise"])
def test_extreme_fixed_scales_give_finite_numbers_or_a_refusal(argument, shape, size):
    X, y = standard(shape[0])
    scale, noise = {"scale": (size, 1.0), "scales": (np.full(4, size), 1.0), "noise": (1.0, size)}[argument]
    model = AnalyticRegressor(Gaussian(0, scale), noise=noise)
    if not 1e-130 < size < 1e130:
        with pytest.raises(ValueError, match="float64"):
            model.fit(X, y)
        return
    table = model.fit(X, y).summary()
    assert np.isfinite(table[COLUMNS]).all(axis=None)
    assert (table["sd"] > 0).all()


def test_a_vanishing_column_keeps_a_prior_that_is_in_the_datas_units():
    X, y = standard()
    X[:, 0] *= 1e-140
    table = AnalyticRegressor(Gaussian(0, 3.0), noise=1.0).fit(X, y).summary()
    assert_allclose(table.loc["x0", ["mean", "sd"]], [0, 3], atol=1e-12)
