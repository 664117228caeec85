"""The centred terms, for which the default prior of correlated group effects is stated.

A set of correlated terms spans the same effects whatever its columns' origins and its categories' coding, but a prior
on its sds and correlations does not. So each column gives way to its residual from the intercept and from any terms
that it is a product of, and the columns of one category are then made orthonormal:

    centred columns = Z·B,   effects = B·(centred effects),   their covariance = B·(centred covariance)·Bᵀ

``Regression``, ``Draws`` and every solver and sampler work with the centred terms, which also keeps them well
conditioned. B takes their results back to the formula's terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arguments import Grouping
from .arrays import EPSILON, Array, Scales
from .priors.groups import covariance_root

CENTRED = "centred|"
"""Before a scale's name, it asks for that of the centred terms."""

_NOTHING_LEFT = 1e-11
"""A residual with less than this share of its column's length is rounding."""
_DEPENDENT = 1e-8
"""The same for a direction among centred columns, which have lost digits to their origins."""


@dataclass(frozen=True, eq=False)
class Basis:
    """For one set of correlated terms."""

    grouping: Grouping
    """With that set alone."""
    matrix: Array
    """B."""
    sizes: Array
    """The root mean square of each centred column."""

    @classmethod
    def of(cls, grouping: Grouping, columns: Array) -> "Basis":
        """The cross products of ``columns`` are the means of those of the terms, over the rows."""
        terms = grouping.terms
        identity = np.eye(len(terms))
        columns = np.vstack([columns, 0 * identity])  # So that every SVD has a direction for each column.
        matrix = identity.copy()
        sizes = np.linalg.norm(columns, axis=0)
        sizes[sizes == 0] = 1.0
        for part, lower in grouping.parts:
            own, below = [terms.index(term) for term in part], [terms.index(term) for term in lower]
            done = matrix[:, below] / sizes[below]
            residual = identity[:, own] - done @ np.linalg.lstsq(columns @ done, columns[:, own], _DEPENDENT)[0]
            _, lengths, directions = np.linalg.svd(columns @ residual, full_matrices=False)
            seen = lengths > _NOTHING_LEFT * np.linalg.norm(columns[:, own])
            if len(own) > 1:
                sizes[own] = 1.0
            if seen.any() and len(own) > 1:
                matrix[:, own] = residual @ directions.T / np.where(seen, lengths, lengths[0]) @ directions
            elif seen.any():
                matrix[:, own], sizes[own] = residual, lengths
        return cls(grouping, matrix, sizes)

    @property
    def names(self) -> Sequence[str]:
        return self.grouping.recoded_names

    def to_formula(self, scales: Scales) -> dict[str, Array]:
        return self._of_root(self.matrix @ covariance_root(self.grouping, scales))

    def from_formula(self, scales: Scales) -> dict[str, Array]:
        """A column that lies 10^k sds from 0 costs this 2k digits."""
        return self._of_root(np.linalg.inv(self.matrix) @ covariance_root(self.grouping, scales))

    def _of_root(self, root: Array) -> dict[str, Array]:
        sds = np.linalg.norm(root, axis=2)
        rows = root / sds[:, :, None]
        scales = dict(zip(self.grouping.sd_names, sds.T, strict=True))
        for name, (i, j) in self.grouping.pairs.items():
            scales[name] = np.clip(np.vecdot(rows[:, i], rows[:, j]), EPSILON - 1, 1 - EPSILON)
        return {name: scales[name] for name in self.names}
