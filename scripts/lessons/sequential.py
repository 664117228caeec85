"""Sequential updating.

Each batch's posterior is the next batch's prior. The likelihoods multiply, so neither the order nor the sizes
of the batches matter, and the end is the posterior of one fit to all rows.

One row pins down a single combination of intercept and slope, and a second row the other. After that the
posterior only tightens. A learned scale is learned afresh from all rows so far, so this holds for it too.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from ...analytic import AnalyticRegressor, Gaussian
from ...models import MCMCRegressor
from ...models.plots.style import BLACK, BLUE, SKY, VERMILION, legend_below
from . import Lesson, noisy_line


def run() -> Lesson:
    x, y = noisy_line(100, seed=7)
    X = np.column_stack([np.ones(100), x])  # A column of ones gives the intercept a proper prior.
    model = MCMCRegressor(Gaussian(scale=2.0), noise=1.0, fit_intercept=False, random_state=0)
    model.partial_fit(np.zeros((1, 2)), [0.0])  # A row of zeros says nothing, so this is the prior.

    figure, checks, seen = Figure(figsize=(11, 5.4)), {}, 0
    plane, ends = np.stack(np.meshgrid(*[np.linspace(-6, 6, 400)] * 2), axis=-1), np.array([[1, -2], [1, 2]])
    for rows, (top, bottom) in zip((0, 1, 2, 20, 100), figure.subplots(2, 5, sharey="row").T, strict=True):
        if rows:
            model.partial_fit(X[seen:rows], y[seen:rows])
        exact, draws, seen = model.twin_.posterior_, model.posterior_.rvs(400, random_state=0), rows
        density = stats.multivariate_normal(exact.mean, exact.cov)
        top.plot(*draws.T, ".", ms=2, color=SKY, label="MCMC draws", zorder=0)
        top.contour(*plane.T.swapaxes(1, 2), density.pdf(plane), [0.05 * density.pdf(exact.mean)], colors=VERMILION)
        top.plot([], [], color=VERMILION, label="analytic 95% region")
        top.set(title=f"{rows} row{'s' * (rows != 1)}", xlabel="intercept", ylabel="slope" * (rows == 0))
        bottom.plot(ends[:, 1], ends @ draws[:12].T, color=BLUE, alpha=0.5, linewidth=0.8)[0].set_label("lines drawn")
        bottom.plot(x[:rows], y[:rows], ".", color=BLACK, ms=7 if rows < 3 else 3, label="data")
        bottom.set(xlabel="x", ylabel="y" * (rows == 0), ylim=(-7, 8))
        checks[f"after {top.get_title()}"] = model.check()
    legend_below(figure, figure.axes)

    at_once = AnalyticRegressor(Gaussian(scale=2.0), noise=1.0, fit_intercept=False).fit(X, y)
    learned = AnalyticRegressor()
    for row in reversed(range(100)):
        learned.partial_fit(x[[row]], y[[row]])
    numbers = {
        "Slope after the last batch": exact.mean[1],
        "Largest gap from one fit": np.abs(exact.mean - at_once.coef_).max(),
        "The same with learned scales, row by row, backwards": abs(learned.coef_ - AnalyticRegressor().fit(x, y).coef_)[
            0
        ],
    }
    return Lesson("p(w | D₁, D₂) ∝ p(D₂ | w) · p(w | D₁)", numbers, figure, checks)
