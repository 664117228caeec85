"""The encoding of a model file of format 2, as ``Encoding.from_json`` takes it."""

from typing import Any

import numpy as np

from .details import TableDetails
from .functions import CUBIC


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """The same columns with the same meaning."""
    state = {call: _constants(call, constants) for call, constants in stored["state"].items()}
    stored = stored | {"pairs": {}, "details": TableDetails().to_json()}
    return stored | {"state": state, "weight_copies": None, "spans": {}, "as_written": []}


def _constants(call: str, constants: dict[str, Any]) -> dict[str, Any]:
    """``bs`` went on as a polynomial. ``s`` was a P-spline: even knots, and second differences as the weights."""
    function = call.removeprefix("np.").partition("(")[0]
    if function == "bs":
        return constants | {"tangent": False}
    if function != "s":
        return constants
    k = len(constants["line"][0]) + 2
    knots = np.arange(-CUBIC, k + 1) / (k - CUBIC)
    second_differences = np.diff(np.eye(k), 2, axis=0)
    return constants | {"knots": knots.tolist(), "coefficients": np.linalg.pinv(second_differences).tolist()}
