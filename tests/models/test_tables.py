import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning
from bayestwin.models import TableRegressor
from support import homes

TABLE = homes().assign(rooms=np.resize([1, 2, 3, 4], 60))


@pytest.mark.parametrize(
    "formula",
    [
        "log(price) ~ area * town + poly(age, 2)",
        "price ~ town:C(rooms) + center(area) + scale(age) - 1",
        "np.sqrt(price) ~ bs(area, df=5) + I(age ** 2 / 10) + {area > 100} + town:age",
        "price ~ (area + age + town) ** 2",
        "price ~ .",
    ],
)
def test_columns_match_formulaics_own_on_new_rows(formula):
    estimator = AnalyticRegressor("flat")
    model, new = TableRegressor(estimator, formula).fit(TABLE), TABLE.iloc[[7, 3, 11], ::-1]
    target, matrix = formulaic.model_matrix(formula, TABLE)
    expected = matrix.model_spec.get_model_matrix(new).drop(columns="Intercept", errors="ignore")
    assert_allclose(model.transform(new)[expected.columns], expected.astype(float), atol=1e-12)
    assert model.transform(new).shape == expected.shape
    plain = estimator.set_params(fit_intercept="Intercept" in matrix).fit(
        matrix[expected.columns].astype(float), target.iloc[:, 0]
    )
    assert_allclose(model.predict(new), plain.predict(expected.astype(float)), rtol=1e-9)


def test_degree_spans_the_polynomials_and_skips_two_valued_columns():
    table = TABLE[["area", "price"]].assign(garden=np.resize([0, 1], 60))
    model = TableRegressor(AnalyticRegressor("flat"), degree=3).fit(table, "price")
    design = np.column_stack([np.vander(table["area"] / 100, 4), table["garden"]])
    assert_allclose(model.predict(table), design @ np.linalg.lstsq(design, table["price"], rcond=None)[0])
    centre = round(table["area"].mean())
    assert list(model.transform(table)) == ["area", f"(area - {centre})^2", f"(area - {centre})^3", "garden"]


def test_updates_keep_the_first_encoding():
    model = TableRegressor(formula="price ~ poly(age, 2) + town").partial_fit(TABLE[:30]).partial_fit(TABLE[30:])
    assert_allclose(model.transform(TABLE[:30]).iloc[:, :2].sum(), 0, atol=1e-12)
    assert_allclose(model.coef_, AnalyticRegressor().fit(model.transform(TABLE), TABLE["price"]).coef_, rtol=1e-9)
    with pytest.raises(ValueError, match="'town' has the category 'Elm' at row 0, which training never saw"):
        model.partial_fit(TABLE.assign(town="Elm"))
    assert model.n_samples_seen_ == 60


def test_missing_values_weights_and_an_unpenalized_category():
    table = TABLE.assign(area=TABLE["area"].mask(TABLE.index < 4))
    with pytest.warns(BayestwinWarning, match="Dropped 4 of 60 rows for missing values in 'area'"):
        model = TableRegressor(AnalyticRegressor(unpenalized=["town"])).fit(
            table.drop(columns="price"), table["price"], "rooms"
        )
    assert model.n_samples_seen_ == TABLE["rooms"][4:].sum()
    assert list(model.prior_.penalised) == [True, True, False, False]
    with pytest.raises(ValueError, match="'area' is not a finite number at row 0"):
        model.predict(table)


@pytest.mark.parametrize(
    "term",
    [
        "__import__('os').system('touch {path}')",
        "I(open('{path}', 'w'))",
        "{{area.to_csv('{path}')}}",
        "center(area + 'x')",
        "I([x for x in area])",
        "np.load(area)",
        "poly(area, 1000000000)",
        "I(poly(area, 2) + 1)",
    ],
)
def test_formulas_run_no_code(term, tmp_path):
    with pytest.raises(ValueError, match=r"not allowed in a formula|cannot be read"):
        TableRegressor(formula=f"price ~ {term.format(path=tmp_path / 'ran')}").fit(TABLE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("price ~ C(area):C(age):town", "after expansion, and the limit is 5,000"),
        ("price ~ I(area * 9 ** 9 ** 9 ** 9)", "not a finite number"),
        ("price ~ log(age - 30)", r"'log\(age - 30\)' is not a finite number at row \d+, where age is"),
        ("price ~ size", "names 'size'"),
        ("price + age ~ area", "one numeric target"),
        ("price ~ 0", "no predictors"),
        ("price ~ area +* age", "cannot be read"),
        ("town ~ area", "'town' must hold numbers"),
    ],
)
def test_bad_formulas_are_named(formula, message):
    with pytest.raises(ValueError, match=message):
        TableRegressor(formula=formula).fit(TABLE)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["n/a", *map(str, range(59))], "mostly numbers, but holds the text 'n/a'"),
        (pd.timedelta_range("1h", periods=60), "holds durations"),
    ],
)
def test_doubtful_columns_never_become_categories(column, message):
    with pytest.raises(ValueError, match=message):
        TableRegressor().fit(TABLE.assign(extra=column), "price")
