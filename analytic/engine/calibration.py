"""A part of a Sobol rule, whose masses are calibrated to the whole, as a survey's weights are to a census.

The scales' density is cheap beside the coefficients' moments, so a rule can have more points than those should be found
at. But the moments are nearly linear in a few simple functions of the scales, the controls, whose sums the whole rule
gives. So the start of each replicate serves, with the regression estimator (Deville and Särndal, 1992):

    Σ_whole mass × f  ≈  Σ_part mass × f + (Σ_whole mass × controls − Σ_part mass × controls) · β,

where β is the regression of f on the controls. That is linear in f, so it only changes the masses. Each replicate has
such an estimate of its own, and their scatter shows the errors of the whole and of the part together.
"""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array
from .rule import SobolRule
from .sobol import REPLICATES, Sample

_FIRST = 2048
_GROWTH = 4
_FEWEST_PER_CONTROL = 10
"""With fewer points, the regression would fit their noise, and hide it from the estimate of the error."""
_DEGREE = 4
_BEND = 2.5
"""In sds. Each coordinate is bent by tanh from about here on, so that no far point rules a polynomial."""
_MOST_PAIRED = 10
"""Scales. With more, their products in pairs would be too many controls."""
_LEAST_EIGENVALUE = 1e-8
"""Beside the largest. A combination of controls that varies less is left out."""
_FAR = 5.0
"""In sds of a control. A point beyond this is the likelier to be taken, and counts for less in the regression."""


class Part(Sample):
    """``kept`` holds the places of its points among the whole rule's. It is unbounded if a mass is not positive."""

    def __init__(self, whole: SobolRule, count: int, controls: Array) -> None:
        farness = np.square(controls / _FAR).max(axis=1)
        chances = np.clip(count * whole.mass * farness, count / whole.count, 1.0)
        length = whole.count // REPLICATES
        chosen = np.flatnonzero((whole.kept % length + 0.5) / length < chances)
        super().__init__(np.log(whole.mass / chances)[chosen], whole.replicate[chosen])
        self.kept = chosen[self.kept]

        own, plain = controls[self.kept], super().by_replicate
        weighted = own.T * self.mass / np.maximum(farness[self.kept], 1.0)
        regression = np.linalg.lstsq(weighted @ own, weighted)[0]
        self._by_replicate = plain + regression.T @ (controls.T @ whole.by_replicate - own.T @ plain)
        self.mass = self._by_replicate.sum(axis=1)
        self.is_bounded &= bool(self.mass.min() > 0)

    @property
    def by_replicate(self) -> Array:
        return np.asarray(self._by_replicate)


def parts(whole: SobolRule, factors: list[Array]) -> Iterator[Part]:
    """Ever larger ones. ``factors`` are the logs of further controls, such as the scales' squares."""
    controls = _controls(whole, factors)
    count = min(_FIRST, whole.count // _GROWTH)
    while _FEWEST_PER_CONTROL * controls.shape[1] <= count < whole.count:
        if (part := Part(whole, count, controls)).is_bounded:
            yield part
        count *= _GROWTH


def _controls(whole: SobolRule, factors: list[Array]) -> Array:
    """A column for each, from the constant on. Under the whole rule they are orthonormal."""

    def standardised(columns: Array) -> Array:
        deviations = columns - whole.mass @ columns
        sds = np.sqrt(whole.mass @ deviations**2)
        return np.asarray(deviations[:, sds > 0] / sds[sds > 0])

    bent = np.tanh(standardised(whole.points) / _BEND)
    powers = np.cumprod(np.broadcast_to(bent, (_DEGREE, *bent.shape)), axis=0)
    first, second = np.triu_indices(bent.shape[1] if bent.shape[1] <= _MOST_PAIRED else 0, 1)
    further = [np.exp(logs - logs.max()) for logs in factors]
    controls = standardised(np.column_stack([*powers, bent[:, first] * bent[:, second], *further]))
    variances, axes = np.linalg.eigh(controls.T * whole.mass @ controls)
    varies = variances > _LEAST_EIGENVALUE * variances.max()
    return np.column_stack([np.ones(len(controls)), controls @ (axes[:, varies] / np.sqrt(variances[varies]))])
