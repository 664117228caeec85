"""A Laplace prior is the L1 penalty.

The log of a Laplace density is −|w| / b, so the MAP minimises the squares plus an L1 penalty. That is the lasso.
The prior's kink at zero holds weak weights exactly there.

The zeros belong to the peak alone. The posterior spreads to both sides of them, and its mean has none: a zero
in a lasso fit does not say that the weight is known to be zero.
"""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso

from ...analytic import Laplace, lasso_alpha
from ...models import MCMCRegressor
from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, VERMILION, halves, legend_below
from . import Lesson


def run() -> Lesson:
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = MCMCRegressor(Laplace(scale=40.0), noise=54.0, random_state=0).fit(X, y)
    alpha = lasso_alpha(scale=40.0, noise_sd=54.0, n_samples=len(y))
    lasso = Lasso(alpha, tol=1e-13, max_iter=100_000).fit(X, y)

    figure = Figure(figsize=(9, 6.2))
    top, bottom = halves(figure, 1.5)
    ax = top.add_subplot()
    ax.axhline(0, color=BLACK, linewidth=0.5)
    ax.plot(X.columns, lasso.coef_, "o", color=BLACK, mfc="none", ms=10, label="scikit-learn's Lasso")
    ax.plot(X.columns, model.map_coef_, "x", color=VERMILION, label="MAP")
    ax.plot(np.arange(10) + 0.22, model.twin_.coef_, "s", color=BLUE, ms=4, label="posterior mean")
    ax.set(xlabel="predictor of the diabetes data", ylabel="weight")
    legend_below(top, [ax])
    plot_marginals(model, ["age", "s1", "s4", "bmi"], figure=bottom)

    numbers = {
        "Lasso's alpha for b = 40 and σ = 54": alpha,
        "Largest gap between the MAP and Lasso": np.abs(model.map_coef_ - lasso.coef_).max(),
        "Exact zeros in the MAP": (model.map_coef_ == 0).sum(),
        "Exact zeros in the posterior mean": (model.twin_.coef_ == 0).sum(),
    }
    formula = "The MAP minimises RSS / 2σ² + Σ |wⱼ| / b,  which is Lasso(alpha = σ² / (n·b))"
    return Lesson(formula, numbers, figure, {"Laplace prior": model.check(X, y)})
