"""``predict``."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ...analytic.interface import Array, interval_levels, listed
from ...models import files
from ...models.storage.pair import data_file
from ...models.tabular.encoding import Encoding
from ...models.tabular.estimator import TableRegressor
from .. import interrupts, terminal
from ..tables.dialect import Dialect
from ..tables.selection import schema_of
from ..tables.sources import naming
from ..tables.table import Table, pieces
from ..text import counted, printable, spreadsheet_safe
from . import ignored
from .flags import saved_model
from .store import model_file
from .training import has_precisions

_QUANTILES = ["lower", "median", "upper"]
_MOST_EXAMPLES = 5


@dataclass
class _Screen:
    """Lets through the rows that can be predicted, and remembers what there is to say about them all."""

    encoding: Encoding
    incomplete: int = 0
    with_gaps: set[str] = field(default_factory=set)
    unseen: int = 0
    new_categories: dict[str, list[str]] = field(default_factory=dict)
    """A few examples, by column."""
    in_new_levels: Counter[str] = field(default_factory=Counter)
    """Rows, by grouping."""
    new_levels: dict[str, list[str]] = field(default_factory=dict)
    """A few examples, by grouping."""
    cautions: dict[str, None] = field(default_factory=dict)

    def passing(self, rows: pd.DataFrame) -> pd.DataFrame:
        gaps = rows.isna()
        self.incomplete += int(gaps.any(axis=1).sum())
        self.with_gaps.update(gaps.columns[gaps.any()])
        rows = rows[~gaps.any(axis=1)]

        unseen = self.encoding.unseen(rows)
        self.unseen += int(unseen.any(axis=1).sum())
        for name in unseen.columns[unseen.any()]:
            _add_examples(self.new_categories.setdefault(name, []), rows.loc[unseen[name], name])
        rows = rows[~unseen.any(axis=1)]

        for group in self.encoding.groups:
            if len(new := group.new_levels(rows)):
                self.in_new_levels[group.name] += len(new)
                _add_examples(self.new_levels.setdefault(group.name, []), new)

        self.cautions |= dict.fromkeys(self.encoding.cautions(rows))
        return rows

    def notes(self) -> Iterator[str]:
        if self.incomplete:
            columns = listed(sorted(self.with_gaps))
            yield f"{counted(self.incomplete, 'row')} left blank for missing values in {columns}."
        if self.unseen:
            examples = "; ".join(f"{listed(levels)} in {name!r}" for name, levels in self.new_categories.items())
            yield f"{counted(self.unseen, 'row')} left blank for categories that the fit never saw, such as {examples}."
        for name, count in self.in_new_levels.items():
            yield (
                f"{counted(count, 'row')} predicted for a new level of {name!r}, such as "
                f"{listed(self.new_levels[name])}, from how much the known levels differ."
            )
        yield from self.cautions


def _add_examples(examples: list[str], cells: pd.Series) -> None:
    examples[:] = list(dict.fromkeys([*examples, *cells.astype("str").unique()]))[:_MOST_EXAMPLES]


class Noise(NamedTuple):
    """What the new rows' noise is."""

    included: bool = True
    column: str | None = None
    """That of their precisions or standard errors."""
    note: str | None = None

    @classmethod
    def of(cls, model: TableRegressor, table: Table) -> "Noise":
        name = model.encoding_.weight
        if gives_probabilities(model):
            return cls(False, note="each row has the posterior of its probability, and not of a single yes or no.")
        if name is None or not has_precisions(model):
            return cls()
        if any(source.spelling(name) in source.names for source in table.sources):
            return cls(column=name)
        if model.encoding_.weight_is_se:
            return cls(False, note=f"there is no column {name!r}, so each interval is for a true value, with no error.")
        return cls(note=f"there is no column {name!r}, so each row has the weight 1.")


def gives_probabilities(model: TableRegressor) -> bool:
    return bool(model.state_.stated.likelihood.title == "binomial")


