import io
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, HalfNormal, Laplace, LogNormal, log_density_score
from bayestwin.models import TableRegressor, load, save
from bayestwin.models.samplers.gibbs import hyperpriors
from bayestwin.scripts.text import rounded
from support import fitted_json, homes, run, summary_of

TABLE = homes()
FORMULA = "log(price) ~ area * town + poly(age, 2)"
COMMAND = [sys.executable, "-m", "bayestwin.scripts"]


@pytest.fixture
def data(tmp_path):
    TABLE.to_csv(tmp_path / "homes.csv", index=False)
    return tmp_path / "homes.csv"


def test_fit_prints_the_prior_the_table_the_diagnostics_and_the_verdict(data):
    result = run("fit", data, "--target", "price", "--prior", "laplace", "--seed", 0)
    assert all(part in result.stdout for part in ("Laplace(mean = 0", "town[T.Birch]", "R-hat", "Check: pass"))
    assert not result.stderr


def test_a_terminal_gets_a_progress_bar(data):
    reader, writer = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "fit", data, "--target", "price", "--seed", "0", "--json"],
        stdout=subprocess.PIPE,
        stderr=writer,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(writer)
    shown = b""
    with open(reader, "rb", buffering=0) as screen:
        try:
            while part := screen.read(4096):
                shown += part
        except OSError:  # This is how Linux ends a terminal's output.
            pass
    assert set(json.loads(process.communicate()[0])) == {
        "rows",
        "summary",
        "effects",
        "prior",
        "fit",
        "misfit",
        "check",
    }
    assert b"Sampling" in shown
    assert b"100%" in shown


def test_the_exit_status_follows_the_verdict(data, monkeypatch):
    assert "inconclusive" in run("fit", data, "--target", "price", "--draws", 50, "--seed", 0, status=4).stdout
    form = hyperpriors.form
    monkeypatch.setattr(hyperpriors, "form", lambda prior: form(prior)._replace(power=5.0))
    assert "Check: fail" in run("fit", data, "--target", "price", "--seed", 0, status=3).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--target"),
        (["--target", "cost"], "no column 'cost'"),
        (["--target", "town"], "'town' should hold numbers"),
        (["--target", "price", "--drop", "size"], "no column 'size'"),
        (["--target", "price", "--noise", "-1"], "noise must be positive"),
        (["--target", "price", "--prior-scale", "wide"], "--prior-scale cannot be 'wide'"),
        (["--target", "price", "--prior", "flat", "--prior-scale", "1"], "flat prior has no mean or scale"),
        (["--target", "price", "--prob", "95"], "Pass 0.95"),
        (["--target", "price", "--formula", "price ~ area"], "target"),
        (["--target", "price", "--test", "absent.csv"], "no file absent.csv"),
        (["--formula", "price ~ area + I(2 * area)", "--prior", "flat"], "collinear"),
    ],
)
def test_bad_flags_exit_2_and_write_nothing(data, flags, message):
    assert message in run("fit", data, *flags, "--out", data.parent / "out", status=2).stderr
    assert not (data.parent / "out").exists()


def test_flags_reach_the_model(data):
    flags = [
        "--prior",
        "laplace",
        "--prior-mean",
        "area=2",
        "--prior-scale",
        "LogNormal(3, 0.5)",
        "--absolute",
        "--no-standardize",
    ]
    flags += [
        "--noise",
        "halfnormal(50)",
        "--unpenalized",
        "town",
        "--weight",
        "age",
        "--weight-kind",
        "counts",
        "--degree",
        2,
        "--prob",
        0.8,
        "--no-intercept",
    ]
    prior = Laplace({"area": 2}, LogNormal(3, 0.5), relative_to_noise=False)
    inner = AnalyticRegressor(prior, noise=HalfNormal(50), standardize=False, unpenalized=["town"], fit_intercept=False)
    expected = TableRegressor(inner, degree=2).fit(TABLE, "price", "age").summary(0.8)
    assert_allclose(summary_of(fitted_json(data, "--target", "price", *flags)), expected, rtol=1e-7)
    assert list(fitted_json(data, "--target", "price", "--use", "age", "--prior", "gaussian")["summary"]) == [
        "intercept",
        "age",
        "noise_sd",
        "prior_scale",
    ]


def test_a_dot_in_a_formula_stands_for_the_usable_columns(data):
    TABLE.assign(owner=[f"Owner {k}" for k in range(60)], note=np.nan).to_csv(data)
    assert fitted_json(data, "--formula", "price ~ .")["summary"] == fitted_json(data, "--target", "price")["summary"]
    assert "owner[T.Owner 1]" in fitted_json(data, "--formula", "price ~ . + owner")["summary"]


def test_json_has_null_for_what_does_not_exist(data):
    TABLE[:3].to_csv(data, index=False)
    content = fitted_json(data, "--target", "price", "--use", "area")
    assert content["check"] is None
    assert content["summary"]["noise_sd"]["sd"] is None


def test_held_out_rows_are_scored(data, tmp_path):
    new = homes(25, seed=1)
    new.to_csv(tmp_path / "new.csv", index=False)
    scores = fitted_json(data, "--formula", FORMULA, "--test", tmp_path / "new.csv")["test"]
    assert_allclose(
        scores["log_density"], log_density_score(TableRegressor(formula=FORMULA).fit(TABLE), new, np.log(new["price"]))
    )
    assert scores["rows"] == 25


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    TABLE.to_csv(folder / "homes.csv", index=False)
    run("fit", folder / "homes.csv", "--formula", FORMULA, "--seed", 0, "--out", folder)
    (folder / "homes.csv").unlink()
    return folder / "model.nc"


