"""Slice sampling in one dimension (Neal, 2003).

To move x under a density p, draw a level uniformly below p(x), and then a point uniformly from the slice where p is
above that level. It needs no tuning, and always moves. The density comes as ``log_density(x, given)``.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from .compiling import compiled

Given = TypeVar("Given")

_WIDTH = 1.0
"""Of a step outward. It suits the log of a scale, whose posterior sd is seldom much above 1."""
_MOST_SHRINKS = 100
"""A miss about halves the bracket, so after this many it has closed on the start to within rounding."""


@compiled
def move(log_density: Callable[[float, Given], float], given: Given, start: float, rng: np.random.Generator) -> float:
    """Step outward until a bracket holds the slice, and draw from it."""
    level = log_density(start, given) - rng.standard_exponential()
    low = start - _WIDTH * rng.random()
    high = low + _WIDTH
    while log_density(low, given) > level:
        low -= _WIDTH
    while log_density(high, given) > level:
        high += _WIDTH
    return draw_within(log_density, given, start, level, low, high, rng)


@compiled
def draw_within(
    log_density: Callable[[float, Given], float],
    given: Given,
    start: float,
    level: float,
    low: float,
    high: float,
    rng: np.random.Generator,
) -> float:
    """Draw from the bracket until a point is in the slice. Each miss becomes the end of the bracket on its side."""
    for _ in range(_MOST_SHRINKS):
        x = low + (high - low) * rng.random()
        if log_density(x, given) >= level:
            return x
        if x < start:
            low = x
        else:
            high = x
    return start
