"""Categories: their levels, the level of each cell, and the columns that code them."""

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from .functions import Contrast

MOST_CATEGORIES = 500
UNSEEN = -1
"""The position of a cell that is missing, or is none of the levels."""

_SPELLINGS = [("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"), ("0.0", "1.0")]
"""The ways to write a boolean."""


def labels(column: pd.Series) -> pd.Series:
    """A category's cells as text, so that 3, 3.0 and " 3" are one level, as are two encodings of an accent."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if pd.api.types.is_float_dtype(column):
        column = column.map("{:.15g}".format)
    return column.astype("str").str.strip().str.normalize("NFC")


def truth_values(text: pd.Series) -> pd.Series:
    """1 or 0 for each spelling of a boolean, and nan for other text."""
    truths = {word: truth for spelling in _SPELLINGS for truth, word in enumerate(spelling)}
    return text.str.lower().map(truths).astype(float)


def spells_booleans(text: pd.Series) -> bool:
    """Whether all the cells are booleans of one spelling. Beside "M", "F" is none."""
    words = set(text.dropna().str.lower().unique())
    return any(words <= set(spelling) for spelling in _SPELLINGS)


def require_few_categories(name: str, count: int) -> None:
    if count > MOST_CATEGORIES:
        raise ValueError(
            f"The column {name!r} has more than the limit of {MOST_CATEGORIES} categories. Drop it, or merge rare ones."
        )


def levels_of(column: pd.Series) -> list[str]:
    """The declared categories in their order, or else the distinct values, sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        distinct = pd.Series(column.cat.categories)
    elif pd.api.types.is_numeric_dtype(column):
        distinct = pd.Series(column.unique()).sort_values()
    else:
        distinct = labels(pd.Series(column.unique())).sort_values()
    require_few_categories(str(column.name), len(distinct))
    return list(dict.fromkeys(labels(distinct)))


def positions(column: pd.Series, levels: list[str]) -> Array:
    """Of each cell among the levels, or ``UNSEEN``. Numbers and booleans also match their other spellings."""
    codes, distinct = pd.factorize(column)
    found = labels(pd.Series(distinct))
    known = pd.Series(levels, dtype="str")
    matches = pd.Index(known).get_indexer(found)
    if (matches == UNSEEN).any():
        by_number = _match(pd.to_numeric(found, errors="coerce"), pd.to_numeric(known, errors="coerce"))
        matches = np.where(matches == UNSEEN, by_number, matches)
        if spells_booleans(found) and spells_booleans(known):
            by_truth = _match(truth_values(found), truth_values(known))
            matches = np.where(matches == UNSEEN, by_truth, matches)
    # A missing cell has the code −1, which picks the entry that is appended here.
    return np.asarray(np.append(matches, UNSEEN)[codes])


def _match(found: pd.Series, known: pd.Series) -> Array:
    """The position of each found value among the known ones, where exactly one has that value."""
    unique = known.dropna().drop_duplicates(keep=False)
    position_of = dict(zip(unique, unique.index, strict=True))
    return np.asarray(found.map(position_of).fillna(UNSEEN), dtype=int)


def suffixes(levels: list[str], contrast: Contrast, reduced: bool) -> list[str]:
    """What follows the category's name in the name of each of its columns."""
    if not reduced:
        return [f"[{level}]" for level in levels]
    if contrast.sums_to_zero:
        return [f"[S.{level}]" for level in levels[:-1]]
    return [f"[T.{level}]" for level in levels[1:]]


def coded(codes: Array, count: int, contrast: Contrast, reduced: bool) -> Array:
    """The columns that ``suffixes`` names, for cells at these positions among ``count`` levels."""
    indicators = codes[:, None] == np.arange(count)
    if not reduced:
        return np.asarray(indicators, dtype=float)
    if contrast.sums_to_zero:
        return np.asarray(np.subtract(indicators[:, :-1], indicators[:, -1:], dtype=float))
    return np.asarray(indicators[:, 1:], dtype=float)
