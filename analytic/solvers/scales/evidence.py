"""Setting scales by ``"evidence"``: the global maximum of the marginal likelihood."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from ...arrays import Array
from ...errors import ImproperPosteriorError
from ...existence import require_proper
from ...model import NOISE_SD, PRIOR_SCALE
from ...priors.gaussian import Gaussian
from ...priors.scales import EVIDENCE
from ...regression import Regression
from ..spectral import gaussian
from .quadrature import evaluate, scan
from .space import log_landmarks

_MARGIN = 14.0
"""Log units beyond the last landmark, after which the evidence has all but reached its limit."""
_BOUNDARIES = {
    (PRIOR_SCALE, 0): "prior_scale → 0: the data show no effect, so the weights stay at the prior's mean",
    (PRIOR_SCALE, 1): "prior_scale → ∞: the columns fit y exactly",
    (NOISE_SD, 0): "noise_sd → 0: the columns can fit y exactly",
    (NOISE_SD, 1): "noise_sd → ∞",
}


def maximise(regression: Regression, log_evidence: Callable[[Regression], float]) -> tuple[Regression, list[str]]:
    """Fix each ``"evidence"`` scale at its best value. Also return a note for each that lies on a boundary."""
    names = [name for name, value in regression.model.scales.items() if value == EVIDENCE]
    if not names:
        return regression, []
    shear = len(names) == 2 and regression.model.block.relative  # Then search in log σ and log t.

    def at(point: Array) -> Regression:
        logs = [point[0], point[1] - point[0]] if shear else point
        values = {name: math.exp(value) for name, value in zip(names, logs, strict=True)}
        return regression.with_estimates(values)

    def objective(points: Array) -> Array:
        return np.array([log_evidence(at(point)) for point in points])

    def twin(points: Array) -> Array:
        if regression.model.hyperpriors or len(names) == 1:
            return np.array([gaussian.Components(at(point)).grid().log_total for point in points])
        return gaussian.log_likelihood(regression, points[:, 1], points[:, 0])

    require_proper(at(np.zeros(len(names))))
    if NOISE_SD in names and regression.spectrum.dof <= 0:
        raise ImproperPosteriorError(
            f"noise='evidence' needs a row beyond the flat coefficients, but there is {regression.data.count:g} "
            "sample(s). Add rows, or pass a known noise sd."
        )
    noise, scale = log_landmarks(regression)
    if regression.model.block.relative and not shear:
        scale = [min(scale) - max(noise), max(scale) - min(noise)]
    box = [(min(marks) - _MARGIN, max(marks) + _MARGIN) for marks in ({NOISE_SD: noise}.get(n, scale) for n in names)]
    exact = isinstance(regression.model.block.prior, Gaussian)

    def polish(start: Array) -> tuple[float, Array]:
        inward = np.where(start > np.mean(box, axis=1), -0.4, 0.4)
        simplex = np.vstack([start, start + np.diag(inward)])
        options = {"initial_simplex": simplex, "xatol": 1e-8 if exact else 1e-4, "fatol": np.inf}
        found = minimize(
            lambda x: -evaluate(objective, x[None])[0], start, method="Nelder-Mead", bounds=box, options=options
        )
        return -found.fun, found.x

    starts = scan(twin, box)
    value, best = max((polish(start) for start in starts[: 4 if exact else 1]), key=lambda found: found[0])
    for axis in range(0 if exact else len(names)):  # The twin can miss a peak, so look along each axis too.
        line = np.tile(best, (int(np.ptp(box[axis])) - 12, 1))
        line[:, axis] = np.linspace(box[axis][0] + 8, box[axis][1] - 8, len(line))
        values = evaluate(objective, line)
        if values.max() > value + 1e-6:
            value, best = polish(line[values.argmax()])

    notes = []
    for axis, name in enumerate(names):
        for side in (0, 1):
            edge = np.where(np.arange(len(names)) == axis, box[axis][side], best)
            if (side == 0 or best[axis] > max(box[axis]) - 1) and evaluate(objective, edge[None])[0] >= value - 1e-7:
                best = edge
                notes.append(
                    f"The evidence is greatest on a boundary, {_BOUNDARIES[name, side]}. Intervals from this "
                    f"fit are too narrow; give {name} a prior, such as the default, in place of 'evidence'."
                )
                break
    return at(best), notes
