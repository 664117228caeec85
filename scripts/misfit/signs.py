"""What every search for a bad fit reads, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import GOLDEN, Array, LeaveOneOut

LEVEL = 0.005
"""The chance of naming each kind of sign in a right model, over all the rows or columns that are searched for it."""
TREND_DEGREE = 3
"""Of the polynomial that stands for any gentle curve."""
FEWEST_FOR_A_SMOOTH = 10
"""Distinct values. With fewer, a square bends enough."""
_SKEWED = 0.1
"""The gap between the residuals' mean and their median, in sds, from which the two are different questions."""


@dataclass(frozen=True)
class Remedy:
    """A change to the command that made the fit."""

    add: str = ""
    """A term of the formula."""
    instead_of: str | None = None
    """A column that is no longer a predictor."""
    needs: tuple[str, ...] = ()
    """The columns that the term names, which may have been left out."""
    log_target: bool = False
    censored: str = ""
    """The limits at which the target becomes censored, as a formula has them."""
    flags: Mapping[str, str] = field(default_factory=dict)
    estimates: str = ""
    """How it changes what is estimated, if it does."""


class Sign(NamedTuple):
    kind: str
    finding: str
    remedy: Remedy | None = None
    column: str | None = None
    undermines: bool = False
    """Whether no stated probability holds under it."""

    @property
    def text(self) -> str:
        if self.remedy and self.remedy.estimates:
            return f"{self.finding} That changes what is estimated: {self.remedy.estimates}."
        return self.finding


class Residuals(NamedTuple):
    axes: pd.DataFrame
    """Each numeric variable, and an indicator for each level. The index has the rows' numbers in their file."""
    y: Array
    predicted: Array
    precision: Array
    loo: LeaveOneOut
    is_atom: Array
    """Whether a row's value has a probability of its own, as a count or a censored one has."""
    is_additive: bool = True
    """Whether y is its prediction plus independent noise of one size."""

    @property
    def errors(self) -> Array:
        """Scaled so that all have one variance."""
        if not self.is_additive:
            return self.scores
        return np.asarray((self.y - self.predicted) * np.sqrt(self.precision))

    @property
    def scores(self) -> Array:
        """Leave-one-out residuals, standard normal if the model is right."""
        return quantile_residuals(self.loo.pit, self.steps)

    @property
    def steps(self) -> Array:
        """The probability of each row's very value."""
        return np.asarray(np.exp(np.where(self.is_atom, self.loo.log_density, -np.inf)))

    def coverage(self, prob: float) -> float:
        return float(np.average(np.abs(self.scores) <= special.ndtri((1 + prob) / 2), weights=self.loo.counts))


def quantile_residuals(middles: Array, steps: Array) -> Array:
    """Dunn and Smyth's: where the cdf has a step at a row's value, the row takes a level anywhere within that step.

    The levels are spread evenly among rows that are alike, so they do not depend on the rows' order, but for ties.
    """
    within = np.empty(len(middles))
    shuffled = np.random.default_rng(0).permutation(len(middles))  # Tied rows must not get theirs in a pattern.
    within[shuffled[np.argsort(middles[shuffled])]] = (0.5 + np.arange(len(middles)) * GOLDEN) % 1 - 0.5
    return np.asarray(special.ndtri(np.clip(np.nan_to_num(middles + within * steps, nan=0.5), 1e-15, 1 - 1e-15)))


def student(residuals: Residuals, **flags: str) -> Remedy:
    """Student-t noise follows the bulk of the rows, which is where the mean lies only if they are symmetric."""
    errors = residuals.errors
    estimates = ""
    if abs(errors.mean() - np.median(errors)) > _SKEWED * errors.std():
        estimates = (
            "the residuals are skewed, so effects are then on a typical row, and no longer on the mean. "
            "If the mean or a total is the question, keep this fit"
        )
    return Remedy(flags={"likelihood": "student", **flags}, estimates=estimates)


def normal_scores(values: Array) -> Array:
    return np.asarray(special.ndtri(pd.Series(values).rank().to_numpy() / (len(values) + 1)))


def powers(x: Array, degree: int) -> Array:
    return np.vander((x - x.mean()) / (x.std() or 1.0), degree + 1)


def less_fit(values: Array, design: Array) -> Array:
    """The residuals of least squares."""
    return np.asarray(values - design @ np.linalg.lstsq(design, values)[0])


def critical_z(tests: int) -> float:
    """Bonferroni's two-sided limit for a standard normal statistic."""
    return float(-special.ndtri(LEVEL / (2 * max(tests, 1))))
