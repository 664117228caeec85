"""Learning each category's levels, and choosing its baseline."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...analytic.interface import listed
from . import categories
from .columns import Reader
from .evaluation import Evaluation
from .expression import Expression
from .formula import Block
from .training import Extent, Training

FEWEST_NAMES = 20
"""A small table can have this many true categories, with a row or two in each."""
_SHARE_OF_NAMES = 0.5
"""With more levels per row than this, the typical level has one row, which its weight merely reproduces."""


def learn_levels(
    training: Training, categorical: list[Expression], blocks: list[Block], reader: Reader
) -> tuple[dict[str, list[str]], list[str]]:
    """Each category's levels with the baseline first, and the notes on them."""
    _require_categories(training.baselines, categorical)
    reduced = {factor.expression for block in blocks for factor in block if factor.reduced}
    all_levels = {}
    notes = []
    for expression in categorical:
        cells = Evaluation(expression, training.frame, reader, {}).cells()
        levels = categories.levels_of(cells)
        filled = _filled_levels(cells, levels, training)
        if expression.is_column and _looks_like_names(filled, training):
            notes.append(
                f"{expression.label!r} has {len(filled)} categories in {len(cells):,} rows, like a column of names. "
                "Their weights can soak up the effects of the other columns. Drop it, unless you mean it to."
            )

        baseline = _asked_baseline(expression, levels, training.baselines)
        if baseline is not None:
            levels = _with_first(baseline, levels)
        if expression in reduced and filled:
            may_change = baseline is None and training.extent is Extent.ALL
            levels, baseline_notes = _checked_baseline(expression, levels, filled, may_change)
            notes += baseline_notes
        all_levels[expression.label] = levels
    return all_levels, notes


def _require_categories(baselines: Mapping[str, object], categorical: list[Expression]) -> None:
    columns = [expression.columns[0] for expression in categorical]
    if strays := [name for name in baselines if name not in columns]:
        raise ValueError(
            f"A baseline is given for {listed(strays)}, but the model's categories are "
            f"{listed(columns) or 'none'}. Remove it, or make that column a category."
        )


def _filled_levels(cells: pd.Series, levels: list[str], training: Training) -> list[str]:
    """Those that have rows."""
    all_are_filled = training.counted.all() and not isinstance(cells.dtype, pd.CategoricalDtype)
    if all_are_filled or training.extent is Extent.SAMPLE:
        return levels
    return [levels[k] for k in np.unique(categories.positions(cells[training.counted], levels))]


def _looks_like_names(filled: list[str], training: Training) -> bool:
    return len(filled) > max(FEWEST_NAMES, _SHARE_OF_NAMES * len(training.frame))


def _with_first(first: str, levels: list[str]) -> list[str]:
    return [first, *(level for level in levels if level != first)]


def _asked_baseline(expression: Expression, levels: list[str], baselines: Mapping[str, object]) -> str | None:
    """The level that the formula or the caller names, as ``levels`` spells it."""
    contrast = expression.contrast
    asked = [level for level in (contrast.baseline, baselines.get(expression.columns[0])) if level is not None]
    if not asked:
        return None
    if contrast.sums_to_zero:
        raise ValueError(f"{expression.label!r} compares each level with their mean. Remove the baseline, or Sum.")
    found = categories.positions(pd.Series(asked, dtype=object), levels)
    if (found == categories.UNSEEN).any():
        unknown = asked[int(np.argmax(found == categories.UNSEEN))]
        raise ValueError(
            f"The baseline {str(unknown)!r} is not a level of {expression.columns[0]!r}. "
            f"Use one of {listed(levels, 12)}."
        )
    if len(set(found)) > 1:
        raise ValueError(f"{expression.label!r} is given two baselines, {listed(asked)}. Remove one.")
    return str(levels[found[0]])


def _checked_baseline(
    expression: Expression, levels: list[str], filled: list[str], may_change: bool
) -> tuple[list[str], list[str]]:
    """The levels, and any note. Against a level with no rows, every effect would rest on the prior alone."""
    label = expression.label
    empty = [level for level in levels if level not in filled]
    if expression.contrast.sums_to_zero and empty:
        note = (
            f"{label!r} has no rows of {listed(empty)}, so the mean of its levels is known only from the prior. "
            "Remove the unused categories, unless later rows bring them."
        )
        return levels, [note]
    if levels[0] not in empty:
        return levels, []
    if may_change:
        note = f"The first level of {label!r}, {levels[0]!r}, has no rows, so {filled[0]!r} is the baseline."
        return _with_first(filled[0], levels), [note]
    note = (
        f"The baseline of {label!r}, {levels[0]!r}, has no rows, so effects against it are known only from the prior. "
        "Choose another, unless later rows bring it."
    )
    return levels, [note]
