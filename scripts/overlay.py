"""One panel of draws over the analytic density that they should follow. The demo and the lessons share it."""

import numpy as np
from matplotlib.axes import Axes

from ..analytic.interface import Array, Distribution
from ..models.plots.style import BLACK, SKY, VERMILION

PYMC, FAST, ANALYTIC = "PyMC model", "fast sampler", "analytic"

_SHOWN_QUANTILES = (0.001, 0.999)
_BINS = 25
"""Of 4,000 draws, the tallest bar then holds about 400, and its height is good to some 5%."""
_CURVE_POINTS = 201


def overlay(ax: Axes, exact: Distribution, pymc: Array, fast: Array | None = None, mode: float | None = None) -> None:
    """PyMC's draws as bars, the fast sampler's as dots at the same bins, the density as a curve, and the MAP."""
    low, high = exact.ppf(_SHOWN_QUANTILES)
    edges = np.linspace(low, high, _BINS + 1)
    ax.stairs(_heights(pymc, edges), edges, fill=True, color=SKY, alpha=0.7, label=PYMC)

    if fast is not None:
        centres = (edges[:-1] + edges[1:]) / 2
        ax.plot(centres, _heights(fast, edges), "o", color=BLACK, markersize=2.6, zorder=3, label=FAST)

    x = np.linspace(low, high, _CURVE_POINTS)
    ax.plot(x, exact.pdf(x), color=VERMILION, linewidth=1.8, label=ANALYTIC)

    if mode is not None:
        ax.axvline(mode, color=BLACK, linestyle="--", linewidth=0.9, label="MAP")

    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=4)


def _heights(draws: Array, edges: Array) -> Array:
    """A density. It is scaled by all the draws, so that those beyond the edges are not made up for."""
    counts, _ = np.histogram(draws, edges)
    return np.asarray(counts / np.size(draws) / np.diff(edges))
