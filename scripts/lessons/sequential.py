"""Sequential updating.

Each batch's posterior is the next batch's prior. The likelihoods multiply, so neither the order nor the sizes
of the batches matter, and the end is the posterior of one fit to all rows.

One row pins down a single combination of intercept and slope, and a second row the other. After that the
posterior only tightens. A learned scale is learned afresh from all rows so far, so this holds for it too.
"""

from types import SimpleNamespace

import numpy as np

from ...models.plots.style import BLACK, BLUE, SKY, VERMILION, Figure, legend_below
from ..text import counted
from .ellipse import ellipse

FORMULA = "p(w | D₁, D₂) ∝ p(D₂ | w) · p(w | D₁)"

_DOTS, _LINES = 400, 12
"""How many draws are shown as points, and how many of those as lines."""


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(11, 5.4))
    planes, lines = figure.subplots(2, len(example.after), sharex="row", sharey="row")
    ends = np.array([-2.0, 2.0])

    for plane, ax, (seen, fit) in zip(planes, lines, example.after.items(), strict=True):
        exact = fit.twin_.posterior_
        intercepts, slopes = fit.posterior_.rvs(_DOTS, random_state=0).T
        plane.plot(intercepts, slopes, ".", ms=2, color=SKY, label="MCMC draws")
        plane.plot(*ellipse(exact.mean, exact.cov), color=VERMILION, label="analytic 95% region")
        plane.set(title=counted(seen, "row"), xlabel="intercept", xlim=(-6, 6), ylim=(-6, 6))

        for intercept, slope in zip(intercepts[:_LINES], slopes[:_LINES], strict=True):
            ax.plot(ends, intercept + slope * ends, color=BLUE, alpha=0.5, linewidth=0.8, label="lines drawn")
        ax.plot(example.x[:seen], example.y[:seen], ".", color=BLACK, ms=7 if seen <= 2 else 3, label="data")
        ax.set(xlabel="x", ylim=(-7, 8))

    planes[0].set_ylabel("slope")
    lines[0].set_ylabel("y")
    legend_below(figure, figure.axes)
    return figure
