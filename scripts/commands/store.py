"""Putting a model and its report into a folder, so that no batch of rows is lost or counted twice."""

import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ...analytic import BayestwinWarning
from .. import terminal

MODEL = "model.nc"
REPORT = "report.html"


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


def store(out: Path, report: str, model: Any) -> None:
    """The model is replaced after the report, so a command that ends in an error has not changed it."""
    from ...models.storage import format_3, pair

    saved = format_3.packed(model)
    _ignore_interrupts()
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


def _ignore_interrupts() -> None:
    """Until the command ends. Ctrl-C reports that nothing was changed, which is about to be untrue."""
    if threading.current_thread() is threading.main_thread():  # No other thread is interrupted.
        earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
        click.get_current_context().find_root().call_on_close(lambda: signal.signal(signal.SIGINT, earlier))
