"""The posterior of a multilevel model's scales, with all its coefficients integrated out.

    log p(y | scales) = constant − dof·log σ − log_volume − r² / 2σ²

A point holds log σ, the log of each other scale over σ, and the artanh of each partial correlation. Where the noise's
prior is conjugate and every other prior is relative to it, σ is integrated out too, and σ² = r² / χ²(dof).
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Scales, sum_of_squares
from ...model import NOISE_SD, PRIOR_SCALE
from ...priors.groups import LKJ, correlations
from ...priors.scales import EVIDENCE, Conjugate
from ...regression import Regression
from .conditional import Given, conditionals

FARTHEST = 30.0
"""From the typical value of a log scale. Beyond it the density is taken as 0."""
FARTHEST_CORRELATION = 9.0
"""The same for a partial correlation's artanh: within 3e-8 of 1, beyond which its matrix is singular to rounding."""


class Evaluated(NamedTuple):
    log_density: Array
    noise: Array
    """σ; or, where that is integrated out, the scale of the Student-t that takes the Gaussian's place."""
    rounding: Array
    """Roughly how far rounding can have moved the coefficients' posterior, in its own sds."""


class Space:
    def __init__(self, regression: Regression) -> None:
        model = regression.model
        self.regression = regression
        free = [name for name in model.scales if name not in model.fixed]
        all_relative = all(
            self._is_relative(name) for name in model.scales if name not in (NOISE_SD, *model.correlations)
        )
        self.conjugate = model.noise if isinstance(model.noise, Conjugate) and all_relative else None
        self.df = regression.spectrum.dof + self.conjugate.pseudo_data[0] if self.conjugate else math.inf
        if self.conjugate:
            free.remove(NOISE_SD)
        # The scales that the groups' elimination does not depend on come last, where a grid runs fastest.
        of_groups = [name for grouping in model.groupings for name in grouping.scale_names]
        dear = of_groups if set(of_groups) <= set(free) else [NOISE_SD, *of_groups]
        self.names: list[str] = sorted(free, key=lambda name: name not in dear)

        spectrum = regression.spectrum
        squares = spectrum.residual + float(sum_of_squares(spectrum.signal))
        self.typical_noise = model.fixed.get(NOISE_SD, math.sqrt(squares / max(spectrum.dof, 1.0)) or 1.0)
        self.typical = np.array([self._typical(name) for name in self.names])
        self.reach = np.array([FARTHEST_CORRELATION if n in model.correlations else FARTHEST for n in self.names])

    def _is_relative(self, name: str) -> bool:
        """Whether its prior, or its fixed value, is that of its ratio to σ."""
        model = self.regression.model
        return model.block.relative if name == PRIOR_SCALE else name in model.per_noise

    def is_own_ratio(self, name: str) -> bool:
        """Whether it stays as it is when y changes its units."""
        return name in self.regression.model.correlations or (name == PRIOR_SCALE and self._is_relative(name))

    def _typical(self, name: str) -> float:
        model, spectrum = self.regression.model, self.regression.spectrum
        if name in model.correlations:
            return 0.0
        if name == NOISE_SD:
            return math.log(self.typical_noise)
        if name == PRIOR_SCALE:
            signal = float(sum_of_squares(spectrum.basis[model.places(model.block)] * spectrum.singular).sum())
            return -math.log(signal / self.regression.data.count or 1.0) / 2
        return math.log(model.typical_ratios[name])

    def _correlated_sets(self, points: Array) -> Iterator[tuple[Sequence[str], int, Array]]:
        """For each set of terms whose correlations are free: their names, its size, and their coordinates."""
        for grouping in self.regression.model.groupings:
            for terms in grouping.sets:
                names = grouping.correlation_names(terms)
                if names and names[0] in self.names:
                    yield names, len(terms), points[:, [self.names.index(name) for name in names]]

    def noise_sd(self, points: Array) -> Array:
        """It is 1 where σ is integrated out, since then only ratios matter."""
        if NOISE_SD in self.names:
            return np.asarray(np.exp(points[:, self.names.index(NOISE_SD)]))
        return np.full(len(points), 1.0 if self.conjugate else self.typical_noise)

    def ratios(self, points: Array) -> dict[str, Array]:
        """Every scale as it would be at σ = 1."""
        model = self.regression.model
        noise_sd = self.noise_sd(points)
        ratios = {name: np.exp(x) for name, x in zip(self.names, points.T, strict=True)}
        for name, value in model.fixed.items():
            ratios[name] = np.full(len(points), value) if self.is_own_ratio(name) else value / noise_sd
        if NOISE_SD in model.hyperpriors:  # An "evidence" value must stay fixed while σ is integrated over.
            for name in self.names:
                if model.scales[name] == EVIDENCE and not self.is_own_ratio(name):
                    ratios[name] = ratios[name] * self.typical_noise / noise_sd
        for names, size, x in self._correlated_sets(points):
            ratios |= dict(zip(names, correlations(np.tanh(x), size).T, strict=True))
        return ratios | {NOISE_SD: np.ones(len(points))}

    def scales(self, ratios: Scales, noise_sd: Array) -> dict[str, Array]:
        """The scales in the units that users see."""
        scales = {name: values if self.is_own_ratio(name) else values * noise_sd for name, values in ratios.items()}
        return scales | {name: np.full(len(noise_sd), value) for name, value in self.regression.model.fixed.items()}

    def ratios_of(self, scales: Scales) -> dict[str, Array]:
        """The inverse of ``scales``."""
        return {name: v if self.is_own_ratio(name) else v / scales[NOISE_SD] for name, v in scales.items()}

    def log_prior(self, points: Array) -> Array:
        """Of the points' coordinates. A scale that is set by ``"evidence"`` has none."""
        model = self.regression.model
        log_noise = np.log(self.noise_sd(points))
        logs = {
            name: x if name == NOISE_SD or self._is_relative(name) else x + log_noise
            for name, x in zip(self.names, points.T, strict=True)
            if name in model.hyperpriors
        }
        total = sum(model.log_hyperpriors(logs).values(), np.zeros(len(points)))
        for names, size, x in self._correlated_sets(points):
            if isinstance(prior := model.scales[names[0]], LKJ):
                total += prior.log_density(x, size)
        return total

    def evaluate(self, points: Array, local: Array | float | None = None) -> Evaluated:
        """Without ``local`` variances, the estimator's prior is taken as the Gaussian with the same sd."""
        regression = self.regression
        if local is None:
            local = regression.model.block.prior.standard_sd**2
        inside = (np.abs(points - self.typical) <= self.reach).all(axis=1)
        points = np.where(inside[:, None], points, self.typical)
        log_volume, squares, rounding = np.empty((3, len(points)))
        with np.errstate(all="ignore"):
            for part, conditional in conditionals(regression, Given(self.ratios(points), local)):
                log_volume[part] = conditional.log_volume
                squares[part] = conditional.squares
                rounding[part] = conditional.rounding
            noise, log_noise_part = self._noise_part(points, squares)
            log_density = regression.spectrum.log_constant - log_volume + log_noise_part + self.log_prior(points)
        return Evaluated(np.where(inside & ~np.isnan(log_density), log_density, -np.inf), noise, rounding)

    def _noise_part(self, points: Array, squares: Array) -> tuple[Array, Array]:
        """σ or the Student-t's scale, and the log of σ^−dof·exp(−r²/2σ²), or of its integral over σ's prior."""
        if not self.conjugate:
            noise_sd = self.noise_sd(points)
            return noise_sd, -self.regression.spectrum.dof * np.log(noise_sd) - squares / (2 * noise_sd**2)
        squares = squares + self.conjugate.pseudo_data[1]
        constant = self.conjugate.log_constant + math.lgamma(self.df / 2) - math.log(2)
        return np.sqrt(squares / self.df), constant - self.df / 2 * np.log(squares / 2)

    def log_density(self, points: Array) -> Array:
        return self.evaluate(points).log_density

    def draw_noise(self, noise: Array, rng: np.random.Generator) -> Array:
        """σ, from what ``evaluate`` gave."""
        return np.asarray(noise * np.sqrt(self.df / rng.chisquare(self.df, len(noise)))) if self.conjugate else noise
