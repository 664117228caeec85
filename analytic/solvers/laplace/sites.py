"""The Gaussian posterior that results when a Gaussian site stands in for each Laplace factor of the prior.

In x = u / t the prior is standard Laplace, and a site is exp(−precision·x²/2 + shift·x). With B the spectrum's basis,
the data are target ~ Normal(G·Bᵀx, I), where G = diag(singular × t/σ) and target = signal/σ. So, as in conjugate.py,

    S⁻¹ = diag(precision) + B·G²·Bᵀ,   m = S (shift + B·G·target).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from ... import stacks
from ...arrays import LOG_2PI, STACK_CELLS, Array, blocks, sum_of_squares
from ...engine.noise import Noise
from ...posterior.distributions.tilted import WIDEST, Tilted
from ...regression import Regression

_LEAST_WIDE = 32
_COLUMNS_PER_RANK = 1.5
"""With more columns than both of these, it pays to factor a matrix of the rank's size, not the width's."""
_DOMINANT = 1e4
"""Where the data's sd for a direction is this many times below the prior's, the sites' form loses less to rounding."""
_LEAST_LEFT = 1e-14
"""The share of a site's variance that the data leave is found by subtraction, so less than this is rounding."""


class Nodes(NamedTuple):
    """EP's state, one row for each pair of scales."""

    log_scale: Array
    log_noise: Array
    precision: Array
    shift: Array

    def take(self, index: Array | slice) -> "Nodes":
        return Nodes(*(values[index] for values in self))


class Covariance(NamedTuple):
    """S at each node: rootᵀ·root, or for wide data diag(free) − rootᵀ·root."""

    root: Array
    free: Array | None = None
    """The sites' own variances."""

    def variances(self, rows: Array) -> Array:
        """Of linear functions of x: shape (nodes, rows)."""
        squares = sum_of_squares(rows @ self.root.mT)
        return squares if self.free is None else np.maximum(self.free @ (rows**2).T - squares, 0.0)

    def pooled(self, mass: Array) -> Array:
        """Σ mass × S."""
        root = (np.sqrt(mass)[:, None, None] * self.root).reshape(-1, self.root.shape[-1])
        return np.asarray(root.T @ root if self.free is None else np.diag(mass @ self.free) - root.T @ root)


class Approximation(NamedTuple):
    """Normal(m, S), one row for each node."""

    mean: Array
    variance: Array
    """The diagonal of S."""
    cavity_precision: Array
    """1 / variance, less the site's own precision."""
    covariance: Covariance
    log_det: Array
    """log |S|^(−½)."""


