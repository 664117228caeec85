"""The search for the modes of a posterior whose noise has heavy tails.

Each way of telling good rows from outliers can hold a mode, so many climbs go side by side, and merge where they meet.
A climb is variational EM, which raises a lower bound on the mass near it. Each step is:

    1. Given the rows' weights λ, move the scales, and take the conjugate posterior q of the coefficients.
    2. Under q, find each row's root mean square residual r, and move the noise's shapes to suit those.
    3. Give each row the weight that the noise implies at z = r/σ. For Student's t, λ = (ν + 1) / (ν + z²).

Since r includes the line's variance, a climb seeks mass, and not the narrow spikes where a line meets a few rows.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...arrays import Array, blocks, one_thread, sum_of_squares
from ...engine.coordinates import Points
from ...model import INTERCEPT, NOISE_SD
from .existence import require_no_collapse
from .rowwise import ByRow, Rowwise
from .starts import LEFT_OUT, starting_weights

NOTABLE = 0.01
"""A mode with this share of the mass must not be missed."""
_MOST_STEPS = 100
_SETTLED = 2e-3
"""A climb has ended when a step gains less log mass than this."""
_SAME = 1.0
_SAME_PER_DIMENSION = 0.05
"""Two climbs have met when their squared distance, in sds, is below the sum of these."""
_DIFFERENCE = 0.05
"""In a log scale, for its slope and curvature."""
_WIDEST = 2.0
"""The sd of a log scale, where its curvature says nothing."""
_HELD = 1e-3
"""An sd for the intercept's prior, beside the standard error that the rows leave it, at which the prior prevails."""
_NEGLIGIBLE = 15.0
"""A mode whose log mass is this far below the best one's is dropped. That leaves room for the estimate's error."""


class Modes(NamedTuple):
    """A row for each, with the heaviest first."""

    points: Points
    widths: Array
    """Roughly the sd of each log scale, with the others held still."""
    z: Array
    weights: Array
    """Each row's λ times its count."""
    log_mass: Array
    """A lower bound, up to a constant."""
    hits: Array
    """How many starts led to it."""

    def take(self, index: Array) -> "Modes":
        return Modes(self.points.take(index), *(values[index] for values in self[1:]))

    @property
    def shares(self) -> Array:
        return np.asarray(softmax(self.log_mass))

    @property
    def is_saturated(self) -> bool:
        """Whether every mode that matters was found twice. If one was not, more starts may well find another."""
        return bool((self.hits[self.shares >= NOTABLE] > 1).all())


def search(rowwise: Rowwise, rng: np.random.Generator, further: Array | None = None) -> Modes:
    """``further`` holds sets of the rows' weights to start from as well. Then no mode is too light to be returned."""
    with one_thread(), np.errstate(all="ignore"):
        require_no_collapse(rowwise, rowwise.rows.y - np.median(rowwise.rows.y))
        weights = starting_weights(rowwise, rng)
        modes = _first_fits(rowwise, weights if further is None else np.vstack([weights, further]))
        for _ in range(_MOST_STEPS):
            climbed = _step(rowwise, modes)
            is_settled = not (np.abs(climbed.log_mass - modes.log_mass) > _SETTLED).any()
            modes = _merged(rowwise, climbed)
            if is_settled:
                break
        for residuals in rowwise.residuals(modes.points.xi):
            require_no_collapse(rowwise, residuals)
    if further is not None:
        return modes
    return modes.take(modes.log_mass >= modes.log_mass[0] - _NEGLIGIBLE)


def squared_distances(rowwise: Rowwise, modes: Modes, xi: Array) -> Array:
    """From each mode, in its own sds, to each of these fits: shape (modes, fits)."""
    moves = xi - modes.points.xi[:, None]
    variances = rowwise.space.scales(modes.points.logs)[NOISE_SD] ** 2
    information = rowwise.grams(modes.weights, modes.points.xi)[:, :-1, :-1] / variances[:, None, None]
    return np.asarray(np.vecdot(moves @ information, moves))


