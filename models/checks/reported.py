"""The reported part: what users read must follow from the draws.

It calls ``summary``, ``predict`` and ``predict_interval`` as a user would, and works the same numbers out from the
arrays of ``idata_``, with none of the code behind those methods. The sampled estimator's must agree to rounding, and
its twin's to Monte Carlo error.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ...analytic import AnalyticRegressor
from ...analytic.interface import (
    EPSILON,
    INTERCEPT,
    NOISE_SD,
    PRIOR_SCALE,
    WEIGHTS,
    Array,
    BayesianRegressor,
    Distribution,
    Grouping,
    Model,
    Scales,
    spaced,
)
from ..inference_data import Chains, effect_names
from . import rounding, statistics
from .report import REPORTED, exact_row

_POOLING = 1e-3
"""Predictive limits near the data come from draws pooled by their noise sd, which moves their level by under this."""
_MOST_TESTED = 24
"""Of the twin's parameters. One piece of code reports them all, and the posterior part tests each one's cdf."""
_DISTINCT = 1e3
"""Roundings between a correlation and ±1, from which on its draws can be told apart."""
_RADII = np.array([[1.5], [4.0], [10.0]])
_LIGHT_TAIL = 1e-3 * _RADII**-5
"""With less probability than this beyond so many widths of the 95% interval, a few thousand draws pin down an sd.
Student's t is that light from about nine degrees of freedom."""


class OtherNoise(NamedTuple):
    """Noise that is not Gaussian, at each draw of the scales. noise.py has checked the methods that this calls."""

    model: Model
    scales: Scales

    @property
    def variance(self) -> Array:
        standard = self.model.likelihood.variance(self.scales) if self.model.tail_power > 2 else np.inf
        return np.asarray(self.scales[NOISE_SD] ** 2 * standard)[:, None]

    def below(self, x: Array, variance: Array) -> Array:
        """The cdf of this noise plus a Gaussian with that variance."""
        likelihood, noise_sd = self.model.likelihood, self.scales[NOISE_SD][:, None]
        result = likelihood.cdf(x / noise_sd, self.scales)
        new = variance.any(axis=0)
        result[:, new] = likelihood.with_gaussian(x[:, new] / noise_sd, variance[:, new] / noise_sd**2, self.scales)[1]
        return result


class Implied(NamedTuple):
    """Quantities that are Normal(centre, variance) at each draw. A parameter has no such variance."""

    names: list[str]
    centre: Array
    """Shape (draws, quantities)."""
    blur: Array
    """How far rounding can move each quantity."""
    variance: Array
    """Of the noise and of any new level's effects, in the shape of ``centre``."""
    other: OtherNoise | None = None
    """Noise that is not Gaussian, and so is not in ``variance``."""

    @property
    def whole_variance(self) -> Array:
        return self.variance if self.other is None else self.variance + self.other.variance

    @property
    def sd(self) -> Array:
        return np.asarray(np.sqrt(self.centre.var(axis=0) + self.whole_variance.mean(axis=0)))

    def below(self, x: Array) -> Array:
        """At each draw, the probability of a value at or below x."""
        if self.other is not None:
            return self.other.below(x - self.centre, self.variance)
        if not self.variance.any():
            return np.asarray(self.centre <= x, dtype=float)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.variance > 0, ndtr((x - self.centre) / np.sqrt(self.variance)), self.centre <= x)

    def take(self, index: Array) -> "Implied":
        names = [self.names[j] for j in index]
        return Implied(names, self.centre[:, index], self.blur[index], self.variance[:, index], self.other)


class Claim(NamedTuple):
    """One kind of reported number, for several quantities."""

    call: str
    statistic: str
    value: Array
    about: Implied
    level: Array | None = None
    """For a quantile, the probability that lies below it."""

    def take(self, index: Array) -> "Claim":
        level = None if self.level is None else self.level[index]
        return self._replace(value=self.value[index], about=self.about.take(index), level=level)


def by_the_sampler(
    estimator: BayesianRegressor[Any], variables: Mapping[str, Array], names: list[str], X: Array
) -> list[pd.DataFrame]:
    """The worst comparison of each kind."""
    tables = []
    for claim in [*_of_parameters(estimator, variables), *_of_predictions(estimator, variables, names, X)]:
        claim = claim.take(np.flatnonzero(_is_number(claim) & (claim.about.sd > 0)))
        if len(claim.value):
            error, limit = _of_a_moment(claim) if claim.level is None else _of_a_quantile(claim, claim.level)
            worst = int(np.argmax(np.nan_to_num(error / limit, nan=np.inf)))
            quantity = f"{claim.call} at {claim.about.names[worst]}"
            tables.append(exact_row(REPORTED, quantity, claim.statistic, error[worst], limit[worst]))
    return tables


