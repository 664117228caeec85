"""The coordinates that the fast samplers move in, where the posterior is close to a standard normal."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..analytic import gaussian
from ..analytic.arrays import Array
from ..analytic.laplace.approximate import may_have_two_modes, scale_modes
from ..analytic.laplace.propagation import Propagation
from ..analytic.problem import Draws, Problem
from ..analytic.quadrature import Mode
from ..analytic.scale_space import ScaleSpace
from ..analytic.tails import SIZES, LogScales
from ..analytic.whitening import Whitening


@dataclass(frozen=True, eq=False)
class Coordinates:
    """``z`` for the coefficients (see ``Whitening``), and ``<name>_z`` for each learned scale's log."""

    problem: Problem

    @cached_property
    def _space(self) -> ScaleSpace:
        return ScaleSpace(self.problem)

    @cached_property
    def _modes(self) -> list[Mode]:
        if may_have_two_modes(self.problem):  # The Gaussian twin may then favour the wrong one.
            modes = scale_modes(self.problem, Propagation(self.problem.reduction))
        else:
            modes = self._space.modes(partial(gaussian.log_likelihood, self.problem))
        return sorted(modes, key=lambda mode: -mode.log_mass) or [Mode(np.zeros(0), np.zeros(0), 0.0)]

    @cached_property
    def standardisation(self) -> dict[str, tuple[float, float]]:
        """The centre and width of each learned scale's log, at the twin's main mode."""
        point, width, _ = self._modes[0]
        logs = self._space.logs(np.vstack([point, point + np.diag(width)]))
        moved = {name: SIZES[name](logs) for name in self._space.names}
        return {name: (float(x[0]), float(np.linalg.norm(x - x[0]))) for name, x in moved.items()}

    def start(self, rng: np.random.Generator) -> LogScales:
        """Scales for a chain to start from, twice as dispersed as the twin's posterior."""
        mode = max(self._modes, key=lambda mode: mode.log_mass + rng.gumbel())
        point = mode.point + 2 * mode.width * rng.standard_normal(len(mode.point))
        return self._logs(point)

    @property
    def centre(self) -> LogScales:
        return self._logs(self._modes[0].point)

    def _logs(self, point: Array) -> LogScales:
        return LogScales(*(float(values[0]) for values in self._space.logs(point[None])))

    def points(self, draws: Draws) -> dict[str, Array]:
        """The values of the summarised model's free variables, one draw per row."""
        values = {"z": Whitening(self.problem, draws.noise_sd, draws.prior_scale).z(draws.theta)}
        for name, (centre, width) in self.standardisation.items():
            values[f"{name}_z"] = (np.log(draws.scales[name]) - centre) / width
        return values

    def draws(self, points: dict[str, Array]) -> Draws:
        """The inverse of ``points``."""
        scales = {name: np.full(len(points["z"]), value) for name, value in self.problem.prior.fixed.items()}
        for name, (centre, width) in self.standardisation.items():
            scales[name] = np.exp(centre + width * points[f"{name}_z"])
        return Draws(Whitening(self.problem, **scales).theta(points["z"]), **scales)


def log_jacobian(problem: Problem, draws: Draws, *, whitened: bool) -> Array:
    """What a sampler's change of variables adds to the log density, up to a constant."""
    total = sum((np.log(draws.scales[name]) for name in problem.prior.hyperpriors), np.zeros(len(draws.theta)))
    return total + Whitening(problem, draws.noise_sd, draws.prior_scale).log_jacobian if whitened else total