def test_predict_in_a_new_process_with_the_training_file_gone(saved, data):
    new = homes(4, seed=1).drop(columns="price").iloc[:, ::-1].assign(owner=["=1+1", "@x", "-3", "王"])
    new.loc[2, "area"] = np.nan
    new.to_csv(data, index=False)
    done = subprocess.run(
        [*COMMAND, "predict", saved, data, "--keep", "owner"], capture_output=True, encoding="utf-8", check=True
    )
    output = pd.read_csv(io.StringIO(done.stdout))
    assert list(output["owner"]) == ["'=1+1", "'@x", "-3", "王"]
    assert list(output.columns[1:6]) == ["mean", "sd", "lower", "median", "upper"]
    assert output.iloc[2, 1:].isna().all()
    assert "1 row left blank for missing values in 'area'" in done.stderr
    assert_allclose(output[["lower", "upper"]].dropna(), load(saved).predict_interval(new.dropna()))
    assert_allclose(output["median_original_units"], np.exp(output["median"]))


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    return modules | {name.rpartition(".")[0] for name in modules}  # A package that is loaded lazily has no line.


@pytest.mark.parametrize("command", ["fit", "predict"])
def test_quick_commands_import_nothing_slow(command, saved, data):
    arguments = {"fit": [data, "--target", "price", "--method", "analytic"], "predict": [saved, data]}[command]
    unavoidable = imported_by("-c", "import sklearn.base")  # Before scikit-learn 1.10, this includes scipy.stats.
    if command == "predict":  # xarray loads Dask where it finds it, and Dask loads Numba beside Bambi 0.17's packages.
        unavoidable |= imported_by("-c", "import xarray; xarray.Dataset({'a': ('x', [1.0])})")
    ours = imported_by(*COMMAND[1:], command, *arguments) - unavoidable
    assert "bayestwin.analytic" in ours
    assert ours & {"scipy.stats", "arviz_stats", "pymc", "numba", "matplotlib"} == set()


def test_a_failed_prediction_leaves_the_earlier_output(saved, data, tmp_path):
    run("predict", saved, data, "--out", tmp_path / "out.csv")
    before = (tmp_path / "out.csv").read_text()
    TABLE.assign(age=[*TABLE["age"][:-1], "old"]).to_csv(data, index=False)
    assert "'old' at line 61" in run("predict", saved, data, "--out", tmp_path / "out.csv", status=2).stderr
    assert (tmp_path / "out.csv").read_text() == before
    assert "would overwrite an input" in run("predict", saved, data, "--out", data, status=2).stderr


def test_update_equals_one_fit_under_the_first_encoding(saved, data, tmp_path):
    new = homes(40, seed=1).query("town != 'Ash'")
    new.iloc[:, ::-1].to_csv(data, index=False)
    assert "Check: pass" in run("update", saved, data, "--out", tmp_path / "next").stdout
    both = pd.concat([TABLE, new])
    first = load(saved)
    expected = AnalyticRegressor().set_terms(first.estimator_.arguments().terms)
    expected.fit(first.transform(both), np.log(both["price"]))
    assert_allclose(load(tmp_path / "next/model.nc").twin_.coef_, expected.coef_, rtol=1e-8)


def test_a_model_saved_from_python_works_with_the_commands(data, tmp_path):
    model = AnalyticRegressor().fit(TABLE[["age", "area"]], TABLE["price"])
    save(model, tmp_path / "model.nc")
    assert_allclose(
        pd.read_csv(io.StringIO(run("predict", tmp_path, data).stdout))["mean"], model.predict(TABLE[["age", "area"]])
    )
    assert "Pass --target" in run("update", tmp_path, data, "--out", tmp_path, status=2).stderr
    run("update", tmp_path, data, "--target", "price", "--out", tmp_path)
    assert load(tmp_path / "model.nc").n_samples_seen_ == 120


def test_compare_ranks_the_true_curve_first(data):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 10, 80)})
    table["y"] = (table["x"] - 4) ** 2 + rng.standard_normal(80)
    table.to_csv(data, index=False)
    models = json.loads(run("compare", data, "--target", "y", "--seed", 0, "--json").stdout)["models"]
    assert [model["degree"] for model in models[-3:]] == [1, 1, 1]
    pointwise = TableRegressor(AnalyticRegressor("gaussian"), degree=2).fit(table, "y").loo(table)
    (gaussian,) = (model for model in models if (model["prior"], model["degree"]) == ("gaussian", 2))
    assert_allclose([gaussian["elpd_loo"], gaussian["se"]], [pointwise.sum(), 80 * stats.sem(pointwise, ddof=0)])
    table[:4].to_csv(data, index=False)
    assert "Left out flat, degree 3" in run("compare", data, "--target", "y", "--prior", "flat").stdout


def test_demo(tmp_path):
    assert run("demo", "--out", tmp_path).stdout.count("Check: pass") == 2
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("value", "sd", "text"),
    [
        (2017.4012, 0.16, "2,017.40"),
        (12345.6, 2300, "12,300"),
        (-1e-4, 0.3, "0.00"),
        (1.23456e-9, 2e-11, "1.235e-09"),
        (np.inf, np.inf, "inf"),
    ],
)
def test_numbers_keep_the_digits_that_their_uncertainty_warrants(value, sd, text):
    assert rounded(value, sd) == text
