"""The plane, line or point of the scales that are integrated over.

Three scales are in play: the noise sd σ, the prior's scale as users see it, and t, which multiplies the prior's
standard density. Where the prior is relative, t = scale × σ. Otherwise t is the scale.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array, blocks, log_sum_exp, weighted_mean
from ...existence import SIZES, LogScales, finite_moments
from ...model import NOISE_SD, PRIOR_SCALE
from ...regression import Regression
from .landmarks import search_box
from .modes import LogFunction, Mode, climb, evaluate, scan
from .quadrature import THOROUGH, Axis, Effort, Grid, integrate
from .tabulated import Tabulated

Likelihood = Callable[[Array, Array], Array]
"""log p(y | t, σ), up to a constant, from log t and log σ. All the coefficients are integrated out."""

_SEARCH_MARGIN = 5.0
"""Log units beyond the landmarks. A climb from the edge finds a mode that lies further out."""
_MOST_TICKS = 80
"""Of the other axis, when it is integrated out. Gauss–Legendre is so much finer a rule that it needs no more."""
_ABSCISSAE, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_LINE_CELLS = 4096
"""The temporary numbers that one line integral needs."""


@dataclass(frozen=True, eq=False)
class ScaleSpace:
    """A point holds the log of each scale that has a prior, the noise's first."""

    regression: Regression
    without_noise: bool = False
    """Hold σ at 1, for a likelihood of t/σ from which σ has been integrated out."""

    @cached_property
    def names(self) -> list[str]:
        learned = list(self.regression.model.hyperpriors)
        return [name for name in learned if name != NOISE_SD] if self.without_noise else learned

    @cached_property
    def sheared(self) -> bool:
        """Whether the second axis is log t, in place of the log of a relative scale.

        A grid is most efficient along axes that are independent. The data pin down t and σ almost separately, giving
        log t a variance of about 1 / (2 × rank). So those are the axes, unless the prior pins down t/σ more tightly.
        """
        model = self.regression.model
        if len(self.names) < 2 or not model.block.relative:
            return False
        prior_precision = model.hyperpriors[PRIOR_SCALE].log_width ** -2
        return 2 * self.regression.spectrum.rank > prior_precision

    @cached_property
    def moments(self) -> dict[str, int]:
        return finite_moments(self.regression)

    def logs(self, points: Array) -> LogScales:
        noise = np.zeros(len(points)) if self.without_noise else self._coordinate(NOISE_SD, points)
        second = self._coordinate(PRIOR_SCALE, points)
        if self.sheared:
            return LogScales(noise, scale=second - noise, absolute=second)
        if self.regression.model.block.relative:
            return LogScales(noise, scale=second, absolute=second + noise)
        return LogScales(noise, scale=second, absolute=second)

    def _coordinate(self, name: str, points: Array) -> Array:
        if name in self.names:
            return points[:, self.names.index(name)]
        return np.full(len(points), math.log(self.regression.model.fixed[name]))

    def points(self, log_scale: Array, log_noise: Array) -> Array:
        """The inverse of ``logs``, from log t and log σ."""
        coordinates = {NOISE_SD: log_noise, PRIOR_SCALE: log_scale}
        if self.regression.model.block.relative and not self.sheared:
            coordinates[PRIOR_SCALE] = log_scale - log_noise
        return np.column_stack([coordinates[name] for name in self.names])

    def log_posterior(self, likelihood: Likelihood) -> LogFunction:
        """log p(y | scales) + log p(scales), as a function of points."""
        hyperpriors = self.regression.model.hyperpriors

        def function(points: Array) -> Array:
            logs = self.logs(points)
            log_prior = sum(hyperpriors[name].log_density(SIZES[name](logs)) for name in self.names)
            return likelihood(logs.absolute, logs.noise) + log_prior

        return function

    def modes(self, likelihood: Likelihood) -> list[Mode]:
        """Search the whole space. The likelihood must be cheap."""
        if not self.names:
            return []
        function = self.log_posterior(likelihood)
        box = search_box(self.regression, self.names, _SEARCH_MARGIN, sheared=self.sheared)
        return [climb(function, start) for start in scan(function, box)]

    def grid(
        self, likelihood: Likelihood, modes: list[Mode], effort: Effort, log_noise: LogFunction | None = None
    ) -> Grid:
        """A grid that is right for the total and for every moment that exists.

        A space without a noise axis needs ``log_noise``, the log size of σ at each point.
        """
        orders = {kind: order for kind, order in self.moments.items() if order > 0}

        def log_powers(points: Array) -> Array:
            logs = self.logs(points)
            if log_noise is not None:
                noise = log_noise(points)
                logs = LogScales(noise, logs.scale, logs.absolute + noise)
            return np.column_stack([order * SIZES[kind](logs) for kind, order in orders.items()])

        return integrate(self.log_posterior(likelihood), modes, effort, log_powers if orders else None)

    def marginal(self, name: str, function: LogFunction, grid: Grid, effort: Effort = THOROUGH) -> Tabulated:
        """The posterior of one scale, from the log posterior ``function`` and its grid."""
        values = np.exp(SIZES[name](self.logs(grid.points)))
        mean = math.inf
        variance = math.inf
        if self.moments[name] >= 1:
            mean = float(weighted_mean(grid.mass, values))
        if self.moments[name] >= 2:
            variance = float(grid.mass @ (values - mean) ** 2)

        log_marginal = self._other_integrated_out(name, function, grid) if len(self.names) == 2 else function
        modes = [climb(log_marginal, SIZES[name](self.logs(mode.point[None])), mode.width.max()) for mode in grid.modes]
        return Tabulated.of(log_marginal, integrate(log_marginal, modes, effort), mean, variance)

    def _other_integrated_out(self, name: str, function: LogFunction, grid: Grid) -> LogFunction:
        """At each x, integrate along the line on which the named scale's log is x, in panels between grid lines."""
        noise_ticks = _ticks(grid.axes[0], grid.index[:, 0])
        second_ticks = _ticks(grid.axes[1], grid.index[:, 1])

        def along(x: Array) -> Array:
            """x has shape (lines, 1), and the nodes (lines, nodes on each)."""
            if name == NOISE_SD:
                second, log_weights = _gauss_legendre(np.tile(second_ticks, (len(x), 1)))
                noise = np.broadcast_to(x, second.shape)
            elif self.sheared:  # The line log t = x + log σ is a diagonal, which crosses both sets of grid lines.
                crossings = np.clip(second_ticks - x, noise_ticks[0], noise_ticks[-1])
                noise, log_weights = _gauss_legendre(np.sort(np.hstack([np.tile(noise_ticks, (len(x), 1)), crossings])))
                second = x + noise
            else:
                noise, log_weights = _gauss_legendre(np.tile(noise_ticks, (len(x), 1)))
                second = np.broadcast_to(x, noise.shape)
            values = evaluate(function, np.column_stack([noise.ravel(), second.ravel()]))
            return log_sum_exp(values.reshape(log_weights.shape) + log_weights)

        return lambda x: np.concatenate([along(x[part]) for part in blocks(len(x), _LINE_CELLS)])


def _ticks(axis: Axis, index: Array) -> Array:
    """Positions that span these nodes, and one more on each side."""
    first = index.min() - 1
    last = index.max() + 1
    return axis.position(np.linspace(first, last, min(last - first + 1, _MOST_TICKS)))


def _gauss_legendre(ticks: Array) -> tuple[Array, Array]:
    """Nodes and log weights for integrating over the panels between each row's ticks."""
    half_widths = np.diff(ticks)[..., None] / 2
    nodes = ticks[:, :-1, None] + half_widths * (1 + _ABSCISSAE)
    with np.errstate(divide="ignore"):  # A panel can be empty.
        log_weights = np.log(half_widths * _WEIGHTS)
    return nodes.reshape(len(ticks), -1), log_weights.reshape(len(ticks), -1)
