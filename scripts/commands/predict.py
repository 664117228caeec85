"""``predict``."""

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import Array, interval_levels, listed
from ...models import files
from ...models.tabular.estimator import TableRegressor
from .. import terminal
from ..tables.selection import schema_of
from ..tables.sources import Dialect, naming
from ..tables.table import Table, pieces
from ..text import counted, spreadsheet_safe
from .flags import saved_model

_QUANTILES = ["lower", "median", "upper"]


def _predictions(model: TableRegressor, rows: pd.DataFrame, levels: Array) -> pd.DataFrame:
    predictives = map(model.predictive, pieces(rows, len(model.encoding_.features)))
    values = np.hstack(
        [np.zeros((5, 0)), *(np.vstack([p.mean(), p.std(), p.ppf(levels[:, None])]) for p in predictives)]
    )
    result = pd.DataFrame(values.T, rows.index, ["mean", "sd", *_QUANTILES])
    target = model.encoding_.target
    if target and target.inverse:  # Quantiles carry over to the original units. The mean does not.
        with np.errstate(over="ignore"):
            result[[f"{name}_original_units" for name in _QUANTILES]] = target.inverse(values[2:].T)
    return result


def predict(flags: dict[str, Any]) -> None:
    levels, model = np.insert(interval_levels(flags["prob"]), 1, 0.5), saved_model(flags["model"])
    table, keep = Table(flags["data"], Dialect.of(flags)), tuple(dict.fromkeys(flags["keep"]))
    schema, out = schema_of(model.encoding_, training=False, copied=keep), flags["out"]
    if out and out.resolve() in [path.resolve() for path in (*flags["data"], flags["model"])]:
        raise ValueError(f"--out {out} would overwrite an input. Choose another file.")
    gaps, incomplete, header = set[str](), 0, True
    with files.replacing(out) if out else nullcontext(sys.stdout.buffer) as file:
        for path, chunk in table.chunks(schema, "Predicting", refuse_totals=False):
            missing = chunk[schema.names].isna()
            gaps, incomplete = (gaps | set(missing.columns[missing.any()]), incomplete + int(missing.any(axis=1).sum()))
            with naming(path):
                result = _predictions(model, chunk[schema.names].dropna(), levels).reindex(chunk.index)
            for k, name in enumerate(spreadsheet_safe(pd.Series(keep, dtype="str"))):
                result.insert(k, name, spreadsheet_safe(chunk[(keep[k],)]), allow_duplicates=True)
            file.write(result.to_csv(index=False, header=header, lineterminator="\n").encode())
            header = False
        if header:
            raise ValueError("There are no rows to predict. Pass a table with data below its header.")
        file.flush()
    for text in [note for source in table.sources for note in source.notes]:
        terminal.note(f"Note: {text}")
    if incomplete:
        terminal.note(f"Note: {counted(incomplete, 'row')} left blank for missing values in {listed(sorted(gaps))}.")
    if (target := model.encoding_.target) and target.inverse:
        terminal.note(
            f"Note: the columns ending in _original_units are for {target.columns[0]}; the others for {target.label}."
        )
