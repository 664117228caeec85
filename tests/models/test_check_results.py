"""A pass covers every public result and every key of the JSON, or the docs say that it does not."""

import re
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayestwin.analytic import AnalyticRegressor
from bayestwin.analytic.interface import Distribution
from bayestwin.models import MCMCRegressor, TableRegressor
from bayestwin.models.checks import results
from bayestwin.models.checks.table import Table
from bayestwin.models.samplers.gibbs import chains as gibbs
from bayestwin.scripts import terminal, verification
from benchmarks import slips
from benchmarks.problems import correlated
from support import ROOT, run

pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning", "ignore::RuntimeWarning")

TABLE = slips.plots(0, rows=120)
MODELS = {
    "crossed": ("log(y) ~ x * soil + offset(log(area))", {"prior": "gaussian"}),
    "grouped": ("log(y) ~ x + (1 | farm)", {}),
    "sparse": ("log(y) ~ x + z + se", {"prior": "spike-and-slab"}),
}
SLIPS = {name: slip for of_a_kind in slips.SLIPS.values() for name, slip in of_a_kind.items()}
CATALOGUES = results.OF_PARAMETERS | results.OF_THE_ESTIMATOR | results.OF_ROWS


@cache
def checked(name):
    """The report, and what the check held."""
    formula, options = MODELS[name]
    model = TableRegressor(MCMCRegressor(**options, draws=500, random_state=0), formula).fit(TABLE)
    held = []
    return model.estimator_.check_as(model, TABLE, None, None, further=lambda own: held.append(own) or ()), *held


def admitted():
    section = re.search(r"## What it cannot see\n(.*?)\n## ", (ROOT / "docs/checking.md").read_text(), re.DOTALL)
    return set(re.findall(r"`([^`]+)`", section[1]))


def fails(held, findings):
    found = results.Outcome([], [], [])
    found.add(held, findings)
    return not all(row.passed for row in found.exact) or any((rows["score"] > 5).any() for rows in found.statistical)


@pytest.mark.parametrize("name", MODELS)
def test_whatever_a_pass_leaves_unchecked_is_in_the_docs(name):
    report, _ = checked(name)
    assert report, report
    assert set(report.unchecked) <= admitted()
    assert "Not checked: notes_, prior_" in str(report)


def test_a_new_result_or_column_is_named_with_no_further_work(monkeypatch):
    model, summary = checked("crossed")[1].model, TableRegressor.summary
    monkeypatch.setattr(TableRegressor, "odds", lambda self: 1.0, raising=False)
    monkeypatch.setattr(AnalyticRegressor, "entropy_", 1.0, raising=False)
    monkeypatch.setattr(TableRegressor, "summary", lambda *args: summary(*args).assign(mode=0.0))
    assert set(model.check(TABLE).unchecked) - admitted() == {
        "odds", "twin_.entropy_", "summary()['mode']", "summary(0.8)['mode']",
    }  # fmt: skip


def test_without_rows_the_results_that_need_them_are_named():
    report = checked("crossed")[1].model.check()
    assert report, report
    assert {"effects", "predict", "transform", "twin_.loo()"} <= set(report.unchecked)


def spoilt(value):
    """Each way to get one part of a result wrong."""
    if isinstance(value, pd.DataFrame):
        for name in value.select_dtypes("number"):
            yield (
                lambda table, name=name: (
                    table.assign(**{name: 0.8 * table[name].fillna(0) + 0.05}) if name in table else table
                )
            )
    elif isinstance(value, xr.DataTree):
        for name in ("log_likelihood", "posterior_predictive", "observed_data"):
            yield lambda tree, name=name: tree.assign({name: xr.DataTree(tree[name].to_dataset() + 1)})
    elif isinstance(value, dict):
        yield lambda scales: {name: 1.1 * scale for name, scale in scales.items()}
    else:
        yield lambda numbers: tuple(1.2 * x for x in numbers) if isinstance(numbers, tuple) else 1.2 * numbers


