"""What reaches the disk, and the exit status, when disks fill, pipes close and updates meet."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby
from pathlib import Path

import pytest
from filelock import FileLock

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import TableRegressor, load, save, storage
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


# A model with a data file

GROUPED = TableRegressor(AnalyticRegressor("flat", noise=50.0), "price ~ area + (1 | town)", group_scale=30.0)
PAIR = ["model.data.nc", "model.nc"]
STEPS = ("fsync", "replace", "unlink")


@pytest.fixture
def pair(folder):
    save(GROUPED.fit(homes()), folder / "model.nc")
    return folder


@pytest.fixture(params=["save", "fit", "update"])
def replace_model(request, data):
    """A way to replace the model in a folder, and how many rows the new one has."""

    def by_saving(folder):
        save(load(folder / "model.nc").partial_fit(homes(20, seed=1)), folder / "model.nc")

    def by_command(folder):
        fit = ["fit", data, "--formula", GROUPED.formula, "--prior", "flat", "--noise", 50, "--group-scale", 30]
        arguments = [*fit, "--method", "analytic"] if request.param == "fit" else ["update", folder, data]
        assert "model.data.nc, which gives rows away" in run(*arguments, "--out", folder).stderr

    return by_saving if request.param == "save" else by_command, 20 if request.param == "fit" else 80


def before_each_step(monkeypatch, act):
    """Call ``act`` before each call that changes what is on disk."""

    def preceded(function):
        return lambda *arguments, **options: (act(), function(*arguments, **options))[1]

    for name in STEPS:
        monkeypatch.setattr(os, name, preceded(getattr(os, name)))


def model_files(folder):
    return sorted(path.name for path in folder.iterdir() if "report" not in path.name and path.suffix != ".lock")


def test_a_kill_at_any_step_leaves_a_whole_pair_and_the_next_save_tidies_up(pair, replace_model, monkeypatch, tmp_path):
    """A kill leaves the folder as it is at that moment, so a copy of it stands for one."""
    replace, later = replace_model
    copies = {}

    def copy():
        if (key := tuple(model_files(pair))) not in copies:
            copies[key] = shutil.copytree(pair, tmp_path / f"killed {len(copies)}")

    with monkeypatch.context() as patch:
        before_each_step(patch, copy)
        replace(pair)
    assert model_files(pair) == PAIR

    counts = []
    for folder in [*copies.values(), pair]:
        model = load(folder / "model.nc")
        counts.append(model.n_samples_seen_)
        save(model.partial_fit(homes(3, seed=2)), folder / "model.nc")
        assert [name for name in model_files(folder) if "data" in name] == PAIR[:1]
        assert load(folder / "model.nc").partial_fit(homes(3)).n_samples_seen_ == counts[-1] + 6
    assert [count for count, _ in groupby(counts)] == [60, later]
    assert counts.count(later) > 1  # One of them was stopped between the model and its data.


@pytest.mark.parametrize("failing", range(4))
def test_an_error_is_reported_only_if_the_earlier_pair_still_counts(pair, data, monkeypatch, failing):
    """An update renames the new data, the report, the model, and then the data again."""
    replace, calls = os.replace, count()

    def failing_once(*paths):
        if next(calls) == failing:
            raise OSError(errno.EIO, "Input/output error")
        replace(*paths)

    monkeypatch.setattr(os, "replace", failing_once)
    result = run("update", pair, data, "--out", pair, status=2 if failing < 3 else 0)
    assert "Input/output error" in result.stderr
    assert load(pair / "model.nc").partial_fit(homes(3)).n_samples_seen_ == (63 if failing < 3 else 83)
    assert failing == 3 or model_files(pair) == PAIR


def test_saves_at_the_same_time_leave_a_whole_pair(pair):
    models = [load(pair / "model.nc").partial_fit(homes(rows)) for rows in range(1, 7)]
    packed = [storage.format_3.packed(model) for model in models]
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(lambda saved: storage.pair.write(pair / "model.nc", saved, {}), packed))
    assert model_files(pair) == PAIR
    load(pair / "model.nc").partial_fit(homes(3))


def test_a_model_that_needs_no_data_file_removes_the_earlier_one_but_nobody_elses(pair):
    plain = TableRegressor().fit(homes(), "price")
    save(plain, pair / "model.nc")
    assert model_files(pair) == ["model.nc"]

    (pair / "model.data.nc").write_text("the user's own")
    save(plain, pair / "model.nc")
    with pytest.raises(FileExistsError, match="in the way"):
        save(GROUPED, pair / "model.nc")
    assert (pair / "model.data.nc").read_text() == "the user's own"


@needs_posix
def test_the_data_file_is_its_owners_alone_until_they_say_otherwise(pair):
    data = pair / "model.data.nc"
    assert stat.S_IMODE(data.stat().st_mode) == 0o600
    data.chmod(0o660)
    save(load(pair / "model.nc").partial_fit(homes(3)), pair / "model.nc")
    assert stat.S_IMODE(data.stat().st_mode) == 0o660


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
