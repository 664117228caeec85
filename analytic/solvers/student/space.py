"""Unbounded coordinates for the scales of a model with Student-t noise.

A point holds the log of σ, of ν − 1 and of every other learned scale, and the artanh of each partial correlation. A
scale that is relative to the noise is taken times σ, since the data pin that product down apart from σ.
"""

import math

import numpy as np

from ...arrays import Array
from ...likelihoods.base import NOISE_DF
from ...likelihoods.student import LEAST_DF, OnePlusGamma
from ...model import NOISE_SD, PRIOR_SCALE, Model
from ...priors.groups import LKJ, correlations
from ...regression import repeated


class Space:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.names = model.sampled
        self.place = {name: k for k, name in enumerate(self.names)}
        self._fixed = model.fixed
        self._priors = model.hyperpriors
        self._relative = {*model.per_noise, *([PRIOR_SCALE] if model.block.relative else [])}.intersection(self.names)
        self._correlated = [
            (grouping.correlation_names(terms), len(terms))
            for grouping in model.groupings
            for terms in grouping.sets
            if len(terms) > 1
        ]

    def typical(self, noise_sd: float) -> Array:
        """A point to start from, with this σ unless it is known, and with ν = 2."""
        noise_sd = self._fixed.get(NOISE_SD, noise_sd)
        point = np.zeros(len(self.names))
        for name, prior in self._priors.items():
            if name == NOISE_SD:
                point[self.place[name]] = math.log(noise_sd)
            elif name != NOISE_DF:
                point[self.place[name]] = math.log((prior.typical or 1.0) * (noise_sd if name in self._relative else 1))
        return point

    def scales(self, points: Array) -> dict[str, Array]:
        """Every scale, in the units that users see."""
        scales = repeated(self._fixed, len(points))
        scales |= {name: np.exp(points[:, self.place[name]]) for name in self._priors}
        if NOISE_DF in self.place:
            scales[NOISE_DF] += LEAST_DF
        if PRIOR_SCALE in self._relative:
            scales[PRIOR_SCALE] /= scales[NOISE_SD]
        for names, size in self._correlated:
            scales |= zip(names, correlations(np.tanh(self._columns(points, names)), size).T, strict=True)
        return scales

    def log_prior(self, points: Array) -> Array:
        """The density of the points themselves."""
        log_noise = points[:, self.place[NOISE_SD]] if NOISE_SD in self.place else math.log(self._fixed[NOISE_SD])
        total = np.zeros(len(points))
        logs = {}
        for name, prior in self._priors.items():
            x = points[:, self.place[name]]
            if isinstance(prior, OnePlusGamma):
                total += prior.log_density_of_excess(x)
            else:
                logs[name] = x - log_noise if name in self._relative else x
        total += sum(self.model.log_hyperpriors(logs).values())
        for names, size in self._correlated:
            lkj = self.model.scales[names[0]]
            assert isinstance(lkj, LKJ)
            total += lkj.log_density(self._columns(points, names), size)
        return total

    def _columns(self, points: Array, names: list[str]) -> Array:
        return points[:, [self.place[name] for name in names]]
