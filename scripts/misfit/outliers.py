"""Rows far from the rest, also where several pull the line to themselves, so that none stands out alone.

Least trimmed squares (Rousseeuw and Van Driessen's method) finds the line of the best three quarters of the rows. Any
row that a fit to those predicts well enough then rejoins them, until the rest are outliers by Student's test.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import Array, sum_of_squares
from ..text import counted
from .signs import LEVEL, Residuals, Sign, critical_z, student

_KEPT = 0.75
_STARTS = 60
_STEPS = 4
"""Of refitting to the rows that fit best. Good starts stand out after two."""
_MOST_ROUNDS = 20
_ROWS_PER_WEIGHT = 6
_MOST_WEIGHTS = 40
"""With more weights than these two allow, hardly any random start is free of outliers."""
_RIDGE = 1e-9
"""Gives a row that no kept row resembles, such as the only one of its level, a leverage too large for any test."""
_HIDDEN = 0.5
"""Outliers hide one another if the model's line has come more than this share of the way to them."""
_MOST_NAMED = 5
_OF_THE_REST = "effects are then those among the other rows"


class Trimmed(NamedTuple):
    outlying: Array
    errors: Array
    """From the line of the other rows."""
    hidden: Array
    """The outliers to which the model's own line has come. A single one cannot hide from leave-one-out."""


def trimmed(X: Array, residuals: Residuals) -> Trimmed:
    """``X`` holds the model's features. Since a line is fitted to its residuals, its own line does not matter."""
    errors = residuals.errors
    X = X[:, np.ptp(X, axis=0) > 0]
    design = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])
    design *= np.sqrt(residuals.precision / residuals.precision.mean())[:, None]
    rows, width = design.shape
    nothing = Trimmed(np.zeros(rows, dtype=bool), errors, np.zeros(rows, dtype=bool))
    if width > min(_MOST_WEIGHTS, rows / _ROWS_PER_WEIGHT):
        return nothing

    kept = _best_subset(design, errors)
    for _ in range(_MOST_ROUNDS):
        left, leverage = _fit(design, errors, kept)
        df = kept.sum() - width
        noise = np.sqrt(sum_of_squares(left[kept]) / df)
        limit = -special.stdtrit(df, LEVEL / (2 * rows)) * noise * np.sqrt(1 + leverage)
        rejoining = ~kept & (np.abs(left) <= limit)
        if not rejoining.any():
            break
        kept = kept | rejoining
    # Where most rows lie exactly on a line, as a discrete target's can, any other row would count as an outlier.
    if kept.all() or noise < 1e-6 * errors.std():
        return nothing
    hidden = ~kept & (np.abs(errors) < _HIDDEN * np.abs(left))
    is_main_pattern = hidden.sum() > max(1, (~kept).sum() / 2)
    return Trimmed(~kept, left, hidden & is_main_pattern)


def _fit(design: Array, y: Array, kept: Array) -> tuple[Array, Array]:
    """Each row's residual and leverage, under least squares on the kept rows."""
    own = design[kept]
    inverse = np.linalg.inv(own.T @ own + _RIDGE * np.eye(own.shape[1]))
    return y - design @ (inverse @ (own.T @ y[kept])), np.vecdot(design @ inverse, design)


def _best_subset(design: Array, y: Array) -> Array:
    rng = np.random.default_rng(0)
    rows, width = design.shape
    size = int(_KEPT * rows)
    by_value = np.argsort(y)  # So that the random starts do not depend on the rows' order.
    best, least = np.arange(rows), np.inf
    for _ in range(_STARTS):
        chosen = rng.choice(by_value, width + 1, replace=False)
        for _ in range(_STEPS):
            own = design[chosen]
            weights = np.linalg.solve(own.T @ own + _RIDGE * np.eye(width), own.T @ y[chosen])
            squares = (y - design @ weights) ** 2
            chosen = np.argpartition(squares, size)[:size]
        if squares[chosen].sum() < least:
            best, least = chosen, squares[chosen].sum()
    return np.isin(np.arange(rows), best)


def sign(residuals: Residuals, found: Trimmed, is_robust: bool) -> Sign | None:
    index = residuals.axes.index
    if found.hidden.any():
        text = (
            f"Outliers that hide one another: {_named(index, found.hidden, found.errors)}. They pull the line so far "
            "that none stands out alone, and the effects may be theirs. Check them for mistakes. Student-t noise "
            "discounts such rows only if its tails are very heavy. Otherwise give them a term, or leave them out."
        )
        return Sign(
            "hidden outliers", text, replace(student(residuals, df="1"), estimates=_OF_THE_REST), undermines=True
        )

    far = np.abs(residuals.scores) > critical_z(len(index))
    if is_robust:
        advice, remedy = "the fit discounts these rows, but even its heavy tails do not expect them.", None
    else:
        far |= found.outlying
        advice = "outliers pull the fit and widen every interval. Student-t noise discounts them."
        remedy = student(residuals)
    if not far.any():
        return None
    return Sign(
        "outliers", f"Outliers: {_named(index, far, found.errors)}. Check for mistakes in the data; {advice}", remedy
    )


def of_an_outcome(residuals: Residuals) -> Sign | None:
    index = residuals.axes.index
    tail = 0.5 - np.abs(residuals.loo.pit - 0.5) + residuals.steps / 2
    if not (far := tail < LEVEL / (2 * len(index))).any():
        return None
    return Sign("outliers", f"Outliers: {_named(index, far, residuals.scores)}. Check for mistakes in the data.")


def _named(index: pd.Index, chosen: Array, errors: Array) -> str:
    worst = index[chosen][np.argsort(-np.abs(errors[chosen]))][:_MOST_NAMED]
    return (
        f"{counted(chosen.sum(), 'row')} far from what the other rows predict, "
        f"{'most of all ' * int(chosen.sum() > _MOST_NAMED)}at {index.name or 'row'} {', '.join(map(str, worst))}"
    )
