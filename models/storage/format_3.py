"""Format 3: the model as it was resolved, so that a later release's defaults cannot change it.

The model file holds nobody's row. It has the data's summary where that is known to hide the rows. Any other summary
goes in a data file, and the model file gets the results that it then needs to stand alone.
"""

from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import xarray as xr

from ...analytic import AnalyticRegressor, ImproperPosteriorError
from ...analytic.interface import (
    AUTO,
    DEFAULTS,
    LIKELIHOODS,
    PRIORS,
    SCALE_PRIORS,
    Arguments,
    BayesianRegressor,
    Cells,
    Coding,
    Defaults,
    Details,
    Grouping,
    Rows,
    State,
    Summary,
    Terms,
)
from .. import inference_data
from ..samplers.settings import Settings
from ..tabular.encoding import Encoding
from ..tabular.estimator import TableRegressor, unwrapped
from . import container, detached
from .container import CHAINS, MEANS, SUMMARY, Contents
from .pair import Saved

VERSION = 3

_REGISTRIES = {registry.what: registry for registry in (PRIORS, SCALE_PRIORS, LIKELIHOODS)}
_NUMBERS = (
    "count",
    "audit",
    "mean_precision",
    "log_precision",
    "has_fractions",
    "count_squares",
    "count_per_weight",
    "hides_rows",
)
_ANALYTIC_CHAINS = 4
_ANALYTIC_DRAWS = 1000
_ANALYTIC_CELLS = 2_000_000
"""An analytic model stores so many chains of so many draws for ArviZ, but no more numbers than this."""
_CELLS_TO_STAND_ALONE = 10_000_000
"""Or than this, if it may have to answer from them."""


class UnknownFamilyError(ValueError):
    """The file is whole, but names a prior or a likelihood that has not been defined."""


# Writing


def packed(model: Any) -> Saved:
    estimator = unwrapped(model)
    if not isinstance(estimator, BayesianRegressor):
        raise ValueError(f"save takes one of bayestwin's estimators, not a {type(model).__name__}.")
    fitted, data = estimator.state_, estimator.state_.data
    data_file = None
    if isinstance(data, detached.Outline):
        found, groups = data.stored
    elif data.hides_rows:
        found, groups = _found(estimator)
        groups[SUMMARY] = _summary(data.about_the_mean())
    else:
        found, groups = _found(estimator)
        data_file, found["data"] = container.packed(VERSION, Contents(container.DATA, {SUMMARY: _summary(data)}))
        found["outline"] = {"spreads": detached.spreads(data), "numbers": _numbers(data)}
        if groups:
            found["results"] = detached.results(fitted) | {"scales": _scales(fitted)}
        if groups and isinstance(estimator, AnalyticRegressor):
            found["results"] |= detached.analytic_results(fitted)
            groups[MEANS] = detached.exact_means(fitted)
    model_file, _ = container.packed(VERSION, Contents(found | _stated(model, estimator), groups))
    return Saved(model_file, found["data"], data_file)


def _stated(model: Any, estimator: BayesianRegressor[Any]) -> dict[str, Any]:
    """What the model is."""
    fitted = estimator.state_
    analytic = isinstance(estimator, AnalyticRegressor)
    parameters = estimator.get_params() | fitted.arguments.parameters
    if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
        parameters["random_state"] = fitted.settings.seed
    terms = fitted.arguments.terms
    return {
        "estimator": "analytic" if analytic else "mcmc",
        "parameters": _encode(parameters),
        "defaults": asdict(fitted.arguments.defaults or DEFAULTS),
        "terms": asdict(replace(terms, group_scale=_encode(terms.group_scale))),
        "features": estimator.feature_names() if hasattr(estimator, "feature_names_in_") else None,
        "settings": None if analytic else asdict(fitted.settings),
        "table": _table(model, parameters) if isinstance(model, TableRegressor) else None,
    }


def _found(estimator: BayesianRegressor[Any]) -> Contents:
    """What fitting it gave."""
    fitted = estimator.state_
    description: dict[str, Any] = dict.fromkeys(["estimates", "data", "outline", "results"])
    groups: dict[str, xr.Dataset] = {}
    try:
        noiseless = fitted.regression.model.noiseless
    except ImproperPosteriorError:  # A partial fit that still lacks rows keeps its summary.
        return Contents(description, groups)

    if fitted.estimates:
        description["estimates"] = {"scales": fitted.estimates, "notes": estimator.notes_}
    if isinstance(estimator, AnalyticRegressor):
        groups["posterior"] = _analytic_draws(fitted)
    elif not noiseless:
        groups |= {name: fitted.record[name].to_dataset() for name in CHAINS}
    return Contents(description, groups)


def _scales(fitted: State) -> Any:
    """The values and the priors of the sds, whose defaults follow the data."""
    kinds = (float, *SCALE_PRIORS.kinds.values())
    return _encode({name: scale for name, scale in fitted.stated.scales.items() if type(scale) in kinds})


def _table(model: TableRegressor, parameters: dict[str, Any]) -> dict[str, Any]:
    template = None
    if model.estimator is not None:
        given = model.estimator.get_params()
        template = _encode(
            {name: value if name == "random_state" else given[name] for name, value in parameters.items()}
        )
    encoding = model.encoding_.to_json()
    return {"formula": model.first_fit.formula, "degree": model.degree, "encoding": encoding, "parameters": template}


def _summary(data: Summary) -> xr.Dataset:
    arrays: dict[str, Any] = {"origin": ("column", data.origin), "factor": (("row", "one_and_column"), data.factor)}
    if data.cells is not None:
        arrays["cell_levels"] = (("cell_row", "grouping"), data.cells.levels)
        arrays["cell_values"] = (("cell_row", "cell_column"), data.cells.values)
    if data.rows is not None:
        for name, values in data.rows._asdict().items():
            if values is not None:
                arrays[f"kept_{name}"] = (("kept_row", "kept_column")[: values.ndim], values)
    return xr.Dataset(arrays | _numbers(data))


