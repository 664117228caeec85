"""What a formula's text means, against statsmodels and hand-built columns."""

import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import BSpline

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning
from bayestwin.models import TableRegressor
from support import homes

pytestmark = pytest.mark.filterwarnings("error::bayestwin.analytic.BayestwinWarning")

TABLE = homes().assign(rooms=np.resize([1, 2, 3, 4], 60))


def fitted(formula, table=TABLE):
    return TableRegressor(AnalyticRegressor("flat"), formula).fit(table)


def features(formula, table=TABLE):
    return list(TableRegressor(formula=formula).fit(table).transform(table))


@pytest.mark.parametrize("name", ["Sale.Price", "Q", "C", "exp", "scale", "log", "yield", "µg", "_0", "a b", "1"])
@pytest.mark.parametrize("left", ["`{}`", "log(`{}`)"])
def test_the_dot_never_holds_the_target(name, left):
    table = TABLE[["area", "price"]].rename(columns={"price": name})
    assert features(f"{left.format(name)} ~ .", table) == ["area"]


@pytest.mark.parametrize(
    "formula", ["price ~ price", "log(price) ~ area + price", "price ~ area:sqrt(price)", "price ~ age + offset(price)"]
)
def test_the_target_cannot_predict_itself(formula):
    with pytest.raises(ValueError, match=r"made from 'price'.*predict itself"):
        fitted(formula)


def test_a_change_may_depend_on_its_starting_value():
    assert features("I(price - area) ~ area") == ["area"]


def test_columns_named_by_numbers_all_stay():
    table = TABLE[["area", "age", "rooms", "price"]].set_axis([0, 1, 2, "y"], axis=1)
    model = TableRegressor(formula="y ~ .").fit(table)
    assert list(model.transform(table)) == ["0", "1", "2"]
    assert_allclose(model.coef_, TableRegressor().fit(table, "y").coef_)
    assert features("y ~ . - `1`", table) == ["0", "2"]


@pytest.mark.parametrize(
    "term", ["age^2", "age**2", "age*age", "age:age", "(age - 1)^2", ". + age^2", "(age^2 | town)"]
)
def test_a_power_outside_i_is_refused(term):
    with pytest.raises(ValueError, match=r"I\(age\*\*2\).*write age alone"):
        fitted(f"price ~ area + {term}")


def test_a_dot_for_one_column_may_be_crossed():
    assert list(TableRegressor(formula="price ~ .^2").fit(TABLE[["price", "age"]]).transform(TABLE)) == ["age"]


def test_a_caret_inside_i_is_a_power_and_binds_as_one():
    matrix = fitted("price ~ I(age^2) + I(3 * area^2 + 1)").transform(TABLE)
    assert_allclose(matrix, np.column_stack([TABLE["age"] ** 2, 3 * TABLE["area"] ** 2 + 1]))


@pytest.mark.parametrize("removed", ["Town", "log(Area)", "area:Town"])
def test_subtracting_an_unknown_column_is_refused(removed):
    with pytest.raises(ValueError, match=r"names '(Town|Area)', but the columns are"):
        fitted(f"price ~ . - {removed}")


def test_subtracting_what_is_not_a_term_is_pointed_out():
    with pytest.warns(BayestwinWarning, match=r"Subtracting age changes nothing.*I\(a - b\)"):
        assert features("price ~ area - age") == ["area"]


def test_the_weights_may_be_subtracted_from_the_dot():
    model = TableRegressor(formula="price ~ . - rooms - town").fit(TABLE, sample_weight="rooms")
    assert list(model.transform(TABLE)) == ["area", "age"]


@pytest.mark.parametrize("name", ["yield", "class", "µg", "Sepal.Length", "a ~ b", "it's", "x^2", "_0", "2020", "ﬁ"])
def test_a_backticked_name_works_anywhere(name):
    formula = "price ~ {0} + log({0}):area + I({0} > 2):age + C({0}):town"
    expected = TableRegressor(formula=formula.format("rooms")).fit(TABLE.sample(frac=1, random_state=0)[:50])
    table = TABLE.rename(columns={"rooms": name})
    model = TableRegressor(formula=formula.format(f"`{name}`")).fit(table.sample(frac=1, random_state=0)[:50])
    assert_allclose(model.transform(table), expected.transform(TABLE))
    assert f"log(`{name}`):area" in model.transform(table)


@pytest.mark.parametrize("name", ["Sepal.Length", "yield", "µg"])
def test_one_word_needs_no_backticks(name):
    table = TABLE.rename(columns={"area": name})
    assert_allclose(fitted(f"price ~ log({name})", table).transform(table)[f"log({name})"], np.log(TABLE["area"]))


