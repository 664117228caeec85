"""What the arguments ``y`` and ``sample_weight`` mean, beside a table and a formula that may name its own target."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed, warn
from .contents import holds_numbers
from .details import has_event
from .encoding import Encoding
from .expression import Expression
from .frames import place, require_columns
from .slopes import slopes

Source = Expression | Array
"""A value per row: calculated from the table, or given beside it."""

_SAME = 1e-6
"""The relative difference within which y is a copy of other values. It allows for a passage through float32."""


def source_of(argument: Any, name: str, frame: pd.DataFrame) -> Source:
    """For a column's name, or a value per row."""
    if isinstance(argument, str):
        require_columns(frame, [argument])
        return Expression.column(argument)
    if np.shape(argument) not in ((len(frame),), (len(frame), 1)):
        raise ValueError(f"X has {len(frame)} rows but {name} has shape {np.shape(argument)}. Pass one value per row.")
    try:
        return np.asarray(argument, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold one real number per row of X: {error}. Convert it.") from None


def values_of(source: Source, encoding: Encoding, frame: pd.DataFrame) -> Array:
    if isinstance(source, Expression):
        return encoding.evaluation(source, frame).values()[:, 0]
    return source


def outcomes(target: Expression, predictors: Collection[str]) -> list[str]:
    """The target's columns that it could give a density to, as they are written. The predictors are given."""
    free = [name for name in target.columns if name not in predictors]
    return sorted(free, key=lambda name: target.source.index(f"_{target.columns.index(name)}"))


def log_jacobian(encoding: Encoding, frame: pd.DataFrame, outcome: str) -> Array:
    """log |d target / d outcome| at each row. Added to a log density of the target, it gives one of that column."""
    target = encoding.target
    assert target is not None
    if encoding.details.has_link:  # A probability does not change with how its value is written.
        return np.zeros(len(frame))
    slope = slopes(encoding.evaluation(target, frame), outcome)[:, 0]
    is_monotone = np.isfinite(slope) & (slope * np.sign(slope[:1]) > 0)
    if not is_monotone.all():
        row = int(is_monotone.argmin())
        raise ValueError(
            f"{target.label} gives {outcome!r} no density, since its slope is 0, infinite or reversed at "
            f"{place(frame.index, row)}, where {outcome} is {frame[outcome].iloc[row]}. Use a transform that "
            "rises throughout, such as log1p or sqrt(y + 1) where y may be 0."
        )
    return np.where(is_censored(encoding, frame), 0.0, np.log(np.abs(slope)))


def is_censored(encoding: Encoding, frame: pd.DataFrame) -> Array:
    assert encoding.target is not None
    if event := encoding.details.event:
        return ~has_event(encoding.evaluation(event, frame))
    y, stated = values_of(encoding.target, encoding, frame), encoding.stated_details
    return np.asarray((y == stated.lower) | (y == stated.upper))


def weights_of(source: Source, encoding: Encoding, frame: pd.DataFrame) -> Array:
    """The values, or 1 / their squares if they are the model's column of standard errors."""
    values = values_of(source, encoding, frame)
    if not (encoding.weight_is_se and isinstance(source, Expression) and source.columns == (encoding.weight,)):
        return values
    if (values <= 0).any():
        where = place(frame.index, int(np.argmax(values <= 0)))
        raise ValueError(f"The standard error {encoding.weight!r} is not above 0 at {where}. Correct it.")
    return values**-2.0


def copies_of(y: Array, frame: pd.DataFrame) -> list[str]:
    """The table's columns that hold exactly y."""
    if not len(y):
        return []
    copies = []
    for name, column in frame.items():
        if not holds_numbers(column):
            continue
        values = column.to_numpy(dtype=float, na_value=np.nan)
        starts_alike = values[0] == y[0] or np.isnan(y[0])  # Spares reading most columns to their end.
        if starts_alike and np.array_equal(values, y, equal_nan=True):
            copies.append(name)
    return copies


def with_target_column(frame: pd.DataFrame, target: Expression | None, y: Any) -> pd.DataFrame:
    """The table, with ``y`` as the target's one column if it lacks that."""
    if target is None or y is None or len(target.columns) > 1 or target.columns[0] in frame.columns:
        return frame
    completed = frame.copy(deep=False)
    if np.shape(y) == (len(frame),) and not holds_numbers(pd.Series(y)):  # Labels, which the encoding reads.
        completed[target.columns[0]] = pd.Series(y).array
        return completed
    source = source_of(y, "y", frame)
    completed[target.columns[0]] = frame[y] if isinstance(source, Expression) else source
    return completed


def repeats_target(y: Any, encoding: Encoding, frame: pd.DataFrame) -> bool:
    """Whether ``y`` says nothing new: it is a column of the encoding's target, or that target itself."""
    target = encoding.target
    if target is None or not set(target.columns) <= set(frame.columns):
        return False
    if isinstance(y, str) and y in target.columns:
        return True
    if target.label in encoding.reader.pairs and np.shape(y) == (len(frame),):
        return bool(pd.Series(y).astype("str").set_axis(frame.index).equals(frame[target.label].astype("str")))
    if not all(holds_numbers(frame[name]) for name in target.columns):
        return False
    source = source_of(y, "y", frame)
    given = encoding.reader.numbers(frame[y]) if isinstance(source, Expression) else source
    candidates = [encoding.reader.numbers(frame[name]) for name in target.columns]
    candidates.append(encoding.evaluation(target, frame).unchecked(target.tree).ravel())
    return any(np.allclose(given, values, rtol=_SAME, atol=0, equal_nan=True) for values in candidates)


def target_source(y: Any, encoding: Encoding, frame: pd.DataFrame) -> tuple[Source, pd.DataFrame]:
    """The target on the model's scale, and the table to calculate it from."""
    target = encoding.target
    if target is None:
        if y is None:
            raise ValueError("This model was fitted to a separate y, so it needs one here too. Pass y.")
        return source_of(y, "y", frame), frame
    given = frame
    if encoding.y_is_column or target.label in encoding.reader.pairs:
        frame = with_target_column(frame, target, y)
    if y is None or frame is not given or repeats_target(y, encoding, frame):
        require_columns(frame, encoding.target_columns)
        return target, frame
    source = source_of(y, "y", frame)
    if not target.is_column:
        warn(
            f"y is taken as {target.label}, not as {listed(target.columns)}. To have the formula transform it, "
            f"put {listed(target.columns)} in X and leave y out."
        )
    return source, frame