def assert_each_spoiling_fails(held, owner, name, examiners):
    right = next(vars(kind)[name] for kind in owner.__mro__ if name in vars(kind))
    function, kind = (right.fget, property) if isinstance(right, property) else (right, lambda method: method)
    seen = []

    def is_caught(change):
        with mock.patch.object(owner, name, kind(lambda *args, **named: change(function(*args, **named)))):
            return fails(held, (finding for examiner in examiners for finding in examiner(held)))

    assert not is_caught(lambda value: seen.append(value) or value)
    assert [is_caught(change) for change in spoilt(seen[0])].count(False) == 0


@pytest.mark.parametrize(
    ("names", "name"),
    [(names, name) for names in CATALOGUES for name in names.split() if name not in ("posterior_", "predictive")],
)
def test_each_checked_result_fails_if_any_of_its_numbers_is_changed(names, name):
    _, held = checked({"subsets": "sparse", "group_effects": "grouped"}.get(name, "crossed"))
    if name == "diagnostics_":
        right = held.model.diagnostics_
        with mock.patch.object(MCMCRegressor, name, replace(right, table=1.1 * right.table)):
            assert fails(held, CATALOGUES[names][0](held))
        return
    if names in results.OF_THE_ESTIMATOR:
        held = replace(held, model=held.model.estimator_)
    owner = type(held.model) if hasattr(type(held.model), name) else MCMCRegressor
    assert_each_spoiling_fails(held, owner, name, CATALOGUES[names])


@pytest.mark.parametrize(
    "name", [name for name in dir(Distribution) if name[0] != "_" and name not in ("pieces", "shape")]
)
def test_so_does_each_method_of_a_predictive(name):
    _, held = checked("crossed")
    assert_each_spoiling_fails(held, type(held.model.predictive(TABLE)), name, CATALOGUES["predictive"])


@pytest.mark.parametrize("name", ["mean", "cov", "rvs"])
def test_and_each_member_of_the_posterior(name):
    _, held = checked("crossed")
    assert_each_spoiling_fails(held, type(held.model.posterior_), name, CATALOGUES["posterior_"])


def leaves(content, path=()):
    """The path to one number of each kind."""
    if isinstance(content, list) or path in (("summary",), ("effects",), ("discounted",)):
        content = dict(list(enumerate(content) if isinstance(content, list) else content.items())[:2][-1:])
    if isinstance(content, dict):
        for key, value in content.items():
            yield from leaves(value, (*path, key))
    elif isinstance(content, int | float) and not np.isnan(content):
        yield path


