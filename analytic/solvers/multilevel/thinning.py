"""A few of a rule's nodes, with new masses, that give the same answers as all of them.

A quantile of a mixture costs a pass over its nodes for each step of the search, and a rule can have 100,000. But every
linear function's posterior depends on the scales in much the same few ways. By Carathéodory's theorem, k integrals can
be kept exactly with k nodes, and non-negative least squares finds such nodes.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from ...arrays import Array

FEW = 64
"""A rule with no more nodes than this is left as it is."""
_CANDIDATES = 1200
_HELD_OUT = 4
"""Every so manyth probe takes no part in the choice, and judges it."""
_LEVELS = np.array([-2.0, -0.4, 1.2])
_GOLDEN = 0.6180339887
"""Multiples of it, modulo 1, move each probe's levels by a different amount."""


class Thinned(NamedTuple):
    nodes: Array
    mass: Array
    error: float
    """The worst that the probes show: in sds for a moment, and in probability for the cdf."""


def thinned(mass: Array, mean: Array, variance: Array, tolerance: float) -> Thinned:
    """``mean`` and ``variance`` are those of some probing functions at each node: shape (nodes, probes).

    If the result would miss the tolerance, every node is kept.
    """
    features = _features(mass, mean, variance)
    integrals = np.tensordot(mass, features, 1)
    # The tails get more than their share of candidates, as the moments need them.
    chance = np.cumsum(np.sqrt(mass))
    candidates = np.unique(np.searchsorted(chance, (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES * chance[-1]))
    size = 1 / np.sqrt(1 + (features[candidates] ** 2).mean(axis=(1, 2)))

    chosen = np.arange(mean.shape[1]) % _HELD_OUT > 0
    matrix = np.column_stack([np.ones(len(candidates)), features[candidates][:, chosen].reshape(len(candidates), -1)])
    target = np.append(1.0, integrals[chosen])
    left, singular, right = np.linalg.svd(size[:, None] * matrix, full_matrices=False)
    matters = singular > tolerance * np.sqrt(len(candidates)) / 100
    shares = size * nnls((left * singular)[:, matters].T, right[matters] @ target, maxiter=10 * len(candidates))[0]

    nodes = candidates[shares > 0]
    shares = shares[shares > 0] / shares.sum()
    error = float(np.abs(np.tensordot(shares, features[nodes], 1) - integrals).max())
    return Thinned(nodes, shares, error) if error <= tolerance else Thinned(np.arange(len(mass)), mass, 0.0)


def _features(mass: Array, mean: Array, variance: Array) -> Array:
    """For each node and probe: its standardised first and second moments, and its cdf at a few points."""
    deviation = mean - mass @ mean
    sd = np.sqrt(mass @ (deviation**2 + variance))
    deviation /= sd
    spread = np.sqrt(variance) / sd
    typical = np.exp(mass @ np.log(np.hypot(deviation, spread)))
    points = typical[:, None] * (_LEVELS + (np.arange(len(sd))[:, None] * _GOLDEN) % 1)
    below = ndtr((points - deviation[..., None]) / spread[..., None])
    return np.concatenate([deviation[..., None], (deviation**2 + spread**2)[..., None] / 2, below], axis=2)
