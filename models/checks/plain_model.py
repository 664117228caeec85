"""Evaluating the plain PyMC model at given points."""

from collections.abc import Callable, Mapping
from functools import cached_property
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

Evaluator = Callable[[Mapping[str, Array]], list[Array]]
"""From a model's free variables, a point to a row, to each output at each point."""


def evaluator(model: Any, outputs: list[Any]) -> Evaluator:
    function = interpreted(model.value_vars, outputs)
    return lambda points: function(*(points[variable.name] for variable in model.value_vars))


class PlainModel:
    """``variables`` are those of ``idata_``, a draw to a row."""

    def __init__(self, fitted: Sampled, rows: Rows) -> None:
        self.rows = rows
        self.constant = 0.0
        """Its log density, less the analytic model's. The density part finds this and its rounding."""
        self.blur = 0.0
        self.statement = fitted.statement(rows)
        self._model = plain.build(self.statement, rows)

    @cached_property
    def _log_density(self) -> Any:
        """Its graph takes longer to build than to evaluate, so it is built once."""
        return self._model.logp(jacobian=False)

    @cached_property
    def _transforms(self) -> dict[str, Any]:
        """The log Jacobian of each free variable that is transformed, by the name of its value."""
        model, found = self._model, {}
        for variable in model.free_RVs:
            if transform := model.rvs_to_transforms[variable]:
                value = model.rvs_to_values[variable]
                found[value.name] = transform.log_jac_det(value, *variable.owner.inputs).sum()
        return dict(zip(found, model.replace_rvs_by_values(list(found.values())), strict=True))

    @cached_property
    def _density(self) -> Evaluator:
        return evaluator(self._model, [self._log_density, *self._transforms.values()])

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
        return dict(zip(names, evaluator(self._model, outputs)(self.free_values(variables)), strict=True))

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
        log_density, *log_jacobians = self._density(free | latents.values)
        for name, log_jacobian in zip(self._transforms, log_jacobians, strict=True):
            if of_logs and name not in latents.values:  # ``log_conditional`` is of those as they stand.
                log_density += log_jacobian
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
        values = evaluator(self._model, pytensor.grad(self._log_density, free))(points)
        return {variable.name: slope for variable, slope in zip(free, values, strict=True)}
