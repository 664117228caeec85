"""Evaluating the plain PyMC model at given points."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pytensor

from ...analytic.interface import Array, Rows
from .. import plain
from ..any_model.batched import interpreted
from ..centring import CENTRED
from ..group_effects import free_effects, free_scales
from ..inference_data import label
from ..state import Sampled


def evaluate(model: Any, outputs: list[Any], points: Mapping[str, Array]) -> list[Array]:
    """Each output at each point. ``points`` has the model's free variables, a point to a row."""
    return interpreted(model.value_vars, outputs, [points[variable.name] for variable in model.value_vars])


class PlainModel:
    """``variables`` are those of ``idata_``, a draw to a row."""

    def __init__(self, fitted: Sampled, rows: Rows) -> None:
        self.rows = rows
        self.constant = 0.0
        """Its log density, less the analytic model's. The density part finds this and its rounding."""
        self.blur = 0.0
        self.statement = fitted.statement(rows)
        self._model = plain.build(self.statement, rows)

    def _with_constants(self, variables: Mapping[str, Array]) -> dict[str, Array]:
        """A scale that the statement fixes has its value from there. The others are those of the centred terms."""
        count = len(variables["weights"])
        constants = {name: np.full(count, value) for name, value in self.statement.constants.items()}
        centred = {name: variables[CENTRED + name] for name in self.statement.recoded if name not in constants}
        return {**variables, **centred, **constants}

    def formula_scales(self, variables: Mapping[str, Array]) -> dict[str, Array]:
        """The learned sds and correlations of the formula's terms that the model makes from the centred ones."""
        names = [name for name in self.statement.recoded if name not in self.statement.constants]
        if not names:
            return {}
        outputs = self._model.replace_rvs_by_values([self._model[label(name)] for name in names])
        return dict(zip(names, evaluate(self._model, outputs, self.free_values(variables)), strict=True))

    def free_values(self, variables: Mapping[str, Array]) -> dict[str, Array]:
        values = self._with_constants(variables)
        statement = self.statement
        return (
            plain.free_values(statement, values)
            | free_scales(statement, values)[0]
            | free_effects(statement, values)[0]
        )

    def shrunk(self, variables: Mapping[str, Array]) -> pd.DataFrame:
        """The weights that the estimator's prior lies on, by name."""
        assert self.statement.shrinkage is not None
        free = plain.free_values(self.statement, self._with_constants(variables))
        return pd.DataFrame(free.get("penalized", free["weights"]), columns=self.statement.shrinkage.names)

    def log_density(self, variables: Mapping[str, Array], *, of_logs: bool = False) -> Array:
        """Of the variables themselves; or ``of_logs`` of the scales, and of the artanh of partial correlations."""
        values = self._with_constants(variables)
        free = self.free_values(variables)
        latents = plain.latents(self.statement, free)
        model = self._model
        own = [variable for variable in model.free_RVs if model.rvs_to_values[variable].name in latents.values]
        total = model.logp(jacobian=of_logs)
        if own and of_logs:  # ``log_conditional`` is of the latent variables as they stand, and not of their logs.
            total += model.logp(own, jacobian=False) - model.logp(own)
        (log_density,) = evaluate(model, [total], free | latents.values)
        log_density -= latents.log_conditional
        if (shrinkage := self.statement.shrinkage) is not None and shrinkage.products is not None:
            log_density -= np.linalg.slogdet(shrinkage.even_products).logabsdet
        log_density += free_effects(self.statement, values)[1]
        return (
            log_density
            if of_logs
            else log_density + free_scales(self.statement, values)[1] + self.statement.shapes.log_jacobian(values)
        )

    def slopes(self, points: Mapping[str, Array]) -> dict[str, Array]:
        """The gradient of the log density at ``free_values``, by the name of each free variable."""
        free = self._model.value_vars
        values = evaluate(self._model, pytensor.grad(self._model.logp(jacobian=False), free), points)
        return {variable.name: slope for variable, slope in zip(free, values, strict=True)}
