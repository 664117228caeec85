"""Format 1, which stored only the arguments. Whatever they left open keeps the meaning that it had then, for good."""

from typing import Any

import xarray as xr

from ..tabular.format_1 import upgraded as upgraded_encoding
from . import format_2
from .container import SUMMARY

_DEFAULTS = {
    "relative_when_learned": True,
    "standardised_when_learned": True,
    "signal_to_noise": 1.0,
    "scale_log_sd": 2.0,
    "noise_floor": 1e-12,
    "group_ratio": None,
    "group_log_sd": None,
    "lkj_shape": None,
    "included_columns": 1.0,
    "large_weights": 5.0,
    "global_log_sd": 1.0,
    "student_df": 4.0,
    "df_shape": 2.0,
    "df_rate": 0.1,
}
_TERMS: dict[str, Any] = {"lower": {}, "smooths": {}, "groupings": [], "group_scale": None}
"""The prior lay on each product and power as it stood, and there were no group effects or smooths."""
_WEIGHT_PRIORS = {"Gaussian": "gaussian", "Laplace": "laplace", "Flat": "flat"}


def upgraded(description: dict[str, Any], tree: xr.DataTree) -> dict[str, Any]:
    restated: dict[str, Any] = description | {
        "parameters": _parameters(description["parameters"]),
        "defaults": _DEFAULTS,
        "terms": _TERMS,
        "estimates": None,
    }
    if table := description["table"]:
        template = None if table["parameters"] is None else _parameters(table["parameters"])
        restated["table"] = table | {"parameters": template, "encoding": upgraded_encoding(table["encoding"])}
    tree[SUMMARY] = tree[SUMMARY].to_dataset().assign(mean_precision=1.0, log_precision=0.0, has_fractions=0.0)
    return format_2.upgraded(restated, tree)


def _parameters(stored: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "dict", "fields": _renamed(stored)["fields"] | {"likelihood": "normal", "weight_kind": "counts"}}


def _renamed(value: Any) -> Any:
    """Priors went by the names of their classes."""
    if not isinstance(value, dict) or value["kind"] == "tuple":
        return value
    kind = value["kind"]
    fields = {key: _renamed(item) for key, item in value["fields"].items()}
    if kind == "dict":
        return {"kind": kind, "fields": fields}
    if kind in _WEIGHT_PRIORS:
        return {"kind": "prior", "name": _WEIGHT_PRIORS[kind], "fields": fields}
    return {"kind": "scale prior", "name": kind, "fields": fields}
