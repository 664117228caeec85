"""The twin under Student-t noise, against brute-force integration."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, ImproperPosteriorError, LogNormal, StudentT
from support import normalised, regression

RNG = np.random.default_rng(0)
X = RNG.normal(0.0, 0.02, (14, 1))
Y = 900 + 20_000 * X[:, 0] + 150 * RNG.standard_t(3, 14) + 2500 * (np.arange(14) == 3)
NEW = np.array([[0.01], [0.2]])


def on_a_grid(axes, log_prior, df):
    """Each axis's value at each node, the nodes' masses, and the log evidence. The scales' axes hold their logs."""
    grid = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))
    grid = {name: values if name in ("intercept", "x0") else np.exp(values) for name, values in grid.items()}
    grid["noise_df"] = 1 + grid["noise_df"] if df is None else df
    grid.setdefault("noise_sd", 150.0)
    log_mass = log_prior(grid)
    for x, y in zip(X[:, 0], Y, strict=True):
        log_mass = log_mass + stats.t.logpdf(y, grid["noise_df"], grid["intercept"] + grid["x0"] * x, grid["noise_sd"])
    cell = np.prod([axis[1] - axis[0] for axis in axes.values()])
    return grid, normalised(log_mass), special.logsumexp(log_mass) + np.log(cell)


