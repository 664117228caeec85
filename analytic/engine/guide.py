"""Roughly where the posterior of σ and one block's scale lies. Samplers start from this, and no result rests on it."""

import numpy as np

from ..arrays import Array
from ..regression import Regression
from . import grid
from .collapsed import Collapsed
from .modes import Mode
from .space import Space

_DISPERSION = 2.0
"""Starting points are this many times as dispersed as the posterior, so that R-hat can see a chain that sticks."""


class Guide:
    """Unless it is given ``modes``, it looks at the Gaussian prior with the same variance, which is cheap to search."""

    def __init__(self, regression: Regression, modes: list[Mode] | None = None) -> None:
        self.regression = regression
        self._gaussian = Collapsed(regression, Space(regression, keep_noise=True))
        self.modes = modes or self._gaussian.modes
        self.centre = self._scales(self.modes[0].point)
        """Every scale, at the main mode."""

    def ratio_quantile(self, level: float) -> float:
        """Of t/σ. On wide data its upper tail can be far longer than the width of its mode suggests."""
        found = grid.integrate(self._gaussian.integrand, self._gaussian.modes, grid.THRIFTY._replace(stride=4))
        logs = self._gaussian.space.logs(found.points)
        return float(np.exp(np.quantile(logs.absolute - logs.noise, level, weights=found.mass, method="inverted_cdf")))

    def start(self, rng: np.random.Generator) -> dict[str, float]:
        """Scales for a chain to start from, near a mode that is picked in proportion to its mass."""
        mode = max(self.modes, key=lambda mode: mode.log_mass + rng.gumbel())
        return self._scales(mode.point + _DISPERSION * mode.width * rng.standard_normal(len(mode.point)))

    def _scales(self, point: Array) -> dict[str, float]:
        return {name: float(values[0]) for name, values in self._gaussian.space.scales(point[None]).items()}
