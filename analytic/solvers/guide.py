"""Roughly where the posterior of the scales lies. Samplers start from this, and their results do not rest on it."""

from functools import cached_property, partial

import numpy as np

from ..arrays import Array
from ..existence import SIZES
from ..regression import Regression
from .laplace.approximate import may_have_two_modes, scale_modes
from .laplace.propagation import Propagation
from .scales.modes import Mode
from .scales.quadrature import THRIFTY
from .scales.space import ScaleSpace
from .spectral import conditional

_DISPERSION = 2.0
"""Starting points are this many times as dispersed as the posterior, so that R-hat can see a chain that sticks."""


class Guide:
    """It looks at the Gaussian prior with the same variance, which is cheap to search."""

    def __init__(self, regression: Regression) -> None:
        self._regression = regression
        self._space = ScaleSpace(regression)

    @cached_property
    def _modes(self) -> list[Mode]:
        if may_have_two_modes(self._regression):  # The Gaussian prior may then favour the wrong one.
            modes = scale_modes(self._regression, Propagation(self._regression))
        else:
            modes = self._space.modes(partial(conditional.log_likelihood, self._regression))
        return sorted(modes, key=lambda mode: -mode.log_mass) or [Mode(np.zeros(0), np.zeros(0), 0.0)]

    @property
    def centre(self) -> dict[str, float]:
        """Every scale, at the main mode."""
        return self._scales(self._modes[0].point)

    @property
    def peaks(self) -> list[dict[str, float]]:
        """The same at every mode."""
        return [self._scales(mode.point) for mode in self._modes]

    @cached_property
    def standardisation(self) -> dict[str, tuple[float, float]]:
        """The centre and width of each learned scale's log, at the main mode."""
        point, width, _ = self._modes[0]
        logs = self._space.logs(np.vstack([point, point + np.diag(width)]))
        moved = {name: SIZES[name](logs) for name in self._space.names}
        return {name: (float(x[0]), float(np.linalg.norm(x - x[0]))) for name, x in moved.items()}

    def ratio_quantile(self, level: float) -> float:
        """Of t/σ. On wide data its upper tail can be far longer than the width of its mode suggests."""
        likelihood = partial(conditional.log_likelihood, self._regression)
        grid = self._space.grid(likelihood, self._space.modes(likelihood), THRIFTY)
        logs = self._space.logs(grid.points)
        return float(np.exp(np.quantile(logs.absolute - logs.noise, level, weights=grid.mass, method="inverted_cdf")))

    def start(self, rng: np.random.Generator) -> dict[str, float]:
        """Scales for a chain to start from, near a mode that is picked in proportion to its mass."""
        mode = max(self._modes, key=lambda mode: mode.log_mass + rng.gumbel())
        return self._scales(mode.point + _DISPERSION * mode.width * rng.standard_normal(len(mode.point)))

    def _scales(self, point: Array) -> dict[str, float]:
        logs = self._space.logs(point[None])
        return {name: float(np.exp(SIZES[name](logs)[0])) for name in self._regression.model.scales}
