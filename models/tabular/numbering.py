"""Columns that only number or name the rows, and are therefore no predictors unless they are named."""

import re

import numpy as np
import pandas as pd

from .contents import Content
from .notation import Notation

NAMED = "a different name in nearly every row is not a predictor"
UNNAMED = "Unnamed: "
"""How the name begins that pandas gives to a column with no heading."""

_IDENTIFIER = re.compile(r"(.+_)?id|id_.+|index|idx|row_?(names?|id)?|#")
"""Names, in snake case, under which any distinct whole numbers are labels."""
_UNIT = "case|obs|observation|row|record|serial|sample|subject|subj|patient|pat|person|participant|respondent|student"
_COUNTER = re.compile(rf"({_UNIT})_?(index|idx|key|no|nr|num|number)?|(.+_)?(no|nr|num|number)|.*id(no)?")
"""Those under which the numbers must also leave few gaps, as the name could be that of a measurement."""
_MADE_UP = re.compile(r"\.\.\.\d+|level_0")
"""What R and pandas call a column of row names that had no heading."""
_MADE_UP_OR_NOT = re.compile(r"X(\.\d+)?|V1")
"""R's other names for it. They may be real predictors, unless they come first and there are others."""
_TIME = re.compile(
    r"(^|_)(t|time|date|year|quarter|month|week|day|hour|period|season|wave|visit|session|trial|round|run|step|cycle)(_|$)"
)
"""Rows that are numbered in time may well have a trend."""
_NAMES_SHARE = 0.8
"""Text that differs in a larger share of the rows names them, and cannot predict others."""
_FEWEST_ROWS = 3
_MOST_NUMBERS_PER_ROW = 2
"""A table that has lost some rows, or has been split for testing, has gaps in its numbering."""


def reason_to_leave_out(column: pd.Series, content: Content, notation: Notation, is_leading: bool) -> str | None:
    """``is_leading`` says that it is the table's first column, and not its only predictor."""
    if str(column.name).startswith(UNNAMED):
        return "a column with no heading is an index"
    if content is Content.NUMBER and _numbers_rows(column, notation, is_leading):
        return "distinct whole numbers under such a name only number the rows"
    if content is Content.CATEGORY and not isinstance(column.dtype, pd.CategoricalDtype):
        text = notation.text(column)
        if text.nunique() > _NAMES_SHARE * len(text):
            return NAMED
    return None


def _numbers_rows(column: pd.Series, notation: Notation, is_leading: bool) -> bool:
    name = str(column.name)
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.\-_]+", "_", name).strip("_").lower()
    is_identifier = _IDENTIFIER.fullmatch(snake) or _MADE_UP.fullmatch(name)
    is_counter = _COUNTER.fullmatch(snake) or (_MADE_UP_OR_NOT.fullmatch(name) and is_leading)
    if not (is_identifier or is_counter) or _TIME.search(snake):
        return False
    # As floats, long identifiers would not be distinct.
    values = (column if column.dtype.kind in "iu" else notation.numbers(column.reset_index(drop=True)).values).dropna()
    if len(values) < _FEWEST_ROWS or not values.is_unique or (values.astype(float) % 1 != 0).any():
        return False
    return bool(is_identifier or np.ptp(values.astype(float)) < _MOST_NUMBERS_PER_ROW * len(values))
