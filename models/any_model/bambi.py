"""A Bambi model. Its draws are not its PyMC model's variables: it drops the offsets, and un-centres the intercept."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from ...analytic.interface import Array
from .target import ModelTarget

_OFFSET = "_offset"


class BambiTarget(ModelTarget):
    def __init__(self, model: Any) -> None:
        if not model.built:
            model.build()
        self._centred: dict[str, tuple[list[str], Array]] = {}
        """For each intercept that is sampled at the columns' means: its slopes, and those means."""
        for part in model.backend.distributional_components.values():
            terms = part.component
            if terms.intercept_term and terms.common_terms and model.center_predictors:
                slopes = [term.alias or term.name for term in terms.common_terms.values()]
                intercept = terms.intercept_term.alias or terms.intercept_term.name
                self._centred[intercept] = slopes, part.design_matrix_without_intercept.mean(axis=0)
        super().__init__(model.backend.model)

    @cached_property
    def _offsets(self) -> dict[str, tuple[str, str]]:
        """For each offset, the effect that it is part of and that effect's sd: effect = offset × sd."""
        found = {}
        for effect in self.model.deterministics:
            if effect.name + _OFFSET in self.model.named_vars:
                sds = [
                    variable.name
                    for variable in ancestors([effect], blockers=self.model.free_RVs)
                    if variable in self.model.free_RVs and variable.name != effect.name + _OFFSET
                ]
                if len(sds) == 1:
                    found[effect.name + _OFFSET] = effect.name, sds[0]
        return found

    def _expressions(self) -> dict[str, Any]:
        expressions = super()._expressions()
        for intercept, (slopes, means) in self._centred.items():
            shape = expressions[intercept].shape
            stacked = pt.concatenate([expressions[name].reshape((-1, pt.prod(shape))) for name in slopes])
            expressions[intercept] = expressions[intercept] - (means @ stacked).reshape(
                shape, ndim=expressions[intercept].ndim
            )
        row_by_row = {name for name, dims in self.model.named_vars_to_dims.items() if "__obs__" in (dims or ())}
        return {name: value for name, value in expressions.items() if name not in row_by_row | set(self._offsets)}

    @property
    def needed(self) -> list[str]:
        offsets = self._offsets
        return [offsets[name][0] if name in offsets else name for name in super().needed]

    def free_values(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        values = dict(arrays)
        for intercept, (slopes, means) in self._centred.items():
            own = values[intercept]
            stacked = np.concatenate([values[name].reshape(len(own), -1, own[0].size) for name in slopes], axis=1)
            values[intercept] = own + (means @ stacked).reshape(own.shape)
        for offset, (effect, sd) in reversed(self._offsets.items()):
            missing = values[effect].ndim - values[sd].ndim
            values[offset] = values[effect] / np.expand_dims(values[sd], tuple(range(1, 1 + missing)))
        return values
