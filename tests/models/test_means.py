"""Marginal means, contrasts, joint answers for interactions, and predictions for the population."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning
from bayestwin.models import MCMCRegressor, TableRegressor
from support import published, trial

pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")

TRIAL = trial()


def reml(formula, table):
    """Its sds are then the standard errors of R's lm or lmer."""
    scale = "evidence" if "|" in formula else None
    return TableRegressor(AnalyticRegressor("flat", noise="evidence"), formula, group_scale=scale).fit(table)


def warpbreaks():
    return published("datasets/warpbreaks").drop(index=[0, 1, 2, 3, 19, 20, 39])


def test_balanced_means_and_contrasts_are_those_of_emmeans():
    """The figures are emmeans 2.0.4's, for lm(breaks ~ wool * tension) on these rows."""
    table = warpbreaks()
    model = TableRegressor(AnalyticRegressor("flat"), "breaks ~ wool * tension").fit(table)
    for method, expected in {
        model.means: {"H": (21.96031746, 2.533444357), "L": (40.71111111, 2.804009072), "M": (27.1875, 2.442754747)},
        model.contrasts: {
            "L - H": (18.75079365, 3.778995526),
            "M - H": (5.22718254, 3.519288431),
            "M - L": (-13.52361111, 3.718805942),
        },
    }.items():
        found = method(table, "tension", balanced=True, prob=0.9)
        estimate, se = np.transpose(list(expected.values()))
        assert (list(found.index), list(found)) == (list(expected), list(model.summary()))
        assert_allclose(found[["lower", "upper"]].T, stats.t(41, estimate, se).interval(0.9), rtol=1e-7)


def test_so_are_those_of_a_mixed_model():
    """Kenward-Roger widens emmeans' standard errors a little, except for diets 2 and 3, which lost no chick."""
    table = published("datasets/ChickWeight")
    found = reml("weight ~ Time * factor(Diet) + (1 | Chick)", table).means(table, "Diet", balanced=True)
    assert_allclose(found["mean"], [103.4478919, 120.9062587, 140.6805772, 134.6703684], rtol=1e-6)
    assert_allclose(found.loc[["2", "3"], "sd"], 7.74192905, rtol=1e-6)


@pytest.mark.parametrize(
    "terms",
    [
        "arm * site * x + treated + (1 | clinic)",
        "C(arm, Sum) + s(x, by=arm, k=5) + site:treated",
        "I(arm == 'b') * x + I(x * (site != 'north')) + site:I(site == 'west'):x + treated + offset(treated * x)",
    ],
)
@pytest.mark.parametrize(("by", "balanced"), [(None, False), (None, True), ("site", False), ("treated", True)])
def test_a_mean_is_the_average_prediction_with_the_levels_set(terms, by, balanced):
    estimator = AnalyticRegressor(noise=1.0, weight_kind="counts")
    model = TableRegressor(estimator, f"y ~ {terms}", group_scale=1.0 if "by=" in terms or "|" in terms else None)
    model.fit(TRIAL, sample_weight="n")
    names = ["arm", *(name for name in ("site", "treated") if balanced or name == by)]
    grid = pd.DataFrame(product(*(sorted(set(TRIAL[name])) for name in names)), columns=names)
    rows = grid.merge(TRIAL.drop(columns=names), how="cross")
    rows["total"] = rows["n"] * model.predict(rows, groups=False)
    sums = rows.groupby([by, "arm"] if by else "arm")[["total", "n"]].sum()
    means = model.means(TRIAL, "arm", by, balanced=balanced)["mean"]
    assert_allclose(means, sums["total"] / sums["n"], rtol=1e-9)

    pairs = model.contrasts(TRIAL, "arm", by, balanced=balanced)["mean"]
    within = means.index[-1][:-1] if by else ()
    key = (lambda label: (*within, label)) if by else str
    assert pairs[key("c - b")] == pytest.approx(means[key("c")] - means[key("b")])


