"""Overfitting.

Disease progression is fitted to powers of body mass index (BMI), up to the tenth. Least squares follows the
noise and swerves at the edges, so it predicts held-out rows badly; its weights are so uncertain that even
Monte Carlo error shows in the sampled score. Bayesian ridge and lasso have the same
ten columns but stay nearly straight, and predict about as well as a straight line.

The powers are left unstandardised, so the tiny high powers would need huge weights, which the prior doubts.
Under such a prior, the evidence and leave-one-out barely change with the degree: surplus columns cost nothing.
Without a prior, leave-one-out falls.
"""

from types import SimpleNamespace

import numpy as np
from matplotlib.axes import Axes

from ...models.plots.style import BLACK, BLUE, GREY, VERMILION, Figure, legend_below

FORMULA = "y = intercept + w₁x + w₂x² + … + w₁₀x¹⁰ + noise"

_COLOURS = {"least squares": BLACK, "Bayesian ridge": BLUE, "Bayesian lasso": VERMILION}


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(10, 7.2))
    (curves, bars), (evidence, loo) = figure.subplots(2, 2)
    _curves(curves, example)
    _errors(bars, example)

    degrees = example.degrees
    for name, colour in _COLOURS.items():
        evidence.plot(degrees, [example.evidence[name, degree] for degree in degrees], ".-", color=colour)
        loo.plot(degrees, [example.loo[name, degree] for degree in degrees], ".-", color=colour)
    evidence.set(xlabel="degree", ylabel="log evidence", title="Evidence (least squares has none)", xticks=degrees)
    loo.set(xlabel="degree", ylabel="log predictive density", title="Leave-one-out", xticks=degrees)

    # Both are logs of probabilities, so give their axes the same span.
    middle = np.mean(evidence.get_ylim())
    span = np.ptp(loo.get_ylim())
    evidence.set_ylim(middle - span / 2, middle + span / 2)

    legend_below(figure, [curves])
    return figure


def _curves(ax: Axes, example: SimpleNamespace) -> None:
    ax.plot(example.bmi, example.y, ".", color=GREY, ms=3, label="data")
    grid = np.linspace(example.bmi.min(), example.bmi.max(), 300)
    powers = grid[:, None] ** example.degrees
    for k, (name, colour) in enumerate(_COLOURS.items()):
        ax.plot(grid, example.fits[name, "analytic"].predict(powers), color=colour, label=f"{name}, analytic")
        staggered = slice(4 * k, None, 12)  # So that one model's dots do not hide another's.
        sampled = example.fits[name, "sampled"].predict(powers[staggered])
        ax.plot(grid[staggered], sampled, "o", color=colour, mfc="white", ms=4, label=f"{name}, sampled")
    ax.set(xlabel="BMI (centred and scaled)", ylabel="progression", title="The fitted curves")


def _errors(ax: Axes, example: SimpleNamespace) -> None:
    for k, (name, colour) in enumerate(_COLOURS.items()):
        for way, shift, face in (("analytic", -0.2, colour), ("sampled", 0.2, "white")):
            bar = ax.bar(k + shift, example.errors[name, way], width=0.36, facecolor=face, edgecolor=colour)
            ax.bar_label(bar, fmt=f"{way}\n%.0f", fontsize=8)
    ax.set_xticks(range(len(_COLOURS)), list(_COLOURS))
    ax.set(xlabel="model", ylabel="mean squared error", title="Ten-fold cross-validation", ymargin=0.15)
