"""The report's own figures. The others are those of ``bayestwin.models.plots``."""

import numpy as np
import pandas as pd
from scipy import stats

from ...analytic.interface import Array, interval_levels, spaced
from ...models.plots.style import BLACK, BLUE, GREY, SKY, VERMILION, Figure, draw_rows, legend_below, plain
from ..misfit.signs import Residuals
from ..pooled import Pooled
from ..text import percent

_MOST_STUDIES = 60
"""More have no room for their names."""
_QUANTILES = 200
"""At which a band is drawn. More would only lengthen the file."""


def studies(y: Array, se: Array, names: list[str], pooled: Pooled, target: str, prob: float) -> Figure:
    """A meta-analysis' forest plot, from the least estimate. A square's area grows with its precision."""
    shown = np.argsort(y, kind="stable")[spaced(len(y), _MOST_STUDIES)]
    figure = Figure(figsize=(5.6, 1.5 + 0.2 * len(shown)))
    ax = figure.add_subplot()
    labels = {float(place): plain(names[j]) for place, j in enumerate(shown)}
    limits = stats.norm(y[shown], se[shown]).ppf(interval_levels(prob)[:, None])
    ax.hlines(list(labels), *limits, color=BLACK, linewidth=1)
    ax.scatter(y[shown], list(labels), s=10 + 60 * (se.min() / se[shown]) ** 2, marker="s", color=BLACK)

    lower, median, upper = pooled.mean
    place = len(shown) + 0.5
    ax.fill([lower, median, upper, median], place + np.array([0, 0.4, 0, -0.4]), color=BLUE)
    ax.axvline(median, color=BLUE, linestyle=":", linewidth=1)
    labels[place] = "Pooled"
    if pooled.prediction is not None:
        ax.hlines(place + 1, *pooled.prediction[::2], color=VERMILION, linewidth=4)
        labels[place + 1] = "Prediction interval"
    if ax.get_xlim()[0] < 0 < ax.get_xlim()[1]:
        ax.axvline(0, color=BLACK, linewidth=0.6)
    ax.set_yticks(list(labels), labels.values())
    ax.set(ylim=(max(labels) + 1, -1), xlabel=f"{plain(target)}, with {percent(prob)} intervals")
    if len(shown) < len(y):
        ax.set_title(f"{len(shown)} of {len(y):,} rows, at even steps")
    return figure


def residuals(found: Residuals, target: str) -> Figure:
    figure = Figure(figsize=(5.6, 3.3))
    ax = figure.add_subplot()
    draw_rows(ax, found.predicted, found.y - found.predicted if found.is_additive else found.scores, BLUE)
    ax.axhline(0, color=BLACK, linewidth=0.6)
    residual = "observed − predicted" if found.is_additive else "quantile residual"
    ax.set(xlabel=f"predicted {plain(target.removeprefix('the '))}", ylabel=residual)
    return figure


def calibration(bins: pd.DataFrame) -> Figure:
    """Each band of rows, with the range in which chance would leave its observed share 95% of the time."""
    figure = Figure(figsize=(4.6, 3.9))
    ax = figure.add_subplot()
    predicted, trials = bins["predicted"], np.ceil(bins["trials"].to_numpy())
    limits = np.array(stats.binom.interval(0.95, trials, predicted)) / trials
    ax.vlines(predicted, *limits, color=SKY, linewidth=4, label="within chance (95%)")
    ax.plot(predicted, bins["observed"], "o", color=BLACK, label="a band of rows")
    ax.axline((predicted.mean(),) * 2, slope=1, color=GREY, linewidth=0.8)
    ax.set(xlabel="probability, predicted from the other rows", ylabel="observed share")
    legend_below(figure, [ax], 2)
    return figure


def predictive_check(y: Array, simulated: Array, target: str) -> Figure:
    """``simulated`` has a row for each data set."""
    figure = Figure(figsize=(5.6, 3.3))
    ax = figure.add_subplot()
    place, some = 100 * (np.arange(len(y)) + 0.5) / len(y), spaced(len(y), _QUANTILES)
    limits = np.quantile(np.sort(simulated)[:, some], [0.025, 0.975], axis=0)
    ax.fill_between(place[some], *limits, color=SKY, alpha=0.4, linewidth=0, label="95% of simulated data sets")
    draw_rows(ax, place, np.sort(y), BLACK)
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
