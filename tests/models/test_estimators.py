"""What both estimators promise as scikit-learn regressors."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfNormal, Jeffreys, Laplace, log_density_score
from bayestwin.models import MCMCRegressor, TableRegressor
from support import regression

both = pytest.mark.parametrize("kind", [AnalyticRegressor, MCMCRegressor])
MONTE_CARLO = {
    f"check_sample_weight_equivalence_on_{kind}_data": "two fits of one posterior differ by Monte Carlo error"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [AnalyticRegressor(), AnalyticRegressor("laplace"), MCMCRegressor(draws=200, random_state=0)],
    expected_failed_checks=lambda model: {} if model.prior == "gaussian" else MONTE_CARLO,
)
@pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@both
def test_pipeline_search_clone_and_pickle_with_a_float32_frame(kind):
    X, y = regression(90, 3)
    X = pd.DataFrame(X, columns=["intercept", "noise_sd", "温度"], dtype="float32")
    steps = make_pipeline(StandardScaler().set_output(transform="pandas"), kind())
    grid = {f"{kind.__name__.lower()}__prior": [Gaussian(scale=0.01), "laplace"]}
    search = GridSearchCV(steps, grid, scoring=log_density_score, cv=3).fit(X, y.astype("float32"))
    model = search.best_estimator_[-1]
    assert clone(model).prior == "laplace"
    assert list(model.summary().index) == [
        "intercept",
        "weights[intercept]",
        "weights[noise_sd]",
        "温度",
        "noise_sd",
        "prior_scale",
    ]
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_float32_is_computed_in_float64():
    X, y = (values.astype("float32") for values in regression())
    assert_allclose(
        AnalyticRegressor().fit(X, y).coef_, AnalyticRegressor().fit(X.astype(float), y.astype(float)).coef_, rtol=1e-12
    )


X, Y = regression(10, 2)
BAD = [
    ({}, (np.where(X > 5, np.nan, X), Y), r"X contains NaN at row \d, column 'x\d'"),
    ({}, (X, np.append(Y[1:], np.inf)), "y contains infinity at row 9"),
    ({}, (X, Y[1:]), "X has 10 rows but y has 9"),
    ({}, (X[:0], Y[:0]), "no rows"),
    ({}, (X, Y, -np.ones(10)), "sample_weight is negative"),
    ({}, (X, Y, np.zeros(10)), "every sample_weight is zero"),
    ({}, (pd.DataFrame({"town": list("abcdeabcde")}), Y), "'town' of X are not numeric"),
    ({"noise": 0}, (X, Y), "noise must be positive"),
    ({"prior": "ridge"}, (X, Y), "'gaussian', 'auto', 'laplace', 'flat', 'horseshoe'"),
    ({"prior": Laplace(scale=[1, 2, 3])}, (X, Y), "3 values but X has 2 columns"),
    ({"unpenalized": ["age"]}, (X, Y), "unpenalized names 'age'"),
    ({"prior": "flat"}, (X[:, [0, 0]], Y), "collinear"),
]


@both
@pytest.mark.parametrize(("options", "data", "message"), BAD)
def test_bad_input_is_named_and_the_earlier_fit_survives(kind, options, data, message):
    model = kind().fit(*regression())
    before = model.coef_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(*data)
    assert np.array_equal(model.coef_, before)
    assert model.n_features_in_ == 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gaussian(scale=-1), "scale cannot be -1"),
        (lambda: Laplace(scale=Jeffreys()), "for the noise only"),
        (lambda: Gaussian(cov=[[1, 2], [2, 1]]), "not positive definite"),
        (lambda: HalfNormal(0), "scale of HalfNormal must be positive"),
        (lambda: MCMCRegressor(draws=0).fit(X, Y), "draws cannot be 0"),
        (lambda: MCMCRegressor(sampler="slice").fit(X, Y), "sampler cannot be 'slice'"),
        (lambda: AnalyticRegressor().fit(X, Y).summary(95), "Pass 0.95"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from bayestwin.analytic import *; AnalyticRegressor('laplace').fit([[1], [2], [4]], [1, 3, 2]).summary()",
            "pymc arviz arviz_base arviz_stats matplotlib bayestwin.models",
        ),
        (
            "from bayestwin.scripts.cli import main; main(['--help'], standalone_mode=False)",
            "numpy sklearn pandas rich",
        ),
    ],
)
def test_light_uses_import_nothing_heavy(code, absent):
    modules = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], capture_output=True, text=True, check=True
    )
    assert not set(modules.stdout.split()) & set(absent.split())


@both
def test_sparse_rows_give_the_dense_fit(kind):
    X, y = regression(60, 3)
    X = sparse.hstack([X, OneHotEncoder().fit_transform(np.resize(list("abcd"), (60, 1)))])
    options = {"random_state": 0} if kind is MCMCRegressor else {}
    model, dense = kind(**options).fit(X, y), kind(**options).fit(X.toarray(), y)
    assert_allclose(model.predict_interval(X), dense.predict_interval(X.toarray()), rtol=1e-10)


def test_a_search_can_vary_the_priors_own_arguments():
    X, y = regression(60, 3)
    search = GridSearchCV(AnalyticRegressor("laplace", noise=300.0), {"prior__scale": [1e-3, 20.0]}, cv=3).fit(X, y)
    assert search.best_estimator_.prior == Laplace(scale=20.0)
    with pytest.raises(ValueError, match="no argument 'width'"):
        AnalyticRegressor().set_params(prior__width=1)


@pytest.mark.parametrize("wrap", [lambda model: model, TableRegressor, make_pipeline])
@pytest.mark.parametrize("model", [AnalyticRegressor("flat"), MCMCRegressor("laplace")])
def test_showing_an_estimator_in_a_notebook_computes_nothing(model, wrap, monkeypatch):
    X, y = regression(2, 3)
    shown = wrap(clone(model))
    (shown[-1] if wrap is make_pipeline else shown).partial_fit(pd.DataFrame(X, columns=list("abc")), y)
    computed = []
    monkeypatch.setattr("bayestwin.analytic.state.prepare", lambda *arguments: computed.append(arguments))
    assert type(model).__name__ in shown._repr_mimebundle_()["text/html"]
    assert computed == []
