"""The transforms that learn constants from the training rows: s, ns, and formulaic's center, scale, poly and bs."""

from typing import Any

import numpy as np

from ...analytic.interface import Array
from . import smooths
from .functions import CUBIC, SPLINES, NotAllowedError

Constants = dict[str, Any]
"""What one call has learned, as plain numbers and lists."""

_STEP = 1e-6
"""Of a central difference, as a share of the range. Rounding and curvature then each cost under 1e-9."""


def learn(function: str, values: Array, options: dict[str, Any]) -> Constants:
    _require_enough_values(function, values, options)
    constants: Constants = {}
    if function == "s":
        constants = smooths.learn(values, options["k"])
    elif function == "bs":
        constants = _learn_b_splines(values, options)
    elif function == "ns":
        constants = _learn_natural_splines(values, options)
    else:
        _call(function, values, options, constants)
    return {name: _plain(value) for name, value in constants.items()}


def apply(function: str, values: Array, options: dict[str, Any], constants: Constants) -> Array:
    if function == "s":
        return smooths.apply(values, constants)
    if function == "bs":
        return _b_splines(values, options, constants)
    if function == "ns":
        return np.asarray(_b_splines(values, {"degree": CUBIC}, constants) @ constants["natural"])
    return np.asarray(_call(function, values, options, dict(constants)), dtype=float)


def slope(function: str, values: Array, options: dict[str, Any], constants: Constants) -> Array:
    """The derivative of ``apply``."""
    span = np.ptp(spline_range(constants) if function in SPLINES else values)
    step = _STEP * (span or np.abs(values).max() or 1.0)
    above, below = values + step, values - step
    rise = apply(function, above, options, constants) - apply(function, below, options, constants)
    return np.asarray((rise.T / (above - below)).T)


def spline_range(constants: Constants) -> tuple[float, float]:
    return constants["lower_bound"], constants["upper_bound"]


def _learn_b_splines(values: Array, options: dict[str, Any]) -> Constants:
    """The knots are at quantiles of the rows. Where ties would make them meet, they are at those of the values."""
    constants: Constants = {"tangent": True}
    _call("bs", values, options, constants)
    degree = options["degree"]
    if "df" in options and not np.diff(constants["knots"][degree:-degree]).all():
        del constants["knots"]
        _call("bs", np.unique(values), options, constants)
    return constants


def _learn_natural_splines(values: Array, options: dict[str, Any]) -> Constants:
    """As R's ns: the combinations of cubic B-splines whose second derivative is 0 at both ends, which costs two df."""
    from scipy.interpolate import BSpline

    size = {"df": options["df"] + 2} if "df" in options else options
    constants = _learn_b_splines(values, size | {"degree": CUBIC})
    all_but_first = np.eye(len(constants["knots"]) - CUBIC - 1)[:, 1:]
    at_the_ends = BSpline(constants["knots"], all_but_first, CUBIC)(spline_range(constants), nu=2)
    return constants | {"natural": np.linalg.qr(at_the_ends.T, mode="complete").Q[:, 2:]}


def _b_splines(values: Array, options: dict[str, Any], constants: Constants) -> Array:
    """Beyond the training rows they follow their tangents, unless they were saved as going on as polynomials."""
    from scipy.interpolate import BSpline

    inside = values.clip(*spline_range(constants)) if constants["tangent"] else values
    columns = np.column_stack(list(_call("bs", inside, options, dict(constants)).values()))
    if (beyond := np.abs(values - inside) > 0).any():
        all_but_first = np.eye(columns.shape[1] + 1)[:, 1:]
        slopes = BSpline(constants["knots"], all_but_first, options["degree"])(inside[beyond], nu=1)
        columns[beyond] += (values - inside)[beyond, None] * slopes
    return columns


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


def _require_enough_values(function: str, values: Array, options: dict[str, Any]) -> None:
    lowest = values.min()
    highest = values.max()
    if function == "scale" and lowest == highest:
        raise NotAllowedError("its values are all the same, so they have no spread to divide by. Remove the term")
    if function in ("bs", "ns") and lowest == highest:
        raise NotAllowedError("its values are all the same, so there is no range for a spline. Remove the term")
    if function == "poly" and not options.get("raw"):
        distinct = len(smooths.distinct_shares(values))
        if distinct <= options["degree"]:
            remedy = f"Lower the degree to {distinct - 1}" if distinct > 1 else "Remove the term"
            raise NotAllowedError(
                f"degree {options['degree']} needs {options['degree'] + 1} distinct values, "
                f"and the rows have {distinct}. {remedy}"
            )
    if function == "s" and (distinct := len(smooths.distinct_shares(values))) <= CUBIC:
        raise NotAllowedError(
            f"a smooth needs {CUBIC + 1} distinct values, and the rows have {distinct}. Use the column itself, or C()"
        )
    for knot in options.get("knots", ()):
        if not lowest < knot < highest:
            raise NotAllowedError(
                f"the knot {knot:g} is not inside the range of the rows, {lowest:g} to {highest:g}. Move or remove it"
            )
