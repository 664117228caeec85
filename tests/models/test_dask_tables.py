"""A Dask DataFrame gives the fit that the same rows give in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning
from bayestwin.models import MCMCRegressor, TableRegressor, load, save
from bayestwin.models.tabular import partitioned
from support import trial

TABLE = trial(240)


def lazy(table=TABLE, parts=5):
    return dd.from_pandas(table, npartitions=parts)


def model(formula, **options):
    return TableRegressor(AnalyticRegressor(noise=1.0, **options), formula, group_scale=0.5 if "|" in formula else None)


def assert_alike(found, expected):
    pd.testing.assert_frame_equal(found.summary(), expected.summary(), rtol=1e-6, atol=1e-8)
    assert_allclose(found.predict(TABLE), expected.predict(TABLE), rtol=1e-8)
    assert found.state_.data.audit <= 1


@pytest.mark.parametrize(
    ("formula", "y", "weight"),
    [(None, "y", "n"), ("log(y) ~ . - clinic + offset(x / 9)", None, None), ("~ x + (1 | clinic)", "y", "n")],
)
def test_it_is_the_fit_in_memory(formula, y, weight):
    found, expected = (TableRegressor(formula=formula).fit(X, y, weight) for X in (lazy(), TABLE))
    assert_alike(found, expected)


def test_on_a_cluster_after_a_shuffle_and_saved(tmp_path):
    formula = "y ~ arm * x + s(x) + (1 | clinic)"
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        found = model(formula).fit(lazy().shuffle("clinic"))
    save(found, tmp_path / "model.nc")
    assert_alike(load(tmp_path / "model.nc"), model(formula).fit(TABLE))


def test_rare_levels_and_the_ends_of_ranges_reach_a_small_sample(monkeypatch):
    monkeypatch.setattr(partitioned, "_MOST_ROWS", 10)
    table = TABLE.copy()
    table.loc[[100, 150, 200], ["arm", "n", "clinic"]] = [["rare", 1, "p"], ["a", 5, "p"], ["a", 1, "lone"]]
    table.loc[[3, 99], ["arm", "x"]] = ["only in incomplete rows", np.nan]
    formula = "y ~ arm + C(n) + x + (1 | clinic:site)"
    with pytest.warns(BayestwinWarning, match="Dropped 2 of 240 rows for missing values in 'x'"):
        found = model(formula).fit(lazy(table))
    assert found.first_fit.rows < 60
    assert_alike(found, model(formula).fit(table.dropna()))
    spline = model("y ~ bs(x, df=4)").fit(lazy())
    assert not spline.encoding_.cautions(TABLE)


def test_later_batches_bring_levels_and_partitions_may_be_empty():
    is_first = TABLE["clinic"] < "t"
    found, expected = model("y ~ x + (1 | clinic)"), model("y ~ x + (1 | clinic)")
    table = lazy(TABLE.sort_values("clinic").reset_index(drop=True))
    found.partial_fit(table[table["clinic"] < "t"], None, "n").partial_fit(table[table["clinic"] >= "t"], discount=0.5)
    expected.partial_fit(TABLE[is_first], None, "n").partial_fit(TABLE[~is_first], discount=0.5)
    assert_alike(found, expected)


def test_categories_that_dask_does_not_know():
    table = TABLE.sort_values("n").reset_index(drop=True)
    found, expected = (model("y ~ n").fit(X.astype({"n": "category"})) for X in (lazy(table), table))
    assert_alike(found, expected)


def test_the_mean_alone():
    assert_alike(TableRegressor(formula="y ~ 1").fit(lazy()), TableRegressor(formula="y ~ 1").fit(TABLE))


def test_a_sampled_fit_passes_its_check():
    found = TableRegressor(MCMCRegressor(random_state=0), "y ~ (1 | clinic)").fit(lazy())
    assert found.check(TABLE).verdict == "pass"


@pytest.mark.parametrize(
    ("unfitted", "arguments", "words"),
    [
        (model("y ~ x", likelihood="student"), (), "needs all the rows in memory"),
        (TableRegressor(AnalyticRegressor(likelihood="poisson"), "n ~ x"), (), "needs all the rows in memory"),
        (TableRegressor(formula="y ~ x", noise_by="arm"), (), "needs all the rows in memory"),
        (TableRegressor(), (TABLE["y"],), "names of its columns"),
        (TableRegressor(), ("z",), "no column 'z'"),
    ],
)
def test_refusals(unfitted, arguments, words):
    with pytest.raises(ValueError, match=words):
        unfitted.fit(lazy(), *arguments)


def test_levels_that_change_between_the_passes_are_refused():
    readings = iter([TABLE, TABLE.assign(clinic="new")])
    table = dd.from_delayed([dask.delayed(lambda: next(readings))()], meta=TABLE[:0])
    with dask.config.set(scheduler="sync"), pytest.raises(ValueError, match="persist"):
        model("y ~ x + (1 | clinic)").fit(table)
