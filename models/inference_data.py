"""Between the draws that the algebra uses and the DataTree that ArviZ reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..analytic.interface import BASELINES, INTERCEPT, WEIGHTS, Array, Draws, Grouping, Model, Regression, repeated

FEATURE = "feature"
BASELINE = "baseline"
SAMPLE_DIMS = ("chain", "draw")
_MOST_COPIED = 10_000_000
_SAME = 1e-7
"""Two sides that each work out the centred terms agree on a scale to this, up to 10⁸ sds from the origin."""


class Chains(NamedTuple):
    """Draws, chain after chain, and whatever the sampler recorded about them, of shape (chain, draw)."""

    draws: Draws
    number: int
    stats: dict[str, Array]

    @classmethod
    def of_gibbs(cls, draws: Draws, number: int, log_density: Array) -> "Chains":
        lp = log_density.reshape(number, -1)
        return cls(draws, number, {"lp": lp, "diverging": np.zeros(lp.shape, dtype=bool)})


def by_chain(series: Array, chains: int) -> Array:
    """From (all draws, quantities) to ArviZ's (quantities, chain, draw)."""
    return np.ascontiguousarray(series.T).reshape(series.shape[1], chains, -1)


def label(name: str) -> str:
    """A name as xarray and PyMC take it. Both read a slash as a path, so a division slash stands in."""
    return name.replace("/", "\N{DIVISION SLASH}")


def effect_names(grouping: Grouping) -> tuple[str, tuple[str, str]]:
    """The name of a grouping's variable, and of its two dims."""
    name = label(grouping.name)
    return f"effects|{name}", (f"level|{name}", f"term|{name}")


def effect_labels(grouping: Grouping, chosen: Array) -> list[str]:
    """For messages. ``chosen`` counts the effects level after level."""
    places = zip(*np.divmod(chosen, len(grouping.terms)), strict=True)
    return [f"{grouping.terms[term]}|{grouping.name}[{grouping.levels[level]}]" for level, term in places]


def variable_names(regression: Regression) -> list[str]:
    model = regression.model
    coefficients = [WEIGHTS, INTERCEPT] if model.intercept else [WEIGHTS]
    coefficients += [BASELINES] if model.baselines else []
    return [*coefficients, *model.sampled, *(effect_names(grouping)[0] for grouping in model.groupings)]


def _centred_names(regression: Regression) -> list[str]:
    """These are kept too, since far from the origin the formula's scales have too few digits to give them back."""
    model = regression.model
    return [centred for name, centred in model.centred.items() if name in model.sampled]


def centred_arrays(regression: Regression, posterior: Mapping[Any, Any]) -> dict[str, Array]:
    """Those of ``_centred_names`` that the draws have, with shape (chain, draw)."""
    found = {name: posterior.get(label(name)) for name in _centred_names(regression)}
    return {name: v.transpose(*SAMPLE_DIMS).values for name, v in found.items() if isinstance(v, xr.DataArray)}


def variables_of(regression: Regression, draws: Draws) -> dict[str, Array]:
    """Each of ``variable_names``, and of ``_centred_names``, a draw to a row."""
    model = regression.model
    coefficients = regression.coefficients(draws.theta)
    values = {WEIGHTS: regression.weights(coefficients), **model.reported(draws.scales)}
    if model.intercept:
        values[INTERCEPT] = coefficients[:, 0]
    values[BASELINES] = regression.baselines(draws.theta)
    for grouping, effects, matrix in zip(model.groupings, draws.effects, model.term_matrices, strict=True):
        values[effect_names(grouping)[0]] = effects @ matrix.T if model.bases else effects
    return {name: values[name] for name in (*variable_names(regression), *_centred_names(regression))}


def dataset(variables: Mapping[str, Array], chains: int, **coords: Any) -> xr.Dataset:
    """Arrays whose first axis runs chain after chain. Further axes are those named in ``coords``."""
    draws = len(next(iter(variables.values()))) // chains
    shaped = {
        label(name): ((*SAMPLE_DIMS, *coords)[: values.ndim + 1], values.reshape(chains, draws, *values.shape[1:]))
        for name, values in variables.items()
    }
    return xr.Dataset(shaped, {"chain": np.arange(chains), "draw": np.arange(draws), **coords})


