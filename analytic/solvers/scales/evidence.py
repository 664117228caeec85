"""Setting scales by ``"evidence"``: the global maximum of the marginal likelihood, p(y | scales).

It can have several peaks, and it can rise all the way to a scale of 0 or ∞. So the search has three parts:

1. Scan a wide box with the evidence of a Gaussian prior, which is cheap.
2. Refine the peaks of that scan with the model's own evidence.
3. See whether an edge of the box does as well.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ...arrays import Array
from ...errors import ImproperPosteriorError
from ...existence import require_proper
from ...model import NOISE_SD, PRIOR_SCALE
from ...priors.gaussian import Gaussian
from ...priors.scales import EVIDENCE
from ...regression import Regression
from ..spectral import components, conditional
from .landmarks import search_box
from .modes import Box, evaluate, scan

_MARGIN = 14.0
"""Log units beyond the last landmark. The evidence nears its limit as a scale's square, so it is then within 1e-12."""
_SWEPT_MARGIN = 6.0
"""The part of that margin in which a peak could still stand out."""
_FIRST_STEP = 0.4
"""Of the simplex, in log units: a little under the spacing of the scan."""
_EXACT_TOLERANCE = 1e-8
"""Of a log scale. A peak is flat to rounding within √ε of its top."""
_APPROXIMATE_TOLERANCE = 1e-4
"""The same for an evidence from EP, whose own iterations stop at about this."""
_CLEAR_GAIN = 1e-6
"""A log evidence must be this much higher to count as another peak."""
_TIE = 1e-7
"""An edge whose log evidence is within this of the best is where the search was heading."""

_AT_ZERO = {
    PRIOR_SCALE: "prior_scale → 0: the data show no effect, so the weights stay at the prior's mean",
    NOISE_SD: "noise_sd → 0: the columns can fit y exactly",
}
_AT_INFINITY = {PRIOR_SCALE: "prior_scale → ∞: the columns fit y exactly", NOISE_SD: "noise_sd → ∞"}


class _Peak(NamedTuple):
    point: Array
    log_evidence: float


@dataclass(frozen=True, eq=False)
class _Search:
    """A point holds the log of each scale in ``names``, the noise's first."""

    regression: Regression
    names: list[str]
    log_evidence: Callable[[Regression], float]

    @property
    def sheared(self) -> bool:
        """Whether the second axis is log t, in place of log(t/σ). The data fix t and σ almost separately."""
        return len(self.names) == 2 and self.regression.model.block.relative

    @cached_property
    def box(self) -> Box:
        return search_box(self.regression, self.names, _MARGIN, sheared=self.sheared)

    def fixed_at(self, point: Array) -> Regression:
        logs = dict(zip(self.names, point, strict=True))
        if self.sheared:
            logs[PRIOR_SCALE] -= logs[NOISE_SD]
        return self.regression.with_estimates({name: math.exp(value) for name, value in logs.items()})

    def own_evidence(self, points: Array) -> Array:
        return evaluate(lambda points: np.array([self.log_evidence(self.fixed_at(x)) for x in points]), points)

    def gaussian_evidence(self, points: Array) -> Array:
        if len(self.names) == 2:  # Nothing is left to integrate over, so one call serves all the points.
            return conditional.log_likelihood(self.regression, log_scale=points[:, 1], log_noise=points[:, 0])
        return np.array([components.of(self.fixed_at(point)).grid().log_total for point in points])


def maximise(regression: Regression, log_evidence: Callable[[Regression], float]) -> tuple[Regression, list[str]]:
    """Fix each ``"evidence"`` scale at its best value. Also return a note for each that lies on a boundary.

    ``log_evidence`` may leave out a constant.
    """
    names = [name for name, value in regression.model.scales.items() if value == EVIDENCE]
    search = _Search(regression, names, log_evidence)
    _require_a_maximum(search)

    starts = scan(search.gaussian_evidence, search.box)
    if isinstance(regression.model.block.prior, Gaussian):
        peaks = [_refined(search, start, _EXACT_TOLERANCE) for start in starts]
        best = max(peaks, key=lambda peak: peak.log_evidence)
    else:
        best = _refined(search, starts[0], _APPROXIMATE_TOLERANCE)
        for axis in range(len(names)):
            best = _swept(search, best, axis)

    notes = []
    for axis, name in enumerate(names):
        best, boundary = _moved_to_boundary(search, best, axis)
        if boundary:
            notes.append(
                f"The evidence is greatest on a boundary, {boundary}. Intervals from this "
                f"fit are too narrow; give {name} a prior, such as the default, in place of 'evidence'."
            )
    return search.fixed_at(best.point), notes


def _require_a_maximum(search: _Search) -> None:
    regression = search.regression
    require_proper(search.fixed_at(np.zeros(len(search.names))))  # If it is proper at one point, it is at all.
    if NOISE_SD in search.names and regression.spectrum.dof <= 0:
        raise ImproperPosteriorError(
            f"noise='evidence' needs a row beyond the flat coefficients, but there is {regression.data.count:g} "
            "sample(s). Add rows, or pass a known noise sd."
        )


def _refined(search: _Search, start: Array, tolerance: float) -> _Peak:
    """The peak uphill from the start, by Nelder and Mead's method."""
    inward = np.where(start > np.mean(search.box, axis=1), -_FIRST_STEP, _FIRST_STEP)
    simplex = np.vstack([start, start + np.diag(inward)])
    found = minimize(
        lambda point: -search.own_evidence(point[None])[0],
        start,
        method="Nelder-Mead",
        bounds=search.box,
        options={"initial_simplex": simplex, "xatol": tolerance, "fatol": np.inf},
    )
    return _Peak(found.x, -found.fun)


def _swept(search: _Search, best: _Peak, axis: int) -> _Peak:
    """Look along one axis, about a log unit at a time, for a higher peak that the Gaussian prior does not have."""
    low, high = search.box[axis]
    unswept = _MARGIN - _SWEPT_MARGIN
    ticks = np.linspace(low + unswept, high - unswept, int(high - low - 2 * _SWEPT_MARGIN))
    line = np.tile(best.point, (len(ticks), 1))
    line[:, axis] = ticks
    values = search.own_evidence(line)
    if values.max() > best.log_evidence + _CLEAR_GAIN:
        return _refined(search, line[values.argmax()], _APPROXIMATE_TOLERANCE)
    return best


def _moved_to_boundary(search: _Search, best: _Peak, axis: int) -> tuple[_Peak, str | None]:
    """The edge of the box and what it means, if the evidence is as high there. Otherwise the peak as it was."""
    name = search.names[axis]
    low, high = search.box[axis]
    edges = [(low, _AT_ZERO[name])]  # Toward 0 the evidence levels off, so a search can stop anywhere on the way.
    if best.point[axis] > high - 1:  # Toward ∞ it never does, so a search that is heading there arrives.
        edges.append((high, _AT_INFINITY[name]))
    for edge, meaning in edges:
        point = best.point.copy()
        point[axis] = edge
        if search.own_evidence(point[None])[0] >= best.log_evidence - _TIE:
            return best._replace(point=point), meaning
    return best, None
