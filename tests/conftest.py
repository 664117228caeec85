import gc
import os
import signal
from pathlib import Path

import matplotlib
import pytest

from support import ROOT

matplotlib.use("agg")
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with Ctrl-C ignored.
gc.set_threshold(100_000)  # Compiling models makes millions of objects, and the default would sweep them all too often.


@pytest.fixture(scope="session")
def reference():
    folder = Path(os.environ.get("BAYESTWIN_REFERENCE", ROOT.parent / "shared" / "reference"))
    if not folder.is_dir():
        pytest.skip(f"there is no outside ground truth at {folder}; see docs/measurements.md for its contents")
    return folder
