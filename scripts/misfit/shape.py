"""Signs that the line, or the noise around it, has another shape than the model's."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import Array
from ...models.tabular.encoding import Encoding
from ...models.tabular.quoting import quoted
from .signs import FEWEST_FOR_A_SMOOTH, LEVEL, Remedy, Residuals, Sign, critical_z, less_fit, powers, student

PREDICTED = "the predicted value"
_LEAST_CURVE = 0.08
_LEAST_UNEVENNESS = 0.1
"""Correlations. Smaller ones change no conclusion, however significant many rows make them."""
_LEAST_MISS = 0.2
"""Of an interval's coverage, as a share of the rows that should lie on its rarer side."""
_LESSENED = 0.75
"""A logarithm is offered if it leaves at most this share of a pattern."""


def _axes(residuals: Residuals, rows: Array, ignored: Collection[str], fewest_values: int) -> pd.DataFrame:
    axes = residuals.axes.assign(**{PREDICTED: residuals.predicted}).drop(columns=list(ignored), errors="ignore")[rows]
    axes = axes.loc[:, axes.nunique() >= fewest_values]
    return (axes - axes.mean()) / axes.std()


def _strongest(z: Array, size: Array, least: float) -> int | None:
    real = (np.abs(z) > critical_z(len(z))) & (np.abs(size) > least)
    return int(np.argmax(np.where(real, np.abs(z), 0))) if real.any() else None


def _logarithm(residuals: Residuals, encoding: Encoding, pattern: Callable[[Array, Array], float]) -> Remedy | None:
    """Only if a trial shows that it lessens the ``pattern`` of the errors along the predictions.

    The trial regresses the target's logarithm on the predictions, which costs nothing beside a second fit.
    """
    y, predicted = residuals.y, residuals.predicted
    if not (encoding.target and encoding.target.is_column) or encoding.offsets or y.min() <= 0:
        return None
    if encoding.details.holds_offset:  # It has a link, or limits in its own units.
        return None
    errors = less_fit(np.log(y), powers(predicted, 1))
    if abs(pattern(errors, predicted)) > _LESSENED * abs(pattern(y - predicted, predicted)):
        return None
    return Remedy(log_target=True, estimates="effects are then ratios of typical values, not differences of means")


def _curvature(errors: Array, x: Array) -> float:
    return float(np.corrcoef(errors, less_fit((x - x.mean()) ** 2, powers(x, 1)))[0, 1])


def _unevenness(errors: Array, x: Array) -> float:
    return float(pd.Series(np.abs(errors)).rank().corr(pd.Series(x).rank()))


def curved(
    residuals: Residuals, errors: Array, rows: Array, encoding: Encoding, ignored: Collection[str]
) -> Sign | None:
    """A score test for a squared term, robust to uneven noise, on the ``errors`` of the chosen rows."""
    axes = _axes(residuals, rows, ignored, fewest_values=3)
    x, errors = axes.to_numpy(), errors[rows]
    square = x**2 - (x**2).mean(axis=0)
    square -= x * (square * x).sum(axis=0) / (x**2).sum(axis=0)
    with np.errstate(all="ignore"):
        z = errors @ square / np.sqrt(errors**2 @ square**2)
        correlation = errors @ square / (np.linalg.norm(errors) * np.linalg.norm(square, axis=0))
    # A column's own curve also bends the predicted value, and only the column has a remedy of its own.
    is_column = axes.columns != PREDICTED
    j = _strongest(z * is_column, correlation, _LEAST_CURVE)
    if j is None and (j := _strongest(z, correlation, _LEAST_CURVE)) is None:
        return None
    name = axes.columns[j]
    text = f"The residuals are curved along {name}, so the model misses part of the pattern."
    if name == PREDICTED:
        if remedy := _logarithm(residuals, encoding, _curvature):
            return Sign("curved", f"{text} A logarithm of the target lessens that.", remedy)
        return Sign("curved", f"{text} An interaction often helps.")
    if any(name in smooth.numbers for smooth in encoding.smooths):
        return Sign("curved", f"{text} Raise the k of its smooth.", None, name)
    written = quoted(name) if name in encoding.columns else name
    term = f"s({written})" if axes[name].nunique() >= FEWEST_FOR_A_SMOOTH else f"I({written}**2)"
    return Sign("curved", f"{text} Let it bend with {term}.", Remedy(add=term), name)


def uneven(residuals: Residuals, rows: Array, encoding: Encoding, ignored: Collection[str]) -> Sign | None:
    """The rank correlation between a residual's size and each column."""
    axes = _axes(residuals, rows, ignored, fewest_values=2)
    sizes = pd.Series(np.abs(residuals.scores[rows]), axes.index)
    if axes.empty or sizes.nunique() == 1:
        return None
    correlation = np.array([np.corrcoef(ranks, sizes.rank())[0, 1] for ranks in axes.rank().to_numpy().T])
    if (j := _strongest(correlation * np.sqrt(len(axes) - 1), correlation, _LEAST_UNEVENNESS)) is None:
        return None
    text = (
        f"The residuals are uneven: they {'grow' if correlation[j] > 0 else 'shrink'} with {axes.columns[j]}, "
        "so intervals are too narrow for some rows and too wide for others."
    )
    grows_with_the_target = PREDICTED in axes and correlation[-1] > _LEAST_UNEVENNESS
    if grows_with_the_target and (remedy := _logarithm(residuals, encoding, _unevenness)):
        return Sign("uneven", f"{text} A logarithm of the target lessens that.", remedy)
    return Sign("uneven", f"{text} If you know each row's precision, give it as a weight.")


def coverage(residuals: Residuals, prob: float, is_robust: bool) -> Sign | None:
    count = len(residuals.y)
    for level in (prob, 0.5):
        covered = residuals.coverage(level)
        inside = round(covered * count)
        tail = min(special.bdtr(inside, count, level), special.bdtr(count - inside, count, 1 - level))
        if 2 * tail >= LEVEL / 2 or abs(covered - level) <= _LEAST_MISS * min(level, 1 - level):
            continue
        text = (
            f"Leave-one-out coverage is poor: {100 * level:g}% intervals cover {covered:.0%} of the rows, so they are "
            f"too {'wide' if covered > level else 'narrow'}. The noise is probably not "
            f"{'of this size and degrees of freedom' if is_robust else 'Gaussian, or not of the stated size'}."
        )
        is_peaked = residuals.coverage(0.5) > 0.5
        remedy = student(residuals, df="learn") if is_peaked or is_robust else None
        return Sign("coverage", text, remedy)
    return None
