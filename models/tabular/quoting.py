"""Hiding a formula's odd names and its strings behind plain aliases, which neither formulaic nor Python misreads."""

import keyword
import re
from dataclasses import dataclass, field

_WORD_CHARACTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_PIECE = re.compile(
    rf"""`(?P<backticked>[^`]*)`
    | (?P<string>"[^"]*"|'[^']*')
    | %in%
    | (?P<word>{_WORD_CHARACTER}++)(?P<called>\()?
    | (?P<caret>\^)""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"'_string_\d+_'|_name_\d+_")


def is_plain(name: str) -> bool:
    """Whether Python reads this name as written. It would rewrite µ as μ, and a leading ``_`` is kept for aliases."""
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("_")


def quoted(name: str) -> str:
    """A column's name as a formula would have it."""
    return name if is_plain(name) else f"`{name}`"


@dataclass
class Aliases:
    """Those of one text."""

    _columns: dict[str, str] = field(default_factory=dict)
    _spellings: dict[str, str] = field(default_factory=dict)

    def hide(self, text: str) -> str:
        """The text under aliases. ``^`` becomes ``**``, as Python would give it the precedence of exclusive or."""
        return _PIECE.sub(self._hidden, text)

    def restore(self, text: str) -> str:
        return _ALIAS.sub(lambda match: self._spellings.get(match[0], match[0]), text)

    def column(self, name: str) -> str:
        """The column that a name in the hidden text stands for."""
        return self._columns.get(name, name)

    def _hidden(self, match: re.Match[str]) -> str:
        if match["caret"]:
            return "**"
        if match[0] == "as.factor(":  # Python cannot read R's other name for it.
            return "factor("
        if match["string"]:
            alias = f"'_string_{len(self._spellings)}_'"
            self._spellings[alias] = repr(match["string"][1:-1])
            return alias
        if match["backticked"] is not None:
            return self._name_alias(match["backticked"], match[0])
        if match["word"] and not match["called"] and _is_odd_name(match["word"]):
            return self._name_alias(match["word"], match[0])
        return match[0]

    def _name_alias(self, column: str, spelling: str) -> str:
        alias = f"_name_{len(self._spellings)}_"
        self._columns[alias] = column
        self._spellings[alias] = spelling
        return f" {alias} "


def _is_odd_name(word: str) -> bool:
    is_constant = word[0] in "0123456789." or word in ("True", "False")
    return not is_constant and not is_plain(word)
