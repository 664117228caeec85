"""prior="auto": a weak prior where the rows can estimate each coefficient, and a learned ridge where they cannot."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, BayestwinWarning, Gaussian
from bayestwin.models import TableRegressor
from support import dense_posterior, published, regression


def test_a_tax_keeps_its_sign_beside_many_fixed_effects():
    table = published("AER/Fatalities")
    formula = "I(1e4 * fatal / pop) ~ beertax + state + C(year)"
    tax = TableRegressor(formula=formula).fit(table).summary().loc["beertax"]
    least_squares = smf.ols(formula, table).fit()
    assert tax["mean"] == pytest.approx(-0.64, abs=0.005)
    assert_allclose(tax[["lower", "upper"]], least_squares.conf_int().loc["beertax"], atol=1e-3)


def test_the_weak_prior_is_zellners_in_sds_of_y():
    X, y = regression()
    model = AnalyticRegressor(noise=2000.0).fit(X, y)
    prior = (10 * y.std()) ** 2 * np.linalg.inv(np.cov(X.T, ddof=0))
    mean, cov = dense_posterior(X, y, 0.0, prior, 2000.0)
    assert_allclose(model.posterior_.mean, mean, rtol=1e-9)
    assert_allclose(model.posterior_.cov, cov, rtol=1e-9)


@pytest.mark.parametrize("spread", [1e2, 1e4, 1e6])
def test_it_stays_weak_where_only_a_small_difference_of_columns_matters(spread):
    rng = np.random.default_rng(0)
    start = rng.uniform(0, spread, 100)
    X = np.column_stack([start, start + rng.exponential(1, 100)])
    y = X[:, 1] - X[:, 0] + rng.standard_normal(100)
    flat = AnalyticRegressor("flat").fit(X, y).summary()[:3]
    assert (np.abs(AnalyticRegressor().fit(X, y).summary()["mean"][:3] - flat["mean"]) < 0.01 * flat["sd"]).all()


def test_copies_of_a_column_share_its_weight():
    X, y = regression()
    alone = AnalyticRegressor().fit(X, y)
    copied = AnalyticRegressor().fit(X[:, [0, 0, 1, 2, 3]], y)
    assert_allclose(copied.coef_[:2], alone.coef_[0] / 2)
    assert_allclose(copied.predict_interval(X[:, [0, 0, 1, 2, 3]]), alone.predict_interval(X), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
@pytest.mark.parametrize(("rows", "width", "weak"), [(20, 10, True), (19, 10, False), (2, 1, False), (3, 1, True)])
def test_it_needs_two_rows_a_column_and_one_for_the_noise(rows, width, weak):
    X, y = regression(rows, width)
    model = AnalyticRegressor().fit(X, y)
    assert str(model.prior_).startswith("auto         a weak prior" if weak else "auto         a learned ridge")
    assert model.summary().equals(AnalyticRegressor("gaussian").fit(X, y).summary()) != weak


def test_batches_end_at_the_choice_that_one_fit_makes():
    X, y = regression(40, 10)
    model = AnalyticRegressor().partial_fit(X[:12], y[:12])
    assert not model.prior_.choice.weak
    assert_allclose(model.partial_fit(X[12:], y[12:]).summary(), AnalyticRegressor().fit(X, y).summary(), rtol=1e-7)


def test_a_priors_argument_asks_for_the_ridge():
    X, y = regression()
    assert AnalyticRegressor().set_params(prior__scale=2.0).prior == Gaussian(scale=2.0)
    raw = [AnalyticRegressor(prior, standardize=False).fit(X, y).coef_ for prior in ("auto", "gaussian")]
    assert_allclose(*raw)


def test_an_exact_fit_under_a_flat_prior_has_a_map():
    X = np.vander(np.arange(21.0), 6, increasing=True)[:, 1:]  # NIST's Wampler1
    with pytest.warns(BayestwinWarning, match="fit y exactly"):
        model = AnalyticRegressor("flat").fit(X, 1 + X.sum(axis=1))
    assert_allclose([model.map_intercept_, *model.map_coef_], 1.0, rtol=1e-8)
