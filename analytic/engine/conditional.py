"""What the posterior of the coefficients at given scales offers, in whichever form it is computed.

Every form is the formula of analytic/conjugate.py, for many sets of scales at once. It is taken at σ = 1, and in the
coordinates ξ = (flat_error, u) of ``Regression``, where the flat columns are orthonormal and the prior's mean is 0.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array, Scales
from ..conjugate import GaussianPrior
from ..data.rows import Rows
from ..model import INTERCEPT, NOISE_SD, Model
from ..posterior.moments import Moments
from ..regression import Functions, Regression

AT_THE_MEAN = 1e-100
"""A local variance that holds a weight at its prior's mean."""


class Given(NamedTuple):
    """Sets of scales, a set to a row."""

    ratios: Scales
    """The scales as they would be at σ = 1. The sd of any prior on the intercept is among them, under its name."""
    local: Array | float = 1.0
    """The local variances of the estimator's ``prior``."""

    @property
    def size(self) -> int:
        return len(self.ratios[NOISE_SD])

    def take(self, index: Array | slice) -> "Given":
        local = self.local[index] if isinstance(self.local, np.ndarray) else self.local
        return Given({name: values[index] for name, values in self.ratios.items()}, local)

    def prior_sds(self, model: Model) -> Array:
        """Of each entry of u, over σ."""
        sds = model.absolute_scales(self.ratios)
        sds[:, model.places(model.block)] *= np.sqrt(self.local)
        return sds

    def prior(self, regression: Regression) -> GaussianPrior:
        """Of ξ."""
        prior = GaussianPrior.independent(self.prior_sds(regression.model), regression.flat_count)
        if (row := regression.intercept_row) is None:
            return prior
        scaled = np.append(row.slopes, row.target) / self.ratios[INTERCEPT][:, None]
        return prior._replace(log_volume=prior.log_volume + row.log_volume, row=scaled)


class Evidence(NamedTuple):
    """log p(y | scales) = the log of noise.py's factor − log_volume."""

    squares: Array
    """r², less the residual of noise.py."""
    log_volume: Array
    rounding: Array
    """Roughly how far rounding can have moved the coefficients' posterior, in its own sds."""


class Coefficients(NamedTuple):
    theta: Array
    effects: tuple[Array, ...] = ()


class Residuals(NamedTuple):
    """Of fitted rows, each times the root of its precision: shape (rows, sets of scales)."""

    residual: Array
    slack: Array
    """1 less the leverage. Without the row, its error is residual / slack, with the variance σ² / slack."""


class Collapsible(Protocol):
    """All that a sampler needs."""

    def evidence(self) -> Evidence: ...

    def coefficients(self, errors: Array) -> Coefficients:
        """The means if ``errors`` are 0, and a draw if they are σ times standard normal numbers.

        ``errors`` has a column for each of θ's entries, and then one for each group effect, if those are wanted.
        """

    def left_to_the_prior(self) -> Array:
        """The Gram matrices of the first block's columns and y, with all other coefficients integrated out."""


class Conditional(Collapsible, Protocol):
    def moments(self, functions: Functions) -> tuple[Array, Array]:
        """The means, and the variances over σ²: shape (sets of scales, functions).

        A level beyond those that were fitted is new. It adds nothing to the mean, and its prior's variance.
        """

    def pooled(self, mass: Array, noise_variances: Array) -> Moments:
        """Of the mixture over the sets of scales. ``noise_variances`` is the mean of σ² at each."""

    def residuals(self, rows: Rows) -> Residuals: ...
