"""Maximum likelihood is least squares.

Suppose that each y is Gaussian around the line, as drawn sideways in the figure. The log likelihood is then a
constant less the residual sum of squares (RSS) over 2σ², so the likeliest line is the one with the least squares.

A flat prior adds nothing to the log likelihood, so its MAP is that same line. What Bayes adds is the rest of
the posterior, which says how far from the line the truth may be.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import optimize, stats

from ...models import MCMCRegressor
from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, VERMILION, halves, legend_below
from . import Lesson, noisy_line


def run() -> Lesson:
    X, y = noisy_line(40, seed=2)
    model = MCMCRegressor("flat", noise=1.0, random_state=0).fit(X, y)
    least_squares = np.polyfit(X[:, 0], y, 1)
    likeliest = optimize.minimize(lambda p: -model.log_likelihood(p[:1], p[1]), [0.0, 0.0]).x

    figure = Figure(figsize=(9, 6.5))
    top, bottom = halves(figure, 1.5)
    ax, ends, z = top.add_subplot(), np.array([-2.0, 2.0]), np.linspace(-3, 3, 100)
    ax.plot(X, y, ".", color=BLACK, label="data")
    ax.plot(ends, model.map_intercept_ + model.map_coef_ * ends, color=VERMILION, label="least squares = MAP")
    for x in (-1.5, -0.5, 0.5, 1.5):
        centre = model.map_intercept_ + model.map_coef_[0] * x
        ax.fill_betweenx(centre + z, x, x + stats.norm.pdf(z), color=BLUE, alpha=0.3, label="density of y at that x")
    ax.set(xlabel="x", ylabel="y")
    legend_below(top, [ax])
    plot_marginals(model, figure=bottom)

    numbers = {
        "Slope by least squares": least_squares[0],
        "Slope by maximising the likelihood": likeliest[0],
        "Slope of the MAP under a flat prior": model.map_coef_[0],
    }
    return Lesson("log p(y | w) = −RSS(w) / 2σ² − n log(σ√(2π))", numbers, figure, {"flat prior": model.check(X, y)})
