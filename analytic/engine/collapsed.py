"""A model with all its coefficients integrated out, which leaves a density of its scales:

    log p(scales, y) = log p(scales) + the log of σ's factor (noise.py) − log_volume (conjugate.py).

The twin integrates this, the general sampler moves by it, and ``"evidence"`` maximises it.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Scales
from ..regression import Draws, Regression
from . import modes, rule
from .by_level.conditional import ByLevel
from .by_level.tabulation import tabulated
from .conditional import AT_THE_MEAN, Collapsible, Given
from .conditioning import condition
from .grid import MODERATE, THOROUGH
from .modes import Mode
from .noise import Noise
from .sobol import Proposal
from .space import Space, from_ratios, to_ratios

SEARCH_MARGIN = 5.0
"""Log units beyond the landmarks. Newton's method, from the edge, finds a mode that lies further out."""
_MOST_POINTS = 2**15
_FEWEST_POINTS = 2**10
_WORK = 2e10
"""The multiplications that an importance sample may take, unless it would then have too few points."""
_ON_A_LINE = THOROUGH._replace(stride=64, spacing=0.35)
"""Along one axis, spare nodes cost less than another round of spreading or halving does."""
_WHERE_TABULATED = MODERATE._replace(depth=14.0, stride=1)
"""Such a grid stays within the table, or wastes few eliminations if there is none."""


class Evaluated(NamedTuple):
    log_density: Array
    """Less the baseline of ``Noise``."""
    noise: Array
    """σ, or the Student-t's scale in its place."""
    rounding: Array


class Collapsed:
    """Without ``local`` variances, the estimator's prior is taken as the Gaussian one with the same sd."""

    def __init__(self, regression: Regression, space: Space | None = None) -> None:
        self.regression = regression
        self.space = space or Space(regression)
        self.noise = Noise.of(regression, self.space.conjugate)

    def conditional(self, given: Given) -> Collapsible:
        return condition(self.regression, given)

    def given(self, points: Array, local: Array | None = None) -> Given:
        ratios = self.space.ratios(points)
        block = self.regression.model.block
        if local is None:
            return Given(ratios, block.prior.standard_sd**2)
        return Given(ratios, np.maximum(block.prior_at(ratios).bounded(local), AT_THE_MEAN))

    def evaluate(self, points: Array, local: Array | None = None) -> Evaluated:
        space = self.space
        inside = (np.abs(points - space.typical) <= space.reach).all(axis=1)
        points = np.where(inside[:, None], points, space.typical)
        log_noise = space.log_noise(points)
        with np.errstate(all="ignore"):
            squares, log_volume, rounding = self.conditional(self.given(points, local)).evidence()
            log_density = space.log_prior(points) + self.noise.log_factor(squares, log_noise) - log_volume
            noise = np.zeros(len(points)) if space.model.noiseless else self.noise.scale(squares, log_noise)
        return Evaluated(np.where(inside & ~np.isnan(log_density), log_density, -np.inf), noise, rounding)

    def log_density(self, points: Array) -> Array:
        return self.evaluate(points).log_density

    def integrand(self, points: Array) -> Array:
        log_density, noise, _ = self.evaluate(points)
        return np.column_stack([log_density, *self.space.log_moments(points, np.log(noise))])

    def draw(self, given: Given, noise: Array, rng: np.random.Generator, *, effects: bool = True) -> Draws:
        """σ and all the coefficients, at each set of scales. ``noise`` is what ``evaluate`` gave there."""
        regression = self.regression
        noise_sd = self.noise.draw(noise, rng)
        conditional = self.conditional(given)
        if effects and isinstance(conditional, ByLevel) and conditional.is_faster_iteratively:
            theta, drawn = conditional.drawn_iteratively(noise_sd, rng)
        else:
            errors = rng.standard_normal((given.size, regression.size + effects * regression.model.effect_count))
            errors *= noise_sd[:, None]
            theta, drawn = conditional.coefficients(errors)
        return Draws(theta, from_ratios(regression.model, given.ratios, noise_sd), drawn)

    def left_to_the_prior(self, scales: Scales) -> Array:
        return self.conditional(Given(to_ratios(self.regression.model, scales))).left_to_the_prior()

    # Finding the way around

    @property
    def budget(self) -> rule.Budget:
        regression, model = self.regression, self.regression.model
        if not model.multilevel:
            return rule.Budget(_ON_A_LINE if len(self.space.names) == 1 else THOROUGH, _MOST_POINTS)
        levels = regression.levels
        work = levels.work if levels.table is None else (regression.size + 1) ** 3 + 1000 * (regression.size + 1) ** 2
        points = int(np.clip(2 ** np.floor(np.log2(_WORK / work)), _FEWEST_POINTS, _MOST_POINTS))
        if model.centred.keys() & model.sampled:  # A grid bounds the errors only of scales that have their own axes.
            return rule.Budget(None, points)
        if points == _FEWEST_POINTS or levels.table is not None:
            return rule.Budget(_WHERE_TABULATED, points)
        return rule.Budget(THOROUGH if len(self.space.names) == 1 else MODERATE, points)

    @property
    def is_expensive(self) -> bool:
        """Whether an evaluation costs much beside a draw of the coefficients."""
        return self.budget.points == _FEWEST_POINTS

    def search(self, tolerance: float = modes.ROUGHLY) -> list[Mode]:
        """Where evaluations are expensive the data are many, and their peak is sharp enough to find without a scan.

        But a prior on the intercept that contradicts them can raise a second peak, far from the first.
        """
        if self.is_expensive and self.regression.intercept_row is None:
            return [modes.maximise(self.log_density, self.space.typical, tolerance)]
        return modes.search(self.log_density, self.space.box(SEARCH_MARGIN), self.space.typical, tolerance)

    @cached_property
    def modes(self) -> list[Mode]:
        return self.search()

    def accelerated(self) -> "Collapsed":
        """The same, ready for many evaluations: with the groups' eliminations tabulated, if that pays."""
        if not self.regression.model.groupings:
            return self

        def log_density(regression: Regression, points: Array) -> Array:
            return Collapsed(regression, self.space).log_density(points)

        faster = Collapsed(tabulated(self.space, self.modes[0], log_density), self.space)
        faster.modes = self.modes
        return faster

    def integrate(self) -> tuple[rule.Rule, Evaluated]:
        """A rule for the scales, and the values at its points."""
        if self.budget.has_a_grid_for(self.modes[0]):
            grid = rule.integrate(self.integrand, self.modes, self.budget)
            return grid, self.evaluate(grid.points)
        points, log_proposal = rule.proposed(self.integrand, self.modes[0], self.budget)
        values = self.evaluate(points)
        sample = rule.SobolRule(points, values.log_density - log_proposal)
        return sample, Evaluated(*(own[sample.kept] for own in values))

    def proposal(self) -> Proposal:
        """Roughly the posterior of the scales."""
        return rule.proposal(lambda points: self.log_density(points)[:, None], self.modes[0], self.budget)
