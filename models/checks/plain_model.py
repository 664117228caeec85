"""Evaluating the plain PyMC model at given points."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor
from pytensor.compile.mode import Mode

from ...analytic.interface import Array, Rows
from .. import plain
from ..state import Sampled

_INTERPRETED = Mode(linker="py", optimizer=None)
"""A dozen evaluations do not repay compiling, and graphs that are not rewritten are the more independent."""


def evaluate(model: Any, outputs: list[Any], points: Mapping[str, Array]) -> list[Array]:
    """Each output at each point. ``points`` has the model's free variables, a point to a row."""
    function = pytensor.function(model.value_vars, outputs, mode=_INTERPRETED, on_unused_input="ignore")
    columns = [points[variable.name] for variable in model.value_vars]
    results = [function(*point) for point in zip(*columns, strict=True)]
    return [np.array(values) for values in zip(*results, strict=True)]


class PlainModel:
    def __init__(self, fitted: Sampled, rows: Rows) -> None:
        self.statement = fitted.statement(rows)
        self._model = plain.build(self.statement, rows)
        self._log_density = self._model.logp(jacobian=False)

    def free_values(self, variables: Mapping[str, Array]) -> dict[str, Array]:
        return plain.free_values(self.statement, variables)

    def log_density(self, points: Mapping[str, Array]) -> Array:
        """Of the coefficients and the scales themselves, and not of the scales' logs."""
        return evaluate(self._model, [self._log_density], points)[0]

    def slopes(self, points: Mapping[str, Array]) -> dict[str, Array]:
        """The gradient of ``log_density``, by the name of each free variable."""
        free = self._model.value_vars
        values = evaluate(self._model, pytensor.grad(self._log_density, free), points)
        return {variable.name: slope for variable, slope in zip(free, values, strict=True)}
