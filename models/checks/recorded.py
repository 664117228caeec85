"""What a sampler recorded beside its draws, against the model: its log density, and the deterministics."""

from collections.abc import Mapping

import numpy as np

from ...analytic.interface import Array, spaced
from ..any_model.target import ModelTarget
from ..reading import LOG_DENSITIES
from .report import DENSITY, RECORDED_DENSITY, Exact

_DRAWS = 32
_OTHER_STEPS = ("accepted", "nstep_in")
"""Statistics of PyMC's Metropolis and slice steps. Beside those, NUTS records its density in the middle of a sweep."""
_DOUBLE, _SHORTENED = 1e-11, 1e-5
"""Relative errors that are allowed: in double precision, and in single precision or a text file's six digits."""
_SHORT_DIGITS = 9


def _precision(target: ModelTarget, values: Array) -> float:
    some = values.ravel()[:_DRAWS]
    is_single = target.is_single_precision or (some == some.astype(np.float32)).all()
    return _SHORTENED if is_single or all(float(f"{x:.{_SHORT_DIGITS}g}") == x for x in some) else _DOUBLE


def density(target: ModelTarget, points: Array, score: Array, stats: Mapping[str, Array]) -> Exact | None:
    """It may differ by a constant, leave out the Jacobians, or have the sign of an energy. None, if there is none."""
    name = next((name for name in LOG_DENSITIES if name in stats), None)
    if name is None or any(step in stats for step in _OTHER_STEPS):
        return None
    chosen = spaced(len(points), _DRAWS)
    theirs = stats[name].ravel()[chosen]
    if not np.isfinite(theirs).all():
        return None
    gaps = [ours - sign * theirs for ours in target.densities_at_a_few(points[chosen]) for sign in (1, -1)]
    # The quartiles leave out draws so near a bound that their stored values have lost digits.
    stray = min(np.ptp(np.quantile(gap, [0.25, 0.75])) for gap in gaps)
    size = np.median(1 + np.abs(theirs) + np.vecdot(np.abs(score[chosen]), np.abs(points[chosen])))
    return Exact(DENSITY, RECORDED_DENSITY, name, stray, _precision(target, theirs) * size)


def deterministics(target: ModelTarget, points: Array, recorded: Mapping[str, Array]) -> list[Exact]:
    """``recorded`` has a draw to a row. The errors are in each number's own sd."""
    if not recorded:
        return []
    chosen = spaced(len(points), _DRAWS)
    rows = []
    for (name, array), ours in zip(
        recorded.items(), target.quantities_at_a_few(list(recorded), points[chosen]), strict=True
    ):
        theirs, ours = np.nan_to_num(array[chosen]), np.nan_to_num(ours.astype(float))
        allowed = 1e3 * _SHORTENED * theirs.std(axis=0) + 10 * _precision(target, theirs) * (
            np.abs(theirs).max() + _DOUBLE
        )
        rows.append(Exact(DENSITY, name, "deterministic", (np.abs(ours - theirs) / allowed).max(initial=0.0), 1.0))
    return rows
