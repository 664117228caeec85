"""From files to a fitted model, and its score on held-out rows: what ``fit``, ``update`` and ``compare`` share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...models.tabular.encoding import Encoding
from ...models.tabular.estimator import TableRegressor
from ...models.tabular.expression import Expression
from ...models.tabular.formula import Formula
from ...models.tabular.targets import log_jacobian
from ..result import HeldOut
from ..tables import selection
from ..tables.dialect import Dialect
from ..tables.sources import in_flags, naming
from ..tables.survey import Survey, survey
from ..tables.table import Schema, Table

_MEAN_ALONE = "~ 1"


class Data(NamedTuple):
    """The files of a first fit. All its formulas get the same rows."""

    found: Survey
    flags: dict[str, Any]
    """With columns named as the files name them."""
    chosen: dict[str | None, selection.Selection]
    """By formula, the columns that it may use."""

    @property
    def has_predictors(self) -> bool:
        return any(name not in (self.flags["target"], self.flags["weight"]) for name in self.found.schema.names)

    @property
    def notes(self) -> list[str]:
        notes = [*dict.fromkeys(note for choice in self.chosen.values() for note in choice.notes), *self.found.notes]
        if None in self.chosen and not self.has_predictors:
            notes.append("No column is left to predict from, so the mean alone is fitted.")
        return notes


def read(flags: dict[str, Any], formulas: Sequence[str | None]) -> Data:
    table = Table(flags["data"], Dialect.of(flags), selection.expected_names(flags, formulas))
    flags = selection.respelled(flags, table)
    chosen = {formula: selection.choose(table, flags, formula) for formula in formulas}
    schema = selection.schema_for(list(chosen.values()), flags["categorical"], flags["se"])
    return Data(survey(table, schema, flags["weight"]), flags, chosen)


def default_likelihood(data: Data) -> str:
    """Binomial for cbind(), and for a target of two values unless the formulas or the flags speak of its noise."""
    flags, sample = data.flags, data.found.sample
    formulas = [Formula.parse(text, list(sample.columns), dot=[], removable=None) for text in data.chosen if text]
    if len({item.target.label for item in formulas if item.target}) > 1:  # They transform one column.
        return "normal"
    target = next((item.target for item in formulas if item.target), None) or Expression.column(flags["target"])
    if target.function == "cbind":
        return "binomial"
    has_noise = any(flags[name] for name in ("noise", "noise_by", "df")) or flags["weight_kind"] == "precision"
    if has_noise or any(item.serial or item.censoring for item in formulas) or len(sample) <= 2:
        return "normal"
    is_binary = sample[target.label].nunique() == 2 if target.is_column else target.is_step
    return "binomial" if is_binary else "normal"


def learn(model: TableRegressor, data: Data) -> None:
    """Settle the encoding, from the sample."""
    sample = data.found.sample[list(data.chosen[model.formula].kinds)]
    if model.formula is None and not data.has_predictors:
        model.set_params(formula=_MEAN_ALONE, degree=1)
    model.set_params(
        as_written=[*data.flags["as_written"], *data.flags["categorical"]], noise_by=data.flags["noise_by"]
    )
    with in_flags():
        model.learn_encoding(sample, data.flags["target"], data.flags["weight"], baselines=data.flags["baseline"])
    model.encoding_ = replace(model.encoding_, weight_is_se=data.flags["se"] is not None)


def absorb(model: TableRegressor, found: Survey, discount: float = 1.0) -> None:
    """``discount`` is for the rows that the model had before."""
    is_update = hasattr(model, "n_samples_seen_")
    if is_update:
        model.set_params(as_written=found.table.as_written)
    for path, chunk in found.chunks("Summarising", len(model.encoding_.matrix_names)):
        with naming(path):
            rows = model.admitted_rows(chunk, None, None, is_update=is_update)
        with model.naming_rows(f"In {path}: "):
            model.estimator_.partial_fit(*rows, discount=discount)
        discount = 1.0


def has_precisions(model: TableRegressor) -> bool:
    return bool(model.estimator_.weight_kind == "precision")


def read_later(paths: Sequence[Path], dialect: Dialect, encoding: Encoding) -> Survey:
    """Further rows for a fitted model."""
    schema = selection.schema_of(encoding, training=True)
    return survey(Table(paths, dialect, schema.names), schema, encoding.weight)


def read_held_out(flags: dict[str, Any], schema: Schema, weight: str | None) -> Survey:
    """The rows of --test, which need no weights. They do need standard errors, since those are all their noise."""
    table = Table([flags["test"]], Dialect.of(flags), schema.names)
    if weight is not None and weight not in schema.positive and table.sources[0].spelling(weight) not in table.names:
        schema = replace(schema, numbers=[name for name in schema.numbers if name != weight])
        weight = None
    found = survey(table, schema, weight)
    return replace(found, notes=[f"In the test file: {note}" for note in found.notes])


def score(model: TableRegressor, found: Survey, prob: float, outcome: str | None = None) -> HeldOut:
    """The density is that of the target, or else of the ``outcome`` column that the target transforms."""
    count = log_density = covered = squared_error = 0.0
    cautions: list[str] = []
    precision = found.weight if has_precisions(model) else None
    if has_precisions(model) and model.encoding_.weight and precision is None:
        cautions.append(f"There is no column {model.encoding_.weight!r}, so each row has the weight 1.")
    for path, chunk in found.chunks("Scoring", len(model.encoding_.matrix_names)):
        with naming(path):
            y = model.target_values(chunk)
            predictive = model.as_recorded(chunk, y, precision)
            cautions += model.encoding_.cautions(chunk)
            jacobian = 0.0 if outcome is None else log_jacobian(model.encoding_, chunk, outcome)
        counts = np.ones(len(y)) if found.weight is None or precision else chunk[found.weight].to_numpy()
        count += counts.sum()
        log_density += counts @ (predictive.logpdf(y) + jacobian)
        covered += counts @ predictive.covers(y, prob)
        squared_error += counts @ (y - predictive.mean()) ** 2
    notes = [f"In the test file: {note}" for note in dict.fromkeys(cautions)]
    return HeldOut(found.rows, log_density / count, covered / count, np.sqrt(squared_error / count), notes)
