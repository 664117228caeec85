"""All that the data say about the weights:  b | u ~ Normal(Qᵀu, σ²D).

This is the SVD of the design, once the flat coefficients are out. It has an entry for each direction that the data
have seen, so neither many rows nor many columns make it large.
"""

from typing import NamedTuple

import numpy as np

from ....analytic.interface import NOISE_SD, Array, Guide, Regression


class Directions(NamedTuple):
    basis: Array
    """Q, of shape (weights, rank)."""
    estimate: Array
    """b."""
    error_variance: Array
    """The diagonal of D: one over each singular value squared."""


def directions_of(regression: Regression) -> Directions:
    spectrum = regression.spectrum
    return Directions(
        basis=np.array(spectrum.basis, order="C"),  # Numba would compile again for another layout.
        estimate=spectrum.signal / spectrum.singular,
        error_variance=1 / spectrum.singular**2,
    )


def signal_to_noise(guide: Guide) -> Array:
    """Along each direction, the prior's scale over the standard error of b, where the scales are most probable."""
    regression = guide.regression
    centre = guide.centre
    ratio = regression.model.block.absolute_scale(centre) / centre[NOISE_SD]
    return np.asarray(ratio * regression.spectrum.singular)
