"""Learning how the target is written, and how its noise is arranged."""

from dataclasses import replace

import pandas as pd

from ...analytic.interface import listed
from . import categories
from .columns import Reader
from .contents import holds_numbers
from .details import TableDetails
from .formula import Formula
from .frames import place
from .groups import Group
from .steps import Steps
from .training import Training


def learn_details(training: Training, formula: Formula, reader: Reader) -> tuple[Reader, TableDetails, list[str]]:
    """With notes on what was decided."""
    target, frame, notes = formula.target, training.frame, []
    if target and target.function == "cbind":
        if training.link != "logit":
            raise ValueError(f"{target.label} counts successes and failures. Use the binomial likelihood.")
    elif target and target.is_column and training.link == "logit" and not training.has_precisions:
        name = target.label
        if pair := _pair(frame[name], training.baselines.get(name)):
            reader = replace(reader, pairs={name: pair})
            notes.append(f"{name!r} counts as 1 where it is {pair[1]!r}, and as 0 where it is {pair[0]!r}.")
        else:
            reader = replace(reader, booleans=[*reader.booleans, name])

    noise_by = Group((training.noise_by,), []) if training.noise_by else None
    details = TableDetails(training.link is not None, formula.censoring, noise_by)
    if formula.serial:
        time, unit = formula.serial.arguments["time"].label, formula.serial.arguments.get("unit")
        steps = Steps.learn(frame[time], reader)
        details = replace(details, time=time, steps=steps, unit=Group(unit.columns, []) if unit else None)
        if (length := steps.in_words(frame[time], reader)) != "1":
            notes.append(f"noise_cor is the correlation over one step of {time!r}, which is {length}.")
    return reader, details.grown(frame), notes


def _pair(column: pd.Series, baseline: object) -> list[str]:
    """The labels of 0 and 1. None are needed for those numbers; and other numbers are refused when they are fitted."""
    if holds_numbers(column) and (column.nunique() != 2 or (column.isin([0, 1]).all() and baseline is None)):
        return []
    if column.nunique() > 2:
        text = categories.labels(column)
        if len(counts := text.value_counts()) > 2:
            row = int((text == counts.index[2]).argmax())
            raise ValueError(
                f"A binomial target has two values, but {column.name!r} has {listed(counts.index[:2])}, and also "
                f"{text.iloc[row]!r} at {place(column.index, row)}. Merge or correct the others."
            )
    pair = categories.levels_of(
        column if column.nunique() == 1 else column.astype("category").cat.remove_unused_categories()
    )
    if len(pair) != 2:
        raise ValueError(f"{column.name!r} is {pair[0]!r} in every row. Add rows of its other value.")
    if categories.spells_booleans(text := pd.Series(pair)):
        pair = list(text.iloc[categories.truth_values(text).argsort()])
    if baseline is None:
        return pair
    (first,) = categories.positions(pd.Series([baseline], dtype=object), pair)
    if first == categories.UNSEEN:
        raise ValueError(f"The baseline {baseline!r} is no value of {column.name!r}. Use one of {listed(pair)}.")
    return [pair[first], pair[1 - first]]
