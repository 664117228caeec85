"""The columns that a prior lies on, so that it does not depend on how the data's own are named, coded or centred.

Each function returns columns as combinations of the penalised features: w − mean = combination·v, where the prior
makes the weights v independent. models/columns.py works this out again, on purpose.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .arguments import Coding
from .arrays import EPSILON, Array, sum_of_squares
from .data.summary import Summary, triangular_factor

_NOTHING_LEFT = 1e3 * EPSILON
"""A combination with less than this share of its parts' spread is rounding."""
_COLLINEAR = 1e-7
"""Standardised columns do not tell apart weights along a direction with a smaller sd. R's lm has the same limit."""


class Columns(NamedTuple):
    names: tuple[str, ...]
    """One for each penalised feature, in their order, and then one for each baseline that has a weight of its own."""
    combination: Array | None
    """Shape (penalised features, names). ``None`` where they are the features themselves."""
    spread: Array
    """The sd of each, or its root mean square where there is no intercept."""
    mean: Array


def prior_columns(
    data: Summary,
    intercept: bool,
    features: Sequence[str],
    penalised: Array,
    codings: Sequence[Coding],
    lower: Mapping[str, Sequence[str]],
) -> Columns:
    """Give each level of a category its own column, and take out of each product the lower terms that it is made of.

    Otherwise year:g is almost 2010 times the column g, and shrinking the two alike erases the interaction.
    """
    spread = data.spread(centred=intercept)[:-1]
    if not codings and not any(lower.values()):
        return Columns(
            tuple(np.array(features)[penalised].tolist()), None, spread[penalised], data.mean[:-1][penalised]
        )

    names, owners, combination = _with_levels(features, penalised, codings)
    root = data.root(centred=intercept)[:, :-1] @ combination / np.sqrt(data.weight)
    sds = np.sqrt(sum_of_squares(root.T))
    sds[sds <= _NOTHING_LEFT * spread @ np.abs(combination)] = 0.0
    mean = data.mean[:-1] @ combination

    residuals = combination.copy()
    left_over = sds.copy()
    is_used = penalised[owners]
    for j in np.flatnonzero(is_used):
        if terms := lower.get(features[owners[j]]):
            parts = np.isin(np.array(features), terms)[owners] & (sds > 0)
            slopes = np.linalg.lstsq(root[:, parts] / sds[parts], root[:, j], _NOTHING_LEFT)[0] / sds[parts]
            residual_sd = np.sqrt(sum_of_squares(root[:, j] - root[:, parts] @ slopes))
            if residual_sd > _NOTHING_LEFT * sds[j] > 0:
                residuals[:, j] -= combination[:, parts] @ slopes
                left_over[j] = residual_sd

    residuals = residuals[np.ix_(penalised, is_used)]  # A flat weight takes up whatever is added to it.
    unchanged = np.array_equal(residuals, np.eye(len(residuals)))
    return Columns(tuple(names[is_used]), None if unchanged else residuals, left_over[is_used], mean[is_used])


def _with_levels(features: Sequence[str], penalised: Array, codings: Sequence[Coding]) -> tuple[Array, Array, Array]:
    """The columns' names, the place of a feature of the same term, and their combination of all the features."""
    place = {name: j for j, name in enumerate(features)}
    columns: list[tuple[str, int, Mapping[str, float]]] = [(name, j, {name: 1.0}) for name, j in place.items()]
    for coding in codings:
        own = [place[name] for name in coding.features]
        if penalised[own].all():
            for k, (name, parts) in enumerate(coding.columns.items()):
                if k < len(own):
                    columns[own[k]] = (name, own[k], parts)
                else:
                    columns.append((name, own[0], parts))
    names, owners, all_parts = zip(*columns, strict=True)
    combination = np.zeros((len(features), len(columns)))
    for j, parts in enumerate(all_parts):
        combination[[place[name] for name in parts], j] = list(parts.values())
    return np.array(names, dtype=object), np.array(owners), combination


def whitened(combination: Array, data: Summary, intercept: bool, penalised: Array) -> Array:
    """From standardised columns to uncorrelated ones with an sd of 1. Collinear directions stay as they are."""
    root = data.root(centred=intercept)[:, :-1][:, penalised] @ combination / np.sqrt(data.weight)
    _, sds, directions = np.linalg.svd(root, full_matrices=False)
    seen = directions[sds > _COLLINEAR]
    stretch = 1 / sds[sds > _COLLINEAR] - 1
    return np.asarray(combination + (combination @ seen.T * stretch) @ seen)


def square_root(combination: Array) -> Array:
    """The lower triangular L with L·Lᵀ = combination·combinationᵀ, which is all that a Gaussian prior depends on."""
    return np.asarray(triangular_factor(np.array(combination.T, order="F")).T)
