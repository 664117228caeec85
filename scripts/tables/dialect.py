"""What the flags say about how files are written."""

import re
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

SPACE = " "
"""As a separator, any run of spaces and tabs."""
_NAMED_MARKS = {"tab": "\t", r"\t": "\t", "space": SPACE}


@dataclass(frozen=True)
class Dialect:
    """Whatever is ``None`` is inferred from each file."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    missing: tuple[str, ...] = ()
    date_format: tuple[str, ...] = ()
    as_written: tuple[str, ...] = ()

    @classmethod
    def of(cls, flags: dict[str, Any]) -> "Dialect":
        given = {field.name: flags[field.name] for field in fields(cls)}
        for name in ("sep", "decimal", "thousands"):
            given[name] = _mark(name, given[name])
        return cls(**given)

    def __post_init__(self) -> None:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("--decimal and --thousands are the same mark. For 1.234,5 pass --decimal , --thousands .")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is unknown. Try utf-8, cp1252, utf-16 or gbk.") from None
        for spelling in self.date_format:
            if not _is_date_format(spelling):
                raise ValueError(f"--date-format cannot be {spelling!r}. Use strftime's codes, such as '%d/%m/%Y'.")


def _mark(flag: str, text: str | None) -> str | None:
    if text is None:
        return None
    mark = _NAMED_MARKS.get(text, text)
    if len(mark) != 1 or mark in '"\r\n0123456789':
        raise ValueError(f"--{flag} cannot be {text!r}. Pass a single character, such as ',' or ';'.")
    return mark


def _is_date_format(spelling: str) -> bool:
    try:
        pd.to_datetime(["any text"], format=spelling, errors="coerce")
    except (ValueError, re.error):
        return False
    return "%" in spelling
