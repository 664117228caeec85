"""Each sign of a bad fit is named, and the command that it offers runs and removes it."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from bayestwin.scripts import assessment
from benchmarks.misfit import named_misfits
from support import fitted_json, published, run

ROWS = 300


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table_with(change):
    """Its names need quoting, in a formula and in a shell."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(50, 10, ROWS), "b's size": rng.standard_normal(ROWS)})
    table["the y"] = 1e3 * (10 + 0.2 * table["a"] + rng.standard_normal(ROWS))
    return change(table, rng)


def plus(table, values):
    return table.assign(**{"the y": table["the y"] + 1e3 * values})


def curved(table, rng):
    return plus(table, 0.7 * table["b's size"] ** 2)


def curved_over_few_values(table, rng):
    table["b's size"] = rng.integers(-2, 2, ROWS)
    return curved(table, rng)


def wavy(table, rng):
    table["b's size"] = rng.integers(0, 30, ROWS)
    return plus(table, 2 * np.sin(table["b's size"] / 2))


def multiplied(table, rng):
    return table.assign(**{"the y": np.exp(table["the y"] / 3e3)})


def mistyped(table, rng):
    return plus(table, 9 * (np.arange(ROWS) == 17))


def far_cluster(table, rng):
    table.loc[:29, "a"] += 150
    return table


def labelled(table, rng):
    table["plot"] = rng.integers(300, 320, ROWS)
    return plus(table, rng.standard_normal(320)[table["plot"]])


def drifting(table, rng):
    table["day"] = pd.date_range("2021-03-01", periods=ROWS)
    return plus(table, 2 * np.sin(np.arange(ROWS) / 15)).sample(frac=1, random_state=0)


def diverging(table, rng):
    table["the unit"], table["year"] = np.divmod(np.arange(ROWS), 15)
    return plus(table, rng.normal(0, 0.3, 20)[table["the unit"]] * (table["year"] - 7)).sample(frac=1, random_state=0)


def signs(table, *flags):
    table.to_csv("my table.csv", index=False)
    return {sign["kind"]: sign for sign in fitted_json("my table.csv", *flags)["misfit"]}


TARGET = ["--target", "the y"]
FORMULA = ["--formula", "`the y` ~ a + `b's size`"]


@pytest.mark.parametrize(
    ("change", "flags", "kind", "words", "remedy"),
    [
        (curved, TARGET, "curved", "curved along b's size", "s(`b's size`)"),
        (curved, [*FORMULA, "--prior", "laplace", "--seed", "0"], "curved", "along b's", "s(`b's size`)"),
        (curved, ["--formula", "~ .", *TARGET, "--missing", "-99"], "curved", "along b's", ". + s("),
        (curved_over_few_values, FORMULA, "curved", "along b's", "I(`b's size`**2)"),
        (wavy, TARGET, "curved", "rise and fall along b's", "s(`b's size`)"),
        (multiplied, [*TARGET, "--use", "a"], "uneven", "they grow with", "log(`the y`) ~ a"),
        (mistyped, FORMULA, "outliers", "1 row far from what the other rows predict, at line 19", "student"),
        (far_cluster, TARGET, "hidden outliers", "30 rows", "student"),
        (labelled, [*TARGET, "--degree", "2", "--unpenalized", "plot"], "clustered", "a label", "(1 | plot)"),
        (labelled, ["--formula", "`the y` ~ log(a) + plot"], "clustered", "by plot", "- plot + (1 | plot)"),
        (labelled, [*TARGET, "--drop", "plot"], "clustered", "by plot", "(1 | plot)"),
        (drifting, TARGET, "serial", "along day", "ar(day)"),
        (drifting, FORMULA, "serial", "the intervals are too narrow", "ar(day)"),
        (
            diverging,
            [*TARGET, "--drop", "the unit"],
            "serial",
            "within each the unit, along year",
            "ar(year, `the unit`)",
        ),
    ],
)
def test_each_remedy_runs_and_removes_its_sign(change, flags, kind, words, remedy):
    sign = signs(table_with(change), *flags)[kind]
    assert words in sign["text"]
    program, *arguments = shlex.split(sign["command"])
    assert program == "bayestwin"
    assert any(remedy in argument for argument in arguments)
    after = json.loads(run(*arguments).stdout)["misfit"]
    if kind == "outliers":  # Under Student-t noise the row is still worth a look, but needs no remedy.
        after = [sign for sign in after if sign["command"]]
    assert kind not in [sign["kind"] for sign in after]


