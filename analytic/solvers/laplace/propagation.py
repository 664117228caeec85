"""Expectation propagation (Minka, 2001) at given scales, for many scales side by side.

A sweep divides each site out of its weight's marginal, which leaves the cavity; multiplies that by the true Laplace
factor, which gives the tilted distribution; and moves the site toward one that has the tilted mean and variance.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, side_by_side, sum_of_squares
from ...posterior.distributions.tilted import Tilted
from ...regression import Regression
from .sites import Approximator, Nodes, cavity, log_site_ratio

_FIRST_PRECISION = 0.5
"""That of the prior itself: the standard Laplace density has variance 2."""
_LEAST_PRECISION = 1e-6
"""Far from zero the Laplace factor has no curvature, but the sites must stay a proper prior."""
_MOST_SWEEPS = 200
_TOLERANCE = 1e-4
"""Sweeps end when no site would move its marginal by more than this many sds."""
_WIDE_TOLERANCE = 1e-3
"""For wide data, where a sweep is dear and EP's own error is far larger."""
_SAME_SCALES = 1e-11
"""Log scales this close differ only by rounding."""
_TIE_DECIMALS = 7
"""Distances are rounded to these, so that rounding errors do not choose between equally near neighbours."""

# A damping of 1 is a full step. These were set by trial, and affect only how fast EP reaches its fixed point.
_REVERSAL = 0.3
"""A step oscillates if it undoes this share of the one before."""
_SLOW_DOWN = 0.6
_SPEED_UP = 1.1
_LEAST_DAMPING = 0.02
_CAP_SWEEPS = (5, 12)
_CAP_DAMPING = (1.0, 0.3)
"""Between those sweeps the largest step falls like this, which ends slow cycles that no single step reveals."""


class Converged(NamedTuple):
    nodes: Nodes
    log_likelihood: Array
    """EP's log p(y | t, σ), less the baseline of ``Noise``."""

    def take(self, index: Array) -> "Converged":
        return Converged(self.nodes.take(index), self.log_likelihood[index])


class Propagation:
    """Runs EP on one regression. It remembers its answers, and starts new scales from the nearest of them."""

    def __init__(self, regression: Regression) -> None:
        self.approximator = Approximator(regression)
        no_sites = np.zeros((0, self.approximator.width))
        self._known = Converged(Nodes(np.zeros(0), np.zeros(0), no_sites, no_sites), np.zeros(0))

    def solve(self, log_scale: Array, log_noise: Array) -> Converged:
        known = self._known.nodes
        count = len(log_scale)
        if len(known.log_scale):
            distance = np.hypot(log_scale[:, None] - known.log_scale, log_noise[:, None] - known.log_noise)
            nearest = np.round(distance, _TIE_DECIMALS).argmin(axis=1)
            starts = Nodes(log_scale, log_noise, known.precision[nearest], known.shift[nearest])
            index = distance.argmin(axis=1)
            new = ~(distance.min(axis=1) < _SAME_SCALES)
        else:
            shape = (count, self.approximator.width)
            starts = Nodes(log_scale, log_noise, np.full(shape, _FIRST_PRECISION), np.zeros(shape))
            index = np.zeros(count, dtype=int)
            new = np.ones(count, dtype=bool)

        starts, parts = starts.take(new), self.approximator.parts(int(new.sum()))
        found = side_by_side(lambda part: converge(self.approximator, starts.take(part)), parts)
        index[new] = len(known.log_scale) + np.arange(new.sum())
        self._known = _joined([self._known, *found])
        return self._known.take(index)


def _joined(parts: list[Converged]) -> Converged:
    fields = zip(*(part.nodes for part in parts), strict=True)
    return Converged(Nodes(*map(np.concatenate, fields)), np.concatenate([part.log_likelihood for part in parts]))


def converge(approximator: Approximator, start: Nodes) -> Converged:
    """Update all the sites at once, damping each node where it oscillates, until it stops moving."""
    nodes = start._replace(precision=start.precision.copy(), shift=start.shift.copy())
    count = len(nodes.shift)
    tolerance = _WIDE_TOLERANCE if approximator.wide else _TOLERANCE
    log_likelihood = np.empty(count)
    damping = np.ones(count)
    last_gap = np.zeros((count, 2 * approximator.width))
    active = np.arange(count)
    for sweep in range(_MOST_SWEEPS):
        now = nodes.take(active)
        q = approximator.approximate(now)
        tilted = Tilted(*cavity(q.mean, q.cavity_precision, now.precision, now.shift))
        log_likelihood[active] = approximator.log_peak(now, q) + log_site_ratio(tilted, q.mean, q.variance).sum(axis=1)

        precision, shift = _matching_sites(tilted)
        precision_change = precision - now.precision
        shift_change = shift - now.shift
        # What a full step would do to each marginal: to its precision, relatively, and to its mean, in sds.
        mean_gap = (shift_change - precision_change * q.mean) * np.sqrt(q.variance)
        gap = np.hstack([precision_change * q.variance, mean_gap])
        damping[active] = _adapted(damping[active], gap, last_gap[active], sweep)
        last_gap[active] = gap

        moving = np.abs(gap).max(axis=1) > tolerance
        active = active[moving]
        if len(active) == 0:
            break
        nodes.precision[active] += damping[active, None] * precision_change[moving]
        nodes.shift[active] += damping[active, None] * shift_change[moving]
    return Converged(nodes, log_likelihood)


def _adapted(damping: Array, gap: Array, last_gap: Array, sweep: int) -> Array:
    oscillates = np.vecdot(gap, last_gap) < -_REVERSAL * sum_of_squares(last_gap)
    cap = np.interp(sweep, _CAP_SWEEPS, _CAP_DAMPING)
    return np.asarray(np.clip(damping * np.where(oscillates, _SLOW_DOWN, _SPEED_UP), _LEAST_DAMPING, cap))


def _matching_sites(tilted: Tilted) -> tuple[Array, Array]:
    """The precision and shift with which cavity × site has the tilted moments.

    The precision is 1 / tilted variance − 1 / cavity variance. That cancels when the data dominate, so it is then
    taken from the derivatives of log Z, the tilted normaliser, with respect to the cavity's mean.
    """
    mean, variance = tilted.moments
    slope = tilted.negative - tilted.positive
    curvature = 2 * np.exp(tilted.logpdf(np.zeros(1))) - 4 * tilted.positive * tilted.negative  # Of −log Z.
    precision = np.where(tilted.sd < 1, curvature * tilted.sd**2 / variance, 1 / variance - tilted.sd**-2.0)
    precision = np.maximum(precision, _LEAST_PRECISION)
    return precision, precision * mean + slope
