"""Putting a model and its report into a folder, so that no batch of rows is lost or counted twice."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ...models import files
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


def store(out: Path, report: str, model: bytes) -> None:
    """The model is replaced last, so a command that ends in an error has not changed it."""
    _ignore_interrupts()
    out.mkdir(parents=True, exist_ok=True)
    files.write_together({out / REPORT: report.encode(), out / MODEL: model})
    terminal.note(f"Wrote {out / REPORT} and {out / MODEL}.")


def _ignore_interrupts() -> None:
    """Until the command ends. Ctrl-C reports that nothing was changed, which is about to be untrue."""
    if threading.current_thread() is threading.main_thread():  # No other thread is interrupted.
        earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
        click.get_current_context().find_root().call_on_close(lambda: signal.signal(signal.SIGINT, earlier))