def test_only_what_needs_an_empty_cell_is_not_estimable():
    table = TRIAL.query("arm != 'c' or site != 'west'")
    model = TableRegressor(formula="y ~ arm * site").fit(table)
    with pytest.warns(
        BayestwinWarning, match="Not estimable: 'c - a, where site is west', 'c - b, where site is west'"
    ):
        assert model.contrasts(table, "arm", "site")["mean"].isna().sum() == 2
    with pytest.warns(BayestwinWarning, match="Not estimable: 'c'"):
        assert list(model.means(table, "arm")["mean"].isna()) == [False, False, True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["x"], "'x' is a number.*with C"),
        (["arm", "x"], "'x' is a number"),
        (["arm", "arm"], "within themselves"),
        (["clinic"], "Choose among.*A grouping has group_effects"),
    ],
)
def test_columns_with_no_levels_to_compare_are_named(columns, message):
    with pytest.raises(ValueError, match=message):
        TableRegressor(formula="y ~ arm + x + (1 | clinic)").partial_fit(TRIAL).contrasts(TRIAL, *columns)


@pytest.mark.parametrize(
    ("full", "reduced", "name"),
    [
        ("arm * site + x", "arm + site + x", "arm:site"),
        ("site / arm + x", "arm + site + x", "site:arm"),
        ("arm + site * (x + I(x**2))", "arm + site + x + I(x**2)", "site:x"),
    ],
)
def test_an_interaction_has_the_answer_of_its_f_test(full, reduced, name):
    models = [TableRegressor(AnalyticRegressor("flat"), f"y ~ {terms}").fit(TRIAL) for terms in (full, reduced)]
    rss = [np.sum((TRIAL["y"] - model.predict(TRIAL)) ** 2) for model in models]
    dof = [len(TRIAL) - 1 - len(model.coef_) for model in models]
    level = stats.f.cdf((rss[1] / rss[0] - 1) * dof[0] / (dof[1] - dof[0]), dof[1] - dof[0], dof[0])
    found = models[0].joint_effects(TRIAL).loc[name]
    assert found["directions"] == dof[1] - dof[0]
    assert found["excludes_zero_at"] == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / 4000))


def test_the_populations_line_has_the_common_weights_alone():
    table = published("lme4/sleepstudy")
    model = reml("Reaction ~ Days + (Days | Subject)", table)
    line = model.predictive(pd.DataFrame({"Days": [0, 1]}), noise=False, groups=False)
    assert_allclose(line.mean(), [251.405, 251.405 + 10.467], atol=1e-3)  # As lme4 prints them.
    assert line.std()[0] == pytest.approx(6.825, abs=1e-3)
    _, sd = model.predict(table[:1], return_std=True, groups=False)
    assert sd[0] == pytest.approx(np.hypot(6.825, 25.592), abs=2e-3)
    assert_allclose(model.predict_interval(table[:2], noise=False, groups=False).T, line.interval(0.95))


def test_the_check_holds_all_these_to_the_draws():
    formula = "sqrt(y) ~ relevel(arm, 'b') * treated + I(site == 'west'):ns(x, 2) + (1 | clinic)"
    model = TableRegressor(MCMCRegressor(draws=500, random_state=0), formula).fit(TRIAL)
    report = model.check(TRIAL)
    assert report, report
    for call in ("means()", "contrasts()", "predict(groups=False)"):
        assert report.table["quantity"].str.startswith(call).any()


def test_arviz_gets_the_likelihood_of_the_column_that_a_target_transforms():
    model = TableRegressor(MCMCRegressor(draws=50, tune=20, chains=1, random_state=0), "log(y) ~ x").fit(TRIAL)
    tree = model.to_arviz(TRIAL, sample_weight="n", groups="log_likelihood")
    rows = TRIAL.loc[TRIAL.index.repeat(TRIAL["n"])]
    draw = tree["posterior"].to_dataset().isel(chain=0, draw=0)
    median = np.exp(draw["intercept"].item() + draw["weights"].item() * rows["x"])
    expected = stats.lognorm(draw["noise_sd"].item(), scale=median).logpdf(rows["y"])
    assert_allclose(tree["log_likelihood"]["y"][0, 0], expected)

    with pytest.warns(BayestwinWarning) as caught:
        model.to_arviz(TRIAL[["x"]], np.log(TRIAL["y"]), groups="log_likelihood")
    assert "compare it only with models of that target" in str(caught[-1].message)
