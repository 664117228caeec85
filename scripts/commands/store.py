"""Putting a model and its report into a folder, so that no batch of rows is lost or counted twice."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ...analytic import BayestwinWarning
from ...analytic.interface import spaced
from ...models.tabular.estimator import TableRegressor
from .. import interrupts, terminal

if TYPE_CHECKING:
    from ...models.storage.pair import Saved

MODEL = "model.nc"
REPORT = "report.html"
_TRIED_ROWS = 5


def model_file(path: Path) -> Path:
    """A folder stands for the model in it."""
    return path / MODEL if path.is_dir() else path


@contextmanager
def taking_turns(model: Path, out: Path) -> Iterator[None]:
    """Make updates that replace their own model run one after another, so that each starts from the last one's."""
    from filelock import FileLock, Timeout

    path = model_file(model).resolve()
    if not path.is_file() or path != (out / MODEL).resolve():
        yield
        return
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        terminal.note(f"Waiting for another update of {path} to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def packed(model: TableRegressor, rows: pd.DataFrame) -> tuple["Saved", list[str]]:
    """The model's files, and any faults in reading them back. It is tried on a few of these rows."""
    from ...models.storage import format_3, read_back

    saved = format_3.packed(model)
    with warnings.catch_warnings(action="ignore", category=BayestwinWarning):
        changed = list(read_back.differences(model, saved, rows.iloc[spaced(len(rows), _TRIED_ROWS)]))
    return saved, [f"The saved model comes back with a change in {what}." for what in changed]


def store(out: Path, report: str, saved: "Saved") -> None:
    """The model is replaced after the report, so a command that ends in an error has not changed it."""
    from ...models.storage import pair

    interrupts.ignore()
    out.mkdir(parents=True, exist_ok=True)
    with showing_warnings():
        pair.write(out / MODEL, saved, along_with={out / REPORT: report.encode()})
    terminal.note(f"Wrote {out / REPORT} and {out / MODEL}.")
    if saved.data:
        data = pair.data_file(out / MODEL)
        terminal.note(f"Wrote {data}, which gives rows away. Keep it for updates, and pass on {MODEL} without it.")


@contextmanager
def showing_warnings() -> Iterator[None]:
    """For those about files, which no model's notes repeat."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BayestwinWarning)
        yield
    for warning in caught:
        if warning.category is BayestwinWarning:
            terminal.note(f"Note: {warning.message}")
