"""The report is passed on, so it holds no row's values."""

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from bayestwin.scripts.report import page
from support import run


def drawn(figure):
    """Every coordinate of every line, mark and band."""
    for ax in figure.axes:
        yield from (line.get_xydata().ravel() for line in ax.lines)
        for shapes in ax.collections:
            paths = (
                shapes.get_segments()
                if isinstance(shapes, LineCollection)
                else [p.vertices for p in shapes.get_paths()]
            )
            yield from (np.ravel(path) for path in [*paths, shapes.get_offsets()])


def test_neither_text_nor_figures_hold_a_rows_value(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1000, 9000, (60, 3)), columns=["a", "b", "c"])
    table["y"] = 50_000 + 900 * np.sin(table["a"] / 1500) + table["b"] * table["c"] / 9000 + rng.normal(0, 200, 60)
    table.loc[7, "y"] = 87_654.321
    table.to_csv(tmp_path / "pay.csv", index=False)
    figures = []
    monkeypatch.setattr(page, "_embedded", lambda figure: figures.append(figure) or "")

    for flags in (["y ~ s(a) + b * c"], ["y ~ b * c", "--likelihood", "student"]):
        run("fit", tmp_path / "pay.csv", "--formula", *flags, "--method", "analytic", "--out", tmp_path / flags[-1][-1])
        text = (tmp_path / flags[-1][-1] / "report.html").read_text(encoding="utf-8")
        assert "line 9" in text
        assert "8765" not in text.replace(",", "")
    coordinates = np.concatenate([values for figure in figures for values in drawn(figure)])
    assert len(coordinates) > 5000
    assert not np.isclose(coordinates[:, None], table.to_numpy().ravel(), rtol=1e-10, atol=0).any()
