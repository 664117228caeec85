"""The factor of the likelihood that comes from what no weights can fit. It is the same under every prior:

    log factor(σ) = constant − dof·log σ − residual / 2σ².

With a large count of rows it is huge, and its rounding would drown the differences of order 1 that shape the scales'
posterior. So every log likelihood in the solvers leaves out its value at one σ₀, which only the evidence adds back.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..model import NOISE_SD
from ..regression import Regression


class ResidualFactor(NamedTuple):
    dof: float
    log_reference: float
    """log σ₀."""
    misfit: float
    """residual / σ₀²."""
    log_baseline: float
    """log factor(σ₀)."""

    @classmethod
    def of(cls, regression: Regression) -> "ResidualFactor":
        spectrum = regression.spectrum
        reference = _reference_sd(regression)
        misfit = spectrum.residual / reference / reference
        log_baseline = spectrum.log_constant - spectrum.dof * math.log(reference) - misfit / 2
        return cls(spectrum.dof, math.log(reference), misfit, log_baseline)

    def log_ratio(self, log_noise: Array) -> Array:
        """log factor(σ) − log factor(σ₀)."""
        shift = log_noise - self.log_reference
        if self.misfit == 0:
            return -self.dof * shift
        return np.asarray(-self.dof * shift - self.misfit * np.expm1(-2 * shift) / 2)


def _reference_sd(regression: Regression) -> float:
    """A σ near the posterior's. It does not move while ``"evidence"`` tries out values, so those stay comparable."""
    model = regression.model
    spectrum = regression.spectrum
    if NOISE_SD in model.fixed and NOISE_SD not in model.estimated:
        return model.fixed[NOISE_SD]
    return math.sqrt(spectrum.residual / max(spectrum.dof, 1.0)) or 1.0
