"""The conjugate posterior of a multilevel model at given scales, for many sets of scales at once.

It is analytic/conjugate.py's, on the G that the group effects leave. One Cholesky factorisation does it all:

    G + diag(σ²V⁻¹, 0) = L·Lᵀ,   L = [[P, 0], [lᵀ, r]].

The coefficients' precision is P·Pᵀ/σ², their mean is P⁻ᵀl, and r² is the penalised sum of squares. They are taken in
the coordinates ξ = (flat_error, u) of ``Regression``, in which the flat columns are orthonormal and the prior's mean
is 0.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ... import stacks
from ...arrays import LOG_2PI, Array, Scales, blocks, sum_of_squares
from ...data.cells import Membership
from ...model import NOISE_SD
from ...priors.groups import new_level_variance
from ...regression import Regression
from .elimination import Eliminated, Elimination, distinct, eliminate, in_blocks


class Given(NamedTuple):
    """Sets of scales, a set to a row."""

    ratios: Scales
    """The scales as they would be at σ = 1."""
    local: Array | float = 1.0
    """The local variances of the estimator's ``prior``."""

    @property
    def size(self) -> int:
        return len(self.ratios[NOISE_SD])

    def take(self, index: Array | slice) -> "Given":
        local = self.local[index] if isinstance(self.local, np.ndarray) else self.local
        return Given({name: values[index] for name, values in self.ratios.items()}, local)


class Conditional:
    """Every array has a first axis for the sets of scales."""

    def __init__(self, regression: Regression, given: Given, eliminated: Eliminated) -> None:
        model = regression.model
        self.regression = regression
        self.flat = len(regression.spectrum.flat_factor)
        self.prior_sd = model.absolute_scales(given.ratios)
        self.prior_sd[:, model.places(model.block)] *= np.sqrt(given.local)

        matrix = eliminated.gram.copy()
        entries = stacks.diagonal(matrix)
        entries[:, self.flat : -1] += self.prior_sd**-2.0
        entries[:] = stacks.padded(entries)
        lower = stacks.cholesky(matrix)
        self.root = lower[:, :-1, :-1]
        self.target = lower[:, -1, :-1]
        self.squares = lower[:, -1, -1] ** 2

        self.log_volume = eliminated.log_volume + stacks.log_determinant(self.root) + np.log(self.prior_sd).sum(axis=1)
        # The other groupings' effects were subtracted from G, so its rounding goes with what it held before that.
        before = (
            entries
            if not regression.levels.other_effects
            else entries + regression.levels.within.diagonal()[-len(lower[0]) :]
        )
        lost = stacks.lost_precision(before, lower)
        self.rounding = eliminated.rounding + lost[:, :-1].sum(axis=1) + lost[:, -1] * np.sqrt(regression.data.count)

    def coordinates(self, errors: Array | float = 0.0) -> Array:
        """ξ: its mean, or a draw if ``errors`` are σ × z."""
        return stacks.solve(self.root, (self.target + errors)[..., None], transposed=True)[..., 0]

    def theta(self, coordinates: Array) -> Array:
        return self.regression.expand(coordinates[:, self.flat :], coordinates[:, : self.flat])

    def moments(self, slopes: Array) -> tuple[Array, Array]:
        """The means of linear functions of ξ, which are the rows of ``slopes``, and their variances over σ²."""
        whitened = stacks.solve(self.root, slopes.mT)
        return np.vecmat(self.target, whitened), sum_of_squares(whitened.mT)


def conditionals(regression: Regression, given: Given, cells: int = 0) -> Iterator[tuple[slice, Conditional]]:
    """A block at a time. ``cells`` is how many numbers the caller needs for each set of scales."""
    for part in blocks(given.size, cells + (regression.size + 1) ** 2):
        own = given.take(part)
        yield part, Conditional(regression, own, eliminate(regression.levels, own.ratios, own.size))


def slopes_of(regression: Regression, rows: Array) -> tuple[Array, Array]:
    """Linear functions of θ, as a constant and slopes on ξ."""
    constant, penalised, flat = regression.project(rows)
    return constant, np.hstack([flat, penalised])


