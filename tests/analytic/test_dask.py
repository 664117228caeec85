"""Rows of X stay with their y, however Dask reorders or regroups them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning, coverage_score, log_density_score

COLUMNS = ["a", "b"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(800, 2)), columns=COLUMNS)
    y = 300 * (table @ [3, -2] + rng.normal(0, 0.1, 800))
    return table.assign(y=y, k=rng.integers(0, 30, 800), count=rng.integers(1, 4, 800))


def merged(frame, folder=None):
    return frame.merge(dd.from_pandas(pd.DataFrame({"k": range(30), "other": 1.0}), npartitions=3), on="k")


def from_parquet(frame, folder):
    frame.to_parquet(folder)
    return dd.read_parquet(folder)


STEPS = {
    "merge": merged,
    "shuffle": lambda frame, _: frame.shuffle("k"),
    "set_index": lambda frame, _: frame.set_index("k"),
    "sort_values": lambda frame, _: frame.sort_values("k"),
    "parquet": from_parquet,
}


def assert_like_memory(lazy, table):
    lazy_rows, rows = ((frame[COLUMNS], frame["y"], frame["count"]) for frame in (lazy, table))
    model, expected = AnalyticRegressor().fit(*lazy_rows), AnalyticRegressor().fit(*rows)
    assert_allclose(model.summary(), expected.summary(), rtol=1e-8, atol=1e-15)  # A probability of 0 is 1 − 1.
    assert_allclose(np.sort(model.loo(*lazy_rows)), np.sort(expected.loo(*rows)), rtol=1e-8)
    for score in (AnalyticRegressor.score, log_density_score, coverage_score):
        assert_allclose(score(model, *lazy_rows), score(expected, *rows), rtol=1e-8)


@pytest.mark.parametrize("step", STEPS)
def test_fits_and_scores_equal_those_in_memory(step, table, tmp_path):
    assert_like_memory(STEPS[step](dd.from_pandas(table, npartitions=6), tmp_path), table)


def assert_separate_shuffles_are_refused(table):
    lazy = merged(dd.from_pandas(table, npartitions=6))
    X, y = lazy[COLUMNS].to_dask_array(), lazy["y"].to_dask_array()
    with pytest.raises(ValueError, match=r"different orders.*persist"):
        AnalyticRegressor().fit(X, y)
    model = AnalyticRegressor().fit(table[COLUMNS], table["y"])
    with pytest.raises(ValueError, match="different orders"):
        model.score(lazy[COLUMNS], lazy["y"].compute())

    kept = lazy.persist()
    arrays = AnalyticRegressor().fit(kept[COLUMNS].to_dask_array(), kept["y"].to_dask_array())
    assert_allclose(arrays.coef_, model.coef_)


def test_columns_that_are_shuffled_apart_are_refused(table):
    assert_separate_shuffles_are_refused(table)


def test_shuffles_between_workers(table):
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        assert_like_memory(merged(dd.from_pandas(table, npartitions=6)), table)
        assert_like_memory(dd.from_pandas(table, npartitions=6).shuffle("k"), table)
        assert_separate_shuffles_are_refused(table)


def test_predictions_warn_until_the_rows_have_an_order(table):
    model = AnalyticRegressor().fit(table[COLUMNS], table["y"])
    lazy = dd.from_pandas(table, npartitions=6).shuffle("k")
    with pytest.warns(BayestwinWarning, match="persist"):
        assert_allclose(np.sort(model.predict(lazy[COLUMNS])), np.sort(model.predict(table[COLUMNS])))
    kept = lazy.persist()
    assert_allclose(model.predict(kept[COLUMNS]), model.predict(kept.compute()[COLUMNS]))
