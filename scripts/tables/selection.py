"""Which of a table's columns a model uses, and as what."""

from typing import Any, NamedTuple

import pandas as pd

from ...analytic.interface import listed
from ...models.tabular.encoding import MOST_FEATURES, Encoding
from ...models.tabular.formula import Formula
from . import cells
from .sources import MISSING, naming
from .table import Schema, Table


class Selection(NamedTuple):
    schema: Schema
    notes: list[str]


class _Roles(NamedTuple):
    """What the flags say, before any cell is read."""

    numeric: list[str]
    """The target, the weight, and whatever a formula calculates with."""
    candidates: list[str]
    named: set[str]
    """Candidates that the user asked for by name, and which are therefore never left out."""
    categorical: set[str]


def _roles(table: Table, flags: dict[str, Any]) -> _Roles:
    text, forced = flags["formula"], set(flags["categorical"])
    if flags["target"] is None and text is None:
        raise ValueError(
            f"Say what to predict, with --target COLUMN or --formula. The columns are {listed(table.names, 30)}."
        )
    if flags["target"] is not None and "~" in (text or "").strip()[1:]:
        raise ValueError("The formula already names the target, on the left of '~'. Remove --target.")
    numeric = [name for name in (flags["target"], flags["weight"]) if name is not None]
    table.require([*numeric, *flags["use"], *forced, *(set(flags["drop"]) - set(table.names))])
    if len(set(numeric)) < len(numeric) or set(numeric) & {*flags["drop"], *forced}:
        raise ValueError(
            "The target and the weight must be two numeric columns. Do not also drop them or make them categories."
        )
    candidates = [name for name in table.names if name not in (*numeric, *flags["drop"])]
    if text is None:
        return _Roles(numeric, [n for n in candidates if n in (flags["use"] or [n])], set(flags["use"]), forced)
    if flags["use"]:
        raise ValueError("--use cannot go with --formula. Name the predictors in the formula.")
    formula = Formula.parse(text, candidates, removable=table.names)
    named = set(Formula.parse(text, candidates, dot=[], removable=table.names).columns)
    calculated = [e for e in formula.expressions if e.source != "_0" and e.function != "C"]
    numeric += [name for e in (formula.target, *calculated) if e for name in e.columns]
    forced |= {e.columns[0] for e in formula.expressions if e.function == "C"}
    return _Roles(numeric, [name for name in formula.columns if name not in numeric], named, forced)


def choose(table: Table, flags: dict[str, Any]) -> Selection:
    """For a first fit, from the flags and the look of the first rows."""
    roles, source = _roles(table, flags), table.sources[0]
    if len(roles.candidates) > MOST_FEATURES + 10:  # A few may yet prove to be names.
        raise ValueError(
            f"There are {len(roles.candidates):,} predictors, and the limit is {MOST_FEATURES:,}. "
            "Choose some with --use."
        )
    table.require(roles.candidates)
    raw, notes = table.first_chunk(), [note for source in table.sources for note in source.notes]
    place = {name: j for j, name in enumerate(source.names)}
    kinds = {
        name: cells.CATEGORY
        if name in roles.categorical
        else cells.kind_of(raw[place[name]].rename(name), table.dialect, wanted=name in roles.named)
        for name in roles.candidates
    }
    reasons = {
        cells.EMPTY: f"empty in the first {len(raw):,} rows",
        cells.NAMES: "a different name or number in nearly every row is not a predictor",
    }
    for reason, text in reasons.items():
        if ignored := [name for name, kind in kinds.items() if kind == reason]:
            notes.append(f"Left out {listed(ignored)}: {text}.")
    with naming(source.path):
        notes += [] if roles.named else _unnamed(source.names, raw)

    numbers = [name for name in table.names if name in roles.numeric or kinds.get(name) == cells.NUMBER]
    categories = {
        name: MISSING if name in flags["categorical"] else () for name, kind in kinds.items() if kind == cells.CATEGORY
    }
    return Selection(Schema(numbers, categories), notes)


def _unnamed(names: list[str], raw: pd.DataFrame) -> list[str]:
    filled = [j for j, name in enumerate(names) if not name and raw[j].notna().any()]
    first = min(j for j, name in enumerate(names) if name)
    if inner := [j for j in filled if j > first]:
        raise ValueError(
            f"column {inner[0] + 1} holds data but has no name. Name it, or choose the predictors with --use"
        )
    return [f"Left out the unnamed column {j + 1}, as an index." for j in filled]


def schema_of(encoding: Encoding, *, training: bool, copied: tuple[str, ...] = ()) -> Schema:
    """For later tables, from the model's encoding."""
    numbers = [name for e in encoding.expressions if e.label not in encoding.levels for name in e.columns]
    if training:
        numbers += [*(encoding.target.columns if encoding.target else ()), *filter(None, [encoding.weight])]
    categories = {e.columns[0]: encoding.levels[e.label] for e in encoding.expressions if e.label in encoding.levels}
    return Schema(
        list(dict.fromkeys(numbers)), {name: v for name, v in categories.items() if name not in numbers}, copied
    )
