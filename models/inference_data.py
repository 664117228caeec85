"""Between the draws that the algebra uses and the DataTree that ArviZ reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..analytic.interface import INTERCEPT, WEIGHTS, Array, Draws, Regression, repeated

FEATURE = "feature"
SAMPLE_DIMS = ("chain", "draw")


class Chains(NamedTuple):
    """Draws, chain after chain, and whatever the sampler recorded about them, of shape (chain, draw)."""

    draws: Draws
    number: int
    stats: dict[str, Array]

    def split(self, series: Array) -> Array:
        """From (all draws, quantities) to ArviZ's (quantities, chain, draw)."""
        return np.ascontiguousarray(series.T).reshape(series.shape[1], self.number, -1)


def variable_names(regression: Regression) -> list[str]:
    coefficients = [WEIGHTS, INTERCEPT] if regression.model.intercept else [WEIGHTS]
    return [*coefficients, *regression.model.hyperpriors]


def dataset(variables: Mapping[str, Array], chains: int, **coords: Any) -> xr.Dataset:
    """Arrays whose first axis runs chain after chain. A second axis is the one named in ``coords``."""
    draws = len(next(iter(variables.values()))) // chains
    shaped = {
        name: ((*SAMPLE_DIMS, *coords)[: values.ndim + 1], values.reshape(chains, draws, *values.shape[1:]))
        for name, values in variables.items()
    }
    return xr.Dataset(shaped, {"chain": np.arange(chains), "draw": np.arange(draws), **coords})


def parameters(regression: Regression, draws: Draws, chains: int) -> xr.Dataset:
    coefficients = regression.coefficients(draws.theta)
    values = {WEIGHTS: regression.weights(coefficients), INTERCEPT: coefficients[:, 0], **draws.scales}
    features = np.array(regression.model.features, dtype=object)
    return dataset({name: values[name] for name in variable_names(regression)}, chains, feature=features)


def as_tree(regression: Regression, chains: Chains, attrs: dict[str, Any]) -> xr.DataTree:
    groups = {"posterior": parameters(regression, chains.draws, chains.number).assign_attrs(attrs)}
    if chains.stats:
        groups["sample_stats"] = dataset({name: v.ravel() for name, v in chains.stats.items()}, chains.number)
    return xr.DataTree.from_dict(groups)


def from_arrays(regression: Regression, values: Mapping[str, Array], stats: dict[str, Array]) -> Chains:
    """``values`` holds each of ``variable_names`` with shape (chain, draw, …)."""
    chains, length = values[WEIGHTS].shape[:2]
    coefficients = values[WEIGHTS].reshape(chains * length, regression.data.width)
    if regression.model.intercept:
        coefficients = np.column_stack([values[INTERCEPT].ravel(), coefficients])
    scales = repeated(regression.model.fixed, chains * length)
    scales |= {name: values[name].ravel() for name in regression.model.hyperpriors}
    return Chains(Draws(regression.theta(coefficients), scales), chains, stats)


def sample_stats(tree: xr.DataTree) -> dict[str, Array]:
    """The recorded statistics that have one value per draw."""
    variables = tree["sample_stats"].data_vars.items() if "sample_stats" in tree.children else ()
    return {str(name): v.transpose(*SAMPLE_DIMS).values for name, v in variables if set(v.dims) == set(SAMPLE_DIMS)}


def arrays(regression: Regression, tree: xr.DataTree) -> dict[str, Array]:
    """Each of ``variable_names``, with shape (chain, draw, …)."""
    posterior = tree["posterior"].to_dataset()
    # PyMC makes no variable for the weights of a model that has no columns.
    values = {WEIGHTS: np.zeros((posterior.sizes["chain"], posterior.sizes["draw"], 0))}
    for name in variable_names(regression):
        if name != WEIGHTS or regression.data.width:
            values[name] = posterior[name].transpose(*SAMPLE_DIMS, ...).values
    return values


def pooled(values: Mapping[str, Array]) -> dict[str, Array]:
    """With the chains end to end."""
    return {name: array.reshape(array.shape[0] * array.shape[1], *array.shape[2:]) for name, array in values.items()}


def from_tree(regression: Regression, tree: xr.DataTree) -> Chains:
    return from_arrays(regression, arrays(regression, tree), sample_stats(tree))
