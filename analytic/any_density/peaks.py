"""The modes of a density whose units are unknown, and which may have kinks and walls.

engine/modes.py scans a box of log scales. Here there is no box, so many starts climb side by side, and their ends count
as one mode unless a valley lies between them. A frame is a matrix whose columns are steps of about one sd.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..engine.modes import ROUGHLY, LogFunction, derivatives, rounding_of

_MOST_RESCALINGS = 30
_FASTEST_RESCALING = 8.0
_MOST_MOVES = 200
_MOST_RESTARTS = 6
_DIFFERENCE = 1e-3
"""In the frame's steps, for a central difference."""
_LENGTHS = 4.0 ** np.arange(-5, 3)
"""Of a quasi-Newton move, all tried at once."""
_FLATTEST = 1e-4
"""The least curvature that is believed, in the frame's steps."""
_THINNEST = 1e7
"""A ridge's length over its width. The covariance squares it."""
_BETWEEN = np.linspace(0, 1, 12)[:, None]
_VALLEY = 1.0
"""In log density. A shallower dip does not need a proposal of its own on each side."""


class Peak(NamedTuple):
    point: Array
    log_density: float
    frame: Array

    @property
    def log_mass(self) -> float:
        return self.log_density + float(np.linalg.slogdet(self.frame).logabsdet)

    @property
    def is_resolved(self) -> bool:
        """Whether it is round enough for its covariance to be factored."""
        standard = self.frame / np.linalg.norm(self.frame, axis=1, keepdims=True)
        return bool(np.isfinite(standard).all() and np.linalg.cond(standard) < _THINNEST)


def _at(function: LogFunction, points: Array) -> Array:
    return function(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])


def rescaled(function: LogFunction, point: Array, frame: Array) -> Array:
    """The frame with each step made so long that the density bends by about a half, as over one sd of a Gaussian."""
    value = float(function(point[None])[0])
    aim = max(0.5, 1e3 * rounding_of(value))
    for _ in range(_MOST_RESCALINGS):
        drops = value - _at(function, point + np.array([frame.T, -frame.T]))
        # Beside a wall, the open side speaks alone.
        bend = np.abs(np.where(np.isfinite(drops).all(axis=0), drops.mean(axis=0), drops.min(axis=0)))
        factors = np.clip(np.sqrt(aim / bend), 1 / _FASTEST_RESCALING, _FASTEST_RESCALING)
        factors = np.where(np.abs(np.log2(factors)) > 1, np.sqrt(factors), 1.0)
        if (factors == 1).all():
            break
        frame = frame * factors
    return frame


def _slopes(function: LogFunction, points: Array, frames: Array) -> Array:
    """Along the frames' steps. Toward a wall it counts as level."""
    steps = _DIFFERENCE * frames.mT
    up, down = _at(function, points[:, None] + np.array([steps, -steps]))
    return np.asarray(np.nan_to_num(up - down, posinf=0.0, neginf=0.0) / (2 * _DIFFERENCE))


def climb(function: LogFunction, starts: Array, frame: Array) -> list[Peak]:
    """BFGS from every start at once, since a call costs much the same for one point as for many.

    Each start keeps its inverse Hessian as a frame F, with FFᵀ in its place, so that its slopes are in sds.
    """
    values = function(starts)
    points, values = starts[np.isfinite(values)], values[np.isfinite(values)]
    if not len(points):
        return []
    frames = np.tile(frame, (len(points), 1, 1))
    slopes = _slopes(function, points, frames)
    active = np.arange(len(points))
    for _ in range(_MOST_MOVES):
        # A steep slope says little about how far to go.
        moves = slopes[active] / np.linalg.norm(slopes[active], axis=1, keepdims=True).clip(min=1.0) ** 0.5
        moves = _LENGTHS[:, None, None] * moves
        tried = points[active] + np.matvec(frames[active], moves)
        found = _at(function, tried)
        best = found.argmax(axis=0), np.arange(len(active))
        gains = found[best] > values[active] + ROUGHLY / len(frame)
        active = active[gains]
        if not len(active):
            break
        points[active], values[active], s = tried[best][gains], found[best][gains], moves[best][gains]

        fresh = _slopes(function, points[active], frames[active])
        y = slopes[active] - fresh
        sy = np.vecdot(s, y)[:, None]
        w = np.where(sy > 0, s / np.sqrt(sy * np.vecdot(s, s)[:, None]) - y / sy, 0.0)
        update = np.eye(len(frame)) + s[:, :, None] * w[:, None, :]
        frames[active] = frames[active] @ update
        slopes[active] = np.vecmat(fresh, update)
    return [Peak(*end) for end in zip(points, values.tolist(), frames, strict=True)]


def summit(function: LogFunction, point: Array) -> Peak:
    """Climb, and start afresh with the units that are found there, until that gains nothing."""
    peak = Peak(point, float(function(point[None])[0]), np.eye(len(point)))
    for _ in range(_MOST_RESTARTS):
        earlier = peak.log_density
        (peak,) = climb(function, peak.point[None], shaped(function, peak).frame)
        if peak.log_density < earlier + _VALLEY:
            break
    return shaped(function, peak)


def shaped(function: LogFunction, peak: Peak) -> Peak:
    """With the frame in which the density is round, by second differences over whole steps."""
    frame = peak.frame
    origin, steps = np.zeros(len(frame)), np.ones(len(frame))
    for _ in range(_MOST_RESTARTS):
        frame = rescaled(function, peak.point, frame)
        _, hessian = derivatives(lambda z, F=frame: function(peak.point + z @ F.T), origin, peak.log_density, steps)  # type: ignore[misc]
        curvatures, directions = np.linalg.eigh(-hessian)
        curvatures = np.abs(curvatures).clip(_FLATTEST, 1 / _FLATTEST)
        frame = frame @ directions / np.sqrt(curvatures)
        if np.abs(np.log2(curvatures)).max() < 3:
            break
    return peak._replace(frame=rescaled(function, peak.point, frame))


def distinct(function: LogFunction, known: list[Peak], ends: list[Peak]) -> list[Peak]:
    """The known peaks, and the ends that a valley parts from them. A higher end of the same hill replaces one."""
    peaks = list(known)
    for end in sorted(ends, key=lambda end: -end.log_density):
        same = _same_hill(function, peaks, end.point)
        if same is None:
            peaks.append(shaped(function, end))
        elif end.log_density > peaks[same].log_density + _VALLEY:
            peaks[same] = shaped(function, end)
    return sorted(peaks, key=lambda peak: -peak.log_mass)


def _same_hill(function: LogFunction, peaks: list[Peak], point: Array) -> int | None:
    sds = np.array([np.linalg.norm(np.linalg.lstsq(peak.frame, point - peak.point)[0]) for peak in peaks])
    if sds.min() < 1:
        return int(sds.argmin())
    lines = _at(function, np.array([point + _BETWEEN * (peak.point - point) for peak in peaks]))
    rim = np.minimum(np.maximum.accumulate(lines, axis=1), np.maximum.accumulate(lines[:, ::-1], axis=1)[:, ::-1])
    joined = np.flatnonzero((lines >= rim - _VALLEY).all(axis=1))
    return int(joined[0]) if len(joined) else None
