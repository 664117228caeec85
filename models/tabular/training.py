"""The rows that an encoding is learned from."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

import pandas as pd

from ...analytic.interface import Array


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
    counted: Array
    """Whether each row's weight is above zero."""
    weight: str | None
    baselines: Mapping[str, object]
    """The level that was asked for, by column."""
    extent: Extent
