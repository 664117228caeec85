"""Signs that the model fits badly. Each is raised only if it is both unlikely by chance and large enough to matter."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from ...analytic.interface import Array, LeaveOneOut
from ..text import counted

_LEVEL = 0.005
"""For each kind of sign, over all the columns that are searched for it."""
_FEWEST_ROWS = 12


class Residuals(NamedTuple):
    X: pd.DataFrame
    """Indexed by the rows' numbers in their file."""
    y: Array
    predicted: Array
    loo: LeaveOneOut

    @property
    def scores(self) -> Array:
        """Leave-one-out residuals, standard normal if the model is right."""
        return np.asarray(special.ndtri(np.clip(np.nan_to_num(self.loo.pit, nan=0.5), 1e-15, 1 - 1e-15)))

    def coverage(self, prob: float) -> float:
        return float(np.average(np.abs(self.scores) <= special.ndtri((1 + prob) / 2), weights=self.loo.counts))


def signs(residuals: Residuals, prob: float, is_robust: bool = False) -> list[str]:
    if len(residuals.y) < _FEWEST_ROWS:
        return [f"With {counted(len(residuals.y), 'row')} at hand, a bad fit cannot be told from a good one."]
    axes = pd.DataFrame(
        np.column_stack([residuals.predicted, residuals.X]), columns=["the predicted value", *residuals.X.columns]
    )
    axes = axes.loc[:, axes.nunique() > 1]
    axes = (axes - axes.mean()) / axes.std()
    found = [
        _curved(residuals, axes),
        _uneven(residuals, axes),
        _outliers(residuals, is_robust),
        _coverage(residuals, prob, is_robust),
        _discrete(residuals),
    ]
    return [sign for sign in found if sign]


def _strongest(z: Array, size: Array, least: float) -> int | None:
    real = (np.abs(z) > -special.ndtri(_LEVEL / (2 * max(len(z), 1)))) & (np.abs(size) > least)
    return int(np.argmax(np.where(real, np.abs(z), 0))) if real.any() else None


def _curved(residuals: Residuals, axes: pd.DataFrame) -> str | None:
    """A score test for a squared term, robust to uneven noise."""
    axes = axes.loc[:, axes.nunique() > 2]
    x, errors = axes.to_numpy(), residuals.y - residuals.predicted
    square = x**2 - (x**2).mean(axis=0)
    square -= x * (square * x).sum(axis=0) / (x**2).sum(axis=0)
    with np.errstate(all="ignore"):
        z = errors @ square / np.sqrt(errors**2 @ square**2)
        correlation = errors @ square / (np.linalg.norm(errors) * np.linalg.norm(square, axis=0))
    if (j := _strongest(z, correlation, 0.08)) is None:
        return None
    return (
        f"The residuals are curved along {axes.columns[j]}, so a straight line misses "
        "part of the pattern. Try --degree 2, s() in a formula, or a logarithm."
    )


def _uneven(residuals: Residuals, axes: pd.DataFrame) -> str | None:
    """The rank correlation between a residual's size and each column."""
    if axes.empty:
        return None
    correlation = axes.rank().apply(lambda column: np.corrcoef(column, stats.rankdata(np.abs(residuals.scores)))[0, 1])
    correlation = correlation.to_numpy(dtype=float).ravel()
    if (j := _strongest(correlation * np.sqrt(len(axes) - 1), correlation, 0.1)) is None:
        return None
    return (
        f"The residuals are uneven: they {'grow' if correlation[j] > 0 else 'shrink'} "
        f"with {axes.columns[j]}, so intervals are too "
        "narrow for some rows and too wide for others. A logarithm of the target often helps."
    )


def _outliers(residuals: Residuals, is_robust: bool) -> str | None:
    sizes = np.abs(residuals.scores)
    far = np.flatnonzero(sizes > -special.ndtri(_LEVEL / (2 * len(sizes))))
    if not len(far):
        return None
    worst = ", ".join(str(residuals.X.index[i]) for i in far[np.argsort(-sizes[far])][:5])
    effect = "outliers pull the fit and widen every interval. --likelihood student discounts them."
    if is_robust:
        effect = "the fit discounts these rows, but even its heavy tails do not expect them."
    return (
        f"Outliers: {counted(len(far), 'row')} far from what the other rows predict, {'most of all ' * (len(far) > 5)}"
        f"at {residuals.X.index.name or 'row'} {worst}. "
        f"Check for mistakes in the data; {effect}"
    )


def _coverage(residuals: Residuals, prob: float, is_robust: bool) -> str | None:
    count = len(residuals.y)
    family = "Student's t with these degrees of freedom" if is_robust else "Gaussian"
    for level in (prob, 0.5):
        covered = residuals.coverage(level)
        if stats.binomtest(round(covered * count), count, level).pvalue < _LEVEL / 2 and abs(
            covered - level
        ) > 0.2 * min(level, 1 - level):
            return (
                f"Leave-one-out coverage is poor: {100 * level:g}% intervals cover "
                f"{covered:.0%} of the rows, so they are too "
                f"{'wide' if covered > level else 'narrow'}. The noise is probably not {family}."
            )
    return None


def _discrete(residuals: Residuals) -> str | None:
    distinct = len(np.unique(residuals.y))
    if distinct > min(10, len(residuals.y) / 10):
        return None
    return f"The target takes only {counted(distinct, 'distinct value')}, while the model treats it as continuous."