def by_the_twin(
    twin: AnalyticRegressor, variables: Mapping[str, Array], names: list[str], X: Array, chains: Chains
) -> list[pd.DataFrame]:
    """A mean or sd is tested only where the tails are light enough for the draws to pin it down."""
    parameters = list(_of_parameters(twin, variables))
    count = len(parameters[0].value)
    tested = spaced(count, _MOST_TESTED)
    parameters = [claim.take(tested) for claim in parameters]
    light = np.concatenate([_light_tailed(twin.posterior_.marginal(name)) for name in parameters[0].about.names])
    claims = [(claim, light) for claim in parameters]
    light = _light_tailed(twin.predictive(_as_given(twin, X))) & _light_tailed(
        twin.predictive(_as_given(twin, X), False)
    )
    claims += [(claim, light) for claim in _of_predictions(twin, variables, names, X)]

    tables = []
    for claim, light in claims:
        testable = light if claim.level is None else (claim.level > 0.01) & (claim.level < 0.99)
        if claim.level is not None and claim.statistic != "prob_positive":
            testable = testable & (claim.value != 0)  # A spike at 0 is the quantile of many levels.
        clear = claim.about.blur < rounding.EXACT**0.5 * claim.about.sd
        claim = claim.take(np.flatnonzero(testable & clear & _is_number(claim)))
        if len(claim.value):
            tables.append(_tested(claim, chains, twin))
    return tables


# What is reported, beside what the draws imply


def _of_parameters(estimator: BayesianRegressor[Any], variables: Mapping[str, Array]) -> Iterator[Claim]:
    weights = variables[WEIGHTS]
    values = [weights]
    sizes = [np.abs(weights)]
    means = [estimator.coef_]
    if INTERCEPT in variables:
        values.insert(0, variables[INTERCEPT])
        sizes.insert(0, _sizes(estimator, variables, np.zeros((1, weights.shape[1]))))
        means.insert(0, np.array([estimator.intercept_]))
    model = estimator.state_.stated
    scales = [name for name in model.sampled if not (name in model.correlations and _is_lost(variables[name]))]
    values += [variables[name] for name in scales]
    sizes += [np.abs(variables[name]) for name in scales]

    table = estimator.summary()
    coefficients = np.concatenate(means)
    table = pd.concat([table.iloc[: len(coefficients)], table.loc[scales]])
    centre = np.column_stack(values)
    implied = Implied(list(table.index), centre, _blur(np.column_stack(sizes)), np.broadcast_to(0.0, centre.shape))
    yield Claim("summary()", "mean", table["mean"].to_numpy(), implied)
    yield Claim("summary()", "sd", table["sd"].to_numpy(), implied)
    for column, level in (("lower", 0.025), ("median", 0.5), ("upper", 0.975)):
        yield Claim("summary()", column, table[column].to_numpy(), implied, np.full(len(table), level))
    yield Claim("summary()", "prob_positive", np.zeros(len(table)), implied, 1 - table["prob_positive"].to_numpy())
    if "prob_included" in table:  # The probability that "the weight is 0", as a number, is below a half.
        on_the_spike = (centre == 0) & table["prob_included"].notna().to_numpy()
        excluded = implied._replace(centre=on_the_spike.astype(float), blur=np.zeros(len(table)))
        included = table["prob_included"].fillna(1.0).to_numpy()
        yield Claim("summary()", "prob_included", np.full(len(table), 0.5), excluded, included)
    yield Claim("coef_", "mean", np.append(coefficients, np.full(len(scales), np.inf)), implied)


def _is_lost(correlation: Array) -> bool:
    """Whether a far origin has pressed its draws so close to ±1 that rounding ties them."""
    return bool(np.quantile(1 - np.abs(correlation), 0.01) < _DISTINCT * EPSILON)


def _of_predictions(
    estimator: BayesianRegressor[Any], variables: Mapping[str, Array], names: list[str], X: Array
) -> Iterator[Claim]:
    draws, width = variables[WEIGHTS].shape
    scales = {
        name: variables.get(name, value * np.ones(draws))
        for name, value in estimator.map_scales_.items()
        if name != PRIOR_SCALE
    }
    model = estimator.state_.stated
    scales |= {name: variables[centred] for name, centred in model.centred.items()}  # The formula's would cancel.
    centre = variables.get(INTERCEPT, np.zeros(draws))[:, None] + variables[WEIGHTS] @ X[:, :width].T
    sizes = _sizes(estimator, variables, X[:, :width])
    variance = np.zeros(centre.shape)
    start = width
    for grouping, matrix in zip(model.groupings, model.term_matrices, strict=True):
        level, Z = X[:, start].astype(int), X[:, start + 1 : start + 1 + len(grouping.terms)]
        start += 1 + len(grouping.terms)
        known = level < len(grouping.levels)
        terms = variables[effect_names(grouping)[0]][:, level[known]] * Z[known]
        centre[:, known] += terms.sum(axis=2)
        sizes[:, known] += np.abs(terms).sum(axis=2)
        variance[:, ~known] += _variance_of_a_new_level(grouping, scales, Z[~known] @ matrix)
    line = Implied(names, centre, _blur(sizes), variance)
    observation = line._replace(variance=variance + scales[NOISE_SD][:, None] ** 2)
    if not model.likelihood.is_gaussian:
        observation = line._replace(other=OtherNoise(model, scales))

    rows = _as_given(estimator, X)
    mean, sd = estimator.predict(rows, return_std=True)
    yield Claim("predict()", "mean", mean, line)
    yield Claim("predict()", "sd", sd, observation)
    for call, limits, implied, tail in (
        ("predict_interval()", estimator.predict_interval(rows), observation, 0.025),
        ("predict_interval(0.8, noise=False)", estimator.predict_interval(rows, 0.8, noise=False), line, 0.1),
    ):
        yield Claim(call, "lower", limits[:, 0], implied, np.full(len(X), tail))
        yield Claim(call, "upper", limits[:, 1], implied, np.full(len(X), 1 - tail))


