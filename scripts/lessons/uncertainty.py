"""Uncertainty away from the data.

A hundred noisy points lie between x = 0 and x = 2, and predictions are asked for from −50 to 50. Among the
data the band is little more than the noise. Away from them, doubt about the slope is multiplied by the
distance, and the band fans out.

The sampled and the analytic band are computed independently, and agree even at the far ends. Both trust the
straight line, though: no band can warn that the world bends where there are no data.
"""

import numpy as np
from matplotlib.figure import Figure

from ...models import MCMCRegressor
from ...models.plots import plot_predictive
from ...models.plots.style import halves
from . import Lesson


def run() -> Lesson:
    X = np.linspace(0, 2, 100)[:, None]
    y = X[:, 0] + np.random.RandomState(2019).randn(100)
    model = MCMCRegressor(random_state=0).fit(X, y)

    figure, grid = Figure(figsize=(10, 4.2)), np.linspace(-50, 50, 1000)[:, None]
    for half, rows in zip(halves(figure), (grid, grid[440:580]), strict=True):
        plot_predictive(model, rows, x=rows[:, 0], data=(X, y), figure=half)
        half.axes[0].set_title("Far from the data" if rows is grid else "Near the data")

    numbers = {"Slope": model.twin_.coef_[0], "Intercept": model.twin_.intercept_}
    numbers["The band is narrowest at x ="] = grid[np.ptp(model.twin_.predict_interval(grid), axis=1).argmin(), 0]
    for x in (-50, 1, 50):
        numbers[f"Predictive sd at x = {x}, analytic"] = model.twin_.predictive([[x]]).std()[0]
        numbers[f"Predictive sd at x = {x}, sampled"] = model.predictive([[x]]).std()[0]
    return Lesson(
        "variance at x = σ² + σ² / n + (x − x̄)² · Var(slope)", numbers, figure, {"default prior": model.check(X, y)}
    )
