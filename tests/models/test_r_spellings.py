"""R's functions in a formula, smooths by level, and the replies to spellings that we do not take."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import TableRegressor, load, save
from support import trial

TRIAL = trial()


def columns(terms, table=TRIAL):
    return TableRegressor(formula=f"y ~ {terms}").partial_fit(table).transform(table)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("factor(n)", [TRIAL["n"] == 2, TRIAL["n"] == 3]),
        ("as.factor(n)", [TRIAL["n"] == 2, TRIAL["n"] == 3]),
        ("relevel(arm, ref='c')", [TRIAL["arm"] == "a", TRIAL["arm"] == "b"]),
        ("relevel(factor(n), '2')", [TRIAL["n"] == 1, TRIAL["n"] == 3]),
        ("pmax(x - 5, 0)", [(TRIAL["x"] - 5).clip(lower=0)]),
        ("log(pmin(2 * n, x))", [np.log(TRIAL["x"].clip(upper=2 * TRIAL["n"]))]),
        ('I(arm == "b")', [TRIAL["arm"] == "b"]),
        ("I(x * ('b' != arm))", [TRIAL["x"] * (TRIAL["arm"] != "b")]),
    ],
)
def test_a_function_gives_what_r_does(term, expected):
    assert_allclose(columns(term).T, np.array(expected, dtype=float))


@pytest.mark.parametrize(
    ("term", "knots"), [("ns(x, df=3)", TRIAL["x"].quantile([1 / 3, 2 / 3])), ("ns(x, knots=[4])", [4]), ("ns(x)", [])]
)
def test_ns_is_a_natural_cubic_spline_with_straight_tails(term, knots):
    knots = np.array([TRIAL["x"].min(), *knots, TRIAL["x"].max()])
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    weights = np.linalg.lstsq(basis(TRIAL["x"]), TRIAL["y"])[0]
    x = np.linspace(-3, 14, 30)
    inside = x.clip(knots[0], knots[-1])
    expected = (basis(inside) + (x - inside)[:, None] * basis(inside, 1)) @ weights
    model = TableRegressor(AnalyticRegressor("flat"), f"y ~ {term}").fit(TRIAL)
    assert_allclose(model.predict(pd.DataFrame({"x": x})), expected)


def test_effects_go_through_them_and_a_saved_model_keeps_them(tmp_path):
    formula = "y ~ pmax(x, 5) + ns(x, 2) + I(arm == 'b') + I(x * (site == 'west'))"
    save(TableRegressor(formula=formula).fit(TRIAL), tmp_path / "m.nc")
    model = load(tmp_path / "m.nc")

    def mean(**changes):
        return model.predict(TRIAL.assign(**changes)).mean()

    expected = {
        "x": (mean(x=TRIAL["x"] + 1e-6) - mean(x=TRIAL["x"] - 1e-6)) / 2e-6,
        "I(arm == 'b')": mean(arm="b") - mean(arm="a"),
        "site[T.south]": 0.0,
        "site[T.west]": mean(site="west") - mean(site="north"),
    }
    assert model.effects(TRIAL)["mean"].to_dict() == pytest.approx(expected, rel=1e-6)
    with pytest.raises(ValueError, match="'B' at row 0, which training never saw"):
        mean(arm="B")


def test_a_smooth_by_level_follows_each_levels_own_curve():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 6, 450), "the g": np.resize([1, 2, 3], 450)})
    truth = np.choose(table["the g"] - 1, [np.sin(table["x"]), 2 - np.sin(table["x"]), table["x"] / 3])
    table["y"] = truth + rng.normal(0, 0.2, 450)
    model = TableRegressor(formula="y ~ factor(`the g`) + s(x, by=`the g`, k=10)").fit(table)
    # Least squares on all 30 columns would be off by 0.2 × √(30 / 450).
    assert np.sqrt(np.mean((model.predict(table) - truth) ** 2)) < 0.2 * np.sqrt(30 / 450)
    assert model.summary().loc["noise_sd", "lower"] < 0.2 < model.summary().loc["noise_sd", "upper"]
    assert "sd(s(x):factor(`the g`))" in model.summary().index


def test_a_smooth_by_a_number_multiplies_it():
    alone, found = columns("s(x, k=4)"), columns("s(x, k=4, by=n)")
    assert list(found) == ["x", "n", "x:n", "s(x)[1]:n", "s(x)[2]:n"]
    assert_allclose(found.iloc[:, 2:], alone.mul(TRIAL["n"], axis=0))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y | se(x) ~ 1", "as brms does. In place of se.*--se COLUMN"),
        ("y | weights(n) + trials(n) ~ x + (1 | arm)", "--weight COLUMN.*cbind"),
        ("Surv(y, treated) ~ x", r"censored\(log"),
        ("y ~ gp(x)", r"write s\(x\)"),
        ("y ~ s(x):arm", r"write s\(x, by=g\)"),
        ("y ~ s(x, by=arm) + s(x, k=5, by=arm)", r"s\(x\):arm twice"),
        ("y ~ s(x, by=x)", "one column in both places"),
        ("y ~ s(x, by=open('made'))", "by takes the name of a column"),
        ("y ~ relevel(arm, 2)", "its baseline in quotes"),
        ("y ~ factor(arm, levels=['b', 'a'])", "write relevel"),
        ("y ~ pmin(x)", "takes two values"),
        ("y ~ pmin(x, open('made'))", "not one of the listed functions"),
        ("y ~ ns(x, df=3, knots=[4])", "df or knots"),
        ("y ~ I(arm == 'z')", "'z', which is no level of 'arm'. Use one of 'a'"),
        ("y ~ I(arm > 'a')", "text can only be compared"),
        ("y ~ n + I(n == '2')", "Remove the quotes"),
        ("I(arm == 'a') ~ x", "a column of 0 and 1"),
    ],
)
def test_a_spelling_that_we_do_not_take_gets_ours(formula, message):
    with pytest.raises(ValueError, match=message):
        TableRegressor(formula=formula).fit(TRIAL)
