"""Uncertainty away from the data.

A hundred noisy points lie between x = 0 and x = 2, and predictions are asked for from −50 to 50. Among the
data the band is little more than the noise. Away from them, doubt about the slope is multiplied by the
distance, and the band fans out.

The sampled and the analytic band are computed independently, and agree even at the far ends. Both trust the
straight line, though: no band can warn that the world bends where there are no data.
"""

from types import SimpleNamespace

import numpy as np

from ...models.plots import plot_predictive
from ...models.plots.style import Figure, halves

FORMULA = "variance at x = σ² + σ² / n + (x − x̄)² · Var(slope)"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(10, 4.2))
    views = {"Far from the data": example.grid, "Near the data": np.linspace(-6, 8, 141)}
    for half, (title, x) in zip(halves(figure), views.items(), strict=True):
        plot_predictive(example.sampled, x[:, None], x=x, data=(example.X, example.y), figure=half)
        half.axes[0].set_title(title)
    return figure
