"""The effects of a grouping's levels."""

import math
from typing import Any

import numpy as np

from ...analytic.interface import INTERCEPT, interval_levels, listed
from ..tabular.estimator import unwrapped
from .style import BLACK, BLUE, SKY, Figure, legend_below, panels, plain, styled

_MOST_NAMED = 40
"""Levels. More have no room for their names."""
_MOST_LEVELS = 150
"""More would merge into a block of ink."""
_PANELS_PER_ROW = 4


@styled()
def plot_groups(model: Any, name: str, prob: float = 0.95) -> Figure:
    """Each level's median and interval, with a panel for each term, in the order of the first term's effects.

    Of more than 150 levels, so many are shown, at even steps through that order.
    """
    fitted = unwrapped(model).state_
    names = [grouping.name for grouping in fitted.stated.groupings]
    if name not in names:
        raise ValueError(f"The model has no grouping {name!r}. It has {listed(names) or 'none'}.")
    place = names.index(name)
    terms = fitted.stated.groupings[place].terms
    levels = fitted.stated.groupings[place].levels
    posterior = fitted.posterior

    ranks = np.linspace(0, len(levels) - 1, min(len(levels), _MOST_LEVELS)).round().astype(int)
    first_term = posterior.components.mean_effects[place] @ posterior.regression.model.term_matrices[place][0]
    shown = np.argsort(-first_term, kind="stable")[ranks]
    effects = posterior.effects(place, np.add.outer(np.arange(len(terms)), shown * len(terms)).ravel())
    low, high = interval_levels(prob)
    quantiles = effects.ppf([[low], [0.5], [high]]).reshape(3, len(terms), len(shown))

    is_named = len(levels) <= _MOST_NAMED
    rows = math.ceil(len(terms) / _PANELS_PER_ROW)
    columns = math.ceil(len(terms) / rows)
    height = 0.9 + 0.18 * min(len(levels), _MOST_NAMED) if is_named else 4.5
    figure, axes = panels(len(terms), Figure(figsize=(max(6.5, 1.2 + 2.4 * columns), 0.5 + rows * height)))
    for k, (ax, term) in enumerate(zip(axes, terms, strict=True)):
        lower, median, upper = quantiles[:, k]
        ax.hlines(ranks + 1, lower, upper, color=SKY, lw=2 if is_named else 1, label=f"{100 * prob:g}% interval")
        ax.plot(median, ranks + 1, "o", ms=4 if is_named else 2, color=BLUE, label="median")
        ax.axvline(0, color=BLACK, linewidth=0.6)
        ax.invert_yaxis()
        ax.set_xlabel("added to the intercept" if term == INTERCEPT else f"added to the weight of\n{plain(term)}")
        ax.locator_params(axis="x", nbins=5)
        if is_named:
            ax.set_yticks(ranks + 1, [plain(levels[j]) for j in shown])
            ax.set_ylim(len(levels) + 0.6, 0.4)
        else:
            ax.yaxis.set_major_formatter("{x:,.0f}")
        if k % columns:
            ax.tick_params(labelleft=False)
        else:
            ax.set_ylabel(plain(name) if is_named else f"{plain(name)}, by rank")
    if len(shown) < len(levels):
        figure.suptitle(f"{len(shown)} of {len(levels):,} levels, at even steps")
    legend_below(figure, axes)
    root: Figure = figure
    return root
