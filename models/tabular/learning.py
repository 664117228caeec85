"""Learning an encoding from the training rows: categories and their baselines, dates, powers and transforms."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.arrays import Array
from ...analytic.errors import listed
from . import categories, columns, dates
from .columns import Reader
from .encoding import MOST_FEATURES, Encoding
from .expression import Evaluation, Expression
from .formula import Block, Factor, Formula
from .products import find_products

_CYCLES = ("month", "weekday", "hour")


class Training(NamedTuple):
    """The complete rows, and what the caller knows about them."""

    frame: pd.DataFrame
    counted: Array
    """Whether each row's weight is above zero."""
    weight: str | None
    baselines: Mapping[str, object]
    """The level that was asked for, by column."""
    is_first_batch: bool
    """Whether later rows may bring the levels that these lack."""


def learn(training: Training, formula: Formula, degree: int | None) -> Encoding:
    """``degree`` is given for a plain list of columns, and ``None`` for a formula that was written out."""
    frame = training.frame
    categorical = [expression for expression in formula.expressions if _is_category(expression, frame)]
    is_category = set(categorical).__contains__
    numeric = [expression for expression in formula.expressions if not is_category(expression)]
    reader, date_notes = _reader(frame, numeric, categorical)

    if degree is None:
        blocks = formula.blocks(is_category)
    else:
        # Enough to be refused, without making the rest. A category of one level is a block with no columns.
        blocks = list(islice(_plain_blocks(frame, formula, categorical, reader, degree), 2 * MOST_FEATURES))
    levels, level_notes = _levels(training, categorical, blocks, reader)

    encoding = Encoding(
        blocks=blocks,
        levels=levels,
        target=formula.target,
        weight=training.weight,
        offsets=formula.offsets,
        reader=reader,
        notes=[*formula.notes, *date_notes, *level_notes],
    )
    _require_features(encoding, mean_alone=degree is None and formula.intercept and not formula.terms)
    for expression in [*numeric, formula.target]:
        if expression is not None and not expression.is_column:
            encoding.evaluation(expression, frame).values()  # Its transforms learn their constants.
    return replace(encoding, products=find_products(blocks, encoding.factor_names, is_category))


def _is_category(expression: Expression, frame: pd.DataFrame) -> bool:
    if expression.is_column:
        return columns.holds_categories(frame[expression.columns[0]])
    return expression.function == "C"


def _require_features(encoding: Encoding, mean_alone: bool) -> None:
    if not encoding.features and not mean_alone:
        raise ValueError(
            "The model has no predictors. It needs a numeric column, or a category with two levels. "
            "For the mean alone, use the formula 'y ~ 1'."
        )
    features = pd.Index(encoding.features)
    if features.has_duplicates:
        raise ValueError(f"Two terms would both be called {listed(features[features.duplicated()])}. Rename a column.")


def _reader(frame: pd.DataFrame, numeric: list[Expression], categorical: list[Expression]) -> tuple[Reader, list[str]]:
    in_calendar = [name for expression in numeric + categorical for name in expression.date_columns]
    as_numbers = dict.fromkeys(name for expression in numeric for name in expression.number_columns)
    trends = [name for name in as_numbers if name in in_calendar or dates.holds_dates(frame[name])]
    styles = {name: dates.DateStyle.learn(frame[name]) for name in dict.fromkeys(trends + in_calendar)}
    booleans = [name for name in as_numbers if columns.holds_booleans(frame[name])]

    notes = [
        f"{expression.label} is a number, so it gets one slope. For an effect of each {expression.function}, "
        f"write C({expression.label})."
        for expression in numeric
        if expression.function in _CYCLES
    ]
    if not trends:
        return Reader(styles, None, booleans), notes
    clock = dates.Clock.learn([styles[name].read(frame[name]) for name in trends])
    notes.append(f"The dates in {listed(trends)} are counted in {clock.unit} since {clock.origin}.")
    return Reader(styles, clock, booleans), notes


def _plain_blocks(
    frame: pd.DataFrame, formula: Formula, categorical: list[Expression], reader: Reader, degree: int
) -> Iterator[Block]:
    """A block for each column and each power. With no intercept, the first category keeps all its levels."""
    for expression in formula.expressions:
        if expression in categorical:
            yield (Factor(expression, reduced=formula.intercept or expression != categorical[0]),)
            continue
        yield (Factor(expression),)
        if degree > 1:
            values = Evaluation(expression, frame, reader, {}).values()[:, 0]
            for power in _powers(expression.label, values, degree):
                yield (Factor(power),)


def _powers(name: str, values: Array, degree: int) -> list[Expression]:
    """Powers from the second up, of the distance from a round number near the mean."""
    highest = min(degree, len(pd.unique(values)) - 1)  # k distinct values tell only k − 1 powers apart.
    if highest < 2:
        return []
    decimals = 1 - math.floor(math.log10(values.std(ddof=1)))  # Those that show two digits of the sd.
    centre = round(float(values.mean()), decimals)
    base = name
    if centre:
        sign = "-" if centre > 0 else "+"
        base = f"({name} {sign} {abs(centre):.15g})"
    return [Expression(f"{base}^{k}", f"(_0 - {centre!r}) ** {k}", (name,)) for k in range(2, highest + 1)]


def _levels(
    training: Training, categorical: list[Expression], blocks: list[Block], reader: Reader
) -> tuple[dict[str, list[str]], list[str]]:
    """Each category's levels with the baseline first, and the notes on baselines."""
    category_columns = [expression.columns[0] for expression in categorical]
    if strays := [name for name in training.baselines if name not in category_columns]:
        raise ValueError(
            f"A baseline is given for {listed(strays)}, but the model's categories are "
            f"{listed(category_columns) or 'none'}. Remove it, or make that column a category."
        )
    reduced = {factor.expression for block in blocks for factor in block if factor.reduced}
    all_levels = {}
    notes = []
    for expression in categorical:
        cells = Evaluation(expression, training.frame, reader, {}).cells()
        levels = categories.levels_of(cells)
        baseline = _asked_baseline(expression, levels, training.baselines)
        filled = [levels[k] for k in np.unique(categories.positions(cells[training.counted], levels))]
        if expression in reduced and filled:
            baseline, note = _settled_baseline(expression, levels, filled, baseline, training.is_first_batch)
            if note:
                notes.append(note)
        if baseline is not None:
            levels = [baseline, *(level for level in levels if level != baseline)]
        all_levels[expression.label] = levels
    return all_levels, notes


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


def _settled_baseline(
    expression: Expression, levels: list[str], filled: list[str], asked: str | None, is_first_batch: bool
) -> tuple[str | None, str | None]:
    """The baseline, and any note on it. Against a level with no rows, every effect would rest on the prior alone."""
    label = expression.label
    if expression.contrast.sums_to_zero:
        if empty := [level for level in levels if level not in filled]:
            return None, (
                f"{label!r} has no rows of {listed(empty)}, so the mean of its levels is known only from the prior. "
                "Remove the unused categories, unless later rows bring them."
            )
        return None, None
    baseline = levels[0] if asked is None else asked
    if baseline in filled:
        return baseline, None
    if asked is None and not is_first_batch:
        return filled[0], f"The first level of {label!r}, {baseline!r}, has no rows, so {filled[0]!r} is the baseline."
    return baseline, (
        f"The baseline of {label!r}, {baseline!r}, has no rows, so effects against it are known only from the prior. "
        "Choose another, unless later rows bring it."
    )
