"""Reading draws as other samplers hand them over."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..analytic.interface import Array
from . import compat, inference_data
from .inference_data import SAMPLE_DIMS

FEWEST_DRAWS = 8
"""For R-hat a single chain is cut in two, and ArviZ needs four draws in each half."""
LOG_DENSITIES = ("lp", "logp")
"""PyMC's name for the recorded log density, and nutpie's."""


class Groups(NamedTuple):
    posterior: Mapping[str, Any]
    posterior_predictive: Mapping[str, Any]
    sample_stats: dict[str, Array]


def groups(draws: Any) -> Groups:
    """A plain mapping stands for all three, and may hold a log density."""
    if hasattr(draws, "groups") and not isinstance(draws, xr.DataTree):
        draws = compat.to_tree(draws)
    if isinstance(draws, xr.DataTree) and "posterior" in draws.children:
        found: list[Any] = [draws[name].data_vars if name in draws.children else {} for name in Groups._fields[:2]]
        return Groups(found[0], found[1], inference_data.sample_stats(draws))
    if not isinstance(draws, Mapping):
        raise ValueError(
            f"draws cannot be a {type(draws).__name__}. Pass a DataTree, or a dict of (chain, draw, …) arrays."
        )
    return Groups(draws, draws, {name: np.asarray(draws[name]) for name in LOG_DENSITIES if name in draws})


def aligned(variable: Any, dims: Sequence[Any], labels: Sequence[Sequence[Any] | None]) -> Any:
    """With its axes in the order of ``dims``, if it has those, and each in the order of the labels that it shares."""
    if not isinstance(variable, xr.DataArray):
        return variable
    if set(SAMPLE_DIMS) <= set(variable.dims):
        variable = variable.transpose(*SAMPLE_DIMS, *(dims if set(dims) <= set(variable.dims) else ()), ...)
    for dim in variable.dims[2:]:
        places = {str(value): k for k, value in enumerate(variable[dim].values)}
        own = labels[dims.index(dim)] if dim in dims else None
        for wanted in [own] if own else labels:
            if wanted and sorted(map(str, wanted)) == sorted(places) and len(places) == variable.sizes[dim]:
                variable = variable.isel({dim: [places[str(label)] for label in wanted]})
                break
    return variable


def checked(name: str, variable: Any) -> Array:
    array = np.asarray(aligned(variable, [], []), dtype=float)
    if array.ndim < 2 or not array.size or array.shape[1] < FEWEST_DRAWS:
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
