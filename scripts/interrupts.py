"""Ctrl-C that cannot be lost.

Python drops an exception that is raised in a finalizer, or in a callback from C such as HDF5's and LLVM's. Libraries
also catch it, or turn it into another. So the signal is remembered, and repeated until the command has stopped.
"""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE = 1.0
"""Seconds for cleaning up, before the signal is repeated."""
_repeats: list[threading.Timer] = []


def _interrupt(*_: object) -> None:
    _repeats.append(timer := threading.Timer(_PATIENCE, _thread.interrupt_main))
    timer.start()
    raise KeyboardInterrupt


@contextmanager
def insisting() -> Iterator[None]:
    """After Ctrl-C, the body ends in ``KeyboardInterrupt``, whatever became of the first one."""
    is_main = threading.current_thread() is threading.main_thread()  # No other thread is interrupted.
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if _repeats else report(lost)
    signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    finally:
        try:
            ignore()
        finally:
            while _repeats:
                _repeats.pop().cancel()
            sys.unraisablehook = report
            signal.signal(signal.SIGINT, signal.default_int_handler)


def ignore() -> None:
    """Stop for any Ctrl-C so far, and ignore later ones. They report that nothing was changed, soon to be untrue."""
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT) is _interrupt:
        signal.signal(signal.SIGINT, lambda *_: None)
    if _repeats:
        raise KeyboardInterrupt
