"""Marginal means and contrasts, from their definition: the line at rows whose levels are replaced, averaged."""

import math
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pandas as pd

from ....analytic.interface import Array, spaced
from .claims import Finding, holds
from .effects import Change, OwnEffects, counts_of, described_changes
from .held import Held
from .parameters import OTHER_PROB

_MOST_TESTED = 12
_MOST_BALANCED = 3
"""Rows of a table that are tested. Each balanced one takes a whole grid."""
_MOST_LEVELS = 30
"""With more, the table of contrasts would take longer than the rest of the check."""
_MOST_CELLS = 100
"""Of the grid of the other categories' levels, all of which the check makes for a balanced mean."""


def means(held: Held) -> Iterator[Finding]:
    return _of_a_method(held, "means")


def contrasts(held: Held) -> Iterator[Finding]:
    return _of_a_method(held, "contrasts")


def _of_a_method(held: Held, method: str) -> Iterator[Finding]:
    """For the columns with the fewest levels: one alone, balanced, and within another."""
    counts, options = counts_of(held)
    rows = held.known.given
    if options:  # The method takes no row weights, and those of a single row do not matter.
        rows, counts = rows.iloc[:1], None
    own = OwnEffects(held, rows, counts)
    sizes = {name: len(levels) for name, levels in own.settings.items()}
    if not sizes:
        return
    column, *others = sorted(sizes, key=sizes.__getitem__)
    if sizes[column] > _MOST_LEVELS:
        yield method
        return
    ways: list[tuple[str | None, bool]] = [(None, False)]
    if math.prod(sizes[name] for name in others) <= _MOST_CELLS:
        ways += [(None, True)] * bool(others)
    else:
        yield f"{method}(balanced=True)"
    ways += [(by, False) for by in others[:1] if sizes[by] * sizes[column] <= _MOST_LEVELS]
    for by, balanced in ways:
        table = getattr(held.model, method)(rows, column, by, balanced=balanced, prob=OTHER_PROB)
        yield from table_claims(f"{method}()", table, own, OTHER_PROB, column, by, method == "contrasts", balanced)


def table_claims(
    call: str,
    table: pd.DataFrame,
    own: OwnEffects,
    prob: float,
    column: str,
    by: str | None,
    is_of_pairs: bool,
    balanced: bool = False,
) -> Iterator[Finding]:
    others = [name for name in own.settings if name not in (column, by)] if balanced else []

    def mean(within: str | None, level: str) -> Change:
        fixed = {column: level} if by is None or within is None else {by: within, column: level}
        grid = product(*(own.settings[name] for name in others))
        cells: Array = np.array([own.mean_at(fixed | dict(zip(others, cell, strict=True))) for cell in grid])
        return Change(*cells.mean(axis=0))

    levels = list(own.settings[column])
    own_rows = {f"{b} - {a}": (b, a) for a, b in combinations(levels, 2)} if is_of_pairs else {x: (x,) for x in levels}
    keys = list(product([None] if by is None else own.settings[by], own_rows))
    is_labelled = list(table.index) == [label if by is None else (within, label) for within, label in keys]
    yield holds(call, "labels", is_labelled)
    estimable = np.flatnonzero(table.notna().any(axis=1))
    if not is_labelled or not len(estimable):
        return
    tested = estimable[spaced(len(estimable), min(_MOST_BALANCED if balanced else _MOST_TESTED, own.most_tested))]
    table, changes = table.iloc[tested], {}
    for within, label in (keys[place] for place in tested):
        first, *second = (mean(within, level) for level in own_rows[label])
        changes[label if by is None else f"{label} at {within}"] = first.less(second[0]) if second else first
    absent = table.filter(["effect_per_sd"] if is_of_pairs else ["effect_per_sd", "prob_included"])
    yield holds(call, "what does not exist", absent.isna().all(axis=None))
    about, line = (own.implied(changes, not is_of_pairs, of_the_line=which) for which in (False, True))
    yield from described_changes(call, table.drop(columns=absent.columns), about, line, prob)
