"""Whether the posterior and its moments exist, decided from the tails and not from a grid.

Far out, the log posterior of (log prior_scale, log noise_sd) is piecewise linear, with creases only
along the axes and the diagonals. An integral is finite if the integrand falls along those eight rays.
The slopes are the same for Gaussian and Laplace weights.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .arrays import Array, sum_of_squares
from .errors import ImproperPosteriorError, samples
from .model import NOISE_SD, PRIOR_SCALE, Scale
from .priors.scales import ScalePrior
from .regression import Regression
from .spectrum import Spectrum


class LogScales(NamedTuple):
    """The logs of the noise sd, of the scale that users see, and of t, the scale in the prior's units."""

    noise: Any
    scale: Any
    absolute: Any


UNSEEN = "unseen"
"""A direction of the weights that the data have not seen. It keeps the prior's sd, t."""
SEEN = "seen"
"""One that they have. Its precision is of the order of 1/t² + 1/σ²."""

SIZES: dict[str, Callable[[LogScales], Any]] = {
    NOISE_SD: lambda logs: logs.noise,
    PRIOR_SCALE: lambda logs: logs.scale,
    UNSEEN: lambda logs: logs.absolute,
    SEEN: lambda logs: -np.logaddexp(-2 * logs.absolute, -2 * logs.noise) / 2,
}
"""The log size of each kind of quantity."""

_ROUNDING = 1e-9
"""A leverage within this of 1 is 1, and a smaller share of a function's length is none."""
_LEVEL = 1e-9
"""A slope above minus this is level. Slopes are sums of counts, which fractional weights leave with rounding."""


class _Tail(NamedTuple):
    ray: LogScales
    """The direction: how much each log scale changes in one step along it."""
    slope: float
    """How much the log posterior changes."""

    def integrable(self, growth: float = 0.0) -> bool:
        """Whether the posterior still falls when multiplied by something whose log grows this much in a step."""
        return self.slope + growth < -_LEVEL


def _tails(regression: Regression) -> Iterator[_Tail]:
    model = regression.model
    noise_prior = model.noise
    scale_prior = model.scales[PRIOR_SCALE]
    for noise, scale in product(_directions(noise_prior), _directions(scale_prior)):
        if noise == scale == 0:
            continue
        ray = LogScales(noise, scale, absolute=scale + noise if model.block.relative else scale)
        prior_slope = _prior_slope(noise_prior, noise) + _prior_slope(scale_prior, scale)
        yield _Tail(ray, _likelihood_slope(regression.spectrum, ray) + _intercept_slope(regression, ray) + prior_slope)


def _directions(scale: Scale) -> tuple[int, ...]:
    return (0, -1, 1) if isinstance(scale, ScalePrior) else (0,)


def _prior_slope(scale: Scale, direction: int) -> float:
    if direction == 0 or not isinstance(scale, ScalePrior):
        return 0.0
    toward_zero, toward_infinity = scale.decay
    return -toward_infinity if direction > 0 else -toward_zero


def _likelihood_slope(spectrum: Spectrum, ray: LogScales) -> float:
    """y has sd about max(t, σ) in each of ``rank`` directions, and σ in the rest. Each gives the likelihood 1/sd.

    Where an sd goes to 0 and y is not exactly 0 in that direction, the likelihood falls faster than any power.
    """
    widest = max(ray.absolute, ray.noise)
    if (ray.noise < 0 and spectrum.residual > 0) or (widest < 0 and spectrum.signal.any()):
        return -math.inf
    return float(-spectrum.rank * widest - (spectrum.dof - spectrum.rank) * ray.noise)


def _intercept_slope(regression: Regression, ray: LogScales) -> float:
    """Its prior is one more direction of y, whose sd is the greatest of its own, σ, and t if it has an unseen part."""
    if regression.intercept_row is None:
        return 0.0
    return -float(max(0, ray.noise, ray.absolute if _unseen_by_the_intercept(regression).any() else 0))


def _unseen_by_the_intercept(regression: Regression) -> Array:
    """The direction of u that moves the intercept, and that the data have not seen. It is 0 if there is none."""
    row, spectrum = regression.intercept_row, regression.spectrum
    assert row is not None
    flat, penalised = np.split(row.slopes, [regression.flat_count])
    unseen = spectrum.unseen(penalised)
    size = sum_of_squares(penalised) + sum_of_squares(flat) * spectrum.singular.max(initial=0.0) ** 2
    return np.asarray(unseen * (sum_of_squares(unseen) > _ROUNDING**2 * size))


_KNOWN_MOMENTS: WeakKeyDictionary[Regression, dict[str, int]] = WeakKeyDictionary()
"""Several parts of one fit ask for them."""


def finite_moments(regression: Regression) -> dict[str, int]:
    """How many of the first two moments exist, for each kind of quantity in ``SIZES``, and for every other scale."""
    model = regression.model
    if regression not in _KNOWN_MOMENTS:
        _KNOWN_MOMENTS[regression] = _finite_moments(regression)
    orders = dict(_KNOWN_MOMENTS[regression])
    if model.block.prior.saturates and PRIOR_SCALE in model.hyperpriors:
        decay = model.hyperpriors[PRIOR_SCALE].decay[1]
        orders[PRIOR_SCALE] = min(orders[PRIOR_SCALE], int(decay > 1) + int(decay > 2))
    return orders


