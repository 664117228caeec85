"""Under a learned scale, moving a column's origin changes no prediction, through products and powers too."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, Gaussian, rank_by_evidence
from bayestwin.models import MCMCRegressor, TableRegressor, load, save

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"year": RNG.integers(2000, 2021, 200), "g": RNG.choice(["a", "b"], 200)})
TABLE["age"] = RNG.uniform(30, 60, 200)
TABLE["y"] = 0.05 * (TABLE["year"] - 2010) * (TABLE["g"] == "b") + RNG.normal(0, 0.3, 200)
MOVED = TABLE.assign(year=TABLE["year"] - 2012, age=TABLE["age"] + 100)


def test_an_interaction_with_a_year_is_not_erased():
    raw = TableRegressor(AnalyticRegressor("gaussian"), "y ~ year * g").fit(TABLE)
    centred = TableRegressor(AnalyticRegressor("gaussian"), "y ~ center(year) * g").fit(TABLE)
    assert_allclose(raw.predict(TABLE, return_std=True), centred.predict(TABLE, return_std=True), atol=1e-7)
    row = raw.summary().loc["year:g[T.b]"]
    assert row["lower"] < 0.05 < row["upper"] < 0.07
    assert row["prob_positive"] > 0.999


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
@pytest.mark.parametrize(
    ("formula", "degree"), [("y ~ year * g * age", 1), ("y ~ year + I(year**2) + I(year**3)", 1), (None, 2)]
)
def test_origins_do_not_matter(prior, formula, degree):
    first, second = (TableRegressor(AnalyticRegressor(prior), formula, degree=degree) for _ in range(2))
    expected = first.fit(TABLE, "y").predict_interval(TABLE)
    # Under the Laplace prior each fit may weigh other points, so they differ by the Monte Carlo error that it states.
    stated = first.accuracy_.error * first.predict(TABLE, return_std=True)[1].min()
    assert_allclose(second.fit(MOVED, "y").predict_interval(MOVED), expected, atol=max(1e-4, stated))


def test_a_fixed_scale_stays_on_the_columns_as_they_are():
    estimator = AnalyticRegressor(Gaussian(scale=0.1))
    model = TableRegressor(estimator, "y ~ year * age").fit(TABLE)
    assert_allclose(model.coef_, estimator.fit(model.transform(TABLE), TABLE["y"]).coef_)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
@pytest.mark.parametrize(
    ("formula", "degree", "unpenalized"),
    [("y ~ year * g * age", 1, []), ("y ~ year * g", 1, ["g"]), (None, 6, []), ("y ~ 1", 1, [])],
)
def test_the_plain_model_agrees(prior, formula, degree, unpenalized, tmp_path):
    table = TABLE if formula else TABLE[["age", "y"]]
    estimator = MCMCRegressor(prior, unpenalized=unpenalized, random_state=0)
    save(TableRegressor(estimator, formula, degree=degree).fit(table, "y"), tmp_path / "model.nc")
    model = load(tmp_path / "model.nc")
    for report in (model.check(table), model.check()):
        assert report.verdict == "pass", report


def test_table_models_are_ranked_by_their_evidence():
    models = {formula: TableRegressor(formula=formula).fit(TABLE) for formula in ("y ~ year + g", "y ~ year * g")}
    assert rank_by_evidence(models).index[0] == "y ~ year * g"
