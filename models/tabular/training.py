"""The rows that an encoding is learned from."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

import pandas as pd

from ...analytic.interface import Array
from .contents import Content


class Extent(Enum):
    """How much of the data an encoding is learned from."""

    ALL = auto()
    FIRST_BATCH = auto()
    """Later rows may bring the levels that these lack."""
    SAMPLE = auto()
    """Its categories declare just the levels that have rows somewhere, and it may lack the unused columns."""


class Training(NamedTuple):
    """The complete rows, and what the caller knows about them."""

    frame: pd.DataFrame
    content: Callable[[str], Content]
    """What a column holds, judged on the incomplete rows too."""
    counted: Array
    """Whether each row's weight is above zero."""
    weight: str | None
    baselines: Mapping[str, object]
    """The level that was asked for, by column."""
    extent: Extent
    link: str | None = None
    noise_by: str | None = None
    has_precisions: bool = False

    @property
    def counted_rows(self) -> pd.DataFrame:
        """Those that place knots, centres and origins. If no row counts, the estimator says so."""
        return self.frame[self.counted] if 0 < self.counted.sum() < len(self.frame) else self.frame
