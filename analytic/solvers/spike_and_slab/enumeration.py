"""The sum over every subset of the columns, at given scales.

Let R be the triangular factor of [A b; I/ρ 0], with A the design, b the target and ρ = t/σ. The subsets form a tree
that decides one column after another. To include the first column that is left is to strike out R's first row and
column. To exclude it is to strike out the column, and rotate the row into the others. At a leaf, R is a single number,
the root of the penalised sum of squares, and the product of the included pivots is the root of the determinant.

On the way back up, each included weight follows from the later ones by back substitution, and so do their mean and
covariance. Most of the tree is near its leaves, where R is tiny, so a subset costs a fixed number of operations.
Arrays have a last axis for the branches that are followed side by side.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import TINY, Array
from ...engine.noise import Noise

_SIDE_BY_SIDE = 2**15
"""Numbers in the factors that are worked on together. They fit the processor's cache."""
RESOLUTION = 2.0**-17
"""Subsets with more than this share of the probability are listed with their own. The others are sampled."""


class Moments(NamedTuple):
    """Of a branch's subsets, and of the weights that it has still to decide."""

    log_unit: float
    mass: Array
    """In units of exp(log_unit)."""
    averages: Array
    """The probability that each weight is included, and then the means of σ and σ²."""
    mean: Array
    covariance: Array

    def take(self, part: slice) -> "Moments":
        return Moments(self.log_unit, *(values[..., part] for values in self[1:]))


class Enumerated(NamedTuple):
    log_mass: float
    averages: Array
    mean: Array
    covariance: Array
    codes: Array
    """Subsets that stand for all. Bit j says whether column j is included."""
    shares: Array


def enumerate_subsets(
    root: Array, log_priors: Array, noise: Noise, log_noise: float, rng: np.random.Generator
) -> Enumerated:
    """``log_priors`` has the log of whatever else multiplies a subset's probability, for each size."""
    tree = _Tree(log_priors, noise, log_noise, rng)
    total = tree.descend(root[..., None], np.zeros(1), np.zeros(1, dtype=np.int32))
    log_mass = total.log_unit + float(np.log(total.mass[0]))
    codes = np.concatenate(tree.codes)
    shares = np.exp(np.concatenate(tree.log_masses) - log_mass)
    kept, shares = thinned(shares, RESOLUTION, rng)
    return Enumerated(log_mass, *(values[..., 0] for values in total[2:]), codes[kept], shares)  # type: ignore[call-arg]


def thinned(mass: Array, least: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Keep what is heavier than ``least``, and a systematic sample of the rest, raised to it. No mean changes."""
    passed = np.floor(rng.uniform() + np.cumsum(np.minimum(mass / least, 1.0)))
    kept = np.flatnonzero(np.diff(passed, prepend=0.0))
    return kept, np.maximum(mass[kept], least)


class _Tree:
    def __init__(self, log_priors: Array, noise: Noise, log_noise: float, rng: np.random.Generator) -> None:
        self._log_priors = log_priors
        self._noise = noise
        self._log_noise = log_noise
        self._noise_moments = noise.moments
        self._rng = rng
        self._log_total = -np.inf
        self.codes: list[Array] = []
        self.log_masses: list[Array] = []

    def descend(self, root: Array, log_volume: Array, code: Array) -> Moments:
        if len(root) == 1:
            return self._leaves(root[0, 0] ** 2, log_volume, code)
        column = len(self._log_priors) - len(root)
        pivot = root[0, 0]
        row = root[0, 1:]
        rest = root[1:, 1:]
        with_it = (rest, log_volume + np.log(np.abs(pivot)), code | (1 << column))
        without = (_rotated_into(rest, row), log_volume, code)
        if rest.size > _SIDE_BY_SIDE:
            return _joined(self.descend(*with_it), self.descend(*without), row / pivot, pivot)
        both = self.descend(*(np.concatenate(pair, axis=-1) for pair in zip(with_it, without, strict=True)))
        return _joined(both.take(slice(len(code))), both.take(slice(len(code), None)), row / pivot, pivot)

    def _leaves(self, squares: Array, log_volume: Array, code: Array) -> Moments:
        log_mass = self._noise.log_factor(squares, self._log_noise) - log_volume
        log_mass += self._log_priors.take(np.bitwise_count(code))
        log_unit = float(log_mass.max())
        mass = np.exp(np.maximum(log_mass - log_unit, np.log(TINY) / 2))  # Numbers near underflow are slow.
        self._list(code, mass, log_unit)
        count = len(code)
        scale = self._noise.scale(squares, self._log_noise)
        of_noise = np.stack([self._noise_moments[0] * scale, self._noise_moments[1] * scale**2])
        return Moments(log_unit, mass, of_noise, np.zeros((0, count)), np.zeros((0, 0, count)))

    def _list(self, code: Array, mass: Array, log_unit: float) -> None:
        """The total so far is below the final one, so this keeps at least what the final thinning needs."""
        self._log_total = np.logaddexp(self._log_total, log_unit + np.log(mass.sum()))
        log_least = self._log_total + np.log(RESOLUTION) - log_unit
        if log_least < -np.log(TINY):
            kept, mass = thinned(mass, np.exp(log_least), self._rng)
            self.codes.append(code[kept])
            self.log_masses.append(np.log(mass) + log_unit)


def _rotated_into(triangle: Array, row: Array) -> Array:
    """The triangular factor of the triangle with the row beneath it, by Givens rotations."""
    result = np.zeros(triangle.shape)
    for i in range(len(triangle)):
        result[i, i] = np.sqrt(triangle[i, i] ** 2 + row[0] ** 2)
        if len(row) > 1:
            cosine = triangle[i, i] / result[i, i]
            sine = row[0] / result[i, i]
            result[i, i + 1 :] = cosine * triangle[i, i + 1 :] + sine * row[1:]
            row = cosine * row[1:] - sine * triangle[i, i + 1 :]
    return result


def _joined(with_it: Moments, without: Moments, slopes: Array, pivot: Array) -> Moments:
    """Where it is included, the new weight is  slopes[-1] − slopes[:-1]·(the later weights) + σz / pivot."""
    log_unit = max(with_it.log_unit, without.log_unit)
    mass_with = with_it.mass * np.exp(with_it.log_unit - log_unit)
    mass_without = without.mass * np.exp(without.log_unit - log_unit)
    mass = mass_with + mass_without + TINY
    p = mass_with / mass
    q = mass_without / mass

    own_mean = slopes[-1] - np.einsum("ib,ib->b", slopes[:-1], with_it.mean)
    cross = -np.einsum("ijb,jb->ib", with_it.covariance, slopes[:-1])
    own_variance = with_it.averages[-1] / pivot**2 - np.einsum("ib,ib->b", slopes[:-1], cross)

    # The covariance of a mixture of two is their average, plus pq times the square of the gap between their means.
    gap = np.vstack([own_mean, with_it.mean - without.mean])
    covariance = (p * q * gap)[:, None] * gap
    covariance[0, 0] += p * own_variance
    covariance[0, 1:] += p * cross
    covariance[1:, 0] = covariance[0, 1:]
    covariance[1:, 1:] += p * with_it.covariance + q * without.covariance
    mean = np.vstack([p * own_mean, p * with_it.mean + q * without.mean])
    return Moments(log_unit, mass, np.vstack([p, p * with_it.averages + q * without.averages]), mean, covariance)
