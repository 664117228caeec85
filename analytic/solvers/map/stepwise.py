"""The mode under a spike-and-slab prior: ridge on the most probable subset that a stepwise search finds."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, sum_of_squares
from ...priors.spike_and_slab import SpikeAndSlab
from ...spectrum import Spectrum

_LEAST_GAIN = 1e-9
"""In log probability. Less than this is a tie, as between two copies of a column."""
_MOST_IN_FULL = 200
"""A search from the full model takes a step for each column, so it is made only up to this width."""


class _Fit(NamedTuple):
    included: Array
    x: Array
    log_probability: float
    gains: Array
    """What adding or removing each column would add to that."""


def best_subset(spectrum: Spectrum, prior: SpikeAndSlab, noise_sd: float, scale: float) -> Array:
    """u. No single addition or removal makes its subset more probable. The search starts from none, and from all."""
    design = spectrum.design * (scale / noise_sd)
    target = spectrum.signal / noise_sd
    width = design.shape[1]
    log_priors = prior.log_subset_priors(width)

    def climb(included: Array) -> _Fit:
        fit = _fit(design, target, included, log_priors)
        while fit.gains.max() > _LEAST_GAIN:
            changed = _fit(design, target, fit.included ^ (np.arange(width) == fit.gains.argmax()), log_priors)
            if changed.log_probability <= fit.log_probability:  # The gain was rounding.
                break
            fit = changed
        return fit

    starts = [False, True] if width <= _MOST_IN_FULL else [False]
    fits = [climb(np.full(width, start)) for start in starts]
    return np.asarray(scale * max(fits, key=lambda fit: fit.log_probability).x)


def _fit(design: Array, target: Array, included: Array, log_priors: Array) -> _Fit:
    """For target ~ Normal(design·x, I), where the included x are standard normal."""
    size = int(included.sum())
    orthogonal, root = np.linalg.qr(np.vstack([design[:, included], np.eye(size)]))
    everything = np.pad(np.column_stack([design, target]), ((0, size), (0, 0)))
    explained = orthogonal.T @ everything
    left = everything - orthogonal @ explained
    inverse = np.linalg.inv(root)
    x = np.zeros(len(included))
    x[included] = inverse @ explained[:, -1]

    precision = 1 + sum_of_squares(left[:, :-1].T)
    log_odds = np.pad(np.diff(log_priors), 1)  # Of going from each size to the next.
    gains = ((left[:, -1] @ left[:, :-1]) ** 2 / precision - np.log(precision)) / 2 + log_odds[size + 1]
    variance = sum_of_squares(inverse)
    gains[included] = -(x[included] ** 2 / variance + np.log(variance)) / 2 - log_odds[size]
    log_evidence = -np.log(np.abs(root.diagonal())).sum() - sum_of_squares(left[:, -1]) / 2
    return _Fit(included, x, float(log_priors[size] + log_evidence), gains)
