"""Notes on the rows that missing values cost."""

from collections.abc import Iterator

import pandas as pd

from ...analytic.interface import listed
from ..text import counted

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
