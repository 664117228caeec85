"""Tables that can mean two things, which are refused until the user says which.

One answer is always to change the table. The other is always to name a column in ``as_written``. The command makes
the same checks, and words the answers as flags.
"""

import math
import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from ...analytic.interface import Array, listed
from .frames import first_cell
from .notation import MISSING

Span = list[float]
"""Round numbers below and above all the values that a column has had."""

_PLAIN_CODE = re.compile(r"-99+(\.9+)?|-9\.99+|999+(\.9+)?")
"""What people write for a missing number, and hardly ever measure: −99, −999.9, 9999."""
_CODE = re.compile(r"-?(9*[789](\.9+)?|99+6|66+|77+|88+)|-[1-9]0*")
"""The same, and what may be either: 9, 98, 777, −1, −200."""
_MOST_CODES = 4
"""In one column, such as 97, 98 and 99 for the reasons why there is no answer."""
_FEWEST_OTHER_VALUES = 5
"""With fewer, such as 0 and 1 beside −1, the column is a scale of its own."""
_APART, _FAR_APART = 0.5, 5.0
"""Gaps from the other values, in units of their range. A cap or a top code has no gap."""
_LEAST_RATIO = 1.25
"""Of a code to the largest other value. The year 99 may follow 95 and 96."""
_SMALLEST_LONE_NEGATIVE = -7
"""Several negative values above it, such as −2 and −1, are the end of a scale."""
_IDLE_SPACE = r"(?<!\d) | (?!\d)"
"""One between digits parts two numbers."""


class DoubtError(ValueError):
    def __init__(self, cause: str, remedy: str, column: str, codes: Iterable[float] = ()) -> None:
        """``remedy`` is for a table that does not mean what it says. For missing ``codes``, it is only the "if"."""
        super().__init__(cause, remedy, column, tuple(codes))

    def __str__(self) -> str:
        _, _, column, codes = self.args
        values = ", ".join(f"{code:.15g}" for code in codes)
        return self.worded(f"use .replace([{values}], np.nan) on it", f"give TableRegressor as_written={[column]!r}")

    def worded(self, as_missing: str, as_written: str) -> str:
        cause, remedy, _, codes = self.args
        return f"{cause}. {remedy}{f', {as_missing}' if codes else ''}. If the table is right as it is, {as_written}."


def require_no_codes(numbers: Mapping[str, Array], spans: Mapping[str, Span], *, plain_only: bool = False) -> None:
    """``spans`` are those of earlier rows, beside which a code shows even in a single new row."""
    for name, values in numbers.items():
        if codes := _codes(values, spans.get(name, []), _PLAIN_CODE if plain_only else _CODE):
            shown = " and ".join(f"{code:.7g}" for code in codes)
            count = np.isin(values, codes).sum()
            cause = f"The column {name!r} has {shown} in {count:,} of {len(values):,} rows, apart from its other values"
            raise DoubtError(cause, "If that means a missing value", name, codes)


def codes_among(labelled: list[int], values: Array) -> list[int]:
    """Those of the labelled values that are spelled like codes, unless they continue the others, as 7 does 1 to 6."""
    codes = [code for code in labelled if _CODE.fullmatch(str(code))]
    others = values[np.isfinite(values) & ~np.isin(values, codes)]
    if not len(others):
        return []
    below = [code for code in codes if code < others.min()]
    above = [code for code in codes if code > others.max()]
    return [code for end in (below, above) if end and np.abs(others[:, None] - end).min() > 1 for code in end]


def _codes(values: Array, span: Span, pattern: re.Pattern[str]) -> list[float]:
    """The values at one end that are spelled like codes, and lie like them."""
    for sign in (-1, 1):
        codes: list[float] = []
        others = values
        while len(codes) < _MOST_CODES and len(others):
            end = float(others.min() if sign < 0 else others.max())
            if sign * end <= 0 or not pattern.fullmatch(f"{end:.7g}") or (span and span[0] <= end <= span[1]):
                break
            codes.append(end)
            others = others[others != end]
            if _lie_like_codes(codes, len(values) - len(others), others, span):
                return codes
    return []


