"""Every flag takes effect, or the command says that it does not."""

import json
import os
import sys
from types import SimpleNamespace

import click.core
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import TableRegressor
from bayestwin.scripts.cli import main
from support import fitted_json, homes, run, summary_of

RIDGE = AnalyticRegressor("gaussian")
TABLE = homes().assign(floor=np.arange(60) % 4)
ANALYTIC = ["--method", "analytic"]


@pytest.fixture
def data(tmp_path):
    TABLE.to_csv(tmp_path / "homes.csv", index=False)
    return tmp_path / "homes.csv"


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        (["--draws", 10], "Ignored --draws: an analytic fit"),
        (["--sampler", "nuts", "--chains", 4, "--seed", 1], "Ignored --sampler, --chains, --seed:"),
        (["--prior", "flat", "--absolute"], "Ignored --relative/--absolute: a flat prior"),
        (["--sheet", "2024"], "Ignored --sheet:"),
        (["--date-format", "%d/%m/%Y"], "Ignored --date-format:"),
        (["--degree", 2, "--degree", 1], "--degree is given 2 times"),
    ],
)
def test_a_flag_with_no_effect_is_noted(data, flags, note):
    assert note in run("fit", data, "--target", "price", *ANALYTIC, "--json", *flags).stderr


def test_defaults_are_not_noted(data):
    assert not run("fit", data, "--target", "price", *ANALYTIC, "--json").stderr


def test_a_baseline(data):
    found = summary_of(fitted_json(data, "--formula", "price ~ town", "--baseline", "town=Birch"))
    assert list(found.index[1:3]) == ["town[T.Ash]", "town[T.Cedar]"]
    assert_allclose(found, TableRegressor(formula='price ~ C(town, Treatment("Birch"))').fit(TABLE).summary())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--baseline", "town"], "such as town=Birch"),
        (["--baseline", "town=Elm"], "not a level"),
        (["--baseline", "town=Ash", "--baseline", "town=Birch"], "two levels"),
        (["--baseline", "age=3"], "categories"),
        (["--date-format", "dd/mm/yyyy"], "such as '%d/%m/%Y'"),
        (["--date-format", "%Q"], "such as '%d/%m/%Y'"),
        (["--date-format", "%d%d"], "such as '%d/%m/%Y'"),
        (["--formula", "~ . - TOWN"], "names 'TOWN'"),
    ],
)
def test_bad_values_are_refused(data, flags, message):
    assert message in run("fit", data, "--target", "price", *flags, status=2).stderr


def test_columns_that_are_named_by_numbers(data):
    TABLE.set_axis(range(5), axis=1).to_csv(data, index=False)
    assert fitted_json(data, "--formula", "`3` ~ .")["summary"] == fitted_json(data, "--target", "3")["summary"]


def test_notes_on_the_formula_are_shown(data):
    assert "I(a - b)" in run("fit", data, "--formula", "price ~ area - age", *ANALYTIC).stdout


def compared(data, formulas, *flags):
    arguments = [part for formula in formulas for part in ("--formula", formula)]
    return run("compare", data, *arguments, "--prior", "gaussian", *flags).stdout


def test_compare_ranks_every_formula_and_scores_held_out_rows(data, tmp_path):
    formulas = ["price ~ floor", "price ~ C(floor)", "price ~ ."]
    TABLE.assign(price=homes(seed=1)["price"])[:20].to_csv(tmp_path / "new.csv", index=False)
    models = json.loads(compared(data, formulas, "--json", "--test", tmp_path / "new.csv"))["models"]
    assert models[0]["formula"] == "price ~ ."
    assert sorted(model["formula"] for model in models) == sorted(formulas)
    for model in models:
        assert_allclose(model["elpd_loo"], TableRegressor(RIDGE, model["formula"]).fit(TABLE).loo(TABLE).sum())
        alone = fitted_json(data, "--formula", model["formula"], "--prior", "gaussian", "--test", tmp_path / "new.csv")
        assert model["test"] == pytest.approx(alone["test"])
    shown = compared(data, formulas, "--test", tmp_path / "new.csv")
    assert all(part in shown for part in ("Best: gaussian, price ~ .", "gaussian, price ~ C(floor)", "test RMSE"))


def test_compare_gives_all_formulas_the_same_rows(data):
    TABLE.assign(age=TABLE["age"][5:]).to_csv(data, index=False)
    content = json.loads(compared(data, ["price ~ area", "price ~ age"], "--json"))
    assert content["rows"] == 55
    rows = TABLE[5:]
    assert_allclose(content["models"][0]["elpd_loo"], TableRegressor(RIDGE, "price ~ area").fit(rows).loo(rows).sum())


def test_held_out_rows_need_no_weights_and_get_their_offset(data, tmp_path):
    new = homes(20, seed=1)
    new.drop(columns="age").to_csv(tmp_path / "new.csv", index=False)
    formula = "price ~ town + offset(area)"
    scores = fitted_json(
        data, "--formula", formula, "--weight", "age", "--weight-kind", "counts", "--test", tmp_path / "new.csv"
    )["test"]
    errors = new["price"] - TableRegressor(formula=formula).fit(TABLE, None, "age").predict(new)
    assert_allclose(scores["rmse"], np.sqrt(np.mean(errors**2)))


def test_on_windows_paths_are_expanded_and_formulas_are_not(data, monkeypatch, capsys):
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.chdir(data.parent)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(data.parent))
    (data.parent / "~area+age").touch()  # Taken for a pattern, the formula would become this name.
    arguments = ["fit", "~/h*.csv", "--target", "price", "--formula", "~area*age", *ANALYTIC, "--json"]
    monkeypatch.setattr(sys, "argv", ["bayestwin", *arguments])
    assert main(standalone_mode=False) == 0
    assert "area:age" in pd.DataFrame(json.loads(capsys.readouterr().out)["summary"])
