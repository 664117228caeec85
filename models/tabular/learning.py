"""Learning an encoding from the training rows: categories, groups, dates, powers and transforms."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import pandas as pd

from ...analytic.interface import Array, listed
from . import columns, dates
from .columns import Reader
from .contents import Content
from .encoding import MOST_FEATURES, Encoding
from .evaluation import Evaluation
from .expression import Expression
from .formula import Block, Factor, Formula, GroupTerm
from .groups import Effects, Group
from .learning_details import learn_details
from .levels import learn_levels
from .products import find_products
from .training import Training

_CYCLES = ("month", "weekday", "hour")
"""Parts of a date that come round again, so that one slope seldom suits them."""


def learn(training: Training, formula: Formula, degree: int | None) -> Encoding:
    """``degree`` is given for a plain list of columns, and ``None`` for a formula that was written out."""
    frame = training.counted_rows
    categorical = [expression for expression in formula.expressions if _is_category(expression, training)]
    is_category = set(categorical).__contains__
    numeric = [expression for expression in formula.expressions if not is_category(expression)]
    _require_labels_or_numbers(numeric)
    reader, date_notes = _reader(training, formula, numeric, categorical)
    reader, details, detail_notes = learn_details(training, formula, reader)
    training = training._replace(baselines={x: y for x, y in training.baselines.items() if x not in reader.pairs})

    if degree is None:
        blocks = formula.blocks(is_category)
    else:
        # Enough to be refused, without making the rest. A category of one level is a block with no columns.
        blocks = list(islice(_plain_blocks(frame, formula, categorical, reader, degree), 2 * MOST_FEATURES))
    groups = [group.grown(training.frame) for group in _groups(formula.groups, is_category)]
    slopes = [block for group in groups for block in group.blocks]
    levels, level_notes = learn_levels(training, categorical, blocks + slopes, reader)

    encoding = Encoding(
        blocks=blocks,
        levels=levels,
        target=formula.target,
        weight=training.weight,
        offsets=formula.offsets,
        groups=groups,
        reader=reader,
        notes=[*formula.notes, *date_notes, *level_notes, *detail_notes],
        details=details,
    )
    _require_distinct_effects(encoding)
    _require_features(
        encoding, mean_alone=degree is None and (formula.intercept or bool(encoding.groups)) and not formula.terms
    )
    for expression in [*numeric, formula.target]:
        if expression is not None and not expression.is_column:
            encoding.evaluation(expression, frame).values()  # Its transforms learn their constants.
    unsmoothed = [block for block in blocks if block[0].expression.function != "s"]  # A curve has a prior of its own.
    return replace(encoding, products=find_products(unsmoothed, encoding.factor_names, is_category))


def _is_category(expression: Expression, training: Training) -> bool:
    if not expression.is_column:
        return expression.function == "C"
    name = expression.columns[0]
    columns.require_usable(training.frame[name], training.content(name))
    return training.content(name) not in (Content.NUMBER, Content.DATE)


def _require_labels_or_numbers(numeric: list[Expression]) -> None:
    compared = {name for expression in numeric for name in expression.compared_categories}
    if both := compared.intersection(name for expression in numeric for name in expression.number_columns):
        raise ValueError(
            f"The formula uses {listed(sorted(both))} as numbers, and also compares it with text. Remove the quotes."
        )


def _groups(terms: tuple[GroupTerm, ...], is_category: Callable[[Expression], bool]) -> list[Group]:
    """The terms gathered by their grouping, with a:b and b:a as one."""
    groups: dict[frozenset[str], Group] = {}
    for names, formula, correlated in terms:
        blocks = formula.blocks(is_category)
        if formula.intercept:
            blocks.insert(0, ())
        group = groups.setdefault(frozenset(names), Group(names, []))
        group.effects.append(Effects(blocks, correlated))
    return list(groups.values())


def _require_distinct_effects(encoding: Encoding) -> None:
    for grouping in encoding.groupings:
        terms = pd.Index(grouping.terms)
        if terms.has_duplicates:
            raise ValueError(
                f"The formula gives each level of {grouping.name!r} the effect {listed(terms[terms.duplicated()])} "
                "twice. Remove one. A group term has an intercept unless it starts with 0, as in (0 + x | g)."
            )
        if terms.empty:
            raise ValueError(f"The group term of {grouping.name!r} has no effects. Give it an intercept or a slope.")


def _require_features(encoding: Encoding, mean_alone: bool) -> None:
    if not encoding.features and not mean_alone:
        raise ValueError(
            "The model has no predictors. It needs a numeric column, or a category with two levels. "
            "For the mean alone, use the formula 'y ~ 1'."
        )
    features = pd.Index(encoding.matrix_names)
    if features.has_duplicates:
        raise ValueError(f"Two terms would both be called {listed(features[features.duplicated()])}. Rename a column.")


def _reader(
    training: Training, formula: Formula, numeric: list[Expression], categorical: list[Expression]
) -> tuple[Reader, list[str]]:
    frame = training.frame
    in_calendar = [name for expression in numeric + categorical for name in expression.date_columns]
    as_numbers = {name: frame[name] for expression in numeric for name in expression.number_columns}
    trends = [name for name in as_numbers if name in in_calendar or training.content(name) is Content.DATE]
    if formula.serial and training.content(time := formula.serial.arguments["time"].label) is Content.DATE:
        in_calendar.append(time)
    if formula.censoring and (event := formula.censoring.arguments.get("event")):
        as_numbers |= {name: frame[name] for name in event.columns}
    booleans = [name for name, column in as_numbers.items() if columns.holds_booleans(column)]

    notes = [
        f"{expression.label} is a number, so it gets one slope. For an effect of each {expression.function}, "
        f"write C({expression.label})."
        for expression in numeric
        if expression.function in _CYCLES
    ]
    styles = {}
    for name in dict.fromkeys(trends + in_calendar):
        styles[name], inferred = dates.DateStyle.learn(frame[name])
        notes += inferred
    if not trends:
        return Reader(styles, None, booleans), notes
    clock = dates.Clock.learn([styles[name].read(training.counted_rows[name]) for name in trends])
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
