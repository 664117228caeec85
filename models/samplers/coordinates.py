"""The coordinates that the fast samplers move in, where the posterior is close to a standard normal."""

import numpy as np

from ...analytic.interface import Array, Draws, Guide, Regression, Whitening, density, repeated


class Coordinates:
    """``z`` for the coefficients (see ``Whitening``), and ``<name>_z`` for each learned scale's standardised log."""

    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        self.guide = Guide(regression)

    def points(self, draws: Draws) -> dict[str, Array]:
        """The values of the summarised model's free variables, one draw per row."""
        values = {"z": Whitening(self.regression, draws.scales).z(draws.theta)}
        for name, (centre, width) in self.guide.standardisation.items():
            values[f"{name}_z"] = (np.log(draws.scales[name]) - centre) / width
        return values

    def draws(self, points: dict[str, Array]) -> Draws:
        """The inverse of ``points``."""
        scales = repeated(self.regression.model.fixed, len(points["z"]))
        for name, (centre, width) in self.guide.standardisation.items():
            scales[name] = np.exp(centre + width * points[f"{name}_z"])
        return Draws(Whitening(self.regression, scales).theta(points["z"]), scales)

    def log_density(self, draws: Draws) -> Array:
        """The log posterior of the draws' ``points``, up to a constant."""
        return density.log_joint(self.regression, draws) + log_jacobian(self.regression, draws, whitened=True)


def log_jacobian(regression: Regression, draws: Draws, *, whitened: bool) -> Array:
    """What a sampler's change of variables adds to the log density, up to a constant."""
    total = np.zeros(len(draws.theta))
    for name in regression.model.hyperpriors:
        total += np.log(draws.scales[name])
    if whitened:
        total += Whitening(regression, draws.scales).log_jacobian
    return total
