"""The importance sampler's proposal: the weights drawn one after another, at given scales.

Each comes from EP's Gaussian given those before it, with its own site swapped back for the true Laplace factor. The
proposal thus has the target's kinks and tails, and for one weight or orthogonal columns it is the target.

The target is EP's Gaussian times Π Laplace(xⱼ) / site(xⱼ). Step j draws from the Gaussian's conditional times the
j-th of those factors, over its integral Zⱼ. All else cancels, so target / proposal ∝ Π Zⱼ.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...posterior.distributions.tilted import Tilted
from .sites import Approximation, Approximator, Nodes, cavity, log_site_ratio

# On collinear columns, the Gaussian sites of later weights cut off an earlier one's exponential tails. So a share of
# each step is drawn from a looser Gaussian, as a defence.
_MOST_DEFENDED = 100
"""Columns. Beyond this, twice the work is too dear."""
_LOOSENESS = 0.15
"""The share of their precision that the loose sites keep."""
_LOOSE_STEPS = 4
"""How many of a draw's steps are loose on average. Each costs some efficiency, so this does not grow with the width."""
_MOST_LOOSE_SHARE = 0.25
_LEAST_TAIL = 1e-12
"""Keeps a rescaled uniform off 0 and 1, whose quantiles are infinite."""


class Proposed(NamedTuple):
    x: Array
    """Shape (packets, points, weights)."""
    log_weight: Array
    """log(target / proposal), whose exponential has the mean p(y | t, σ), less the baseline of ``Noise``."""


class _Chain(NamedTuple):
    """EP's Gaussian as x = mean + z·upper, with z standard normal. xⱼ then involves only z up to j."""

    sites: Nodes
    mean: Array
    upper: Array
    """These three have a row for each node."""
    node: Array
    """The node of each packet."""


class _Step(NamedTuple):
    """One weight given those before it. Shapes broadcast to (packets, points)."""

    mean: Array
    slope: Array
    """xⱼ = mean + slope × zⱼ under the Gaussian."""
    tilted: Tilted
    """The same with the true Laplace factor in the site's place."""

    def z(self, x: Array) -> Array:
        return np.asarray((x - self.mean) / self.slope)


def propose(approximator: Approximator, nodes: Nodes, node: Array, uniforms: Array) -> Proposed:
    """Turn uniforms of shape (packets, points, weights) into draws. Packet i is at the scales of ``node[i]``."""
    used, node = np.unique(node, return_inverse=True)
    sites = nodes.take(used)
    q = approximator.approximate(sites)
    chain = _chain(sites, q, node)
    if approximator.width <= _MOST_DEFENDED:
        loose = _loosened(sites, q.mean)
        x, log_weight = _defended(chain, _chain(loose, approximator.approximate(loose), node), uniforms)
    else:
        x, log_weight = _plain(chain, uniforms)
    return Proposed(x, log_weight + approximator.log_peak(sites, q)[node, None])


def _chain(sites: Nodes, q: Approximation, node: Array) -> _Chain:
    return _Chain(sites, q.mean, np.linalg.qr(q.covariance.root, "r"), node)


def _loosened(sites: Nodes, mean: Array) -> Nodes:
    """Weaker sites that give the same mean."""
    shed = (1 - _LOOSENESS) * sites.precision
    return sites._replace(precision=sites.precision - shed, shift=sites.shift - shed * mean)


def _step(chain: _Chain, z: Array, j: int) -> _Step:
    node = chain.node
    mean = chain.mean[node, j, None] + np.matvec(z[:, :, :j], chain.upper[node, :j, j])
    slope = chain.upper[node, j, j, None]
    precision = chain.sites.precision[node, j, None]
    shift = chain.sites.shift[node, j, None]
    return _Step(mean, slope, Tilted(*cavity(mean, slope**-2.0 - precision, precision, shift)))


def _log_integral(chain: _Chain, step: _Step, j: int) -> Array:
    """log Zⱼ, with the site scaled to be 1 at EP's mean, as it is in EP's own evidence."""
    node = chain.node
    start = chain.mean[node, j, None]
    site_slope = chain.sites.shift[node, j, None] - chain.sites.precision[node, j, None] * (start + step.mean) / 2
    log_site = site_slope * (step.mean - start)  # At the step's mean. A quadratic rises by its slope at the midpoint.
    return np.asarray(log_site_ratio(step.tilted, step.mean, step.slope**2) - log_site)


def _plain(chain: _Chain, uniforms: Array) -> Proposed:
    x = np.empty(uniforms.shape)
    z = np.empty(uniforms.shape)
    log_weight = np.zeros(uniforms.shape[:2])
    for j in range(uniforms.shape[2]):
        step = _step(chain, z, j)
        x[:, :, j] = drawn = step.tilted.ppf(uniforms[:, :, j])
        z[:, :, j] = step.z(drawn)
        log_weight += _log_integral(chain, step, j)
    return Proposed(x, log_weight)


def _defended(chain: _Chain, loose_chain: _Chain, uniforms: Array) -> Proposed:
    """Each step draws from (1 − share) × the usual step + share × the loose one."""
    width = uniforms.shape[2]
    share = min(_MOST_LOOSE_SHARE, _LOOSE_STEPS / width)
    x = np.empty(uniforms.shape)
    z = np.empty(uniforms.shape)
    loose_z = np.empty(uniforms.shape)
    log_weight = np.zeros(uniforms.shape[:2])
    for j in range(width):
        usual = _step(chain, z, j)
        loose = _step(loose_chain, loose_z, j)
        # One uniform both picks the component and, stretched back to (0, 1), draws from it.
        u = uniforms[:, :, j]
        is_loose = u < share
        u = np.clip(np.where(is_loose, u / share, (u - share) / (1 - share)), _LEAST_TAIL, 1 - _LEAST_TAIL)
        x[:, :, j] = drawn = np.where(is_loose, loose.tilted.ppf(u), usual.tilted.ppf(u))
        z[:, :, j] = usual.z(drawn)
        loose_z[:, :, j] = loose.z(drawn)

        log_loose_over_usual = loose.tilted.logpdf(drawn) - usual.tilted.logpdf(drawn)
        log_mixture_over_usual = np.logaddexp(np.log1p(-share), np.log(share) + log_loose_over_usual)
        log_weight += _log_integral(chain, usual, j) - log_mixture_over_usual
    return Proposed(x, log_weight)
