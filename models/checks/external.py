"""The check of anyone's draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ...analytic import AnalyticRegressor
from ...analytic.interface import BASELINES, WEIGHTS, Array, Grouping, Regression, dense, listed
from .. import compat, inference_data
from ..samplers.settings import FEWEST_DRAWS
from ..tabular.estimator import TableRegressor, unwrapped
from .draws import Predicted
from .report import DENSITY, CheckReport, exact_row
from .verdict import Evidence, judge


def check_draws(
    draws: Any,
    reference: Any,
    *,
    var_names: Mapping[str, str | Sequence[str]] | None = None,
    predictive: Any = None,
    X: Any = None,
) -> CheckReport:
    """Verify that draws from any sampler are the posterior of ``reference``.

    Parameters
    ----------
    draws : DataTree, InferenceData, or dict of arrays of shape (chain, draw, …)
        ``weights``, and ``intercept``, ``noise_sd`` and ``prior_scale`` where the reference learns them.
        For group effects and smooths, also their sds and correlations, and ``effects|g`` for each grouping g.
    reference : a fitted ``AnalyticRegressor``, or a ``TableRegressor`` around one, with the same priors and data
    var_names : dict, optional
        Your variable for each of those names. ``weights`` may map to a list, stacked in the order of the columns.
    predictive, X : optional
        Draws of new observations at the rows of X, one for each posterior draw: an array of shape
        (chain, draw, rows), or the name of a variable in the ``posterior_predictive`` group.
    """
    if isinstance(reference, TableRegressor):
        if X is not None and reference.encoding_.offsets:
            raise ValueError("check_draws does not add offsets. Subtract them, and pass estimator_ and transform(X).")
        X = None if X is None else reference.transform(X)
        reference = unwrapped(reference)
    if not isinstance(reference, AnalyticRegressor):
        raise ValueError(f"reference must be a fitted AnalyticRegressor, not a {type(reference).__name__}.")
    regression = reference.state_.regression
    groups = _groups(draws)
    if regression.model.noiseless:
        raise ValueError("The reference fits y exactly, so its posterior is a single point. Pass a known noise sd.")
    names = inference_data.variable_names(regression)
    mapping = dict(var_names or {})
    if unknown := set(mapping) - {*names, "intercept", *regression.model.scales}:
        raise ValueError(
            f"var_names has the keys {listed(sorted(unknown))}. It maps {listed(names)} "
            "to your own names, as in {'weights': 'beta'}."
        )
    values = {
        name: _parameter(regression, name, mapping.get(name, inference_data.label(name)), groups["posterior"])
        for name in names
        if name != WEIGHTS or regression.data.width
    }
    shape = next(iter(values.values())).shape[:2]
    values.setdefault(WEIGHTS, np.zeros((*shape, 0)))
    if uneven := [name for name, array in values.items() if array.shape[:2] != shape]:
        raise ValueError(f"{listed(uneven)} must have the weights' {shape[0]} chains of {shape[1]} draws.")
    centred = inference_data.centred_arrays(regression, groups["posterior"])
    values |= {name: array for name, array in centred.items() if array.shape == shape}
    chains = inference_data.from_arrays(regression, values, groups["sample_stats"])

    skipped = ["the density, the MAP and the reported numbers, which need the model behind the draws."]
    predicted = None
    if (predictive is None) != (X is None):
        raise ValueError("Pass predictive and X together: the draws of new observations, and the rows they are for.")
    if predictive is None:
        skipped.append("the predictive, as no predictive draws were given.")
    else:
        rows = dense(reference.new_rows(X))
        array = (
            _array(predictive, groups["posterior_predictive"])
            if isinstance(predictive, str)
            else _checked("predictive", predictive)
        )
        if array.shape != (*shape, len(rows)):
            raise ValueError(
                f"predictive has shape {array.shape}. It must be (chain, draw, row): {(*shape, len(rows))}."
            )
        predicted = Predicted([f"row {i}" for i in range(len(rows))], rows, array.reshape(-1, len(rows)))
    solution = reference.state_.solution if reference.state_.has_twin else None
    audit = exact_row(DENSITY, "summary", "residuals of the rows", regression.data.audit, 1.0)
    return judge(regression, solution, chains, Evidence([audit], [], predicted, skipped))


def _groups(draws: Any) -> dict[str, Any]:
    if hasattr(draws, "groups") and not isinstance(draws, xr.DataTree):
        draws = compat.to_tree(draws)
    if isinstance(draws, xr.DataTree) and "posterior" in draws.children:
        groups: dict[str, Any] = {
            name: draws[name].data_vars if name in draws.children else {}
            for name in ("posterior", "posterior_predictive")
        }
        return groups | {"sample_stats": inference_data.sample_stats(draws)}
    if not isinstance(draws, Mapping):
        raise ValueError(
            f"draws cannot be a {type(draws).__name__}. Pass a DataTree, or a dict of (chain, draw, …) arrays."
        )
    return {"posterior": draws, "posterior_predictive": draws, "sample_stats": {}}


def _array(name: str, variables: Mapping[str, Any], features: tuple[str, ...] = ()) -> Array:
    if name not in variables:
        raise ValueError(
            f"The draws have no variable {name!r}, only {listed(variables) or 'none'}. Say which is meant in "
            "var_names, or give the reference the same model, with that scale fixed or no intercept."
        )
    variable = variables[name]
    if isinstance(variable, xr.DataArray) and variable.ndim == 3:
        (label,) = (
            (set(variable.dims) - set(inference_data.SAMPLE_DIMS))
            if set(inference_data.SAMPLE_DIMS) < set(variable.dims)
            else variable.dims[-1:]
        )
        labels = [str(value) for value in variable[label].values]
        if sorted(labels) == sorted(features):
            variable = variable.isel({label: [labels.index(feature) for feature in features]})
    return _checked(name, variable)


def _checked(name: str, variable: Any) -> Array:
    if isinstance(variable, xr.DataArray) and set(inference_data.SAMPLE_DIMS) <= set(variable.dims):
        variable = variable.transpose(*inference_data.SAMPLE_DIMS, ...)
    array = np.asarray(variable, dtype=float)
    if array.ndim not in (2, 3, 4) or not array.size or array.shape[1] < FEWEST_DRAWS:
        raise ValueError(
            f"{name!r} has shape {array.shape}. It must be (chain, draw, …) with at least {FEWEST_DRAWS} draws; "
            "for a single chain, add a leading axis."
        )
    if not np.isfinite(array).all():
        chain, draw, *_ = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(
            f"{name!r} is not finite (NaN or infinity) at chain {chain}, draw {draw}. Repair the sampler's run."
        )
    return array


def _effects(grouping: Grouping, name: str, variables: Mapping[str, Any]) -> Array:
    """Levels that are labelled as the reference's are may come in any order."""
    variable = variables.get(name)
    if isinstance(variable, xr.DataArray):
        for dim in set(variable.dims) - set(inference_data.SAMPLE_DIMS):
            places = {str(value): k for k, value in enumerate(variable[dim].values)}
            if places.keys() == set(grouping.levels):
                variables = {name: variable.isel({dim: [places[level] for level in grouping.levels]})}
    array = _array(name, variables)
    shape = (len(grouping.levels), len(grouping.terms))
    if np.pad(array.shape, (0, 4 - array.ndim), constant_values=1).tolist()[2:] != list(shape):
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
