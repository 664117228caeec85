"""Format 2, as format 3 states it. The priors that its release knew keep the meaning that they had then, for good."""

from typing import Any

import numpy as np
import xarray as xr

from ..tabular.format_2 import upgraded as upgraded_encoding
from .container import SUMMARY

_LATER_DEFAULTS = {
    "weak_scale": None,
    "rows_per_column": None,
    "centred_slopes": False,
    "geometric_mean_weight": False,
    **dict.fromkeys(["added_trials", "count_shape", "count_shape_log_sd", "level_log_sd", "serial_sd"]),
}


def upgraded(description: dict[str, Any], tree: xr.DataTree) -> dict[str, Any]:
    restated = description | {"defaults": description["defaults"] | _LATER_DEFAULTS, "terms": _terms(description)}
    if table := description["table"]:
        restated["table"] = table | {"encoding": upgraded_encoding(table["encoding"])}
    tree[SUMMARY] = tree[SUMMARY].to_dataset().assign(count_squares=np.nan, count_per_weight=1.0, hides_rows=0.0)
    return restated


def _terms(description: dict[str, Any]) -> dict[str, Any]:
    """Every prior lay on the differences from a category's baseline, and a spike on each product as it stood."""
    prior = description["parameters"]["fields"]["prior"]
    name = prior if isinstance(prior, str) else prior["name"]
    terms: dict[str, Any] = description["terms"] | {"codings": []}
    return terms | {"lower": {}} if name == "spike-and-slab" else terms