class Approximator:
    """Both of its forms factor a matrix in the singular basis, where Cholesky is safe however collinear X is."""

    def __init__(self, regression: Regression, *, wide: bool | None = None) -> None:
        self.spectrum = spectrum = regression.spectrum
        self.noise = Noise.of(regression)
        self.width = len(spectrum.basis)
        self.wide = self.width > max(_LEAST_WIDE, _COLUMNS_PER_RANK * spectrum.rank) if wide is None else wide
        self.basis = spectrum.basis
        if not self.wide and not spectrum.full_rank:
            unseen = null_space(spectrum.basis.T) if spectrum.rank else np.eye(self.width)
            self.basis = np.hstack([spectrum.basis, unseen])

    def parts(self, count: int) -> list[slice]:
        """Runs of nodes that are few enough to approximate at once."""
        return list(blocks(count, self.basis.size, STACK_CELLS))

    def approximate(self, nodes: Nodes) -> Approximation:
        return self._by_covariance(nodes) if self.wide else self._by_precision(nodes)

    def log_peak(self, nodes: Nodes, q: Approximation) -> Array:
        """The log likelihood at the mean, less the baseline of ``Noise``, plus the Gaussian's log volume."""
        gain, target = self._data(nodes)
        basis = self.spectrum.basis
        # At the mean, the data's pull balances the sites'. Where the data dominate, theirs is lost in cancellation.
        by_the_data = target - gain * (q.mean @ basis)
        by_the_sites = (nodes.precision * q.mean - nodes.shift) @ basis / np.maximum(gain, _DOMINANT)
        misfit = sum_of_squares(np.where(gain > _DOMINANT, by_the_sites, by_the_data))
        log_volume = self.width * LOG_2PI / 2 - q.log_det
        return np.asarray(self.noise.log_factor(0.0, nodes.log_noise) - misfit / 2 + log_volume)

    def _data(self, nodes: Nodes) -> tuple[Array, Array]:
        """The diagonal of G, and the target."""
        gain = np.exp(nodes.log_scale - nodes.log_noise)[:, None] * self.spectrum.singular
        target = np.exp(-nodes.log_noise)[:, None] * self.spectrum.signal
        return gain, target

    def _factor(self, per_weight: Array, per_direction: Array) -> tuple[Array, Array]:
        """L and log |L| at each node, where L·Lᵀ = Bᵀ·diag(per_weight)·B + diag(per_direction)."""
        seen = range(self.spectrum.rank)
        matrices = self.basis.T @ (per_weight[:, :, None] * self.basis)
        matrices[:, seen, seen] += per_direction
        factors = np.linalg.cholesky(matrices)
        return factors, stacks.log_determinant(factors)

    def _by_precision(self, nodes: Nodes) -> Approximation:
        """The formulas as they stand, with B completed to a square."""
        gain, target = self._data(nodes)
        lower, log_det = self._factor(nodes.precision, gain**2)
        root = stacks.solve(lower, self.basis.T)
        pull = nodes.shift @ self.basis
        pull[:, : self.spectrum.rank] += gain * target
        mean = np.vecmat(stacks.solve(lower, pull[..., None])[..., 0], root)
        variance = sum_of_squares(root.mT)
        return Approximation(mean, variance, 1 / variance - nodes.precision, Covariance(root), log_det)

    def _by_covariance(self, nodes: Nodes) -> Approximation:
        """Woodbury's form. With V = diag(1 / precision), m₀ = V·shift and K = BᵀVB + G⁻²,

        S = V − V·B·K⁻¹·Bᵀ·V,   m = m₀ + V·B·K⁻¹ (G⁻¹·target − Bᵀm₀).
        """
        gain, target = self._data(nodes)
        free = 1 / nodes.precision
        lower, log_det = self._factor(free, gain**-2.0)
        root = stacks.solve(lower, self.basis.T)
        seen = sum_of_squares(root.mT)  # The diagonal of B·K⁻¹·Bᵀ.
        root *= free[:, None]
        prior_mean = free * nodes.shift
        surprise = target / gain - prior_mean @ self.basis
        mean = prior_mean + np.vecmat(stacks.solve(lower, surprise[..., None])[..., 0], root)
        left = np.maximum(1 - free * seen, _LEAST_LEFT)
        log_det += np.log(gain).sum(axis=1) + np.log(nodes.precision).sum(axis=1) / 2
        return Approximation(mean, free * left, seen / left, Covariance(root, free), log_det)


def cavity(mean: Array, cavity_precision: Array, precision: Array, shift: Array) -> tuple[Array, Array]:
    """The mean and variance of a Gaussian marginal once its site is divided out."""
    variance = 1 / np.maximum(cavity_precision, 1 / WIDEST)
    return mean + variance * (precision * mean - shift), variance


def log_site_ratio(tilted: Tilted, mean: Array, variance: Array) -> Array:
    """log(∫ cavity × Laplace / ∫ cavity × site), with the site scaled to be 1 at the marginal's mean."""
    distance = (mean - tilted.centre) / tilted.sd
    return np.asarray(tilted.log_normaliser + np.log(tilted.sd) + (distance**2 - np.log(variance)) / 2)
