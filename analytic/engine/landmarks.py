"""Where to look for the scales: the values at which the likelihood or a prior changes its behaviour.

Beyond the outermost of these, the log posterior only falls or levels off, so every mode lies among them.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import sum_of_squares
from ..model import NOISE_SD, PRIOR_SCALE
from ..regression import Regression

_OFF_CENTRE = 1e-9
"""In sds. A column's mean that is nearer to 0 is there but for rounding."""


class Landmarks(NamedTuple):
    log_noise: list[float]
    """Values of log σ. For a learned σ, the first two are where the weights explain nothing, and all that they can."""
    log_scale: list[float]
    """Values of log t."""


def landmarks(regression: Regression) -> Landmarks:
    noise = _noise_sds(regression)
    scale = _prior_scales(regression, noise)
    return Landmarks([math.log(value) for value in noise], [math.log(value) for value in scale])


def _noise_sds(regression: Regression) -> list[float]:
    model = regression.model
    spectrum = regression.spectrum
    if NOISE_SD in model.fixed:
        return _positive([model.fixed[NOISE_SD]])
    dof = max(spectrum.dof, 1.0)
    nothing_explained = math.sqrt((spectrum.residual + sum_of_squares(spectrum.signal)) / dof)
    least_squares = math.sqrt(spectrum.residual / dof)
    values = [nothing_explained, least_squares]
    if NOISE_SD in model.hyperpriors:  # A prior can pull σ far above the residuals, but hardly below them.
        values.append(max(model.hyperpriors[NOISE_SD].typical or 0.0, least_squares))
    if NOISE_SD in model.bounded:
        values += model.bounded[NOISE_SD].inside(np.array(values)).tolist()
    if (row := regression.intercept_row) is not None:  # The noise may have to explain why y is far from that prior.
        flat = row.slopes[: regression.flat_count]
        values.append(math.hypot(nothing_explained, row.target / math.sqrt(dof * sum_of_squares(flat))))
    return _positive(values)


def _prior_scales(regression: Regression, noise_sds: list[float]) -> list[float]:
    """A direction with singular value s starts to be fitted at t = σ/s, and is fitted in full by t = ‖signal‖/s."""
    model = regression.model
    spectrum = regression.spectrum
    sizes = [*noise_sds, math.sqrt(sum_of_squares(spectrum.signal))]
    extremes = [spectrum.singular.max(), spectrum.singular.min()] if spectrum.rank else []
    values = [size / singular for size in sizes for singular in extremes]
    if PRIOR_SCALE in model.hyperpriors:
        typical = model.hyperpriors[PRIOR_SCALE].typical or 0.0
        values += [model.block.absolute_scale({NOISE_SD: sd, PRIOR_SCALE: typical}) for sd in noise_sds]
    if (row := regression.intercept_row) is not None:  # Or the weights may have to, unless their columns' means are 0.
        of_flat, of_weights = (math.sqrt(sum_of_squares(own)) for own in np.split(row.slopes, [regression.flat_count]))
        if of_weights > _OFF_CENTRE * of_flat * spectrum.singular.max(initial=0.0):
            values.append(max(abs(row.target) / of_weights, min(values, default=0.0)))
    return _positive(values)


def _positive(values: list[float]) -> list[float]:
    """Where none is, there is nothing to set a size, and 1 is as good as any."""
    return [value for value in values if value > 0] or [1.0]
