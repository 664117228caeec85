"""``fit`` and ``update``."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...analytic.distributions.frozen import interval_levels
from ...models.tabular.estimator import TableRegressor
from ...models.tabular.expression import Expression
from .. import terminal
from ..result import HeldOut, Result
from ..tables import selection
from ..tables.sources import Dialect, naming
from ..tables.survey import Survey, survey
from ..tables.table import Table
from . import flags as from_flags
from .store import store, taking_turns

_MOST_CHECKED = 20_000_000
"""Cells of the expanded table that the check may hold. Beyond that it works from the summary."""


def read(flags: dict[str, Any]) -> tuple[Survey, list[str]]:
    table = Table(flags["data"], Dialect.of(flags))
    schema, notes = selection.choose(table, flags)
    found = survey(table, schema, flags["weight"])
    return found, notes + found.notes


def train(model: TableRegressor, found: Survey, flags: dict[str, Any]) -> TableRegressor:
    model.learn_encoding(found.sample, flags["target"], flags["weight"])
    return _absorb(model, found)


def _absorb(model: TableRegressor, found: Survey) -> TableRegressor:
    for path, chunk in found.chunks("Summarising", len(model.encoding_.features)):
        with naming(path):
            rows = model.training_rows(chunk, None, None)
        model.estimator_.partial_fit(*rows)
    return model


def fit(flags: dict[str, Any]) -> int:
    _check_early(flags)
    estimator = from_flags.estimator(flags, flags["prior"], flags["method"])
    found, notes = read(flags)
    model = train(TableRegressor(estimator, flags["formula"], degree=flags["degree"]), found, flags)
    return _conclude(model, found, notes, flags, updated=False)


def update(flags: dict[str, Any]) -> int:
    _check_early(flags)
    with taking_turns(flags["model"], flags["out"]):
        return _update(flags)


def _update(flags: dict[str, Any]) -> int:
    model = from_flags.saved_model(flags["model"])
    if flags["target"] and model.encoding_.target is None:
        model.encoding_ = replace(model.encoding_, target=Expression.column(flags["target"]))
    target = model.encoding_.target
    if target is None or flags["target"] not in (None, *target.columns):
        raise ValueError(
            f"This model predicts {target.label!r}. Remove --target."
            if target
            else "This model does not name its target. Pass --target COLUMN."
        )
    if flags["seed"] is not None and "random_state" in model.estimator_.get_params():
        model.estimator_.set_params(random_state=flags["seed"])
    found = _later(model, Table(flags["data"], Dialect.of(flags)))
    return _conclude(_absorb(model, found), found, found.notes, flags, updated=True)


def _check_early(flags: dict[str, Any]) -> None:
    interval_levels(flags["prob"])
    from_flags.require_folder(flags["out"])


def _later(model: TableRegressor, table: Table) -> Survey:
    found = survey(table, selection.schema_of(model.encoding_, training=True), model.encoding_.weight)
    return replace(found, notes=[note for source in table.sources for note in source.notes] + found.notes)


def _held_out(model: TableRegressor, flags: dict[str, Any]) -> tuple[HeldOut, list[str]]:
    table = Table([flags["test"]], Dialect.of(flags))
    if model.encoding_.weight not in table.names:  # Held-out rows need no weights.
        unweighted = TableRegressor()
        unweighted.estimator_, unweighted.encoding_ = model.estimator_, replace(model.encoding_, weight=None)
        model = unweighted
    found, (lower, upper), sums = _later(model, table), interval_levels(flags["prob"]), np.zeros(4)
    for path, chunk in found.chunks("Scoring", len(model.encoding_.features)):
        with naming(path):
            X, y, counts = model.training_rows(chunk, None, None)
        predictive = model.estimator_.predictive(X)
        level = predictive.cdf(y)
        scores = [
            np.ones(len(y)),
            predictive.logpdf(y),
            (lower <= level) & (level <= upper),
            (y - predictive.mean()) ** 2,
        ]
        sums += np.array(scores) @ (np.ones(len(y)) if counts is None else counts)
    held_out = HeldOut(found.rows, sums[1] / sums[0], sums[2] / sums[0], np.sqrt(sums[3] / sums[0]))
    return held_out, [f"In the test file: {note}" for note in found.notes]


def _conclude(model: TableRegressor, found: Survey, notes: list[str], flags: dict[str, Any], updated: bool) -> int:
    held_out, test_notes = _held_out(model, flags) if flags["test"] else (None, [])
    at_hand = found.whole and not updated and found.rows * len(model.encoding_.features) <= _MOST_CHECKED
    result = Result.of(model, found.sample if at_hand else None, flags["prob"], notes + test_notes, held_out)
    # The result is worth having even if it cannot be stored, and a failure to print it must not follow a new model.
    if flags["as_json"]:
        terminal.show_json(result)
    else:
        terminal.show(result)
    if flags["out"]:
        from ...models.storage import to_bytes
        from ..report import page

        store(flags["out"], page.render(result, found, updated), to_bytes(model))
    return result.status
