"""The by-level algebra at arbitrary points, for the check to hold against the plain model's density."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import LOG_2PI, Array
from ..regression import Draws, Regression
from .by_level.conditional import ByLevel
from .collapsed import Collapsed
from .space import from_ratios

SCATTER = 0.5
"""Of the points, around the typical log scales."""


class Trial(NamedTuple):
    draws: Draws
    log_density: Array
    """Of the coordinates of ``Space``, log σ, θ and the group effects, up to a constant."""
    rounding: float = 0.0


def collapsed_trial(regression: Regression, count: int, rng: np.random.Generator) -> Trial:
    """log p(scales | y) + log p(σ | scales, y) + log p(θ, b | σ, scales, y), which should be the joint density."""
    model = regression.model
    collapsed = Collapsed(regression)
    points = collapsed.space.typical + SCATTER * rng.standard_normal((count, len(collapsed.space.names)))
    places = model.places(model.block)
    local = rng.uniform(0.5, 2.0, (count, int(places.sum())))
    log_density, noise, rounding = collapsed.evaluate(points, local)

    noise_sd = collapsed.noise.draw(noise, rng)
    if collapsed.noise.is_integrated:
        shape = collapsed.noise.df / 2
        half = shape * (noise / noise_sd) ** 2  # Half a χ², which is a gamma variable.
        log_density += shape * np.log(half) - half + math.log(2) - math.lgamma(shape)

    given = collapsed.given(points, local)
    conditional = ByLevel(regression, given)
    z = rng.standard_normal((count, regression.size + model.effect_count))
    theta, effects = conditional.coefficients(noise_sd[:, None] * z)
    log_density += conditional.log_density(noise_sd, z)

    # That took the prior as a Gaussian with these local variances. Put the prior itself in its place.
    scales = from_ratios(model, given.ratios, noise_sd)
    x = (regression.units(theta) / model.absolute_scales(scales))[:, places]
    log_gaussian = -(x**2 / given.local + np.log(given.local) + LOG_2PI) / 2
    log_density += (model.block.prior_at(scales).log_density(x) - log_gaussian).sum(axis=1)
    return Trial(Draws(theta, scales, effects), log_density, float(rounding.max() * math.sqrt(regression.data.count)))
