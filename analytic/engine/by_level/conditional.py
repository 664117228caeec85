"""analytic/conjugate.py, on the Gram matrix that the group effects leave. Without any, it is the data's own."""

from collections.abc import Callable

import numpy as np

from ... import stacks
from ...arrays import LOG_2PI, STACK_CELLS, Array, Result, blocks, side_by_side, sum_of_squares
from ...conjugate import Dense, GaussianPrior, eliminated
from ...data.cells import Membership
from ...data.rows import Rows
from ...posterior.moments import Moments
from ...priors.groups import new_level_variance
from ...regression import Functions, Regression
from ..conditional import Coefficients, Evidence, Given, Residuals
from ..noise import residual_of
from . import iterative
from .elimination import Eliminated, Elimination, distinct, eliminate, in_blocks

_MANY_OTHERS = 100
_MANY_DRAWS = 32
"""From these, where the eliminations are tabulated, it pays to set up conjugate gradients for the effects."""
_LEAST_SLACK = 1e-15
"""1 less a leverage is found by subtraction, so less than this is rounding."""


class ByLevel:
    """A ``Conditional``. It works through the sets of scales a block at a time."""

    def __init__(self, regression: Regression, given: Given) -> None:
        self._regression = regression
        self._levels = regression.levels
        self._given = given

    def _prior(self, index: Array | slice) -> GaussianPrior:
        return self._given.take(index).prior(self._regression)

    def _in_blocks(self, work: Callable[[slice, Eliminated, Dense], Result], cells: int = 0) -> list[Result]:
        """The work's result on each block of the sets of scales. It needs so many ``cells`` for each set."""

        def of_a_block(part: slice) -> Result:
            own = self._given.take(part)
            groups = eliminate(self._levels, own.ratios, own.size)
            return work(part, groups, Dense(groups.gram, own.prior(self._regression)))

        return side_by_side(of_a_block, blocks(self._given.size, cells + (self._regression.size + 1) ** 2, STACK_CELLS))

    def evidence(self) -> Evidence:
        regression, levels = self._regression, self._levels
        # The other groupings' effects were subtracted from G, so its rounding goes with what it held before that.
        subtracted = levels.within.diagonal()[levels.other_effects :] if levels.other_effects else 0.0

        def work(_: slice, groups: Eliminated, dense: Dense) -> Evidence:
            lost = dense.lost_precision(subtracted)
            rounding = groups.rounding + lost[:, :-1].sum(axis=1) + lost[:, -1] * np.sqrt(regression.data.count)
            return Evidence(dense.squares - residual_of(regression), groups.log_volume + dense.log_volume, rounding)

        return Evidence(*np.hstack([np.empty((3, 0)), *self._in_blocks(work)]))

    def coefficients(self, errors: Array) -> Coefficients:
        regression, levels, given = self._regression, self._levels, self._given
        of_theta, of_effects = np.hsplit(errors, [regression.size])
        if not of_effects.size:
            return Coefficients(regression.theta_of(self._xi(of_theta)))

        xi = np.empty(of_theta.shape)
        effects = tuple(np.empty((given.size, len(g.levels), len(g.terms))) for g in levels.groupings)

        def fill(part: slice, elimination: Elimination) -> None:
            xi[part] = Dense(elimination.result.gram, self._prior(part)).draw(of_theta[part])
            for whole, values in zip(effects, elimination.effects(_residual(xi[part]), of_effects[part]), strict=True):
                whole[part] = values

        in_blocks(fill, levels, given.ratios, given.size, levels.factors.size)
        return Coefficients(regression.theta_of(xi), effects)

    def _xi(self, errors: Array) -> Array:
        return np.vstack(self._in_blocks(lambda part, _, dense: dense.draw(errors[part])))

    @property
    def is_faster_iteratively(self) -> bool:
        levels = self._levels
        return levels.table is not None and levels.other_effects >= _MANY_OTHERS and self._given.size >= _MANY_DRAWS

    def drawn_iteratively(self, noise_sd: Array, rng: np.random.Generator) -> Coefficients:
        xi = self._xi(noise_sd[:, None] * rng.standard_normal((len(noise_sd), self._regression.size)))
        effects = iterative.effects(self._levels, self._given.ratios, _residual(xi), noise_sd, rng)
        return Coefficients(self._regression.theta_of(xi), effects)

    def log_density(self, noise_sd: Array, z: Array) -> Array:
        """log p(ξ, b | y, scales) at the draw that ``coefficients`` makes from the errors σ × z."""
        levels, given = self._levels, self._given
        log_peak = np.concatenate(self._in_blocks(lambda _, __, dense: stacks.log_determinant(dense.root)))
        log_peak -= self._regression.size * LOG_2PI / 2
        if levels.groupings:
            log_peak += np.concatenate(in_blocks(lambda _, own: own.log_peak(), levels, given.ratios, given.size))
        return np.asarray(log_peak - z.shape[1] * np.log(noise_sd) - sum_of_squares(z) / 2)

    def left_to_the_prior(self) -> Array:
        own = self._regression.in_first_block
        prior = self._prior(slice(None)).flat_along(own)
        gram = eliminate(self._levels, self._given.ratios, self._given.size).gram
        return eliminated(gram, prior, np.append(own, True))

    def moments(self, functions: Functions) -> tuple[Array, Array]:
        regression = self._regression
        constant, slopes = regression.slopes(functions.rows)
        if functions.members:
            mean, variance = self._with_effects(slopes, regression.known(functions.members))
            variance += new_level_variance(regression.model.groupings, self._given.ratios, functions.members)
        else:
            mean, variance = np.hstack(self._in_blocks(lambda _, __, dense: dense.moments(slopes), slopes.size))
        return constant + mean, variance

    def _with_effects(self, slopes: Array, members: tuple[Membership, ...]) -> Array:
        """The means and variances. Sets of scales that differ in no group's share an elimination."""
        levels, size = self._levels, self._regression.size
        names = [name for grouping in levels.groupings for name in grouping.scale_names]
        first, run = distinct(np.column_stack([self._given.ratios[name] for name in names]))

        def work(part: slice, elimination: Elimination) -> tuple[Array, Array]:
            index = np.arange(*np.searchsorted(run, [part.start, part.stop]))
            copies = run[index] - part.start
            through, spread = elimination.regress(members)
            dense = Dense(elimination.result.gram[copies], self._prior(index))
            mean, variance = dense.moments(slopes - through[copies, :, :-1])
            return mean + through[copies, :, -1], variance + spread[copies]

        longest = int(np.bincount(run).max())
        cells = len(slopes) * (len(levels.within) + longest * size) + longest * size**2
        return np.hstack(in_blocks(work, levels, self._given.take(first).ratios, len(first), cells))

    def pooled(self, mass: Array, noise_variances: Array) -> Moments:
        def work(part: slice, _: Eliminated, dense: Dense) -> tuple[Array, Array]:
            roots = np.concatenate(np.sqrt(mass * noise_variances)[part, None, None] * dense.covariance_root)
            return dense.draw(), roots.T @ roots

        means, within = zip(*self._in_blocks(work), strict=True)
        noise_variance = float(mass @ noise_variances)
        return Moments.of_mixture(self._regression, mass, np.vstack(means), np.sum(within, axis=0), noise_variance)

    def residuals(self, rows: Rows) -> Residuals:
        line, variance = self.moments(self._regression.functions(rows.X))
        slack = np.maximum(1 - rows.each_precision * variance, _LEAST_SLACK)
        return Residuals(((rows.y - line) * np.sqrt(rows.each_precision)).T, slack.T)


def _residual(xi: Array) -> Array:
    """The combination (−ξ, 1) of [X y]."""
    return np.column_stack([-xi, np.ones(len(xi))])
