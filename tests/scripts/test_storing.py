"""What reaches the disk, and the exit status, when disks fill, pipes close and updates meet."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock

from bayestwin.models import TableRegressor, load, save
from bayestwin.scripts.report import page
from support import homes, run

COMMAND = [sys.executable, "-m", "bayestwin.scripts"]
needs_posix = pytest.mark.skipif(os.name != "posix", reason="named pipes and SIGPIPE are POSIX's")


@pytest.fixture
def data(tmp_path):
    homes(20, seed=1).to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Holds a model of 60 rows. In this process the report, which is slow to draw, is a stand-in."""
    monkeypatch.setattr(page, "render", lambda *_: "the new report")
    folder = tmp_path / "results"
    folder.mkdir()
    save(TableRegressor().fit(homes(), "price"), folder / "model.nc")
    (folder / "report.html").write_text("the earlier report")
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def rows_in(folder):
    return load(folder / "model.nc").n_samples_seen_


@pytest.mark.parametrize("files_that_fit", [0, 1])
def test_a_full_disk_changes_neither_file(folder, data, monkeypatch, files_that_fit):
    before = contents(folder)
    written = set()

    def fsync(descriptor):
        written.add(descriptor)
        if len(written) > files_that_fit:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in run("update", folder, data, "--out", folder, status=2).stderr
    assert contents(folder) == before
    run("update", folder, data, "--out", folder)
    assert rows_in(folder) == 80


def test_the_model_is_replaced_last_and_ctrl_c_cannot_come_between(folder, data, monkeypatch):
    replaced = []
    replace = os.replace

    def interrupted(source, destination):
        replace(source, destination)
        replaced.append(Path(destination).name)
        signal.raise_signal(signal.SIGINT)

    handler = signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(os, "replace", interrupted)
    assert "Wrote" in run("update", folder, data, "--out", folder).stderr
    assert replaced == ["report.html", "model.nc"]
    assert signal.getsignal(signal.SIGINT) == handler


def test_ctrl_c_before_the_files_are_written_changes_nothing(folder, data, monkeypatch):
    before = contents(folder)
    monkeypatch.setattr(page, "render", lambda *_: signal.raise_signal(signal.SIGINT))
    assert "unchanged" in run("update", folder, data, "--out", folder, status=130).stderr
    assert contents(folder) == before


def test_an_update_waits_for_another_and_keeps_its_rows(folder, data):
    with FileLock(folder / ".model.nc.lock"):
        arguments = [*COMMAND, "update", folder, data, "--out", folder]
        waiting = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        assert any("Waiting for another update" in line for line in waiting.stderr)
        save(load(folder / "model.nc").partial_fit(homes(7, seed=2)), folder / "model.nc")
    waiting.communicate()
    assert waiting.returncode == 0
    assert rows_in(folder) == 60 + 7 + 20


def status_with_closed_pipes(*arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        return subprocess.run([*COMMAND, *arguments], stdout=pipe, stderr=pipe).returncode


@needs_posix
def test_a_closed_pipe_keeps_the_verdict(data):
    assert status_with_closed_pipes("fit", data, "--target", "price", "--draws", "50", "--seed", "0") == 4


@needs_posix
def test_a_closed_pipe_does_not_hide_a_failed_write(folder, data):
    (folder / "report.html").unlink()
    (folder / "report.html").mkdir()
    assert status_with_closed_pipes("update", folder, data, "--out", folder, "--json") == 2
    assert rows_in(folder) == 60


@needs_posix
def test_predictions_go_through_a_named_pipe(folder, data, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        run("predict", folder, data, "--out", pipe)
    assert received.result() == run("predict", folder, data).stdout
    assert pipe.is_fifo()
