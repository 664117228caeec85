"""What float64 cannot hold or resolve is refused, since the numbers that it would give look like any others."""

import numpy as np

from .arrays import TINY, Array
from .data.summary import Summary
from .errors import listed
from .model import NOISE_SD, PRIOR_SCALE, InterceptPrior, Model

_SMALLEST = 1e-130
"""Of y, a weight or a scale, and its inverse is the largest. Their variances must not underflow or overflow, though an
sd can be 1e-20 of the size."""
_MOST_ROWS = 1e18
"""For learning a scale. The noise sd is then known to nine digits, which leaves seven to describe its posterior."""
_MOST_SAMPLED_ROWS = 1e14
"""The log density is the count of rows times a number that is seldom above 30, and is rounded at 2e-16 of its size.
At this count the rounding nears 1, which is all that tells a likely point from an unlikely one."""
_MOST_ROUNDING = 1e-3
"""Of the masses on a grid of scales. Its stated error then passes a hundredth of an sd."""
_NARROWEST = 1e-12
"""Of the intercept's prior, beside the size of y. The intercept is found by subtraction from numbers of that size."""


def require_representable(data: Summary, model: Model) -> None:
    """The sizes of the data, and of the weights that they imply, must leave room for their squares."""
    if data.count > _MOST_ROWS and len(model.fixed) < len(model.scales):
        raise ValueError(
            f"The sample weights count {data.count:.3g} rows, and a scale cannot be learned from more than "
            f"{_MOST_ROWS:g}. If they are precisions and not counts, pass weight_kind='precision'."
        )
    sizes = _sizes(data, model.intercept)
    columns = sizes[:-1]
    target = sizes[-1]
    if 0 < target < _SMALLEST:
        raise ValueError(f"y varies by only about {target:.0e}. Change its units: the limit is {_SMALLEST:g}.")

    # Under a prior in the data's units, the weight of a small column stays at the prior's size. Others grow to fit y.
    grows = ~model.penalised | model.block.standardised | (columns == columns.max(initial=0.0))
    too_small = grows & (columns > 0) & (columns < _SMALLEST * max(target, 1.0))
    too_large = (target > 0) & (target < _SMALLEST * columns)
    if (beyond := too_small | too_large).any():
        raise ValueError(
            f"The columns {listed(np.array(model.features)[beyond])} vary by about {columns[beyond][0]:.0e} and y by "
            f"{target:.0e}, which puts their weights' variances beyond float64. Change their units, or those of y."
        )
    _require_moderate_priors(model, columns[model.penalised], noise=model.fixed.get(NOISE_SD, target or 1.0))
    if model.intercept_prior is not None:
        _require_moderate_intercept(model.intercept_prior, max(target, abs(data.mean[-1])) or 1.0)


def _require_moderate_intercept(prior: InterceptPrior, size: float) -> None:
    """``size`` is that of y."""
    if prior.sd < _NARROWEST * max(size, abs(prior.mean)):
        raise ValueError(
            f"The intercept's prior, {prior}, is so narrow that rounding hides its width. "
            "If the intercept is known, subtract it from y and fit without one."
        )
    if prior.sd * _SMALLEST > min(size, 1.0):
        raise ValueError(
            f"The intercept's prior, {prior}, is so wide that its variance is beyond float64. Leave it flat."
        )


def _require_moderate_priors(model: Model, columns: Array, noise: float) -> None:
    """The solvers square the fixed scales, their ratio, and the prior's spread of each column's part in y."""
    log_limit = -np.log(_SMALLEST)
    log_noise = np.log(noise)
    group_sds = [value for name, value in model.fixed.items() if name in model.typical_ratios]
    logs = [np.array([log_noise]), np.log(group_sds), np.log(group_sds) - log_noise]
    if PRIOR_SCALE in model.fixed:
        log_sds = model.unit.log_factors[: len(columns)] + np.log(model.fixed[PRIOR_SCALE])
        if model.block.relative:
            log_sds = log_sds + log_noise
        log_parts = log_sds + np.log(np.maximum(columns, TINY))
        logs += [log_sds, log_sds - log_noise, np.maximum(log_parts - min(log_noise, 0.0), 0.0)]
    if np.abs(np.concatenate(logs)).max() > log_limit:
        raise ValueError(
            "The noise sd, the prior's scale or their ratio is so far from 1 that its square is beyond float64. "
            "Change the units of the data, or pass prior='flat' in place of a huge scale."
        )


def require_resolved(rounding: float) -> None:
    """``rounding`` is the relative error that float64 leaves in the posterior density of the scales."""
    if not rounding < _MOST_ROUNDING:
        raise ValueError(
            "The posterior of the scales is lost in rounding. Either huge sample weights repeat rows that the columns "
            "fit exactly, or a prior contradicts the data by millions of sds. Pass a known noise sd, divide the "
            "weights by their mean, or check the units of the priors."
        )


def require_resolvable(data: Summary) -> None:
    """Refuse to sample a posterior that is too narrow for floating point to find its way around."""
    if data.count > _MOST_SAMPLED_ROWS:
        raise ValueError(
            f"The sample weights count as {data.count:.3g} rows, and beyond {_MOST_SAMPLED_ROWS:.0e} rounding hides "
            "the density that MCMC moves by. A weight says how often its row was seen: if these only say which rows "
            "matter more, divide them by their mean. Otherwise use the analytic estimator."
        )


def require_precise(rounding: float) -> None:
    """``rounding`` is how far float64 can have moved the coefficients' posterior, in its own sds."""
    if not rounding < _MOST_ROUNDING:
        raise ValueError(
            "The noise is so small beside the group effects or the smooths that rounding hides it. "
            "If they fit y exactly, pass a known noise sd."
        )


def _sizes(data: Summary, centred: bool) -> Array:
    """Roughly the spread of each column of ``[X y]``, found without squaring anything."""
    return np.asarray(np.abs(data.root(centred)).max(axis=0, initial=0.0) / np.sqrt(data.weight))