LINE = {"intercept": np.linspace(0, 1800, 91), "x0": np.linspace(-30_000, 70_000, 101)}
PRIOR = Gaussian(mean=5000.0, scale=12_000.0)
CASES = {
    "a learned noise": (
        {"prior": PRIOR, "noise": LogNormal(200.0, 0.7), "likelihood": StudentT(3)},
        {"noise_sd": np.linspace(3, 8, 41)},
        lambda g: stats.norm.logpdf(g["x0"], 5000, 12_000) + stats.norm.logpdf(np.log(g["noise_sd"] / 200), 0, 0.7),
    ),
    "a learned df": (
        {"prior": PRIOR, "noise": 150.0, "likelihood": StudentT(None)},
        {"noise_df": np.linspace(-6, 5, 45)},
        lambda g: (
            stats.norm.logpdf(g["x0"], 5000, 12_000)
            + stats.gamma.logpdf(g["noise_df"] - 1, 2, scale=10)
            + np.log(g["noise_df"] - 1)
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_stated_accuracy_covers_the_error_against_brute_force(name):
    options, axis, log_prior = CASES[name]
    model = AnalyticRegressor(**options).fit(X, Y)
    grid, mass, log_evidence = on_a_grid(LINE | axis, log_prior, options["likelihood"].df)
    accuracy = model.accuracy_
    assert accuracy.error < 0.1
    assert abs(model.log_evidence_ - log_evidence) < accuracy.log_evidence_error
    for parameter, row in model.summary().iterrows():
        mean = np.sum(mass * grid[parameter])
        sd = np.sqrt(np.sum(mass * (grid[parameter] - mean) ** 2))
        assert_allclose([row["mean"], row["sd"]], [mean, sd], rtol=0, atol=accuracy.error * sd)

    for x, limits in zip(NEW[:, 0], model.predict_interval(NEW), strict=True):
        predictive = stats.t(grid["noise_df"], grid["intercept"] + grid["x0"] * x, grid["noise_sd"])
        assert_allclose([np.sum(mass * predictive.cdf(limit)) for limit in limits], [0.025, 0.975], atol=0.002)

    z = (Y[3] - grid["intercept"] - grid["x0"] * X[3, 0]) / grid["noise_sd"]
    weight = np.sum(mass * (grid["noise_df"] + 1) / (grid["noise_df"] + z**2))
    assert_allclose(model.row_weights()[3], weight, rtol=0.05)
    assert model.row_weights().argmin() == 3


def test_the_map_is_the_peak_at_its_scales():
    model = AnalyticRegressor(PRIOR, likelihood="student").fit(X, Y)

    def loss(point):
        intercept, slope = point * [100, 1000]
        log_likelihood = stats.t.logpdf(Y, 4, intercept + slope * X[:, 0], model.map_scales_["noise_sd"]).sum()
        return -log_likelihood - stats.norm.logpdf(slope, 5000, 12_000)

    peak = optimize.minimize(loss, [9.0, 20.0], tol=1e-10).x * [100, 1000]
    assert_allclose([model.map_intercept_, *model.map_coef_], peak, rtol=1e-5)


def test_very_many_degrees_of_freedom_give_normal_noise_and_its_evidence():
    data = regression()
    normal, student = (AnalyticRegressor(likelihood=kind).fit(*data) for kind in ("normal", StudentT(1e7)))
    expected = normal.summary()
    errors = (student.summary() - expected)[["mean", "sd"]].abs().div(expected["sd"], axis=0)
    assert errors.max(axis=None) < student.accuracy_.error < 0.1
    assert abs(student.log_evidence_ - normal.log_evidence_) < student.accuracy_.log_evidence_error


def assert_alike(first, second, factor=1.0):
    expected = first.summary().iloc[: 1 + first.n_features_in_]
    errors = (second.summary().loc[expected.index] / factor - expected)[["mean", "sd"]].abs()
    assert errors.div(expected["sd"], axis=0).max(axis=None) < first.accuracy_.error + second.accuracy_.error < 0.2


def robust(**options):
    return AnalyticRegressor(likelihood="student", **options)


def test_batches_counts_and_units_leave_the_posterior_as_it_is():
    X, y = regression()
    counts = np.arange(len(y)) % 3
    whole = robust().fit(np.repeat(X, counts, axis=0), np.repeat(y, counts))
    assert_alike(whole, robust().partial_fit(X[:9], y[:9], counts[:9]).partial_fit(X[9:], y[9:], counts[9:]))
    assert_alike(whole, robust().fit(X, 1e-12 * y, counts), 1e-12)


def test_precision_weights_scale_each_rows_noise():
    X, y = regression()
    precision = np.random.default_rng(1).lognormal(5.0, 1.0, len(y))
    root = np.sqrt(precision)
    options = {"prior": "flat", "fit_intercept": False}
    scaled = robust(**options).fit(root[:, None] * X, root * y)
    assert_alike(scaled, robust(weight_kind="precision", **options).fit(X, y, precision))


def test_the_kept_rows_are_a_copy():
    X, y = regression()
    model = robust().partial_fit(X, y)
    expected = robust().fit(X, y).coef_
    X[:], y[:] = 0.0, 0.0
    assert_allclose(model.coef_, expected)


def test_a_new_observation_has_no_sd_at_two_degrees_of_freedom():
    assert np.isinf(AnalyticRegressor(likelihood=StudentT(2)).fit(X, Y).predict(NEW, return_std=True)[1]).all()


@pytest.mark.parametrize("df", [0.5, np.inf, np.nan, "4", True])
def test_a_bad_df_is_refused(df):
    with pytest.raises(ValueError, match="at least 1"):
        StudentT(df)


def test_what_it_cannot_do_is_refused_with_the_remedy():
    X, y = regression()
    with pytest.raises(ValueError, match=r"compute\(\)"):
        robust().fit(da.from_array(X), da.from_array(y))
    with pytest.raises(ValueError, match="MCMCRegressor"):
        robust(prior="laplace").fit(X, y)
    with pytest.raises(ValueError, match="give the scale a prior"):
        robust(noise="evidence").fit(X, y)
    with pytest.raises(ValueError, match="Call fit"):
        AnalyticRegressor().fit(X, y).set_params(likelihood="student").partial_fit(X, y)
    exact = X.sum(axis=1) + 500.0 * (np.arange(len(y)) < 2)
    with pytest.raises(ImproperPosteriorError, match="known noise sd"):
        robust().fit(X, exact)
