"""A claim is a number that users read, beside the draws that it must follow from.

A sampled estimator's claims must hold to rounding, and its twin's to Monte Carlo error.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ....analytic.interface import EPSILON, Array, Model, Scales, Twin
from ...inference_data import Chains
from .. import rounding, statistics
from ..report import REPORTED, Exact
from .outcomes import Law

POOLING = 1e-3
"""Predictive limits near the data come from draws pooled by their noise sd, which moves their level by under this."""
_OF_A_NEW_LEVEL = 0.01
_RATIOS = {"ratio_lower": "lower", "ratio": "median", "ratio_upper": "upper"}
_TINY = np.finfo(float).tiny


class OtherNoise(NamedTuple):
    """Noise that is not Gaussian, at each draw of the scales. noise.py has checked the methods that this calls."""

    model: Model
    scales: Scales

    @property
    def variance(self) -> Array:
        """Over the square of its scale."""
        return np.reshape(self.model.additive.variance(self.scales) if self.model.tail_power > 2 else np.inf, (-1, 1))

    def below(self, z: Array, variance: Array) -> Array:
        """The cdf of the standard noise plus a Gaussian with that variance."""
        result = self.model.additive.cdf(z, self.scales)
        new = variance.any(axis=0)
        result[:, new] = self.model.additive.with_gaussian(z[:, new], variance[:, new], self.scales)[1]
        return result


class Implied(NamedTuple):
    """At each draw, quantities that are centre + a new level's effects + noise. A parameter is its centre alone."""

    names: list[str]
    centre: Array
    """Shape (draws, quantities), as the next three have."""
    blur: Array
    """How far rounding can move it."""
    variance: Array
    noise_sd: Array
    other: OtherNoise | None = None
    law: Law | None = None
    """An outcome's. The centre and the variance are then its mean and variance."""

    @classmethod
    def of(cls, names: Sequence[Any], values: Array, blur: Array | float = 0.0) -> "Implied":
        nothing = np.broadcast_to(0.0, values.shape)
        return cls(list(map(str, names)), values, np.broadcast_to(blur, values.shape), nothing, nothing)

    @property
    def whole_variance(self) -> Array:
        return np.asarray(self.variance + self.noise_sd**2 * (1.0 if self.other is None else self.other.variance))

    @property
    def sd(self) -> Array:
        return np.asarray(np.sqrt(self.centre.var(axis=0) + self.whole_variance.mean(axis=0)))

    @property
    def slack(self) -> Array | float:
        """In probability or in sds. Under an outcome, two rules for a new level's effects differ by so much."""
        return 0.0 if self.law is None else _OF_A_NEW_LEVEL * self.law.of_new_levels.any(axis=0)

    def below(self, x: Array, *, strictly: bool = False) -> Array:
        """At each draw, the probability of a value at or below x. ``strictly`` matters only for a count."""
        if self.law is not None:
            return self.law.below(x, strictly=strictly)
        if self.other is not None:
            return self.other.below((x - self.centre) / self.noise_sd, self.variance / self.noise_sd**2)
        variance = self.whole_variance
        if not variance.any():
            return np.asarray(self.centre <= x, dtype=float)
        return np.where(variance > 0, ndtr((x - self.centre) / np.sqrt(variance)), self.centre <= x)

    def take(self, index: Array) -> "Implied":
        centre, blur, variance, noise_sd = (values[:, index] for values in self[1:5])
        return Implied(
            [self.names[j] for j in index],
            centre,
            blur,
            variance,
            noise_sd,
            self.other,
            self.law and self.law.take(index),
        )


class Claim(NamedTuple):
    """One kind of reported number, for several quantities."""

    call: str
    statistic: str
    value: Array
    about: Implied
    level: Array | None = None
    """The probability that lies below the value. Without it, the value is the ``"mean"`` or the ``"sd"``."""
    is_light: Array | bool = True
    """Whether its tails are light enough for a few thousand draws to pin down a twin's mean and sd."""

    def take(self, index: Array) -> "Claim":
        level = None if self.level is None else self.level[index]
        return self._replace(value=self.value[index], about=self.about.take(index), level=level)

    @property
    def is_number(self) -> Array:
        """A mean or sd that does not exist is reported as nan or inf. A quantile always exists."""
        return np.isfinite(self.value) if self.level is None else np.ones(len(self.value), dtype=bool)

    @property
    def is_quantile(self) -> bool:
        """If not, any ``level`` is what was reported."""
        return self.level is not None and not self.statistic.startswith("prob")


Finding: TypeAlias = Claim | Exact | pd.DataFrame | str
"""A claim; an exact comparison; a table of statistical ones; or the name of a result that could not be checked."""


def quantile(call: str, statistic: str, value: Any, about: Implied, level: float) -> Claim:
    return Claim(call, statistic, np.asarray(value, dtype=float), about, np.full(len(about.names), level))


def probability(call: str, statistic: str, value: Any, names: Sequence[Any], happens: Array) -> Claim:
    """``happens`` says whether each event does at each draw."""
    not_happening = Implied.of(names, 1.0 - happens)
    return Claim(call, statistic, np.full(len(names), 0.5), not_happening, np.asarray(value, dtype=float))


