"""Sparing most eliminations, where each is dear.

A model with so many levels has a narrow posterior for their scales, across which G and the log volume are very smooth.
So a few eliminations, at Chebyshev nodes, give them everywhere in it. The result is tried against exact ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from ...arrays import Array
from ...regression import Regression
from ..modes import Mode
from ..space import Space
from .elimination import DEAR, eliminate

_MOST_AXES = 3
_DIGITS = 4
"""Beyond those of the number of rows, which multiplies G's error. A node more on each axis gains log₁₀(π / reach)."""
_REACH = 7.0
"""In sds from the peak: a little further than a grid goes. Beyond it, eliminations are exact."""
_WIDEST = 0.5
"""Of that reach, in log units. The functions have poles π/2 off the axis, so a longer one would need more nodes."""
_TRIALS = 6
_TOLERANCE = 1e-5
"""In log density."""


@dataclass(frozen=True)
class Table:
    """Chebyshev series in the logs of the groups' sds, and in their correlations, within a box."""

    is_sd: Array
    centre: Array
    reach: Array
    terms: int
    coefficients: Array

    def __call__(self, ratios: Array) -> tuple[Array, Array]:
        standard = (_coordinates(ratios, self.is_sd) - self.centre) / self.reach
        held = (np.abs(standard) <= 1).all(axis=1)
        return held, _polynomials(standard[held], self.terms) @ self.coefficients


def tabulated(space: Space, peak: Mode, log_density: Callable[[Regression, Array], Array]) -> Regression:
    """The space's regression, with a table in its ``Levels`` if that pays and is accurate."""
    regression = space.regression
    levels = regression.levels
    names = [name for grouping in levels.groupings for name in grouping.scale_names]
    if levels.work < DEAR or not names or not space.names or len(names) > _MOST_AXES:
        return regression
    is_sd = ~np.isin(names, regression.model.correlations)
    steps = _REACH * peak.covariance / np.sqrt(peak.covariance.diagonal())[:, None]
    farthest = space.ratios(peak.point + np.vstack([steps, -steps]))
    extremes = _coordinates(np.column_stack([farthest[name] for name in names]), is_sd)
    reach = np.ptp(extremes, axis=0) / 2
    centre = extremes.min(axis=0) + reach
    if not (reach.min() > 0 and reach.max() < _WIDEST):
        return regression

    digits = _DIGITS + math.log10(regression.data.count)
    terms = math.ceil(digits / math.log10(math.pi / reach.max()))
    nodes = np.array(list(product(chebyshev.chebpts1(terms), repeat=len(names))))
    ratios = centre + reach * nodes
    ratios[:, is_sd] = np.exp(ratios[:, is_sd])
    results = eliminate(levels, dict(zip(names, ratios.T, strict=True)), len(nodes)).flattened()

    def with_table(results: Array) -> Regression:
        table = Table(is_sd, centre, reach, terms, np.linalg.solve(_polynomials(nodes, terms), results))
        return regression.with_levels(replace(levels, table=table))

    trials = np.random.default_rng(0).multivariate_normal(peak.point, peak.covariance, _TRIALS)
    error = float(np.abs(log_density(with_table(results), trials) - log_density(regression, trials)).max())
    results[:, -1] += error  # So that it counts as rounding does.
    return with_table(results) if error < _TOLERANCE else regression


def _coordinates(ratios: Array, is_sd: Array) -> Array:
    coordinates = ratios.copy()
    coordinates[:, is_sd] = np.log(ratios[:, is_sd])
    return coordinates


def _polynomials(points: Array, terms: int) -> Array:
    """Every product of one Chebyshev polynomial for each axis, at points within ±1."""
    products = np.ones((len(points), 1))
    for x in points.T:
        products = np.repeat(products, terms, axis=1) * np.tile(chebyshev.chebvander(x, terms - 1), products.shape[1])
    return products
