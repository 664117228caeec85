"""The outline of a Gaussian in two dimensions."""

import numpy as np
from scipy import stats

from ...analytic.interface import Array


def ellipse(mean: Array, covariance: Array, prob: float = 0.95) -> Array:
    """Points around the smallest region that holds ``prob``, of shape (2, points)."""
    angle = np.linspace(0, 2 * np.pi, 200)
    radius = np.sqrt(stats.chi2.ppf(prob, df=2))
    circle = radius * np.array([np.cos(angle), np.sin(angle)])
    return np.asarray(mean[:, None] + np.linalg.cholesky(covariance) @ circle)
