"""A few of a rule's nodes, with new masses, that give the same answers as all of them.

A quantile of a mixture costs a pass over its nodes for each step of the search, and a rule can have 100,000. But every
linear function's posterior depends on the scales in much the same few ways. By Carathéodory's theorem, k integrals can
be kept exactly with k nodes, and non-negative least squares finds such nodes.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ...arrays import Array

FEW = 64
"""A rule with no more nodes than this is left as it is."""
_CANDIDATES = 1200
_MOST_STEPS = 5 * _CANDIDATES
_REACH = 2.5
"""The cdf is taken at levels within so many spreads of a probe's mean. Every second one is held out."""
_LEVELS = 6
_ALL_LEVELS = 640
"""Where no probe is held out, they share this many. An effect's cdf changes its shape greatly as its sd nears 0."""
_GOLDEN = 0.6180339887
"""Multiples of it, modulo 1, move each probe's levels by a different amount."""
_LOGISTIC = 0.85
"""With this slope the logistic cdf has nearly the shape of the Gaussian one, and is several times faster."""
_MOMENTS = 2
_MARGIN = 100.0
"""The choice aims this far inside the tolerance, since what is held out fares worse."""


class Thinned(NamedTuple):
    nodes: Array
    mass: Array
    cdf_error: float = 0.0
    """The worst that the probes show."""


class Tolerance(NamedTuple):
    moment: float
    """In sds."""
    cdf: float


def thinned(mass: Array, mean: Array, variance: Array, held_out: Array, tolerance: Tolerance) -> Thinned | None:
    """``mean`` and ``variance`` are those of some probing functions at each node: shape (nodes, probes).

    The probes that are ``held_out`` take no part in the choice, and judge it.
    ``None`` means that no few nodes were found within the tolerance.
    """
    levels = _LEVELS if held_out.any() else max(_LEVELS, _ALL_LEVELS // len(held_out))
    features = _features(mass, mean, variance, levels)
    integrals = np.tensordot(mass, features, 1)
    # The tails get more than their share of candidates, as the moments need them.
    chance = np.cumsum(np.sqrt(mass))
    candidates = np.unique(np.searchsorted(chance, (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES * chance[-1]))
    size = 1 / np.sqrt(1 + (features[candidates] ** 2).mean(axis=(1, 2)))

    importance = np.ones(integrals.shape)
    importance[:, _MOMENTS:] = tolerance.moment / tolerance.cdf
    importance[:, _MOMENTS + 1 :: 2] = 0.0
    importance[held_out] = 0.0
    chosen = importance > 0
    matrix = np.column_stack([np.ones(len(candidates)), (importance * features[candidates])[:, chosen]])
    target = np.append(1.0, (importance * integrals)[chosen])
    left, singular, right = np.linalg.svd(size[:, None] * matrix, full_matrices=False)
    matters = singular > tolerance.moment * np.sqrt(len(candidates)) / _MARGIN
    try:
        shares = size * nnls((left * singular)[:, matters].T, right[matters] @ target, maxiter=_MOST_STEPS)[0]
    except RuntimeError:  # It ran out of steps.
        return None

    nodes = candidates[shares > 0]
    shares = shares[shares > 0] / shares.sum()
    errors = np.abs(np.tensordot(shares, features[nodes], 1) - integrals)
    cdf_error = float(errors[:, _MOMENTS:].max())
    if errors[:, :_MOMENTS].max() > tolerance.moment or cdf_error > tolerance.cdf:
        return None
    return Thinned(nodes, shares, cdf_error)


def _features(mass: Array, mean: Array, variance: Array, levels: int) -> Array:
    """For each node and probe: its standardised first and second moments, and its cdf at a few points."""
    deviation = mean - mass @ mean
    sd = np.sqrt(mass @ (deviation**2 + variance))
    deviation /= sd
    spread = np.sqrt(variance) / sd
    typical = np.exp(mass @ np.log(np.hypot(deviation, spread)))
    offsets = (np.arange(len(sd))[:, None] * _GOLDEN) % 1
    points = typical[:, None] * _REACH * (2 * (np.arange(levels) + offsets) / levels - 1)
    below = (1 + np.tanh((points - deviation[..., None]) * (_LOGISTIC / spread)[..., None])) / 2
    return np.concatenate([deviation[..., None], (deviation**2 + spread**2)[..., None] / 2, below], axis=2)
