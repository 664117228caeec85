"""Outcomes: targets that are not the line plus independent noise of one size.

A family gives the law of y at a line, and the Gaussian rows that match its log likelihood there. The rest is general.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..arguments import Details
from ..arrays import Array, Scales
from ..data.rows import Rows
from .base import Family
from .laws import Law


class Observed(NamedTuple):
    """Rows, as an outcome sees them. Those that are only to be predicted have no y."""

    y: Array
    precision: Array
    """For a binomial outcome, the trials."""
    details: Mapping[str, Array]
    """By the names of ``Details.columns``."""

    @classmethod
    def of(cls, rows: Rows, width: int, details: Details) -> "Observed":
        """The details follow so many features."""
        columns = {name: np.asarray(rows.X[:, width + k], dtype=float) for k, name in enumerate(details.columns)}
        return cls(rows.y, rows.each_precision, columns)

    def take(self, index: Array | slice) -> "Observed":
        return Observed(self.y[index], self.precision[index], {name: x[index] for name, x in self.details.items()})


class Working(NamedTuple):
    """Near a line, the log likelihood of a change d in it is −‖residual − whitened(d)‖² / 2, plus a constant.

    Arrays have the shape (lines, rows).
    """

    residual: Array
    root_weight: Array
    previous: Array | None = None
    carry: Array | None = None
    """Where rows are correlated: the place of the one before each, and the multiple of it that is taken away."""

    def whitened(self, columns: Array) -> Array:
        """From the shape (rows, columns) to (lines, rows, columns)."""
        result = self.root_weight[..., None] * columns
        if self.carry is not None:
            result -= self.carry[..., None] * columns[self.previous]
        return np.asarray(result)

    @classmethod
    def of(cls, slope: Array, curvature: Array) -> "Working":
        """From the first two derivatives of each row's log likelihood, the second with its sign changed."""
        root = np.sqrt(np.maximum(curvature, 1e-200))
        return cls(slope / root, root)


@dataclass(frozen=True)
class Outcome(Family):
    """The last axis of a line runs over the rows, and ``scales`` holds arrays that match its other axes."""

    ratio: ClassVar[str | None] = None
    """What the exponential of a coefficient is."""
    is_quadratic: ClassVar[bool] = False
    """Whether ``working`` is exact, so that the coefficients are Gaussian given the scales."""

    @property
    def is_linear(self) -> bool:
        """Whether the mean of y is the line itself."""
        return self.link is None

    @property
    def has_noise_sd(self) -> bool:
        """If not, the model's ``noise_sd`` is a fixed unit for its priors, which users do not see."""
        return self.link is None

    @property
    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @abstractmethod
    def law(self, rows: Observed, line: Array, scales: Scales) -> Law:
        """Of each row on its own."""

    def log_density(self, rows: Observed, line: Array, scales: Scales) -> Array:
        """A term for each row. They add up to the log likelihood."""
        return self.law(rows, line, scales).log_density(rows.y)

    @abstractmethod
    def working(self, rows: Observed, line: Array, scales: Scales) -> Working: ...

    def mean(self, line: Array, scales: Scales) -> Array:
        """Of y, for a row of precision 1."""
        return line

    def slope(self, line: Array, scales: Scales) -> Array:
        """Of ``mean``, along the line."""
        return np.ones(line.shape)

    def start(self, rows: Observed) -> Array:
        """A line that nearly fits each row."""
        return rows.y

    def open_sides(self, rows: Observed) -> Array:
        """For each row, 1 or −1 if its likelihood does not fall as its line goes to ∞ or to −∞; and otherwise 0."""
        return np.zeros(len(rows.y))

    def require(self, rows: Rows, observed: Observed, weight_kind: str | None) -> None:
        """Refuse rows or weights that it cannot hold."""


def refuse_at(is_wrong: Array, values: Array, problem: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise ImpossibleTargetError(row, f"is {values[row]:g}", problem)


class ImpossibleTargetError(ValueError):
    """It knows its row by position. A table restates that in its own terms."""

    def __init__(self, row: int, value: str, problem: str) -> None:
        super().__init__(row, value, problem)
        self.row = row

    def at(self, target: str, place: str) -> str:
        return f"{target} {self.args[1]} at {place}, {self.args[2]}"

    def __str__(self) -> str:
        return self.at("y", f"row {self.row}")
