"""A Gaussian prior is the L2 penalty.

The log of a Gaussian density is −w² / 2τ², so the MAP minimises the squares plus an L2 penalty. That is ridge
regression, and its penalty is the noise variance over the prior variance.

Beside a Laplace density of the same variance, the Gaussian is flat at zero and has lighter tails. So it
shrinks large weights harder, and sets none to zero.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

from ...analytic import Gaussian, ridge_alpha
from ...models import MCMCRegressor
from ...models.plots import plot_marginals
from ...models.plots.style import BLUE, VERMILION, halves, legend_below
from . import Lesson


def run() -> Lesson:
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = MCMCRegressor(Gaussian(scale=100.0), noise=54.0, random_state=0).fit(X, y)
    alpha = ridge_alpha(scale=100.0, noise_sd=54.0)
    ridge = Ridge(alpha).fit(X, y)

    figure = Figure(figsize=(9, 6.2))
    top, bottom = halves(figure, 1.5)
    (left, right), w = top.subplots(1, 2), np.linspace(-400, 400, 401)
    priors = {"Gaussian (L2)": stats.norm(0, 100), "Laplace (L1), same variance": stats.laplace(0, 100 / np.sqrt(2))}
    for (name, prior), colour, style in zip(priors.items(), (BLUE, VERMILION), ("-", "--"), strict=True):
        left.plot(w, prior.pdf(w), style, color=colour, label=name)
        right.plot(w, prior.logpdf(0) - prior.logpdf(w), style, color=colour)
    left.set(xlabel="weight", ylabel="prior density")
    right.set(xlabel="weight", ylabel="penalty: −log density, less its minimum")
    legend_below(top, [left])
    plot_marginals(model, ["age", "s1", "s4", "bmi"], figure=bottom)

    numbers = {
        "Ridge's alpha for τ = 100 and σ = 54": alpha,
        "Largest gap between the MAP and Ridge": np.abs(model.map_coef_ - ridge.coef_).max(),
        "Exact zeros in the MAP": (model.map_coef_ == 0).sum(),
    }
    formula = "The MAP minimises RSS / 2σ² + Σ wⱼ² / 2τ²,  which is Ridge(alpha = σ² / τ²)"
    return Lesson(formula, numbers, figure, {"Gaussian prior": model.check(X, y)})
