"""Tests of a series of draws, each in units of that series' own Monte Carlo error.

Series have shape (draws, quantities). Every test gives a table with a row for each quantity.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special

from ...analytic.interface import Array, Distribution, Precision, Twin
from ..inference_data import by_chain

TAIL = 0.05
FARTHEST = 4.0
"""Normal scores are clipped here, beyond which a reference made of draws knows nothing."""
_KNOTS = special.ndtr(np.linspace(-FARTHEST, FARTHEST, 65))
_BESIDE_ZERO = 1e-300
_DRAWS_PER_DEGREE = 5
"""An ESS is itself an estimate, about as good as a variance from a fifth as many values."""


class Chained(Protocol):
    """Draws that lie chain after chain."""

    @property
    def number(self) -> int: ...


def _effective_size(chains: Chained, series: Array, reference_draws: float) -> Array:
    """The series' ESS, lowered for a reference that is itself only as precise as so many draws."""
    with np.errstate(all="ignore"):
        own = np.nan_to_num(array_stats.ess(by_chain(series, chains.number), method="mean"), nan=len(series))
    return np.asarray(1 / (1 / own + 1 / reference_draws))


def normal_scores(values: Array, reference: Distribution) -> Array:
    """Φ⁻¹(F(x)), standard normal if the draws are right. F is read at a few of the draws, and interpolated."""
    if not values.size:
        return values
    if not values.all():
        return _about_a_spike(values, reference)
    knots = np.sort(values, axis=0)[np.rint(_KNOTS * (len(values) - 1)).astype(int)]
    scores = special.ndtri(np.clip(reference.cdf(knots), 1e-9, 1 - 1e-9))
    columns = [np.interp(*column) for column in zip(values.T, knots.T, scores.T, strict=True)]
    return np.asarray(np.clip(np.column_stack(columns), -FARTHEST, FARTHEST))


def _about_a_spike(values: Array, reference: Distribution) -> Array:
    """F jumps at a spike, so a draw that is exactly 0 takes a level anywhere in the jump."""
    below, above = reference.cdf([[-_BESIDE_ZERO], [_BESIDE_ZERO]])
    anywhere = below + (above - below) * np.random.default_rng(0).uniform(size=values.shape)
    levels = np.where(values == 0, anywhere, reference.cdf(values))
    return np.asarray(np.clip(special.ndtri(levels), -FARTHEST, FARTHEST))


def _rows(
    part: str, names: Sequence[str], statistic: str, error: Array, se: Array, t: Array, ess: Array
) -> pd.DataFrame:
    """t is taken as Student's, and restated as a normal score."""
    tail = special.stdtr(np.maximum(ess / _DRAWS_PER_DEGREE, 2.0), -np.abs(t))
    score = np.minimum(-special.ndtri(np.maximum(tail, 1e-300)), np.abs(t))
    columns = {"part": part, "quantity": list(names), "statistic": statistic, "error": error, "standard_error": se}
    return pd.DataFrame(columns | {"score": np.abs(score)})


def standard_normal(
    part: str, names: Sequence[str], scores: Array, chains: Chained, reference: Twin | Precision | None
) -> pd.DataFrame:
    """Test that each column is standard normal: its mean, its spread and both tails.

    The errors are a shift in sds, the sd's ratio less 1, and a tail's share less 5%.
    """
    bulk_draws = reference.effective_draws if reference else np.inf
    tail_draws = reference.effective_tail_draws if reference else np.inf

    mean = scores.mean(axis=0)
    ess = _effective_size(chains, scores, bulk_draws)
    tables = [_rows(part, names, "mean", mean, ess**-0.5, mean * np.sqrt(ess), ess)]

    squares = (scores - mean) ** 2
    square = squares.mean(axis=0)
    ess = _effective_size(chains, squares, tail_draws)
    t = (np.cbrt(square) - 1 + 2 / (9 * ess)) / np.sqrt(2 / (9 * ess))  # Wilson and Hilferty's cube root.
    tables.append(_rows(part, names, "spread", np.sqrt(square) - 1, (2 * ess) ** -0.5, t, ess))

    for statistic, sign in (("lower tail", -1), ("upper tail", 1)):
        beyond = (sign * scores > -special.ndtri(TAIL)).astype(float)
        tables.append(shares(part, names, statistic, beyond, TAIL, chains, tail_draws))
    return pd.concat(tables)


def shares(
    part: str,
    names: Sequence[str],
    statistic: str,
    series: Array,
    expected: Array | float,
    chains: Chained,
    reference_draws: float,
) -> pd.DataFrame:
    """Test the mean of a series of 0s and 1s. For probabilities in their place, which scatter less, it is lenient."""
    share = series.mean(axis=0)
    ess = _effective_size(chains, series, reference_draws)
    deviance = special.kl_div(share, expected) + special.kl_div(1 - share, 1 - expected)
    t = np.sqrt(2 * ess * np.abs(deviance))  # The binomial's likelihood-ratio root.
    return _rows(part, names, statistic, share - expected, np.sqrt(expected * (1 - expected) / ess), t, ess)


def two_shares(
    part: str, names: Sequence[str], statistic: str, series: Array, sample: Array, chains: Chained, worth: float
) -> pd.DataFrame:
    """Test that a series of 0s and 1s has the mean of a sample, which is worth so many independent draws."""
    own, other = series.mean(axis=0), sample.mean(axis=0)
    ess = _effective_size(chains, series, worth)
    t = 2 * np.sqrt(ess) * (np.arcsin(np.sqrt(other)) - np.arcsin(np.sqrt(own)))  # This steadies the variance.
    return _rows(part, names, statistic, other - own, np.sqrt(own * (1 - own) / ess), t, ess)


def relative_variance(series: Array) -> float:
    """Of the mean of a single series, over that mean squared."""
    ess = np.nan_to_num(array_stats.ess(series[None], method="mean"), nan=len(series))
    return float(series.var() / series.mean() ** 2 / ess)


def zero_mean(
    part: str,
    names: Sequence[str],
    statistic: str,
    series: Array,
    response: Array | None,
    chains: Chained,
    reference_draws: float = np.inf,
) -> pd.DataFrame:
    """Test that each column has mean 0. ``response``, where it is known, is how far an error of one unit moves it."""
    mean = series.mean(axis=0)
    ess = _effective_size(chains, series, reference_draws)
    centred = series - mean
    sd = np.maximum(np.sqrt((centred**2).mean(axis=0)), 1e-100)
    ratio = mean / sd
    skew = (centred**2 * centred).mean(axis=0) / sd**3
    # Hall's (1992) monotone correction for skewness.
    t = np.sqrt(ess) * (ratio + skew * ratio**2 / 3 + skew**2 * ratio**3 / 27 + skew / (6 * ess))
    unit = np.nan if response is None else np.where(response != 0, response, np.nan)
    return _rows(part, names, statistic, mean / unit, sd / np.sqrt(ess) / np.abs(unit), t, ess)
