"""The report is passed on. Its figures show the rows as pixels, and it holds no row's digits and no path."""

import base64
import html
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

from support import run


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("secret"), np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1000, 9000, (60, 2)), columns=["a", "b"])
    table["y"] = 50_000 + table["a"] + rng.normal(0, 200, 60)
    table.loc[7, "y"] = 87_654.321
    table.loc[40, "b"] = np.nan
    files = {"pay.csv": table[:30], "more pay.csv": table[30:], "test.csv": table}
    for name, rows in files.items():
        rows.to_csv(folder / name, index=False)
    *data, test = (folder / name for name in files)
    flags = ["--formula", "I(y/1e4) ~ a + b", "--method", "analytic", "--test", test, "--out", folder / "secret"]
    printed = run("fit", *data, *flags).stdout
    return folder, printed, html.unescape((folder / "secret/report.html").read_text(encoding="utf-8"))


def test_rows_are_drawn_as_pixels_and_never_written_out(fitted):
    *_, page = fitted
    pictures = {alt: base64.b64decode(svg).decode() for svg, alt in re.findall('base64,(.*?)" alt="(.*?)"', page)}
    for alt in ("The effect of a", "The residuals against the predicted values"):
        assert "<image" in pictures[alt]
        assert pictures[alt].count("<use") < 30  # The ticks.
    assert "line 9" in page
    assert not re.search(r"8[.,]?7[.,]?65", re.sub('base64,[^"]*', "", page))


def test_the_report_holds_no_path_and_its_command_runs_beside_the_files(fitted, tmp_path, monkeypatch):
    folder, printed, page = fitted
    assert str(folder / "pay.csv") in printed
    assert "secret" not in page
    for path in folder.glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bayestwin.scripts.report.page.render", lambda *_: "")
    run(*shlex.split(re.search('<pre class="command">bayestwin (.*?)</pre>', page)[1]))
    assert (tmp_path / "refit-2/model.nc").exists()


def test_the_target_is_spelled_as_it_was_typed(fitted):
    *_, page = fitted
    assert "What predicts I(y/1e4)" in page
    assert "10000.0" not in page
