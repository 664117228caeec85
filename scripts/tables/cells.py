"""What a column's cells are, and turning them into numbers or labels."""

import re
from collections.abc import Collection

import pandas as pd

from ...models.tabular.categories import labels
from .sources import MISSING, Dialect

NUMBER, CATEGORY, NAMES, EMPTY = "number", "category", "names", "empty"

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥￥₹₩₽₺₪¢元]|USD|EUR|GBP|CHF|JPY|CNY|RMB|Rs\.?|kr\.?)"
_DIGITS = r"[-+−–]?\s*(?:\d[\d.,'’\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_DRESSED = re.compile(rf"""['"=(<>~≤≥]*[-+−]?\s*{_CURRENCY}?\s*{_DIGITS}\s*(?:%|{_CURRENCY})?[-)*"]?""")
_WITH_UNIT = re.compile(rf"{_DIGITS}([^\d\s]{{1,8}}\d?)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:[a-z]+,? )?(?:\d{{1,4}}([-/.]) ?\d{{1,2}}\1 ?\d{{1,4}}|\d{{1,2}}\w{{0,2}}[-. ]+{_MONTH}(?:[-, ]+\d{{2,4}})?"
    rf"|{_MONTH}[- ](?:\d{{1,2}}\w{{0,2}},? )?\d{{2,4}}|[12]\d{{3}}[-/][01]\d|[01]?\d/[12]\d{{3}}|\d{{4}}年.*"
    r"|\d+ days|\d{1,2}:\d\d[:.\d]*)(?:[ T,].*)?",
    re.IGNORECASE,
)
_TRUTH = {"true": "1", "false": "0"}
_INDEX_NAMES = {"id", "index", "idx", "row", "rownames", "row.names", "rowid", "row_id", "#"}


def _is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column) and not isinstance(column.dtype, pd.CategoricalDtype))


def as_labels(column: pd.Series, dialect: Dialect, keep: Collection[str] = ()) -> pd.Series:
    """Stripped text. Words for a missing value become one, unless they are among ``keep``."""
    text = labels(column.dropna().infer_objects())
    return text.mask(text.isin({"", *dialect.missing, *(set(MISSING) - set(keep))})).reindex(column.index)


def parsed(column: pd.Series, dialect: Dialect) -> tuple[pd.Series, pd.Series]:
    """The cells as numbers, and the text of those that are neither a number nor missing."""
    if _is_numeric(column := column.infer_objects()):
        values = column.astype(float)
        codes = pd.to_numeric(pd.Series(dialect.missing, dtype="str"), errors="coerce")
        return values.mask(values.isin(codes)) if len(codes) else values, pd.Series(dtype="str")
    text = as_labels(column, dialect)
    written = column.map(lambda cell: isinstance(cell, str)).astype(bool)
    cleaned = text.str.lower().replace(_TRUTH).str.replace("−", "-")
    if dialect.thousands:
        mark = r"\s" if dialect.thousands.isspace() else re.escape(dialect.thousands)
        grouped = written & cleaned.str.fullmatch(
            rf"[-+]?\d{{1,3}}(?:{mark}\d{{3}})+(?:{re.escape(dialect.decimal)}\d*)?"
        )
        cleaned = cleaned.mask(grouped, cleaned.str.replace(mark, "", regex=True))
    if dialect.decimal != ".":  # A point is then not part of any number.
        cleaned = cleaned.mask(written, cleaned.str.replace(".", "?").str.replace(dialect.decimal, "."))
    values = pd.to_numeric(cleaned, errors="coerce").astype(float)
    return values, text[values.isna() & text.notna()]


def as_numbers(column: pd.Series, dialect: Dialect) -> pd.Series:
    values, stray = parsed(column, dialect)
    if len(stray):
        cell = stray.iloc[0]
        where = f"{cell[:60]!r} at {column.index.name} {stray.index[0]}"
        raise ValueError(
            f"the column {column.name!r} should hold numbers, but has {where}. {_remedy(cell, column, dialect)}"
        )
    return values


def _remedy(cell: str, column: pd.Series, dialect: Dialect) -> str:
    if _DATE.fullmatch(cell):
        return "That is a date or time: convert the column to a number, such as days, or leave it out with --drop"
    if re.fullmatch(r"[-+]?[\d.,'’\s]*\d[\d.,]*(?:[eE][-+]?\d+)?", cell):
        if dialect.decimal == ",":
            return "With --decimal , a mark between thousands needs --thousands, and a decimal point must be corrected"
        return (
            "If that is a decimal comma, pass --decimal , and if it is a mark between thousands, pass it to --thousands"
        )
    if _DRESSED.fullmatch(cell) or _WITH_UNIT.fullmatch(cell):
        return (
            "Remove the currency sign, unit or other mark from the cells, or pass --categorical if they are categories"
        )
    if cell == column.name:
        return "The header is repeated there. Remove that line"
    return (
        f"Correct the cell, or pass --missing {cell[:20]!r} if it means a missing value, --skip-footer 1 if it is "
        "a closing total or note, or --categorical if the column holds categories"
    )


def kind_of(column: pd.Series, dialect: Dialect, *, wanted: bool) -> str:
    """Judged on the first chunk. Anything like numbers or dates counts as numbers, so that its faults are named.

    A column that is ``wanted`` by name is never taken for an index or for names.
    """
    if column.isna().all() and not wanted:
        return EMPTY
    if isinstance(column.dtype, pd.CategoricalDtype):
        return CATEGORY
    values, stray = parsed(column, dialect)
    if not len(stray):
        counts = values.is_unique and (values % 1 == 0).all() and len(values) > 2
        return NAMES if counts and not wanted and str(column.name).lower() in _INDEX_NAMES else NUMBER
    distinct = stray.value_counts()
    like = pd.Series(
        [bool(_DRESSED.fullmatch(cell) or _DATE.fullmatch(cell)) for cell in distinct.index], distinct.index
    )
    units = [match[1] for cell in distinct.index if (match := _WITH_UNIT.fullmatch(cell))]
    by_cell = (values.count() + distinct[like].sum()) / (values.count() + len(stray))
    by_value = (values.nunique() + like.sum()) / (values.nunique() + len(distinct))
    if max(by_cell, by_value) >= 0.5 or (len(set(units)) == 1 and len(units) > len(distinct) / 2):
        return NUMBER
    unrepeated = len(distinct) + values.nunique() > 0.8 * (len(stray) + values.count())
    return NAMES if unrepeated and not wanted else CATEGORY
