"""The mode under a Gaussian prior."""

import numpy as np

from ...arrays import Array
from ...priors.base import WeightPrior
from ...spectrum import Spectrum


def ridge(spectrum: Spectrum, prior: WeightPrior, noise_sd: float, scale: float) -> Array:
    """Minimise RSS / 2σ² + Σu² / 2t². With X = U·diag(s)·Vᵀ, u = V·diag(s / (s² + α))·Uᵀy, where α = σ²/t²."""
    alpha = (noise_sd / scale) ** 2
    return np.asarray(spectrum.basis @ (spectrum.singular / (spectrum.singular**2 + alpha) * spectrum.signal))
