"""Draws from the prior."""

import numpy as np

from .model import NOISE_SD
from .priors import groups
from .regression import Draws, Regression


def prior_draws(regression: Regression, stand_ins: Draws, rng: np.random.Generator) -> Draws:
    """Draws of everything that has a proper prior. An improper prior has none, so there ``stand_ins`` are kept."""
    model = regression.model
    count = len(stand_ins.theta)
    scales = dict(stand_ins.scales)
    for name, prior in model.hyperpriors.items():
        if prior.proper:
            scales[name] = prior.rvs(count, rng) * (scales[NOISE_SD] if name in model.per_noise else 1.0)
    for run in model.shared:
        scales |= zip(run.names, run.rvs(scales[run.names[0]], rng).T, strict=True)
    for grouping in model.groupings:
        for terms in grouping.sets:
            names = grouping.correlation_names(terms)
            if names and isinstance(lkj := model.scales[names[0]], groups.LKJ):
                scales |= zip(names, lkj.rvs(count, len(terms), rng).T, strict=True)

    u = model.absolute_scales(scales)
    for block in model.blocks:
        places = model.places(block)
        u[:, places] *= block.prior_at(scales).standard_draws((count, int(places.sum())), rng)
    theta = stand_ins.theta.copy() if model.added_trials else regression.with_units(stand_ins.theta, u)
    effects = tuple(groups.draws(grouping, scales, len(grouping.levels), rng) for grouping in model.groupings)
    if model.intercept_prior is not None:
        intercept = rng.normal(*model.intercept_prior, count)
        theta[:, 0] = intercept + regression.weights(theta) @ regression.data.mean[:-1]
    return Draws(theta, scales, effects)