def _first_fits(rowwise: Rowwise, weights: Array) -> Modes:
    """Each start's fit, with the median size of its residuals for σ.

    Where the intercept's prior contradicts the rows, either can prevail. So each start is also made from that prior.
    """
    row = rowwise.regression.intercept_row
    if row is not None:
        weights = np.vstack([weights, weights])
    count, space = len(weights), rowwise.space
    spread = float(np.median(np.abs(rowwise.y - np.median(rowwise.y))) or rowwise.y.std() or 1.0)
    logs = np.tile(space.typical_at(spread), (count, 1))
    reweighted = rowwise.given_weights(weights, np.zeros((count, rowwise.size)))
    given = reweighted.given(logs)
    if row is not None:
        given.ratios[INTERCEPT][count // 2 :] = _HELD * np.linalg.norm(row.slopes[: rowwise.regression.flat_count])
    xi = reweighted.conditional(given).xi()
    sizes = np.abs(rowwise.residuals(xi))
    if NOISE_SD in space.place:
        noise_sd = np.maximum(np.median(sizes, axis=1), LEFT_OUT * spread)
        logs[:, space.place[NOISE_SD]] = space.coordinate(NOISE_SD, np.log(noise_sd))
    z, weights = _implied_weights(rowwise, sizes, logs)
    return Modes(Points(xi, logs), np.ones(logs.shape), z, weights, np.full(count, -np.inf), np.ones(count, dtype=int))


def _step(rowwise: Rowwise, modes: Modes) -> Modes:
    space = rowwise.space
    shapes = [k for name, k in space.place.items() if name in rowwise.model.shapes]
    scales = [k for k in space.place.values() if k not in shapes]

    reweighted = rowwise.given_weights(modes.weights, modes.points.xi)
    logs, widths = _uphill(reweighted.log_density, modes.points.logs, modes.widths, scales)
    q = reweighted.conditional(reweighted.given(logs))
    noise_sd = np.exp(space.log_noise(logs))
    sizes = _root_mean_square_residuals(rowwise, q, noise_sd)

    def expected_log_density(logs: Array) -> Array:
        """A lower bound on that of y and the scales."""
        copies = np.repeat(sizes, len(logs) // len(sizes), axis=0)
        return np.asarray(rowwise.log_likelihood(copies, space.scales(logs)) + space.log_prior(logs))

    logs, widths = _uphill(expected_log_density, logs, widths, shapes)
    log_mass = expected_log_density(logs) - _divergence(rowwise, q, noise_sd)
    return Modes(Points(q.xi(), logs), widths, *_implied_weights(rowwise, sizes, logs), log_mass, modes.hits)


def _root_mean_square_residuals(rowwise: Rowwise, q: ByRow, noise_sd: Array) -> Array:
    squares = rowwise.residuals(q.xi()) ** 2
    spread = noise_sd[:, None, None] * q.dense.covariance_root.mT
    for part in blocks(len(squares), rowwise.A.size):
        squares[part] += sum_of_squares(rowwise.A @ spread[part])
    return np.asarray(np.sqrt(squares))


def _divergence(rowwise: Rowwise, q: ByRow, noise_sd: Array) -> Array:
    """Kullback and Leibler's, of q = Normal(m, σ²S) from the prior Normal(0, σ²V), up to a constant:

    (mᵀV⁻¹m / σ² + trace(V⁻¹S) + log |V| − log |S|) / 2, less log σ for each flat coefficient.

    The intercept's prior adds half the expected square of its row's residual.
    """
    rows = np.concatenate([(q.xi() / noise_sd[:, None])[:, None], q.dense.covariance_root], axis=1)
    expected_squares = (rows * q.prior.times(rows)).sum(axis=(1, 2))
    if (row := q.prior.row) is not None:
        residuals = np.matvec(rows, row[:, :-1])
        residuals[:, 0] -= row[:, -1] / noise_sd
        expected_squares += sum_of_squares(residuals)
    return np.asarray(expected_squares / 2 + q.dense.log_volume - rowwise.regression.flat_count * np.log(noise_sd))


def _implied_weights(rowwise: Rowwise, sizes: Array, logs: Array) -> tuple[Array, Array]:
    """z, and each row's λ times its count."""
    scales = rowwise.space.scales(logs)
    z = sizes / scales[NOISE_SD][:, None]
    return z, rowwise.counts * rowwise.model.additive.weights(z, scales)


def _uphill(function: Callable[[Array], Array], logs: Array, widths: Array, axes: Iterable[int]) -> tuple[Array, Array]:
    """Every climb after a Newton step of at most 1 along each of these axes, and the sds that the curvatures imply."""
    logs, widths = logs.copy(), widths.copy()
    for k in axes:
        tried = np.repeat(logs, 3, axis=0)
        tried[:, k] += np.tile([-_DIFFERENCE, 0.0, _DIFFERENCE], len(logs))
        below, here, above = function(tried).reshape(-1, 3).T
        slope = (above - below) / (2 * _DIFFERENCE)
        curvature = np.fmax((2 * here - below - above) / _DIFFERENCE**2, _WIDEST**-2)
        logs[:, k] += np.clip(np.nan_to_num(slope / curvature), -1.0, 1.0)
        widths[:, k] = curvature**-0.5
    return logs, widths


def _merged(rowwise: Rowwise, modes: Modes) -> Modes:
    """Of climbs that have met, the highest goes on, and takes the others' hits."""
    sound = np.flatnonzero(np.isfinite(modes.log_mass))
    if not len(sound):
        title = rowwise.model.likelihood.title
        raise ValueError(f"The posterior under {title} noise is lost in rounding. Pass a known noise sd.")
    modes = modes.take(sound[np.argsort(-modes.log_mass[sound])])
    distances = squared_distances(rowwise, modes, modes.points.xi)
    have_met = np.maximum(distances, distances.T) < _SAME + _SAME_PER_DIMENSION * rowwise.size

    leader = np.arange(len(have_met))
    for k in range(len(have_met)):
        if len(higher := np.flatnonzero(have_met[k, :k])):
            leader[k] = leader[higher[0]]
    hits = np.bincount(leader, modes.hits, len(leader)).astype(int)
    return modes._replace(hits=hits).take(np.unique(leader))
