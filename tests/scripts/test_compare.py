"""Which models ``compare`` lists, and when it names a best."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayestwin.scripts.commands import compare
from support import regression, run, trial


def written(tmp_path, rows, width):
    X, y = regression(rows, width)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path := tmp_path / "table.csv", index=False)
    return [path, "--target", "y", "--degree", 1, "--seed", 0]


@pytest.mark.parametrize(
    ("rows", "flags", "priors"),
    [
        (60, [], ["auto", "flat", "gaussian", "laplace"]),
        (10, ["--prior", "auto", "--prior", "gaussian"], ["gaussian"]),
        (60, ["--prior", "auto", "--prior", "gaussian", "--prior-scale", 3], ["gaussian"]),
    ],
)
def test_auto_is_tried_and_no_model_is_listed_twice(tmp_path, rows, flags, priors):
    result = run("compare", *written(tmp_path, rows, 6), *flags, "--json")
    assert sorted(model["prior"] for model in json.loads(result.stdout)["models"]) == priors
    assert ("It is a learned ridge, since" in result.stderr) == (rows == 10)


def test_no_best_rests_on_an_unreliable_estimate(tmp_path, monkeypatch):
    arguments = written(tmp_path, 30, 2)
    table = pd.read_csv(arguments[0])
    table.loc[0, "y"] += 4000
    table.to_csv(arguments[0], index=False)
    arguments += ["--prior", "gaussian", "--prior", "laplace"]
    refitted = json.loads(run("compare", *arguments, "--json").stdout)["models"]
    assert all(model["reliable"] for model in refitted)
    assert abs(refitted[1]["difference"]) < 2  # Without the refit, the outlier gives the Laplace prior a false lead.

    monkeypatch.setattr(compare, "_MOST_REFITS", 0)
    printed = run("compare", *arguments).stdout
    assert "Best:" not in printed
    assert "unreliable for: laplace, degree 1. The highest of the rest: gaussian" in printed


def compared(path, formulas, *flags, status=0):
    arguments = [word for formula in formulas for word in ("--formula", formula)]
    return run("compare", path, *arguments, "--prior", "flat", *flags, status=status)


def test_transformed_targets_are_scored_as_densities_of_their_column(tmp_path):
    """Against least squares without each row, whose Student-t prediction is carried over to y through its cdf."""
    table = trial(30)
    table.to_csv(path := tmp_path / "t.csv", index=False)
    X, y = np.column_stack([np.ones(30), table["x"]]), table["y"].to_numpy()

    def log_density(transform, fitted, row):
        weights, (rss,), *_ = np.linalg.lstsq(X[fitted], transform(y[fitted]))
        dof = len(X[fitted]) - 2
        scale = np.sqrt(rss / dof * (1 + X[row] @ np.linalg.solve(X[fitted].T @ X[fitted], X[row])))
        low, high = stats.t.cdf(transform(y[row] + np.array([-1e-5, 1e-5])), dof, X[row] @ weights, scale)
        return np.log((high - low) / 2e-5)

    transforms = {"y ~ x": np.positive, "log(y) ~ x": np.log, "sqrt(y) ~ x": np.sqrt}
    content = json.loads(compared(path, transforms, "--test", path, "--json").stdout)
    assert content["density_of"] == "y"
    assert len(content["models"]) == 3
    for model in content["models"]:
        transform, rows = transforms[model["formula"]], np.arange(30)
        assert model["elpd_loo"] == pytest.approx(sum(log_density(transform, rows != k, k) for k in rows))
        assert model["test"]["log_density"] == pytest.approx(np.mean([log_density(transform, rows, k) for k in rows]))


def test_targets_that_give_no_common_density_are_named(tmp_path):
    trial(30).to_csv(path := tmp_path / "t.csv", index=False)
    assert "Use transforms of one column" in compared(path, ["y ~ arm", "x ~ arm"], status=2).stderr
    assert "no formula has as a predictor" in compared(path, ["I(y - x) ~ x", "x ~ arm"], status=2).stderr
    assert "--se cannot" in compared(path, ["y ~ 1", "log(y) ~ 1"], "--se", "x", status=2).stderr
    printed = compared(path, ["treated ~ x", "sqrt(treated) ~ x"]).stdout
    assert "Left out flat, sqrt(treated) ~ x. sqrt(treated) gives 'treated' no density" in printed
