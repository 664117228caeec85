"""The errors and warnings that are particular to bayestwin."""

import sys
import traceback
import warnings
from collections.abc import Iterable
from itertools import takewhile


class ImproperPosteriorError(ValueError):
    """The data and the priors together do not define a probability distribution."""


class NoTwinError(ValueError):
    """The posterior is beyond what can be integrated with no Markov chain."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason, remedy)
        self.reason = reason

    def __str__(self) -> str:
        return "This model has no twin: {}. {}.".format(*self.args)


class BayestwinWarning(UserWarning):
    """The result stands, but something about it needs the user's attention."""


def warn(message: str) -> None:
    """Point the warning at the first line outside bayestwin."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = takewhile(lambda name: name.startswith(("bayestwin.", "functools", "contextlib")), modules)
    warnings.warn(message, BayestwinWarning, stacklevel=1 + len(list(inside)))


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def samples(count: float) -> str:
    """A count of rows, in the words that scikit-learn's checks look for."""
    return "1 sample" if count == 1 else f"{count:g} samples"
