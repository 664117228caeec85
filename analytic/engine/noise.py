"""The factor of the likelihood that σ is in, once the coefficients are integrated out. It is the same for any prior:

    constant × σ^−dof × exp(−(residual + squares) / 2σ²)

``residual`` is what no weights can fit, and ``squares`` is what the prior adds to that. With many rows the factor is
huge, and its rounding would drown the differences of order 1 that shape the scales' posterior. So every log likelihood
in the solvers leaves out one value of it, the baseline, which only the evidence adds back.

Under a conjugate prior σ integrates out too. Then σ² = Q / χ²(df), where Q adds the prior's own squares to those two,
and the factor is constant × Γ(df/2) × (Q/2)^(−df/2) / 2.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..model import NOISE_SD
from ..posterior.distributions.scales import PointMass, ScaleBatch, inverse_chi
from ..priors.scales import Conjugate
from ..regression import Regression


def residual_of(regression: Regression) -> float:
    """Group effects can fit what the weights cannot."""
    return 0.0 if regression.model.multilevel else regression.spectrum.residual


class Noise(NamedTuple):
    dof: float
    residual: float = 0.0
    """With the conjugate prior's squares."""
    df: float = math.inf
    """``inf`` unless σ is integrated out. The coefficients are then Student's t with so many degrees of freedom."""
    log_reference: float = 0.0
    """The log σ of the baseline."""
    log_baseline: float = 0.0

    @classmethod
    def of(cls, regression: Regression, conjugate: Conjugate | None = None) -> "Noise":
        dof, residual = regression.spectrum.dof, residual_of(regression)
        constant = regression.spectrum.log_constant
        if conjugate is None:
            reference = regression.model.fixed.get(NOISE_SD) or math.sqrt(residual / max(dof, 1.0)) or 1.0
            log_baseline = constant - dof * math.log(reference) - residual / reference / reference / 2
            return cls(dof, residual, math.inf, math.log(reference), log_baseline)
        df, squares = dof + conjugate.pseudo_data[0], residual + conjugate.pseudo_data[1]
        if not residual:  # The prior's squares can be far too small to measure the others by.
            return cls(dof, squares, df, 0.0, constant + _log_gamma_integral(conjugate, df, 1.0))
        return cls(dof, squares, df, math.log(squares) / 2, constant + _log_gamma_integral(conjugate, df, squares))

    @property
    def is_integrated(self) -> bool:
        return math.isfinite(self.df)

    def log_factor(self, squares: Array | float, log_noise: Array | float) -> Array:
        """Less the baseline."""
        if self.is_integrated:
            growth = np.log1p(squares / self.residual) if self.log_reference else np.log(self.residual + squares)
            return np.asarray(-self.df / 2 * growth)
        shift = log_noise - self.log_reference
        log_factor = -self.dof * shift - squares * np.exp(-2 * log_noise) / 2
        if self.residual:
            log_factor -= self.residual * math.exp(-2 * self.log_reference) * np.expm1(-2 * shift) / 2
        return np.asarray(log_factor)

    def scale(self, squares: Array, log_noise: Array | float) -> Array:
        """σ; or, where that is integrated out, the scale of the Student-t that takes the Gaussian's place."""
        if self.is_integrated:
            return np.asarray(np.sqrt((self.residual + squares) / self.df))
        return np.full(squares.shape, np.exp(log_noise))

    @property
    def factor(self) -> ScaleBatch:
        """The distribution of σ over ``scale``."""
        return inverse_chi(self.df) if self.is_integrated else PointMass(1.0)

    @property
    def moments(self) -> tuple[float, float]:
        """The means of σ and σ², at a ``scale`` of 1. Where one does not exist, 1 stands in, and is never reported."""
        return self.factor.mean if self.df > 1 else 1.0, 1 / (1 - 2 / self.df) if self.df > 2 else 1.0

    def draw(self, scale: Array, rng: np.random.Generator) -> Array:
        return scale * np.sqrt(self.df / rng.chisquare(self.df, len(scale))) if self.is_integrated else scale


def _log_gamma_integral(prior: Conjugate, df: float, squares: float) -> float:
    return prior.log_constant + math.lgamma(df / 2) - df / 2 * math.log(squares / 2) - math.log(2)
