"""Precision weights and forgetting."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, Gaussian, coverage_score, log_density_score
from support import dense_posterior, regression

X, Y = regression()
W = np.random.default_rng(1).lognormal(5.0, 1.0, len(Y))


def weighted(prior="flat", **arguments):
    return AnalyticRegressor(prior, weight_kind="precision", **arguments)


def test_a_flat_prior_gives_the_intervals_of_weighted_least_squares():
    model = weighted().fit(X, Y, W)
    wls = sm.WLS(Y, sm.add_constant(X), W).fit()
    assert_allclose(model.summary()[["lower", "upper"]][:-1], wls.conf_int(), rtol=1e-9)
    new = wls.get_prediction(sm.add_constant(X)[:7], weights=W[:7])
    assert_allclose(model.predict_interval(X[:7], sample_weight=W[:7]), new.conf_int(obs=True), rtol=1e-9)
    assert_allclose(model.predict_interval(X[:7], noise=False), new.conf_int(), rtol=1e-9)
    assert model.n_samples_seen_ == len(Y)


@pytest.mark.parametrize("prior", ["flat", "gaussian", "laplace"])
def test_a_constant_factor_in_the_weights_moves_only_the_noise_sd(prior):
    plain, scaled = (weighted(prior).fit(X, Y, factor * W) for factor in (1.0, 1e6))
    tolerance = 1e-8 if prior != "laplace" else 2 * plain.accuracy_.error
    first, second = (model.summary()[["mean", "sd"]] for model in (plain, scaled))
    second.loc["noise_sd"] /= 1e3
    assert (second - first).abs().div(first["sd"], axis=0).max(axis=None) < tolerance


def test_the_evidence_and_leave_one_out_with_known_standard_errors():
    errors = 3e3 / np.sqrt(W)
    model = weighted(Gaussian(scale=20.0), noise=1.0, fit_intercept=False).fit(X, Y, errors**-2)

    def log_evidence(rows):
        return stats.multivariate_normal(cov=400 * X[rows] @ X[rows].T + np.diag(errors[rows] ** 2)).logpdf(Y[rows])

    whole = log_evidence(slice(None))
    assert_allclose(model.log_evidence_, whole, rtol=1e-10)
    assert_allclose(model.loo(X, Y, errors**-2)[0], whole - log_evidence(slice(1, None)), rtol=1e-8)


def test_held_out_rows_are_scored_at_their_own_precision():
    model = weighted().fit(X[:30], Y[:30], W[:30])
    new = sm.WLS(Y[:30], sm.add_constant(X[:30]), W[:30]).fit().get_prediction(sm.add_constant(X)[30:], weights=W[30:])
    expected = stats.t(new.df, new.predicted_mean, new.se_obs)
    assert_allclose(log_density_score(model, X[30:], Y[30:], W[30:]), expected.logpdf(Y[30:]).mean())
    inside = np.abs(expected.cdf(Y[30:]) - 0.5) < 0.25
    assert coverage_score(model, X[30:], Y[30:], sample_weight=W[30:], prob=0.5) == inside.mean()


def test_they_stream_and_run_on_dask_and_a_weight_of_zero_drops_its_row():
    import dask.array

    weights = np.where(np.arange(len(Y)) % 9 == 0, 0.0, W)
    expected = weighted("gaussian").fit(X[weights > 0], Y[weights > 0], W[weights > 0])
    batched = weighted("gaussian")
    for part in np.split(np.arange(len(Y)), [3, 20]):
        batched.partial_fit(X[part], Y[part], weights[part])
    for model in (batched, weighted("gaussian").fit(dask.array.from_array(X, chunks=(7, -1)), Y, weights)):
        assert_allclose(model.summary(), expected.summary(), rtol=1e-7)
        assert_allclose(model.log_evidence_, expected.log_evidence_, rtol=1e-10)


def test_counts_that_are_not_whole_get_a_note():
    assert "'sampling'" in " ".join(AnalyticRegressor(weight_kind="counts").fit(X, Y, W).notes_)
    assert not AnalyticRegressor().fit(X, Y, W.round()).notes_
    assert not weighted().fit(X, Y, W).notes_


def test_a_discount_compounds_over_the_batches():
    model = AnalyticRegressor(Gaussian(scale=20.0), noise=300.0, fit_intercept=False)
    for part in np.split(np.arange(len(Y)), 4):
        model.partial_fit(X[part], Y[part], discount=0.5)
    root = np.sqrt(np.repeat([0.125, 0.25, 0.5, 1.0], 10))
    mean, cov = dense_posterior(root[:, None] * X, root * Y, 0.0, 400 * np.eye(4), 300.0, intercept=False)
    assert_allclose(model.posterior_.mean, mean)
    assert_allclose(model.posterior_.cov, cov)
    assert model.n_samples_seen_ == 18.75
    assert not model.notes_


@pytest.mark.parametrize("discount", [0, -0.5, 1.5, np.nan, "half"])
def test_a_discount_outside_its_range_changes_nothing(discount):
    model = AnalyticRegressor().fit(X, Y)
    with pytest.raises(ValueError, match="discount"):
        model.partial_fit(X, Y, discount=discount)
    assert model.n_samples_seen_ == len(Y)


def survey(rows=80):
    X, y = regression(rows)
    return X, y, np.random.default_rng(1).lognormal(5, 0.8, rows)


def test_weights_of_no_stated_kind_must_be_whole_numbers():
    X, y, weights = survey()
    with pytest.raises(ValueError, match=r"no count of rows.*weight_kind='sampling'"):
        AnalyticRegressor().fit(X, y, weights)
    counts = weights.round()
    assert_allclose(
        AnalyticRegressor().fit(X, y, counts).summary(),
        AnalyticRegressor(weight_kind="counts").fit(X, y, counts).summary(),
    )


def test_sampling_weights_give_weighted_least_squares_at_the_effective_size():
    X, y, weights = survey()
    model = AnalyticRegressor("flat", weight_kind="sampling").fit(X, y, weights)
    size = weights.sum() ** 2 / (weights**2).sum()
    design = np.column_stack([np.ones(len(y)), X])
    information = design.T * weights @ design
    estimate = np.linalg.solve(information, design.T @ (weights * y))
    squares = weights @ (y - design @ estimate) ** 2
    assert_allclose(model.n_samples_seen_, size)
    assert_allclose(model.posterior_.mean, estimate)
    assert_allclose(model.posterior_.cov, np.linalg.inv(information) * squares / (size - design.shape[1] - 2))
    assert model.notes_ == []


@pytest.mark.parametrize("likelihood", ["normal", "student"])
def test_only_the_ratios_of_sampling_weights_matter_in_any_batching(likelihood):
    X, y, weights = survey()
    older = np.where(np.arange(len(y)) < 30, 0.5, 1.0)
    whole = AnalyticRegressor(weight_kind="sampling", likelihood=likelihood).fit(X, y, older * weights / 1e4)
    batched = AnalyticRegressor(weight_kind="sampling", likelihood=likelihood).partial_fit(X[:30], y[:30], weights[:30])
    batched.partial_fit(X[30:], y[30:], weights[30:], discount=0.5)
    gaps = (batched.summary() - whole.summary())[["mean", "sd"]].abs().max(axis=1) / whole.summary()["sd"]
    assert gaps.max() < 1e-8 + 2 * whole.accuracy_.error
