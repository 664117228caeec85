"""Importance sampling from EP, which removes its bias and measures the error that remains.

Each node of EP's grid of scales gets draws from proposal.py, in proportion to its mass. Independently scrambled Sobol
sequences, with a fixed seed, make the result repeatable and their scatter a measure of its error.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads scipy.stats, which is slow, only if that is used.
from scipy.special import ndtri

from ...arrays import Array, blocks
from ...model import NOISE_SD, PRIOR_SCALE
from ...regression import Draws, Regression
from .propagation import Converged
from .proposal import propose
from .sites import Approximator, Nodes

REPLICATES = 16
"""Independent sequences: enough to estimate their scatter to within a fifth."""
_RUN = 4
_PACKET = REPLICATES * _RUN
"""A packet is a run of consecutive points from every replicate, all at one node of the grid."""
_PACKETS = 512
"""With a few more from rounding up. Some 33,000 points give errors of about 0.01 sd."""
_MOST_COLUMNS = 256
"""Each node costs a dense factorisation, which beyond this width takes ten times as long as EP itself."""
_LEAST_EFFICIENCY = 0.1
"""The effective share of the sample. Below this, a few heavy points make its scatter a poor guide to its error."""
_PILOT_COLUMNS = 16
_PILOT_POINTS = 1024
"""Beyond so many columns the whole sample is dear, so this many points at one node first show whether it can work."""
_LARGEST_LOG_WEIGHT = 100.0
"""The weights average 1 where EP's evidence is right. If the largest is this far off, EP has not converged."""
_HALF_CELL = 2.0**-31
"""Sobol points have 30 bits, and may be 0. This moves each to the middle of its cell."""
_SEED = 20080601


@dataclass(frozen=True, eq=False)
class WeightedSample:
    draws: Draws
    mass: Array
    replicate: Array
    log_correction: Array
    """For each node, the log of the true likelihood over EP's."""


def importance_sample(regression: Regression, solved: Converged, mass: Array) -> WeightedSample | None:
    """Sample the nodes, which have these masses under EP. ``None`` if that is too dear, or the weights degenerate."""
    width = len(regression.spectrum.basis)
    if width > _MOST_COLUMNS:
        return None
    approximator = Approximator(regression, wide=False)
    if width > _PILOT_COLUMNS and not _pilot_succeeds(approximator, solved.nodes, int(mass.argmax())):
        return None

    packets = np.ceil(mass * _PACKETS).astype(int)
    node = np.repeat(np.arange(len(mass)), packets)
    uniforms = _uniforms(len(node), regression.size)
    parts = [
        propose(approximator, solved.nodes, node[part], uniforms[part, :, :width])
        for part in blocks(len(node), width * max(width, _PACKET))
    ]
    x = np.concatenate([part.x for part in parts])
    log_weight = np.concatenate([part.log_weight for part in parts]) - solved.log_likelihood[node, None]
    if not np.abs(log_weight.max()) < _LARGEST_LOG_WEIGHT:
        return None

    weight = np.exp(log_weight)
    correction = np.bincount(node, weight.mean(axis=1)) / packets
    point_mass = (weight * (mass / packets)[node, None]).ravel()
    if not _effective_size(point_mass) > _LEAST_EFFICIENCY * _PACKETS * _PACKET:
        return None
    return WeightedSample(
        draws=_draws(regression, solved.nodes, node, x, flat_z=ndtri(uniforms[:, :, width:])),
        mass=point_mass / point_mass.sum(),
        replicate=np.tile(np.repeat(np.arange(REPLICATES), _RUN), len(node)),
        log_correction=np.log(correction),
    )


def _effective_size(weight: Array) -> float:
    """Kish's: (Σ weight)² / Σ weight²."""
    return float(weight.sum() ** 2 / (weight**2).sum())


def _pilot_succeeds(approximator: Approximator, nodes: Nodes, node: int) -> bool:
    uniforms = np.random.default_rng(_SEED).uniform(size=(1, _PILOT_POINTS, approximator.width))
    log_weight = propose(approximator, nodes, np.array([node]), uniforms).log_weight
    return _effective_size(np.exp(log_weight - log_weight.max())) > _LEAST_EFFICIENCY * _PILOT_POINTS


def _uniforms(packets: int, dimensions: int) -> Array:
    """Shape (packets, points in a packet, dimensions)."""
    count = packets * _RUN
    power_of_two = (count - 1).bit_length()
    sequences = [
        scipy.stats.qmc.Sobol(dimensions, rng=rng).random_base2(power_of_two)[:count].reshape(packets, _RUN, dimensions)
        for rng in np.random.default_rng(_SEED).spawn(REPLICATES)
    ]
    return np.asarray(np.concatenate(sequences, axis=1) + _HALF_CELL)


def _draws(regression: Regression, nodes: Nodes, node: Array, x: Array, flat_z: Array) -> Draws:
    """From packets of x = u/t, and of standard normals for the flat coefficients, to one draw a row."""
    t = np.repeat(np.exp(nodes.log_scale[node]), _PACKET)
    noise = np.repeat(np.exp(nodes.log_noise[node]), _PACKET)
    u = t[:, None] * x.reshape(len(t), -1)
    theta = regression.expand(u, flat_error=noise[:, None] * flat_z.reshape(len(t), -1))
    prior_scale = t / noise if regression.model.block.relative else t
    return Draws(theta, {NOISE_SD: noise, PRIOR_SCALE: prior_scale})