def moments(
    regression: Regression, given: Given, rows: Array, members: tuple[Membership, ...] = ()
) -> tuple[Array, Array]:
    """The means of rows·θ + Z·b, and their variances over σ²: shape (sets of scales, rows).

    A level beyond those that were fitted is new. It adds nothing to the mean, and its prior's variance.
    """
    constant, slopes = slopes_of(regression, rows)
    mean, variance = np.empty((2, given.size, len(rows)))
    if not members:
        for part, conditional in conditionals(regression, given, slopes.size):
            mean[part], variance[part] = conditional.moments(slopes)
        return constant + mean, variance

    known = regression.known(members)
    for index, elimination, copies, conditional in _with_effects(regression, given, len(rows)):
        through, spread = elimination.regress(known)
        mean[index], variance[index] = conditional.moments(slopes - through[copies, :, :-1])
        mean[index] += through[copies, :, -1]
        variance[index] += spread[copies]
    return constant + mean, variance + new_level_variance(regression.model.groupings, given.ratios, members)


def _with_effects(
    regression: Regression, given: Given, rows: int
) -> Iterator[tuple[Array, Elimination, Array, Conditional]]:
    """Blocks of the sets of scales, each with its elimination, and with the place in that of each of its sets."""
    levels = regression.levels
    names = [name for grouping in levels.groupings for name in grouping.scale_names]
    first, run = distinct(np.column_stack([given.ratios[name] for name in names]))
    longest = int(np.bincount(run).max())
    cells = rows * (len(levels.within) + longest * regression.size) + longest * regression.size**2
    for part, elimination in in_blocks(levels, given.take(first).ratios, len(first), cells):
        index = np.arange(*np.searchsorted(run, [part.start, part.stop]))
        copies = run[index] - part.start
        eliminated = Eliminated(*(values[copies] for values in elimination.result))
        yield index, elimination, copies, Conditional(regression, given.take(index), eliminated)


class Coefficients(NamedTuple):
    theta: Array
    effects: tuple[Array, ...]


def theta_alone(regression: Regression, given: Given, errors: Array) -> Array:
    """``coefficients`` without the effects, and without their errors."""
    theta = np.empty((given.size, regression.size))
    for part, conditional in conditionals(regression, given):
        theta[part] = conditional.theta(conditional.coordinates(errors[part]))
    return theta


def coefficients(regression: Regression, given: Given, errors: Array) -> Coefficients:
    """θ and b for each set of scales: their means if ``errors`` are 0, and a draw if they are σ × z.

    ``errors`` has a column for each of θ's entries, and then one for each effect.
    """
    if not regression.model.groupings:
        return Coefficients(theta_alone(regression, given, errors), ())

    size = regression.size
    theta = np.empty((given.size, size))
    effects = tuple(np.empty((given.size, len(g.levels), len(g.terms))) for g in regression.model.groupings)
    levels = regression.levels
    for part, elimination in in_blocks(levels, given.ratios, given.size, levels.factors.size):
        conditional = Conditional(regression, given.take(part), elimination.result)
        coordinates = conditional.coordinates(errors[part, :size])
        theta[part] = conditional.theta(coordinates)
        residual = np.column_stack([-coordinates, np.ones(len(coordinates))])
        for whole, values in zip(effects, elimination.effects(residual, errors[part, size:]), strict=True):
            whole[part] = values
    return Coefficients(theta, effects)


def log_density(regression: Regression, given: Given, noise_sd: Array, z: Array) -> Array:
    """log p(ξ, b | y, scales) at the draw that ``coefficients`` makes from the errors σ × z."""
    log_peak = np.concatenate([stacks.log_determinant(own.root) for _, own in conditionals(regression, given)])
    log_peak -= regression.size * LOG_2PI / 2
    if regression.model.groupings:
        eliminations = in_blocks(regression.levels, given.ratios, given.size, regression.levels.factors.size)
        log_peak += np.concatenate([elimination.log_peak() for _, elimination in eliminations])
    return np.asarray(log_peak - z.shape[1] * np.log(noise_sd) - sum_of_squares(z) / 2)
