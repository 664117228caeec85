"""The horseshoe's twin: importance sampling of all its scales.

σ and the global scale come from a product of t's, and then the local variances in sequence. Pilot rounds adapt the
first, and learn the stand-ins for the second. Those are the weights' posterior mean squares, which are generous, so a
weight that is large in any mode gets its chance. Each particle gives two draws of u, on opposite sides of its mean.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...arrays import TINY, Array, one_thread, sum_of_squares
from ...model import NOISE_SD, PRIOR_SCALE, Model
from ...priors.horseshoe import Horseshoe
from ...regression import Draws, Regression
from ..guide import Guide
from ..multilevel.sobol import Proposal, moments
from ..student.space import Space
from ..weighted import REPLICATES, WeightedPoints, flattened
from .drawn import SEED, uniforms
from .sequential import Particles, Sequence

MOST_COLUMNS = 64
_PILOTS = (512, 512, 1024)
_WORK = 2**20
_POINTS = (2**10, 2**12)
"""Each replicate has a power of two of particles, between those limits, for about so many variances in all."""
_BLOCK = 256
"""Particles with much the same global scale share their stand-ins."""
_BANDWIDTH = 0.6
"""In the log of that scale, for the stand-ins' local average."""
_TRUST = 10.0
"""In an adaptation, the earlier values count for this many points."""


def obstacle(model: Model) -> str | None:
    width = len(model.block.names)
    return f"beyond {MOST_COLUMNS} columns, and there are {width:,}" if width > MOST_COLUMNS else None


class _Pilot(NamedTuple):
    log_ratio: Array
    mass: Array
    squares: Array
    """Of u/σ."""

    def stand_ins(self, log_ratio: float) -> Array:
        nearness = np.exp(-(((self.log_ratio - log_ratio) / _BANDWIDTH) ** 2) / 2) + 1 / _TRUST
        return np.asarray(np.average(self.squares, axis=0, weights=self.mass * nearness))


class _Round(NamedTuple):
    points: Array
    log_ratio: Array
    particles: Particles


class _Sampler:
    def __init__(self, regression: Regression) -> None:
        model = regression.model
        assert isinstance(model.block.prior, Horseshoe)
        self.space = Space(model)
        self._block = model.block
        self._sequence = Sequence(regression.spectrum, model.block.prior)
        self._width = len(regression.spectrum.basis)
        self._lengths = np.sqrt(sum_of_squares(regression.spectrum.basis * regression.spectrum.singular))
        self.dimensions = len(self.space.names) + 2 * self._width

        guide = Guide(regression)
        scales = guide.centre
        logs = {NOISE_SD: math.log(scales[NOISE_SD]), PRIOR_SCALE: math.log(model.block.absolute_scale(scales))}
        sds = [guide.standardisation[name][1] if name == NOISE_SD else 1.0 for name in self.space.names]
        self._centre = np.array([logs[name] for name in self.space.names])
        self._covariance = np.diag(np.square(sds))
        broad = (model.block.prior.standard_sd * model.block.absolute_scale(scales) / scales[NOISE_SD]) ** 2
        self._pilot = _Pilot(np.zeros(1), np.ones(1), np.full((1, self._width), broad))

    def draw(self, levels: Array) -> _Round:
        of_scales, of_variances, of_weights = np.hsplit(levels, len(self._centre) + np.array([0, self._width]))
        proposal = Proposal.of(self._centre, self._covariance)
        points = proposal.points(of_scales)
        scales = self.space.scales(points)
        ratio = self._block.absolute_scale(scales) / scales[NOISE_SD]
        order = np.argsort(-self._pilot.mass @ self._pilot.squares * self._lengths**2, kind="stable")

        by_ratio = np.argsort(ratio, kind="stable")
        parts = []
        for own in by_ratio.reshape(-1, _BLOCK):
            stand_ins = self._pilot.stand_ins(math.log(ratio[own[_BLOCK // 2]]))
            given = scales[NOISE_SD][own], ratio[own], stand_ins, order
            parts.append(self._sequence.particles(*given, of_variances[own], ndtri(of_weights[own])))
        particles = Particles(*(np.concatenate(values)[by_ratio.argsort()] for values in zip(*parts, strict=True)))
        log_weight = particles.log_weight + self.space.log_prior(points) - proposal.log_density(points)
        log_weight[~np.isfinite(log_weight)] = -np.inf  # Far out in a tail, a scale overflows.
        return _Round(points, np.log(ratio), particles._replace(log_weight=log_weight))

    def adapt(self, pilot: _Round) -> None:
        log_weight, mean, deviation, _ = pilot.particles
        mass = flattened(log_weight)
        used = mass > 0
        squares = (mean**2 + deviation**2) / self.space.scales(pilot.points)[NOISE_SD][:, None] ** 2
        self._pilot = _Pilot(pilot.log_ratio[used], mass[used], squares[used] + TINY)
        effective = 1 / float(mass @ mass)
        self._centre, found = moments(pilot.points[used], np.log(mass[used]))
        self._covariance = (effective * found + _TRUST * self._covariance) / (effective + _TRUST)


class HorseshoePosterior(WeightedPoints):
    _draws_per_point = 2

    def __init__(self, regression: Regression) -> None:
        rng = np.random.default_rng(SEED)
        width = len(regression.spectrum.basis)
        count = int(np.clip(2 ** math.floor(math.log2(_WORK / (REPLICATES * width))), *_POINTS))
        with one_thread(), np.errstate(all="ignore"):
            sampler = _Sampler(regression)
            for size in _PILOTS:
                sampler.adapt(sampler.draw(uniforms(size, sampler.dimensions, rng)))
            levels = np.vstack(
                [uniforms(count, sampler.dimensions + regression.size - width, own) for own in rng.spawn(REPLICATES)]
            )
            points, _, particles = sampler.draw(levels[:, : sampler.dimensions])

        scales = {name: np.repeat(values, 2) for name, values in sampler.space.scales(points).items()}
        sides = np.tile([[1.0], [-1.0]], (len(points), 1))
        u = np.repeat(particles.mean, 2, axis=0) + sides * np.repeat(particles.deviation, 2, axis=0)
        flat = sides * scales[NOISE_SD][:, None] * np.repeat(ndtri(levels[:, sampler.dimensions :]), 2, axis=0)
        log_weight = np.repeat(particles.log_weight, 2)
        with np.errstate(all="ignore"):
            super().__init__(regression, Draws(regression.expand(u, flat), scales), log_weight)
        self.log_evidence = regression.spectrum.log_constant + self.log_mean_weight
        mass = flattened(particles.log_weight)
        self._rounding = float(mass[mass > 0] @ particles.rounding[mass > 0])

    @property
    def method(self) -> str:
        return "sequential importance sampling"
