"""Signs that the model fits badly. Each is raised only if it is both unlikely by chance and large enough to matter."""

import pandas as pd

from ...models.tabular.estimator import TableRegressor
from ..text import counted
from . import dependence, outliers, shape
from .signs import Residuals, Sign

UNDERMINING = ("serial", "clustered", "hidden outliers")
"""The kinds under which no stated probability holds."""
_FEWEST_ROWS = 12


def of_rows(
    model: TableRegressor, X: pd.DataFrame, residuals: Residuals, prob: float, ignored: list[str]
) -> list[Sign]:
    """``X`` holds the encoded rows. No curve or unevenness is sought along the ``ignored`` axes."""
    if len(residuals.y) < _FEWEST_ROWS:
        text = f"With {counted(len(residuals.y), 'row')} at hand, a bad fit cannot be told from a good one."
        return [Sign("few rows", text)]
    encoding = model.encoding_
    is_robust = not model.prior_.likelihood.is_gaussian
    trimmed = outliers.trimmed(X[encoding.features].to_numpy(), residuals)
    # A few outliers can make a curve. They do not make ranks uneven, unless they have moved the line.
    curved = shape.curved(residuals, trimmed.errors, ~trimmed.outlying, encoding, ignored)
    uneven = shape.uneven(residuals, ~trimmed.hidden, encoding, ignored)
    if curved or uneven:  # Then a straight line with even noise is no standard for an outlier.
        trimmed = trimmed._replace(outlying=trimmed.hidden)
    outlying = outliers.sign(residuals, trimmed, is_robust)
    found = [curved, uneven, outlying, shape.coverage(residuals, prob, is_robust), shape.discrete(residuals)]
    return [sign for sign in found if sign]


def between_rows(model: TableRegressor, rows: pd.DataFrame, errors: pd.Series) -> tuple[list[Sign], list[str]]:
    """``rows`` has the file's other columns too. Also returns the axes along which a pattern would prove nothing."""
    if len(rows) < _FEWEST_ROWS:
        return [], []
    encoding = model.encoding_
    dates = rows.select_dtypes(["datetime", "datetimetz"]).dropna(axis=1)
    serial = dependence.serial(errors.to_numpy(), model.target_values(rows), dates)

    modelled = {*(encoding.target.columns if encoding.target else ()), encoding.weight, *dates.columns}
    modelled |= {name for group in encoding.groups for name in group.columns}
    modelled |= {name for item in encoding.expressions if encoding.is_category(item) for name in item.columns}
    smoothed = [name for smooth in encoding.smooths for name in smooth.columns]
    modelled |= set(smoothed)
    labels = rows[[name for name in rows.columns if name not in modelled]]
    if clustered := dependence.clustering(errors.to_numpy(), labels, encoding.columns, serial is not None):
        return [clustered], [str(clustered.column)]
    if serial is None:
        return [], []
    # A drift fakes a curve along any column. Along one that orders the rows, though, a curve can fake a drift.
    numbers = rows.select_dtypes("number").dropna(axis=1)
    unordered = [str(name) for name, x in numbers.items() if not dependence.is_sorted(x.to_numpy(float)[serial.order])]
    return [dependence.serial_sign(serial, dates, smoothed)], [*unordered, *dates.columns, shape.PREDICTED]
