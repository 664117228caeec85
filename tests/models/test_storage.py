import json
import os
import signal
import subprocess
import sys

import arviz
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from bayestwin.analytic import AnalyticRegressor, Gaussian, HalfStudentT, ImproperPosteriorError, InverseGamma, Laplace
from bayestwin.models import MCMCRegressor, TableRegressor, load, save, storage
from support import homes, regression

VALUES, Y = regression(30, 3)
X = pd.DataFrame(VALUES, columns=["intercept", "a/b", "温度"])
MODELS = [
    AnalyticRegressor(Gaussian([1, 2, 3], cov=np.diag([4, 5, 6])), noise=InverseGamma(2, 1e5), fit_intercept=False),
    AnalyticRegressor(Laplace({"温度": 2}, "evidence"), unpenalized=["a/b"]),
    MCMCRegressor(Laplace(scale=HalfStudentT(3, 1)), draws=500, chains=3, random_state=3),
    MCMCRegressor("flat", random_state=3),
]


@pytest.fixture
def path(tmp_path):
    save(AnalyticRegressor().fit(VALUES, Y), tmp_path / "model.nc")
    return tmp_path / "model.nc"


@pytest.mark.parametrize("model", MODELS, ids=range(4))
def test_a_loaded_model_is_whole_and_goes_on_learning(model, path):
    save(model.fit(X[:20], Y[:20]), path)
    loaded = load(path)
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())
    assert list(arviz.from_netcdf(path)["posterior"]["weights"]["feature"].values) == list(X)
    assert VALUES[7].tobytes() not in path.read_bytes()
    if isinstance(model, MCMCRegressor):
        assert loaded.check(X[:20], Y[:20]).verdict == "pass"
    assert_allclose(loaded.partial_fit(X[20:], Y[20:]).coef_, model.partial_fit(X[20:], Y[20:]).coef_)


def test_a_partial_fit_that_is_not_yet_proper_is_saved(path):
    save(MCMCRegressor("flat").partial_fit(VALUES[:2], Y[:2]), path)
    with pytest.raises(ImproperPosteriorError):
        load(path).summary()
    assert load(path).partial_fit(VALUES[2:], Y[2:]).n_samples_seen_ == 30


def test_damaged_foreign_and_newer_files_are_named(path, tmp_path):
    whole, other = path.read_bytes(), tmp_path / "other.nc"
    origin = whole.index(load(path).state_.data.origin.tobytes())
    for content in (
        b"",
        b"x,y\n1,2\n",
        whole[: len(whole) // 2],
        whole[:-1],
        whole[:origin] + b"\1" * 8 + whole[origin + 8 :],
    ):
        other.write_bytes(content)
        with pytest.raises(ValueError, match="damaged or cut short"):
            load(other)
    xr.Dataset({"a": ("x", [1.0])}).to_netcdf(other, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a bayestwin model"):
        load(other)
    with h5py.File(path, "r+") as file:
        file.attrs["bayestwin_format"] = 99
    with pytest.raises(ValueError, match="format version 99, from a newer bayestwin"):
        load(path)


def test_a_forged_expression_is_refused_not_run(path, tmp_path):
    save(TableRegressor(formula="price ~ log(area)").fit(homes()), path)
    with xr.open_datatree(path, engine="h5netcdf") as opened:
        tree = opened.load()
    tree.attrs["model"] = tree.attrs["model"].replace('"log(_0)"', json.dumps(f"open({str(tmp_path / 'ran')!r}, 'w')"))
    tree.attrs["sha256"] = storage.container.digest(tree)
    tree.to_netcdf(tmp_path / "forged.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match="'open' is not one of the listed functions"):
        load(tmp_path / "forged.nc")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(path, monkeypatch, error):
    def fail(_):
        raise error

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        save(AnalyticRegressor("flat").fit(VALUES, Y), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_kill_while_writing_leaves_the_earlier_file(path):
    before = path.read_bytes()
    code = "import os, sys; from bayestwin.models import load, save; os.fsync = lambda _: os.kill(os.getpid(), 9); "
    code += "save(load(sys.argv[1]).partial_fit([[1, 2, 3]], [4]), sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == before
