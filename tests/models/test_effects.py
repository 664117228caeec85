"""Effects against statsmodels' contrasts, and against differences of the model's own predictions."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor
from bayestwin.analytic.errors import BayestwinWarning
from bayestwin.models import MCMCRegressor, TableRegressor, load, plots, save
from support import homes, published

HOMES = homes(90).assign(
    garden=np.resize([0, 1, 1, 0, 1], 90), sold=pd.date_range("2019-01-01", periods=90, freq="23D")
)
LIMITS = ["mean", "lower", "upper"]


def flat(formula, table=HOMES):
    return TableRegressor(AnalyticRegressor("flat"), formula).fit(table)


def difference(model, table, column, low, high):
    return np.mean(model.predict(table.assign(**{column: high})) - model.predict(table.assign(**{column: low})))


@pytest.mark.parametrize(
    "formula",
    [
        "price ~ area * town + age + garden",
        "np.log(price) ~ np.log(area) * age * garden + C(town, Sum)",
        "price ~ bs(area, df=5) * town + I(age**2) + age + garden:age",
        "price ~ 0 + town + I(area / age) + np.sqrt(age):garden + garden",
    ],
)
def test_under_a_flat_prior_effects_are_statsmodels_contrasts(formula):
    peer = smf.ols(formula, HOMES).fit()
    design = patsy.dmatrix(formula.partition("~")[2], HOMES).design_info

    def mean_row(**changes):
        return np.asarray(patsy.dmatrix(design, HOMES.assign(**changes))).mean(axis=0)

    def slope(name, step=1e-6):
        """One-sided, toward the middle, since patsy's splines end at the data."""
        steps = np.where(HOMES[name] > HOMES[name].mean(), -step, step)
        moved = np.asarray(patsy.dmatrix(design, HOMES.assign(**{name: HOMES[name] + steps})))
        return ((moved - np.asarray(patsy.dmatrix(design, HOMES))) / steps[:, None]).mean(axis=0)

    contrasts = {name: slope(name) for name in ("area", "age")} | {"garden": mean_row(garden=1) - mean_row(garden=0)}
    contrasts |= {f"town[T.{level}]": mean_row(town=level) - mean_row(town="Ash") for level in ("Birch", "Cedar")}
    test = peer.t_test(np.array(list(contrasts.values())))

    model = flat(formula)
    effects = model.effects(HOMES, 0.9)
    assert list(effects.columns) == list(model.summary().columns)
    assert set(effects.index) == set(contrasts)
    expected = np.column_stack([test.effect, test.conf_int(0.1)])
    assert_allclose(effects.loc[list(contrasts), LIMITS] / test.sd[:, None], expected / test.sd[:, None], atol=1e-4)


def test_without_interactions_effects_are_the_summary_even_with_counts():
    table = HOMES.drop(columns="sold").assign(n=np.arange(90) % 4)
    model = TableRegressor().fit(table, "price", sample_weight="n")
    effects = model.effects(table)
    assert_allclose(effects, model.summary().loc[effects.index], rtol=1e-8)


@pytest.mark.parametrize(
    "terms",
    [
        "s(area)",
        "poly(area, 3):age",
        "scale(log10(area)) + I(-exp(area / 90) + cos(area) * sin(area / 7))",
        "I((area - 90.05) * (area > 90.05)) + I(abs(area - 100.05) ** 1.5) + I(1.01 ** area)",
        "log1p(area) + log2(area):age + offset(area * age)",
        "area + (1 | town)",
    ],
)
def test_slopes_are_those_of_the_predictions(terms):
    model = TableRegressor(formula=f"price ~ {terms}").fit(HOMES)
    expected = difference(model, HOMES, "area", HOMES["area"] - 1e-4, HOMES["area"] + 1e-4) / 2e-4
    assert model.effects(HOMES).loc["area", "mean"] == pytest.approx(expected, rel=1e-5)


def risen(model, table, sds):
    moved = table.assign(**{name: table[name] + count * table[name].std(ddof=0) for name, count in sds.items()})
    return np.mean(model.predict(moved) - model.predict(table))


