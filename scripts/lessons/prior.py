"""The prior's location and scale steer the estimate.

A prior pulls the weights toward its mean, which need not be zero: here it is 100. As its scale falls, the MAP
moves steadily closer, by straight-line distance under the Gaussian prior and by summed absolute differences
under the Laplace. A single weight may still move away for a while.

The pull competes with the data. Below, the true slope is 2 and a confident prior says −2. It ruins the fit to
10 rows, and hardly touches the fit to 10,000.
"""

from types import SimpleNamespace

from ...models.plots import plot_marginals
from ...models.plots.style import BLACK, BLUE, Figure, halves, legend_below

FORMULA = "The MAP minimises\nRSS / 2σ² + Σ (wⱼ − mⱼ)² / 2τ²,\nor RSS / 2σ² + Σ |wⱼ − mⱼ| / b"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 6.4))
    top, bottom = halves(figure, 1.4)

    for ax, (family, path) in zip(top.subplots(1, 2, sharey=True), example.paths.items(), strict=True):
        lines = ax.semilogx(path, color=BLUE, linewidth=1)
        lines[0].set_label("a weight of the diabetes data")
        ax.axhline(example.prior_mean, color=BLACK, linestyle=":", label="the prior's mean")
        ax.set(title=f"{family} prior", xlabel="the prior's scale", ylabel="MAP weight")
    legend_below(top, top.axes)

    stated = f"{example.bad_prior.mean:g} ± {example.bad_prior.scale:g}".replace("-", "−")
    for half, (rows, fit) in zip(bottom.subfigures(1, 2), example.fits.items(), strict=True):
        plot_marginals(fit, ["x0"], figure=half)
        half.axes[0].set(xlabel=f"slope (truth 2, prior {stated})", title=f"{rows:,} rows")
    return figure
