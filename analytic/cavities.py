"""What the other rows say of the line at a row, with every coefficient integrated out.

Given its scales, its local variances and, under Student-t noise, its rows' weights, every model is Gaussian. A row
with the weight λ, the residual e and the line's variance σ²h then has the cavity

    y − line ~ Normal(e / (1 − λh), σ²h / (1 − λh)).

Rows are multiplied by the root of their precision throughout. Under normal noise, λ is the count that is left out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtr

from . import density, stacks
from .arrays import LOG_2PI, Array, Scales, blocks, log_sum_exp, sum_of_squares
from .data.rows import Rows
from .likelihoods.base import NOISE_DF
from .model import NOISE_SD
from .regression import Draws, Regression
from .solvers.multilevel.conditional import Given, moments
from .solvers.multilevel.mode import AT_THE_MEAN
from .solvers.multilevel.space import Space
from .solvers.spectral.loo import leverages
from .solvers.student.dense import Dense, fits_densely

_MOST_WORK = 3e10
"""Multiplications, which take some seconds. Where all the draws would need more, they are thinned."""
_WORK_PER_DENSITY = 3000
"""What a row's density at one draw costs, in multiplications."""
_FEWEST_DRAWS = 200
_WEIGHT_NODES = 32
"""Of the trapezoid rule in log λ."""
_NEGLECTED = 1e-5
"""The mass of λ that lies beyond each end of that rule."""


class Predictions(NamedTuple):
    """Of rows, at each of some draws: shape (draws, rows)."""

    log_density: Array
    pit: Array
    error: Array


class AtDraws(NamedTuple):
    predictions: Predictions
    log_likelihood: Array
    """Of as much of each row as is left out, up to a constant."""


class _Cavity(NamedTuple):
    error: Array
    variance: Array
    """Over σ²."""