def parameters(regression: Regression, draws: Draws, chains: int) -> xr.Dataset:
    values = variables_of(regression, draws)
    effects = {}
    if baselines := regression.model.baselines:
        coordinate = {BASELINE: np.array(baselines, dtype=object)}
        effects[BASELINES] = dataset({BASELINES: values.pop(BASELINES)}, chains, **coordinate)[BASELINES]
    for grouping in regression.model.groupings:
        name, dims = effect_names(grouping)
        coords = zip(
            dims, (np.array(labels, dtype=object) for labels in (grouping.levels, grouping.terms)), strict=True
        )
        effects[name] = dataset({name: values.pop(name)}, chains, **dict(coords))[name]
    return dataset(values, chains, feature=np.array(regression.model.features, dtype=object)).assign(effects)


def as_tree(regression: Regression, chains: Chains, attrs: dict[str, Any]) -> xr.DataTree:
    groups = {"posterior": parameters(regression, chains.draws, chains.number).assign_attrs(attrs)}
    if chains.stats:
        groups["sample_stats"] = dataset({name: v.ravel() for name, v in chains.stats.items()}, chains.number)
    return xr.DataTree.from_dict(groups)


def copied(data: xr.Dataset) -> xr.Dataset:
    """For a user, who may change it. Variables that are too large to hold twice are shared, and read-only."""

    def own(values: Array) -> Array:
        if values.size <= _MOST_COPIED:
            return values.copy()
        shared = values.view()
        shared.flags.writeable = False
        return shared

    return data.copy(deep=True, data={name: own(variable.values) for name, variable in data.data_vars.items()})


def from_arrays(regression: Regression, values: Mapping[str, Array], stats: dict[str, Array]) -> Chains:
    """``values`` holds each of ``variable_names`` with shape (chain, draw, …)."""
    chains, length = values[WEIGHTS].shape[:2]
    coefficients = values[WEIGHTS].reshape(chains * length, regression.data.width)
    if regression.model.intercept:
        coefficients = np.column_stack([values[INTERCEPT].ravel(), coefficients])
    model = regression.model
    effects = [values[effect_names(grouping)[0]] for grouping in model.groupings]
    effects = [own.reshape(chains * length, *own.shape[2:]) for own in effects]
    if model.bases:
        effects = [own @ np.linalg.inv(matrix).T for own, matrix in zip(effects, model.term_matrices, strict=True)]
    scales = _centred_scales(model, values, chains * length)
    baselines = np.concatenate(values[BASELINES]) if model.baselines else 0.0
    return Chains(Draws(regression.theta(coefficients, baselines), scales, tuple(effects)), chains, stats)


def _centred_scales(model: Model, values: Mapping[str, Array], count: int) -> dict[str, Array]:
    """The formula's scales decide. Any centred ones among the ``values`` are taken only if they come to the same."""
    given = repeated(model.fixed, count) | {name: values[name].ravel() for name in model.sampled}
    scales = dict(given)
    for basis in model.bases:
        if basis.names[0] in model.fixed:
            continue
        kept = {name: values[model.centred[name]].ravel() for name in basis.names if model.centred[name] in values}
        agree = len(kept) == len(basis.names) and all(
            np.allclose(implied, given[name], rtol=_SAME, atol=_SAME if name in model.correlations else 0.0)
            for name, implied in basis.to_formula(given | kept).items()
        )
        scales |= kept if agree else basis.from_formula(given)
    return scales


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
            values[name] = posterior[label(name)].transpose(*SAMPLE_DIMS, ...).values
    return values | centred_arrays(regression, posterior)


def pooled(values: Mapping[str, Array]) -> dict[str, Array]:
    """With the chains end to end."""
    return {name: array.reshape(array.shape[0] * array.shape[1], *array.shape[2:]) for name, array in values.items()}


def from_tree(regression: Regression, tree: xr.DataTree) -> Chains:
    return from_arrays(regression, arrays(regression, tree), sample_stats(tree))
