"""Partial pooling.

Eight schools each tried a coaching programme, and each estimated its effect with a large standard error. Taken
alone, school A gained 28 points. Taken together, as if all schools were alike, every one gained 8.

Group effects lie between the two. The true effects share a distribution with sd τ, so each estimate is pulled
toward the common mean, and the more so the larger its standard error. τ = 0 pools everything, and a huge τ nothing.

The data say which values of τ are plausible, and the answer averages over them. The same distribution predicts a
school that has not been seen, with a wider interval than that of the mean.
"""

from types import SimpleNamespace

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, GREY, Figure, halves, legend_below

FORMULA = "yⱼ ~ Normal(θⱼ, seⱼ²),  θⱼ ~ Normal(μ, τ²)\nE[θⱼ | y, μ, τ] = μ + (yⱼ − μ) · τ² / (τ² + seⱼ²)"

_LEVELS = np.array([[0.025], [0.5], [0.975]])
_APART = 0.15
"""How far a school's two intervals lie from its tick."""


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(10, 6.8))
    top, bottom = halves(figure, 1.15)
    _intervals(top.subplots(), example)
    legend_below(top, top.axes)

    left, right = bottom.subfigures(1, 2)
    ax = left.subplots()
    ax.semilogx(example.taus, example.paths, color=BLUE, linewidth=1)[0].set_label("a school, given τ")
    for name, end in zip(example.schools["school"], example.paths[-1], strict=True):
        if end in (example.paths[-1].min(), example.paths[-1].max()):
            ax.annotate(name, (example.taus[-1], end), xytext=(4, -3), textcoords="offset points")
    ax.set(xlabel="τ, the sd of the true effects", ylabel="estimated effect", title="From all pooled to each alone")
    legend_below(left, [ax])

    plot_marginals(example.model, ["sd(intercept|school)"], figure=right)
    right.axes[0].set(xlabel="τ", title="What the data say of τ")
    return figure


def _intervals(ax: Axes, example: SimpleNamespace) -> None:
    places = np.arange(len(example.y))
    alone = stats.norm(example.y, example.se).ppf(_LEVELS)
    pooled = np.hstack([example.true_effects.ppf(_LEVELS), example.new_school.ppf(_LEVELS)])
    for x, (lower, median, upper), colour, label in (
        (places - _APART, alone, GREY, "each school alone, 95%"),
        (np.append(places + _APART, len(places)), pooled, BLUE, "partly pooled, 95%"),
    ):
        ax.errorbar(x, median, [median - lower, upper - median], fmt="o", ms=4, color=colour, label=label)
    ax.axhline(example.numbers["All schools pooled"], color=BLACK, linestyle=":", label="all schools pooled")
    ax.set_xticks(range(len(places) + 1), [*example.schools["school"], "a new one"])
    ax.set(xlabel="school", ylabel="effect of coaching (points)")
