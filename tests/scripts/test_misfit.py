"""Each sign of a bad fit is named, and the command that it offers runs and removes it."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

from benchmarks.misfit import named_misfits
from support import fitted_json, run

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
        (drifting, TARGET, "serial", "along day", "s(day)"),
        (drifting, FORMULA, "serial", "the intervals are too narrow", "s(day)"),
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


def test_no_command_carries_a_prior_into_other_units():
    assert signs(table_with(multiplied), *TARGET, "--noise", "HalfNormal(5)")["uneven"]["command"] is None


def test_a_curve_in_a_whole_number_is_no_label():
    table = table_with(lambda table, rng: curved(table.assign(**{"b's size": rng.integers(-6, 6, ROWS)}), rng))
    assert "clustered" not in signs(table, *TARGET)


def test_a_right_model_is_rarely_accused():
    """Seven tests at 0.005 each accuse at most 0.8 of 24 on average, and 5 or more in one run of 800."""
    assert sum(bool(named_misfits(seed)) for seed in range(24)) < 5
