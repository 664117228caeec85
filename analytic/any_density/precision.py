"""The Gaussian variables' precision Q, read from the gradient: a step v changes that by −Qv.

Reordered, Q is an arrow: small groups that do not touch each other, such as the levels of a grouping, and a border that
touches everything.

    Q = ⎡ D   B ⎤     D is block diagonal
        ⎣ Bᵀ  C ⎦

One step can move a member of every group at once, so 5,000 group effects and two coefficients take three steps in all.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from .. import stacks
from ..arrays import TINY, Array, sum_of_squares

_SAME = 1e-11
"""Relative to an entry's size: a little above what rounding leaves in it."""


class Arrow(NamedTuple):
    groups: Array
    """Shape (groups, members). The smaller groups are filled up with ``size``, which stands for no variable."""
    border: Array
    size: int

    @classmethod
    def of(cls, pattern: csr_array) -> "Arrow":
        """The cheapest to factor, among those whose border is the variables with the most neighbours."""
        degrees = pattern.sum(axis=1)
        busiest_first = np.argsort(-degrees, kind="stable")
        widths = np.flatnonzero(np.diff(degrees[busiest_first], prepend=-1, append=-1))
        arrows = (cls._with_border(pattern, busiest_first[:width]) for width in np.union1d(widths, [0]))
        return min(arrows, key=lambda arrow: arrow.work)

    @classmethod
    def _with_border(cls, pattern: csr_array, border: Array) -> "Arrow":
        size = pattern.shape[0]
        others = np.setdiff1d(np.arange(size), border)
        count, group = connected_components(pattern[others][:, others], directed=False)
        order = np.argsort(group, kind="stable")
        member = np.arange(len(others)) - np.searchsorted(group[order], group[order])
        groups = np.full((count, member.max(initial=-1) + 1), size)
        groups[group[order], member] = others[order]
        return cls(groups, border, size)

    @property
    def colours(self) -> int:
        """How many steps it takes to read Q."""
        return int(self.groups.shape[1]) + len(self.border)

    @property
    def work(self) -> int:
        """Roughly the multiplications of one factorisation."""
        return (self.groups.size + len(self.border)) * self.colours**2

    @property
    def steps(self) -> Array:
        """A row for each member of the groups, and then one for each variable of the border."""
        members = self.groups.shape[1]
        steps = np.zeros((self.colours, self.size + 1))
        steps[np.arange(members), self.groups] = 1.0
        steps[members + np.arange(len(self.border)), self.border] = 1.0
        return steps[:, :-1]

    def split(self, vectors: Array) -> tuple[Array, Array]:
        """Along the last axis, into the groups' part and the border's."""
        of_groups = vectors.take(self.groups, axis=-1, mode="clip")
        of_groups[..., self.groups == self.size] = 0.0
        return of_groups, vectors.take(self.border, axis=-1)

    def joined(self, of_groups: Array, of_border: Array) -> Array:
        vectors = np.empty((*of_border.shape[:-1], self.size + 1))
        vectors[..., self.groups] = of_groups
        vectors[..., self.border] = of_border
        return vectors[..., :-1]


class Factor:
    """Q = LLᵀ for each of several Q's, which come as ``arrow.steps @ Q``. Vectors have shape (Q's, vectors, size)."""

    def __init__(self, arrow: Arrow, products: Array) -> None:
        self._arrow = arrow
        members = arrow.groups.shape[1]
        of_groups, of_border = arrow.split(products)
        D = np.moveaxis(of_groups[:, :members], 1, -1)
        B = np.moveaxis(of_groups[:, members:], 1, -1)
        C = of_border[:, members:]
        stacks.diagonal(D)[:, arrow.groups == arrow.size] = 1.0

        # L = [[L_D, 0], [Wᵀ, L_S]], where W = L_D⁻¹B and S = C − WᵀW. The two diagonal blocks are kept inverted.
        self._groups = stacks.inverted(stacks.cholesky(D))
        self._W = (self._groups @ B).reshape(len(products), arrow.groups.size, len(arrow.border))
        self._border = stacks.inverted(stacks.cholesky(C - self._W.mT @ self._W))

    @property
    def log_determinant(self) -> Array:
        """Of L."""
        return np.asarray(-stacks.log_determinant(self._groups).sum(axis=1) - stacks.log_determinant(self._border))

    def whitened(self, vectors: Array) -> Array:
        """L⁻¹v."""
        of_groups, of_border = self._arrow.split(vectors)
        first = np.einsum("ngij,nvgj->nvgi", self._groups, of_groups)
        second = (of_border - first.reshape(*vectors.shape[:2], -1) @ self._W) @ self._border.mT
        return self._arrow.joined(first, second)

    def coloured(self, z: Array) -> Array:
        """L⁻ᵀz, which has the covariance Q⁻¹ if z is standard normal."""
        of_groups, of_border = self._arrow.split(z)
        second = of_border @ self._border
        remainder = of_groups - (second @ self._W.mT).reshape(of_groups.shape)
        return self._arrow.joined(np.einsum("ngji,nvgj->nvgi", self._groups, remainder), second)

    @property
    def variances(self) -> Array:
        """The diagonal of Q⁻¹, which is the sum of squares of each column of L⁻¹."""
        through_border = (self._W @ self._border.mT).reshape(*self._groups.shape[:-1], len(self._arrow.border))
        of_groups = sum_of_squares(self._groups.mT) + sum_of_squares(self._groups.mT @ through_border)
        return self._arrow.joined(of_groups, sum_of_squares(self._border.mT))


class Span(NamedTuple):
    """A shortcut for a Q that is always a combination of a few fixed matrices, as XᵀX/σ² + I/τ² is.

    Its product with one probe then tells which combination, and so a single step reads a dense Q.
    """

    decoder: Array
    basis: Array

    @classmethod
    def of(cls, products: Array, mix: Array) -> "Span":
        """From examples of ``arrow.steps @ Q``. The probe is ``mix @ arrow.steps``."""
        probed = mix @ products
        units = np.maximum(np.abs(probed).max(axis=0), TINY)
        return cls(np.linalg.pinv(probed / units) / units[:, None], products)

    def products(self, probed: Array) -> Array:
        return np.tensordot(probed @ self.decoder, self.basis, axes=1)

    def holds(self, products: Array, mix: Array) -> bool:
        """Whether it gives back one more example."""
        size = np.abs(self.basis).max(axis=0) + np.abs(products)
        size += np.sqrt(_SAME) * size.max(axis=0)  # An entry that nearly cancels has the rounding of its terms.
        return bool((np.abs(self.products(mix @ products) - products) <= _SAME * size).all())
