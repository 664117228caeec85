"""Which of a table's columns a model uses, and as what."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ...analytic.interface import listed
from ...models.tabular.contents import Content, content_of, holds_numbers
from ...models.tabular.encoding import MOST_FEATURES, Encoding
from ...models.tabular.formula import Formula, target_of
from ...models.tabular.notation import MISSING, Notation
from ...models.tabular.numbering import reason_to_leave_out
from .sources import naming
from .table import Schema, Table

_ALLOWED_NAMES = 10
"""Columns beyond the limit on predictors that may yet prove to be names, and be left out."""


class Selection(NamedTuple):
    kinds: dict[str, Content]
    """In the file's order."""
    notes: list[str]


@dataclass(frozen=True)
class _Roles:
    """What the flags say, before any cell is read."""

    columns: list[str]
    named: set[str]
    """Those that the user asked for by name, and which are therefore never left out."""
    settled: dict[str, Content]
    calculated: set[str] = field(default_factory=set)
    """Those that a formula calculates with, which are numbers or dates."""
    target: str | None = None
    """If it is one column."""


def expected_names(flags: dict[str, Any], formulas: Sequence[str | None]) -> list[str]:
    """Names that the header of a first fit's table must hold."""
    targets = [target_of(text) for text in formulas if text is not None]
    in_formulas = [name for target in targets if target for name in target.columns]
    return [name for name in (flags["target"], flags["weight"], *flags["use"], *in_formulas) if name]


def respelled(flags: dict[str, Any], table: Table) -> dict[str, Any]:
    """The flags, with columns named in the case that the first file has."""
    spelling = table.sources[0].spelling
    single = {flag: spelling(flags[flag]) for flag in ("target", "weight", "se", "by", "noise_by") if flags.get(flag)}
    repeated = {
        flag: tuple(map(spelling, flags.get(flag, ())))
        for flag in ("use", "drop", "categorical", "unpenalized", "as_written", "contrast")
    }
    baselines = {spelling(name): level for name, level in flags["baseline"].items()}
    return flags | single | repeated | {"baseline": baselines}


def _roles(table: Table, flags: dict[str, Any], text: str | None) -> _Roles:
    if flags["target"] is None and text is None:
        raise ValueError(
            f"Say what to predict, with --target COLUMN or --formula. The columns are {listed(table.names, 30)}."
        )
    if flags["target"] is not None and text is not None and target_of(text):
        raise ValueError("The formula already names the target, on the left of '~'. Remove --target.")
    numeric = [name for name in (flags["target"], flags["weight"]) if name is not None]
    table.places([*numeric, *flags["use"], *flags["categorical"], *(set(flags["drop"]) - set(table.names))])
    if len(set(numeric)) < len(numeric) or set(numeric) & {*flags["drop"], *flags["categorical"]}:
        raise ValueError(
            "The target and the weight must be two numeric columns. Do not also drop them or make them categories."
        )
    settled = dict.fromkeys(flags["categorical"], Content.CATEGORY) | dict.fromkeys(numeric, Content.NUMBER)
    others = [name for name in table.names if name not in (*numeric, *flags["drop"])]
    if text is None:
        predictors = [name for name in others if name in flags["use"]] if flags["use"] else others
        if flags["noise_by"] not in (None, *predictors):
            table.places([flags["noise_by"]])
            raise ValueError("--noise-by names a column that is no predictor. Make it one, or write a --formula.")
        return _Roles([*numeric, *predictors], {*flags["use"], flags["noise_by"]} - {None}, settled, set(), numeric[0])
    if flags["use"]:
        raise ValueError("--use cannot go with --formula. Name the predictors in the formula.")

    formula = Formula.parse(text, others, removable=table.names)
    named = set(Formula.parse(text, others, dot=[], removable=table.names).columns)
    in_c = {name for item in formula.expressions if item.function == "C" for name in item.columns}
    outside_c = [item for item in formula.expressions if item.function != "C"]
    only_in_c = in_c - {name for item in outside_c for name in item.number_columns}
    calculated = {name for item in outside_c if not item.is_column for name in item.number_columns}
    settled = {name: kind for name, kind in settled.items() if name not in calculated}
    settled |= dict.fromkeys(only_in_c, Content.CATEGORY)
    in_terms = {name for item in formula.expressions for name in item.columns}
    labels = [*formula.grouping_columns, *(formula.serial.columns[1:] if formula.serial else ())]
    if (noise_by := flags["noise_by"]) is not None:
        if noise_by not in others:
            table.places([noise_by])
            raise ValueError("--noise-by names the target, the weight or a dropped column. Name a category.")
        labels.append(noise_by)
    settled |= {name: Content.GROUPING for name in labels if name not in in_terms}
    if formula.serial:  # Its time may be a category or a grouping too, which any number or date can be.
        settled.pop(formula.serial.arguments["time"].label, None)
    settled |= {name: Content.DATE for item in formula.expressions for name in item.date_columns}
    settled |= dict.fromkeys(formula.target.columns if formula.target else (), Content.NUMBER)
    target = flags["target"] or (formula.target.label if formula.target and formula.target.is_column else None)
    return _Roles(list(dict.fromkeys([*numeric, *formula.columns, *labels])), named, settled, calculated, target)


