"""What makes the posterior of an outcome improper, beside columns that are collinear.

Under separation (Albert and Anderson, 1984), some direction of the flat coefficients moves the line only where the
likelihood cannot fall: up at every success, say, and down at every failure. A linear program finds it.
"""

import numpy as np
from scipy.linalg import null_space

from ...arrays import Array
from ...errors import ImproperPosteriorError, listed
from ...model import NOISE_SD
from ...priors.scales import EVIDENCE
from ...regression import Regression

_ROUNDING = 1e-7
"""Of orthonormal columns, and of the linear program."""


def require_proper(regression: Regression) -> None:
    model, outcome = regression.model, regression.model.outcome
    assert outcome is not None
    if EVIDENCE in model.scales.values() and not (outcome.is_quadratic and model.block.prior.is_gaussian):
        raise ValueError(
            f"'evidence' is not exact for a {outcome.title} outcome under this prior. Give a prior or a value."
        )
    rows = regression.kept_rows.take(regression.kept_rows.each_count > 0)
    sides = outcome.open_sides(regression.observed(rows))
    is_exact = not regression.spectrum.residual and regression.spectrum.dof > regression.spectrum.rank
    if is_exact and any(name.startswith(NOISE_SD) for name in model.scales.keys() - model.fixed.keys()):
        raise ImproperPosteriorError("The columns fit y exactly, so the noise shrinks to 0. Use plain normal noise.")
    noise_prior = model.hyperpriors.get(NOISE_SD)
    if noise_prior and not noise_prior.proper and rows.each_count[sides == 0].sum() < regression.flat_count + 3:
        raise ImproperPosteriorError(
            f"{np.sum(sides == 0)} rows that are not censored are too few to learn the noise. "
            "Add rows, or pass noise= a known sd or a proper prior such as HalfNormal."
        )
    if sides.any() and regression.flat_count and not model.added_trials:
        _require_no_separation(regression, regression.project(regression.rows(rows.X)).flat, sides)


def _require_no_separation(regression: Regression, flat: Array, sides: Array) -> None:
    from scipy.optimize import linprog

    held = [flat[sides == 0]]
    if (row := regression.intercept_row) is not None:
        held.append(row.slopes[None, : regression.flat_count])
    free = null_space(np.linalg.qr(np.vstack([*held, 0 * flat[:1]]), mode="r"), rcond=_ROUNDING)
    if not free.size:
        return
    rises = sides[sides != 0, None] * (flat[sides != 0] @ free) * np.sqrt(len(flat))
    found = linprog(-rises.mean(axis=0), A_ub=-rises, b_ub=np.zeros(len(rises)), bounds=(-1, 1))
    if not found.success or -found.fun < _ROUNDING:
        return
    if regression.model.flat_intercept and regression.flat_count == 1:
        raise ImproperPosteriorError(
            "The posterior is improper: the target is at the same end of its range in every row, so nothing bounds the "
            "intercept. Add rows, or pass an intercept_prior."
        )
    theta = regression.expand(np.zeros((2, len(regression.model.mean))), np.array([free @ found.x, 0 * flat[0]]))
    sizes = np.abs(regression.weights(theta[0] - theta[1])) * regression.data.spread(centred=True)[:-1]
    names = np.array(regression.model.features)[sizes > 1e-3 * sizes.max()]
    raise ImproperPosteriorError(
        f"The posterior is improper: {listed(names)} can separate the rows at one end of the target's range from the "
        "others, so under a flat prior their weights grow without bound. Use the default prior, or another proper one."
    )
