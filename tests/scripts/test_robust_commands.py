"""The commands under Student-t noise."""

import json

import pytest

from support import fitted_json, homes, run


@pytest.fixture
def mistyped(tmp_path):
    table = homes()
    table.loc[6, "price"] *= 10
    table.to_csv(path := tmp_path / "homes.csv", index=False)
    return path


def test_fit_names_the_discounted_row_and_the_model_predicts_and_updates(mistyped, tmp_path):
    out = tmp_path / "out"
    flags = ["--formula", "log(price) ~ .", "--likelihood", "student", "--df", "learn", "--seed", 0]
    result = run("fit", mistyped, *flags, "--out", out)
    assert "noise_df" in result.stdout
    assert "line 8 (0.0" in " ".join(result.stdout.split())
    assert "Discounted rows" in (out / "report.html").read_text(encoding="utf-8")

    homes(20, seed=1).to_csv(more := tmp_path / "more.csv", index=False)
    assert len(run("predict", out / "model.nc", more).stdout.splitlines()) == 21
    updated = json.loads(run("update", out / "model.nc", more, "--out", out, "--json").stdout)
    assert updated["rows"] == 80
    assert updated["summary"]["area"]["lower"] < 0.01 < updated["summary"]["area"]["upper"]


def test_compare_prefers_student_noise_beside_an_outlier(mistyped):
    flags = ["--prior", "gaussian", "--likelihood", "normal", "--likelihood", "student", "--seed", 0, "--json"]
    ranked = json.loads(run("compare", mistyped, "--formula", "log(price) ~ .", *flags).stdout)
    assert [model["likelihood"] for model in ranked["models"]] == ["student", "normal"]


@pytest.mark.parametrize(
    ("flags", "remedy"), [(["--df", 3], "--likelihood student"), (["--likelihood", "student", "--df", 0], "at least 1")]
)
def test_a_bad_df_is_refused(mistyped, flags, remedy):
    assert remedy in run("fit", mistyped, "--target", "price", *flags, status=2).stderr


def test_json_has_the_discounted_rows_by_line(mistyped):
    weights = fitted_json(mistyped, "--formula", "log(price) ~ .", "--likelihood", "student")["discounted"]
    assert min(weights, key=weights.get) == "8"