def choose(table: Table, flags: dict[str, Any], formula: str | None) -> Selection:
    """For a first fit, from the flags and the look of the first rows."""
    roles = _roles(table, flags, formula)
    if len(roles.columns) > MOST_FEATURES + _ALLOWED_NAMES:
        raise ValueError(
            f"There are {len(roles.columns):,} columns to fit, and the limit is {MOST_FEATURES:,}. "
            "Choose some with --use."
        )
    table.places(roles.columns)  # A wrong name is the likelier cause of anything that reading would find.
    first_chunk = table.first_chunk  # Reading it shows which columns are usable.
    places = table.usable_places(roles.columns)
    source = table.sources[0]
    predictors = sum(roles.settled.get(name) != Content.NUMBER for name in places)
    kinds = {}
    left_out: dict[str, list[str]] = {}
    for name in sorted(places, key=places.__getitem__):
        column = first_chunk[places[name]].rename(name)
        with naming(source.path):
            kind = roles.settled.get(name) or content_of(column, source.notation)
        if name in roles.calculated and kind != Content.DATE:
            kind = Content.NUMBER
        if name == roles.target and _holds_labels(column, source.notation, flags["likelihood"]):
            kind = Content.CATEGORY
        reason = None
        if name not in roles.named and name not in roles.settled and name not in table.as_written:
            if name in source.indexes:
                reason = "the file's index"
            elif column.isna().all():
                reason = f"empty in the first {len(column):,} rows"
            else:
                reason = reason_to_leave_out(column, kind, source.notation, places[name] == 0 and predictors > 1)
        if reason:
            left_out.setdefault(reason, []).append(name)
        else:
            kinds[name] = kind

    notes = [f"Left out {listed(names)}: {reason}." for reason, names in left_out.items()]
    if not roles.named:
        notes += _about_unnamed(table)
    if numbered := [name for name, kind in kinds.items() if kind == Content.NUMBERED_CATEGORY]:
        notes.append(f"Read {listed(numbered)} as categories. For one slope, write bare numbers in the cells.")
    return Selection(kinds, notes)


def _holds_labels(target: pd.Series, notation: Notation, likelihoods: Any) -> bool:
    """Whether a binomial target is written in words."""
    if holds_numbers(target):
        return False
    asked = [likelihoods] if isinstance(likelihoods, str) else likelihoods
    is_binomial = "binomial" in asked if asked else notation.text(target).nunique() <= 2
    return is_binomial and content_of(target, notation) in (Content.CATEGORY, Content.NUMBERED_CATEGORY)


def _about_unnamed(table: Table) -> list[str]:
    source = table.sources[0]
    filled = [j for j, name in enumerate(source.names) if not name and table.first_chunk[j].notna().any()]
    first_named = source.names.index(table.names[0])
    if inner := [j for j in filled if j > first_named]:
        raise ValueError(
            f"In {source.path}: column {inner[0] + 1} holds data but has no name. "
            "Name it, or choose the predictors with --use."
        )
    return [f"Left out the unnamed column {j + 1}, as an index." for j in filled]


def schema_for(selections: Sequence[Selection], literal: Sequence[str], se: str | None) -> Schema:
    """One reading that serves several models. ``literal`` are the categories whose cells count just as written.

    A column that one model calculates with is read for that, since ``C()`` can make categories of anything.
    """
    pairs = [pair for selection in selections for pair in selection.kinds.items()]
    dates = dict.fromkeys(name for name, kind in pairs if kind == Content.DATE)
    numbers = dict.fromkeys(name for name, kind in pairs if kind == Content.NUMBER and name not in dates)
    categories = [name for name, _ in pairs if name not in numbers and name not in dates]
    predictors = {name for name, kind in pairs if kind != Content.GROUPING}
    return Schema(
        list(numbers),
        {name: MISSING if name in literal else () for name in categories},
        list(dates),
        groupings=set(categories) - predictors,
        positive=[se] if se else [],
    )


def schema_of(encoding: Encoding, *, training: bool, copied: Sequence[str] = ()) -> Schema:
    """For later tables, from the model's encoding."""
    numbers = encoding.number_columns(training=training)
    if training and encoding.weight and encoding.weight not in numbers:
        numbers.append(encoding.weight)
    categories = {
        item.columns[0]: encoding.levels[item.label]
        for item in encoding.expressions
        if encoding.is_category(item) and item.columns[0] not in (*numbers, *encoding.dates)
    }
    if training:
        categories |= encoding.reader.pairs
    groupings: dict[str, set[str]] = {}
    for group in (*encoding.groups, *encoding.details.labelled):
        for name in group.columns:
            if name not in (*numbers, *encoding.dates, *categories):
                groupings.setdefault(name, set()).update(group.known_labels[name])
    return Schema(
        numbers,
        {**categories, **groupings},
        encoding.dates,
        encoding.reader.booleans,
        copied,
        groupings=list(groupings),
        positive=[encoding.weight] if training and encoding.weight and encoding.weight_is_se else [],
        as_written=encoding.as_written,
    )
