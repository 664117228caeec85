"""Learning the prior from the data.

The evidence is the probability of the data under a prior, averaged over all weights. Too narrow a prior cannot
reach the data, and too wide a one wastes its probability on weights that the data rule out. So the evidence has
a peak, and it needs no held-out rows to find it.

On the diabetes data with all squares and products, that peak lies close to the penalty that cross-validation
picks after 410 fits. The default model goes one step further and averages over the scale. Either way it avoids
the overfitting of least squares.
"""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import PolynomialFeatures

from ...analytic import AnalyticRegressor, Gaussian
from ...models import MCMCRegressor
from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, halves, legend_below
from . import Lesson


def run() -> Lesson:
    X, y = load_diabetes(return_X_y=True)
    X = np.delete(PolynomialFeatures(2, include_bias=False).fit_transform(X), 20, axis=1)  # Sex squared is sex.

    def error(model: AnalyticRegressor) -> float:
        return float(-cross_val_score(model, X, y, cv=10, scoring="neg_mean_squared_error").mean())

    scales = np.geomspace(0.02, 2, 41)
    fixed = [AnalyticRegressor(Gaussian(scale=s, relative_to_noise=True), standardize=True) for s in scales]
    evidence, errors = [model.fit(X, y).log_evidence_ for model in fixed], [error(model) for model in fixed]
    best = AnalyticRegressor(Gaussian(scale="evidence")).fit(X, y).map_scales_["prior_scale"]
    model = MCMCRegressor(random_state=0).fit(X, y)

    figure = Figure(figsize=(9, 6))
    top, bottom = halves(figure, 1.4)
    for ax, curve, label in zip(
        top.subplots(1, 2), (evidence, errors), ("log evidence", "cross-validated MSE"), strict=True
    ):
        ax.semilogx(scales, curve, color=BLUE)
        ax.axvline(best, color=BLACK, linestyle="--", linewidth=1, label="the scale with the greatest evidence")
        ax.set(xlabel="prior_scale (noise sds per sd of a column)", ylabel=label)
    legend_below(top, top.axes)
    plot_marginals(model, ["prior_scale", "noise_sd"], figure=bottom)

    numbers = {
        "Scale with the greatest evidence": best,
        "Scale with the least cross-validated error": scales[np.argmin(errors)],
        "Cross-validated MSE at that scale": min(errors),
        "Cross-validated MSE with the scale learned in each fold": error(AnalyticRegressor()),
        "Cross-validated MSE of least squares": error(AnalyticRegressor("flat")),
    }
    return Lesson("p(y | τ) = ∫ p(y | w) p(w | τ) dw", numbers, figure, {"learned scale": model.check(X, y)})
