"""Maximum likelihood is least squares.

Suppose that each y is Gaussian around the line, as drawn sideways in the figure. The log likelihood is then a
constant less the residual sum of squares (RSS) over 2σ², so the likeliest line is the one with the least squares.

A flat prior adds nothing to the log likelihood, so its MAP is that same line. What Bayes adds is the rest of
the posterior, which says how far from the line the truth may be.
"""

from types import SimpleNamespace

import numpy as np
from scipy import stats

from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, VERMILION, Figure, halves, legend_below

FORMULA = "log p(y | w) = −RSS(w) / 2σ² − n log(σ√(2π))"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 6.5))
    top, bottom = halves(figure, 1.5)
    intercept = example.model.map_intercept_
    slope = example.model.map_coef_[0]

    ax = top.add_subplot()
    ends = np.array([-2.0, 2.0])
    ax.plot(example.x, example.y, ".", color=BLACK, label="data")
    ax.plot(ends, intercept + slope * ends, color=VERMILION, label="least squares = MAP")
    noise = np.linspace(-3, 3, 100)
    for x in (-1.5, -0.5, 0.5, 1.5):
        y = intercept + slope * x + noise
        ax.fill_betweenx(y, x, x + stats.norm.pdf(noise), color=BLUE, alpha=0.3, label="density of y at that x")
    ax.set(xlabel="x", ylabel="y")
    legend_below(top, [ax])

    plot_marginals(example.model, ["intercept", "x0"], figure=bottom)
    bottom.axes[1].set_xlabel("slope")
    return figure
