"""What all figures share: colours, fonts, panels, and names that stay plain text."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure as MatplotlibFigure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7"
GREY, BLACK = "#8C8C8C", "#1A1A1A"

_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")
_LONGEST_LABEL = 32


class Figure(MatplotlibFigure):
    """A notebook shows it as a picture. Matplotlib's own shows as text, until pyplot or a magic has set that up."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


@cache
def _settings() -> dict[Any, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *[name for name in _CJK_FONTS if name in installed][:1], "sans-serif"],
        "font.size": 9,
        "text.usetex": False,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.limits": (-4, 5),
        "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE, BLACK, GREY]),
        "legend.frameon": False,
        "figure.constrained_layout.use": True,
        "figure.dpi": 110,
    }


@contextmanager
def styled() -> Iterator[None]:
    """Also a decorator: ``@styled()``."""
    with mpl.rc_context(_settings()):
        yield


def plain(name: object) -> str:
    """A user's name as a label: short, on one line, and never read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL - 13]}…{text[-12:]}"
    return text.replace("$", r"\$")


def panels(count: int, figure: Any = None) -> tuple[Any, list[Axes]]:
    """A grid of up to four panels a row, on a new figure or on the given figure or subfigure."""
    rows = math.ceil(count / 4)
    columns = math.ceil(count / rows)
    figure = figure or Figure(figsize=(max(5.5, 2.6 * columns), 2.0 * rows + 0.7))
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def halves(figure: Figure, ratio: float | None = None) -> tuple[Any, Any]:
    """Two subfigures: side by side, or stacked with the upper one ``ratio`` times as tall."""
    grid = figure.add_gridspec(2, 1, height_ratios=[ratio, 1]) if ratio else figure.add_gridspec(1, 2)
    return figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])


def draw_rows(ax: Axes, x: Any, y: Any, colour: str = GREY) -> None:
    """A dot for each row, fainter where there are many. As pixels, so that a saved figure holds no exact values."""
    alpha = min(0.7, 10 / math.sqrt(len(y) or 1))
    ax.scatter(x, y, s=10, color=colour, alpha=alpha, linewidth=0, rasterized=True, zorder=0)


def legend_below(figure: Any, axes: Iterable[Axes], columns: int = 4) -> None:
    """One legend for all panels, outside them, where it cannot cover data."""
    entries = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)
