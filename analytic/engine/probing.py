"""Linear functions that stand for all those that a user may ask for, when a rule is thinned."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..data.cells import Membership
from ..regression import Functions, Regression

_NEW_LEVELS = 0.25
"""The share of the lines that are at a new level, for each grouping."""


class Probes(NamedTuple):
    functions: Functions
    held_out: Array
    """These stand for the functions that are not among the probes."""
    noise: Array | float = 0.0
    """1 where a function stands for a new observation."""


def _every_fourth(count: int) -> Array:
    return np.asarray(np.arange(count) % 4 == 0)


def _every_third(count: int) -> Array:
    return np.asarray(np.arange(count) % 3 == 1, dtype=float)


def coefficients(regression: Regression, count: int) -> Probes:
    """Up to so many coefficients, and lines through made-up rows among the data."""
    rng = np.random.default_rng(0)
    chosen = regression.coefficient_rows[rng.permutation(regression.coefficient_count)[:count]]
    X = regression.data.typical_rows(max(count - len(chosen), count // 2), rng)
    rows = np.vstack([chosen, regression.rows(X)])
    held_out = _every_fourth(len(rows))
    if len(chosen) == regression.coefficient_count:
        held_out[: len(chosen)] = False
    return Probes(Functions(rows), held_out, np.append(np.zeros(len(chosen)), _every_third(len(X))))


def effects(regression: Regression, count: int) -> Probes:
    """Single group effects, the formula's and the centred ones, with the groupings taking turns."""
    rng = np.random.default_rng(0)
    model = regression.model
    terms = []
    for matrix in model.term_matrices:
        identity = np.eye(len(matrix))
        terms.append(np.vstack([identity, matrix[(matrix != identity).any(axis=1)]]))
    sizes = [len(grouping.levels) * len(own) for grouping, own in zip(model.groupings, terms, strict=True)]
    owner = np.repeat(np.arange(len(sizes)), sizes)
    index = np.concatenate([rng.permutation(size) for size in sizes])
    turn = np.concatenate([np.arange(size) for size in sizes])
    chosen = rng.permutation(np.argsort(turn, kind="stable")[:count])

    members = []
    for k, own in enumerate(terms):
        is_own = owner[chosen] == k
        level, term = np.divmod(np.where(is_own, index[chosen], 0), len(own))
        members.append(Membership(level, is_own[:, None] * own[term]))
    functions = Functions(np.zeros((len(chosen), regression.size)), tuple(members))
    return Probes(functions, _every_fourth(len(chosen)) & (len(chosen) < len(owner)))


def lines(regression: Regression, count: int) -> Probes:
    """Lines and new observations at rows like the data's, at levels that were seen and at new ones."""
    rng = np.random.default_rng(0)
    X = regression.data.equivalent_rows().X
    X = X[rng.choice(len(X), count, replace=len(X) < count)]
    members = []
    for grouping, (level, values) in zip(regression.model.groupings, regression.members(X), strict=True):
        is_new = rng.uniform(size=count) < _NEW_LEVELS
        members.append(Membership(np.where(is_new, len(grouping.levels), level), values))
    rows = regression.rows(regression.data.typical_rows(count, rng))
    rows[::2] = regression.rows(X[::2])
    return Probes(Functions(rows, tuple(members)), _every_fourth(count), _every_third(count))
