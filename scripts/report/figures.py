"""The report's own figures. The others are those of ``bayestwin.models.plots``."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from ...models.plots.style import BLACK, BLUE, GREY, VERMILION, legend_below, plain
from ..misfit.signs import Residuals


def residuals(found: Residuals, target: str) -> Figure:
    figure = Figure(figsize=(9.5, 3.8))
    fit, band = figure.subplots(1, 2)
    predicted, errors = found.predicted, found.y - found.predicted
    dots = {
        "color": BLUE,
        "markersize": 4,
        "alpha": 0.8 if len(errors) < 300 else 0.35,
        "rasterized": True,
        "linestyle": "",
        "marker": ".",
    }
    fit.plot(predicted, found.y, label="a row", **dots)
    ends = [predicted.min(), predicted.max()]
    fit.plot(ends, ends, color=BLACK, linewidth=1, label="a perfect prediction")
    fit.set(xlabel=f"predicted {plain(target)}", ylabel=f"observed {plain(target)}")
    band.plot(predicted, errors, **dots)
    band.axhline(0, color=BLACK, linewidth=1)
    if len(errors) >= 40:
        groups = np.array_split(np.argsort(predicted), min(12, len(errors) // 13))
        band.plot(
            *np.array([(predicted[g].mean(), errors[g].mean()) for g in groups]).T,
            "s-",
            color=VERMILION,
            ms=3,
            label="local mean",
        )
    band.set(xlabel=f"predicted {plain(target)}", ylabel="observed − predicted")
    legend_below(figure, [fit, band])
    return figure


def coverage(found: Residuals) -> Figure:
    figure, levels, count = Figure(figsize=(6.5, 3.4)), np.linspace(0.01, 0.99, 99), len(found.y)
    ax = figure.add_subplot()
    chance = np.array(stats.binom.interval(0.99, count, levels)) / count - levels
    ax.fill_between(
        100 * levels, *(100 * chance), color=GREY, alpha=0.25, linewidth=0, label="within chance (99% at each level)"
    )
    ax.plot(100 * levels, [100 * (found.coverage(level) - level) for level in levels], color=BLUE, label="this model")
    ax.axhline(0, color=BLACK, linewidth=0.6)
    ax.set(xlabel="stated probability of the interval (%)", ylabel="rows covered − stated (% points)")
    legend_below(figure, [ax])
    return figure