def _numbers(data: Summary) -> dict[str, float]:
    return {name: float(getattr(data, name)) for name in _NUMBERS}


def _analytic_draws(fitted: State) -> xr.Dataset:
    cells = _ANALYTIC_CELLS if fitted.data.hides_rows else _CELLS_TO_STAND_ALONE
    affordable = cells // (_ANALYTIC_CHAINS * (fitted.regression.size + fitted.stated.effect_count))
    draws = fitted.draws(_ANALYTIC_CHAINS * max(1, min(_ANALYTIC_DRAWS, affordable)))
    dataset = inference_data.parameters(fitted.regression, draws, _ANALYTIC_CHAINS)
    return dataset.assign_attrs(sampler="independent analytic draws")


def _encode(value: Any) -> Any:
    """A prior or a likelihood goes by its registered name."""
    for kind, registry in _REGISTRIES.items():
        for name, family in registry.kinds.items():
            if type(value) is family:
                stated = {field.name: _encode(getattr(value, field.name)) for field in fields(value)}
                return {"kind": kind, "name": name, "fields": stated}
    if isinstance(value, dict):
        return {"kind": "dict", "fields": {key: _encode(item) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"kind": "tuple", "items": [_encode(item) for item in value]}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    return [_encode(item) for item in value]


# Reading


def read(description: dict[str, Any], tree: xr.DataTree, data: xr.DataTree | str) -> Any:
    """``data`` is the file that holds the summary, or a message about its absence."""
    kind: Any = AnalyticRegressor
    if description["estimator"] != "analytic":
        from ..estimator import MCMCRegressor as kind
    estimator = kind(**_decode(description["parameters"]))
    if isinstance(estimator.prior, str) and estimator.prior != AUTO:
        _family("prior", estimator.prior)
    terms = _terms(description["terms"])
    arguments = Arguments(**estimator.arguments().parameters, terms=terms, defaults=Defaults(**description["defaults"]))

    summary = _outline(description, tree, data) if isinstance(data, str) else _stored_summary(data[SUMMARY], terms)
    fitted = estimator.restore(summary, arguments, description["features"]).state_
    if isinstance(data, str):
        results = description["results"]
        detached.fill_in(fitted, tree, results and results | {"scales": _decode(results["scales"])})
    elif estimates := description["estimates"]:
        fitted.restore_estimates(estimates["scales"], estimates["notes"])
    if description["settings"]:
        here = fitted.settings
        fitted.settings = replace(Settings(**description["settings"]), cores=here.cores, progress=here.progress)
        if "posterior" in tree.children:
            fitted.record = xr.DataTree.from_dict({name: tree[name].to_dataset() for name in CHAINS})

    table = description["table"]
    if table is None:
        return estimator
    template = None if table["parameters"] is None else kind(**_decode(table["parameters"]))
    model = TableRegressor(template, table["formula"], degree=table["degree"])
    if terms.group_scale is not None:
        model.set_params(group_scale=terms.group_scale)
    model.encoding_ = Encoding.from_json(table["encoding"])
    if noise_by := model.encoding_.details.noise_by:
        model.set_params(noise_by=noise_by.name)
    model.estimator_ = estimator
    model.remember_first_fit(estimator, rows=0)
    return model


def _terms(stored: dict[str, Any]) -> Terms:
    groupings = tuple(
        Grouping(**grouping | {"sets": tuple(map(tuple, grouping["sets"])), "levels": tuple(grouping["levels"])})
        for grouping in stored["groupings"]
    )
    codings = tuple(Coding(tuple(coding["features"]), coding["columns"]) for coding in stored["codings"])
    details = Details(**stored.get("details", {}))
    details = replace(details, noise_levels=tuple(details.noise_levels))
    return Terms(stored["lower"], stored["smooths"], groupings, _decode(stored["group_scale"]), codings, details)


def _outline(description: dict[str, Any], tree: xr.DataTree, message: str) -> Summary:
    groups = {name: tree[name].to_dataset() for name in (*CHAINS, MEANS) if name in tree.children}
    spreads, numbers = description["outline"]["spreads"], _stored_numbers(description["outline"]["numbers"])
    return detached.Outline.of_spreads(spreads, message, Contents(description, groups), **numbers)


def _stored_numbers(stored: Any) -> dict[str, Any]:
    kinds = {field.name: bool if field.type is bool else float for field in fields(Summary)}
    return {name: kinds[name](stored[name]) for name in _NUMBERS}


def _stored_summary(stored: Any, terms: Terms) -> Summary:
    numbers = _stored_numbers(stored)
    cells = Cells(stored["cell_levels"].values, stored["cell_values"].values, terms.widths) if terms.groupings else None
    if "kept_y" in stored:
        kept: list[Any] = [
            stored[name].values if name in stored else None for name in map("kept_{}".format, Rows._fields)
        ]
        numbers["rows"] = Rows(*kept)
    return Summary(stored["origin"].values, stored["factor"].values, cells=cells, **numbers)


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["kind"] == "tuple":
        return tuple(_decode(item) for item in value["items"])
    items = {key: _decode(item) for key, item in value["fields"].items()}
    return items if value["kind"] == "dict" else _family(value["kind"], value["name"])(**items)


def _family(kind: str, name: str) -> Any:
    if name not in _REGISTRIES[kind].kinds:
        raise UnknownFamilyError(
            f"This model has the {kind} {name!r}, which bayestwin does not define. "
            "Import the module that defines it, and load the model again."
        )
    return _REGISTRIES[kind].kinds[name]
