"""analytic/conjugate.py, on the Gram matrix that the group effects leave. Without any, it is the data's own."""

from collections.abc import Iterator

import numpy as np

from ... import stacks
from ...arrays import LOG_2PI, Array, blocks, sum_of_squares
from ...conjugate import Dense, GaussianPrior, eliminated
from ...data.rows import Rows
from ...posterior.moments import Moments
from ...priors.groups import new_level_variance
from ...regression import Functions, Regression
from ..conditional import Coefficients, Evidence, Given, Residuals
from ..noise import residual_of
from . import iterative
from .elimination import Elimination, distinct, eliminate, in_blocks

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

    def _blocks(self, cells: int = 0) -> Iterator[slice]:
        """``cells`` is how many numbers the caller needs for each set of scales."""
        return blocks(self._given.size, cells + (self._regression.size + 1) ** 2)

    def _of_theta(self, cells: int = 0) -> Iterator[tuple[slice, Dense]]:
        for part in self._blocks(cells):
            own = self._given.take(part)
            yield part, Dense(eliminate(self._levels, own.ratios, own.size).gram, self._prior(part))

    def evidence(self) -> Evidence:
        regression, levels = self._regression, self._levels
        # The other groupings' effects were subtracted from G, so its rounding goes with what it held before that.
        subtracted = levels.within.diagonal()[levels.other_effects :] if levels.other_effects else 0.0
        squares, log_volume, rounding = np.empty((3, self._given.size))
        for part in self._blocks():
            own = self._given.take(part)
            groups = eliminate(levels, own.ratios, own.size)
            dense = Dense(groups.gram, self._prior(part))
            lost = dense.lost_precision(subtracted)
            squares[part] = dense.squares - residual_of(regression)
            log_volume[part] = groups.log_volume + dense.log_volume
            rounding[part] = groups.rounding + lost[:, :-1].sum(axis=1) + lost[:, -1] * np.sqrt(regression.data.count)
        return Evidence(squares, log_volume, rounding)

    def coefficients(self, errors: Array) -> Coefficients:
        regression, levels, given = self._regression, self._levels, self._given
        of_theta, of_effects = np.hsplit(errors, [regression.size])
        if not of_effects.size:
            return Coefficients(regression.theta_of(self._xi(of_theta)))

        xi = np.empty(of_theta.shape)
        effects = tuple(np.empty((given.size, len(g.levels), len(g.terms))) for g in levels.groupings)
        for part, elimination in in_blocks(levels, given.ratios, given.size, levels.factors.size):
            xi[part] = Dense(elimination.result.gram, self._prior(part)).draw(of_theta[part])
            for whole, values in zip(effects, elimination.effects(_residual(xi[part]), of_effects[part]), strict=True):
                whole[part] = values
        return Coefficients(regression.theta_of(xi), effects)

    def _xi(self, errors: Array) -> Array:
        return np.vstack([dense.draw(errors[part]) for part, dense in self._of_theta()])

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
        log_peak = np.concatenate([stacks.log_determinant(dense.root) for _, dense in self._of_theta()])
        log_peak -= self._regression.size * LOG_2PI / 2
        if levels.groupings:
            eliminations = in_blocks(levels, given.ratios, given.size, levels.factors.size)
            log_peak += np.concatenate([elimination.log_peak() for _, elimination in eliminations])
        return np.asarray(log_peak - z.shape[1] * np.log(noise_sd) - sum_of_squares(z) / 2)

    def left_to_the_prior(self) -> Array:
        own = self._regression.in_first_block
        prior = self._prior(slice(None)).flat_along(own)
        gram = eliminate(self._levels, self._given.ratios, self._given.size).gram
        return eliminated(gram, prior, np.append(own, True))

    def moments(self, functions: Functions) -> tuple[Array, Array]:
        regression = self._regression
        constant, slopes = regression.slopes(functions.rows)
        mean, variance = np.empty((2, self._given.size, len(slopes)))
        if not functions.members:
            for part, dense in self._of_theta(slopes.size):
                mean[part], variance[part] = dense.moments(slopes)
            return constant + mean, variance

        known = regression.known(functions.members)
        for index, elimination, copies in self._eliminations(len(slopes)):
            through, spread = elimination.regress(known)
            dense = Dense(elimination.result.gram[copies], self._prior(index))
            mean[index], variance[index] = dense.moments(slopes - through[copies, :, :-1])
            mean[index] += through[copies, :, -1]
            variance[index] += spread[copies]
        of_new_levels = new_level_variance(regression.model.groupings, self._given.ratios, functions.members)
        return constant + mean, variance + of_new_levels

    def _eliminations(self, rows: int) -> Iterator[tuple[Array, Elimination, Array]]:
        """Blocks of the sets of scales, each with its elimination, and with the place in that of each of its sets."""
        levels, size = self._levels, self._regression.size
        names = [name for grouping in levels.groupings for name in grouping.scale_names]
        first, run = distinct(np.column_stack([self._given.ratios[name] for name in names]))
        longest = int(np.bincount(run).max())
        cells = rows * (len(levels.within) + longest * size) + longest * size**2
        for part, elimination in in_blocks(levels, self._given.take(first).ratios, len(first), cells):
            index = np.arange(*np.searchsorted(run, [part.start, part.stop]))
            yield index, elimination, run[index] - part.start

    def pooled(self, mass: Array, noise_variances: Array) -> Moments:
        regression = self._regression
        means = np.empty((len(mass), regression.size))
        within = np.zeros((regression.size, regression.size))
        for part, dense in self._of_theta():
            means[part] = dense.draw()
            roots = np.sqrt(mass * noise_variances)[part, None, None] * dense.covariance_root
            within += np.tensordot(roots, roots, axes=([0, 1], [0, 1]))
        return Moments.of_mixture(regression, mass, means, within, float(mass @ noise_variances))

    def residuals(self, rows: Rows) -> Residuals:
        line, variance = self.moments(self._regression.functions(rows.X))
        slack = np.maximum(1 - rows.each_precision * variance, _LEAST_SLACK)
        return Residuals(((rows.y - line) * np.sqrt(rows.each_precision)).T, slack.T)


def _residual(xi: Array) -> Array:
    """The combination (−ξ, 1) of [X y]."""
    return np.column_stack([-xi, np.ones(len(xi))])
