"""Importance sampling from EP, which removes its bias and measures the error that remains.

Each node of EP's grid of scales gets draws from proposal.py, in proportion to its mass.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ...arrays import Array, blocks, side_by_side
from ...engine import sobol
from ...engine.sobol import LEAST_EFFICIENCY, REPLICATES, Sample
from ...model import NOISE_SD, PRIOR_SCALE
from ...regression import Draws, Regression
from .propagation import Converged
from .proposal import propose
from .sites import Approximator, Nodes

_RUN = 4
_PACKET = REPLICATES * _RUN
"""A packet is a run of consecutive points from every replicate, all at one node of the grid."""
_PACKETS = 512
"""With a few more from rounding up. Some 33,000 points give errors of about 0.01 sd."""
_PACKETS_AT_ONCE = 80
"""Each weight takes some hundred calls to NumPy, which so many points repay."""
MOST_COLUMNS = 256
"""Each node costs a dense factorisation, which beyond this width takes ten times as long as EP itself."""
_PILOT_COLUMNS = 16
_PILOT_POINTS = 1024
"""Beyond so many columns the whole sample is dear, so this many points at one node first show whether it can work."""
_LARGEST_LOG_WEIGHT = 100.0
"""The weights average 1 where EP's evidence is right. If the largest is this far off, EP has not converged."""


@dataclass(frozen=True, eq=False)
class WeightedSample:
    draws: Draws
    sample: Sample
    log_correction: Array
    """For each node, the log of the true likelihood over EP's."""


def importance_sample(regression: Regression, solved: Converged, mass: Array) -> WeightedSample | None:
    """Sample the nodes, which have these masses under EP. ``None`` if that is too dear, or the weights degenerate."""
    width = len(regression.spectrum.basis)
    if width > MOST_COLUMNS:
        return None
    approximator = Approximator(regression, wide=False)
    if width > _PILOT_COLUMNS and not _pilot_succeeds(approximator, solved.nodes, int(mass.argmax())):
        return None

    packets = np.ceil(mass * _PACKETS).astype(int)
    node = np.repeat(np.arange(len(mass)), packets)
    uniforms = _uniforms(len(node), regression.size)
    parts = side_by_side(
        lambda part: propose(approximator, solved.nodes, node[part], uniforms[part, :, :width]),
        blocks(len(node), 1, _PACKETS_AT_ONCE),
    )
    x = np.concatenate([part.x for part in parts])
    log_weight = np.concatenate([part.log_weight for part in parts]) - solved.log_likelihood[node, None]
    if not np.abs(log_weight.max()) < _LARGEST_LOG_WEIGHT:
        return None

    replicate = np.tile(np.repeat(np.arange(REPLICATES), _RUN), len(node))
    sample = Sample((log_weight + np.log(mass / packets)[node, None]).ravel(), replicate, _PACKETS * _PACKET)
    if not sample.is_bounded:
        return None
    correction = np.bincount(node, np.exp(log_weight).mean(axis=1)) / packets
    draws = _draws(regression, solved.nodes, node, x, flat_z=ndtri(uniforms[:, :, width:]))
    return WeightedSample(draws, sample, np.log(correction))


def _pilot_succeeds(approximator: Approximator, nodes: Nodes, node: int) -> bool:
    uniforms = sobol.uniforms(_PILOT_POINTS, approximator.width, replicates=1)[None]
    return sobol.efficiency(propose(approximator, nodes, np.array([node]), uniforms).log_weight) > LEAST_EFFICIENCY


def _uniforms(packets: int, dimensions: int) -> Array:
    """Shape (packets, points in a packet, dimensions)."""
    runs = sobol.uniforms(packets * _PACKET, dimensions).reshape(REPLICATES, packets, _RUN, dimensions)
    return runs.swapaxes(0, 1).reshape(packets, _PACKET, dimensions)


def _draws(regression: Regression, nodes: Nodes, node: Array, x: Array, flat_z: Array) -> Draws:
    """From packets of x = u/t, and of standard normals for the flat coefficients, to one draw a row."""
    t = np.repeat(np.exp(nodes.log_scale[node]), _PACKET)
    noise = np.repeat(np.exp(nodes.log_noise[node]), _PACKET)
    u = t[:, None] * x.reshape(len(t), -1)
    theta = regression.expand(u, flat_error=noise[:, None] * flat_z.reshape(len(t), -1))
    prior_scale = t / noise if regression.model.block.relative else t
    return Draws(theta, {NOISE_SD: noise, PRIOR_SCALE: prior_scale})