def described(
    call: str, table: pd.DataFrame, about: Implied, prob: float, is_light: Any = True, line: Implied | None = None
) -> Iterator[Finding]:
    """The claims of a table with the columns of ``summary``. Any other column is named as not checked.

    Odds and rate ratios are the exponentials of ``line``.
    """
    levels = {"lower": (1 - prob) / 2, "median": 0.5, "upper": (1 + prob) / 2}
    for name in table.columns:
        values = table[name].to_numpy()
        if name in ("mean", "sd"):
            yield Claim(call, name, values, about, is_light=is_light)
        elif name in levels:
            yield quantile(call, name, values, about, levels[name])
        elif name in _RATIOS and line is not None:
            with np.errstate(divide="ignore"):
                logs = np.log(values)
            about_logs = line._replace(blur=line.blur + rounding.OPERATIONS * EPSILON)
            yield quantile(call, name, logs, about_logs, levels[_RATIOS[name]]).take(np.flatnonzero(np.isfinite(logs)))
        elif name == "prob_positive":
            yield Claim(call, name, np.zeros(len(table)), about, 1 - values)
        else:
            yield f"{call}[{name!r}]"


def equal(call: str, statistic: str, value: Any, expected: Any, allowed: Any = 0.0) -> Exact:
    """Numbers that follow from others with no Monte Carlo error: to rounding, and to whatever more is ``allowed``."""
    value, expected = np.asarray(value, dtype=float), np.asarray(expected, dtype=float)
    if value.shape != expected.shape:
        return holds(call, statistic, False)
    is_same = (value == expected) | (np.isnan(value) & np.isnan(expected))
    errors = np.where(is_same, 0.0, np.abs(value - expected) / (rounding.EXACT * np.abs(expected) + allowed))
    return Exact(REPORTED, call, statistic, errors.max(initial=0.0), 1.0)


def holds(call: str, statistic: str, is_true: Any) -> Exact:
    return Exact(REPORTED, call, statistic, 0.0 if is_true else np.inf, 1.0)


# Comparisons


def exactly(claim: Claim) -> Iterator[Exact]:
    """The worst of its quantities."""
    claim = claim.take(np.flatnonzero(claim.is_number))
    if len(claim.value):
        error, limit = _of_a_moment(claim) if claim.level is None else _of_a_level(claim, claim.level)
        worst = int(np.argmax(np.nan_to_num(error / limit, nan=np.inf)))
        quantity = f"{claim.call} at {claim.about.names[worst]}"
        yield Exact(REPORTED, quantity, claim.statistic, error[worst], limit[worst])


def _of_a_moment(claim: Claim) -> tuple[Array, Array]:
    """The error in sds, and its limit. A quantity that does not vary is its own unit."""
    about = claim.about
    mean, sd, blur = about.centre.mean(axis=0), about.sd, about.blur.max(axis=0)
    varies = np.ptp(about.centre, axis=0) + about.whole_variance.max(axis=0) > 0
    unit = np.where(varies, sd, np.abs(mean) + _TINY)
    error = np.abs(claim.value - (sd if claim.statistic == "sd" else mean)) / unit
    return error, rounding.EXACT + blur / unit + about.slack


def _of_a_level(claim: Claim, level: Array) -> tuple[Array, Array]:
    """How far the level lies outside the probabilities just below and just above the value, and its limit."""
    about = claim.about
    just_below = np.nextafter(claim.value, -np.inf) if claim.is_quantile else claim.value  # It may lie on a spike.
    least = about.below(just_below - about.blur, strictly=claim.is_quantile).mean(axis=0)
    most = about.below(claim.value + about.blur).mean(axis=0)
    error = np.where(np.isnan(claim.value), np.nan, np.abs(level - np.clip(level, least, most)))
    between_draws = 1 / len(about.centre)
    return error, np.where(about.whole_variance.any(axis=0), between_draws + POOLING, between_draws) + about.slack


def statistically(claim: Claim, chains: Chains, twin: Twin) -> Iterator[pd.DataFrame]:
    testable = claim.is_light if claim.level is None else (claim.level > 0.01) & (claim.level < 0.99)
    if claim.is_quantile:
        testable = testable & (claim.value != 0)  # A spike at 0 is the quantile of many levels.
    is_clear = claim.about.blur.max(axis=0) < rounding.EXACT**0.5 * claim.about.sd
    claim = claim.take(np.flatnonzero(testable & is_clear & claim.is_number))
    if not len(claim.value):
        return
    about = claim.about
    names = [f"{claim.call} at {name}" for name in about.names]
    if claim.level is not None:
        below = about.below(claim.value)
        yield statistics.shares(REPORTED, names, claim.statistic, below, claim.level, chains, twin.effective_tail_draws)
        return
    if claim.statistic == "sd":
        squares = (about.centre - about.centre.mean(axis=0)) ** 2 + about.whole_variance
        series = (claim.value**2 - squares) / (2 * about.sd**2)
    else:
        series = (claim.value - about.centre) / about.sd
    series -= np.clip(series.mean(axis=0), -rounding.EXACT, rounding.EXACT)  # A known noise can leave no scatter.
    yield statistics.zero_mean(
        REPORTED, names, claim.statistic, series, np.ones(len(names)), chains, twin.effective_draws
    )
