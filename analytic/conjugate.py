"""The conjugate posterior, as the textbook prints it.

With y ~ Normal(Xw, σ²I) and w ~ Normal(m₀, σ²V), the posterior of w is Normal(m, σ²S), where

    S⁻¹ = V⁻¹ + XᵀX
    m = S (V⁻¹m₀ + Xᵀy)
    p(y) ∝ σ⁻ⁿ · |S|^½ · |V|^−½ · exp(−r² / 2σ²),   r² = ‖y − Xm‖² + (m − m₀)ᵀV⁻¹(m − m₀).

One Cholesky factorisation gives all three:

    [ V⁻¹ + XᵀX     V⁻¹m₀ + Xᵀy    ]                  [ P   0 ]
    [     …        m₀ᵀV⁻¹m₀ + yᵀy  ]  =  L·Lᵀ,   L =  [ lᵀ  r ],   S⁻¹ = P·Pᵀ,   m = P⁻ᵀl.

A prior on the intercept is one more row of [X y], whose error is not the noise's. A QR factorisation adds it to L.

Given its scales, every model in bayestwin is this one. Every array here has a first axis for sets of scales.
"""

from typing import NamedTuple

import numpy as np

from . import stacks
from .arrays import Array, sum_of_squares


class GaussianPrior(NamedTuple):
    precision: Array
    """V⁻¹, or its diagonal. It is 0 along a coefficient whose prior is flat."""
    log_volume: Array
    """log |V|^½, without the flat coefficients."""
    mean: Array | None = None
    """m₀, unless that is 0."""
    row: Array | None = None
    """[x y] of a further factor, y ~ Normal(x·(w − m₀), σ²). Its constant is in ``log_volume``."""

    @classmethod
    def independent(cls, sds: Array, flat: int = 0) -> "GaussianPrior":
        """So many flat coefficients, and then ones with these sds over σ."""
        return cls(np.concatenate([np.zeros((len(sds), flat)), sds**-2.0], axis=1), np.log(sds).sum(axis=1))

    def times(self, rows: Array) -> Array:
        """V⁻¹ times each of some vectors: shape (sets of scales, vectors, coefficients)."""
        return np.asarray(rows * self.precision[:, None] if self.precision.ndim == 2 else rows @ self.precision)

    def flat_along(self, columns: Array) -> "GaussianPrior":
        """Without its precision for this mask of coefficients, which are independent of the others."""
        return self._replace(precision=self.precision * ~columns)

    @property
    def further_row(self) -> Array | None:
        """``row``, as one of [X y]."""
        if self.row is None or self.mean is None:
            return self.row
        return np.column_stack([self.row[:, :-1], self.row[:, -1] + np.vecdot(self.row[:, :-1], self.mean)])

    def added_to(self, gram: Array) -> Array:
        """The matrix that is factored, which is without ``row``."""
        matrix = gram.copy()
        if self.precision.ndim == 2:
            stacks.diagonal(matrix)[:, :-1] += self.precision
        else:
            matrix[:, :-1, :-1] += self.precision
        if self.mean is not None:
            pull = self.times(self.mean[:, None])[:, 0]
            matrix[:, -1, :-1] += pull
            matrix[:, :-1, -1] += pull
            matrix[:, -1, -1] += np.vecdot(self.mean, pull)
        return matrix


class Dense:
    def __init__(self, gram: Array, prior: GaussianPrior) -> None:
        """``gram`` is [X y]ᵀ[X y]."""
        matrix = prior.added_to(gram)
        self._entries = stacks.diagonal(matrix)
        self._entries[:] = stacks.padded(self._entries)
        self._lower = stacks.cholesky(matrix)
        if (row := prior.further_row) is not None:  # It can far outweigh the others, whose squares it would round away.
            self._lower = stacks.with_row(self._lower, row)

        self.root = self._lower[:, :-1, :-1]
        """P."""
        self._target = self._lower[:, -1, :-1]
        self.squares = self._lower[:, -1, -1] ** 2
        """r²."""
        self.log_volume = stacks.log_determinant(self.root) + prior.log_volume
        """log(|V| / |S|)^½: the prior's volume over the posterior's."""

    def draw(self, errors: Array | float = 0.0) -> Array:
        """w = P⁻ᵀ(l + errors): the mean, or a draw if ``errors`` are σ times standard normal numbers."""
        return self.spread(self._target + errors)

    def spread(self, errors: Array) -> Array:
        """P⁻ᵀ·errors, which has the covariance S if they are standard normal."""
        return stacks.solve(self.root, errors[..., None], transposed=True)[..., 0]

    def moments(self, rows: Array) -> tuple[Array, Array]:
        """xᵀm and xᵀSx, for each x among the rows."""
        whitened = stacks.solve(self.root, rows.mT)
        return np.vecmat(self._target, whitened), sum_of_squares(whitened.mT)

    @property
    def covariance_root(self) -> Array:
        """F = P⁻¹, so that S = FᵀF."""
        return stacks.inverted(self.root)

    def lost_precision(self, subtracted: Array | float = 0.0) -> Array:
        """The relative error of each squared pivot. So much was ``subtracted`` from the diagonal to make ``gram``."""
        return stacks.lost_precision(self._entries + subtracted, self._lower)


def eliminated(gram: Array, prior: GaussianPrior, kept: Array) -> Array:
    """The Gram matrix that is left to the ``kept`` columns once the others' coefficients are integrated out."""
    matrix = prior.added_to(gram)
    others, cross = matrix[:, ~kept][:, :, ~kept], matrix[:, ~kept][:, :, kept]
    left = matrix[:, kept][:, :, kept] - cross.mT @ np.linalg.solve(others, cross)
    if (row := prior.further_row) is not None:  # The others take their share of it, and add their variance to its own.
        gain = np.linalg.solve(others, row[:, ~kept, None])[..., 0]
        rest = row[:, kept] - np.vecmat(gain, cross)
        left += rest[:, :, None] * rest[:, None] / (1 + np.vecdot(gain, row[:, ~kept]))[:, None, None]
    return np.asarray(left)
