"""Notes on a table that was read as it is written, but may not mean what it says."""

import re
from collections.abc import Iterator

import pandas as pd

from ...analytic.interface import listed
from ..text import counted
from .footer import TOTAL

_CODE = re.compile(r"-?(9+[789](\.9+)?|9\.9+|77+|88+)|-[1-9]0*")
"""What people write for a missing number: 99, −999, −99.9, −1, −200."""
_FEWEST_OTHER_VALUES = 5
"""With fewer, such as 0 and 1 beside −1, the column is a scale of its own."""
_MOST_BLAMED = 12


def blamed(gaps: pd.Series) -> str:
    """From the count of missing values by column."""
    return ", ".join(f"{name!r} ({count:,})" for name, count in gaps[gaps > 0].nlargest(_MOST_BLAMED).items())


def about_gaps(gaps: pd.Series, incomplete: int, seen: int) -> Iterator[str]:
    if incomplete:
        yield f"Dropped {counted(incomplete, 'row')} of {seen:,} for missing values in {blamed(gaps)}."
    if incomplete > seen / 2:
        worst = gaps[gaps >= gaps.max() / 2].sort_values(ascending=False, kind="stable")
        yield (
            f"Most rows are lost, mainly to {listed(worst.index)}, and the rest may not be typical. "
            "To keep more, leave such a predictor out with --drop."
        )


def about_subtotals(levels: dict[str, set[str]]) -> Iterator[str]:
    for name, known in levels.items():
        if totals := sorted(filter(TOTAL.fullmatch, known)):
            yield f"The rows with {listed(totals)} in {name!r} are fitted as data. If they are sums, remove them."


def about_codes(numbers: pd.DataFrame) -> Iterator[str]:
    columns: dict[float, list[str]] = {}
    for name, column in numbers.items():
        for extreme in (column.min(), column.max()):
            if _looks_like_a_code(extreme, column):
                columns.setdefault(extreme, []).append(str(name))
    for code, names in columns.items():
        yield (
            f"{code:.7g} is repeated in {listed(names)}, apart from the other values, and was read as a number. "
            f"If it means a missing value, pass --missing {code:.7g}"
        )


def _looks_like_a_code(extreme: float, column: pd.Series) -> bool:
    """It is repeated, and is the only negative value or lies over half the others' range away from them."""
    if not _CODE.fullmatch(f"{extreme:.7g}"):
        return False
    others = column[column != extreme]
    if len(column) - len(others) < 2 or others.nunique() < _FEWEST_OTHER_VALUES:
        return False
    gap = (others - extreme).abs().min()
    return bool(extreme < 0 <= others.min() or gap > (others.max() - others.min()) / 2)