def test_the_mean_alone_has_students_interval():
    model = TableRegressor(formula="price ~ 1").fit(TABLE)
    expected = stats.ttest_1samp(TABLE["price"], 0).confidence_interval()
    assert_allclose(model.summary().loc["intercept", ["lower", "upper"]], expected)
    assert_allclose(model.predict(TABLE[["town"]][:3]), [TABLE["price"].mean()] * 3)


@pytest.mark.parametrize(
    "right",
    [
        "area + C(town, Treatment('Birch'))",
        "area * C(town, Treatment(reference='Cedar'))",
        "C(rooms, Treatment(3))",
        "area * C(town, Sum)",
        "C(town, Sum) * C(rooms, Sum)",
    ],
)
def test_contrasts_give_statsmodels_names_and_intervals(right):
    expected = smf.ols(f"price ~ {right}", TABLE).fit().conf_int().rename({"Intercept": "intercept"})
    summary = fitted(f"price ~ {right}").summary().drop("noise_sd")
    assert sorted(summary.index) == sorted(expected.index)
    assert_allclose(summary.loc[expected.index, ["lower", "upper"]], expected, rtol=1e-7)


@pytest.mark.parametrize("right", ["age", "1"])
def test_an_offset_has_the_weight_one(right):
    model = fitted(f"log(price) ~ {right} + offset(log(area))")
    expected = smf.ols(f"np.log(price / area) ~ {right}", TABLE).fit().get_prediction(TABLE[:5])
    offset = np.log(TABLE[["area"]][:5].to_numpy())
    assert_allclose(model.predict(TABLE[:5]), expected.predicted_mean + offset[:, 0])
    assert_allclose(model.predict(TABLE[:5], return_std=True)[0], expected.predicted_mean + offset[:, 0])
    assert_allclose(model.predict_interval(TABLE[:5]), expected.conf_int(obs=True) + offset)
    assert_allclose(model.predict_interval(TABLE[:5], noise=False), expected.conf_int() + offset)


def test_the_predictive_distribution_includes_the_offset():
    ours = fitted("price ~ age + offset(area)").predictive(TABLE[:3])
    line = smf.ols("I(price - area) ~ age", TABLE).fit().get_prediction(TABLE[:3])
    expected = stats.t(58, line.predicted_mean + TABLE["area"][:3].to_numpy(), line.se_obs)
    for name in ("mean", "median", "var", "std"):
        assert_allclose(getattr(ours, name)(), getattr(expected, name)())
    for name in ("pdf", "logpdf", "cdf", "sf"):
        assert_allclose(getattr(ours, name)(TABLE["price"][:3]), getattr(expected, name)(TABLE["price"][:3]))
    assert_allclose(ours.ppf([[0.1], [0.7]]), expected.ppf([[0.1], [0.7]]))
    assert_allclose(ours.interval(0.9), expected.interval(0.9))
    draws = ours.rvs(4000, random_state=0)
    assert (np.abs(draws.mean(axis=0) - expected.mean()) < 4 * expected.std() / np.sqrt(4000)).all()


@pytest.mark.parametrize(("options", "degree"), [("knots=[40, 20]", 3), ("knots=(20, 40), degree=1", 1)])
def test_given_knots_make_scipys_basis(options, degree):
    age = TABLE["age"].to_numpy(dtype=float)
    knots = np.pad([age.min(), 20, 40, age.max()], degree, mode="edge")
    expected = BSpline.design_matrix(age, knots, degree).toarray()[:, 1:]
    assert_allclose(fitted(f"price ~ bs(age, {options})").transform(TABLE), expected, atol=1e-12)


def test_prediction_outside_a_splines_range_is_pointed_out():
    model = fitted("price ~ bs(log(area), df=4)")
    assert model.encoding_.cautions(TABLE) == []
    for area in (20, 300):
        with pytest.warns(BayestwinWarning, match=r"outside the range that 'bs\(log\(area\), df=4\)' was learned on"):
            model.predict(pd.DataFrame({"area": [100, area]}))


