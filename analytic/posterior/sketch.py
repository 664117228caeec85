"""Predictive quantiles for very many rows, from a series that stands for the mixture (few_nodes.py, cumulants.py).

Two estimates guard this. A row goes the plain way if the series' next term is too large. And all rows do, if the
sketch misses the plain quantiles of those rows whose components differ most.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import EPSILON, Array, blocks, side_by_side
from ..model import Model
from ..regression import Functions

FEWEST_ROWS = 5000
"""With fewer, the probes would cost a good part of what a sketch saves."""
_FEWER_WITH_GROUPS = 20
"""The plain way is then so slow that this many times fewer repay them."""
_CELLS_PER_ROW = 256
"""For sizing blocks: these then stay in the processor's cache."""
_PROBES = 64
_MARGIN = 2.0
"""Another row may err by this many times as much as the worst probe."""


def fewest_rows(model: Model) -> int:
    return FEWEST_ROWS // _FEWER_WITH_GROUPS if model.groupings else FEWEST_ROWS


class Estimate(NamedTuple):
    """Shapes are (levels, rows) for the first, and (rows,) for the rest."""

    quantiles: Array
    scale: Array
    error: Array
    """The series' own, in scales."""
    variation: Array
    """How much more the components differ than their noise does. The sketch's own error grows with it."""


@dataclass(frozen=True, eq=False)
class Sketch(ABC):
    tolerance: float
    """In sds of the predictive."""

    @abstractmethod
    def estimate(self, functions: Functions, levels: Array) -> Estimate: ...

    def trusts(self, estimate: Estimate) -> Array:
        return np.asarray(estimate.error <= self._allowed / 2)

    @property
    def _allowed(self) -> float:
        return max(self.tolerance, float(EPSILON**0.75))

    def quantiles(
        self,
        functions: Callable[[Any], Functions],
        count: int,
        levels: Array,
        plain: Callable[[Array], Array],
    ) -> Array | None:
        """Of shape (levels, count), or ``None`` if the sketch is not accurate. ``plain`` gives those of a few rows."""
        parts = list(blocks(count, max(_CELLS_PER_ROW, functions(slice(0, 1)).rows.size)))
        result = np.empty((len(levels), count))

        def fill(part: slice) -> tuple[Array, Array]:
            """The rows that are doubtful, and the others whose components differ most."""
            estimate = self.estimate(functions(part), levels)
            result[:, part] = estimate.quantiles
            trusted = np.flatnonzero(is_trusted := self.trusts(estimate))
            worst = trusted[np.argsort(estimate.variation[trusted])[-math.ceil(_PROBES / len(parts)) :]]
            return part.start + np.flatnonzero(~is_trusted), part.start + worst

        doubtful, candidates = zip(*side_by_side(fill, parts), strict=True)
        probes = np.concatenate(candidates)
        if not len(probes):
            return None
        probes = probes[np.argsort(self.estimate(functions(probes), levels).variation)[-_PROBES:]]
        estimate = self.estimate(functions(probes), levels)
        errors = np.abs(estimate.quantiles - plain(probes)) - 4 * EPSILON * np.abs(estimate.quantiles)
        if not (_MARGIN * errors <= self._allowed * estimate.scale).all():
            return None
        for rows in filter(len, doubtful):
            result[:, rows] = plain(rows)
        return result
