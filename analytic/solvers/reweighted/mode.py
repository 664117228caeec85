"""The MAP under noise that is not Gaussian, by iteratively reweighted least squares.

Each step finds the peak under normal noise with the rows' present weights, and then the weights that it implies. That
raises the posterior, which can have several peaks. So there is a climb from each mode of the search.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ... import density
from ...engine.adaptive import MOST_MODES
from ...regression import Draws, Regression, repeated
from .rowwise import Rowwise, fits_densely
from .twin import modes_of

_MOST_STEPS = 2000
_TOLERANCE = 1e-8
"""A climb ends when a step moves the fitted values by this many noise sds in all, or by what rounding does."""

NormalPeak = Callable[[Regression, Mapping[str, float]], Draws]


def peak(
    regression: Regression, scales: Mapping[str, float], normal_peak: NormalPeak, draw: Callable[[], Draws]
) -> Draws:
    """The highest one found. A model that is too large to search climbs from a ``draw`` of its posterior."""
    if fits_densely(regression.model):
        rowwise = Rowwise(regression)
        starts = rowwise.draws(modes_of(rowwise).points.take(slice(MOST_MODES)))
    else:
        starts = draw().take([0])
    peaks = [_climb(regression, starts.take([k]), scales, normal_peak) for k in range(len(starts.theta))]
    return max(peaks, key=lambda found: float(density.log_joint(regression, found)[0]))


def _climb(regression: Regression, point: Draws, scales: Mapping[str, float], normal_peak: NormalPeak) -> Draws:
    rows = regression.kept_rows
    normal_scales = {name: value for name, value in scales.items() if name not in regression.model.shapes}
    point = point._replace(scales=repeated(scales, 1))
    z = density.standard_residuals(regression, point, rows)
    for _ in range(_MOST_STEPS):
        weights = regression.model.additive.weights(z, point.scales)[0]
        weighted = regression.reweighted(weights)
        found = normal_peak(replace(weighted, model=weighted.model.with_normal_noise()), normal_scales)
        point = Draws(regression.theta_from(weighted, found.theta), point.scales, found.effects)
        earlier, z = z, density.standard_residuals(regression, point, rows)
        rounding = regression.resolution(point.theta) / point.noise_sd
        if np.sqrt((z - earlier) ** 2 @ (rows.each_count * weights)) < _TOLERANCE + rounding:
            break
    return point
