"""The errors and warnings that are particular to bayestwin."""

import warnings
from collections.abc import Iterable


class ImproperPosteriorError(ValueError):
    """The data and the priors together do not define a probability distribution."""


class BayestwinWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""


def warn(message: str) -> None:
    warnings.warn(message, BayestwinWarning, stacklevel=3)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
