"""A fit cannot be corrupted through what it returns, or through what the caller gave it."""

from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_equal
from scipy import sparse

from bayestwin.analytic import AnalyticRegressor, Gaussian, Laplace
from bayestwin.models import MCMCRegressor
from support import regression

NAMES = ["a", "b", "c"]
SHORT = {"draws": 100, "chains": 2, "random_state": 0, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::bayestwin.analytic.BayestwinWarning")  # Of the short chains.


def contents(value):
    """The things directly inside a container."""
    if isinstance(value, xr.DataTree):
        return [variable.values for node in value.subtree for variable in node.data_vars.values()]
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else None


def frozen(value):
    """A copy that shares nothing, and that ``assert_equal`` can compare."""
    if (inside := contents(value)) is not None:
        return [frozen(item) for item in inside]
    if isinstance(value, pd.DataFrame):
        return [repr(value.to_dict()), list(value.columns)]
    return value.copy() if isinstance(value, np.ndarray) else repr(value)


def spoil(value):
    """Overwrite in place all that can be."""
    for item in contents(value) or ():
        spoil(item)
    if isinstance(value, list | dict):
        value.clear()
    elif isinstance(value, pd.DataFrame | pd.Series):
        value.iloc[:] = value.iloc[::-1].to_numpy()
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        value[...] = 0


def results(model):
    X, y = regression(30, 3)
    X = pd.DataFrame(X, columns=NAMES) if hasattr(model, "feature_names_in_") else X
    posterior = model.posterior_
    attributes = ["coef_", "intercept_", "map_coef_", "map_intercept_", "map_scales_", "notes_", "prior_"]
    found = [getattr(model, name) for name in attributes]
    found += [model.summary(), model.predict(X, return_std=True), model.predict_interval(X)]
    found += [posterior.names, posterior.mean, posterior.cov, posterior.rvs(3, random_state=0)]
    for each in (posterior.marginal(posterior.names[1]), posterior.marginal("noise_sd"), model.predictive(X)):
        found += [each.mean(), each.var(), each.interval(), each.rvs(2, random_state=0)]
    if isinstance(model, AnalyticRegressor):
        return [*found, model.accuracy_, model.log_evidence_]
    export = model.to_arviz(X, y, groups=["log_likelihood"])
    return [*found, model.diagnostics_, export, results(model.twin_)]


@pytest.mark.parametrize(
    "model",
    [
        AnalyticRegressor(),
        AnalyticRegressor("flat"),
        AnalyticRegressor(Gaussian([1, 2, 3], [10, 20, 30]), fit_intercept=False),
        AnalyticRegressor(Laplace(scale={"x0": 10, "x1": 20, "x2": 30}), noise=300.0),
        MCMCRegressor(**SHORT),
        MCMCRegressor(Gaussian(0, [10, 20, 30]), fit_intercept=False, **SHORT),
    ],
    ids=["default", "flat", "per column", "by name", "sampled", "sampled, per column"],
)
def test_changing_results_changes_no_later_result(model):
    first = results(model.fit(*regression(30, 3)))
    expected = frozen(first)
    spoil(first)
    spoil(getattr(model, "idata_", None))  # This one is the user's own to change, so it stays changed.
    assert_equal(frozen(results(model)), expected)


def arguments(table):
    X, y = regression(30, 3)
    rows = [pd.DataFrame(X, columns=NAMES), pd.Series(y)] if table else [X, y]
    prior = {"mean": np.array([1.0, 2, 3]), "cov": np.diag([100.0, 200, 300])}
    return {"rows": [*rows, np.resize([1.0, 2.0], 30)], "prior": prior, "unpenalized": [2]}


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize(("estimator", "options"), [(AnalyticRegressor, {}), (MCMCRegressor, SHORT)])
def test_changing_the_arguments_changes_no_result_that_is_yet_to_be_worked_out(estimator, options, table):
    def started(given):
        model = estimator(Gaussian(**given["prior"]), unpenalized=given["unpenalized"], **options)
        return model.partial_fit(*given["rows"])

    given = arguments(table)
    model = started(given)
    spoil(given)
    assert_equal(frozen(results(model)), frozen(results(started(arguments(table)))))


def test_the_textbook_model_keeps_its_own_rows():
    X, y = regression(30, 3)
    model = MCMCRegressor(sampler="textbook", **SHORT).partial_fit(X, y)
    expected = frozen([X, y])
    spoil([X, y])
    plain = model.model_
    assert_equal([plain["X"].eval(), plain.rvs_to_values[plain["y"]].eval()], expected)


def test_fitting_leaves_the_callers_arrays_alone():
    X, y = regression(30, 3)
    given = [np.asfortranarray(X), y, np.resize([1.0, 2.0], 30)]
    expected = frozen(given)
    model = AnalyticRegressor(fit_intercept=False).fit(*given)
    model.loo(*given)
    model.predict_interval(given[0])
    assert_equal(given, expected)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_predictive_keeps_its_own_rows(form):
    X, y = regression(30, 3)
    model = AnalyticRegressor(fit_intercept=False).fit(X, y)
    rows = form(X)
    predictive = model.predictive(rows)
    expected = predictive.mean()
    rows *= 2
    assert_equal(predictive.mean(), expected)