def test_heavy_tails_spoil_the_coverage_until_they_are_learned():
    sign = signs(table_with(lambda table, rng: plus(table, 3 * rng.standard_t(1.5, ROWS))), *TARGET)["coverage"]
    assert json.loads(run(*shlex.split(sign["command"])[1:]).stdout)["misfit"] == []


def without_lines(found):
    return {kind: re.sub(r"line [\d, ]+", "", sign["text"]) for kind, sign in found.items()}


@pytest.mark.parametrize("formula", ["rate ~ beertax + state + C(year)", "rate ~ beertax + (1 | state)"])
def test_a_panel_is_searched_within_each_unit_however_it_is_sorted(formula):
    table = published("AER/Fatalities").eval("rate = 1e4 * fatal / pop")[["state", "year", "beertax", "rate"]]
    by_state, by_year, by_target = (
        without_lines(signs(table.sort_values(key), "--formula", formula)) for key in ("state", "year", "rate")
    )
    assert by_state == by_year == by_target
    assert "within each state, along year" in by_state["serial"]


@pytest.mark.parametrize(
    ("name", "formula", "columns"),
    [
        ("wooldridge/mroz", "hours ~ educ + C(kidslt6)", None),
        ("wooldridge/mroz", "hours ~ educ", ["hours", "educ"]),
        ("MASS/birthwt", "bwt ~ smoke + lwt", None),
    ],
    ids=["workers first", "the same, with no column to say so", "ranked within blocks"],
)
def test_a_listed_cross_section_is_no_time_series(name, formula, columns):
    table = published(name).filter(columns or published(name).columns)
    listed = without_lines(signs(table, "--formula", formula))
    assert "serial" not in listed
    assert listed == without_lines(signs(table.sample(frac=1, random_state=0), "--formula", formula))


def test_a_column_of_years_is_the_time_and_its_break_is_no_list():
    nile = published("datasets/Nile").sample(frac=1, random_state=0)
    assert "along time" in signs(nile, "--formula", "value ~ 1")["serial"]["text"]


def test_a_sorted_predictors_curve_is_no_drift():
    assert set(signs(table_with(curved).sort_values("b's size"), *TARGET)) == set(signs(table_with(curved), *TARGET))


def test_a_long_tables_sample_does_not_depend_on_its_order(monkeypatch):
    monkeypatch.setattr(assessment, "_MOST_ROWS", 100)
    errors = []
    for key in ("a", "the y"):
        table_with(curved).sort_values(key).to_csv("table.csv", index=False)
        errors.append(fitted_json("table.csv", *TARGET)["fit"]["loo"])
    assert errors[0] == pytest.approx(errors[1])


def test_a_remedy_says_when_it_changes_what_is_estimated():
    earnings = signs(published("MatchIt/lalonde").query("re78 > 0"), "--formula", "re78 ~ treat + educ")
    assert "no longer on the mean" in earnings["outliers"]["text"]
    assert "not differences of means" in signs(table_with(multiplied), *TARGET)["uneven"]["text"]
    assert "what is estimated" not in signs(table_with(mistyped), *TARGET)["outliers"]["text"]


def test_no_logarithm_is_offered_where_it_would_not_help():
    sign = signs(published("MASS/anorexia"), "--formula", "Postwt ~ Treat + Prewt")["curved"]
    assert sign["command"] is None


@pytest.mark.parametrize(
    ("change", "flags", "kind"),
    [(mistyped, ["--noise", "evidence"], "outliers"), (labelled, ["--test", "test.csv"], "clustered")],
)
def test_a_command_drops_the_flags_that_would_stop_it(change, flags, kind):
    table_with(change).filter(["a", "b's size", "the y"]).to_csv("test.csv", index=False)
    _, *arguments = shlex.split(signs(table_with(change), *FORMULA, *flags)[kind]["command"])
    assert not [sign for sign in json.loads(run(*arguments).stdout)["misfit"] if sign["command"]]


def test_no_command_carries_a_prior_into_other_units():
    assert signs(table_with(multiplied), *TARGET, "--noise", "HalfNormal(5)")["uneven"]["command"] is None


def test_a_curve_in_a_whole_number_is_no_label():
    table = table_with(lambda table, rng: curved(table.assign(**{"b's size": rng.integers(-6, 6, ROWS)}), rng))
    assert "clustered" not in signs(table, *TARGET)


def test_a_right_model_is_rarely_accused():
    """Seven tests at 0.005 each accuse at most 0.8 of 24 on average, and 5 or more in one run of 800."""
    assert sum(bool(named_misfits(seed)) for seed in range(24)) < 5
