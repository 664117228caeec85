"""Numbers as people write them: 1.234,5 or $1,234.50 or (12%) or 2:55:10."""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

_CURRENCY = r"[A-Z]{0,2}[$€£¥￥₹₩₽₺₪¢元]|USD|EUR|GBP|CHF|JPY|CNY|RMB|Rs\.?|kr\.?"
_NUMERAL = re.compile(
    rf"""(?P<sign>[-+]?) \s* (?P<currency>{_CURRENCY})? \s* (?P<later_sign>-?)
         (?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?) \s*
         (?P<unit>{_CURRENCY}|(?:[%‰°℃㎡]|[^\W\d_])[^\s\d]{{0,7}}[23]?)?""",
    re.VERBOSE,
)
CLOCKS = ("h:mm", "h:mm:ss")
"""The units of a time of day or a duration. It is counted in its first field, whether that is hours or minutes."""
_CLOCK = re.compile(r"\d+(?::[0-5]\d){1,2}(?:\.\d+)?")
_ACCOUNTANTS_MINUS = re.compile(r"\(([^-+]+)\)|([^-+]+)-")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_TO_ASCII = _FULL_WIDTH | str.maketrans("−–’\xa0\u2009\u202f", "--'   ")
_GROUP_MARKS = ".,' "


class Numeral(NamedTuple):
    """A cell taken apart. What its digits mean still depends on the decimal mark."""

    sign: int
    digits: str
    unit: str
    """A currency sign, a %, a short word or one of ``CLOCKS``. It is '' for a bare number."""
    has_accountants_minus: bool

    @classmethod
    def of(cls, cell: str) -> "Numeral | None":
        text = cell.translate(_TO_ASCII).strip()
        if _CLOCK.fullmatch(text):
            return cls(1, text, CLOCKS[text.count(":") - 1], has_accountants_minus=False)
        debit = _ACCOUNTANTS_MINUS.fullmatch(text)
        parts = _NUMERAL.fullmatch(debit[1] or debit[2] if debit else text)
        if parts is None or (parts["sign"] and parts["later_sign"]):
            return None
        negative = debit or "-" in (parts["sign"], parts["later_sign"])
        unit = (parts["currency"] or "") + (parts["unit"] or "")
        return cls(-1 if negative else 1, parts["digits"], unit, debit is not None)

    @property
    def has_word(self) -> bool:
        """Whether it may be a label, as '10 Decks' and '2nd' are."""
        return not re.fullmatch(rf"{_CURRENCY}|%|", self.unit)

    def value(self, decimal: str, thousands: str | None = None) -> float:
        """It is nan if the digits do not fit these marks. Without ``thousands``, any usual mark may group them."""
        if self.unit in CLOCKS:
            return sum(float(field) / 60**k for k, field in enumerate(self.digits.split(":")))
        match = _pattern(decimal, thousands).fullmatch(self.digits)
        if match is None:
            return math.nan
        digits = self.digits.replace(match["mark"], "") if match["mark"] else self.digits
        return self.sign * float(digits.replace(decimal, "."))


@cache
def _pattern(decimal: str, thousands: str | None) -> re.Pattern[str]:
    marks = re.escape(thousands.translate(_TO_ASCII) if thousands else _GROUP_MARKS.replace(decimal, ""))
    in_threes = r"(?:\d{3}(?P=mark))*"
    in_lakhs = r"(?<=,)(?:\d\d,)+"  # 1,23,45,678
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{marks}])(?:{in_threes}|{in_lakhs})\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:{re.escape(decimal)}\d*)?(?:[eE][-+]?\d+)?")


def fitting_marks(cell: str) -> set[str]:
    """The decimal marks under which the cell is a number."""
    numeral = Numeral.of(cell)
    if numeral is None or numeral.has_word:
        return set()
    return {mark for mark in ".," if not math.isnan(numeral.value(mark))}


def is_number(cell: object) -> bool:
    return bool(fitting_marks(str(cell)))


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark that the cells prove, as 12,5 does and 1,234 does not, unless others prove the other one."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    proven = [mark for mark in ".," if any(fitting_marks(text) == {mark} for text in texts if mark in text)]
    return proven[0] if len(proven) == 1 else None
