"""Between the draws that the algebra uses and the DataTree that ArviZ reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..analytic.arrays import Array
from ..analytic.problem import Draws, Problem
from ..analytic.resolved import INTERCEPT

WEIGHTS, FEATURE = "weights", "feature"
SAMPLE_DIMS = ("chain", "draw")


class Chains(NamedTuple):
    """Draws, chain after chain, and whatever the sampler recorded about them, of shape (chain, draw)."""

    draws: Draws
    number: int
    stats: dict[str, Array]

    def split(self, series: Array) -> Array:
        """From (all draws, quantities) to ArviZ's (quantities, chain, draw)."""
        return np.ascontiguousarray(series.T).reshape(series.shape[1], self.number, -1)


def variable_names(problem: Problem) -> list[str]:
    return [WEIGHTS, *[INTERCEPT] * problem.prior.intercept, *problem.prior.hyperpriors]


def dataset(variables: Mapping[str, Array], chains: int, **coords: Any) -> xr.Dataset:
    """Arrays whose first axis runs chain after chain. A second axis is the one named in ``coords``."""
    shaped = {
        name: ((*SAMPLE_DIMS, *coords)[: values.ndim + 1], values.reshape(chains, -1, *values.shape[1:]))
        for name, values in variables.items()
    }
    draws = len(next(iter(variables.values()))) // chains
    return xr.Dataset(shaped, {"chain": np.arange(chains), "draw": np.arange(draws), **coords})


def parameters(problem: Problem, draws: Draws, chains: int) -> xr.Dataset:
    coefficients = problem.coefficients(draws.theta)
    values = {WEIGHTS: problem.weights(coefficients), INTERCEPT: coefficients[:, 0], **draws.scales}
    features = np.array(problem.prior.features, dtype=object)
    return dataset({name: values[name] for name in variable_names(problem)}, chains, feature=features)


def as_tree(problem: Problem, chains: Chains, attrs: dict[str, Any]) -> xr.DataTree:
    groups = {"posterior": parameters(problem, chains.draws, chains.number).assign_attrs(attrs)}
    if chains.stats:
        groups["sample_stats"] = dataset({name: v.ravel() for name, v in chains.stats.items()}, chains.number)
    return xr.DataTree.from_dict(groups)


def from_arrays(problem: Problem, values: Mapping[str, Array], stats: dict[str, Array]) -> Chains:
    """``values`` holds each of ``variable_names`` with shape (chain, draw, …)."""
    chains, length = values[WEIGHTS].shape[:2]
    coefficients = values[WEIGHTS].reshape(chains * length, -1)
    if problem.prior.intercept:
        coefficients = np.column_stack([values[INTERCEPT].ravel(), coefficients])
    scales = {name: np.full(chains * length, value) for name, value in problem.prior.fixed.items()}
    scales |= {name: values[name].ravel() for name in problem.prior.hyperpriors}
    return Chains(Draws(problem.theta(coefficients), **scales), chains, stats)


def sample_stats(tree: xr.DataTree) -> dict[str, Array]:
    """The recorded statistics that have one value per draw."""
    variables = tree["sample_stats"].data_vars.items() if "sample_stats" in tree.children else ()
    return {str(name): v.transpose(*SAMPLE_DIMS).values for name, v in variables if set(v.dims) == set(SAMPLE_DIMS)}


def from_tree(problem: Problem, tree: xr.DataTree) -> Chains:
    posterior = tree["posterior"].to_dataset()
    values = {name: posterior[name].transpose(*SAMPLE_DIMS, ...).values for name in variable_names(problem)}
    return from_arrays(problem, values, sample_stats(tree))
