"""Expectation propagation at given scales, for many scales side by side.

In x = u / t the prior is standard Laplace. EP stands a Gaussian site, exp(−precision·x²/2 + shift·x),
in for each of its factors, until every site gives the moments that the true factor would.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, null_space

from ...arrays import LOG_2PI, Array, blocks, sum_of_squares
from ...posterior.distributions.tilted import WIDEST, Tilted
from ...spectrum import Spectrum

_LEAST_PRECISION = 1e-6
_MOST_SWEEPS = 200


class Nodes(NamedTuple):
    """EP's state, one row for each pair of scales."""

    log_scale: Array
    log_noise: Array
    precision: Array
    shift: Array

    def take(self, index: Array | slice) -> "Nodes":
        return Nodes(*(values[index] for values in self))


class Approximation(NamedTuple):
    """The Gaussian that the sites define. Its covariance is rootᵀ·root, or diag(free) − rootᵀ·root."""

    mean: Array
    variance: Array
    cavity_precision: Array
    root: Array
    free: Array | None
    log_peak: Array
    """The log likelihood at the mean, plus the log volume of the Gaussian."""

    def variances(self, rows: Array) -> Array:
        """Of linear functions of x: shape (nodes, rows)."""
        explained = sum_of_squares(rows @ self.root.mT)
        return explained if self.free is None else np.maximum(self.free @ (rows**2).T - explained, 0.0)

    def pooled(self, mass: Array) -> Array:
        """Σ mass × covariance."""
        root = (np.sqrt(mass)[:, None, None] * self.root).reshape(-1, self.root.shape[-1])
        return np.asarray(root.T @ root if self.free is None else np.diag(mass @ self.free) - root.T @ root)


def cavity(mean: Array, cavity_precision: Array, precision: Array, shift: Array) -> tuple[Array, Array]:
    """The mean and variance of a Gaussian marginal once its site is divided out."""
    variance = 1 / np.maximum(cavity_precision, 1 / WIDEST)
    return mean + variance * (precision * mean - shift), variance


def log_site_ratio(tilted: Tilted, mean: Array, variance: Array) -> Array:
    """log(∫ cavity × Laplace / ∫ cavity × site), with the site scaled to be 1 at the marginal's mean."""
    distance = (mean - tilted.centre) / tilted.sd
    return np.asarray(tilted.log_normaliser + np.log(tilted.sd) + (distance**2 - np.log(variance)) / 2)


def _inverse_cholesky(matrices: Array) -> tuple[Array, Array]:
    """L⁻¹ and log det L, for each matrix L·Lᵀ."""
    lower = np.linalg.cholesky(matrices)
    log_det = np.log(np.diagonal(lower, axis1=1, axis2=2)).sum(axis=1)
    for factor in lower if lower.size else ():
        lapack.dtrtri(factor.T, overwrite_c=True)
    return lower, log_det


