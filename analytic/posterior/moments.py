"""The first two moments of a posterior, held so that those of any linear function are cheap."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Array, sum_of_squares, weighted_mean
from ..regression import Regression


@dataclass(frozen=True, eq=False)
class Moments:
    theta: Array
    """Its mean, or a central value where there is none."""
    noise_variance: float
    """Of a new observation about its line, where that exists."""
    slopes: Callable[[Array], Array]
    """Restates linear functions of θ in some other coordinates."""
    covariance: Array | None = None
    """Of those coordinates, unless it is the identity."""

    @classmethod
    def of_xi(cls, regression: Regression, mean: Array, covariance: Array, noise_variance: float) -> "Moments":
        return cls(regression.theta_of(mean), noise_variance, _SlopesInXi(regression), covariance)

    @classmethod
    def of_mixture(
        cls, regression: Regression, mass: Array, means: Array, within: Array, noise_variance: float
    ) -> "Moments":
        """From each component's mean of ξ, and the average of their covariances: the law of total variance."""
        mean = weighted_mean(mass, means)
        deviations = np.sqrt(mass)[:, None] * (means - mean)
        return cls.of_xi(regression, mean, within + deviations.T @ deviations, noise_variance)

    @classmethod
    def of_units(
        cls, regression: Regression, mass: Array, means: Array, within: Array, noise_variance: float
    ) -> "Moments":
        """The same from u, under normal noise. The rest of ξ is then independent, with the noise's variance."""
        flat = regression.flat_count
        within = block_diag(noise_variance * np.eye(flat), within)
        return cls.of_mixture(regression, mass, np.pad(means, ((0, 0), (flat, 0))), within, noise_variance)

    def between(self, rows: Array) -> Array:
        """The covariance matrix of these linear functions of θ."""
        slopes = self.slopes(rows)
        return np.asarray(slopes @ slopes.T if self.covariance is None else slopes @ self.covariance @ slopes.T)

    def variances(self, rows: Array) -> Array:
        slopes = self.slopes(rows)
        if self.covariance is None:
            return sum_of_squares(slopes)
        return np.asarray(np.maximum(np.vecdot(slopes @ self.covariance, slopes), 0.0))


@dataclass(frozen=True)
class _SlopesInXi:
    """A class, since estimators are pickled."""

    regression: Regression

    def __call__(self, rows: Array) -> Array:
        return self.regression.slopes(rows)[1]
