"""What the command says of the prior's part in its results."""

import html
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from support import fitted_json, published, run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def simulated(rows, width, weights, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((rows, width))).add_prefix("x")
    table["y"] = table.iloc[:, : len(weights)] @ np.array(weights, dtype=float) + rng.standard_normal(rows)
    table.to_csv("table.csv", index=False)
    return table


def shown(*flags):
    """The terminal's text on one line, and the page."""
    printed = run("fit", "table.csv", *flags, "--out", "out").stdout
    with open("out/report.html", encoding="utf-8") as file:
        return " ".join(printed.split()), html.unescape(file.read())


def test_the_ridge_is_said_to_have_moved_the_beer_tax():
    table = published("AER/Fatalities")
    table.to_csv("table.csv", index=False)
    formula = "I(1e4 * fatal / pop) ~ beertax + state + C(year)"
    peer = smf.ols(formula, table).fit()
    moved = fitted_json("table.csv", "--formula", formula, "--prior", "gaussian")["prior"]["moved"]["beertax"]
    assert [moved["unshrunk"], moved["unshrunk_sd"]] == pytest.approx(
        [peer.params["beertax"], peer.bse["beertax"]], rel=0.01
    )
    printed = run("fit", "table.csv", "--formula", formula, "--prior", "gaussian", "--method", "analytic").stdout
    assert "beertax from -0.64 to" in " ".join(printed.split())

    default = fitted_json("table.csv", "--formula", formula)["prior"]
    assert default["auto"]["weak"]
    assert (default["moved"], default["rests_on_prior"]) == ({}, [])


def test_a_ridge_that_nobody_chose_makes_no_claim():
    simulated(20, 25, [5.0])
    printed, page = shown("--target", "y", "--method", "analytic")
    for text in (printed, page):
        assert "a learned ridge, since 20 rows" in text
        assert "nothing is claimed" in text
        assert not re.search(r"goes with|>99\.9%|Forest plot", text)
    assert "x0: a rise" in shown("--target", "y", "--method", "analytic", "--prior", "gaussian")[1]


def test_what_the_rows_settle_is_claimed_even_beside_a_ridge():
    simulated(60, 32, 30 * np.ones(32))
    found = fitted_json("table.csv", "--target", "y")["prior"]
    assert not found["auto"]["weak"]
    assert found["rests_on_prior"] == []


def test_collinear_columns_rest_on_the_weak_prior():
    simulated(60, 3, [1.0, 1.0, 1.0]).eval("total = x0 + x1").to_csv("table.csv", index=False)
    printed, page = shown("--target", "y", "--method", "analytic")
    assert "cannot estimate the effects of x0, x1 and total" in printed
    assert re.findall(r"<li>(\w+): a rise", page) == ["x2"]
    assert len(re.findall("<td>rests on the prior", page)) == 3


def test_shrinkage_is_offered_where_it_pays_and_its_command_runs():
    simulated(120, 58, [0.2])
    offer = fitted_json("table.csv", "--target", "y")["prior"]["shrinkage"]
    ranked = run(
        "compare", "table.csv", "--target", "y", "--degree", 1, "--prior", "auto", "--prior", "gaussian", "--json"
    )
    assert offer["gain"] == pytest.approx(-json.loads(ranked.stdout)["models"][1]["difference"])
    assert "prior_scale" in json.loads(run(*shlex.split(offer["command"])[1:]).stdout)["summary"]

    simulated(120, 20, np.ones(20))
    assert fitted_json("table.csv", "--target", "y")["prior"]["shrinkage"] is None


@pytest.mark.parametrize(
    ("flags", "is_given"),
    [
        (["--prior", "gaussian"], True),
        (["--prior", "laplace"], False),
        (["--prior", "spike-and-slab"], False),
        (["--prior", "laplace", "--noise", "LogNormal(1, 0.2)"], True),
    ],
)
def test_the_noise_of_wide_data_is_given_only_where_it_can_be_trusted(flags, is_given):
    simulated(8, 10, [3.0])
    found = fitted_json("table.csv", "--target", "y", *flags)
    assert ("noise_sd" in found["summary"]) == (found["fit"]["r2"] is not None) == is_given
    assert found["fit"]["loo"]["rmse"] > 0
