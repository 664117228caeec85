"""Overfitting.

Disease progression is fitted to powers of body mass index (BMI), up to the tenth. Least squares follows the
noise and swerves at the edges, so it predicts held-out rows badly; its weights are so uncertain that even
Monte Carlo error shows in the sampled score. Bayesian ridge and lasso have the same
ten columns but stay nearly straight, and predict about as well as a straight line.

The powers are left unstandardised, so the tiny high powers would need huge weights, which the prior doubts.
Under such a prior, the evidence and leave-one-out barely change with the degree: surplus columns cost nothing.
Without a prior, leave-one-out falls.
"""

import arviz_stats
import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score

from ...analytic import AnalyticRegressor
from ...models import MCMCRegressor
from ...models.plots.style import BLACK, BLUE, GREY, VERMILION, legend_below
from . import Lesson

MODELS = {
    "least squares": ("flat", BLACK),
    "Bayesian ridge": ("gaussian", BLUE),
    "Bayesian lasso": ("laplace", VERMILION),
}


def run() -> Lesson:
    data, y = load_diabetes(return_X_y=True)
    bmi, grid, degrees = (data[:, [2]], np.linspace(data[:, 2].min(), data[:, 2].max(), 300)[:, None], np.arange(1, 11))
    X, figure, numbers, checks = bmi**degrees, Figure(figsize=(10, 7.2)), {}, {}
    (curves, bars), (evidence, loo) = figure.subplots(2, 2)
    curves.plot(bmi, y, ".", color=GREY, ms=3, label="data")

    for k, (name, (prior, colour)) in enumerate(MODELS.items()):
        analytic = AnalyticRegressor(prior, standardize=False).fit(X, y)
        sampled = MCMCRegressor(prior, standardize=False, random_state=0).fit(X, y)
        curves.plot(grid, analytic.predict(grid**degrees), color=colour, label=f"{name}, analytic")
        dots = grid[4 * k :: 12]
        curves.plot(
            dots, sampled.predict(dots**degrees), "o", color=colour, mfc="white", ms=4, label=f"{name}, sampled"
        )
        for shift, how, model, face in ((-0.2, "analytic", analytic, colour), (0.2, "sampled", sampled, "white")):
            error = -cross_val_score(model, X, y, cv=10, scoring="neg_mean_squared_error").mean()
            bars.bar_label(
                bars.bar(k + shift, error, 0.36, facecolor=face, edgecolor=colour), fmt=f"{how}\n%.0f", fontsize=8
            )
            numbers[f"Cross-validated MSE, {name}, {how}"] = error
        checks[name] = sampled.check(X, y)

        fits = [AnalyticRegressor(prior, standardize=False).fit(X[:, :d], y) for d in degrees]
        evidence.plot(degrees, [fit.log_evidence_ for fit in fits], ".-", color=colour)
        if prior == "laplace":  # It has no closed form for leave-one-out, so ArviZ estimates that from draws.
            trees = (clone(sampled).fit(X[:, :d], y).to_arviz(X[:, :d], y, groups=["log_likelihood"]) for d in degrees)
            scores = [arviz_stats.loo(tree).elpd for tree in trees]
        else:
            scores = [fit.loo(X[:, :d], y).sum() for d, fit in zip(degrees, fits, strict=True)]
        loo.plot(degrees, scores, ".-", color=colour)

    curves.set(xlabel="BMI (centred and scaled)", ylabel="progression", title="The fitted curves")
    bars.set_xticks(range(3), list(MODELS))
    bars.set(xlabel="model", ylabel="mean squared error", title="Ten-fold cross-validation", ymargin=0.15)
    evidence.set(xlabel="degree", ylabel="log evidence", title="Evidence (least squares has none)", xticks=degrees)
    evidence.set_ylim(np.mean(evidence.get_ylim()) + np.array([-0.5, 0.5]) * np.ptp(loo.get_ylim()))
    loo.set(xlabel="degree", ylabel="log predictive density", title="Leave-one-out", xticks=degrees)
    legend_below(figure, [curves])
    return Lesson("y = intercept + w₁x + w₂x² + … + w₁₀x¹⁰ + noise", numbers, figure, checks)
