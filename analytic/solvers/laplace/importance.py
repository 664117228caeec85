"""Importance sampling from EP, which removes its bias and measures the error that remains.

Weights are drawn one after another. Each comes from EP's Gaussian given those before it, with its own
site swapped back for the true Laplace factor. The proposal thus has the target's kinks and tails, and
for one weight or orthogonal columns it is the target. Independently scrambled Sobol sequences, with a
fixed seed, make the result repeatable and their scatter a measure of its error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from ...arrays import Array, blocks
from ...model import NOISE_SD, PRIOR_SCALE
from ...posterior.distributions.tilted import Tilted
from ...regression import Draws, Regression
from .propagation import Nodes, Propagation, cavity, log_site_ratio

REPLICATES = 16
_RUN = 4
"""A packet is this many consecutive points of every replicate, all at one node of the grid."""
_PACKET = REPLICATES * _RUN
_MOST_COLUMNS = 256
"""Each node costs a dense factorisation, which beyond this width takes ten times as long as EP itself."""
_MOST_DEFENDED, _LOOSENESS = 100, 0.15
"""On collinear columns, the Gaussian sites of later weights cut off an earlier one's exponential tails. So up to this
width, where twice the work is affordable, a share of each step keeps only so much of their precision."""
_LEAST_EFFICIENCY = 0.1
_SEED = 20080601


@dataclass(frozen=True, eq=False)
class WeightedSample:
    draws: Draws
    mass: Array
    replicate: Array
    log_correction: Array
    """For each node, the log of the true likelihood over EP's."""


def _uniforms(packets: int, dimensions: int) -> Array:
    count = packets * _RUN
    sequences = [
        qmc.Sobol(dimensions, rng=rng).random_base2((count - 1).bit_length())[:count].reshape(packets, _RUN, -1)
        for rng in np.random.default_rng(_SEED).spawn(REPLICATES)
    ]
    return np.asarray(np.concatenate(sequences, axis=1) + 2.0**-31)  # Sobol points have 30 bits, and may be 0.


class _Conditionals:
    """The Gaussian of some sites, as each weight's distribution given those before it."""

    def __init__(self, propagation: Propagation, sites: Nodes, node: Array, shape: tuple[int, ...]) -> None:
        self.whole = propagation.approximate(sites)
        self.node, self.sites, self.errors = node, sites.take(node), np.empty(shape)
        self.upper = np.linalg.qr(self.whole.root, "r")

    def tilted(self, j: int) -> Tilted:
        """Weight j's conditional, with the true Laplace factor in its site's place."""
        self.sd, self.moved = (
            self.upper[self.node, j, j, None],
            np.matvec(self.errors[:, :, :j], self.upper[self.node, :j, j]),
        )
        self.mean = self.whole.mean[self.node, j, None] + self.moved
        self.precision, self.shift = self.sites.precision[:, j, None], self.sites.shift[:, j, None]
        return Tilted(*cavity(self.mean, self.sd**-2.0 - self.precision, self.precision, self.shift))

    def log_ratio(self, tilted: Tilted) -> Array:
        """This step's share of log(target / proposal)."""
        slope = self.shift - self.precision * (self.mean - self.moved / 2)
        return np.asarray(log_site_ratio(tilted, self.mean, self.sd**2) - self.moved * slope)

    def fix(self, j: int, x: Array) -> None:
        self.errors[:, :, j] = (x - self.mean) / self.sd


def _sequential(propagation: Propagation, nodes: Nodes, node: Array, uniforms: Array) -> tuple[Array, Array]:
    """x of shape (packets, points, weights), and the log of target over proposal."""
    (used, node), width = np.unique(node, return_inverse=True), uniforms.shape[2]
    sites, x = nodes.take(used), np.empty(uniforms.shape)
    usual, loose = _Conditionals(propagation, sites, node, x.shape), None
    if width <= _MOST_DEFENDED:
        shed = (1 - _LOOSENESS) * sites.precision
        weaker = sites._replace(precision=sites.precision - shed, shift=sites.shift - shed * usual.whole.mean)
        loose, share = _Conditionals(propagation, weaker, node, x.shape), min(0.25, 4 / width)
    log_weight = np.zeros(x.shape[:2]) + usual.whole.log_peak[node, None]
    for j in range(width):
        tilted, u = usual.tilted(j), uniforms[:, :, j]
        log_weight += usual.log_ratio(tilted)
        if loose:
            wider, rare = loose.tilted(j), u < share
            u = np.clip(np.where(rare, u / share, (u - share) / (1 - share)), 1e-12, 1 - 1e-12)
            x[:, :, j] = drawn = np.where(rare, wider.ppf(u), tilted.ppf(u))
            log_weight -= np.logaddexp(np.log1p(-share), np.log(share) + wider.logpdf(drawn) - tilted.logpdf(drawn))
            loose.fix(j, drawn)
        else:
            x[:, :, j] = tilted.ppf(u)
        usual.fix(j, x[:, :, j])
    return x, log_weight


def _efficiency(log_weight: Array) -> float:
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.mean() ** 2 / (weight**2).mean())


def importance_sample(
    regression: Regression, nodes: Nodes, log_likelihood: Array, mass: Array
) -> WeightedSample | None:
    """Sample every node, in proportion to its mass. ``None`` if the weights degenerate."""
    width = len(regression.spectrum.basis)
    if width > _MOST_COLUMNS:
        return None
    propagation = Propagation(regression.spectrum, wide=False)
    if width > 16:
        pilot = np.random.default_rng(_SEED).uniform(size=(1, 1024, width))
        if not _efficiency(_sequential(propagation, nodes, mass.argmax()[None], pilot)[1]) > _LEAST_EFFICIENCY:
            return None

    packets = np.ceil(mass * 512).astype(int)
    node = np.repeat(np.arange(len(mass)), packets)
    uniforms = _uniforms(len(node), regression.size)
    parts = [
        _sequential(propagation, nodes, node[part], uniforms[part, :, :width])
        for part in blocks(len(node), width * max(width, _PACKET))
    ]
    x, log_weight = (np.concatenate(values) for values in zip(*parts, strict=True))
    log_weight -= log_likelihood[node, None]
    if not np.abs(log_weight.max()) < 100:  # EP's own evidence is then far out, so it has not converged.
        return None
    weight = np.exp(log_weight)
    correction = np.bincount(node, weight.mean(axis=1)) / packets
    weight = (weight * (mass / packets)[node, None]).ravel()
    if not weight.sum() ** 2 > _LEAST_EFFICIENCY * 512 * _PACKET * (weight @ weight):
        return None

    scale, noise = (np.repeat(np.exp(logs[node]), _PACKET) for logs in (nodes.log_scale, nodes.log_noise))
    flat = ndtri(uniforms[:, :, width:]).reshape(len(weight), -1)
    theta = regression.expand(scale[:, None] * x.reshape(-1, width), noise[:, None] * flat)
    draws = Draws(theta, {NOISE_SD: noise, PRIOR_SCALE: scale / noise if regression.model.block.relative else scale})
    replicate = np.tile(np.repeat(np.arange(REPLICATES), _RUN), len(node))
    return WeightedSample(draws, weight / weight.sum(), replicate, np.log(correction))