def _lie_like_codes(codes: list[float], count: int, others: Array, span: Span) -> bool:
    """``codes`` run inward, and ``count`` rows hold one."""
    known = np.union1d(others[np.isfinite(others)], span)
    if len(known) < 2:
        return False
    inner = codes[-1]
    nearest = known[0] if inner < 0 else known[-1]
    gap = abs(inner - nearest) / np.ptp(known)
    are_the_only_negatives = inner < 0 <= nearest
    if _PLAIN_CODE.fullmatch(f"{inner:.7g}"):
        may_be_real = count == 1 and inner > 0  # A long tail has one far value, and that can be a price of 999.
        return bool(are_the_only_negatives or gap > (_FAR_APART if may_be_real else _APART))

    # Any other code must be repeated. The cases are: a scale of few values, a digit, a negative, and the rest.
    if count == 1 or (0 < inner < 10 and codes[0] != 9) or 0 < inner < _LEAST_RATIO * nearest:
        return False
    if not span and len(known) < _FEWEST_OTHER_VALUES:
        return bool(gap > _FAR_APART)
    is_heaped = count > 2 * np.sum(others == nearest)  # The tail of a count or a scale thins out.
    if 0 < inner < 10:
        return bool((gap > _APART and is_heaped) or (gap >= 1 and count > 2))
    if are_the_only_negatives and (len(codes) == 1 or inner <= _SMALLEST_LONE_NEGATIVE):
        return bool(is_heaped or nearest - inner > 1)
    return bool(gap > _APART)


def widened(spans: Mapping[str, Span], numbers: Mapping[str, Array]) -> dict[str, Span]:
    """The spans, after these rows. They are rounded outward, so that a saved model does not hold a row's values."""
    result = dict(spans)
    for name, values in numbers.items():
        known = np.append(values, spans.get(name, []))
        if len(known) and 0 < np.ptp(known) < math.inf:
            step = 10.0 ** math.floor(math.log10(np.ptp(known)))
            low, high = spans.get(name, (math.inf, -math.inf))
            result[name] = [
                low if known.min() >= low else step * math.floor(known.min() / step),
                high if known.max() <= high else step * math.ceil(known.max() / step),
            ]
    return result


def require_distinct_spellings(column: str, labels: Iterable[str], known: Iterable[str] = ()) -> None:
    """No label that is new may pass for another. The ``known`` ones have been accepted as they are."""
    known = set(known)
    if not (new := set(labels) - known):
        return
    spellings = pd.Series(sorted(known | new), dtype=object)
    plain = spellings.str.normalize("NFKC").str.casefold().str.split().str.join(" ")
    plain = plain.str.replace(_IDLE_SPACE, "", regex=True).str.removesuffix(".")
    twins = spellings[plain.duplicated(keep=False) & plain.isin(plain[spellings.isin(new)])]
    if len(twins):
        cause = (
            f"The column {column!r} has labels that differ only in case, spacing or a last full stop: {listed(twins)}"
        )
        raise DoubtError(cause, "If they are the same, spell them alike", column)


def require_no_blanks(column: pd.Series, levels: Collection[str]) -> None:
    """Cells that the command takes as missing, and that pandas keeps for the spaces in them.

    A bare "NA" has been kept on purpose, and so has a declared category.
    """
    suspects = [word for word in ("", *MISSING) if word in levels]
    if not suspects or isinstance(column.dtype, pd.CategoricalDtype):
        return
    text = column.astype("str")
    if len(blanks := text[text.str.strip().isin(suspects) & ~text.isin(MISSING)]):
        cause = f"The column {column.name!r} has the label {first_cell(blanks)}"
        raise DoubtError(cause, "If that means a missing value, replace it with nan", str(column.name))
