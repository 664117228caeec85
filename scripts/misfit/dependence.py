"""Signs that the rows are not independent, so that they hold less information than their number suggests."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import EPSILON, Array, sum_of_squares
from ...models.tabular.quoting import quoted
from .signs import LEVEL, Remedy, Sign

_LEAST_SERIAL = 0.15
_LEAST_SHARED = 0.1
"""Correlations between rows. With smaller ones, intervals are not much too narrow."""
_FEWEST_LEVELS = 5
_TREND_DEGREE = 3
"""Of the curve that a number's levels may follow. Where they do, the number is a quantity, and no label."""
_SMOOTH = 0.5
"""The same holds where the means of neighbouring values are correlated beyond this."""
_FEWEST_DATES = 10
_SORTED = 0.999
"""A rank correlation with the rows' order, from which they are sorted by a column."""


class Serial(NamedTuple):
    correlation: float
    date: str | None
    """``None`` for the rows' own order."""
    order: Array


def serial(errors: Array, y: Array, dates: pd.DataFrame) -> Serial | None:
    """The strongest correlation between a residual and the next: along each column of dates, and in the rows' order."""
    orders: dict[str | None, Array] = {
        str(name): np.argsort(column.to_numpy(), kind="stable") for name, column in dates.items()
    }
    orders[None] = np.arange(len(y))
    found = [Serial(_lag_one(errors[order], y[order]), name, order) for name, order in orders.items()]
    strongest = max(found, key=lambda item: item.correlation)
    limit = -special.ndtri(LEVEL / len(orders)) / np.sqrt(len(y))
    return strongest if strongest.correlation > max(limit, _LEAST_SERIAL) else None


def is_sorted(values: Array) -> bool:
    ranks = pd.Series(values).rank(method="first").to_numpy()
    falling = pd.Series(-values).rank(method="first").to_numpy()
    return bool(max(np.corrcoef(each, np.arange(len(values)))[0, 1] for each in (ranks, falling)) > _SORTED)


def _lag_one(errors: Array, y: Array) -> float:
    """Of normal scores, so that two outliers side by side prove nothing."""
    scores = _normal_scores(errors)
    if is_sorted(y):  # Sorting by the target makes neighbours alike in any table, as far as residuals follow it.
        scores = _less_trend(scores, y, _TREND_DEGREE)
    return float(scores[1:] @ scores[:-1] / (sum_of_squares(scores) or 1.0))


def _normal_scores(values: Array) -> Array:
    return np.asarray(special.ndtri(pd.Series(values).rank().to_numpy() / (len(values) + 1)))


def _less_trend(values: Array, x: Array, degree: int) -> Array:
    powers = np.vander((x - x.mean()) / (x.std() or 1.0), degree + 1)
    return np.asarray(values - powers @ np.linalg.lstsq(powers, values)[0])


def serial_sign(found: Serial, dates: pd.DataFrame, smoothed: Collection[str]) -> Sign:
    text = (
        f"Serial correlation: {f'along {found.date}' if found.date else 'in the order of the rows'}, each residual "
        f"follows the last with a correlation of {found.correlation:.2f}. The rows are not independent, so the "
        "intervals are too narrow, and unrelated series that drift can look strongly related. Fit the changes from "
        "each row to the next in place of the values"
    )
    if found.date is None or found.date in smoothed or dates[found.date].nunique() < _FEWEST_DATES:
        return Sign("serial", f"{text}.")
    term = f"s({quoted(found.date)})"
    return Sign("serial", f"{text}, or let {term} take up the drift.", Remedy(add=term, needs=found.date))


class _Clustering(NamedTuple):
    p_value: float
    shared: float
    """The intraclass correlation."""
    name: str
    levels: int
    is_smooth: bool


def clustering(errors: Array, labels: pd.DataFrame, predictors: Collection[str], is_serial: bool) -> Sign | None:
    """The column by whose repeated values the residuals differ most surely, by a one-way analysis of variance."""
    tests = [_analysed(errors, column) for _, column in labels.items() if _may_be_labels(column, is_serial)]
    real = [test for test in tests if test.p_value < LEVEL / len(tests) and test.shared > _LEAST_SHARED]
    if not real:
        return None
    _, shared, name, levels, is_smooth = min(real, key=lambda test: (test.p_value, -test.shared))
    if is_smooth:
        term = f"s({quoted(name)})"
        text = f"The residuals rise and fall along {name}, so the model misses part of the pattern. Add {term}."
        return Sign("curved", text, Remedy(add=term, needs=name), name)
    term = f"(1 | {quoted(name)})"
    text = (
        f"The residuals cluster by {name}: its {levels:,} repeated values account for {shared:.0%} of their variance. "
        "Rows that share one are not independent, so the intervals cannot be trusted. "
    )
    if name in predictors:
        text += f"If {name} is a label and no quantity, its slope means nothing. Put {term} in its place."
        return Sign("clustered", text, Remedy(add=term, instead_of=name), name)
    return Sign("clustered", f"{text}Give each its own effect with {term}.", Remedy(add=term, needs=name), name)


def _may_be_labels(column: pd.Series, is_serial: bool) -> bool:
    if column.isna().any() or (pd.api.types.is_numeric_dtype(column) and (column.astype(float) % 1 != 0).any()):
        return False
    codes, levels = pd.factorize(column)
    # In a series that drifts, a value comes back at times near each other. A label's rows stand in one run.
    runs = 1 + np.count_nonzero(np.diff(codes))
    return _FEWEST_LEVELS <= len(levels) <= len(codes) / 2 and (runs == len(levels) or not is_serial)


def _analysed(errors: Array, column: pd.Series) -> _Clustering:
    codes, levels = pd.factorize(column, sort=pd.api.types.is_numeric_dtype(column))
    degree = 0
    if pd.api.types.is_numeric_dtype(column):
        degree = min(_TREND_DEGREE, len(levels) - 3)
    # On ranks, neither an outlier nor a level with more noise than the others looks like a shared effect.
    scores = _normal_scores(_less_trend(errors, column.to_numpy(dtype=float), degree) if degree else errors)
    sizes = np.bincount(codes)
    means = np.bincount(codes, scores) / sizes
    df_between, df_within = len(levels) - 1 - degree, len(codes) - len(levels)
    between = sizes @ means**2 / df_between
    within = sum_of_squares(scores - means[codes]) / df_within
    ratio = between / max(float(within), EPSILON)
    shared = (ratio - 1) / (ratio - 1 + sizes.mean())
    is_smooth = degree > 0 and means[1:] @ means[:-1] > _SMOOTH * sum_of_squares(means)
    p_value = float(special.fdtrc(df_between, df_within, ratio))
    return _Clustering(p_value, float(shared), str(column.name), len(levels), bool(is_smooth))
