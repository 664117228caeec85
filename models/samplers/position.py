"""Where the chains of the general sweep stand."""

from typing import NamedTuple

from ...analytic.interface import Array, Draws


class Position(NamedTuple):
    """A row for each chain."""

    points: Array
    """The scales, in the coordinates of the engine's ``Space``."""
    draws: Draws
    """The same scales as users see them, and the coefficients."""
