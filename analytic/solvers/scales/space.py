"""The plane, line or point of the scales that are integrated over."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array, blocks, log_sum_exp, sum_of_squares
from ...existence import SIZES, LogScales, finite_moments
from ...model import NOISE_SD, PRIOR_SCALE
from ...regression import Regression
from .quadrature import THOROUGH, Effort, Grid, LogFunction, Mode, climb, evaluate, integrate, scan
from .tabulated import Tabulated

Likelihood = Callable[[Array, Array], Array]
"""log p(y | t, σ) from log t and log σ, with all coefficients integrated out."""


def log_landmarks(regression: Regression) -> tuple[list[float], list[float]]:
    """Values of log σ and of log t at which the likelihood or a prior changes its behaviour."""
    spectrum, prior = regression.spectrum, regression.model
    dof, signal = max(spectrum.dof, 1.0), float(sum_of_squares(spectrum.signal))
    noise = [math.sqrt((spectrum.residual + signal) / dof), math.sqrt(spectrum.residual / dof)]
    if NOISE_SD in prior.fixed:
        noise = [prior.fixed[NOISE_SD]]
    elif NOISE_SD in prior.hyperpriors:
        noise.append(max(prior.hyperpriors[NOISE_SD].typical or 0.0, noise[1]))
    noise = [value for value in noise if value > 0] or [1.0]
    scale = [value / s for value in (*noise, math.sqrt(signal)) for s in spectrum.singular[[0, -1][: spectrum.rank]]]
    if PRIOR_SCALE in prior.hyperpriors:
        typical = prior.hyperpriors[PRIOR_SCALE].typical or 0.0
        scale += [prior.block.absolute_scale({NOISE_SD: value, PRIOR_SCALE: typical}) for value in noise]
    return [math.log(value) for value in noise], [math.log(value) for value in scale if value > 0] or [0.0]


@dataclass(frozen=True, eq=False)
class ScaleSpace:
    """A point holds the log of each scale that has a prior, the noise's first.

    The data pin down t and σ almost separately, so with both unknown the second axis is log t,
    unless the prior on t/σ is tighter than the data.
    """

    regression: Regression
    without_noise: bool = False
    """Hold σ at 1, for a likelihood of t/σ from which σ has been integrated out."""

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.regression.model.hyperpriors if not (self.without_noise and name == NOISE_SD)]

    @cached_property
    def sheared(self) -> bool:
        prior = self.regression.model
        if len(self.names) < 2 or not prior.block.relative:
            return False
        return prior.hyperpriors[PRIOR_SCALE].log_width ** 2 * 2 * self.regression.spectrum.rank > 1

    @cached_property
    def moments(self) -> dict[str, int]:
        return finite_moments(self.regression)

    def logs(self, points: Array) -> LogScales:
        prior = self.regression.model
        logs = dict(zip(self.names, points.T, strict=True))
        fixed = prior.fixed | ({NOISE_SD: 1.0} if self.without_noise else {})
        logs |= {name: np.full(len(points), math.log(value)) for name, value in fixed.items()}
        scale = logs[PRIOR_SCALE] - self.sheared * logs[NOISE_SD]
        return LogScales(logs[NOISE_SD], scale, scale + prior.block.relative * logs[NOISE_SD])

    def points(self, log_scale: Array, log_noise: Array) -> Array:
        """The inverse of ``logs``, from log t and log σ."""
        second = log_scale - (self.regression.model.block.relative and not self.sheared) * log_noise
        return np.column_stack([log_noise if name == NOISE_SD else second for name in self.names])

    def log_posterior(self, likelihood: Likelihood) -> LogFunction:
        def function(points: Array) -> Array:
            logs = self.logs(points)
            values = likelihood(logs.absolute, logs.noise)
            for name in self.names:
                values = values + self.regression.model.hyperpriors[name].log_density(SIZES[name](logs))
            return values

        return function

    def modes(self, likelihood: Likelihood) -> list[Mode]:
        """Search the whole space. The likelihood must be cheap."""
        if not self.names:
            return []
        noise, scale = log_landmarks(self.regression)
        if self.regression.model.block.relative and not self.sheared:
            scale = [min(scale) - max(noise), max(scale) - min(noise)]
        marks = {NOISE_SD: noise, PRIOR_SCALE: scale}
        box = [(min(marks[name]) - 5, max(marks[name]) + 5) for name in self.names]
        function = self.log_posterior(likelihood)
        return [climb(function, start) for start in scan(function, box)]

    def grid(
        self, likelihood: Likelihood, modes: list[Mode], effort: Effort, log_noise: LogFunction | None = None
    ) -> Grid:
        """A grid that is right for the total and for every moment that exists.

        A space without a noise axis needs ``log_noise``, the log size of σ at each point.
        """
        kinds = [(SIZES[kind], order) for kind, order in self.moments.items() if order]

        def moments(points: Array) -> Array:
            logs = self.logs(points)
            if log_noise:
                noise = log_noise(points)
                logs = LogScales(noise, logs.scale, logs.absolute + noise)
            return np.column_stack([order * size(logs) for size, order in kinds] or [np.zeros(len(points))])

        return integrate(self.log_posterior(likelihood), modes, effort, moments)

    def marginal(self, name: str, function: LogFunction, grid: Grid, effort: Effort = THOROUGH) -> Tabulated:
        """The posterior of one scale, from the log posterior ``function`` and its grid."""
        values = np.exp(SIZES[name](self.logs(grid.points)))
        mean = float(grid.mass @ values) if self.moments[name] else math.inf
        variance = float(grid.mass @ (values - mean) ** 2) if self.moments[name] == 2 else math.inf
        if len(self.names) == 2:
            function = self._across(name, function, grid)
        starts = SIZES[name](self.logs(np.array([mode.point for mode in grid.modes])))
        modes = [climb(function, x[None], mode.width.max()) for x, mode in zip(starts, grid.modes, strict=True)]
        return Tabulated.of(function, integrate(function, modes, effort), mean, variance)

    def _across(self, name: str, function: LogFunction, grid: Grid) -> LogFunction:
        """Integrate along the line on which the named scale is constant, by Gauss–Legendre between nodes."""
        noise_ticks, scale_ticks = (
            axis.position(np.linspace(i.min() - 1, i.max() + 1, min(np.ptp(i) + 3, 80)))
            for axis, i in zip(grid.axes, grid.index.T, strict=True)
        )
        abscissae, weights = np.polynomial.legendre.leggauss(3)

        def along(x: Array) -> Array:
            ticks = np.tile(scale_ticks if name == NOISE_SD else noise_ticks, (len(x), 1))
            if name == PRIOR_SCALE and self.sheared:
                ticks = np.sort(np.hstack([ticks, np.clip(scale_ticks - x, ticks[0, 0], ticks[0, -1])]))
            half = np.diff(ticks)[..., None] / 2
            free = (ticks[:, :-1, None] + half * (1 + abscissae)).reshape(len(x), -1)
            pair = (x, free) if name == NOISE_SD else (free, x + self.sheared * free)
            values = evaluate(function, np.stack(np.broadcast_arrays(*pair), axis=-1).reshape(-1, 2))
            return log_sum_exp(values.reshape(free.shape) + np.log(half * weights).reshape(free.shape))

        return lambda x: np.concatenate([along(x[part]) for part in blocks(len(x), 4096)])
