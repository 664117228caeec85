"""A Laplace prior is the L1 penalty.

The log of a Laplace density is −|w| / b, so the MAP minimises the squares plus an L1 penalty. That is the lasso.
The prior's kink at zero holds weak weights exactly there.

The zeros belong to the peak alone. The posterior spreads to both sides of them, and its mean has none: a zero
in a lasso fit does not say that the weight is known to be zero. In the lower panels, PyMC's draws of the three
weak weights are densest at the kink, but none lies on it.

The upper right panel shows what each prior does to an estimate. The Gaussian shrinks all of them by one factor, and
the Laplace takes the same amount off every large one. The horseshoe and the spike-and-slab flatten small ones, and
leave large ones nearly whole.
"""

from types import SimpleNamespace

import numpy as np
from matplotlib.figure import SubFigure

from ...models.plots.style import BLACK, BLUE, GREEN, GREY, VERMILION, Figure, halves, legend_below
from .diabetes import weight_panels

FORMULA = "The MAP minimises\nRSS / 2σ² + Σ |wⱼ| / b,\nwhich is Lasso(alpha = σ² / (n·b))"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 6.2))
    top, bottom = halves(figure, 1.3)

    left, right = top.subfigures(1, 2, width_ratios=(3, 2))
    _shrinkage(right, example)

    ax = left.add_subplot()
    names = example.data.feature_names
    beside = np.arange(len(names)) + 0.22
    ax.axhline(0, color=BLACK, linewidth=0.5)
    ax.plot(names, example.lasso.coef_, "o", color=BLACK, mfc="none", ms=10, label="scikit-learn's Lasso")
    ax.plot(names, example.exact.map_coef_, "x", color=VERMILION, label="MAP")
    ax.plot(beside, example.exact.coef_, "s", color=BLUE, ms=4, label="posterior mean")
    ax.set(xlabel="predictor of the diabetes data", ylabel="weight")
    legend_below(left, [ax])

    weight_panels(bottom, example)
    return figure


def _shrinkage(figure: SubFigure, example: SimpleNamespace) -> None:
    ax = figure.add_subplot()
    ax.plot(example.estimates, example.estimates, color=GREY, linewidth=0.5)
    styles = zip((BLACK, VERMILION, BLUE, GREEN), (":", "-.", "-", "--"), strict=True)
    for (name, means), (colour, dashes) in zip(example.shrunk.items(), styles, strict=True):
        ax.plot(example.estimates, means, dashes, color=colour, label=name)
    ax.set(xlabel="least-squares estimate, in standard errors", ylabel="posterior mean")
    figure.legend(loc="outside lower center", ncols=2)