def test_terms_are_counted_as_they_are():
    names = [f"x{k}" for k in range(18)]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 19)), columns=[*names, "y"])
    model = TableRegressor(formula=f"y ~ ({' + '.join(names)})**3")
    model.learn_encoding(table)
    assert len(model.encoding_.features) == sum(math.comb(18, k) for k in (1, 2, 3)) == 987
    with pytest.raises(ValueError, match="limit of 5,000 terms"):
        TableRegressor(formula="y ~ . ** 5").fit(table)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "has no terms"),
        ("  ", "has no terms"),
        ("price ~", "has no terms"),
        (3, "must be text"),
        ("price ~ ()", "cannot be read|no predictors"),
        ("price ~ area ~ age", "cannot be read|several parts"),
        (f"price ~ I(area * {'9' * 400})", "too large"),
        (f"price ~ {'9' * 400}", "where a term belongs"),
        (f"price ~ poly(area, {'9' * 400})", "from 1 to 50"),
        (f"price ~ bs(area, knots=[{'9' * 400}])", "knots must be"),
        ("price ~ area / 2", r"Wrap arithmetic in I\(\)"),
        ("price ~ area ** 0.5", r"I\(x\*\*0.5\)"),
        ("price ~ log(`area)", "cannot be read|not an expression"),
        ("price ~ poly(rooms, 4)", "needs 5 distinct values, and the rows have 4. Lower the degree to 3"),
        ("price ~ poly((age > 30) * 0.3 + age / 10 - 0.1 * age, 2)", "the rows have 2"),
        ("price ~ scale(age * 0)", "no spread"),
        ("price ~ bs(age, knots=[80])", "knot 80 is not inside the range"),
        ("price ~ bs(age, df=5, knots=[20])", "df or knots"),
        ("price ~ bs(age, df=2)", "at least its degree"),
        ("price ~ C(town, Treatment('Elm'))", "'Elm' is not a level of 'town'. Use one of 'Ash'"),
        ("price ~ C(town, Helmert)", "must be Sum, or Treatment"),
        ("price ~ town:offset(area)", "cannot be part of an interaction"),
        ("price ~ age * (1 | town)", "not in a group term"),
        ("price ~ age | town", "not in a group term"),
        ("price ~ age + (1 | C(town))", "Name columns there"),
        ("price ~ age + (s(age) | town)", "no offset"),
        ("price ~ age + (. | town)", "Name its columns"),
        ("price ~ age + (1 | city)", "names 'city'"),
        ("price ~ age + (1 | price)", "predict itself"),
        ("price ~ (1 | town) + (age | town)", "'intercept' twice"),
        ("price ~ (poly(area, 20) | town)", "21 effects, and the limit is 20"),
        ("price ~ s(age, k=3)", "from 4 to 200"),
        ("price ~ s(age) + s(age, k=8)", "twice"),
        ("price ~ s(age):town", "cannot be part of an interaction"),
        ("price ~ s(age > 30)", "needs 4 distinct values"),
        ("price ~ month(age)", "must hold dates, not numbers"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_faulty_formula_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        fitted(formula)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("area + log(age) + poly(rooms, 2) + town", {}),
        (
            "age * town",
            {f"age:town[T.{town}]": ["age", "town[T.Birch]", "town[T.Cedar]"] for town in ("Birch", "Cedar")},
        ),
        ("area + age + I(age**2) + I(age**3)", {"I(age ** 2)": ["age"], "I(age ** 3)": ["age", "I(age ** 2)"]}),
        ("area + rooms + area:age", {"area:age": ["area"]}),
        ("age + log(age) + I(np.log(age)**2)", {"I(np.log(age) ** 2)": ["log(age)"]}),
    ],
)
def test_lower_terms_are_those_in_the_model(right, expected):
    assert fitted(f"price ~ {right}").encoding_.lower_terms() == expected


@pytest.mark.parametrize(
    "model",
    [
        TableRegressor(formula="price ~ age * area * town"),
        TableRegressor(formula="price ~ town / age"),
        TableRegressor(formula="price ~ (age + I(age**2)) * town"),
        TableRegressor(formula="price ~ poly(age, 3, raw=True) * area"),
        TableRegressor(formula="price ~ bs(area, df=4) * age"),
        TableRegressor(formula="price ~ age + area + I(age * area / 100) + I((age + 2)**2)"),
        TableRegressor(degree=3),
    ],
    ids=str,
)
def test_what_is_left_after_the_lower_terms_ignores_origins(model):
    def left_over(table):
        matrix = model.fit(table, "price").transform(table)
        lower = model.encoding_.lower_terms()
        columns = []
        for name in matrix:
            design = matrix[lower.get(name, [])].assign(ones=1.0).to_numpy()
            columns.append(matrix[name] - design @ np.linalg.lstsq(design, matrix[name])[0])
        return np.column_stack(columns)

    moved = TABLE.assign(age=TABLE["age"] + 70, area=TABLE["area"] - 33.3)
    assert_allclose(left_over(moved), left_over(TABLE), atol=1e-6)
