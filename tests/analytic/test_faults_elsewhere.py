"""Inputs on which other tools go wrong, one test for each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.exceptions import DataConversionWarning

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning, Gaussian, ImproperPosteriorError
from bayestwin.models import MCMCRegressor
from benchmarks.accuracy import simulated_coverage
from support import dense_posterior, regression


def sampled(*arguments, **options):
    return MCMCRegressor(*arguments, **options, random_state=0)


both_twins = pytest.mark.parametrize("make", [AnalyticRegressor, sampled])


@both_twins
@pytest.mark.parametrize(("target", "column", "shift"), [(1e6, 1, 0), (1e-6, 1, 0), (1, 1000, 0), (1, 1, 5000)])
def test_new_units_give_the_same_fit(make, target, column, shift):
    (X, y), columns = regression(), np.array([column, 1, 1, 1])
    expected, moved = (AnalyticRegressor().fit(X, y).summary().iloc[1:5], make().fit(X * columns + shift, y * target))
    allowed = 1e-8 if make is AnalyticRegressor else 5 / np.sqrt(moved.diagnostics_.table["ess_bulk"].min())
    assert (np.abs(moved.coef_ * columns / target - expected["mean"]) < allowed * expected["sd"]).all()


def test_intervals_cover_on_eight_rows():
    ours, theirs = simulated_coverage(8, 3, 1, sets=400, seed=0)
    assert abs(ours.mean() - 0.95) < 0.01 + 4 * stats.sem(ours)
    assert theirs.mean() < 0.9


def test_wide_data_keep_their_noise_and_the_prior_in_unseen_directions():
    rng = np.random.default_rng(0)
    X, noise = rng.standard_normal((30, 90)), []
    for _ in range(20):
        y = X @ rng.normal(0, 90**-0.5, 90) + rng.standard_normal(30)
        noise.append(AnalyticRegressor().fit(X, y).map_scales_["noise_sd"])
    assert 0.1 < min(noise) < max(noise) < 10
    unseen = np.linalg.svd(X)[2][-1]
    cov = AnalyticRegressor(Gaussian(scale=7.0), noise=1.0).fit(X, y).posterior_.cov[1:, 1:]
    assert_allclose(unseen @ cov @ unseen, 49, rtol=1e-10)


def test_timestamps_in_batches_keep_their_sum_of_squares():
    x, model = 1.7e9 + np.arange(60.0), AnalyticRegressor("flat", noise=1.0)
    for rows in np.split(np.arange(60), 6):
        model.partial_fit(x[rows, None], 3 * (x[rows] - 1.7e9))
    assert_allclose(1 / model.posterior_.cov[1, 1], 17_995, rtol=1e-12)
    assert_allclose(model.predict([[1.7e9 + 100]]), 300, rtol=1e-12)


def nearly_equal_columns():
    X, y = regression(40, 2, correlation=0.9999)
    return X, y, *dense_posterior(X, y, 0.0, 400 * np.eye(2), 300.0)


def test_two_batches_carry_the_joint_posterior():
    X, y, mean, cov = nearly_equal_columns()
    model = AnalyticRegressor(Gaussian(scale=20.0), noise=300.0).partial_fit(X[:20], y[:20])
    assert model.posterior_.cov[1, 2] < 0
    model.partial_fit(X[20:], y[20:])
    assert_allclose(model.posterior_.mean, mean, rtol=1e-8)
    assert_allclose(model.posterior_.cov, cov, rtol=1e-8)


def test_the_prior_stays_on_the_weights_under_a_rotated_parameterisation():
    X, y, mean, cov = nearly_equal_columns()
    draws = sampled(Gaussian(scale=20.0), noise=300.0).fit(X, y).posterior_
    whiten = np.linalg.inv(np.linalg.cholesky(cov))
    assert np.abs(whiten @ (draws.mean - mean)).max() < 5 / np.sqrt(4000)
    assert np.abs(whiten @ draws.cov @ whiten.T - np.eye(3)).max() < 5 * np.sqrt(2 / 4000)


def test_sd_and_variance_are_not_mixed_up():
    model = AnalyticRegressor(Gaussian(scale=10.0), noise=5.0, fit_intercept=False).fit(
        np.ones((3, 1)), [1.0, 2.0, 3.0]
    )
    assert_allclose(model.predict([[1.0]], return_std=True)[1], 5.7177, atol=5e-5)


@both_twins
def test_a_column_of_y_is_flattened(make):
    X, y = regression()
    with pytest.warns(DataConversionWarning):
        assert np.array_equal(make().fit(X, y[:, None]).coef_, make().fit(X, y).coef_)


@both_twins
@pytest.mark.parametrize("count", [1, 7, 40])
def test_predictions_are_for_the_new_rows(make, count):
    model, new = make().fit(*regression()), regression(count, seed=9)[0]
    assert_allclose(model.predict(new), model.intercept_ + new @ model.coef_)
    lower, upper = model.predict_interval(new).T
    assert ((lower < model.predict(new)) & (model.predict(new) < upper)).all()
    assert model.predictive(new).rvs(3, random_state=0).shape == (3, count)


def test_default_priors_use_the_weighted_spread():
    X, y = regression(12, 3)
    counts = np.where(np.abs(X[:, 0] - X[:, 0].mean()) > X[:, 0].std(), 30, 1)
    repeated = AnalyticRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(AnalyticRegressor().fit(X, y, counts).summary(), repeated.summary(), rtol=1e-7)


@both_twins
@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_constant_and_duplicated_data_give_finite_answers(make, prior):
    X, y = regression()
    assert_allclose(make(prior).fit(X, np.full(40, 7.0)).predict_interval(X), 7.0)
    with pytest.warns(BayestwinWarning, match="'x4' are constant"):
        model = make(prior).fit(np.column_stack([X, np.full(40, 0.1), X[:, 0]]), y)
    assert np.isfinite(model.summary().iloc[:, :6]).all(axis=None)


def test_a_flat_prior_names_constant_and_duplicated_columns():
    X, y = regression()
    with pytest.raises(ImproperPosteriorError, match="'x4' are constant or collinear"):
        AnalyticRegressor("flat").fit(np.column_stack([X, np.full(40, 0.1)]), y)
    with pytest.raises(ImproperPosteriorError, match="'x1', 'x4' are constant or collinear"):
        AnalyticRegressor("flat").fit(np.column_stack([X, 1e-9 * X[:, 1]]), y)
