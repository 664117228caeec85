"""Whether the posterior and its moments exist, decided from the tails and not from a grid.

Far out, the log posterior of (log prior_scale, log noise_sd) is piecewise linear, with creases only
along the axes and the diagonals. An integral is finite if the integrand falls along those eight rays.
The slopes are the same for Gaussian and Laplace weights.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .errors import ImproperPosteriorError
from .model import NOISE_SD, PRIOR_SCALE, Scale
from .priors.scales import ScalePrior
from .regression import Regression


class LogScales(NamedTuple):
    """The logs of the noise sd, of the scale that users see, and of t, the scale in the prior's units."""

    noise: Any
    scale: Any
    absolute: Any


UNSEEN, SEEN = "unseen", "seen"

SIZES: dict[str, Callable[[LogScales], Any]] = {
    NOISE_SD: lambda logs: logs.noise,
    PRIOR_SCALE: lambda logs: logs.scale,
    UNSEEN: lambda logs: logs.absolute,
    SEEN: lambda logs: -np.logaddexp(-2 * logs.absolute, -2 * logs.noise) / 2,
}
"""The log size of each kind of quantity. Weights spread differently in directions the data have seen."""


def _slopes(regression: Regression) -> Iterator[tuple[LogScales, float]]:
    prior, spectrum = regression.model, regression.spectrum

    def directions(scale: Scale) -> tuple[int, ...]:
        return (0, -1, 1) if isinstance(scale, ScalePrior) else (0,)

    def fall(scale: Scale, direction: int) -> float:
        return scale.decay[direction > 0] if direction and isinstance(scale, ScalePrior) else 0.0

    for noise, scale in product(directions(prior.noise), directions(prior.scales[PRIOR_SCALE])):
        if noise or scale:
            ray = LogScales(noise, scale, scale + prior.block.relative * noise)
            widest = max(ray.absolute, noise)
            slope = -(spectrum.dof - spectrum.rank) * noise - spectrum.rank * widest
            if (noise < 0 and spectrum.residual > 0) or (widest < 0 and spectrum.signal.any()):
                slope = -math.inf
            yield ray, slope - fall(prior.noise, noise) - fall(prior.scales[PRIOR_SCALE], scale)


def finite_moments(regression: Regression) -> dict[str, int]:
    """How many of the first two moments exist, for each kind of quantity in ``SIZES``, and for every other scale."""
    model = regression.model
    if model.multilevel:  # Such a model is refused unless all exist, but for those of the weights' own scale.
        orders = dict.fromkeys([*SIZES, *model.scales], 2)
        if PRIOR_SCALE in model.hyperpriors:
            decay = model.hyperpriors[PRIOR_SCALE].decay[1] + min(model.block.columns.sum(), regression.spectrum.rank)
            orders[PRIOR_SCALE] = int(decay > 1) + int(decay > 2)
        return orders
    slopes = [(ray, slope) for ray, slope in _slopes(regression) if slope > -math.inf]
    return {
        kind: sum(all(slope + power * size(ray) < -1e-9 for ray, slope in slopes) for power in (1, 2))
        for kind, size in (SIZES | {SEEN: lambda ray: min(ray.absolute, ray.noise)}).items()
    }


def noise_collapses(regression: Regression) -> bool:
    """Whether an exact fit drives the noise sd to zero."""
    return any(ray.noise < 0 and slope >= -1e-9 for ray, slope in _slopes(regression))


def require_proper(regression: Regression) -> None:
    count, prior = regression.data.count, regression.model
    rows = f"{count:g} sample{'s' * (count != 1)}"
    for ray, slope in _slopes(regression):
        if slope < -1e-9:
            continue
        if ray.noise > 0 or (ray.noise and regression.spectrum.dof <= 0):
            cause = (
                f"{rows} cannot bound the noise beside {len(regression.spectrum.flat_factor)} flat "
                "coefficient(s). Add rows (sample weights are counts), or pass noise= a known sd or a "
                "proper prior such as HalfNormal"
            )
        elif ray.noise < 0:
            cause = (
                f"the columns fit y exactly, so under noise={prior.noise!r} the noise sd collapses to 0. "
                "Leave noise at its default, or pass a known sd, LogNormal or InverseGamma"
            )
        else:
            cause = (
                f"columns of rank {regression.spectrum.rank} cannot bound the prior's scale under "
                f"{prior.scales[PRIOR_SCALE]!r}. Use a proper scale prior such as LogNormal or HalfNormal"
            )
        raise ImproperPosteriorError(f"The posterior is improper: {cause}.")
