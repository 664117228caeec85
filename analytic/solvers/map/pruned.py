"""A mode under the horseshoe prior, whose pole makes 0 a peak for every weight."""

import numpy as np

from ...arrays import Array, sum_of_squares
from ...priors.horseshoe import Horseshoe
from ...spectrum import Spectrum

_MOST_STEPS = 10_000
_TOLERANCE = 1e-7
"""The climb ends when a step is this short, in posterior sds."""
_FALLEN = 1e-6
"""A weight this small, beside the prior's scale and its own standard error, has fallen into the pole."""


def pruned_ridge(spectrum: Spectrum, prior: Horseshoe, noise_sd: float, scale: float) -> Array:
    """u, by the climb of reweighted.py, from a ridge fit under which any one column could explain all of y."""
    prior = prior.given(scale / noise_sd)
    design = spectrum.design * (scale / noise_sd)
    target = spectrum.signal / noise_sd
    lengths = np.sqrt(sum_of_squares(design.T))
    x = np.zeros(len(lengths))
    alive = np.flatnonzero(lengths > 0)
    sds = np.sqrt(1 + sum_of_squares(target)) / lengths[alive]
    for _ in range(_MOST_STEPS):
        left, singular, right = np.linalg.svd(design[:, alive] * sds, full_matrices=False)
        fit = sds * ((target @ left * singular / (1 + singular**2)) @ right)
        step = np.abs(fit - x[alive]) * np.hypot(lengths[alive], 1 / sds)
        x[alive] = np.where(np.abs(fit) * np.hypot(lengths[alive], 1.0) < _FALLEN, 0.0, fit)
        if step.max(initial=0.0) < _TOLERANCE:
            break
        alive = np.flatnonzero(x)
        sds = np.sqrt(-x[alive] / prior.score(x[alive]))
    return np.asarray(scale * x)
