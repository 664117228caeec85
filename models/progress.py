"""One progress bar for everything that takes a while."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda steps: progress.advance(task, steps)
        progress.update(task, total=1, completed=1)
