"""Signs that the model fits badly. Each is raised only if it is both unlikely by chance and large enough to matter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...analytic.interface import Array
from ...models.tabular.estimator import TableRegressor
from ..text import counted
from . import clustering, outcomes, outliers, serial, shape, timelines
from .signs import Residuals, Sign

_FEWEST_ROWS = 12


def of_rows(
    model: TableRegressor,
    X: pd.DataFrame,
    residuals: Residuals,
    categories: pd.DataFrame,
    prob: float,
    ignored: list[str],
) -> list[Sign]:
    """``X`` holds the encoded rows. No curve or unevenness is sought along the ``ignored`` axes."""
    if len(residuals.y) < _FEWEST_ROWS:
        text = f"With {counted(len(residuals.y), 'row')} at hand, a bad fit cannot be told from a good one."
        return [Sign("few rows", text)]
    if model.prior_.outcome:
        return list(filter(None, _of_an_outcome(model, residuals, categories, prob, ignored)))
    encoding = model.encoding_
    is_robust = not model.prior_.likelihood.is_gaussian
    if (values := outcomes.of_the_values(residuals, encoding)) and values.remedy:
        return [values]  # It would explain any other sign.
    trimmed = outliers.trimmed(X[encoding.features].to_numpy(), residuals)
    # A few outliers can make a curve. They do not make ranks uneven, unless they have moved the line.
    curved = shape.curved(residuals, trimmed.errors, ~trimmed.outlying, encoding, ignored)
    uneven = shape.uneven(residuals, ~trimmed.hidden, encoding, ignored)
    if not (is_robust or trimmed.hidden.any() or (uneven and uneven.remedy)):
        uneven = outcomes.noise_by_level(residuals, categories) or uneven
    if curved or uneven:  # Then a straight line with even noise is no standard for an outlier.
        trimmed = trimmed._replace(outlying=trimmed.hidden)
    outlying = outliers.sign(residuals, trimmed, is_robust)
    return list(filter(None, [curved, uneven, outlying, shape.coverage(residuals, prob, is_robust), values]))


def _of_an_outcome(
    model: TableRegressor, residuals: Residuals, categories: pd.DataFrame, prob: float, ignored: list[str]
) -> Iterator[Sign | None]:
    stated, encoding = model.prior_, model.encoding_
    every_row = np.ones(len(residuals.y), dtype=bool)
    has_link = encoding.details.has_link
    yield shape.curved(residuals, residuals.errors, every_row, encoding, ignored)
    if has_link and (overdispersed := outcomes.overdispersion(residuals, stated)):
        yield overdispersed
        return
    if not has_link:
        may_differ = stated.details.serial and not stated.details.noise_levels
        by_level = outcomes.noise_by_level(residuals, categories) if may_differ else None
        yield by_level or shape.uneven(residuals, every_row, encoding, ignored)
    yield outliers.of_an_outcome(residuals)
    if poor := shape.coverage(residuals, prob, is_robust=False):
        yield Sign(
            poor.kind, f"{poor.finding.partition('. ')[0]}. The target scatters otherwise than the model allows."
        )


def between_rows(model: TableRegressor, rows: pd.DataFrame, errors: Array) -> tuple[list[Sign], list[str]]:
    """``rows`` has the file's other columns too. Also returns the axes along which a pattern would prove nothing."""
    if len(rows) < _FEWEST_ROWS:
        return [], []
    encoding = model.encoding_
    y = model.target_values(rows)
    of_the_target = {*encoding.target_columns, encoding.weight} - {*encoding.columns}
    rows = rows.drop(columns=list(of_the_target), errors="ignore").dropna(axis=1)
    dates = rows.select_dtypes(["datetime", "datetimetz"]).columns
    numbers = rows.select_dtypes("number").astype(float)
    quantities = np.column_stack([y, numbers.filter(encoding.number_columns(training=False))])
    found = (
        None if encoding.details.time else serial.strongest(errors, timelines.of(rows, encoding, y), quantities, rows)
    )
    order = found.timeline.order if found else None

    modelled = {*dates, *(name for group in encoding.groups for name in group.columns)}
    modelled |= {name for item in encoding.expressions if encoding.is_category(item) for name in item.columns}
    modelled |= {name for smooth in encoding.smooths for name in smooth.columns}
    if clustered := clustering.sign(errors, rows.drop(columns=list(modelled)), encoding.term_columns, order):
        return [clustered], [str(clustered.column)]
    if found is None:
        return [], []
    signs = [serial.sign(found, model, rows)]
    if found.timeline.unit:
        return signs, []
    # One series' drift fakes a curve along any column. Along one that orders the rows, though, a curve can be real.
    unordered = [str(name) for name, x in numbers.items() if not timelines.is_sorted(x.to_numpy()[order])]
    return signs, [*unordered, *dates, str(found.timeline.time), shape.PREDICTED]
