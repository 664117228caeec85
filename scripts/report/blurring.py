"""Means of groups of rows, which the report's figures show in the place of any row's own values."""

import numpy as np

from ...analytic.interface import Array

FEWEST_IN_GROUP = 5
FEWEST_ROWS = 3 * FEWEST_IN_GROUP
"""With fewer, there is nothing to draw."""
_MOST_GROUPS = 40


def groups(values: Array, most: int = _MOST_GROUPS) -> list[Array]:
    """The places of the rows, in groups of equal size, from the least values to the greatest."""
    return np.array_split(np.argsort(values, kind="stable"), min(most, len(values) // FEWEST_IN_GROUP))


def means(values: Array, parts: list[Array]) -> Array:
    return np.array([values[part].mean(axis=0) for part in parts])


def blurred(values: Array) -> Array:
    return means(values, groups(values))
