"""The check of anyone's draws."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ...analytic.interface import BASELINES, WEIGHTS, Array, BayesianRegressor, Grouping, Regression, dense, listed
from .. import inference_data, reading
from ..tabular.estimator import TableRegressor, unwrapped
from .draws import Predicted
from .of_regression import Evidence, judge
from .order import Order
from .report import DENSITY, CheckReport, Exact


def check_draws(
    draws: Any,
    reference: Any,
    *,
    weights: Any = None,
    tolerance: float | None = None,
    var_names: Mapping[str, str | Sequence[str]] | None = None,
    predictive: Any = None,
    X: Any = None,
) -> CheckReport:
    """Verify that draws from any sampler are the posterior of ``reference``.

    Parameters
    ----------
    draws : DataTree, InferenceData, or dict of arrays of shape (chain, draw, …)
        A model's free variables, on their own scales. For an estimator: ``weights``, and ``intercept``, ``noise_sd``
        and ``prior_scale`` where it learns them; for group effects and smooths, also their sds and correlations, and
        ``effects|g`` for each grouping g.
    reference : a ``pm.Model``, a ``bambi.Model``, the result of ``twin_of``, or one of bayestwin's fitted estimators
    weights : array of shape (chain, draw), optional
        Importance weights, in any scale.
    tolerance : float, optional
        In posterior sds, for an approximation. Errors that are surely smaller pass, and those surely larger fail.
    var_names : dict, optional
        Your variable for each of the reference's names. An estimator's ``weights`` may map to a list, stacked in the
        order of the columns.
    predictive, X : optional, for an estimator
        Draws of new observations at the rows of X, one for each posterior draw: an array of shape
        (chain, draw, rows), or the name of a variable in the ``posterior_predictive`` group.
    """
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= tolerance < np.inf):
        raise ValueError(f"tolerance must be a number of posterior sds, such as 0.1, but it is {tolerance!r}.")
    if isinstance(reference, BayesianRegressor | TableRegressor):
        return _of_estimator(draws, reference, dict(var_names or {}), weights, tolerance, predictive, X)

    from ..any_model.twin import ModelTwin, target_of  # These import PyMC, which is slow.
    from . import of_model

    twin = reference if isinstance(reference, ModelTwin) else None
    target = twin.target if twin else target_of(reference)
    if target is None:
        raise ValueError(
            "reference must be a pm.Model, a bambi.Model or a fitted estimator, such as an AnalyticRegressor, "
            f"not a {type(reference).__name__}."
        )
    if predictive is not None or X is not None:
        raise ValueError("predictive and X need an estimator as the reference. With a model, leave them out.")
    return of_model.check(draws, target, twin, var_names or {}, weights, tolerance)


def _of_estimator(
    draws: Any, reference: Any, mapping: dict[str, Any], weights: Any, tolerance: float | None, predictive: Any, X: Any
) -> CheckReport:
    if isinstance(reference, TableRegressor):
        if X is not None and reference.encoding_.offsets:
            raise ValueError("check_draws does not add offsets. Subtract them, and pass estimator_ and transform(X).")
        X = None if X is None else reference.transform(X)
        reference = unwrapped(reference)
    regression = reference.state_.regression
    groups = reading.groups(draws)
    if regression.model.noiseless:
        raise ValueError("The reference fits y exactly, so its posterior is a single point. Pass a known noise sd.")
    names = inference_data.variable_names(regression)
    if unknown := set(mapping) - {*names, "intercept", *regression.model.scales}:
        raise ValueError(
            f"var_names has the keys {listed(sorted(unknown))}. It maps {listed(names)} "
            "to your own names, as in {'weights': 'beta'}."
        )
    values = {
        name: _parameter(regression, name, mapping.get(name, inference_data.label(name)), groups.posterior)
        for name in names
        if name != WEIGHTS or regression.data.width
    }
    shape = next(iter(values.values())).shape[:2]
    values.setdefault(WEIGHTS, np.zeros((*shape, 0)))
    if uneven := [name for name, array in values.items() if array.shape[:2] != shape]:
        raise ValueError(f"{listed(uneven)} must have the weights' {shape[0]} chains of {shape[1]} draws.")
    centred = inference_data.centred_arrays(regression, groups.posterior)
    values |= {name: array for name, array in centred.items() if array.shape == shape}
    order = Order.of(values, weights)
    stats = {name: array for name, array in groups.sample_stats.items() if array.shape == shape}
    chains = inference_data.from_arrays(regression, order.applied(values), order.applied(stats))

    skipped = ["the density, the MAP and the reported numbers, which need the model behind the draws."]
    predicted = None
    if (predictive is None) != (X is None):
        raise ValueError("Pass predictive and X together: the draws of new observations, and the rows they are for.")
    if predictive is None:
        skipped.append("the predictive, as no predictive draws were given.")
    else:
        rows = dense(reference.new_rows(X))
        array = (
            _array(predictive, groups.posterior_predictive)
            if isinstance(predictive, str)
            else reading.checked("predictive", predictive)
        )
        if array.shape != (*shape, len(rows)):
            raise ValueError(
                f"predictive has shape {array.shape}. It must be (chain, draw, row): {(*shape, len(rows))}."
            )
        predicted = Predicted([f"row {i}" for i in range(len(rows))], rows, np.concatenate(array)[order.places.ravel()])
    solution = reference.state_.solution if reference.state_.has_twin else None
    audit = Exact(DENSITY, "summary", "residuals of the rows", regression.data.audit, 1.0)
    return judge(regression, solution, chains, Evidence([audit], [], predicted, skipped), tolerance)


def _array(name: str, variables: Mapping[str, Any], labels: Sequence[str] = ()) -> Array:
    if name not in variables:
        raise ValueError(
            f"The draws have no variable {name!r}, only {listed(variables) or 'none'}. Say which is meant in "
            "var_names, or give the reference the same model, with that scale fixed or no intercept."
        )
    return reading.checked(name, reading.aligned(variables[name], [], [labels]))


def _effects(grouping: Grouping, name: str, variables: Mapping[str, Any]) -> Array:
    """Levels that are labelled as the reference's are may come in any order."""
    array = _array(name, variables, grouping.levels)
    shape = (len(grouping.levels), len(grouping.terms))
    if np.pad(array.shape, (0, max(4 - array.ndim, 0)), constant_values=1).tolist()[2:] != list(shape):
        raise ValueError(f"{name!r} has shape {array.shape}. The reference needs (chain, draw, level, term): {shape}.")
    return array.reshape(*array.shape[:2], *shape)


