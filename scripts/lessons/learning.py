"""Learning the prior from the data.

The evidence is the probability of the data under a prior, averaged over all weights. Too narrow a prior cannot
reach the data, and too wide a one wastes its probability on weights that the data rule out. So the evidence has
a peak, and it needs no held-out rows to find it.

On the diabetes data with all squares and products, that peak lies close to the penalty that cross-validation
picks after 410 fits. Bayesian ridge goes one step further and averages over the scale. Either way it avoids
the overfitting of least squares.
"""

from types import SimpleNamespace

from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, Figure, halves, legend_below

FORMULA = "p(y | τ) = ∫ p(y | w) p(w | τ) dw"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 6))
    top, bottom = halves(figure, 1.4)

    curves = {"log evidence": example.evidence, "cross-validated MSE": example.errors}
    for ax, (name, curve) in zip(top.subplots(1, 2), curves.items(), strict=True):
        ax.semilogx(example.scales, curve, color=BLUE)
        ax.axvline(example.best_scale, color=BLACK, ls="--", linewidth=1, label="the scale with the greatest evidence")
        ax.set(xlabel="prior_scale (noise sds per sd of a column)", ylabel=name)
    legend_below(top, top.axes)

    plot_marginals(example.averaged, ["prior_scale", "noise_sd"], figure=bottom)
    return figure
