"""What a terminal shows during a step of unknown length."""

import io
import time

import pytest
from rich.console import Console

from bayestwin.models import progress


@pytest.mark.parametrize(("patience", "show", "is_shown"), [(0, True, True), (60, True, False), (0, False, False)])
def test_only_a_slow_step_is_named(patience, show, is_shown, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(progress, "_console", lambda: Console(file=screen, force_terminal=True, force_interactive=True))
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    with progress.if_slow("Pondering", show):
        deadline = time.monotonic() + (30 if is_shown else 0.2)
        while "Pondering" not in screen.getvalue() and time.monotonic() < deadline:
            time.sleep(0.02)
    assert ("Pondering" in screen.getvalue()) == is_shown
