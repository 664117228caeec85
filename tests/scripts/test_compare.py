"""Which models ``compare`` lists, and when it names a best."""

import json

import pandas as pd
import pytest

from bayestwin.scripts.commands import compare
from support import regression, run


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