def integrated(
    regression: Regression, rows: Rows, chosen: Array, left_out: Array, source: Regression, draws: Draws
) -> AtDraws | None:
    """The chosen rows, each without so many of its counts, at draws of ``source``: ``regression``, or a refit of it.

    ``None`` where that would cost too much, or the prior cannot redraw its local variances. Student-t noise needs all
    the fitted rows, and exactly one count left out.
    """
    model = regression.model
    is_robust = model.likelihood.needs_rows
    affordable = int(_MOST_WORK / _work(regression, len(chosen)))
    if affordable < _FEWEST_DRAWS:
        return None
    if is_robust and not (fits_densely(model) and _are_kept(regression, rows) and (left_out == 1).all()):
        return None
    draws = draws.take(slice(None, None, 1 + len(draws.theta) // (affordable + 1)))
    rng = np.random.default_rng(0)
    x = source.units(draws.theta) / model.absolute_scales(draws.scales)
    local = model.block.prior_at(draws.scales).redrawn_variances(x[:, model.places(model.block)], rng)
    if local is None:
        return None
    local = np.maximum(local, AT_THE_MEAN)

    own = rows.take(chosen)
    weighted = own._replace(precision=own.each_precision * left_out)
    if is_robust:
        cavities = _under_row_weights(regression, chosen, source, draws, local, rng)
    elif model.groupings:
        cavities = _by_level(regression, weighted, draws.scales, local)
    else:
        cavities = _spectral(regression, weighted, draws.scales, local)
    log_density, pit, error, log_likelihood = np.empty((4, len(draws.theta), len(chosen)))
    for part, cavity in cavities:
        noise_sd = draws.noise_sd[part, None]
        z = cavity.error / noise_sd
        if is_robust:
            log_density[part], pit[part] = _with_student_noise(z, cavity.variance, draws.scales[NOISE_DF][part, None])
            log_likelihood[part] = log_density[part]
        else:
            log_density[part], pit[part] = _normal(z / np.sqrt(left_out), cavity.variance / left_out + 1)
            log_likelihood[part] = _normal(z, cavity.variance + 1)[0]
        log_density[part] += np.log(np.sqrt(own.each_precision) / noise_sd)
        log_likelihood[part] -= left_out * np.log(noise_sd)
        error[part] = cavity.error / np.sqrt(weighted.each_precision)
    return AtDraws(Predictions(log_density, pit, error), log_likelihood)


def _work(regression: Regression, rows: int) -> float:
    """Roughly the multiplications for one draw."""
    model = regression.model
    if model.likelihood.needs_rows:
        size = regression.size + model.effect_count
        summed = len(regression.kept_rows.y)
    elif model.groupings:
        size = len(regression.levels.within)
        summed = regression.levels.work // size**2
    else:
        size = regression.spectrum.rank
        summed = regression.size
    return float(size**2 * (size + summed + rows) + _WORK_PER_DENSITY * rows)


def _are_kept(regression: Regression, rows: Rows) -> bool:
    """Whether these are the fitted rows, in their order."""
    return np.array_equal(regression.kept_rows.y, rows.y)


def _spectral(regression: Regression, rows: Rows, scales: Scales, local: Array) -> Iterator[tuple[slice, _Cavity]]:
    """As in solvers/spectral/loo.py, where the share of the signal that the prior holds back is now a matrix."""
    model, spectrum = regression.model, regression.spectrum
    fitted = leverages(regression, rows)
    prior_sd = model.absolute_scales(scales) / scales[NOISE_SD][:, None]
    prior_sd[:, model.places(model.block)] *= np.sqrt(local)
    design = spectrum.basis * spectrum.singular
    for part in blocks(len(local), design.size + fitted.left.size + _WEIGHT_NODES * len(rows.y)):
        scaled = prior_sd[part, :, None] * design
        covariance = scaled.mT @ scaled + np.eye(spectrum.rank)
        stacks.diagonal(covariance)[:] = stacks.padded(stacks.diagonal(covariance))
        whitened = stacks.solve(stacks.cholesky(covariance), np.column_stack([fitted.left.T, spectrum.signal])).mT
        left, signal = whitened[:, :-1], whitened[:, -1]
        slack = fitted.slack + sum_of_squares(left)
        yield part, _Cavity((fitted.residual + np.matvec(left, signal)) / slack, 1 / slack - 1)


def _by_level(regression: Regression, rows: Rows, scales: Scales, local: Array) -> Iterator[tuple[slice, _Cavity]]:
    given = Given(Space(regression).ratios_of(scales), local)
    line, variance = moments(regression, given, regression.rows(rows.X), regression.members(rows.X))
    yield slice(None), _without((rows.y - line) * np.sqrt(rows.each_precision), variance * rows.each_precision, 1.0)


def _under_row_weights(
    regression: Regression, chosen: Array, source: Regression, draws: Draws, local: Array, rng: np.random.Generator
) -> Iterator[tuple[slice, _Cavity]]:
    """Each count of a row has its own λ, and these add up to the row's weight."""
    dense = Dense(regression)
    places = np.searchsorted(np.flatnonzero(regression.kept_rows.each_count), chosen)
    first = np.minimum(dense.counts, 1.0)
    for part in blocks(len(local), dense.A.size + dense.size**2 + _WEIGHT_NODES * len(chosen)):
        own = draws.take(part)
        df = own.scales[NOISE_DF][:, None]
        rate = (df + density.standard_residuals(source, own, dense.rows) ** 2) / 2
        of_first = rng.standard_gamma(first * (df + 1) / 2) / rate
        of_rest = rng.standard_gamma((dense.counts - first) * (df + 1) / 2) / rate
        weighted = dense.weighted(of_first + of_rest, np.zeros((len(df), dense.size)))
        precision = weighted.gram + own.noise_sd[:, None, None] ** 2 * dense.prior_precision(own.scales, local[part])[0]
        stacks.diagonal(precision)[:] = stacks.padded(stacks.diagonal(precision))
        root = stacks.cholesky(precision)
        slopes = stacks.solve(root, dense.A[places].T).mT
        line = (slopes @ stacks.solve(root, weighted.pull[..., None]))[..., 0]
        yield part, _without(dense.y[places] - line, sum_of_squares(slopes), of_first[:, places])


def _without(residual: Array, variance: Array, weight: Array | float) -> _Cavity:
    slack = 1 - weight * variance
    return _Cavity(residual / slack, variance / slack)


def _normal(z: Array, variance: Array) -> tuple[Array, Array]:
    """The log density and the cdf."""
    return -(z**2 / variance + np.log(variance) + LOG_2PI) / 2, ndtr(z / np.sqrt(variance))


def _with_student_noise(z: Array, variance: Array, df: Array) -> tuple[Array, Array]:
    """The log density and the cdf of a Gaussian plus a t, which given λ ~ Gamma(ν/2, rate ν/2) is a Gaussian.

    The rule reaches down to the small λ that explain an outlier.
    """
    lowest = np.log(2 * gammaincinv(df / 2, _NEGLECTED) / (df + z**2))
    highest = np.log(2 * gammaincinv((df + 1) / 2, 1 - _NEGLECTED) / df)
    logs = np.linspace(lowest, highest, _WEIGHT_NODES, axis=-1)
    log_mass = df[..., None] / 2 * (logs - np.exp(logs))
    log_mass -= log_sum_exp(log_mass)[..., None]
    log_density, cdf = _normal(z[..., None], variance[..., None] + np.exp(-logs))
    return log_sum_exp(log_mass + log_density), np.vecdot(np.exp(log_mass), cdf)
