"""Limits, Ctrl-C, full disks and control characters."""

import base64
import errno
import os
import re
import signal
import sys
import time

import numpy as np
import pandas as pd
import pytest

from bayestwin.models import MCMCRegressor, TableRegressor, save
from bayestwin.models.storage import container
from bayestwin.models.tabular import groups
from bayestwin.scripts import interrupts, terminal
from bayestwin.scripts.commands import predict
from bayestwin.scripts.report import page
from support import homes, run, trial


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    homes().to_csv("data.csv", index=False)
    save(TableRegressor().fit(homes(), "price"), "model.nc")
    return tmp_path


def test_too_many_levels(folder, monkeypatch):
    table = pd.DataFrame({"g": np.arange(100_001), "y": np.sin(np.arange(100_001))})
    with pytest.raises(ValueError, match=r"'g' has more than the limit of 100,000 levels\. Fit"):
        TableRegressor(formula="y ~ (1 | g)").fit(table)
    monkeypatch.setattr(groups, "MOST_LEVELS", 2)
    assert "limit of 2 levels" in run("fit", "data.csv", "--formula", "price ~ (1 | town)", status=2).stderr
    model = TableRegressor(formula="price ~ (1 | town)").partial_fit(homes().query("town != 'Ash'"))
    with pytest.raises(ValueError, match="limit of 2 levels"):
        model.partial_fit(homes())


def test_too_many_scales():
    with pytest.raises(ValueError, match=r"210 sds and correlations, and the limit is 80\. Write \|\|"):
        TableRegressor(formula="y ~ (poly(x, 19) | clinic)").fit(trial())


def test_draws_that_would_not_fit_in_memory_are_refused_for_every_sampler():
    with pytest.raises(ValueError, match="over the limit of 250,000,000 numbers"):
        TableRegressor(MCMCRegressor(draws=10**7, sampler="nuts"), "y ~ (1 | clinic)").fit(trial())


@pytest.mark.parametrize(("error", "words"), [(MemoryError, "not enough memory"), (EOFError, "pytensor-cache")])
def test_errors_without_words_get_some(folder, monkeypatch, error, words):
    def fail(*_):
        raise error

    monkeypatch.setattr(*((container, "digest") if error is MemoryError else (predict, "predictions")), fail)
    assert words in run("predict", "model.nc", "data.csv", status=2).stderr


class InterruptedFinalizer:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def lost(*_):
    InterruptedFinalizer()
    return "a report"


def disguised(*_):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError from None


def lost_in_a_long_step(*_):
    lost()
    for _ in range(1000):
        time.sleep(0.01)
    os.remove("model.nc")


@pytest.mark.parametrize("step", [lost, disguised, lost_in_a_long_step])
def test_a_swallowed_ctrl_c_still_stops_an_update(folder, monkeypatch, step):
    before, hook = (folder / "model.nc").read_bytes(), sys.unraisablehook
    monkeypatch.setattr(page, "render", step)
    monkeypatch.setattr(interrupts, "_PATIENCE", 0.2)
    assert "unchanged" in run("update", ".", "data.csv", "--out", ".", status=130).stderr
    assert (folder / "model.nc").read_bytes() == before
    assert (signal.getsignal(signal.SIGINT), sys.unraisablehook) == (signal.default_int_handler, hook)


def test_and_predictions(folder, monkeypatch):
    monkeypatch.setattr(predict, "_as_csv", lambda _: lost().encode())
    run("predict", ".", "data.csv", "--out", "out.csv", status=130)
    assert not (folder / "out.csv").exists()


def test_a_full_disk_names_the_file(folder, monkeypatch):
    def fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(page, "render", lambda *_: "a report")
    assert "out.csv could not be written. Free" in run("predict", ".", "data.csv", "--out", "out.csv", status=2).stderr
    assert run("update", ".", "data.csv", "--out", ".", status=2).stderr.count("model.nc could not be written") == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a device that is always full")
def test_or_standard_output(monkeypatch):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        with pytest.raises(OSError, match="standard output could not be written"):
            terminal.say("a result")


def test_control_characters_are_spelled_out(folder, monkeypatch):
    odd = "\x1b[2J\x07\x9b\u202e"
    table = trial(60).assign(arm=lambda rows: rows["arm"] + odd + "z", clinic=lambda rows: rows["clinic"] + odd + "z")
    table.rename(columns={"y": f"y{odd}z"}).to_csv("odd.csv", index=False)
    flags = ["--formula", f"`y{odd}z` ~ arm + (1 | clinic)", "--method", "analytic", "--contrast", "arm"]
    shown = run("fit", "odd.csv", *flags, "--out", "odd").output
    html = (folder / "odd/report.html").read_text(encoding="utf-8")
    figures = [base64.b64decode(text).decode() for text in re.findall(r"svg\+xml;base64,([^\"]+)", html)]
    assert odd in run("predict", "odd", "odd.csv", "--keep", "arm").stdout_bytes.decode()  # A pipe gets the data.
    assert figures
    assert r"\x1b[2J" in html
    for text in (shown, html, *figures):
        assert not set(text) & set("\x1b\x07\x9b\u202e")


@pytest.mark.skipif(os.name != "posix", reason="pseudo-terminals are POSIX's")
def test_and_so_are_those_that_predictions_copy_to_a_terminal(folder):
    homes(3).assign(name="a\x1b[2Jb").to_csv("named.csv", index=False)
    reader, writer = os.openpty()
    run("predict", ".", "named.csv", "--keep", "name", "--out", os.ttyname(writer))
    assert rb"a\x1b[2Jb" in os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
