"""Importance sampling of the horseshoe's local variances, one after another, with the weights integrated out.

Weight j has the prior variance σ²w_j. Those that are yet to be drawn keep a stand-in for theirs, so the posterior is
always Gaussian. Taking j's stand-in out of it leaves the likelihood exp((2q·u_j − s·u_j²) / 2σ²), and so

    p(w_j | those before it) ∝ p(w_j) · (1 + s·w_j)^−½ · exp(−z² / 2(1 + s·w_j)),   z² = q² / sσ².

Putting the drawn w_j in the stand-in's place is an update of rank one. All this only shapes the proposal: a particle's
weight comes from its exact likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

from ... import stacks
from ...arrays import EPSILON, Array, sum_of_squares
from ...priors.horseshoe import Horseshoe
from ...spectrum import Spectrum

_SPACING = 0.4
_MARGIN = 2.2
"""In log λ. The likelihood is taken as level within cells so wide, which reach this far past where it changes."""
_MOST_CELLS = 48


class Particles(NamedTuple):
    log_weight: Array
    """The likelihood, less its constant, times the local variances' prior over their proposal."""
    mean: Array
    deviation: Array
    """Of u: its mean given the particle's scales, and a draw about that."""
    rounding: Array


class Sequence:
    def __init__(self, spectrum: Spectrum, prior: Horseshoe) -> None:
        self._spectrum = spectrum
        self._slab_precision = float(prior.given(1.0).slab_precision)
        self._design = spectrum.singular[:, None] * spectrum.basis.T
        self._gram = self._design.T @ self._design
        self._cross = spectrum.signal @ self._design

    def particles(
        self, noise_sd: Array, ratio: Array, stand_ins: Array, order: Array, uniforms: Array, normals: Array
    ) -> Particles:
        """One for each σ and ρ = t/σ. The variances are drawn in this ``order``, each from a column of ``uniforms``."""
        variances = np.empty(uniforms.shape)
        variances[:, order], log_ratio = self._variances(noise_sd, ratio, stand_ins, order, uniforms)
        exact = self._exact(noise_sd, variances, normals)
        return exact._replace(log_weight=exact.log_weight + log_ratio)

    def _variances(
        self, noise_sd: Array, ratio: Array, stand_ins: Array, order: Array, uniforms: Array
    ) -> tuple[Array, Array]:
        count, width = uniforms.shape
        precisions = 1 / stand_ins[order]
        matrix = self._gram[np.ix_(order, order)] + np.diag(precisions)
        stacks.diagonal(matrix)[:] = stacks.padded(stacks.diagonal(matrix))
        covariance = stacks.inverse(np.linalg.cholesky(matrix))
        mean = np.tile(covariance @ self._cross[order], (count, 1))

        # After j steps the covariance is less by Σ factors[k] × columns[k]·columns[k]ᵀ, of which one column is needed.
        columns = np.empty((count, width, width))
        factors = np.empty((count, width))
        variances = np.empty((count, width))
        log_ratio = np.zeros(count)
        for j in range(width):
            column = covariance[j, j:] - np.vecmat(factors[:, :j] * columns[:, :j, j], columns[:, :j, j:])
            own = np.maximum(column[:, 0], EPSILON * covariance[j, j])
            s = np.maximum(1 / own - precisions[j], EPSILON * precisions[j])
            z_squared = (mean[:, j] / (own * noise_sd)) ** 2 / s
            variances[:, j], log_chance = self._draw(s, z_squared, ratio, uniforms[:, j])
            log_ratio -= log_chance

            factors[:, j] = (1 / variances[:, j] - precisions[j]) / (own * (s + 1 / variances[:, j]))
            columns[:, j, j:] = column
            mean[:, j:] -= (factors[:, j] * mean[:, j])[:, None] * column
        return variances, log_ratio

    def _draw(self, s: Array, z_squared: Array, ratio: Array, uniforms: Array) -> tuple[Array, Array]:
        """w, and the log of the proposal's density over the prior's. Under the prior, the angle arctan λ is uniform."""
        log_unit = -np.log(s * ratio**2) / 2
        log_reach = np.log1p(z_squared) / 2
        low = max(min(0.0, float(np.nanmin(log_unit - log_reach))), -_MARGIN) - _MARGIN
        high = max(0.0, float(np.nanmax(log_unit + log_reach, where=log_unit < 15, initial=0.0))) + _MARGIN
        logs, spacing = np.linspace(low, high, min(math.ceil((high - low) / _SPACING), _MOST_CELLS), retstep=True)
        edges = np.concatenate([[0.0], np.arctan(np.exp(logs[:-1] + spacing / 2)), [math.pi / 2]])

        shrinkage = 1 / (1 + s[:, None] / (np.outer(ratio**-2.0, np.exp(-2 * logs)) + self._slab_precision))
        likelihood = np.sqrt(shrinkage) * np.exp(z_squared[:, None] * (shrinkage[:, -1:] - shrinkage) / 2)
        below = np.cumsum(likelihood * np.diff(edges), axis=1)
        level = uniforms * below[:, -1]
        cell = np.minimum((below < level[:, None]).sum(axis=1), len(logs) - 1)
        height = likelihood[np.arange(len(cell)), cell]
        angle = edges[cell + 1] - (below[np.arange(len(cell)), cell] - level) / height
        variance = 1 / ((ratio * np.tan(angle)) ** -2.0 + self._slab_precision)
        return variance, np.log(height / below[:, -1] * math.pi / 2)

    def _exact(self, noise_sd: Array, variances: Array, normals: Array) -> Particles:
        """analytic/conjugate.py's formula. With c for a last row, the factorisation of G + diag(1/w) gives L⁻¹c."""
        spectrum = self._spectrum
        count, width = variances.shape
        matrix = np.empty((count, width + 1, width + 1))
        matrix[:] = np.block([[self._gram, self._cross[:, None]], [self._cross, np.finfo(float).max]])
        entries = stacks.diagonal(matrix)[:, :-1]
        entries[:] = stacks.padded(entries + 1 / variances)
        lower = stacks.cholesky(matrix)
        root = lower[:, :-1, :-1]
        mean, deviation = np.moveaxis(
            stacks.solve(root, np.stack([lower[:, -1, :-1], normals], 2), transposed=True), 2, 0
        )

        residuals = spectrum.signal - mean @ self._design.T
        squares = spectrum.residual + sum_of_squares(residuals) + (mean**2 / variances).sum(axis=1)
        log_volume = stacks.log_determinant(root) + np.log(variances).sum(axis=1) / 2
        log_likelihood = -spectrum.dof * np.log(noise_sd) - log_volume - squares / (2 * noise_sd**2)
        rounding = stacks.lost_precision(entries, root).sum(axis=1) + EPSILON * np.abs(log_likelihood)
        return Particles(log_likelihood, mean, noise_sd[:, None] * deviation, rounding)
