"""The default sampler against the analytic twin."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning, Gaussian, Jeffreys, Laplace
from bayestwin.models import MCMCRegressor
from benchmarks.problems import bmi_powers
from support import dense_posterior, regression, scale_priors, sketch_error


def assert_verified(model, *rows):
    report = model.fit(*rows).check(*rows)
    assert report.verdict == "pass", report
    assert {"density", "predictive", "reported", "MAP", "diagnostics"} <= set(report.table["part"])


def assert_standard_normal(z):
    """Of shape (chain, draw, quantity)."""
    for series in (z, z**2 - 1):
        assert (np.abs(series.mean(axis=(0, 1))) < 4.5 * array_stats.mcse(series, chain_axis=0, draw_axis=1)).all()


CASES = list(
    product([Gaussian, Laplace], ["fixed", "learned"], [True, False], ["ordinary", "ill-conditioned"], [1e-6, 1e6])
)
HALF = [case for k, case in enumerate(CASES) if k.bit_count() % 2]
"""It still holds every combination of any four of the five choices."""


@pytest.mark.parametrize(("family", "scales", "intercept", "kind", "units"), HALF)
def test_draws_match_the_twin(family, scales, intercept, kind, units):
    seed = CASES.index((family, scales, intercept, kind, units))
    X, y = regression(60, 5, seed, units=units, correlation=0.3 if kind == "ordinary" else 1 - 1e-10)
    if kind != "ordinary":
        X *= [1e-4, 1, 1, 1e3, 1]
    prior, noise = (family(units / 100, units / X.std(axis=0)), units) if scales == "fixed" else (family(), None)
    assert_verified(MCMCRegressor(prior, noise=noise, fit_intercept=intercept, random_state=seed), X, y)


@pytest.mark.parametrize("k", range(7))
def test_every_scale_prior(k):
    family = Gaussian if k % 4 < 2 else Laplace
    relative = k % 2 == 0
    prior = family(scale=scale_priors(1.0 if relative else 300.0)[k], relative_to_noise=relative)
    assert_verified(MCMCRegressor(prior, noise=scale_priors(300.0)[k - 1], random_state=k), *regression(15, 6))


OTHERS = {
    "flat": ({"prior": "flat"}, (20, 4)),
    "flat, known noise": ({"prior": "flat", "noise": 300.0, "fit_intercept": False}, (20, 4)),
    "full covariance": ({"prior": Gaussian([1, 2, 3], cov=[[90, 50, 0], [50, 90, 20], [0, 20, 30]])}, (20, 3)),
    "unpenalized": ({"prior": "laplace", "unpenalized": [1]}, (30, 4)),
    "evidence": ({"prior": Laplace(scale="evidence")}, (30, 4)),
    "noise by evidence": ({"noise": "evidence"}, (30, 4)),
    "absolute Laplace scale": ({"prior": Laplace(scale=10.0), "noise": Jeffreys()}, (30, 4)),
    "relative fixed scale": ({"prior": Laplace(scale=0.03, relative_to_noise=True)}, (30, 4)),
    "wide Gaussian": ({}, (15, 60)),
    "wide Laplace": ({"prior": "laplace"}, (12, 25)),
    "moments missing": ({}, (3, 2)),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_models(name):
    options, shape = OTHERS[name]
    assert_verified(MCMCRegressor(**options, random_state=0), *regression(*shape))


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_weights_timestamps_and_batches(prior):
    X, y = regression(60, 3)
    X[:, 0], counts = 1.7e9 + X[:, 0], np.resize([0, 1, 2.5], 60)
    assert_verified(MCMCRegressor(prior, weight_kind="counts", random_state=0), X, y, counts)
    model = MCMCRegressor(prior, weight_kind="counts", random_state=0)
    for rows in np.split(np.arange(60), 3):
        model.partial_fit(X[rows], y[rows], counts[rows])
    assert model.check(X, y, counts).verdict == "pass"
    assert_allclose(
        model.twin_.coef_, AnalyticRegressor(prior, weight_kind="counts").fit(X, y, counts).coef_, rtol=1e-7
    )


def test_draws_match_dense_algebra_without_the_check():
    X, y = regression(30, 3)
    mean, cov = dense_posterior(X, y, 2.0, 100 * np.eye(3), 300.0)
    posterior = MCMCRegressor(Gaussian(2.0, 10.0), noise=300.0, random_state=0).fit(X, y).idata_["posterior"]
    z = (np.concatenate([posterior["intercept"].values[..., None], posterior["weights"]], axis=2) - mean) / np.sqrt(
        cov.diagonal()
    )
    assert_standard_normal(z)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
@pytest.mark.parametrize("standardize", [True, False])
def test_bmi_to_degree_ten_converges(prior, standardize):
    table = MCMCRegressor(prior, standardize=standardize, random_state=0).fit(*bmi_powers()).diagnostics_.table
    assert table["r_hat"].max() < 1.01
    assert table["ess_bulk"].min() > 1000


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_intervals_agree_near_and_far_without_holding_draws_by_rows(prior):
    X, y = regression(300, 3)
    model = MCMCRegressor(prior, random_state=0).fit(X, y)
    new, ess = np.vstack([X[:3], 40 * X[:3]]), model.diagnostics_.table["ess_tail"].min()
    for noise in (True, False):
        levels = model.twin_.posterior_.predictive(new, noise).cdf(model.predict_interval(new, noise=noise).T)
        assert np.abs(levels - [[0.025], [0.975]]).max() < 4.5 * np.sqrt(0.025 * 0.975 / ess)
    many = np.tile(X, (200, 1))
    tracemalloc.start()
    model.predict_interval(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000 * len(many) / 10


def test_quantiles_for_many_rows_differ_by_less_than_monte_carlo_error(monkeypatch):
    X, y = regression(3000)
    model = MCMCRegressor("laplace", random_state=0).fit(X, y)
    errors, is_used = zip(*(sketch_error(model, X, farthest, monkeypatch) for farthest in (2, 6, 100)), strict=True)
    assert max(errors) < 0.25 / np.sqrt(4000)
    assert is_used[0]
    assert not is_used[-1]


def test_a_seed_fixes_the_draws_on_any_number_of_cores():
    X, y = regression()
    first, second, other = (
        MCMCRegressor("laplace", cores=cores, random_state=seed).fit(X, y) for cores, seed in ((1, 5), (2, 5), (2, 6))
    )
    assert np.array_equal(first.coef_, second.coef_)
    assert not np.array_equal(first.coef_, other.coef_)


def test_the_sampler_refuses_the_zero_noise_limit():
    X = regression()[0]
    with pytest.warns(BayestwinWarning), pytest.raises(ValueError, match="cannot be sampled"):
        MCMCRegressor("flat").fit(X, X.sum(axis=1))


def test_an_exact_fit_is_inconclusive_and_not_a_failure():
    X = regression()[0]
    report = MCMCRegressor("laplace", random_state=0).fit(X, X.sum(axis=1)).check()
    assert report.verdict == "inconclusive"
    assert "rounding" in report.reasons[-1]


def test_chains_start_in_the_laplace_mode_where_the_gaussian_twin_favours_another():
    X, y = np.eye(40)[:, :1], np.array([60.0, *np.resize([0.1, -0.1], 39)])
    model = MCMCRegressor(Laplace(scale=1.0), noise=Jeffreys(), fit_intercept=False, random_state=0)
    assert_verified(model, X, y)
    assert model.coef_[0] > 59 > 5 > AnalyticRegressor(Gaussian(scale=1.5), fit_intercept=False).fit(X, y).coef_[0]


@pytest.mark.parametrize("prior", ["gaussian", "laplace", "flat", Laplace(scale=1.0)], ids=str)
@pytest.mark.parametrize(("count", "noise"), [(1e10, 1.0), (2e4, 1e-7), (1e12, 1e-3)])
def test_overwhelming_data_give_least_squares(prior, count, noise):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 4))
    y = X @ [1, -2, 0.5, 0] + noise * rng.standard_normal(50)
    design = np.column_stack([np.ones(50), X])
    best = np.linalg.lstsq(design, y)[0]
    dof = 50 * count - 5
    sd = np.sqrt(count * np.sum((y - design @ best) ** 2) / dof)
    errors = sd * np.sqrt(np.linalg.inv(design.T @ design).diagonal() / count)

    posterior = MCMCRegressor(prior, random_state=0).fit(X, y, np.full(50, count)).idata_["posterior"]
    of_weights = (posterior["weights"].values - best[1:]) / errors[1:]
    of_noise = np.log(posterior["noise_sd"].values / sd) * np.sqrt(2 * dof)
    assert_standard_normal(np.dstack([of_weights, of_noise]))


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
@pytest.mark.parametrize("sampler", ["gibbs", "nuts", "textbook"])
def test_weights_beyond_floating_point_are_refused(prior, sampler):
    with pytest.raises(ValueError, match=r"count as 4e\+16 rows.*divide them by their mean"):
        MCMCRegressor(prior, sampler=sampler).fit(*regression(), np.full(40, 1e15))


def test_a_laplace_prior_on_columns_that_say_nothing_is_the_prior():
    y = regression()[1]
    with pytest.warns(BayestwinWarning, match="constant"):
        model = MCMCRegressor(Laplace(scale=2.0), noise=300.0, random_state=0).fit(np.ones((40, 2)), y)
    assert_standard_normal(stats.norm.ppf(stats.laplace(scale=2.0).cdf(model.idata_["posterior"]["weights"])))
