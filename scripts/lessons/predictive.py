"""The posterior predictive.

A new y is the line's value at x plus fresh noise. Both are Gaussian and they are independent, so their
variances add. The line's share depends on x: it is small among the data and grows away from them.

At fixed scales a new row never raises this variance, and it falls toward σ² but not below. Where the rows lie
matters: ten rows spread over x say far more about distant points than ten rows in a bunch.
"""

import numpy as np
from matplotlib.figure import Figure

from ...analytic import AnalyticRegressor, Gaussian
from ...models import MCMCRegressor
from ...models.plots import plot_predictive
from ...models.plots.style import halves
from . import Lesson


def run() -> Lesson:
    figure, grid, far = Figure(figsize=(10, 4.2)), np.linspace(-6, 6, 121)[:, None], np.array([[5.0]])
    noise, numbers, checks = np.random.default_rng(8).normal(0, 2, 5), {}, {}
    noise = np.append(noise, noise[::-1])  # Mirrored, so that it tilts neither line.
    for (name, reach), half in zip({"bunched": 0.5, "spread": 5.0}.items(), halves(figure), strict=True):
        X = np.linspace(-reach, reach, 10)[:, None]
        y = 1 + 0.5 * X[:, 0] + noise
        model = MCMCRegressor(Gaussian(scale=3.0), noise=2.0, random_state=0).fit(X, y)
        plot_predictive(model, grid, x=grid[:, 0], data=(X, y), figure=half)
        half.axes[0].set(title=f"Ten {name} rows", ylim=(-28, 28))

        at = np.array([1.0, 5.0])  # The intercept comes first.
        numbers[f"Sd at x = 5, {name} rows"] = model.twin_.predictive(far).std()[0]
        numbers[f"√(σ² + xᵀSx), {name} rows"] = np.sqrt(2.0**2 + at @ model.twin_.posterior_.cov @ at)
        checks[f"{name} rows"] = model.check(X, y)
    many = AnalyticRegressor(Gaussian(scale=3.0), noise=2.0).fit(X, y, sample_weight=np.full(10, 1000))
    numbers["Sd at x = 5, a thousand times the spread rows (σ = 2)"] = many.predictive(far).std()[0]
    return Lesson("y at x ~ Normal(mᵀx,  σ² + xᵀSx)", numbers, figure, checks)
