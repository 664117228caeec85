"""A multilevel model with its coefficients integrated out, as a sampler and the check use it."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...arrays import LOG_2PI, Array, Scales
from ...model import PRIOR_SCALE
from ...priors.scales import LogNormal
from ...regression import Draws, Regression
from . import conditional, rule
from .conditional import Given
from .mode import AT_THE_MEAN, left_to_the_prior
from .search import Peak
from .sobol import Proposal
from .space import Evaluated, Space
from .twin import draw, require_precision

_SCATTER = 0.5
"""Of the points at which the algebra is tried, around the typical log scales."""
_BROAD = 3.0
"""The sd of a log scale, under a prior that leaves it to the data."""


class Collapsed:
    """Points are those of ``Space``, and ``local`` holds the local variances of the estimator's ``prior``."""

    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        self.dimensions = len(Space(regression).names)

    @cached_property
    def _prepared(self) -> tuple[Space, Peak]:
        return rule.prepared(self.regression)

    @property
    def _space(self) -> Space:
        return self._prepared[0]

    @property
    def is_dear(self) -> bool:
        """Whether an evaluation costs much beside a draw of the coefficients."""
        return rule.is_dear(self._space.regression)

    @classmethod
    def at_one_prior_scale(cls, regression: Regression) -> "Collapsed":
        """With that scale held where a Gaussian prior fits the data, so that ``proposal`` suits the other scales."""
        model = regression.model

        def under(prior: LogNormal) -> Space:
            return Space(replace(regression, model=replace(model, scales={**model.scales, PRIOR_SCALE: prior})))

        def scale_at(space: Space, point: Array) -> float:
            return float(space.scales(space.ratios(point[None]), space.noise_sd(point[None]))[PRIOR_SCALE][0])

        space = under(LogNormal(1.0, _BROAD))
        space = under(LogNormal(scale_at(space, space.typical), _BROAD))
        return cls(regression.with_estimates({PRIOR_SCALE: scale_at(space, rule.find_peak(space).point)}))

    @cached_property
    def proposal(self) -> Proposal:
        """Roughly the posterior of the scales. It looks at the Gaussian prior with the same variance."""
        space, peak = self._prepared
        if not self.dimensions:
            return Proposal(np.zeros(0), np.zeros((0, 0)))
        require_precision(float(space.evaluate(peak.point[None]).rounding[0]))
        return rule.proposal(space.log_density, peak, np.zeros(self.dimensions), self.regression)

    def evaluate(self, points: Array, local: Array | float = 1.0) -> Evaluated:
        return self._space.evaluate(points, self._variances(points, local))

    def _variances(self, points: Array, local: Array | float) -> Array | float:
        model = self.regression.model
        if not model.sparse:
            return local
        with np.errstate(all="ignore"):  # A point may be so far out that it is refused anyway.
            bounded = model.block.prior_at(self._space.ratios(points)).bounded(np.asarray(local))
        return np.asarray(np.maximum(bounded, AT_THE_MEAN))

    def left_to_the_prior(self, scales: Scales) -> Array:
        """For each draw of the scales, the Gram matrix of the first block and y, with all else integrated out."""
        return left_to_the_prior(self.regression, self._space.ratios_of(scales))

    def draw(self, points: Array, noise: Array, rng: np.random.Generator, local: Array | float = 1.0) -> Draws:
        """Everything else, given the points. ``noise`` is what ``evaluate`` gave there."""
        return draw(self._space, Given(self._space.ratios(points), self._variances(points, local)), noise, rng)

    def trial(self, count: int, rng: np.random.Generator) -> tuple[Draws, Array, float]:
        """Some draws, their log posterior density by this algebra, and how far rounding can have moved that.

        It is log p(scales | y) + log p(σ | scales, y) + log p(θ, b | σ, scales, y), up to a constant, as a density of
        the points' coordinates, log σ, θ and b. If the algebra is right, it is the model's own joint density.
        """
        regression = self.regression
        space = Space(regression)
        model = regression.model
        points = space.typical + _SCATTER * rng.standard_normal((count, self.dimensions))
        places = model.places(model.block)
        local = rng.uniform(0.5, 2.0, (count, int(places.sum())))
        log_density, noise, rounding = space.evaluate(points, local)

        noise_sd = space.draw_noise(noise, rng)
        if space.conjugate:
            half = space.df * (noise / noise_sd) ** 2 / 2  # Half a χ², which is a gamma variable.
            log_density += space.df / 2 * np.log(half) - half + math.log(2) - math.lgamma(space.df / 2)

        given = Given(space.ratios(points), local)
        z = rng.standard_normal((count, regression.size + model.effect_count))
        theta, effects = conditional.coefficients(regression, given, noise_sd[:, None] * z)
        log_density += conditional.log_density(regression, given, noise_sd, z)

        # That took the prior as a Gaussian with these local variances. Put the prior itself in its place.
        scales = space.scales(given.ratios, noise_sd)
        x = (regression.units(theta) / model.absolute_scales(scales))[:, places]
        prior = model.block.prior_at(scales)
        log_density += (prior.log_density(x) + (x**2 / local + np.log(local) + LOG_2PI) / 2).sum(axis=1)
        return Draws(theta, scales, effects), log_density, float(rounding.max() * math.sqrt(regression.data.count))
