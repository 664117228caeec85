"""What the report and the JSON say about tables on which a plain list of weights would mislead."""

import html
import re

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor
from bayestwin.analytic.data.rows import Rows
from bayestwin.analytic.loo import leave_one_out
from bayestwin.models import TableRegressor
from support import fitted_json, homes, regression, run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(path, *flags):
    run("fit", path, *flags, "--method", "analytic", "--out", "out")
    with open("out/report.html", encoding="utf-8") as file:
        return html.unescape(file.read())


def findings(page):
    return page[page.index('id="findings"') :].partition("<h2")[0]


def test_collinear_career_statistics_are_reported_as_one(reference):
    page = report(reference / "tables/Hitters.csv", "--formula", "log(Salary) ~ .", "--prior", "gaussian")
    first = re.search("<li>(.*?)</li>", page)[1]
    assert first.startswith("CAtBat, CHits, CHmRun, CRuns, CRBI and CWalks move together")
    assert float(re.search(r"a change of (\S+)", first)[1]) == pytest.approx(0.28, abs=0.005)
    assert "+33% in Salary" in first


def test_a_spline_and_an_interaction_are_told_by_their_columns(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 65, 500), "education": rng.integers(8, 19, 500)})
    table["gender"] = np.resize(["female", "male"], 500)
    gap = (table["gender"] == "male") * (9 - 0.5 * table["education"])
    table["wage"] = table["education"] + gap - 0.02 * (table["age"] - 42) ** 2 + rng.standard_normal(500)
    table.to_csv("wages.csv", index=False)
    page = report("wages.csv", "--formula", "wage ~ bs(age, df=5) + education * gender")

    assert "bs(" not in findings(page)
    assert "age: over the rows, its curve moves wage" in page
    stated = float(re.search(r"on average, male in place of female goes with a change of (\S+)", page)[1])
    assert stated == pytest.approx(9 - 0.5 * table["education"].mean(), abs=0.35)  # Four standard errors.
    assert sorted(re.findall('alt="The effect of (.*?)"', page)) == ["age", "education", "gender"]
    assert "Floored" not in page
    assert "associations" in findings(page)

    monkeypatch.setattr(pm, "sample", lambda **options: pm.modelcontext(None))  # Other tests sample such models.
    table.to_csv("out/wages.csv", index=False)
    monkeypatch.chdir("out")
    names = {}
    exec(re.search('<pre id="pymc">(.*?)</pre>', page, re.DOTALL)[1], names)
    assert_allclose(names["draws"].rvs_to_values[names["model"]["y"]].eval(), table["wage"])


def test_two_random_walks_get_a_warning_and_no_probability():
    walks = np.random.default_rng(0).standard_normal((200, 2)).cumsum(axis=0)
    pd.DataFrame(walks, columns=["x", "y"]).to_csv("walks.csv", index=False)
    text = findings(report("walks.csv", "--target", "y"))
    assert "Serial correlation: in the order of the rows" in text
    assert "Do not rely on these findings" in text
    assert not re.search("Probability of this sign|No sign of a bad fit|curved", text)


def test_a_numeric_subject_is_no_finding(reference):
    text = findings(report(reference / "groups/sleepstudy.csv", "--target", "Reaction"))
    assert "Subject: a rise" not in text
    assert "--formula 'Reaction ~ Days + (1 | Subject)' --method analytic --out refit-2" in text


def test_the_giant_stars_are_seen_though_they_mask_one_another(reference):
    (sign,) = fitted_json(reference / "robust/starsCYG.csv", "--target", "log.light")["misfit"]
    assert "at line 35, 31, 21, 12" in sign["text"]  # Stars 34, 30, 20 and 11 (Rousseeuw and Leroy, 1987).
    assert "--likelihood student" in sign["command"]


def test_many_genes_come_largest_first_and_the_rest_on_request(reference):
    path = reference / "tables/eyedata.csv"
    sizes = pd.DataFrame(fitted_json(path, "--target", "y")["effects"]).loc["effect_per_sd"].abs()
    for flags, count in (([], 20), (["--all"], 200)):
        printed = run("fit", path, "--target", "y", "--method", "analytic", *flags).stdout
        assert re.findall(r"^ (\d+) ", printed, re.MULTILINE) == list(sizes.nlargest(count).index)


@pytest.mark.parametrize(("prior", "words"), [("laplace", "that the lasso keeps"), ("spike-and-slab", "most probable")])
def test_a_selecting_prior_lists_its_choice_first(prior, words):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((80, 32))).add_prefix("g")
    table.assign(y=9 * table["g31"] - 5 * table["g7"] + rng.standard_normal(80)).to_csv("genes.csv", index=False)
    printed = run("fit", "genes.csv", "--target", "y", "--prior", prior, "--seed", 0).stdout
    assert re.findall(r"^ (g\d+) ", printed, re.MULTILINE)[:2] == ["g31", "g7"]
    assert words in printed


def test_r2_and_the_typical_error_are_those_of_least_squares():
    table = homes(400).assign(w=np.resize([1.0, 4.0, 0.5], 400))
    table.to_csv("homes.csv", index=False)
    flags = ["--formula", "log(price) ~ area + town", "--prior", "flat", "--weight", "w", "--weight-kind", "precision"]
    found = fitted_json("homes.csv", *flags)["fit"]

    peer = smf.wls("np.log(price) ~ area + town", table, weights=table["w"]).fit()
    design = peer.model.wexog
    errors = peer.resid / (1 - np.vecdot(design, np.linalg.pinv(design).T))
    in_prices = table["price"] * (1 - np.exp(-errors))
    expected = {
        "rows": 400,
        "r2": 1 - table["w"] @ errors**2 / peer.centered_tss,
        "rmse": np.sqrt(np.mean(errors**2)),
        "median": np.sort(np.abs(errors))[199],
        "median_original_units": np.sort(np.abs(in_prices))[199],
    }
    assert found["loo"] == pytest.approx(expected, rel=1e-7)
    assert found["r2"]["lower"] < peer.rsquared < found["r2"]["upper"] < found["r2"]["lower"] + 0.03


@pytest.mark.parametrize("formula", ["price ~ area + (1 | town)", "price ~ 0 + area + age"])
def test_bayesian_r2_from_the_summary_is_that_of_the_rows(formula):
    homes().to_csv("homes.csv", index=False)
    lines = TableRegressor(formula=formula).fit(homes()).predictive(homes(), noise=False).rvs(4000, 1)
    r2 = lines.var(axis=1) / (lines.var(axis=1) + (homes()["price"].to_numpy() - lines).var(axis=1))
    found = fitted_json("homes.csv", "--formula", formula)["fit"]["r2"]
    assert_allclose(list(found.values()), np.quantile(r2, [0.025, 0.5, 0.975]), atol=0.5 * r2.std())


@pytest.mark.parametrize(("prior", "tolerance"), [("gaussian", 1e-6), ("laplace", 0.06)])
def test_leave_one_out_errors_are_those_of_refitting(prior, tolerance):
    X, y = regression(30, 2)
    estimator = AnalyticRegressor(prior, standardize=False).set_params(prior__scale=20.0)
    errors = leave_one_out(estimator.fit(X, y).state_, Rows(X, y, None)).error
    refits = [y[i] - estimator.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(3)]
    assert_allclose(errors[:3], refits, atol=tolerance * 300)