def predictions(
    model: TableRegressor, rows: pd.DataFrame, levels: Array, noise: Noise, groups: bool = True
) -> pd.DataFrame:
    columns = ["mean", "sd", *_QUANTILES]
    parts = [np.zeros((0, len(columns)))]
    for piece in pieces(rows, len(model.encoding_.matrix_names)):
        predictive = model.predictive(piece, noise.included, sample_weight=noise.column, groups=groups)
        parts.append(np.column_stack([predictive.mean(), predictive.std(), *predictive.ppf(levels[:, None])]))
    result = pd.DataFrame(np.vstack(parts), rows.index, columns)
    target = model.encoding_.target
    if target and target.inverse:  # Quantiles carry over to the original units. The mean does not.
        with np.errstate(over="ignore"):
            result[[f"{name}_original_units" for name in _QUANTILES]] = target.inverse(result[_QUANTILES].to_numpy())
    return result


def _kept(chunk: pd.DataFrame, names: Sequence[str]) -> list[pd.Series]:
    headings = spreadsheet_safe(pd.Series(names, dtype="str"))
    return [spreadsheet_safe(chunk[(name,)]).rename(heading) for name, heading in zip(names, headings, strict=True)]


def _as_csv(rows: pd.DataFrame) -> bytes:
    """Arrow writes numbers ten times as fast as pandas does, with the same digits."""
    buffer = io.BytesIO()
    table = pa.Table.from_arrays([pa.array(column) for _, column in rows.items()], [""] * rows.shape[1])
    csv.write_csv(table, buffer, csv.WriteOptions(include_header=False))
    return buffer.getvalue()


def predict(flags: dict[str, Any]) -> None:
    lower, upper = interval_levels(flags["prob"])
    levels = np.array([lower, 0.5, upper])
    model = saved_model(flags["model"])
    groups = not flags["no_groups"]
    encoding = model.encoding_ if groups else model.encoding_.without_groups
    schema = schema_of(encoding, training=False, copied=list(dict.fromkeys(flags["keep"])))
    table = Table(flags["data"], Dialect.of(flags), [*schema.names, *schema.copied])
    model.set_params(as_written=table.as_written)
    first = table.sources[0]
    if absent := [
        name for group in encoding.groups for name in group.columns if first.spelling(name) not in first.names
    ]:
        raise ValueError(
            f"{first.path} has no column {listed(absent)}. Add it, with any unused label for a new level. "
            "Or pass --no-groups, for a typical level whose group effects are 0."
        )
    out = flags["out"]
    if out and out.resolve() in [
        path.resolve() for path in (*flags["data"], model_file(flags["model"]), data_file(model_file(flags["model"])))
    ]:
        raise ValueError(f"--out {out} would overwrite an input. Choose another file.")

    noise = Noise.of(model, table)
    if noise.column:
        schema = replace(schema, numbers=[*schema.numbers, noise.column], positive=[noise.column])

    screen = _Screen(encoding)
    written = 0
    with files.replacing(out) if out else terminal.output() as file:
        for path, chunk in table.chunks(schema, "Predicting", every_row=True):
            with naming(path):
                predicted = predictions(model, screen.passing(chunk[schema.names]), levels, noise, groups)
            result = pd.concat([*_kept(chunk, schema.copied), predicted.reindex(chunk.index)], axis=1)
            heading = b"" if written else result[:0].to_csv(index=False, lineterminator="\n").encode()
            text = heading + _as_csv(result)
            file.write(printable(text.decode()).encode() if file.isatty() else text)
            written += len(result)
        if not written:
            raise ValueError("There are no rows to predict. Pass a table with data below its header.")
        file.flush()
        if out:
            interrupts.ignore()

    notes = [*ignored.by_files([table], schema), *table.notes, *screen.notes()]
    if not model.encoding_.groups:
        notes += ignored.note(["no_groups"], "the model has no group terms")
    elif not groups and model.encoding_.details.holds_offset:
        notes.append("these are for a typical level, and no mean over levels. For that, give the rows a new label.")
    if noise.note:
        notes.append(noise.note)
    target = model.encoding_.target
    if target and target.inverse:
        notes.append(
            f"the columns ending in _original_units are for {target.columns[0]}; the others for {target.label}."
        )
    for text in notes:
        terminal.note(f"Note: {text}")
