"""Variance components: how the scatter that the predictors leave is divided between the groupings and the noise."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import NOISE_LEVEL, NOISE_SD, Array, Grouping, Scales, State, interval_levels
from ..result import Result
from ..text import counted, percent, with_interval

_DRAWS = 4000
_SHARE = "share of the variance"


class Components(NamedTuple):
    findings: list[str]
    table: pd.DataFrame
    caption: str


def variances(fitted: State, scales: Scales) -> Array:
    """What each grouping, and last the noise, adds to the variance of a row, on average: a row for each draw."""
    parts = [
        _mean_variance(grouping, member.values.T @ member.values / fitted.data.weight, scales)
        for grouping, member in zip(fitted.stated.groupings, fitted.regression.compact.members, strict=True)
    ]
    return np.column_stack([*parts, _noise_variance(fitted, scales) / fitted.data.mean_precision])


def _noise_variance(fitted: State, scales: Scales) -> Array:
    """A link has no noise on the scale of the line."""
    model = fitted.stated
    if model.outcome is None:
        return np.asarray(scales[NOISE_SD] ** 2 * model.additive.variance(scales))
    if not model.details.noise_levels:
        return np.asarray(scales[NOISE_SD] ** 2 * (np.nan if model.outcome.link else 1.0))
    rows = fitted.regression.kept_rows
    levels = fitted.regression.observed(rows).details[NOISE_LEVEL].astype(int)
    shares = np.bincount(levels, rows.each_count, len(model.details.noise_levels)) / rows.each_count.sum()
    return np.asarray(shares @ np.square([scales[name] for name in model.details.sd_names]))


def _mean_variance(grouping: Grouping, products: Array, scales: Scales) -> Array:
    """The mean of zᵀΣz over the rows, where Σ is the effects' covariance and ``products`` the mean of zzᵀ."""
    sds = np.column_stack([scales[name] for name in grouping.sd_names])
    variance = sds**2 @ np.diag(products)
    for name, (i, j) in grouping.pairs.items():
        variance += 2 * scales[name] * sds[:, i] * sds[:, j] * products[i, j]
    return np.asarray(variance)


def of(result: Result) -> Components | None:
    fitted = result.model.estimator_.state_
    groupings = fitted.stated.groupings
    if not groupings:
        return None
    parts = variances(fitted, fitted.draws(_DRAWS, effects=False).scales)
    low, high = interval_levels(result.prob)
    shares = 100 * parts[:, :-1] / parts.sum(axis=1, keepdims=True)
    shares = np.column_stack([shares, 100 - shares.sum(axis=1)])
    # Interpolating between draws would fail where the noise's variance is infinite.
    sds, shares = np.quantile([np.sqrt(parts).T, shares.T], [low, 0.5, high], axis=2, method="nearest").transpose(
        1, 2, 0
    )
    table = pd.DataFrame(
        {
            "levels": [*(f"{len(grouping.levels):,}" for grouping in groupings), ""],
            "sd": [with_interval(quantiles) for quantiles in sds],
            _SHARE: [with_interval(quantiles, unit="%") for quantiles in shares],
        },
        index=[*(grouping.name for grouping in groupings), "the noise"],
    )
    has_shares = np.isfinite(sds[-1, 1])
    findings = []
    for grouping, (_, sd, share) in zip(groupings, table.to_numpy(), strict=False):
        finding = (
            f"{grouping.name}, with {counted(len(grouping.levels), 'level')}, moves {result.line} by an sd of {sd}."
        )
        findings.append(
            f"{finding} That is {share} of the variance that the predictors leave." if has_shares else finding
        )
    if result.ratio:
        table = table.iloc[:-1].drop(columns=_SHARE)
    elif not has_shares:
        table[_SHARE] = "none"
        findings.append(
            "With 2 degrees of freedom or fewer the noise's variance is infinite, so there are no shares of it."
        )
    if fitted.stated.estimated:
        findings.append("An sd that is set from the data and then held fixed, as by REML, has no interval.")
    caption = f"medians, with {percent(result.prob)} intervals" if fitted.stated.sampled else "fixed values"
    return Components(findings, table, caption)
