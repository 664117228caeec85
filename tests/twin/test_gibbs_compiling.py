"""When Numba is imported, and what it keeps on disk. Each test needs a process of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT


@pytest.fixture
def install(tmp_path):
    """A copy of the package, which takes precedence in a process that starts in this folder."""
    for part in ("analytic", "models"):
        shutil.copytree(ROOT / part, tmp_path / "bayestwin" / part, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "bayestwin" / "__init__.py").touch()
    return tmp_path


def output(folder, code, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    result = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=inherited | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_choosing_a_sampler_does_not_import_numba(install):
    code = "import sys, bayestwin.models.samplers.settings; print('numba' in sys.modules)"
    assert output(install, code) == ["False"]


def test_a_read_only_install_with_no_home_samples_uncached(install):
    # Root may write anywhere, but nobody can make a folder where a file is.
    blocked = install / "bayestwin/models/samplers/gibbs/__pycache__"
    blocked.touch()
    code = """
import numpy as np
from bayestwin.models import MCMCRegressor
from bayestwin.models.samplers import gibbs

x = np.arange(30.0)
print(MCMCRegressor(random_state=0).fit(x[:, None], 2 * x + np.sin(x)).coef_[0].round(), gibbs.__file__)
"""
    slope, source = output(install, code, HOME=str(blocked / "home"))
    assert slope == "2.0"
    assert source.startswith(str(install))
    assert not list(install.rglob("*.nbi"))


def test_the_cache_is_used_until_a_piece_in_another_file_changes(install):
    folder = install / "bayestwin/models/samplers/gibbs"
    piece = "from .compiling import compiled\n@compiled\ndef piece(): return {}"
    (folder / "entry.py").write_text(
        "from .compiling import entry_point\nfrom .piece import piece\n@entry_point\ndef entry(): return piece()"
    )
    code = "from bayestwin.models.samplers.gibbs.entry import entry; print(entry(), len(entry.stats.cache_hits))"

    (folder / "piece.py").write_text(piece.format(1))
    assert output(install, code) == ["1", "0"]
    assert output(install, code) == ["1", "1"]
    (folder / "piece.py").write_text(piece.format(2))
    assert output(install, code) == ["2", "0"]
