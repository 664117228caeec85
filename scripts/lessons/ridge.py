"""A Gaussian prior is the L2 penalty.

The log of a Gaussian density is −w² / 2τ², so the MAP minimises the squares plus an L2 penalty. That is ridge
regression, and its penalty is the noise variance over the prior variance.

Beside a Laplace density of the same variance, the Gaussian is flat at zero and has lighter tails. So it
shrinks large weights harder, and sets none to zero. In the lower panels, PyMC's draws follow a Gaussian posterior,
whose peak is the ridge solution.
"""

from types import SimpleNamespace

import numpy as np
from scipy import stats

from ...models.plots.style import BLUE, VERMILION, Figure, halves, legend_below
from .diabetes import weight_panels

FORMULA = "The MAP minimises\nRSS / 2σ² + Σ wⱼ² / 2τ²,\nwhich is Ridge(alpha = σ² / τ²)"


def draw(example: SimpleNamespace) -> Figure:
    figure = Figure(figsize=(9, 6.2))
    top, bottom = halves(figure, 1.3)

    tau = example.tau
    b = tau / np.sqrt(2)  # A Laplace density's variance is 2b².
    w = np.linspace(-4 * tau, 4 * tau, 401)
    density, penalty = top.subplots(1, 2)
    for name, prior, colour, style in (
        ("Gaussian (L2)", stats.norm(0, tau), BLUE, "-"),
        ("Laplace (L1), same variance", stats.laplace(0, b), VERMILION, "--"),
    ):
        density.plot(w, prior.pdf(w), style, color=colour, label=name)
        penalty.plot(w, prior.logpdf(0) - prior.logpdf(w), style, color=colour)
    density.set(xlabel="weight", ylabel="prior density")
    penalty.set(xlabel="weight", ylabel="penalty: −log density, less its minimum")
    legend_below(top, [density])

    weight_panels(bottom, example)
    return figure
