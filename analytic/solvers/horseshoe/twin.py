"""The horseshoe's twin: importance sampling of all its scales.

σ and the global scale come from a product of t's, and then the local variances in sequence. Pilot rounds adapt the
first, and learn the stand-ins for the second. Those are the weights' posterior mean squares, which are generous, so a
weight that is large in any mode gets its chance. Each particle gives two draws of u, on opposite sides of its mean.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...arrays import EPSILON, TINY, Array, one_thread, sum_of_squares
from ...conjugate import Dense, GaussianPrior
from ...engine import sobol
from ...engine.collapsed import Collapsed
from ...engine.sobol import REPLICATES, TRUST, Proposal, Sample
from ...engine.space import Space
from ...engine.weighted import Weighted
from ...model import NOISE_SD, PRIOR_SCALE, Model
from ...priors.horseshoe import Horseshoe
from ...regression import Draws, Regression
from .sequential import local_variances

MOST_COLUMNS = 64
_PILOTS = (512, 512, 1024)
_WORK = 2**20
_POINTS = (2**10, 2**12)
"""Each replicate has a power of two of particles, between those limits, for about so many variances in all."""
_BLOCK = 256
"""Particles with much the same global scale share their stand-ins."""
_BANDWIDTH = 0.6
"""In the log of that scale, for the stand-ins' local average."""


def obstacle(model: Model) -> str | None:
    width = len(model.block.names)
    return f"beyond {MOST_COLUMNS} columns, and there are {width:,}" if width > MOST_COLUMNS else None


class _Pilot(NamedTuple):
    log_ratio: Array
    mass: Array
    squares: Array
    """Of u/σ."""

    def stand_ins(self, log_ratio: float) -> Array:
        nearness = np.exp(-(((self.log_ratio - log_ratio) / _BANDWIDTH) ** 2) / 2) + 1 / TRUST
        return np.asarray(np.average(self.squares, axis=0, weights=self.mass * nearness))


class _Particles(NamedTuple):
    points: Array
    log_weight: Array
    mean: Array
    deviation: Array
    """Of u: its mean given the particle's scales, and a draw about that, over σ."""
    rounding: Array


class _Sampler:
    def __init__(self, regression: Regression) -> None:
        prior = regression.model.block.prior
        assert isinstance(prior, Horseshoe)
        self.space = Space(regression, keep_noise=True)
        self.gaussian = Collapsed(regression, self.space)
        self._spectrum = regression.spectrum
        self._gram = regression.spectrum.gram
        self._slab_precision = float(prior.given(1.0).slab_precision)
        self.width = len(regression.spectrum.basis)
        self.dimensions = len(self.space.names) + 2 * self.width

        mode = self.gaussian.modes[0]
        sds = np.where(np.array(self.space.names) == NOISE_SD, mode.width, 1.0)
        self._proposal = Proposal.of(mode.point, np.diag(sds**2))
        broad = (prior.standard_sd * self.space.ratios(mode.point[None])[PRIOR_SCALE]) ** 2
        self._pilot = _Pilot(np.zeros(1), np.ones(1), np.full((1, self.width), broad))

    def draw(self, levels: Array) -> _Particles:
        of_scales, of_variances, of_weights = np.hsplit(levels, len(self.space.names) + np.array([0, self.width]))
        points = self._proposal.points(of_scales)
        by_ratio = np.argsort(self.space.ratios(points)[PRIOR_SCALE], kind="stable")
        parts = [self._given(points[own], of_variances[own], of_weights[own]) for own in by_ratio.reshape(-1, _BLOCK)]
        particles = _Particles(*(np.concatenate(values)[by_ratio.argsort()] for values in zip(*parts, strict=True)))
        log_weight = particles.log_weight + self.space.log_prior(points) - self._proposal.log_density(points)
        return particles._replace(log_weight=np.where(np.isfinite(log_weight), log_weight, -np.inf))

    def _given(self, points: Array, of_variances: Array, of_weights: Array) -> _Particles:
        """A particle for each of these scales, with the largest weights drawn first."""
        log_noise, ratio = self.space.log_noise(points), self.space.ratios(points)[PRIOR_SCALE]
        order = np.argsort(-self._pilot.mass @ self._pilot.squares * self._gram.diagonal()[:-1], kind="stable")
        gram = self._gram[np.ix_([*order, -1], [*order, -1])]
        stand_ins = self._pilot.stand_ins(math.log(np.median(ratio)))[order]
        drawn = local_variances(gram, stand_ins, np.exp(log_noise), ratio, self._slab_precision, of_variances)
        variances = drawn.variances[:, order.argsort()]

        exact = Dense(np.tile(self._gram, (len(points), 1, 1)), GaussianPrior.independent(np.sqrt(variances)))
        mean = exact.draw()
        # The squares come from the residuals themselves. As a difference, a close fit would lose them to rounding.
        residuals = self._spectrum.signal - mean @ self._spectrum.design.T
        squares = sum_of_squares(residuals) + (mean**2 / variances).sum(axis=1)
        log_likelihood = self.gaussian.noise.log_factor(squares, log_noise) - exact.log_volume
        rounding = exact.lost_precision()[:, :-1].sum(axis=1) + EPSILON * np.abs(log_likelihood)
        return _Particles(points, log_likelihood + drawn.log_weight, mean, exact.spread(ndtri(of_weights)), rounding)

    def adapt(self, pilot: _Particles) -> None:
        mass = sobol.flattened(pilot.log_weight)
        used = mass > 0
        points, mass = pilot.points[used], mass[used]
        squares = (pilot.mean[used] / np.exp(self.space.log_noise(points))[:, None]) ** 2 + pilot.deviation[used] ** 2
        self._pilot = _Pilot(np.log(self.space.ratios(points)[PRIOR_SCALE]), mass, squares + TINY)
        self._proposal = self._proposal.moved_toward(points, mass)


def solve(regression: Regression) -> Weighted:
    with one_thread(), np.errstate(all="ignore"):  # Far out in a tail, a scale overflows.
        sampler = _Sampler(regression)
        for size in _PILOTS:
            sampler.adapt(sampler.draw(sobol.uniforms(size, sampler.dimensions, replicates=1)))
        each = int(np.clip(2 ** math.floor(math.log2(_WORK / (REPLICATES * sampler.width))), *_POINTS))
        levels = sobol.uniforms(REPLICATES * each, sampler.dimensions + regression.flat_count)
        particles = sampler.draw(levels[:, : sampler.dimensions])

        point = np.repeat(np.arange(len(levels)), 2)
        scales = sampler.space.scales(particles.points[point])
        mean = np.pad(particles.mean, ((0, 0), (regression.flat_count, 0)))[point]
        errors = np.hstack([ndtri(levels[:, sampler.dimensions :]), particles.deviation])[point]
        sides = np.tile([1.0, -1.0], len(levels))
        draws = Draws(regression.theta_of(mean + (sides * scales[NOISE_SD])[:, None] * errors), scales)

    sample = Sample(particles.log_weight[point])
    return Weighted(
        regression,
        draws,
        sample,
        "sequential importance sampling",
        log_evidence=sampler.gaussian.noise.log_baseline + sample.log_total,
        further_error=float(sample.mass @ particles.rounding[point[sample.kept]]),
        draws_per_point=2,
    )
