"""Any estimator's model, as plain PyMC."""

from copy import copy
from dataclasses import replace
from typing import Any

from sklearn.base import clone

from ..analytic import AnalyticRegressor
from ..analytic.interface import EVIDENCE, BayesianRegressor, in_memory
from . import plain
from .statement import state, with_meaning
from .tabular.estimator import TableRegressor


def pymc_model(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """The ``pm.Model`` that ``estimator`` states for these rows, to read, change and sample.

    Its variables are named as in ``idata_``. ``X`` is ``pm.Data`` over the dims ``row`` and ``feature``, and ``y`` is
    observed over ``row``. So to predict other rows, call ``pm.set_data({"X": new}, coords={"row": range(len(new))})``
    and then ``pm.sample_posterior_predictive(draws, predictions=True)``.

    The estimator may be fitted or not, and is left unchanged. A ``TableRegressor`` gives its encoded columns, and a
    scale that is set by ``"evidence"`` is a constant.
    """
    if isinstance(estimator, TableRegressor):
        table = (
            copy(estimator) if "estimator_" in vars(estimator) else clone(estimator).partial_fit(X, y, sample_weight)
        )
        table.estimator_ = copy(table.estimator_)  # These rows may bring new levels, which the original must not get.
        return pymc_model(table.estimator_, *table.admitted_rows(X, y, sample_weight))
    if not isinstance(estimator, BayesianRegressor):
        raise ValueError(f"pymc_model takes one of bayestwin's estimators, not a {type(estimator).__name__}.")

    arguments = estimator.arguments()
    if estimator.__sklearn_is_fitted__():
        arguments = replace(arguments, defaults=estimator.state_.arguments.defaults)
    # The twin refuses bad input in the usual words. It gives the model no number but an "evidence" value.
    twin = AnalyticRegressor(**arguments.parameters).set_terms(arguments.terms).partial_fit(X, y, sample_weight)
    twin.restore(twin.state_.data, arguments, getattr(twin, "feature_names_in_", None))
    estimates = twin.state_.estimates if EVIDENCE in twin.state_.stated.scales.values() else {}
    X, y, sample_weight = in_memory(X, y, sample_weight)
    rows = with_meaning(twin.observed_rows(X, y, sample_weight).X, y, sample_weight, arguments)
    return plain.build(state(arguments, rows, twin.feature_names(), estimates), rows)
