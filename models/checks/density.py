"""The exact parts of the check, which hold the samplers and the MAP to the textbook PyMC model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pytensor
from pytensor.compile.mode import Mode

from ...analytic.arrays import EPSILON, Array
from ...analytic.inputs import Rows
from ...analytic.problem import Draws
from ...analytic.solve import mode
from ...analytic.whitening import Whitening
from .. import textbook
from ..coordinates import log_jacobian
from ..sampled import Sampled
from ..trace import Chains
from .report import DENSITY, MAP, exact_row

_POINTS = 12
_INTERPRETED = Mode(linker="py", optimizer=None)
"""A dozen evaluations do not repay compiling, and unrewritten graphs are the more independent."""


def _evaluator(model: Any, output: Any) -> Callable[[dict[str, Array]], Array]:
    function = pytensor.function(model.value_vars, output, mode=_INTERPRETED, on_unused_input="ignore")

    def evaluate(points: dict[str, Array]) -> Array:
        columns = [points[variable.name] for variable in model.value_vars]
        return np.array([function(*point) for point in zip(*columns, strict=True)])

    return evaluate


def compare(fitted: Sampled, chains: Chains, rows: Rows | None) -> list[pd.DataFrame]:
    problem, whitened = fitted.problem, fitted.settings.sampler != "textbook"
    model = textbook.build(problem.prior, *(rows or problem.data.equivalent_rows()))
    logp = model.logp(jacobian=False)
    rounding = 16 * problem.resolution(chains.draws.theta) / chains.draws.noise_sd
    clear = np.flatnonzero(rounding <= max(1e-6, np.quantile(rounding, 0.1)))
    index = clear[np.linspace(0, len(clear) - 1, _POINTS).astype(int)]
    draws = chains.draws.take(index)
    expected = _evaluator(model, logp)(textbook.points(problem, draws))
    size = np.abs(expected).max()
    limit = 1e-6 + 64 * EPSILON * size + rounding[index].max() * np.sqrt(problem.size + size / problem.data.count)
    limit = _usable(limit)
    expected += log_jacobian(problem, draws, whitened=whitened)

    audit = max(problem.data.audit, problem.data.mismatch(*rows) if rows else 0.0)
    tables = [exact_row(DENSITY, "summary", "residuals of the rows", audit, 1.0)]
    if "lp" in chains.stats:
        recorded = chains.stats["lp"].ravel()[index]
        tables.append(exact_row(DENSITY, "sampler", "log density", np.ptp(recorded - expected), limit))
    if whitened:
        own = _evaluator(fitted.model, fitted.model.logp())(fitted.coordinates.points(draws))
        tables.append(exact_row(DENSITY, "model_", "log density", np.ptp(own - expected), limit))
    return [*tables, exact_row(MAP, "mode", "subgradient", *_subgradient_violation(fitted, model, logp))]


def _subgradient_violation(fitted: Sampled, model: Any, logp: Any) -> tuple[float, float]:
    """How many posterior sds the MAP is from the textbook density's peak, and how many rounding can explain.

    At a Laplace prior's kink, the slopes just above and just below must enclose zero.
    """
    problem, prior = fitted.problem, fitted.problem.prior
    scales = {name: np.full(2, value) for name, value in fitted.median_scales.items()}
    theta = np.tile(mode(problem, **fitted.median_scales), (2, 1))
    on_kink = np.flatnonzero(problem.penalised)[theta[0, problem.penalised] == prior.mean]
    theta[:, on_kink] += np.outer([1, -1], np.maximum(np.abs(np.spacing(theta[0, on_kink])), 1e-200))
    points = textbook.points(problem, Draws(theta, **scales))

    variables = {variable.name: variable for variable in model.value_vars}
    order = [name for name in ("intercept", "unpenalized", "penalized", "weights") if name in variables]
    slopes = [pytensor.tensor.atleast_1d(slope) for slope in pytensor.grad(logp, [variables[name] for name in order])]
    slope = _evaluator(model, pytensor.tensor.concatenate(slopes))(points)
    slope = slope[:, textbook.places(problem.penalised)]
    if prior.intercept:  # θ holds the fitted value at the columns' means in the intercept's place.
        slope[:, 1:] -= slope[:, :1] * problem.data.mean[:-1]
    excess = np.clip(0.0, slope.min(axis=0), slope.max(axis=0))[None]
    whitening = Whitening(problem, *(values[:1] for values in scales.values()))
    rounding = 16 * problem.resolution(theta[0]) / scales["noise_sd"][0] * np.sqrt(problem.size)
    if len(on_kink) and problem.reduction.rank:  # Clipping turns rounding in a narrow direction into a wide one.
        widest = whitening.sd.max() if problem.reduction.full_rank else whitening.scale[0, 0]
        lengths = np.sqrt(problem.data.count) * problem.data.spread(centred=prior.intercept)[:-1][prior.penalised]
        rounding *= max(1.0, widest * (lengths * prior.unit).max() / scales["noise_sd"][0])
    return float(np.abs(whitening.gradient(excess)).max()), _usable(1e-5 + rounding)


def _usable(limit: float) -> float:
    """A comparison that must allow this much for rounding can neither pass nor fail in earnest."""
    return float(limit if limit < 0.1 else np.inf)