def _finite_moments(regression: Regression) -> dict[str, int]:
    """Under a prior with light tails."""
    model = regression.model
    if model.multilevel:  # Such a model is refused unless all exist, but for those of the weights' own scale.
        orders = dict.fromkeys([*SIZES, *model.scales, *model.centred.values()], 2)
        if PRIOR_SCALE in model.hyperpriors:
            decay = model.hyperpriors[PRIOR_SCALE].decay[1] + min(len(model.block.names), regression.spectrum.rank)
            orders[PRIOR_SCALE] = int(decay > 1) + int(decay > 2)
        return orders
    tails = list(_tails(regression))
    growths = SIZES | {SEEN: lambda ray: min(ray.absolute, ray.noise)}  # Far out, its soft minimum is a hard one.

    def exists(kind: str, power: int) -> bool:
        return all(tail.integrable(power * growths[kind](tail.ray)) for tail in tails)

    orders = {kind: len([power for power in (1, 2) if exists(kind, power)]) for kind in SIZES}
    return dict.fromkeys(model.shapes, 2) | orders


def coefficient_moments(regression: Regression) -> dict[str, int]:
    """``finite_moments`` for each way in which a coefficient can spread."""
    orders = finite_moments(regression)
    unseen = 2 if regression.spectrum.full_rank else orders[UNSEEN]
    return {NOISE_SD: orders[NOISE_SD], SEEN: orders[SEEN], UNSEEN: unseen}


def moments_of(regression: Regression, rows: Array, noise: bool) -> Array:
    """How many of the first two moments each of these linear functions of θ has, with the noise added if asked.

    An intercept with a prior has them all, so a function has as many as what is left of it without any multiple of
    that. The multiples worth trying are those that remove its part in the line's level, or in the unseen directions.
    """
    orders = _orders(regression, rows, noise)
    if (row := regression.intercept_row) is None or (orders == 2).all():
        return orders
    multiples = [rows[:, 0]]
    if (unseen := _unseen_by_the_intercept(regression)).any():
        multiples.append(regression.project(rows).penalised @ unseen / sum_of_squares(unseen))
    for multiple in multiples:
        orders = np.maximum(orders, _orders(regression, rows - np.outer(multiple, row.of_theta), noise))
    return orders


def _orders(regression: Regression, rows: Array, noise: bool) -> Array:
    model = regression.model
    orders = np.full(len(rows), 2)
    by_kind = coefficient_moments(regression)
    if min(by_kind.values()) == 2 and model.block.prior.has_moments and model.tail_power > 2:
        return orders

    _, penalised, flat = regression.project(rows)
    size = sum_of_squares(penalised)
    involved = {
        NOISE_SD: flat.any(axis=1) | noise,
        SEEN: size > 0,
        UNSEEN: sum_of_squares(regression.spectrum.unseen(penalised)) > _ROUNDING**2 * size,
    }
    for kind, order in by_kind.items():
        orders[involved[kind]] = np.minimum(orders[involved[kind]], order)
    if model.tail_power <= 2:  # A flat coefficient that rests on a single row has that row's tails.
        has_the_tails = sum_of_squares(flat @ _lone_rows(regression).T) > _ROUNDING**2 * sum_of_squares(flat)
        orders[has_the_tails] = np.minimum(orders[has_the_tails], 1)
    if not model.block.prior.has_moments:
        columns = regression.least_squares.X[:, regression.penalised]
        keep_their_prior = ~model.unit.per_unit(columns).any(axis=0) & model.places(model.block)
        orders[penalised[:, keep_their_prior].any(axis=1)] = 0
    return orders


def _lone_rows(regression: Regression) -> Array:
    """Those with a leverage of 1 on the flat columns, in coordinates where those are orthonormal."""
    rows = regression.kept_rows
    flat = regression.project(regression.rows(rows.X)).flat * np.sqrt(rows.each_weight)[:, None]
    return np.asarray(flat[(sum_of_squares(flat) > 1 - _ROUNDING) & (rows.each_count <= 1)])


def noise_collapses(regression: Regression) -> bool:
    """Whether an exact fit drives the noise sd to zero."""
    return any(tail.ray.noise < 0 and not tail.integrable() for tail in _tails(regression))


def require_proper(regression: Regression) -> None:
    for tail in _tails(regression):
        if not tail.integrable():
            raise ImproperPosteriorError(f"The posterior is improper: {_cause(regression, tail.ray)}.")


def _cause(regression: Regression, ray: LogScales) -> str:
    model = regression.model
    spectrum = regression.spectrum
    if ray.noise == 0:
        return (
            f"columns of rank {spectrum.rank} cannot bound the prior's scale under "
            f"{model.scales[PRIOR_SCALE]!r}. Use a proper scale prior such as LogNormal or HalfNormal"
        )
    if ray.noise > 0 or spectrum.dof <= 0:
        flat = regression.flat_count - (model.intercept_prior is not None)
        return (
            f"{samples(regression.data.count)} cannot bound the noise beside {flat} flat "
            "coefficient(s). Add rows (sample weights are counts), or pass noise= a known sd or a "
            "proper prior such as HalfNormal"
        )
    return (
        f"the columns fit y exactly, so under noise={model.noise!r} the noise sd collapses to 0. "
        "Leave noise at its default, or pass a known sd, LogNormal or InverseGamma"
    )
