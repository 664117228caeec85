"""What y means beside a formula that names its own target."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning, coverage_score, log_density_score
from bayestwin.models import TableRegressor
from support import homes

pytestmark = pytest.mark.filterwarnings("error::bayestwin.analytic.BayestwinWarning")

TABLE = homes()
PREDICTORS = TABLE[["area", "age"]]
LEAST_SQUARES = smf.ols("np.log(price) ~ area + age", TABLE).fit()
WAYS = {
    "left out": (TABLE, None),
    "named": (TABLE, "price"),
    "given": (TABLE, TABLE["price"]),
    "as float32": (TABLE, TABLE["price"].to_numpy(dtype="float32")),
    "transformed": (TABLE, np.log(TABLE["price"])),
    "apart from X": (PREDICTORS, TABLE["price"]),
}


def unfitted():
    return TableRegressor(AnalyticRegressor("flat"), "log(price) ~ area + age")


@pytest.mark.parametrize("way", WAYS)
def test_scores_use_the_formulas_target(way):
    X, y = WAYS[way]
    model = unfitted().fit(X, y)
    line = LEAST_SQUARES.get_prediction()
    predictive = stats.t(LEAST_SQUARES.df_resid, line.predicted_mean, line.se_obs)
    target = np.log(TABLE["price"])
    lower, upper = predictive.interval(0.8)
    assert_allclose(model.score(X, y), LEAST_SQUARES.rsquared, rtol=1e-6)
    assert_allclose(log_density_score(model, X, y), predictive.logpdf(target).mean(), rtol=1e-6)
    assert coverage_score(model, X, y, prob=0.8) == target.between(lower, upper).mean()


@pytest.mark.parametrize("way", ["left out", "given", "transformed", "apart from X"])
def test_cross_validation_uses_the_formulas_target(way):
    expected = cross_val_score(LinearRegression(), PREDICTORS, np.log(TABLE["price"]), cv=3)
    assert_allclose(cross_val_score(unfitted(), *WAYS[way], cv=3, error_score="raise"), expected)
    assert cross_val_score(unfitted(), *WAYS[way], cv=3, scoring=coverage_score, error_score="raise").min() > 0.8


def test_an_update_transforms_the_raw_target():
    model = unfitted().fit(TABLE[:30]).partial_fit(TABLE[30:], TABLE["price"][30:])
    assert_allclose(model.coef_, LEAST_SQUARES.params[1:])


def test_a_y_that_could_be_on_either_scale_is_pointed_out():
    model = unfitted().fit(TABLE)
    with pytest.warns(BayestwinWarning, match=r"y is taken as log\(price\), not as 'price'"):
        assert_allclose(model.score(PREDICTORS, np.log(TABLE["price"])), LEAST_SQUARES.rsquared)


@pytest.mark.parametrize("y", ["age", TABLE["price"] + 1])
def test_a_second_target_is_refused(y):
    with pytest.raises(ValueError, match=r"y is not the formula's target, 'log\(price\)'"):
        unfitted().fit(TABLE, y)


@pytest.mark.parametrize("formula", [None, "."])
def test_a_column_that_is_y_is_no_predictor(formula):
    with pytest.warns(BayestwinWarning, match="Left 'price' out of the predictors"):
        model = TableRegressor(formula=formula).fit(TABLE, TABLE["price"].to_numpy())
    assert list(model.feature_names_in_) == ["area", "age", "town"]


def test_a_column_that_y_was_made_from_is_pointed_out():
    with pytest.warns(BayestwinWarning, match="y is called 'price', and so is a predictor"):
        TableRegressor().fit(TABLE, np.log(TABLE["price"]))


def test_a_score_takes_weights_by_name():
    model = unfitted().fit(TABLE, sample_weight=TABLE["age"])
    expected = smf.wls("np.log(price) ~ area + age", TABLE, weights=TABLE["age"]).fit().rsquared
    assert_allclose(model.score(TABLE, sample_weight="age"), expected)
