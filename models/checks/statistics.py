"""Tests of a series of draws, each in units of that series' own Monte Carlo error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special

from ...analytic.arrays import Array
from ...analytic.distributions.frozen import Distribution
from ...analytic.posterior import Solution
from ..trace import Chains

_TAIL = 0.05
_FARTHEST = 4.0
"""Normal scores are clipped here, beyond which a reference made of draws knows nothing."""
_KNOTS = special.ndtr(np.linspace(-4.0, 4.0, 65))


def effective_size(chains: Chains, series: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(array_stats.ess(chains.split(series), method="mean"), nan=len(series)))


def normal_scores(values: Array, reference: Distribution) -> Array:
    """Φ⁻¹(F(x)), standard normal if the draws are right. F is read at a few of the draws, and interpolated."""
    knots = np.sort(values, axis=0)[np.rint(_KNOTS * (len(values) - 1)).astype(int)]
    scores = special.ndtri(np.clip(reference.cdf(knots), 1e-9, 1 - 1e-9))
    columns = [np.interp(*column) for column in zip(values.T, knots.T, scores.T, strict=True)]
    return np.asarray(np.clip(np.column_stack(columns), -_FARTHEST, _FARTHEST))


def _rows(
    part: str, names: Sequence[str], statistic: str, error: Array, se: Array, t: Array, ess: Array
) -> pd.DataFrame:
    """An ESS is itself an estimate, about as good as a variance from ESS/5 values, so t is taken as Student's."""
    tail = special.stdtr(np.maximum(ess / 5, 2.0), -np.abs(t))
    z = np.sign(t) * np.minimum(-special.ndtri(np.maximum(tail, 1e-300)), np.abs(t))
    columns = {"part": part, "quantity": list(names), "statistic": statistic, "error": error, "standard_error": se}
    return pd.DataFrame(columns | {"score": np.abs(z)})


def compare(part: str, names: Sequence[str], scores: Array, chains: Chains, reference: Solution | None) -> pd.DataFrame:
    """Test that each column is standard normal: its mean, its spread and both tails.

    The errors are a shift in sds, the sd's ratio less 1, and a tail's share less 5%.
    """

    bulk, tails = (reference.effective_draws, reference.effective_tail_draws) if reference else (np.inf, np.inf)

    def size(series: Array, reference_draws: float = tails) -> Array:
        return np.asarray(1 / (1 / effective_size(chains, series) + 1 / reference_draws))

    mean, ess = scores.mean(axis=0), size(scores, bulk)
    tables = [_rows(part, names, "mean", mean, ess**-0.5, mean * np.sqrt(ess), ess)]
    square, ess = (scores**2).mean(axis=0), size(scores**2)
    t = (np.cbrt(square) - 1 + 2 / (9 * ess)) * np.sqrt(4.5 * ess)  # Wilson and Hilferty's cube root.
    tables.append(_rows(part, names, "spread", np.sqrt(square) - 1, (2 * ess) ** -0.5, t, ess))
    for statistic, sign in (("lower tail", -1), ("upper tail", 1)):
        beyond = (sign * scores > -special.ndtri(_TAIL)).astype(float)
        share, ess = beyond.mean(axis=0), size(beyond)
        deviance = special.kl_div(share, _TAIL) + special.kl_div(1 - share, 1 - _TAIL)
        t = np.sqrt(2 * ess * np.abs(deviance))  # The binomial's likelihood-ratio root.
        tables.append(_rows(part, names, statistic, share - _TAIL, np.sqrt(_TAIL * (1 - _TAIL) / ess), t, ess))
    return pd.concat(tables)


def zero_mean(
    part: str,
    names: Sequence[str],
    statistic: str,
    series: Array,
    response: Array,
    chains: Chains,
    reference_draws: float = np.inf,
) -> pd.DataFrame:
    """Test that each column has mean 0. ``response`` is how far an error of one unit moves it; 0 if unknown."""
    mean, ess = series.mean(axis=0), 1 / (1 / effective_size(chains, series) + 1 / reference_draws)
    centred = series - mean
    sd = np.maximum(np.sqrt((centred**2).mean(axis=0)), 1e-100)
    ratio, skew = mean / sd, (centred**2 * centred).mean(axis=0) / sd**3
    # Hall's (1992) monotone correction for skewness.
    t = np.sqrt(ess) * (ratio + skew * ratio**2 / 3 + skew**2 * ratio**3 / 27 + skew / (6 * ess))
    unit = np.where(response != 0, response, np.nan)
    return _rows(part, names, statistic, mean / unit, sd / np.sqrt(ess) / np.abs(unit), t, ess)
