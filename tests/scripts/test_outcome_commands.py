"""The command on yes-or-no, counts, censoring and structured noise."""

import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.scripts.misfit.outcomes import fligner_killeen
from benchmarks.outcome_problems import drawn
from support import fitted_json, run

TABLE = drawn(0, units=20)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = TABLE.assign(answer=TABLE["yes"].map({0: "No", 1: "Yes"}), rare=TABLE["count"] // 5)
    for name, rows in {"all": table, "first": table[:120], "rest": table[120:]}.items():
        rows.to_csv(f"{name}.csv", index=False)


def test_two_values_are_binomial_from_fit_to_update_and_predict():
    first = run("fit", "first.csv", "--formula", "answer ~ x + arm", "--test", "rest.csv", "--out", "m", "--seed", 0)
    assert "logistic regression" in first.stdout
    assert "odds ratio" in first.stdout
    assert "Check: pass" in first.stdout
    with open("m/report.html", encoding="utf-8") as page:
        assert "the probability that answer is Yes" in page.read()
    written = pd.read_csv(io.StringIO(run("predict", "m", "rest.csv").stdout))
    assert ((written["lower"] > 0) & (written["lower"] < written["mean"]) & (written["upper"] < 1)).all()
    held = TABLE["yes"][120:].to_numpy()
    score = fitted_json("first.csv", "--formula", "answer ~ x + arm", "--test", "rest.csv")["test"]
    assert_allclose(
        score["log_density"], np.log(np.where(held, written["mean"], 1 - written["mean"])).mean(), atol=0.01
    )


@pytest.mark.parametrize(
    "flags",
    [
        ("--formula", "censored(log(days), event=died) ~ x"),
        ("--formula", "cbind(hits, misses) ~ x"),
        ("--formula", "drifting ~ x + ar(visit, unit)", "--noise-by", "arm"),
    ],
)
def test_an_update_is_the_fit_to_all_rows(flags, monkeypatch):
    monkeypatch.setattr("bayestwin.scripts.report.page.render", lambda *_: "")
    run("fit", "first.csv", *flags, "--method", "analytic", "--out", "m")
    updated = json.loads(run("update", "m", "rest.csv", "--out", "m", "--json").stdout)["summary"]
    whole = fitted_json("all.csv", *flags)["summary"]
    assert abs(updated["x"]["mean"] - whole["x"]["mean"]) < 0.03 * whole["x"]["sd"]


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("discrete", ("--formula", "yes ~ x", "--likelihood", "normal")),
        ("counts", ("--target", "rare", "--use", "x", "--use", "hours")),
        ("overdispersed", ("--formula", "scattered ~ x", "--likelihood", "poisson")),
        ("pile", ("--formula", "clipped ~ x")),
        ("noise by level", ("--formula", "uneven ~ x + arm")),
        ("serial", ("--formula", "drifting ~ x + (1 | unit)")),
    ],
)
def test_a_sign_has_a_command_that_clears_it(kind, flags):
    (command,) = (sign["command"] for sign in fitted_json("all.csv", *flags)["misfit"] if sign["kind"] == kind)
    after = json.loads(run(*shlex.split(command)[1:], "--json").stdout)
    assert kind not in [sign["kind"] for sign in after["misfit"]]


def test_a_time_may_be_a_grouping_too_and_a_missing_grouping_is_explained(monkeypatch):
    monkeypatch.setattr("bayestwin.scripts.report.page.render", lambda *_: "")
    formula = "drifting ~ x + (1 | visit) + ar(visit, unit)"
    assert "noise_cor" in run("fit", "first.csv", "--formula", formula, "--method", "analytic", "--out", "m").stdout
    TABLE.drop(columns="visit").to_csv("new.csv", index=False)
    assert "any unused label for a new level" in run("predict", "m", "new.csv", status=2).stderr


def test_compare_ranks_counts_and_refuses_densities_beside_them():
    flags = ("all.csv", "--formula", "scattered ~ x", "--prior", "auto", "--likelihood", "poisson", "--likelihood")
    best, other = json.loads(run("compare", *flags, "negative-binomial", "--json").stdout)["models"]
    assert best["likelihood"] == "negative-binomial"
    assert other["difference"] < -2 * other["difference_se"]
    assert "cannot be compared" in run("compare", *flags, "normal", status=2).stderr
    both = ("--formula", "clipped ~ x", "--formula", "censored(clipped, lower=0) ~ x")
    assert "censor the same rows" in run("compare", "all.csv", *both, status=2).stderr


def test_an_impossible_target_is_refused_with_its_line():
    message = run("fit", "all.csv", "--formula", "hours ~ x", "--likelihood", "poisson", status=2).stderr
    assert "all.csv" in message
    assert "at line 2" in message


@pytest.mark.parametrize("decimals", [0, 8], ids=["tied", "distinct"])
def test_the_test_of_equal_spreads_is_scipys(decimals):
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=90)
    errors = (rng.normal(size=90) * (2 + levels)).round(decimals)
    expected = stats.fligner(*(errors[levels == level] for level in range(4))).pvalue
    assert_allclose(fligner_killeen(errors, levels), expected)
