"""The prior's location and scale steer the estimate.

A prior pulls the weights toward its mean, which need not be zero: here it is 100. As its scale falls, the MAP
moves steadily closer, by straight-line distance under the Gaussian prior and by summed absolute differences
under the Laplace. A single weight may still move away for a while.

The pull competes with the data. Below, the true slope is 2 and a confident prior says −2. It ruins the fit to
10 rows, and hardly touches the fit to 10,000.
"""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

from ...analytic import Gaussian, Laplace, coefficient_path
from ...models import MCMCRegressor
from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, halves, legend_below
from . import Lesson, noisy_line


def run() -> Lesson:
    figure = Figure(figsize=(9, 6.4))
    top, bottom = halves(figure, 1.4)
    scales, numbers, checks = np.geomspace(1, 10_000, 81), dict[str, float](), {}

    X, y = load_diabetes(return_X_y=True)
    for ax, family, norm in zip(top.subplots(1, 2, sharey=True), (Gaussian, Laplace), (2, 1), strict=True):
        path = coefficient_path(X, y, scales, prior=family(mean=100.0), noise=54.0)
        distance = np.linalg.norm(path - 100, ord=norm, axis=1)
        numbers |= {f"{family.__name__}: L{norm} distance at scale {scales[k]:,.0f}": distance[k] for k in (80, 40, 0)}
        ax.semilogx(path, color=BLUE, linewidth=1)[0].set_label("a weight of the diabetes data")
        ax.axhline(100, color=BLACK, linestyle=":", label="the prior's mean")
        ax.set(title=f"{family.__name__} prior", xlabel="the prior's scale", ylabel="MAP weight")
    legend_below(top, top.axes)

    for rows, half in zip((10, 10_000), bottom.subfigures(1, 2), strict=True):
        X, y = noisy_line(rows, seed=5)
        model = MCMCRegressor(Gaussian(mean=-2.0, scale=0.2), noise=1.0, random_state=0).fit(X, y)
        plot_marginals(model, ["x0"], figure=half)
        half.axes[0].set(xlabel="slope (truth 2, prior −2 ± 0.2)", title=f"{rows:,} rows")
        numbers[f"Slope from {rows:,} rows under the bad prior"] = model.map_coef_[0]
        checks[f"{rows:,} rows"] = model.check(X, y)
    formula = "The MAP minimises RSS / 2σ² + Σ (wⱼ − mⱼ)² / 2τ²,  or RSS / 2σ² + Σ |wⱼ − mⱼ| / b"
    return Lesson(formula, numbers, figure, checks)
