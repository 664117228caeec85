"""Draws from the prior."""

import numpy as np

from ..analytic.interface import Draws, Regression


def prior_draws(regression: Regression, stand_ins: Draws, rng: np.random.Generator) -> Draws:
    """Draws of everything that has a proper prior. An improper prior has none, so there ``stand_ins`` are kept."""
    model = regression.model
    count = len(stand_ins.theta)
    scales = dict(stand_ins.scales)
    for name, prior in model.hyperpriors.items():
        if prior.proper:
            scales[name] = prior.rvs(count, rng)

    u = model.absolute_scales(scales)
    for block in model.blocks:
        places = model.places(block)
        u[:, places] *= block.prior.standard_draws((count, int(places.sum())), rng)
    theta = stand_ins.theta.copy()
    theta[:, regression.penalised] = model.mean + model.unit.weights(u)
    return Draws(theta, scales)