@pytest.mark.filterwarnings("ignore:Some rows lie outside")
@pytest.mark.parametrize(
    "terms",
    [
        "log(area) * age",
        "s(area) + poly(age, 2)",
        "bs(area, df=4):town + I(area > 100) + age + offset(log(area * age))",
        "I(area / age) + garden * area",
    ],
)
def test_a_rise_of_one_sd_is_what_predict_gives(terms):
    model = TableRegressor(formula=f"price ~ {terms}").fit(HOMES)
    sds = {"area": 1, "age": 0.5}
    effects = model.effects(HOMES, together={"both": sds})
    assert effects.loc["area", "effect_per_sd"] == pytest.approx(risen(model, HOMES, {"area": 1}))
    assert effects.loc["both", "mean"] == pytest.approx(risen(model, HOMES, sds))
    assert model.effects_over(HOMES).changes(0.9).loc["age", "mean"] == pytest.approx(risen(model, HOMES, {"age": 1}))


def test_a_rise_of_one_sd_in_income():
    table = published("gapminder/gapminder").query("year == 2007")
    effects = flat("lifeExp ~ log(gdpPercap)", table).effects(table)
    assert effects.loc["gdpPercap", "effect_per_sd"] == pytest.approx(9.9, abs=0.05)


def test_rows_that_cannot_rise_are_left_out_aloud():
    model = flat("price ~ log(170 - area)")
    moved = HOMES["area"] + HOMES["area"].std(ddof=0)
    with pytest.warns(BayestwinWarning, match=f"at {np.sum(moved >= 170)} of the rows"):
        found = model.effects(HOMES).loc["area", "effect_per_sd"]
    assert found == pytest.approx(difference(model, HOMES[moved < 170], "area", HOMES["area"], moved))


def test_a_column_that_is_a_number_and_a_category_has_one_effect():
    cars = published("datasets/mtcars")
    for table in (cars, cars.astype({"am": bool})):
        model = TableRegressor(AnalyticRegressor("gaussian"), "mpg ~ am*wt + C(am):hp").fit(table)
        effects = model.effects(table, together={"rise": ["am"]})
        assert effects.loc["am", "mean"] == pytest.approx(difference(model, cars, "am", 0, 1))
        assert effects.loc["rise", "mean"] == pytest.approx(effects.loc["am", "effect_per_sd"])
        assert list(effects.index) == ["am", "wt", "hp", "rise"]
        assert effects.loc["am", "mean"] == pytest.approx(-0.24, abs=0.005)
    model = flat("mpg ~ cyl*wt + C(cyl):hp", cars)
    effects = model.effects(cars)["mean"]
    assert list(effects.index) == ["cyl[T.6]", "cyl[T.8]", "wt", "hp"]
    assert effects["cyl[T.8]"] == pytest.approx(difference(model, cars, "cyl", 4, 8))


def test_counts_given_as_values_act_as_repeated_rows(tmp_path):
    counts = np.where(HOMES["town"] == "Birch", 9, 1)
    repeated = HOMES.loc[HOMES.index.repeat(counts)]
    expected = flat("price ~ town * area", repeated).effects(repeated)
    for table in (HOMES.assign(n=counts), HOMES):
        model = TableRegressor(AnalyticRegressor("flat"), "price ~ town * area").fit(table, sample_weight=counts)
        assert_allclose(model.effects(table), expected, rtol=1e-6)
        save(model, tmp_path / "model.nc")
        loaded = load(tmp_path / "model.nc")
        assert_allclose(loaded.effects(table, sample_weight=None if "n" in table else counts), expected, rtol=1e-6)
    with pytest.warns(BayestwinWarning, match="pass sample_weight"):
        loaded.effects(HOMES)


@pytest.mark.parametrize("prior", ["auto", "gaussian", "laplace"])
@pytest.mark.parametrize("dose", ["dose", "C(dose, Treatment('zero'))"])
@pytest.mark.filterwarnings("ignore:.*(prior|collinear)")
def test_an_effect_that_needs_an_empty_cell_is_not_estimable(prior, dose):
    cells = [("none", "zero"), ("A", "low"), ("A", "high"), ("B", "low"), ("B", "high")]
    table = pd.DataFrame(cells * 18, columns=["arm", "dose"]).join(HOMES)
    model = TableRegressor(AnalyticRegressor(prior), f"price ~ arm * {dose} + area").fit(table)
    with pytest.warns(BayestwinWarning, match=r"Not estimable: 'arm\[T.B\]', 'arm\[T.none\]', 'dose"):
        assert list(model.effects(table).dropna(how="all").index) == ["area"]
    treated = table[table["arm"] != "none"]
    with pytest.warns(BayestwinWarning, match="Not estimable"):
        found = model.effects(treated).loc["arm[T.B]", "mean"]
    assert found == pytest.approx(difference(model, treated, "arm", "A", "B"))
    (ax,) = plots.plot_effect(model, table, "arm", by="dose").axes
    assert sum(np.isfinite(line.get_ydata()).sum() for line in ax.lines) == len(cells)
    assert np.isfinite(plots.plot_effect(model, table, "area").axes[0].lines[0].get_ydata()).all()


