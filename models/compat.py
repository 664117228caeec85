"""Every difference between the two supported stacks: PyMC 5 with ArviZ 0.23, and PyMC 6 with ArviZ 1."""

from importlib.metadata import version
from typing import Any

import xarray as xr

PYMC_5 = version("pymc").startswith("5.")

LOW_RANK: dict[str, Any] = {"low_rank_modified_mass_matrix": True} if PYMC_5 else {"adaptation": "low_rank"}
"""nutpie's option for low-rank adaptation."""
NUTPIE_OPTIONS = "nuts_sampler_kwargs" if PYMC_5 else "nuts"
"""The argument of ``pm.sample`` that takes such options. It adds to the dictionary that it is given."""

TREE_DEPTH_FLAGS = ("reached_max_treedepth", "maxdepth_reached")


def to_tree(result: Any) -> xr.DataTree:
    """A sampler's output, which is an InferenceData on PyMC 5, as a DataTree."""
    from arviz_base import convert_to_datatree

    tree: xr.DataTree = result if isinstance(result, xr.DataTree) else convert_to_datatree(result)
    return tree