class Propagation:
    """Runs EP on one spectrum, starting each pair of scales from the nearest pair solved so far."""

    def __init__(self, spectrum: Spectrum, *, wide: bool | None = None) -> None:
        self.spectrum, width = spectrum, len(spectrum.basis)
        self.wide = width > max(32, 1.5 * spectrum.rank) if wide is None else wide
        self.basis = spectrum.basis
        if not self.wide and not spectrum.full_rank:
            self.basis = np.hstack([self.basis, null_space(self.basis.T) if spectrum.rank else np.eye(width)])
        self.solved = Nodes(np.zeros(0), np.zeros(0), np.zeros((0, width)), np.zeros((0, width)))
        self.log_likelihoods = np.zeros(0)

    def approximate(self, nodes: Nodes) -> Approximation:
        """Both forms factor a matrix in the singular basis, where Cholesky is safe however collinear X is."""
        spectrum, basis, rank = self.spectrum, self.basis, self.spectrum.rank
        gain = np.exp(nodes.log_scale - nodes.log_noise)[:, None] * spectrum.singular
        target = np.exp(-nodes.log_noise)[:, None] * spectrum.signal
        free = 1 / nodes.precision if self.wide else None
        matrix = basis.T @ ((nodes.precision if free is None else free)[:, :, None] * basis)
        matrix[:, range(rank), range(rank)] += gain ** (2.0 if free is None else -2.0)
        inverse, log_det = _inverse_cholesky(matrix)
        root = inverse @ basis.T
        if free is None:
            pull = nodes.shift @ basis
            pull[:, :rank] += gain * target
            mean = np.vecmat(np.matvec(inverse, pull), root)
            variance = sum_of_squares(root.mT)
            cavity_precision = 1 / variance - nodes.precision
        else:
            seen = sum_of_squares(root.mT)
            root *= free[:, None]
            mean = free * nodes.shift
            mean += np.vecmat(np.matvec(inverse, target / gain - mean @ basis), root)
            left = np.maximum(1 - free * seen, 1e-14)
            variance, cavity_precision = free * left, seen / left
            log_det += np.log(gain).sum(axis=1) + np.log(nodes.precision).sum(axis=1) / 2
        misfit = sum_of_squares(target - gain * (mean @ spectrum.basis))
        misfit += spectrum.residual * np.exp(-2 * nodes.log_noise)
        constant = spectrum.log_constant + len(basis) * LOG_2PI / 2
        log_peak = constant - spectrum.dof * nodes.log_noise - misfit / 2 - log_det
        return Approximation(mean, variance, cavity_precision, root, free, log_peak)

    def parts(self, count: int) -> list[slice]:
        return list(blocks(count, self.basis.size))

    def _nearest(self, log_scale: Array, log_noise: Array) -> tuple[Array, Array]:
        distance = np.hypot(log_scale[:, None] - self.solved.log_scale, log_noise[:, None] - self.solved.log_noise)
        return np.round(distance, 7).argmin(axis=1), distance.min(axis=1) < 1e-11

    def locate(self, log_scale: Array, log_noise: Array) -> Array:
        """Positions in ``solved`` of these pairs, which are solved first if need be."""
        count = len(log_scale)
        if len(self.log_likelihoods):
            index, known = self._nearest(log_scale, log_noise)
            nodes = Nodes(log_scale, log_noise, *self.solved.take(index)[2:]).take(~known)
        else:
            index, known = np.zeros(count, dtype=int), np.zeros(count, dtype=bool)
            nodes = Nodes(
                log_scale, log_noise, np.full((count, len(self.basis)), 0.5), np.zeros((count, len(self.basis)))
            )
        index[~known] = len(self.log_likelihoods) + np.arange(len(nodes.shift))
        values = [self._converge(nodes.take(part)) for part in self.parts(len(nodes.shift))]
        self.log_likelihoods = np.concatenate([self.log_likelihoods, *values])
        self.solved = Nodes(*(np.concatenate(pair) for pair in zip(self.solved, nodes, strict=True)))
        return index

    def log_likelihood(self, log_scale: Array, log_noise: Array) -> Array:
        """EP's log p(y | t, σ)."""
        index = self.locate(log_scale, log_noise)
        return np.asarray(self.log_likelihoods[index])

    def _converge(self, nodes: Nodes) -> Array:
        """Update all sites at once, in place, damping wherever they oscillate, and more as the sweeps go on."""
        count = len(nodes.shift)
        values, damping, active = np.empty(count), np.ones(count), np.arange(count)
        previous = np.zeros((count, 2 * len(self.basis)))
        for sweep in range(_MOST_SWEEPS):
            now = nodes.take(active)
            q = self.approximate(now)
            tilted = Tilted(*cavity(q.mean, q.cavity_precision, now.precision, now.shift))
            values[active] = q.log_peak + log_site_ratio(tilted, q.mean, q.variance).sum(axis=1)
            precision, shift = _sites(tilted)
            change = precision - now.precision
            gap = np.hstack([change * q.variance, (shift - now.shift - change * q.mean) * np.sqrt(q.variance)])
            reversing = np.vecdot(gap, previous[active]) < -0.3 * sum_of_squares(previous[active])
            damping[active] = np.clip(
                damping[active] * np.where(reversing, 0.6, 1.1), 0.02, max(0.3, min(1.0, 1.5 - sweep / 10))
            )
            previous[active] = gap
            moving = np.abs(gap).max(axis=1) > (1e-3 if self.wide else 1e-4)
            step, active = damping[active[moving], None], active[moving]
            nodes.precision[active] += step * change[moving]
            nodes.shift[active] += step * (shift - now.shift)[moving]
            if not len(active):
                break
        return values


def _sites(tilted: Tilted) -> tuple[Array, Array]:
    """Moment-matching sites, from the derivatives of log Z, which stay accurate when the data dominate."""
    mean, variance = tilted.moments
    slope = tilted.negative - tilted.positive
    curvature = 2 * np.exp(tilted.logpdf(np.zeros(1))) - 4 * tilted.positive * tilted.negative
    precision = np.where(tilted.sd < 1, curvature * tilted.sd**2 / variance, 1 / variance - tilted.sd**-2.0)
    precision = np.maximum(precision, _LEAST_PRECISION)
    return precision, precision * mean + slope
