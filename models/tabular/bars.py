"""Finding lme4's group terms, such as ``(1 + x | g)``, in a formula's text. formulaic cannot read them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BAR = re.compile(r"([^|]+)(\|\|?)([^|]+)")


class Bar(NamedTuple):
    """The text of one group term."""

    effects: str
    grouping: str
    correlated: bool


def split_off(text: str) -> tuple[str, list[Bar]]:
    """The text without the group terms that it adds, and those terms. A bar in any other place stays in the text."""
    bars = []
    for start, stop in reversed(list(_outer_brackets(text))):
        match = _BAR.fullmatch(text[start + 1 : stop - 1])
        before = text[:start].rstrip()
        after = text[stop:].lstrip()
        is_added = before[-1:] in ("", "~", "+") and after[:1] in ("", "+", "-") and "~" not in after
        if not (match and is_added and _is_whole(match[1]) and _is_whole(match[3])):
            continue
        bars.append(Bar(match[1], match[3], correlated=match[2] == "|"))
        before = before.removesuffix("+").rstrip()
        if before[-1:] in ("", "~"):  # The first term gives way to the intercept, which is there in any case.
            before += " 1"
        text = f"{before} {after}"
    return text, bars[::-1]


def _outer_brackets(text: str) -> Iterator[tuple[int, int]]:
    """Where each pair starts and stops that is inside no other."""
    opened = []
    for place, character in enumerate(text):
        if character == "(":
            opened.append(place)
        elif character == ")" and opened:
            start = opened.pop()
            if not opened:
                yield start, place + 1


def _is_whole(side: str) -> bool:
    return bool(side.strip()) and "~" not in side and side.count("(") == side.count(")")
