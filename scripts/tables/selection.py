"""Which of a table's columns a model uses, and as what."""

from typing import Any, NamedTuple

import pandas as pd

from ...analytic.errors import listed
from ...models.tabular.encoding import MOST_FEATURES, Encoding
from ...models.tabular.formula import Formula
from . import cells
from .sources import MISSING, naming
from .table import Schema, Table


class Selection(NamedTuple):
    schema: Schema
    notes: list[str]


def choose(table: Table, flags: dict[str, Any]) -> Selection:
    """For a first fit, from the flags and the look of the first rows."""
    target, weight, forced = flags["target"], flags["weight"], set(flags["categorical"])
    if target is None and flags["formula"] is None:
        raise ValueError(
            f"Say what to predict, with --target COLUMN or --formula. The columns are {listed(table.names, 30)}."
        )
    if target is not None and "~" in (flags["formula"] or "").strip()[1:]:
        raise ValueError("The formula already names the target, on the left of '~'. Remove --target.")
    special = [name for name in (target, weight) if name is not None]
    table.require([*special, *flags["use"], *forced, *(set(flags["drop"]) - set(table.names))])
    if len(set(special)) < len(special) or set(special) & {*flags["drop"], *forced}:
        raise ValueError(
            "The target and the weight must be two numeric columns. Do not also drop them or make them categories."
        )
    candidates = [
        name for name in table.names if name not in (*special, *flags["drop"]) and name in (flags["use"] or [name])
    ]
    if flags["formula"] is None and len(candidates) > MOST_FEATURES + 10:
        raise ValueError(
            f"There are {len(candidates):,} predictors, and the limit is {MOST_FEATURES:,}. Choose some with --use."
        )

    source, raw, notes = (table.sources[0], table.first_chunk(), [note for s in table.sources for note in s.notes])
    place = {name: j for j, name in enumerate(source.names)}

    wanted = set(flags["use"])
    if flags["formula"] is not None:
        if flags["use"]:
            raise ValueError("--use cannot go with --formula. Name the predictors in the formula.")
        wanted = set(Formula.parse(flags["formula"], candidates, dot=[]).columns)
        formula = Formula.parse(flags["formula"], candidates)
        candidates = [name for name in candidates if name in formula.columns]
        special += [name for e in [formula.target] if e for name in e.columns]
        special += [name for e in formula.expressions if e.source != "_0" and e.function != "C" for name in e.columns]
        forced |= {e.columns[0] for e in formula.expressions if e.function == "C"} - set(special)
    table.require(candidates)
    if empty := [name for name in candidates if name not in (*special, *wanted) and raw[place[name]].isna().all()]:
        notes.append(f"Left out {listed(empty)}: empty in the first {len(raw):,} rows.")
        candidates = [name for name in candidates if name not in empty]
    kinds = {
        name: cells.CATEGORY if name in forced else cells.kind_of(raw[place[name]].rename(name), table.dialect)
        for name in candidates
        if name not in special
    }
    if ignored := [name for name, kind in kinds.items() if kind == cells.NAMES and name not in wanted]:
        notes.append(f"Left out {listed(ignored)}: a different name or number in nearly every row is not a predictor.")
    for name in wanted & {name for name, kind in kinds.items() if kind == cells.NAMES}:
        kinds[name] = cells.CATEGORY if len(cells.parsed(raw[place[name]], table.dialect)[1]) else cells.NUMBER
    with naming(source.path):
        notes += [] if wanted else _unnamed(source.names, raw)

    numbers = [name for name in table.names if name in special or kinds.get(name) == cells.NUMBER]
    categories = {
        name: MISSING if name in flags["categorical"] else () for name, kind in kinds.items() if kind == cells.CATEGORY
    }
    return Selection(Schema(numbers, categories), notes)


def _unnamed(names: list[str], raw: pd.DataFrame) -> list[str]:
    filled = [j for j, name in enumerate(names) if not name and raw[j].notna().any()]
    first = min(j for j, name in enumerate(names) if name)
    if inner := [j for j in filled if j > first and not raw[j].is_unique]:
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
