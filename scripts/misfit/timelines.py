"""Which row follows which in time. The columns tell that where they can, and only otherwise the rows' order."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array, spaced
from ...models.tabular.encoding import Encoding
from ...models.tabular.groups import Group

_FEWEST_TIMES = 3
"""For each unit, on average. With two, a unit's mean leaves nothing to correlate."""
_LEAST_FILLED = 0.25
"""Of a panel's cells. Sparser values can miss one another by chance."""
_EVEN = 1.2
"""The most by which a series' usual step may exceed its least, as a long month does February."""
_YEARS = (1500, 2200)
"""Even steps within these are times. Others may be ids."""
_SORTED = 0.999
_TRENDING = 0.9
"""Rank correlations with the rows' order."""
_MOST_RANKED = 2000
"""Rows, at even steps, which tell whether a column is sorted as well as all of them do."""
_FEW_STEPS = 0.05
"""A ranked list steps against its direction only where a new block starts."""
_MOST_CANDIDATES = 30
"""Columns that are tried as a panel's units and times. Those are among the most balanced."""


class Timeline(NamedTuple):
    time: str | None
    """``None`` for the rows' own order."""
    unit: tuple[str, ...]
    """The columns that name it. A single series has none."""
    times: Array
    units: Array
    """These two have a number for each row."""
    may_be_a_list: bool = False
    """Whether the times may just number the rows of a cross-section, as they were listed."""

    @property
    def order(self) -> Array:
        return np.lexsort((self.times, self.units))

    @property
    def in_words(self) -> str:
        along = f"along {self.time}" if self.time else "in the order of the rows"
        return f"within each {':'.join(self.unit)}, {along}" if self.unit else along


def of(rows: pd.DataFrame, encoding: Encoding, y: Array) -> list[Timeline]:
    """``rows`` has the file's complete columns, but for the target's."""
    times = {str(name): values for name, column in rows.items() if (values := _numbers(column)) is not None}
    dates = set(rows.select_dtypes(["datetime", "datetimetz"]))
    groupings = {group.columns: group.numbers(rows) for group in encoding.groups}
    labels: dict[tuple[str, ...], Array] = {(name,): pd.factorize(rows[name])[0] for name in _most_balanced(rows)}
    units = {name: codes for name, codes in (labels | groupings).items() if _mean_size(codes) >= _FEWEST_TIMES}
    single = np.zeros(len(rows), dtype=int)

    found = [
        Timeline(name, (), values, single, may_be_a_list=name not in dates and not _are_years(values))
        for name, values in times.items()
        if name in dates or _is_series(values)
    ]
    # Within a grouping, a date or a slope's column is a time even if each level has its own values of it.
    stated = dates | {name for group in encoding.groups for name in slope_columns(group)}
    for name, values in times.items():
        if name in stated or (name,) in labels:
            panels = (Timeline(name, unit, values, codes) for unit, codes in units.items())
            found += [panel for panel in panels if _is_panel(panel, name in stated and panel.unit in groupings)]
    if found:
        return found

    place = np.arange(len(rows), dtype=float)
    modelled = {*groupings, *(item.columns for item in encoding.expressions if encoding.is_category(item))}
    within = [
        Timeline(None, unit, place, codes, may_be_a_list=True) for unit, codes in units.items() if unit in modelled
    ]
    found = [Timeline(None, (), place, single, may_be_a_list=True), *within]
    return [] if any(_is_ranked(y, timeline) for timeline in found) else found


def is_sorted(values: Array, least: float = _SORTED) -> bool:
    """Rising or falling, by a rank correlation with their order of over ``least``."""
    values = values[spaced(len(values), _MOST_RANKED)]
    ranks = (pd.Series(signed).rank(method="first") for signed in (values, -values))
    return bool(max(np.corrcoef(each, np.arange(len(values)))[0, 1] for each in ranks) > least)


def _is_ranked(y: Array, timeline: Timeline) -> bool:
    """Whether the rows are sorted by the target within each of some blocks, and not by time."""
    order = timeline.order
    steps = np.diff(y[order])[np.diff(timeline.units[order]) == 0]
    return bool(min(np.mean(steps > 0), np.mean(steps < 0)) < _FEW_STEPS and not is_sorted(y, _TRENDING))


def _numbers(column: pd.Series) -> Array | None:
    """Dates count, and so do a category's levels if they are numbers, such as years."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return np.asarray((column - column.min()).dt.total_seconds())
    try:
        values = column.to_numpy(float)
    except (TypeError, ValueError, OverflowError):
        return None
    return np.asarray(values) if np.isfinite(values).all() else None


def slope_columns(group: Group) -> list[str]:
    return [name for block in group.blocks for factor in block for name in factor.expression.columns]


def _mean_size(codes: Array) -> float:
    return len(codes) / len(pd.unique(codes))


def _most_balanced(rows: pd.DataFrame) -> list[str]:
    counts = {str(name): np.bincount(pd.factorize(column)[0]) for name, column in rows.items()}
    imbalance = {name: each.max() / each.mean() for name, each in counts.items() if 1 < len(each) <= len(rows) / 2}
    return sorted(imbalance, key=imbalance.__getitem__)[:_MOST_CANDIDATES]


def _are_years(values: Array) -> bool:
    return bool(_YEARS[0] <= values.min() and values.max() <= _YEARS[1])


def _is_series(values: Array) -> bool:
    """Whether each row has a value of its own, at even steps, of which some may be missing."""
    steps = np.diff(np.sort(values))
    return bool(np.median(steps) < _EVEN * steps.min())


def _is_panel(timeline: Timeline, is_stated: bool) -> bool:
    """Whether a unit and a time name just one row; and, unless it is known for a time, whether the units share it."""
    cells = pd.MultiIndex.from_arrays([timeline.units, timeline.times])
    units, times = cells.levshape
    is_shared = 2 * times <= len(cells) and _LEAST_FILLED * units * times <= len(cells)
    return bool(cells.is_unique and (is_stated or is_shared))
