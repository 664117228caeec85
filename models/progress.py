"""One progress bar for everything that takes a while."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_PATIENCE = 1.0
"""Seconds."""


def wanted(progress: object) -> bool:
    """``"auto"`` means only when standard error is a terminal."""
    if progress not in ("auto", True, False):
        raise ValueError(f"progress must be 'auto', True or False, not {progress!r}.")
    return sys.stderr.isatty() if progress == "auto" else bool(progress)


@contextmanager
def bar(description: str, total: float | None, show: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar, which is drawn on standard error."""
    if not show:
        yield lambda steps: None
        return
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=_console(), redirect_stdout=False) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda steps: progress.advance(task, steps)
        progress.update(task, total=1, completed=1)


@contextmanager
def if_slow(description: str, show: object = "auto") -> Iterator[None]:
    """On a terminal, say what is going on and for how long, once that has taken a second. The line then goes."""
    if not wanted(show):
        yield
        return
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), description, TimeElapsedColumn())
    with Progress(*columns, console=_console(), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None, visible=False)
        timer = threading.Timer(_PATIENCE, progress.update, [task], {"visible": True})
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


@cache
def _console() -> "Console":
    """One for all, so that a bar within a slow step is drawn below its line, and not over it."""
    from rich.console import Console

    return Console(stderr=True)
