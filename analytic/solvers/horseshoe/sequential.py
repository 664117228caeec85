"""Importance sampling of the horseshoe's local variances, one after another, with the weights integrated out.

Weight j has the prior variance σ²wⱼ, where wⱼ = (ρλⱼ)² under any slab's bound, and ρ = t/σ. Those that are yet to be
drawn keep a stand-in for theirs, so the posterior of u is always Gaussian. For each weight in turn:

    1. Divide its stand-in out of its marginal. What is left is a likelihood: ûⱼ ~ Normal(uⱼ, σ²/s).
    2. Draw wⱼ from about  p(wⱼ | those before it) ∝ p(wⱼ) · (1 + s·wⱼ)^−½ · exp(−z² / 2(1 + s·wⱼ)),  z² = s·ûⱼ²/σ².
    3. Put it in the stand-in's place, which changes the Gaussian by a term of rank one.

All this only shapes the proposal. A particle's weight comes from its exact likelihood, in twin.py.
"""

import math
from typing import NamedTuple

import numpy as np

from ... import stacks
from ...arrays import EPSILON, Array
from ...conjugate import Dense, GaussianPrior

_SPACING = 0.4
_MARGIN = 2.2
"""In log λ. The likelihood is taken as level within cells so wide, which reach this far past where it changes."""
_MOST_CELLS = 48
_UNSEEN = 15.0
"""A weight whose likelihood starts to change only beyond this log λ is one that the data do not see."""


class Drawn(NamedTuple):
    variances: Array
    """w."""
    log_weight: Array
    """The log of its prior over its proposal."""


class _Likelihood(NamedTuple):
    """What the data and the other weights say about one weight, in each particle."""

    s: Array
    z_squared: Array


class _Gaussians:
    """The posterior of u in each particle, as far as later steps need it. Variances are over σ².

    All start from one covariance. After j steps a particle's is less by Σ factors[k] × columns[k]·columns[k]ᵀ.
    """

    def __init__(self, gram: Array, stand_ins: Array, count: int) -> None:
        conditional = Dense(gram[None], GaussianPrior.independent(np.sqrt(stand_ins)[None]))
        width = len(stand_ins)
        self._stand_in_precisions = 1 / stand_ins
        self._first_covariance = stacks.inverse(conditional.root)[0]
        self._mean = np.tile(conditional.draw(), (count, 1))
        self._columns = np.empty((count, width, width))
        self._factors = np.empty((count, width))

    def _variance(self, j: int) -> Array:
        return np.asarray(np.maximum(self._columns[:, j, j], EPSILON * self._first_covariance[j, j]))

    def likelihood(self, j: int, noise_sd: Array) -> _Likelihood:
        """Step 1. It also works out column j of the covariance."""
        earlier = np.vecmat(self._factors[:, :j] * self._columns[:, :j, j], self._columns[:, :j, j:])
        self._columns[:, j, j:] = self._first_covariance[j, j:] - earlier
        precision, stand_in = 1 / self._variance(j), self._stand_in_precisions[j]
        s = np.maximum(precision - stand_in, EPSILON * stand_in)
        estimate = self._mean[:, j] * precision / s
        return _Likelihood(s, s * (estimate / noise_sd) ** 2)

    def replace_stand_in(self, j: int, s: Array, variance: Array) -> None:
        """Step 3, by Sherman and Morrison's formula."""
        added_precision = 1 / variance - self._stand_in_precisions[j]
        self._factors[:, j] = added_precision / (self._variance(j) * (s + 1 / variance))
        self._mean[:, j:] -= (self._factors[:, j] * self._mean[:, j])[:, None] * self._columns[:, j, j:]


def local_variances(
    gram: Array, stand_ins: Array, noise_sd: Array, ratio: Array, slab_precision: float, uniforms: Array
) -> Drawn:
    """A particle for each σ and ρ. The variances are drawn in the columns' order, from those of ``uniforms``."""
    gaussians = _Gaussians(gram, stand_ins, len(uniforms))
    variances = np.empty(uniforms.shape)
    log_weight = np.zeros(len(uniforms))
    for j in range(len(stand_ins)):
        likelihood = gaussians.likelihood(j, noise_sd)
        variances[:, j], own_log_weight = _draw(likelihood, ratio, slab_precision, uniforms[:, j])
        gaussians.replace_stand_in(j, likelihood.s, variances[:, j])
        log_weight += own_log_weight
    return Drawn(variances, log_weight)


def _draw(likelihood: _Likelihood, ratio: Array, slab_precision: float, uniforms: Array) -> Drawn:
    """Step 2, by inverting the cdf of a histogram. Under the prior, the angle arctan λ is uniform on (0, π/2)."""
    s, z_squared = likelihood
    logs, edges = _cells(likelihood, ratio)
    variances = 1 / (np.outer(ratio**-2.0, np.exp(-2 * logs)) + slab_precision)
    shrinkage = 1 / (1 + s[:, None] * variances)
    heights = np.sqrt(shrinkage) * np.exp(-z_squared[:, None] * (shrinkage - shrinkage[:, -1:]) / 2)

    below = np.cumsum(heights * np.diff(edges), axis=1)
    total = below[:, -1]
    level = uniforms * total
    cell = np.minimum((below < level[:, None]).sum(axis=1), len(logs) - 1)
    chosen = np.arange(len(cell)), cell
    angle = edges[cell + 1] - (below[chosen] - level) / heights[chosen]

    variance = 1 / ((ratio * np.tan(angle)) ** -2.0 + slab_precision)
    return Drawn(variance, np.log(2 / math.pi * total / heights[chosen]))


def _cells(likelihood: _Likelihood, ratio: Array) -> tuple[Array, Array]:
    """Their middles in log λ, and their edges as angles. The likelihood changes while s·w is within (1 + z²)^±1."""
    log_unit = -np.log(likelihood.s * ratio**2) / 2
    log_reach = np.log1p(likelihood.z_squared) / 2
    low = np.clip(np.nanmin(log_unit - log_reach), -_MARGIN, 0.0) - _MARGIN
    high = np.nanmax(log_unit + log_reach, where=log_unit < _UNSEEN, initial=0.0) + _MARGIN
    logs, spacing = np.linspace(low, high, min(math.ceil((high - low) / _SPACING), _MOST_CELLS), retstep=True)
    return logs, np.concatenate([[0.0], np.arctan(np.exp(logs[:-1] + spacing / 2)), [math.pi / 2]])
