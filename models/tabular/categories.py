"""Categories: their levels, the level of each cell, and the columns that code them."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed
from .frames import place
from .functions import Contrast

MOST_CATEGORIES = 500
UNSEEN = -1
"""The position of a cell that is missing, or is none of the levels."""

_SPELLINGS = [("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"), ("0.0", "1.0")]
"""The ways to write a boolean."""
_IDLE_ENDING = r"^(-?\d+)\.0*$|^(\d{4}-\d\d-\d\d) 00:00:00$"
"""What the type of a column adds to a whole number or a day."""
_EXPONENT = r"-?[1-9](?:\.[0-9]+)?e\+(?:0[5-9]|1[0-5])"
"""How R writes a round number such as 100000. A code such as 1E5 or 2e10 is none."""
_LONG_FRACTION = r"-?[0-9]+\.[0-9]{9,}"
_DIGITS = 15
"""The significant digits of a float that are free of rounding error."""
_EXACT_FLOATS = 2**53
"""From here on, neighbouring whole numbers are the same float."""


def labels(column: pd.Series) -> pd.Series:
    """A category's cells as text, so that 3, 3.0 and " 3" are one level, as are two encodings of an accent."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if pd.api.types.is_float_dtype(column):
        column = column.map(_float_label)
    return column.astype("str").str.strip().str.normalize("NFC")


def _float_label(value: float) -> str:
    return f"{value:.0f}" if 10**_DIGITS <= abs(value) < _EXACT_FLOATS else f"{value:.{_DIGITS}g}"


def canonical(text: pd.Series, known: Collection[str] = ()) -> pd.Series:
    """Labels without what a program added in writing them: 3.0 is 3, 1e+05 is 100000, and 1.20000004768372 is 1.2.

    The ``known`` levels stay as they are, since a saved model may have them in any spelling.
    """
    if not text.str.contains("[.+:]").any():  # Each such spelling has one of these.
        return text
    plain = text.str.replace(_IDLE_ENDING, r"\1\2", regex=True)
    respelled = {label: _float_label(float(label)) for label in text[text.str.fullmatch(_EXPONENT)]}
    respelled |= {label: _as_float32(label) for label in text[text.str.fullmatch(_LONG_FRACTION)]}
    if respelled:
        plain = text.map(respelled).astype("str").fillna(plain)
    changed = text[plain != text]
    return plain.mask(text.isin([label for label in changed if label in known]), text)


@np.errstate(over="ignore")
def _as_float32(label: str) -> str:
    """Its shortest spelling as a float32, if it is one that was written with a float64's digits."""
    single = np.float32(label)
    is_widened = math.isclose(single, float(label), rel_tol=10.0 ** (1 - _DIGITS))
    return _float_label(float(str(single))) if is_widened else label


def require_exact(column: pd.Series) -> None:
    """Of a column whose cells are to be levels."""
    if pd.api.types.is_float_dtype(column) and (column.abs() >= _EXACT_FLOATS).any():
        raise ValueError(
            f"The column {column.name!r} holds floats too large to tell its levels apart. Read or save it as text."
        )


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
    require_exact(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        distinct = labels(pd.Series(column.cat.categories))
    else:
        distinct = in_order(labels(pd.Series(column.unique())))
    require_few_categories(str(column.name), len(distinct))
    return list(dict.fromkeys(canonical(distinct)))


def in_order(text: pd.Series) -> pd.Series:
    """Sorted: by value, if all are numbers."""
    text = text.sort_values()
    numbers = pd.to_numeric(text, errors="coerce")
    return text if numbers.isna().any() else text.iloc[np.argsort(numbers.to_numpy(), kind="stable")]


def positions(column: pd.Series, levels: list[str]) -> Array:
    """Of each cell among the levels, or ``UNSEEN``. Numbers and booleans also match their other spellings."""
    codes, distinct = pd.factorize(column)
    places = {level: position for position, level in enumerate(levels)}
    matches = np.array([places.get(str(cell), UNSEEN) for cell in distinct], dtype=int)
    if (matches == UNSEEN).any():
        matches = _by_other_spellings(pd.Series(distinct), levels)
    # A missing cell has the code −1, which picks the entry that is appended here.
    return np.asarray(np.append(matches, UNSEEN)[codes])


def known_positions(cells: pd.Series, levels: list[str]) -> Array:
    """``positions``, where each cell must be one of the levels."""
    codes = positions(cells, levels)
    if (codes != UNSEEN).all():
        return codes
    row = int(np.argmax(codes == UNSEEN))
    where = place(cells.index, row)
    if pd.isna(cells.iloc[row]):
        raise ValueError(f"The column {cells.name!r} has a missing value at {where}. Fill it in, or drop that row.")
    raise ValueError(
        f"The column {cells.name!r} has the category {labels(cells.iloc[[row]]).iloc[0]!r} at {where}, which training "
        f"never saw. Use one of {listed(levels, 12)}, or fit again on all rows."
    )


def _by_other_spellings(distinct: pd.Series, levels: list[str]) -> Array:
    found = canonical(labels(distinct), levels)
    known = pd.Series(levels, dtype="str")
    matches = pd.Index(known).get_indexer(found)
    if (matches == UNSEEN).any():
        by_number = _match(pd.to_numeric(found, errors="coerce"), pd.to_numeric(known, errors="coerce"))
        matches = np.where(matches == UNSEEN, by_number, matches)
        if spells_booleans(found) and spells_booleans(known):
            by_truth = _match(truth_values(found), truth_values(known))
            matches = np.where(matches == UNSEEN, by_truth, matches)
    return np.asarray(matches)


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