@pytest.mark.parametrize("target", ["log(price + 1)", "log(1000 - price)", "log2(I(price + 1) / area)", "log1p(price)"])
def test_a_shifted_logarithm_gives_no_percentage(target):
    with pytest.raises(ValueError, match="nothing added"):
        flat(f"{target} ~ town").effects(HOMES, percent=True)
    assert flat("log(100 * price / area) ~ town").effects(HOMES, percent=True).notna().all(axis=None)


def test_a_far_origin_and_a_single_row_cost_no_accuracy():
    moved = HOMES.assign(area=HOMES["area"] + 1.7e9)
    near, far = flat("price ~ bs(area, df=4) * age"), flat("price ~ bs(area, df=4) * age", moved)
    assert_allclose(far.effects(moved[:1])[LIMITS], near.effects(HOMES[:1])[LIMITS], rtol=1e-4)


@pytest.mark.filterwarnings("ignore:The dates")
def test_steps_dates_and_their_parts_have_effects_of_their_own():
    model = flat("price ~ I(area > 100) * age + sold + C(weekday(sold))")
    effects = model.effects(HOMES)["mean"]
    assert "area" not in effects
    assert effects["I(area > 100)"] == pytest.approx(difference(model, HOMES, "area", 0, 200))
    assert effects["sold"] == pytest.approx(model.summary().loc["sold", "mean"])
    assert effects["weekday(sold)[T.3]"] == pytest.approx(model.summary().loc["C(weekday(sold))[T.3]", "mean"])


def test_rows_with_an_infinite_slope_are_left_out_aloud():
    table = HOMES.assign(age=HOMES["age"].where(HOMES.index > 1, 0))
    model = flat("price ~ sqrt(age)", table)
    with pytest.warns(BayestwinWarning, match="infinite at 2 of the rows"):
        slope = model.effects(table).loc["age", "mean"]
    assert slope == pytest.approx(model.coef_[0] * np.mean(0.5 / np.sqrt(table["age"][2:])))


def test_joint_answers_are_f_tests_under_a_flat_prior():
    table = HOMES.assign(y=np.random.default_rng(1).normal(0, 50, 90))
    full = smf.ols("y ~ bs(area, df=4) + age * town + garden", table).fit()
    model = flat("y ~ bs(area, df=4) + age * town + garden", table)
    without = {"area": "age * town + garden", "town": "bs(area, df=4) + age + garden", "both": "bs(area, df=4) + town"}
    joint = model.joint_effects(table, together={"area": ["area"], "town": ["town"], "both": ["age", "garden"]})
    for name, terms in without.items():
        _, p_value, df = full.compare_f_test(smf.ols(f"y ~ {terms}", table).fit())
        assert joint.loc[name, "directions"] == df
        assert joint.loc[name, "excludes_zero_at"] == pytest.approx(1 - p_value, abs=0.04)  # 5 errors of 4,000 draws.


def test_a_joint_size_is_the_sd_of_what_the_column_adds():
    table = HOMES.assign(y=HOMES["area"] ** 2 * HOMES["age"] + np.random.default_rng(0).normal(0, 1, 90))
    added = (table["area"] ** 2 - np.mean(table["area"] ** 2)) * table["age"]
    joint = flat("y ~ poly(area, 2) * age", table).joint_effects(table)
    assert joint.loc["area", "median"] == pytest.approx(np.sqrt(np.mean(added**2)), rel=1e-4)


def test_a_named_set_rises_together():
    model = flat("price ~ area + age + town")
    area, age = HOMES[["area", "age"]].std(ddof=0)
    effects = model.effects(HOMES, together={"both": ["area", "age"], "apart": {"area": 1, "age": -2}})
    for name, factors in {"both": {"area": area, "age": age}, "apart": {"area": area, "age": -2 * age}}.items():
        assert_allclose(effects.loc[name, ["lower", "upper"]], model.posterior_.contrast(factors).interval())


@pytest.mark.parametrize(("log", "base"), [("log", np.e), ("log10", 10)])
def test_a_logged_target_gives_percentages_and_its_own_units(log, base):
    model = flat(f"{log}(price) ~ area + town")
    birch, ash = (model.predict(HOMES[:1].assign(town=town), original_units=True)[0] for town in ("Birch", "Ash"))
    assert model.effects(HOMES, percent=True).loc["town[T.Birch]", "median"] == pytest.approx(100 * (birch / ash - 1))
    assert ash == pytest.approx(base ** model.predict(HOMES[:1].assign(town="Ash"))[0])
    assert_allclose(model.predict_interval(HOMES, original_units=True), base ** model.predict_interval(HOMES))


