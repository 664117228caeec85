"""Refusing a multilevel model whose posterior, or whose variances, do not exist; and cautions about the rest."""

import math

import numpy as np

from .arguments import Grouping
from .arrays import Array
from .data.cells import Cells
from .engine.collapsed import Collapsed
from .errors import ImproperPosteriorError
from .model import INTERCEPT, NOISE_SD, PRIOR_SCALE
from .priors.scales import Gamma
from .regression import Regression

_FAR_OUT = np.array([9.0, 10.0])
"""Two values of a log scale, above its typical one, between which the log density has become a straight line."""
_LEAST_ALPHA = 0.5
"""The engine follows an sd for 30 log units toward 0. Beyond that, a Gamma has about exp(−30·alpha) of its mass."""
_FAR_FROM_ZERO = 5.0
"""In sds. A slope's column whose mean is further than this from 0 ties the slope to the intercept."""


def require_moments(regression: Regression) -> None:
    model = regression.model
    dof = regression.spectrum.dof
    if NOISE_SD not in model.fixed:
        decay = model.hyperpriors[NOISE_SD].decay[1] if NOISE_SD in model.hyperpriors else 0.0
        if dof + decay + (model.intercept_prior is not None) <= 2:
            raise ImproperPosteriorError(
                f"{regression.data.count:g} sample(s) are too few to learn the noise beside group effects or smooths. "
                "Add rows, or pass noise= a known sd or a proper prior such as HalfNormal."
            )
    if not regression.spectrum.residual and not regression.spectrum.signal.any():
        raise ImproperPosteriorError("The flat coefficients fit y exactly. Drop the group terms and smooths.")

    collapsed = Collapsed(regression)
    has_floor = NOISE_SD in model.fixed or (NOISE_SD in model.hyperpriors and model.hyperpriors[NOISE_SD].proper)
    name = _unreplicated(regression)
    sds = {sd for grouping in model.groupings if grouping.name == name for sd in grouping.sd_names}
    is_tied_to_the_sds = NOISE_SD in model.hyperpriors and sds <= set(model.per_noise)
    if name and not (has_floor or is_tied_to_the_sds):
        raise ImproperPosteriorError(
            f"{name!r} has as many effects as there are rows, so nothing tells its effects from the noise. "
            "Give the rows' known standard errors, or leave the noise and the group scale at their defaults."
        )
    for name, prior in model.hyperpriors.items():
        if name != NOISE_SD and isinstance(prior, Gamma) and prior.alpha < _LEAST_ALPHA:
            raise ValueError(
                f"{prior!r} puts so much of {name} so near 0 that rounding hides it beside group effects or smooths. "
                f"It lies on the sd, and not on a precision. Use an alpha of at least {_LEAST_ALPHA:g}."
            )
        bounded_by_data = name == PRIOR_SCALE and regression.spectrum.full_rank
        if (
            name != NOISE_SD
            and math.isfinite(prior.decay[1])
            and _decay(collapsed, name) < (0.5 if bounded_by_data else 2.5)
        ):
            raise ImproperPosteriorError(
                f"Under {prior!r}, these data leave {name} with no finite variance, as they say too little about it. "
                "Use a prior with a lighter tail, such as HalfNormal or the default."
            )


def _decay(collapsed: Collapsed, name: str) -> float:
    """How fast the log posterior falls, far out along this scale's log. The k-th moment exists if it is above k."""
    points = np.tile(collapsed.space.typical, (2, 1))
    points[:, collapsed.space.place[name]] += _FAR_OUT
    return float(-np.diff(collapsed.log_density(points))[0])


def _unreplicated(regression: Regression) -> str | None:
    """The name of a grouping whose effects alone can fit every row."""
    levels = regression.levels
    if (
        levels.largest is None
        or np.count_nonzero(np.diagonal(levels.factors, axis1=1, axis2=2)) < regression.data.count
    ):
        return None
    return levels.groupings[levels.largest].name


def cautions(regression: Regression) -> list[str]:
    messages = []
    if NOISE_SD not in regression.model.fixed and (name := _unreplicated(regression)):
        messages.append(
            f"{name!r} has as many effects as there are rows, so the data cannot tell its effects from the noise, and "
            "the prior alone divides the scatter between them. Drop the term, or give the rows' standard errors."
        )
    return messages + about_the_groups(regression)


def about_the_groups(regression: Regression) -> list[str]:
    messages: list[str] = []
    cells = regression.data.cells
    if cells is None:
        return messages
    for grouping, (level, values) in zip(regression.model.groupings, cells.members, strict=True):
        if len(grouping.levels) == 1:
            messages.append(
                f"{grouping.name!r} has a single level, so its sd comes from the prior alone and its effect cannot be "
                "told from the intercept. Drop the term, unless more levels are to come."
            )
        for term, column in zip(grouping.terms, values.T, strict=True):
            if term != INTERCEPT:
                is_centred = any(
                    b.grouping.name == grouping.name and term in b.grouping.terms for b in regression.model.bases
                )
                messages += _about_a_slope(cells, grouping, term, level, column, is_centred)
    return messages


def _about_a_slope(
    cells: Cells, grouping: Grouping, term: str, level: Array, column: Array, is_centred: bool
) -> list[str]:
    ones = cells.ones
    if INTERCEPT not in grouping.terms:
        return []
    weights = np.bincount(level, ones**2)
    means = np.bincount(level, ones * column) / np.where(weights > 0, weights, 1.0)
    if np.linalg.norm(column - ones * means[level]) <= 1e-12 * np.linalg.norm(column):
        return [
            f"{term!r} is constant within each level of {grouping.name!r}, so its slope cannot vary between them, and "
            f"the term only lets their spread depend on it. Write (1 | {grouping.name}), unless that is meant."
        ]
    mean = ones @ column / (ones @ ones)
    if not is_centred and abs(mean) * np.linalg.norm(ones) > _FAR_FROM_ZERO * np.linalg.norm(column - mean * ones):
        return [
            f"{term!r} lies far from 0, where the intercepts of {grouping.name!r} are, so taking those as independent "
            f"of its slopes, or giving them an sd, holds the slopes back. Write center({term}) in the group term."
        ]
    return []
