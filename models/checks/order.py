"""Putting draws in an order that shows their dependence.

Monte Carlo error is read from each chain's autocorrelation, so dependence anywhere else would make right draws fail.
An ensemble's walkers are therefore taken apart, weights become repeats, and a draw's repeats are put side by side.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from ...analytic.interface import Array, spaced
from ..reading import FEWEST_DRAWS

_COLUMNS = 16
"""Enough to show walkers, which all parameters share."""
_LEAST_PEAK = 0.03
"""An autocorrelation this small at the walkers' lag changes no standard error by more than that share."""
_NOISE = 5.0
"""In standard errors of an autocorrelation."""


class Order(NamedTuple):
    places: Array
    """Shape (chain, draw). It counts the given draws chain after chain."""

    @classmethod
    def of(cls, arrays: Mapping[str, Array], weights: Any = None) -> "Order":
        """``arrays`` have the shape (chain, draw, …)."""
        shape = next(iter(arrays.values())).shape[:2]
        rows = np.column_stack([array.reshape(shape[0] * shape[1], -1) for array in arrays.values() if array.size])
        index: Array = np.arange(len(rows)).reshape(shape)
        if (walkers := _walkers(rows)) > 1:
            index = index.ravel()[len(rows) % walkers :].reshape(-1, walkers).T
        taken = index.ravel()
        if weights is not None:
            taken = _resampled(taken, _checked(weights, shape).ravel()[taken])
        return cls(_gathered(taken, rows).reshape(index.shape))

    def applied(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return {name: np.concatenate(array)[self.places] for name, array in arrays.items()}


def _walkers(rows: Array) -> int:
    """Interleaved walkers show as an autocorrelation that is higher at their number than at any shorter lag."""
    columns = rows[:, spaced(rows.shape[1], _COLUMNS)]
    signs = np.sign(columns - np.median(columns, axis=0))
    power = np.abs(fft.rfft(signs - signs.mean(axis=0), 2 * len(rows), axis=0)) ** 2
    covariances = fft.irfft(power.sum(axis=1))[: len(rows) // FEWEST_DRAWS]
    if len(covariances) < 3 or not covariances[0]:
        return 1
    lag = 1 + int(covariances[1:].argmax())
    peak = (covariances[lag] - np.abs(covariances[1:lag]).max(initial=0.0)) / covariances[0]
    return lag if peak > max(_LEAST_PEAK, _NOISE / np.sqrt(len(rows))) else 1


def _checked(weights: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(weights, dtype=float)
    if array.shape not in (shape, (np.prod(shape),)):
        raise ValueError(f"weights has shape {array.shape}. It must have one for each draw: {shape}.")
    if not (np.isfinite(array).all() and array.min() >= 0 and array.max() > 0):
        raise ValueError("weights must be finite, not negative, and not all 0. For log weights, pass softmax of them.")
    return array


def _resampled(index: Array, weights: Array) -> Array:
    """Systematic resampling, which gives each draw its due number of repeats to within one."""
    cumulative = np.cumsum(weights / weights.max())
    return np.asarray(index[np.searchsorted(cumulative, cumulative[-1] * (np.arange(len(index)) + 0.5) / len(index))])


def _gathered(index: Array, rows: Array) -> Array:
    """Equal draws all go to the place of one of them. It is picked at random, or the commonest would come first."""
    kinds: dict[bytes, int] = {}
    kind = np.array([kinds.setdefault(row.tobytes(), len(kinds)) for row in rows])[index]
    shuffled = np.random.default_rng(0).permutation(len(index))
    place = np.empty(kind.max() + 1, dtype=int)
    place[kind[shuffled]] = shuffled
    return np.asarray(index[np.argsort(place[kind], kind="stable")])