@pytest.mark.parametrize("prior", ["gaussian", "spike-and-slab"])
def test_both_twins_give_the_same_effects(prior):
    table = HOMES.assign(age=HOMES["age"] - 30, area=HOMES["area"] - 100)
    formula = "price ~ area * age + garden"
    exact = TableRegressor(AnalyticRegressor(prior), formula).fit(table).effects(table)
    sampled = TableRegressor(MCMCRegressor(prior, random_state=0), formula).fit(table).effects(table)
    assert list(sampled.columns) == list(exact.columns)
    assert (np.abs(sampled["mean"] - exact["mean"]) < 0.12 * exact["sd"]).all()  # 4 errors of 1,000 effective draws.
    assert_allclose(sampled.filter(like="prob"), exact.filter(like="prob"), atol=0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.effects(HOMES, percent=True), "only under a logged target"),
        (lambda model: model.effects(HOMES[:0]), "Pass complete rows"),
        (lambda model: model.effects(HOMES.drop(columns="area")), "no column 'area'"),
        (lambda model: model.effects(HOMES.assign(town="Elm")), "never saw"),
        (lambda model: model.effects(HOMES, together={"area": ["area"]}), "Rename the set"),
        (lambda model: model.effects(HOMES, together={"set": ["town"]}), "joint_effects"),
        (lambda model: model.joint_effects(HOMES, together={"set": "area"}), "list of its columns"),
        (lambda model: model.predict(HOMES, True, original_units=True), "predict_interval"),
        (lambda model: model.predict(HOMES, original_units=True), "can be undone"),
        (lambda model: plots.plot_effect(model, HOMES, "size"), "Choose among 'area', 'town'"),
        (lambda model: plots.plot_effect(model.estimator_, HOMES, "area"), "TableRegressor"),
    ],
)
def test_what_cannot_be_answered_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(flat("sqrt(price) ~ area + town"))


def test_the_plotted_curves_are_average_predictions_in_the_targets_units():
    model = flat("log(price) ~ poly(area, 2) * town + age + offset(age / 100)")
    (ax,) = plots.plot_effect(model, HOMES, "area", by="town").axes
    curves = {line.get_label().strip(): line.get_xydata() for line in ax.lines}
    for area, price in curves["town = Birch"][::20]:
        assert price == pytest.approx(np.exp(model.predict(HOMES.assign(area=area, town="Birch")).mean()))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("area", "typical price")


def dots(figure):
    return np.vstack([each.get_offsets() for each in figure.axes[0].collections if each.get_rasterized()])


def test_an_effect_plot_shows_the_rows_less_their_other_predictors():
    model = flat("log(price) ~ area + age")
    moved = HOMES["price"] * np.exp(-model.coef_[1] * (HOMES["age"] - HOMES["age"].mean()))
    assert_allclose(dots(plots.plot_effect(model, HOMES, "area")), np.column_stack([HOMES["area"], moved]))
    assert not len(dots(plots.plot_effect(model, HOMES.drop(columns="price"), "area")))

    by_town = dots(plots.plot_effect(flat("price ~ area * town"), HOMES, "area", by="town"))
    assert_allclose(by_town, HOMES.sort_values("town", kind="stable")[["area", "price"]])
    place, price = dots(plots.plot_effect(flat("price ~ town"), HOMES, "town")).T
    assert_allclose([place.round(), price], [pd.factorize(HOMES["town"], sort=True)[0], HOMES["price"]])


@pytest.mark.filterwarnings("ignore:The dates")
def test_plots_take_column_names():
    model = flat("price ~ area * town + sold + garden")
    labels = [ax.get_xlabel() for ax in plots.plot_marginals(model, ["town"]).axes]
    assert labels == ["town[T.Birch]", "town[T.Cedar]", "area:town[T.Birch]", "area:town[T.Cedar]"]
    (ax,) = plots.plot_predictive(model, HOMES, x="area", data=HOMES, noise=False).axes
    assert_allclose(ax.lines[-1].get_xydata(), HOMES[["area", "price"]])
    assert_allclose(ax.lines[-2].get_ydata().max(), model.predict_interval(HOMES, noise=False).max())
    dates = plots.plot_effect(model, HOMES, "sold", by="garden").axes[0].lines[0].get_xdata()
    assert [dates[0], dates[-1]] == [HOMES["sold"].min(), HOMES["sold"].max()]