def _parameter(regression: Regression, name: str, theirs: str | Sequence[str], variables: Mapping[str, Any]) -> Array:
    for grouping in regression.model.groupings:
        if name == inference_data.effect_names(grouping)[0]:
            return _effects(grouping, str(theirs), variables)
    parts = [
        _array(part, variables, regression.model.features) for part in ([theirs] if isinstance(theirs, str) else theirs)
    ]
    widths = {WEIGHTS: regression.data.width, BASELINES: len(regression.model.baselines)}
    width = widths.get(name, 1)
    if len({part.shape[:2] for part in parts}) != 1 or sum(part[0, 0].size for part in parts) != width:
        wanted = f"(chain, draw, {width}), a value per column" if name in widths else "(chain, draw)"
        shapes = ", ".join(str(part.shape) for part in parts)
        raise ValueError(f"{name} ({theirs!r}) has shape {shapes}. The reference needs {wanted}.")
    array = np.concatenate([np.atleast_3d(part) for part in parts], axis=2)
    if name in regression.model.correlations and (np.abs(array) >= 1).any():
        raise ValueError(f"{name} ({theirs!r}) has draws outside (−1, 1). Pass the correlation itself.")
    prior = regression.model.hyperpriors.get(name)
    if prior and prior.least and (array <= prior.least).any():
        raise ValueError(
            f"{name} ({theirs!r}) has draws of {prior.least:g} or less. The reference's prior is {prior!r}."
        )
    if prior and (array <= 0).any():
        raise ValueError(f"{name} ({theirs!r}) has draws that are not positive. Pass the sd itself, not its log.")
    return array
