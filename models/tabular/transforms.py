"""The transforms that learn constants from the training rows: s, and formulaic's center, scale, poly and bs."""

from typing import Any

import numpy as np

from ...analytic.interface import Array
from . import smooths
from .functions import CUBIC, NotAllowedError

Constants = dict[str, Any]
"""What one call has learned, as plain numbers and lists."""

_DISTINCT_DIGITS = 10
"""Values that agree to this many digits of their range differ by rounding alone, as 0.1 + 0.2 and 0.3 do."""
_STEP = 1e-6
"""Of a central difference, as a share of the range. Rounding and curvature then each cost under 1e-9."""


def learn(function: str, values: Array, options: dict[str, Any]) -> Constants:
    _require_enough_values(function, values, options)
    constants: Constants = {}
    if function == "s":
        constants = smooths.learn(values, options["k"])
    else:
        _call(function, values, options, constants)
    return {name: _plain(value) for name, value in constants.items()}


def apply(function: str, values: Array, options: dict[str, Any], constants: Constants) -> Array:
    if function == "s":
        return smooths.apply(values, options["k"], constants)
    result = _call(function, values, options, dict(constants))
    if function == "bs":
        return np.column_stack(list(result.values()))
    return np.asarray(result, dtype=float)


def slope(function: str, values: Array, options: dict[str, Any], constants: Constants) -> Array:
    """The derivative of ``apply``."""
    span = np.ptp(spline_range(constants) if function in ("bs", "s") else values)
    step = _STEP * (span or np.abs(values).max() or 1.0)
    above, below = values + step, values - step
    rise = apply(function, above, options, constants) - apply(function, below, options, constants)
    return np.asarray((rise.T / (above - below)).T)


def spline_range(constants: Constants) -> tuple[float, float]:
    return constants["lower_bound"], constants["upper_bound"]


def _call(function: str, values: Array, options: dict[str, Any], constants: Constants) -> Any:
    """formulaic fills ``constants`` if it is empty, and otherwise uses it."""
    from formulaic.transforms import TRANSFORMS

    if function == "bs":
        options = options | {"extrapolation": "extend"}
    return TRANSFORMS[function](values, _state=constants, **options)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):  # poly keeps a constant per degree, under the keys 0, 1, …
        value = [value[degree] for degree in sorted(value)]
    return np.asarray(value).tolist()


def _count_distinct(values: Array) -> int:
    shares = (values - values.min()) / (np.ptp(values) or 1.0)
    return len(np.unique(shares.round(_DISTINCT_DIGITS)))


def _require_enough_values(function: str, values: Array, options: dict[str, Any]) -> None:
    lowest = values.min()
    highest = values.max()
    if function == "scale" and lowest == highest:
        raise NotAllowedError("its values are all the same, so they have no spread to divide by. Remove the term")
    if function == "poly" and not options.get("raw"):
        distinct = _count_distinct(values)
        if distinct <= options["degree"]:
            remedy = f"Lower the degree to {distinct - 1}" if distinct > 1 else "Remove the term"
            raise NotAllowedError(
                f"degree {options['degree']} needs {options['degree'] + 1} distinct values, "
                f"and the rows have {distinct}. {remedy}"
            )
    if function == "s" and (distinct := _count_distinct(values)) <= CUBIC:
        raise NotAllowedError(
            f"a smooth needs {CUBIC + 1} distinct values, and the rows have {distinct}. Use the column itself, or C()"
        )
    for knot in options.get("knots", ()):
        if not lowest < knot < highest:
            raise NotAllowedError(
                f"the knot {knot:g} is not inside the range of the rows, {lowest:g} to {highest:g}. Move or remove it"
            )
