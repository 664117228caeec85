"""What every search for a bad fit reads, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import Array, LeaveOneOut

LEVEL = 0.005
"""The chance of naming each kind of sign in a right model, over all the rows or columns that are searched for it."""


@dataclass(frozen=True)
class Remedy:
    """A change to the command that made the fit."""

    add: str = ""
    """A term of the formula."""
    instead_of: str | None = None
    """A column that is no longer a predictor."""
    needs: str | None = None
    """A column that the term names, and that may have been left out."""
    log_target: bool = False
    flags: Mapping[str, str] = field(default_factory=dict)


class Sign(NamedTuple):
    kind: str
    text: str
    remedy: Remedy | None = None
    column: str | None = None


class Residuals(NamedTuple):
    axes: pd.DataFrame
    """Each numeric variable, and an indicator for each level. The index has the rows' numbers in their file."""
    y: Array
    predicted: Array
    precision: Array
    loo: LeaveOneOut

    @property
    def errors(self) -> Array:
        """Scaled by the rows' precisions, so that all have one variance."""
        return np.asarray((self.y - self.predicted) * np.sqrt(self.precision))

    @property
    def scores(self) -> Array:
        """Leave-one-out residuals, standard normal if the model is right."""
        return np.asarray(special.ndtri(np.clip(np.nan_to_num(self.loo.pit, nan=0.5), 1e-15, 1 - 1e-15)))

    def coverage(self, prob: float) -> float:
        return float(np.average(np.abs(self.scores) <= special.ndtri((1 + prob) / 2), weights=self.loo.counts))


def critical_z(tests: int) -> float:
    """Bonferroni's two-sided limit for a standard normal statistic."""
    return float(-special.ndtri(LEVEL / (2 * max(tests, 1))))
