"""A model that keeps its rows, on one dense matrix:

    line = constant + A·ξ,   ξ = (flat_error, u, group effects).

The first two are the coordinates of ``Regression``. One grouping, the inner one, may be left out of ξ.
"""

from typing import NamedTuple

import numpy as np

from .. import stacks
from ..arrays import Array, Scales
from ..conjugate import GaussianPrior
from ..data.cells import indicators
from ..data.rows import Rows
from ..priors import groups
from ..regression import Regression
from .conditional import Coefficients, Given
from .space import Space


class Points(NamedTuple):
    """Points of the joint posterior, one to a row."""

    xi: Array
    logs: Array
    """The scales, in the coordinates of ``Space``."""

    def take(self, index: Array | slice | list[int]) -> "Points":
        return Points(self.xi[index], self.logs[index])

    @classmethod
    def joined(cls, parts: "list[Points]") -> "Points":
        return cls(np.concatenate([part.xi for part in parts]), np.concatenate([part.logs for part in parts]))


class Coordinates:
    def __init__(self, regression: Regression, rows: Rows, inner: int | None = None) -> None:
        self.regression = regression
        self.model = model = regression.model
        self.space = Space(regression)
        self.rows = rows
        self.counts = rows.each_count
        self.inner = inner

        functions = regression.functions(rows.X)
        constant, slopes = regression.slopes(functions.rows)
        outer = [pair for k, pair in enumerate(zip(model.groupings, functions.members, strict=True)) if k != inner]
        self.constant = constant + functions.offset
        self.A = np.hstack([slopes, *(indicators(member, len(own.levels)).toarray() for own, member in outer)])
        self.size: int = self.A.shape[1]
        self.in_first_block = np.pad(regression.in_first_block, (0, self.size - regression.size))
        ends = regression.size + np.cumsum([grouping.size for grouping, _ in outer], dtype=int)
        self._effects = [
            (grouping, np.arange(end - grouping.size, end).reshape(len(grouping.levels), -1))
            for (grouping, _), end in zip(outer, ends, strict=True)
        ]

    def coefficients(self, xi: Array) -> Coefficients:
        theta = self.regression.theta_of(xi[:, : self.regression.size])
        return Coefficients(theta, tuple(xi[:, index] for _, index in self._effects))

    def log_prior(self, xi: Array, scales: Scales) -> Array:
        """Of ξ, given the scales."""
        scale = self.model.absolute_scales(scales)
        x = xi[:, self.regression.flat_count : self.regression.size] / scale
        total = -np.log(scale).sum(axis=1)
        for block in self.model.blocks:
            own, prior = self.model.places(block), block.prior_at(scales)
            # A probability, unlike a density, does not change with the scale.
            total += (prior.log_density(x[:, own]) + prior.spikes(x[:, own]) * np.log(scale[:, own])).sum(axis=1)
        for grouping, index in self._effects:
            total += groups.log_density(grouping, xi[:, index], scales).sum(axis=1)
        if (row := self.regression.intercept_row) is not None:
            total -= ((xi[:, : self.regression.size] @ row.slopes - row.target) / row.sd) ** 2 / 2 + row.log_volume
        return np.asarray(total)

    def prior(self, given: Given) -> GaussianPrior:
        """The same, given the local variances too."""
        prior = given.prior(self.regression)
        if not self._effects:
            return prior
        precision = np.zeros((given.size, self.size, self.size))
        stacks.diagonal(precision)[:, : self.regression.size] = prior.precision
        log_volume = prior.log_volume
        for grouping, index in self._effects:
            root = groups.covariance_root(grouping, given.ratios)
            precision[:, index[:, :, None], index[:, None, :]] = stacks.inverse(root)[:, None]
            log_volume = log_volume + len(index) * stacks.log_determinant(root)
        effects = self.size - self.regression.size
        row = None if prior.row is None else np.insert(prior.row, [-1] * effects, 0.0, axis=1)
        return GaussianPrior(precision, log_volume, row=row)
