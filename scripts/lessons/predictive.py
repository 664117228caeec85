"""The posterior predictive.

A new y is the line's value at x plus fresh noise. Both are Gaussian and they are independent, so their
variances add. The line's share depends on x: it is small among the data and grows away from them. PyMC needs no
formula for it: it draws a line from the posterior, and then a new y around that line.

At fixed scales a new row never raises this variance, and it falls toward σ² but not below. Where the rows lie
matters: ten rows spread over x say far more about distant points than ten rows in a bunch.
"""

from types import SimpleNamespace

import numpy as np
from matplotlib.axes import Axes

from ...analytic import AnalyticRegressor
from ...analytic.interface import Array, interval_levels
from ...models.plots.style import BLACK, GREY, SKY, VERMILION, Figure, legend_below
from ..overlay import ANALYTIC, PYMC, overlay

FORMULA = "y at x ~ Normal(mᵀx, σ² + xᵀSx),\nwhere the posterior is Normal(m, S)"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 6))
    bands, slices = figure.subplots(2, 2, sharex="row", sharey="row", height_ratios=[1.6, 1])
    for band, section, (design, result) in zip(bands, slices, example.results.items(), strict=True):
        x, y, exact, new_y, far_y = result
        _band(band, example.grid, exact, new_y)
        band.plot(x, y, ".", color=BLACK, ms=5, label="data")
        band.axvline(example.far, color=GREY, linestyle=":", label="the slice below")
        band.set(title=f"Ten {design} rows: 95% of new y", xlabel="x")

        overlay(section, exact.predictive([[example.far]]), far_y)
        section.set_xlabel(f"new y at x = {example.far:g}")
    bands[0].set_ylabel("y")
    legend_below(figure, figure.axes)
    return figure


def _band(ax: Axes, grid: Array, exact: AnalyticRegressor, new_y: Array) -> None:
    lower, upper = np.quantile(new_y, interval_levels(0.95), axis=(0, 1))
    ax.fill_between(grid, lower, upper, color=SKY, alpha=0.7, linewidth=0, label=PYMC)
    fine = np.linspace(grid[0], grid[-1], 121)
    for limit in exact.predict_interval(fine[:, None], 0.95).T:
        ax.plot(fine, limit, color=VERMILION, linewidth=1.8, label=ANALYTIC)
