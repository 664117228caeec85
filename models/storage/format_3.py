"""Format 3: the model as it was resolved, so that a later release's defaults cannot change it."""

from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import xarray as xr

from ...analytic import AnalyticRegressor, ImproperPosteriorError
from ...analytic.interface import (
    DEFAULTS,
    LIKELIHOODS,
    PRIORS,
    SCALE_PRIORS,
    Arguments,
    BayesianRegressor,
    Cells,
    Coding,
    Defaults,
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
from .container import CHAINS, SUMMARY

VERSION = 3

_REGISTRIES = {registry.what: registry for registry in (PRIORS, SCALE_PRIORS, LIKELIHOODS)}
_NUMBERS = ("count", "audit", "mean_precision", "log_precision", "has_fractions", "count_squares", "count_per_weight")
_ANALYTIC_CHAINS = 4
_ANALYTIC_DRAWS = 1000
_ANALYTIC_CELLS = 2_000_000
"""An analytic model stores so many chains of so many draws for ArviZ, but no more numbers than this."""


class UnknownFamilyError(ValueError):
    """The file is whole, but names a prior or a likelihood that has not been defined."""


# Writing


def contents(model: Any) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
    """The description and the groups."""
    estimator = unwrapped(model)
    if not isinstance(estimator, BayesianRegressor):
        raise ValueError(f"save takes one of bayestwin's estimators, not a {type(model).__name__}.")
    fitted = estimator.state_
    analytic = isinstance(estimator, AnalyticRegressor)
    parameters = estimator.get_params() | fitted.arguments.parameters
    if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
        parameters["random_state"] = fitted.settings.seed
    terms = fitted.arguments.terms
    description = {
        "estimator": "analytic" if analytic else "mcmc",
        "parameters": _encode(parameters),
        "defaults": asdict(fitted.arguments.defaults or DEFAULTS),
        "terms": asdict(replace(terms, group_scale=_encode(terms.group_scale))),
        "estimates": None,
        "features": estimator.feature_names() if hasattr(estimator, "feature_names_in_") else None,
        "settings": None if analytic else asdict(fitted.settings),
        "table": _table(model, parameters) if isinstance(model, TableRegressor) else None,
    }
    groups = {SUMMARY: _summary(fitted.data)}
    try:
        noiseless = fitted.regression.model.noiseless
    except ImproperPosteriorError:  # A partial fit that still lacks rows keeps its summary.
        return description, groups

    if fitted.estimates:
        description["estimates"] = {"scales": fitted.estimates, "notes": estimator.notes_}
    if analytic:
        groups["posterior"] = _analytic_draws(fitted)
    elif not noiseless:
        groups |= {name: fitted.record[name].to_dataset() for name in CHAINS}
    return description, groups


def _table(model: TableRegressor, parameters: dict[str, Any]) -> dict[str, Any]:
    template = None
    if model.estimator is not None:
        given = model.estimator.get_params()
        template = _encode(
            {name: value if name == "random_state" else given[name] for name, value in parameters.items()}
        )
    encoding = model.encoding_.to_json()
    return {"formula": model.formula, "degree": model.degree, "encoding": encoding, "parameters": template}


def _summary(data: Summary) -> xr.Dataset:
    arrays: dict[str, Any] = {"origin": ("column", data.origin), "factor": (("row", "one_and_column"), data.factor)}
    if data.cells is not None:
        arrays["cell_levels"] = (("cell_row", "grouping"), data.cells.levels)
        arrays["cell_values"] = (("cell_row", "cell_column"), data.cells.values)
    if data.rows is not None:
        for name, values in data.rows._asdict().items():
            if values is not None:
                arrays[f"kept_{name}"] = (("kept_row", "kept_column")[: values.ndim], values)
    return xr.Dataset({**arrays, **{name: float(getattr(data, name)) for name in _NUMBERS}})


def _analytic_draws(fitted: State) -> xr.Dataset:
    affordable = _ANALYTIC_CELLS // (_ANALYTIC_CHAINS * (fitted.regression.size + fitted.stated.effect_count))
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


def read(description: dict[str, Any], tree: xr.DataTree) -> Any:
    kind: Any = AnalyticRegressor
    if description["estimator"] != "analytic":
        from ..estimator import MCMCRegressor as kind
    estimator = kind(**_decode(description["parameters"]))
    if isinstance(estimator.prior, str):
        _family("prior", estimator.prior)
    terms = _terms(description["terms"])
    arguments = Arguments(**estimator.arguments().parameters, terms=terms, defaults=Defaults(**description["defaults"]))

    data = _stored_summary(tree[SUMMARY].to_dataset(), terms)
    fitted = estimator.restore(data, arguments, description["features"]).state_
    if estimates := description["estimates"]:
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
    model.estimator_ = estimator
    return model


def _terms(stored: dict[str, Any]) -> Terms:
    groupings = tuple(
        Grouping(grouping["name"], tuple(map(tuple, grouping["sets"])), tuple(grouping["levels"]))
        for grouping in stored["groupings"]
    )
    codings = tuple(Coding(tuple(coding["features"]), coding["columns"]) for coding in stored["codings"])
    return Terms(stored["lower"], stored["smooths"], groupings, _decode(stored["group_scale"]), codings)


def _stored_summary(stored: xr.Dataset, terms: Terms) -> Summary:
    numbers: dict[str, Any] = {name: float(stored[name]) for name in _NUMBERS}
    numbers["has_fractions"] = bool(numbers["has_fractions"])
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
