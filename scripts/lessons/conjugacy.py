"""Conjugacy.

With a Gaussian prior and a known noise sd, the log prior and the log likelihood are both quadratic in the
weights. So is their sum, and the posterior is Gaussian again: precisions add, and the mean is an average of
prior and data, weighted by precision.

No sampler is needed, which is why this case can check one. With a prior mean of zero and covariance τ²I, the
posterior mean is the ridge solution.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from ...analytic import Gaussian
from ...models import MCMCRegressor
from ...models.plots.style import BLACK, SKY, VERMILION, legend_below
from . import Lesson


def run() -> Lesson:
    rng = np.random.default_rng(6)
    X = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 12)
    y = X @ [2.0, -1.0] + rng.normal(0, 1.5, 12)
    m0, S0 = np.array([0.5, 0.5]), np.array([[1.0, 0.3], [0.3, 1.0]])
    model = MCMCRegressor(Gaussian(m0, cov=S0), noise=1.5, fit_intercept=False, random_state=0).fit(X, y)
    S = np.linalg.inv(np.linalg.inv(S0) + X.T @ X / 1.5**2)
    m = S @ (np.linalg.solve(S0, m0) + X.T @ y / 1.5**2)

    figure = Figure(figsize=(7, 5.6))
    ax, angle = figure.add_subplot(), np.linspace(0, 2 * np.pi, 200)
    ax.plot(*np.asarray(model.idata_["posterior/weights"]).reshape(-1, 2).T, ".", ms=2, color=SKY, label="MCMC draws")
    circle = np.sqrt(stats.chi2.ppf(0.95, 2)) * np.array([np.cos(angle), np.sin(angle)])
    for name, mean, cov, colour, style in (
        ("prior", m0, S0, BLACK, "--"),
        ("analytic posterior", m, S, VERMILION, "-"),
    ):
        ax.plot(*(mean[:, None] + np.linalg.cholesky(cov) @ circle), style, color=colour, label=f"{name}, 95%")
        ax.plot(*mean, "+", color=colour, ms=10)
    ax.set(xlabel="first weight", ylabel="second weight", aspect="equal")
    legend_below(figure, [ax])

    exact = model.twin_.posterior_
    numbers = {
        "First weight's mean by the formula": m[0],
        "First weight's mean from the draws": model.coef_[0],
        "Largest gap between the formula and the analytic mean": np.abs(exact.mean - m).max(),
        "Largest gap between the formula and the analytic covariance": np.abs(exact.cov - S).max(),
    }
    formula = "S⁻¹ = S₀⁻¹ + XᵀX / σ²\nm = S (S₀⁻¹ m₀ + Xᵀy / σ²)"
    return Lesson(formula, numbers, figure, {"Gaussian prior": model.check(X, y)})
