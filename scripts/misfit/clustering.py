"""Rows that share a label, and with it part of their residual."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import EPSILON, Array, sum_of_squares
from ...models.tabular.quoting import quoted
from .signs import LEVEL, TREND_DEGREE, Remedy, Sign, less_fit, normal_scores, powers

_LEAST_SHARED = 0.1
"""With a smaller correlation between rows, intervals are not much too narrow."""
_FEWEST_LEVELS = 5
_SMOOTH = 0.5
"""Where the means of neighbouring values are correlated beyond this, a number is a quantity, and no label."""


class _Clustering(NamedTuple):
    p_value: float
    shared: float
    """The intraclass correlation."""
    name: str
    levels: int
    is_smooth: bool


def sign(errors: Array, labels: pd.DataFrame, predictors: Collection[str], drift: Array | None) -> Sign | None:
    """The column by whose repeated values the residuals differ most surely, by a one-way analysis of variance.

    ``drift`` is the order of the rows in which they are serially correlated, if they are.
    """
    tests = [_analysed(errors, column) for _, column in labels.items() if _may_be_labels(column, drift)]
    real = [test for test in tests if test.p_value < LEVEL / len(tests) and test.shared > _LEAST_SHARED]
    if not real:
        return None
    _, shared, name, levels, is_smooth = min(real, key=lambda test: (test.p_value, -test.shared))
    if is_smooth:
        term = f"s({quoted(name)})"
        text = f"The residuals rise and fall along {name}, so the model misses part of the pattern. Add {term}."
        return Sign("curved", text, Remedy(add=term, needs=(name,)), name)
    term = f"(1 | {quoted(name)})"
    text = (
        f"The residuals cluster by {name}: its {levels:,} repeated values account for {shared:.0%} of their variance. "
        "Rows that share one are not independent, so the intervals cannot be trusted. "
    )
    remedy = Remedy(add=term, estimates=f"effects then rest more on comparisons within each {name} than between them")
    if name in predictors:
        text += f"If {name} is a label and no quantity, its slope means nothing. Put {term} in its place."
        return Sign("clustered", text, replace(remedy, instead_of=name), name, undermines=True)
    text += f"Give each its own effect with {term}."
    return Sign("clustered", text, replace(remedy, needs=(name,)), name, undermines=True)


def _may_be_labels(column: pd.Series, drift: Array | None) -> bool:
    if pd.api.types.is_numeric_dtype(column) and (column.astype(float) % 1 != 0).any():
        return False
    codes, levels = pd.factorize(column)
    # In a series that drifts, a value comes back at times near each other. A label's rows stand in one run.
    comes_back = drift is not None and np.count_nonzero(np.diff(codes[drift])) >= len(levels)
    return _FEWEST_LEVELS <= len(levels) <= len(codes) / 2 and not comes_back


def _analysed(errors: Array, column: pd.Series) -> _Clustering:
    codes, levels = pd.factorize(column, sort=pd.api.types.is_numeric_dtype(column))
    degree = 0
    if pd.api.types.is_numeric_dtype(column):
        degree = min(TREND_DEGREE, len(levels) - 3)  # Values that follow a curve are a quantity, and no label.
        errors = less_fit(errors, powers(column.to_numpy(dtype=float), degree))
    # On ranks, neither an outlier nor a level with more noise than the others looks like a shared effect.
    scores = normal_scores(errors)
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