def _variance_of_a_new_level(grouping: Grouping, scales: Mapping[str, Array], Z: Array) -> Array:
    spreads = [np.outer(scales[name], column) for name, column in zip(grouping.sd_names, Z.T, strict=True)]
    variance = np.sum(np.square(spreads), axis=0)
    for name, (i, j) in grouping.pairs.items():
        variance += 2 * scales[name][:, None] * spreads[i] * spreads[j]
    return np.asarray(variance)


def _as_given(estimator: BayesianRegressor[Any], X: Array) -> Any:
    """With the names that the fitted columns had."""
    if hasattr(estimator, "feature_names_in_") or not X.size:
        return pd.DataFrame(X, columns=estimator.feature_names())
    return X


def _sizes(estimator: BayesianRegressor[Any], variables: Mapping[str, Array], X: Array) -> Array:
    """Of the terms that the line at each row is added up from, by way of the columns' means."""
    terms = np.abs(variables[WEIGHTS]) @ (np.abs(X) + np.abs(estimator.state_.data.mean[:-1])).T
    return np.asarray(terms + np.abs(variables[INTERCEPT])[:, None] if INTERCEPT in variables else terms)


def _blur(sizes: Array) -> Array:
    return np.asarray(rounding.OPERATIONS * EPSILON * sizes.max(axis=0))


def _is_number(claim: Claim) -> Array:
    """A mean or sd that does not exist is reported as nan or inf. A quantile always exists."""
    return np.isfinite(claim.value) if claim.level is None else np.ones(len(claim.value), dtype=bool)


# Comparisons


def _of_a_moment(claim: Claim) -> tuple[Array, Array]:
    """The error in sds, and its limit."""
    sd = claim.about.sd
    implied = claim.about.centre.mean(axis=0) if claim.statistic == "mean" else sd
    limit = [rounding.usable(rounding.EXACT + blur) for blur in claim.about.blur / sd]
    return np.abs(claim.value - implied) / sd, np.array(limit)


def _of_a_quantile(claim: Claim, level: Array) -> tuple[Array, Array]:
    """How far the level lies outside the probabilities just below and just above the quantile, and its limit."""
    about = claim.about
    least = about.below(claim.value - about.blur).mean(axis=0)
    most = about.below(claim.value + about.blur).mean(axis=0)
    error = np.where(np.isnan(claim.value), np.nan, np.abs(level - np.clip(level, least, most)))
    between_draws = 1 / len(about.centre)
    return error, np.where(about.whole_variance.any(axis=0), between_draws + _POOLING, between_draws)


def _tested(claim: Claim, chains: Chains, twin: AnalyticRegressor) -> pd.DataFrame:
    about = claim.about
    names = [f"twin_.{claim.call} at {name}" for name in about.names]
    reference = twin.state_.solution.components
    if claim.level is not None:
        below = about.below(claim.value)
        precision = reference.effective_tail_draws
        return statistics.shares(REPORTED, names, claim.statistic, below, claim.level, chains, precision)
    if claim.statistic == "mean":
        series = (claim.value - about.centre) / about.sd
    else:
        squares = (about.centre - about.centre.mean(axis=0)) ** 2 + about.whole_variance
        series = (claim.value**2 - squares) / (2 * about.sd**2)
    series -= np.clip(series.mean(axis=0), -rounding.EXACT, rounding.EXACT)  # A known noise can leave no scatter.
    response = np.ones(len(names))
    return statistics.zero_mean(REPORTED, names, claim.statistic, series, response, chains, reference.effective_draws)


def _light_tailed(distribution: Distribution) -> Array:
    lower, upper = np.reshape(distribution.ppf([[0.025], [0.975]]), (2, -1))
    centre = (lower + upper) / 2
    reach = _RADII * (upper - lower)
    beyond = distribution.cdf(centre - reach) + distribution.sf(centre + reach)
    return np.asarray((beyond < _LIGHT_TAIL).all(axis=0))
