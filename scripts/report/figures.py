"""The report's own figures. The others are those of ``bayestwin.models.plots``."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from ...analytic.interface import Array
from ...models.plots.style import BLACK, BLUE, GREY, SKY, legend_below, plain
from ..misfit.signs import Residuals
from . import blurring

_MOST_BARS = 20


def residuals(found: Residuals, target: str) -> Figure:
    figure = Figure(figsize=(6.5, 3.6))
    ax = figure.add_subplot()
    errors = found.y - found.predicted
    groups = blurring.groups(found.predicted, _MOST_BARS)
    predicted, mean = blurring.means(found.predicted, groups), blurring.means(errors, groups)
    sd = np.array([errors[group].std(ddof=1) for group in groups])
    ax.vlines(predicted, mean - sd, mean + sd, color=SKY, linewidth=3, label="one sd either way")
    ax.plot(predicted, mean, "o", color=BLUE, markersize=4, label=f"mean of about {len(groups[-1]):,} rows")
    ax.axhline(0, color=BLACK, linewidth=0.6)
    ax.set(xlabel=f"predicted {plain(target)}", ylabel="observed − predicted")
    legend_below(figure, [ax])
    return figure


def predictive_check(y: Array, simulated: Array, target: str) -> Figure:
    """``simulated`` has a row for each data set."""
    figure = Figure(figsize=(6.5, 3.6))
    ax = figure.add_subplot()
    observed = blurring.blurred(y)
    place = 100 * (np.arange(len(observed)) + 0.5) / len(observed)
    limits = np.quantile([blurring.blurred(each) for each in simulated], [0.025, 0.975], axis=0)
    ax.fill_between(place, *limits, color=SKY, alpha=0.5, linewidth=0, label="95% of simulated data sets")
    ax.plot(place, observed, "o", color=BLACK, markersize=3, label=f"mean of about {len(y) // len(observed):,} rows")
    ax.set(xlabel="rows, from the lowest to the highest (%)", ylabel=plain(target))
    legend_below(figure, [ax])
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
