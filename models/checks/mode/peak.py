"""The peak that an estimator claims."""

from typing import NamedTuple

import numpy as np

from ....analytic.interface import BASELINES, INTERCEPT, NOISE_SD, WEIGHTS, Array, BayesianRegressor, repeated
from ...inference_data import variables_of
from ...state import Sampled


class Peak(NamedTuple):
    variables: dict[str, Array]
    """Those of ``idata_``, as a single draw."""
    scales: dict[str, float]
    theta: Array

    @property
    def noise_sd(self) -> float:
        return self.scales[NOISE_SD]

    def copies(self, count: int) -> dict[str, Array]:
        return {name: np.repeat(values, count, axis=0) for name, values in self.variables.items()}


def claimed_by(estimator: BayesianRegressor[Sampled]) -> Peak:
    """From its public attributes. Only centred scales, group effects and baselines come from behind those."""
    fitted = estimator.state_
    regression, model = fitted.regression, fitted.regression.model
    scales = model.fixed | {name: estimator.map_scales_[name] for name in model.sampled}
    scales |= {name: fitted.median_scales[name] for name in model.centred}

    variables = variables_of(regression, fitted.peak(scales)) if model.groupings or model.baselines else {}
    variables |= repeated(scales | {INTERCEPT: estimator.map_intercept_}, 1)
    variables[WEIGHTS] = estimator.map_coef_[None]
    coefficients = np.append([estimator.map_intercept_] * model.intercept, estimator.map_coef_)
    return Peak(variables, scales, regression.theta(coefficients, variables[BASELINES][0] if model.baselines else 0.0))