@pytest.mark.parametrize(
    "flags",
    [
        ["log(y) ~ x + z", "--prior", "spike-and-slab", "--test", "t.csv"],
        ["y ~ x", "--likelihood", "student"],
        ["y ~ x + (1 | farm)", "--se", "se"],
        ["log(y) ~ soil * crop", "--contrast", "crop", "--by", "soil"],
    ],
)
def test_each_number_of_the_json_fails_if_it_is_changed_or_else_is_in_the_docs(flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    seen, findings, figures = [], verification.Run.findings, terminal.figures
    monkeypatch.setattr(verification.Run, "findings", lambda *args: seen.extend(args) or findings(*args))
    run("fit", "t.csv", "--seed", 0, "--draws", 500, "--formula", *flags)
    command, held = seen
    unchecked = {finding for finding in findings(command, held) if isinstance(finding, str)}
    assert unchecked <= admitted()

    paths = [path for path in leaves(figures(command.result)) if f"JSON {path[0]}" not in unchecked]
    assert len(paths) > 20
    for *parents, key in paths:
        content = inner = figures(command.result)
        for parent in parents:
            inner = inner[parent]
        inner[key] = 0.8 * inner[key] + 0.05
        own = {name: value for name, value in content.items() if name in ("check", [*parents, key][0])}
        monkeypatch.setattr(terminal, "figures", lambda _, own=own: own)
        assert fails(held, findings(command, held)), (parents, key)


@pytest.mark.parametrize("name", SLIPS)
def test_each_slip_of_the_benchmark_can_still_be_planted(name):
    with slips.planted(SLIPS[name]):
        assert SLIPS[name].right != SLIPS[name].wrong


@pytest.mark.parametrize("name", slips.SLIPS["Merging, with the rows gone"])
def test_each_wrong_merge_leaves_its_mark_on_the_summary(name, tmp_path):
    def audit():
        first, later = TABLE.sort_values("farm")[:59:-1], TABLE.sort_values("farm")[:60]
        model = TableRegressor(AnalyticRegressor(weight_kind="sampling"), "y ~ x + (1 | farm)")
        return model.partial_fit(first, None, "area").partial_fit(later, discount=0.5).state_.data.audit

    if SLIPS[name].use is slips.UPDATED:  # It lies in the command.
        assert slips.verdict(SLIPS[name], seed=0) == "fail"
        return
    assert audit() < 1
    with slips.planted(SLIPS[name]):
        assert audit() > 1e6


@pytest.mark.parametrize("name", ["a loaded model without its offset", "a saved summary about the wrong origin"])
def test_a_model_that_does_not_read_back_replaces_nothing(name, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    command = ["fit", tmp_path / "t.csv", "--formula", "y ~ x + offset(z)", "--method", "analytic"]
    with slips.planted(SLIPS[name]):
        assert "comes back with a change" in run(*command, "--out", tmp_path / "out", status=3).output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ . - farm - count",
        "y ~ 0 + soil:crop + x",
        "y ~ (x + z + soil)**12",
        "y ~ soil / x + z %in% crop",
        "sqrt(y) ~ poly(x, 3, raw=True) * C(soil, Treatment('sand')) + {x / z} + I((x + z)^2)",
        "y ~ bs(count, df=6) + bs(z, knots=[3, 5], degree=2):crop + center(log(area)):C(soil, Sum)",
        "y ~ s(log(area), k=6) + s(count) + np.abs(x - 5) * I(z >= 4)",
        "y ~ ns(x, df=4) * factor(crop) + ns(z) + ns(area, knots=2) + pmin(x, z) + pmax(count - 2, 0)",
        "y ~ I(soil == 'sand') * x + I(z * ('sand' != soil)) + relevel(soil, ref='sand'):area",
        "y ~ s(x, by=soil, k=5) + s(x) + factor(crop) + s(log(area), by=crop, k=4) + s(z, by=se)",
        "y ~ x + (0 + soil + x | farm) + (x * z || crop) + (crop | farm:soil)",
        "I(y - x) ~ x + `odd name` * day + C(month(day)) + year(day) + (1 | soil/crop)",
    ],
)
def test_both_readings_of_a_formula_agree_and_a_changed_cell_shows(formula):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(11 * np.arange(len(TABLE)), "D")
    table = TABLE.assign(**{"odd name": TABLE["se"] > 0.4, "day": days})
    model = TableRegressor(formula=formula).partial_fit(table)
    levels = {group.name: group.levels for group in model.encoding_.groups}

    def differences(rows):
        found = Table(model, table, None, None).compare(model, rows, levels)
        return [row.quantity for row in found if not row.passed]

    X, y, weights = model.training_rows(table, None, None)
    assert differences((X, y, weights)) == []
    X.iloc[0, -1] += 0.01 * X.iloc[:, -1].abs().max()
    assert differences((X, y, weights)) == [X.columns[-1]]


def test_a_saved_formula_is_not_run_by_the_check(tmp_path):
    model = checked("crossed")[1].model
    hostile = TableRegressor()
    vars(hostile).update(vars(model), first_fit=model.first_fit._replace(formula=f"y ~ open('{tmp_path}/made', 'w')"))
    with pytest.raises(ValueError, match="not allowed"):
        hostile.check(TABLE)
    assert not (tmp_path / "made").exists()


def test_the_evidence_is_verified_from_many_coefficients_whose_draws_repeat(monkeypatch):
    def stuttering(guide, settings, sample=gibbs.sample):
        chains, seconds = sample(guide, settings)
        return chains._replace(draws=chains.draws.take(np.arange(len(chains.draws.theta)) // 2 * 2)), seconds

    monkeypatch.setattr(gibbs, "sample", stuttering)
    X, y = correlated(442, 64)
    report = MCMCRegressor("gaussian", draws=1000, random_state=0).fit(X, y).check(X, y)
    assert report.verdict == "pass", report
    assert "twin_.log_evidence_" in set(report.table["quantity"])
