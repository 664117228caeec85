import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from bayestwin.analytic import (
    AnalyticRegressor,
    Flat,
    Gaussian,
    HalfCauchy,
    HalfNormal,
    Jeffreys,
    Laplace,
    LogNormal,
    coverage_score,
    log_density_score,
    rank_by_evidence,
)
from support import regression

FROZEN = [
    {"prior": Gaussian(2.0, 10.0), "noise": 300.0},
    {"prior": Gaussian(scale=LogNormal(0.03, 1)), "noise": Jeffreys()},
    {"prior": Gaussian(scale=HalfNormal(20), relative_to_noise=False), "noise": HalfCauchy(100), "unpenalized": [0]},
    {"prior": "flat"},
]


@pytest.mark.parametrize(("options", "shape"), [*((o, (14, 3)) for o in FROZEN), (FROZEN[1], (8, 20))], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_loo_equals_refits_under_the_frozen_prior(options, shape, weighted):
    X, y = regression(*shape)
    y[0] += 3000  # Without this row, the scales' posterior lies somewhere else.
    counts = np.resize([1, 2.5, 0, 1], len(y)) if weighted and shape[0] > shape[1] else np.ones(len(y))
    model = AnalyticRegressor(**options, standardize=False, weight_kind="counts")
    refits = [
        model.fit(X, y, np.maximum(counts - (np.arange(len(y)) == i), 0)).predictive(X[[i]]).logpdf(y[i])[0]
        for i in range(len(y))
    ]
    assert_allclose(model.fit(X, y, counts).loo(X, y, counts), refits, rtol=1e-5)


def test_loo_refuses_other_rows_and_the_laplace_prior():
    X, y = regression()
    with pytest.raises(ValueError, match="not the rows that the model was fitted to"):
        AnalyticRegressor().fit(X, y).loo(X, y[::-1])
    with pytest.raises(ValueError, match="only for Gaussian and flat"):
        AnalyticRegressor("laplace").fit(X, y).loo(X, y)


def test_evidence_ranks_the_true_degree_first():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (200, 1))
    y = 1e4 * (x[:, 0] - 2 * x[:, 0] ** 2 + rng.normal(0, 0.1, 200))
    table = rank_by_evidence({f"degree {d}": AnalyticRegressor().fit(x ** np.arange(1, d + 1), y) for d in (1, 2, 6)})
    assert list(table.index) == ["degree 2", "degree 6", "degree 1"]
    assert_allclose(table["probability"].sum(), 1)


@pytest.mark.parametrize(
    ("options", "factor", "message"),
    [
        ({"fit_intercept": False}, 1, "flat intercept"),
        ({"unpenalized": [0]}, 1, "unpenalized"),
        ({"noise": Flat()}, 1, "noise_sd"),
        ({"noise": 300.0}, 1, "noise_sd"),
        ({"prior": "flat"}, 1, "no evidence"),
        ({}, 2, "y or the sample weights"),
    ],
)
def test_evidences_with_different_improper_factors_are_refused(options, factor, message):
    X, y = regression()
    with pytest.raises(ValueError, match=message):
        rank_by_evidence({"a": AnalyticRegressor().fit(X, y), "b": AnalyticRegressor(**options).fit(X, factor * y)})


@pytest.mark.parametrize(
    ("other", "units", "message"),
    [
        ({"prior": Gaussian(scale=Flat(), relative_to_noise=False)}, 1, "relative to the noise"),
        ({"standardize": True}, 1, "standardised"),
        ({"prior": Laplace(scale=Flat())}, 1, "family"),
        ({}, 1000, "its units"),
    ],
)
def test_flat_scales_in_different_units_are_refused(other, units, message):
    X, y = regression()
    options = {"prior": Gaussian(scale=Flat()), "standardize": False}
    models = {"a": AnalyticRegressor(**options).fit(X, y), "b": AnalyticRegressor(**options | other).fit(units * X, y)}
    with pytest.raises(ValueError, match=message):
        rank_by_evidence(models)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("relative", [True, False])
def test_flat_scales_in_the_same_units_give_a_bayes_factor_that_has_none(standardize, relative):
    X, y = regression(width=6)
    model = AnalyticRegressor(Gaussian(scale=Flat(), relative_to_noise=relative), standardize=standardize)

    def factors(X, y):
        return rank_by_evidence({width: clone(model).fit(X[:, :width], y) for width in (5, 6)})["log_bayes_factor"]

    assert_allclose(factors(1e-3 * X, 1e6 * y), factors(X, y), atol=1e-6)


def test_scorers_match_scipy_and_drive_a_grid_search():
    X, y = regression(120, 2)
    model = AnalyticRegressor(Gaussian(scale=30.0), noise=200.0).fit(X[:60], y[:60])
    normal = stats.norm(*model.predict(X[60:], return_std=True))
    assert_allclose(log_density_score(model, X[60:], y[60:]), normal.logpdf(y[60:]).mean())
    assert coverage_score(model, X[60:], y[60:], prob=0.8) == np.mean(np.abs(normal.cdf(y[60:]) - 0.5) < 0.4)

    pipeline = make_pipeline(PolynomialFeatures(1, include_bias=False), AnalyticRegressor())
    scoring = {"density": log_density_score, "coverage": coverage_score}
    search = GridSearchCV(
        pipeline, {"analyticregressor__noise": [30.0, 300.0, 3000.0]}, scoring=scoring, refit="density"
    ).fit(X, y)
    assert search.best_params_ == {"analyticregressor__noise": 300.0}
    assert list(search.cv_results_["rank_test_coverage"]) == [3, 2, 1]
