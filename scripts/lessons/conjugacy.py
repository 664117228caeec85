"""Conjugacy.

With a Gaussian prior and a known noise sd, the log prior and the log likelihood are both quadratic in the
weights. So is their sum, and the posterior is Gaussian again: precisions add, and the mean is an average of
prior and data, weighted by precision.

No sampler is needed, which is why this case can check one: PyMC is told only the model, and its draws fill the
formula's ellipse. With a prior mean of zero and covariance τ²I, the posterior mean is the ridge solution.
"""

from types import SimpleNamespace

from ...models.plots.style import BLACK, SKY, VERMILION, Figure, legend_below
from ..overlay import ANALYTIC, PYMC, overlay
from .ellipse import ellipse

FORMULA = "w | y ~ Normal(m, S)\nS⁻¹ = S₀⁻¹ + XᵀX / σ²\nm = S (S₀⁻¹ m₀ + Xᵀy / σ²)"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 5.2))
    axes = figure.subplot_mosaic([["joint", "first"], ["joint", "second"]], width_ratios=[1.3, 1])

    joint = axes["joint"]
    joint.plot(*example.weights.T, ".", ms=1.5, color=SKY, alpha=0.5, label=PYMC)
    for name, mean, covariance, colour, style in (
        ("prior", example.m0, example.S0, BLACK, "--"),
        (ANALYTIC, example.m, example.S, VERMILION, "-"),
    ):
        joint.plot(*ellipse(mean, covariance), style, color=colour, label=name)
        joint.plot(*mean, "+", color=colour, ms=10)
    joint.set(title="Means and 95% regions", xlabel="first weight", ylabel="second weight", aspect="equal")

    for j, name in enumerate(("first", "second")):
        overlay(axes[name], example.exact.posterior_.marginal(f"x{j}"), example.weights[:, j])
        axes[name].set_xlabel(f"{name} weight")
    legend_below(figure, figure.axes)
    return figure
