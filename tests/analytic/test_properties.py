"""Seeded properties: what must not change the answer."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfNormal, ImproperPosteriorError, Laplace
from support import regression

every_prior = pytest.mark.parametrize("prior", ["gaussian", "laplace", "flat"])
seeds = pytest.mark.parametrize("seed", range(3))
COLUMNS = ["mean", "sd", "lower", "median", "upper"]


def assert_same(table, expected, allowed=1e-8):
    """In posterior sds. A scale set by the evidence has none, so it is measured against its own size."""
    unit = expected["sd"].where(expected["sd"] > 0, expected["mean"]).to_numpy()[:, None]
    assert (np.abs(table[COLUMNS].to_numpy() - expected[COLUMNS].to_numpy()) <= allowed * unit).all()


def allowance(model):
    return 1e-8 + 2 * model.accuracy_.quantile_error


@every_prior
@seeds
def test_units_and_origin_change_only_the_units_of_the_answer(prior, seed):
    (X, y), rng = regression(seed=seed), np.random.default_rng(seed)
    columns, target, origin = 10 ** rng.uniform(-8, 8, 4), 10 ** rng.uniform(-8, 8), rng.normal(0, 1e4, 4)
    model = AnalyticRegressor(prior).fit(X, y)
    moved = AnalyticRegressor(prior).fit((X + origin) * columns, (y + 1e6) * target)
    units = np.array([*(target / columns), target, 1.0])[: len(model.summary()) - 1]
    assert_same(moved.summary().iloc[1:].div(units, axis=0), model.summary().iloc[1:], allowance(model))
    assert_allclose(moved.predict((X + origin) * columns) / target - 1e6, model.predict(X), atol=300 * allowance(model))


@every_prior
@seeds
def test_the_order_of_rows_and_columns_does_not_matter(prior, seed):
    (X, y), rng = regression(seed=seed), np.random.default_rng(seed)
    X, rows = pd.DataFrame(X, columns=list("abcd")), rng.permutation(40)
    model = AnalyticRegressor(prior).fit(X, y)
    shuffled = AnalyticRegressor(prior).fit(X.iloc[rows, rng.permutation(4)], y[rows])
    assert_same(shuffled.summary().loc[model.summary().index], model.summary(), allowance(model))


PRIORS = [
    "gaussian",
    "laplace",
    "flat",
    Gaussian(1.0, 5.0),
    Laplace(1.0, 5.0),
    Gaussian(scale="evidence"),
    Laplace(scale=HalfNormal(1)),
]


@pytest.mark.parametrize("prior", PRIORS, ids=str)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("batches", [3, 40])
def test_any_batching_equals_one_fit(prior, intercept, batches):
    X, y = regression()
    whole, streamed = (
        AnalyticRegressor(prior, fit_intercept=intercept).fit(X, y),
        AnalyticRegressor(prior, fit_intercept=intercept),
    )
    for rows in np.array_split(np.random.default_rng(batches).permutation(40), batches):
        streamed.partial_fit(X[rows], y[rows])
    assert_same(streamed.summary(), whole.summary(), 1e-6 if whole.prior_.estimated else allowance(whole))
    assert_allclose(streamed.coef_, whole.coef_, rtol=1e-6 if whole.prior_.estimated else 1e-8)
    assert_allclose(streamed.log_evidence_, whole.log_evidence_, rtol=1e-10)


@every_prior
@seeds
def test_weights_equal_repeats(prior, seed):
    (X, y), counts = regression(seed=seed), np.random.default_rng(seed).integers(0, 4, 40)
    weighted, repeated = (
        AnalyticRegressor(prior).fit(X, y, counts),
        AnalyticRegressor(prior).fit(X.repeat(counts, axis=0), y.repeat(counts)),
    )
    assert_same(weighted.summary(), repeated.summary(), allowance(repeated))
    assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-8)
    assert weighted.n_samples_seen_ == counts.sum()


def test_partial_fit_defers_an_improper_posterior_and_keeps_its_rows():
    X, y = regression()
    model = AnalyticRegressor("flat").partial_fit(X[:2], y[:2])
    with pytest.raises(ImproperPosteriorError, match="2 samples"):
        model.summary()
    assert_allclose(model.partial_fit(X[2:], y[2:]).coef_, AnalyticRegressor("flat").fit(X, y).coef_, rtol=1e-9)


def test_the_state_does_not_grow_with_the_rows():
    model, sizes = AnalyticRegressor(), []
    for seed in range(20):
        sizes.append(len(pickle.dumps(model.partial_fit(*regression(500, 4, seed)))))
    assert sizes[-1] == sizes[1]


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_wide_data_need_no_square_matrix():
    X, y = regression(20, 4000)
    assert peak_bytes(lambda: AnalyticRegressor().fit(X, y).predict_interval(X)) < 8 * 4000**2 / 10


def test_dask_equals_the_fit_in_memory():
    import dask.array as da
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    from bayestwin.models import MCMCRegressor

    X, y = regression(1000, 4)
    counts, table = np.arange(1000) % 3, pd.DataFrame(X, columns=list("abcd")).assign(y=y, place=range(1000))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster):
        lazy = da.from_array(X, chunks=(130, 3))
        model = AnalyticRegressor().fit(lazy, da.from_array(y, chunks=400), counts)
        assert_same(model.summary(), AnalyticRegressor().fit(X, y, counts).summary())
        assert_allclose(model.predict(lazy), model.predict(X))

        frame = dd.from_pandas(table, npartitions=7)
        frame = frame[frame["place"] >= 200]  # This leaves a partition empty.
        sampled = MCMCRegressor(random_state=0).fit(frame[list("abcd")], frame["y"])
        assert_same(sampled.twin_.summary(), AnalyticRegressor().fit(X[200:], y[200:]).summary())
        assert list(sampled.feature_names_in_) == list("abcd")
        assert sampled.check().verdict == "pass"
        with pytest.raises(ValueError, match="NaN"):
            AnalyticRegressor().fit(da.where(lazy > 30, np.nan, lazy), y)
