"""The coordinates that the fast samplers move in, where the posterior is close to a standard normal."""

import numpy as np

from ...analytic.interface import Array, Draws, Guide, Regression, Whitening, density, repeated

_MOST_ROWS = 1e14
"""The log density is the count of rows times a number that is seldom above 30, and is rounded at 2e-16 of its size.
At this count the rounding nears 1, which is all that tells a likely point from an unlikely one."""


def require_resolvable(regression: Regression) -> None:
    """Refuse a posterior that is too narrow for floating point to find its way around."""
    count = regression.data.count
    if count > _MOST_ROWS:
        raise ValueError(
            f"The sample weights count as {count:.3g} rows, and beyond {_MOST_ROWS:.0e} rounding hides the density "
            "that MCMC moves by. A weight says how often its row was seen: if these only say which rows matter more, "
            "divide them by their mean. Otherwise use the analytic estimator."
        )


class Coordinates:
    """``z`` for the coefficients (see ``Whitening``), and ``<name>_z`` for each learned scale's standardised log."""

    def __init__(self, regression: Regression) -> None:
        require_resolvable(regression)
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
        if self.regression.model.sparse:  # It has no summarised model, and so no points.
            return density.log_joint(self.regression, draws)
        return density.log_joint(self.regression, draws) + log_jacobian(self.regression, draws, whitened=True)


def log_jacobian(regression: Regression, draws: Draws, *, whitened: bool) -> Array:
    """What a sampler's change of variables adds to the log density, up to a constant."""
    total = np.zeros(len(draws.theta))
    for name in regression.model.hyperpriors:
        total += np.log(draws.scales[name])
    if whitened:
        total += Whitening(regression, draws.scales).log_jacobian
    return total
