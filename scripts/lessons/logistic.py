"""From the discriminative model to logistic regression.

The first lesson's table of P(y | x) needs rows in every cell, which a continuous x never gives. Logistic regression
fills the table from a line: it takes the log odds of y = 1 to be linear in x. It is still discriminative, since it
says nothing of where x comes from.

The priors play the same parts as before. A Gaussian one adds an L2 penalty to the log loss, and a Laplace one adds an
L1 penalty, so the two MAPs are scikit-learn's two penalised fits. Only the Laplace MAP has an exact zero.

The posterior adds what a penalised fit leaves out. Each coefficient gets an interval, and so does each probability.
A prediction is the average of the curves that the data allow, and not the one curve at the peak. No prior is conjugate
here, so the analytic answer comes from importance sampling, and PyMC's draws are checked against it.
"""

from types import SimpleNamespace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ...analytic import AnalyticRegressor
from ...models.plots.style import BLACK, BLUE, GREY, VERMILION, Figure, halves, legend_below
from ..overlay import overlay

FORMULA = "The MAP minimises the log loss\n+ Σ wⱼ² / 2τ², which is L2 with C = τ²,\nor + Σ |wⱼ| / b, L1 with C = b"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 6.4))
    top, bottom = halves(figure, 1.0)

    left, right = top.subplots(1, 2, sharex=True, sharey=True)
    _coefficients(left, example.names, example.exact, example.l2)
    _coefficients(right, example.names, example.sparse, example.l1)
    left.set_title("Gaussian prior, and the L2 penalty")
    right.set_title("Laplace prior, and the L1 penalty")
    left.invert_yaxis()
    legend_below(top, [left])

    curve, density = bottom.subfigures(1, 2)
    _probabilities(curve, example)
    ax = density.add_subplot()
    draws = example.draws.posterior["weights"].to_numpy()
    overlay(ax, example.exact.posterior_.marginal("x0"), draws[..., 0], mode=example.exact.map_coef_[0])
    ax.set_xlabel("coefficient of radius, under the Gaussian prior")
    legend_below(density, [ax], columns=2)
    return figure


def _coefficients(ax: Axes, labels: list[str], fit: AnalyticRegressor, scikit_learns: np.ndarray) -> None:
    rows = fit.summary().loc[[f"x{j}" for j in range(len(labels))]]
    beside = np.arange(len(labels)) + 0.3
    ax.axvline(0, color=BLACK, linewidth=0.5)
    ax.plot(scikit_learns, labels, "o", color=BLACK, mfc="none", ms=10, label="scikit-learn's LogisticRegression")
    ax.plot(fit.map_coef_, labels, "x", color=VERMILION, label="MAP")
    ax.hlines(beside, rows["lower"], rows["upper"], color=BLUE)
    ax.plot(rows["mean"], beside, "s", color=BLUE, ms=4, label="posterior mean and 95% interval")
    ax.set_xlabel("change in the log odds for one sd")


def _probabilities(figure: SubFigure, example: SimpleNamespace) -> None:
    ax = figure.add_subplot()
    ax.plot(example.X[:, 0], example.y, "|", color=GREY, label="tumours")
    ax.fill_between(example.radii, *example.limits.T, color=BLUE, alpha=0.2, linewidth=0, label="95% interval")
    ax.plot(example.radii, example.averaged, color=BLUE, label="posterior mean")
    ax.plot(example.radii, example.at_the_map, "--", color=VERMILION, label="at the MAP")
    ax.set(xlabel="radius, in sds, under the Gaussian prior", ylabel="P(malignant)")
    legend_below(figure, [ax], columns=2)
