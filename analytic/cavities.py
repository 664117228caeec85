"""What the other rows say of the line at a row, with every coefficient integrated out.

Given its scales, its local variances and, under heavy-tailed noise, its rows' weights, every model is Gaussian. A row
with the weight λ, the residual e and the line's variance σ²h then has the cavity

    y − line ~ Normal(e / (1 − λh), σ²h / (1 − λh)).

Rows are multiplied by the root of their precision throughout. Under normal noise, λ is the count that is left out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from . import density, stacks
from .arrays import LOG_2PI, Array, blocks, sum_of_squares
from .data.rows import Rows
from .engine.conditional import AT_THE_MEAN, Given
from .engine.conditioning import condition
from .engine.space import to_ratios
from .engine.spectral import leverages
from .likelihoods.base import ScaleMixture
from .regression import Draws, Regression
from .solvers.reweighted.rowwise import Rowwise, fits_densely

_MOST_WORK = 3e10
"""Multiplications, which take some seconds. Where all the draws would need more, they are thinned."""
_WORK_PER_DENSITY = 3000
"""What a row's density at one draw costs, in multiplications."""
_FEWEST_DRAWS = 200
_CELLS_PER_ROW = 32
"""About the nodes of a rule for a row's weight, for sizing blocks."""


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

    ``None`` where that would cost too much, or the prior or the noise cannot redraw its latent variables. Heavy-tailed
    noise needs all the fitted rows, and exactly one count left out.
    """
    model, likelihood = regression.model, regression.model.likelihood
    affordable = int(_MOST_WORK / _work(regression, len(chosen)))
    if affordable < _FEWEST_DRAWS or not model.block.prior.can_redraw:
        return None
    can_reweight = isinstance(likelihood, ScaleMixture) and fits_densely(model)
    if not (likelihood.is_gaussian or (can_reweight and _are_kept(regression, rows) and (left_out == 1).all())):
        return None
    draws = draws.take(slice(None, None, 1 + len(draws.theta) // (affordable + 1)))
    rng = np.random.default_rng(0)
    x = source.units(draws.theta) / model.absolute_scales(draws.scales)
    local = model.block.prior_at(draws.scales).redrawn_variances(x[:, model.places(model.block)], rng)
    given = Given(to_ratios(model, draws.scales), np.maximum(local, AT_THE_MEAN))

    own = rows.take(chosen)
    weighted = own._replace(precision=own.each_precision * left_out)
    if isinstance(likelihood, ScaleMixture):
        cavities = _under_row_weights(Rowwise(regression), likelihood, chosen, source, draws, given, rng)
    else:
        cavities = (_spectral if _is_spectral(regression) else _by_level)(regression, weighted, given)
    log_density, pit, error, log_likelihood = np.empty((4, len(draws.theta), len(chosen)))
    for part, cavity in cavities:
        noise_sd = draws.noise_sd[part, None]
        z = cavity.error / noise_sd
        if isinstance(likelihood, ScaleMixture):
            log_density[part], pit[part] = likelihood.with_gaussian(z, cavity.variance, given.take(part).ratios)
            log_likelihood[part] = log_density[part]
        else:
            log_density[part], pit[part] = _normal(z / np.sqrt(left_out), cavity.variance / left_out + 1)
            log_likelihood[part] = _normal(z, cavity.variance + 1)[0]
        log_density[part] += np.log(np.sqrt(own.each_precision) / noise_sd)
        log_likelihood[part] -= left_out * np.log(noise_sd)
        error[part] = cavity.error / np.sqrt(weighted.each_precision)
    return AtDraws(Predictions(log_density, pit, error), log_likelihood)


def _is_spectral(regression: Regression) -> bool:
    """Whether the spectrum says all that is known of the coefficients, beside their blocks' priors."""
    return not regression.model.groupings and regression.intercept_row is None


def _work(regression: Regression, rows: int) -> float:
    """Roughly the multiplications for one draw."""
    model = regression.model
    if not model.likelihood.is_gaussian:
        size = regression.size + model.effect_count
        summed = len(regression.kept_rows.y)
    elif not _is_spectral(regression):
        size = len(regression.levels.within)
        summed = regression.levels.work // size**2
    else:
        size = regression.spectrum.rank
        summed = regression.size
    return float(size**2 * (size + summed + rows) + _WORK_PER_DENSITY * rows)


def _are_kept(regression: Regression, rows: Rows) -> bool:
    """Whether these are the fitted rows, in their order."""
    return np.array_equal(regression.kept_rows.y, rows.y)


def _spectral(regression: Regression, rows: Rows, given: Given) -> Iterator[tuple[slice, _Cavity]]:
    """As in engine/spectral.py, where the share of the signal that the prior holds back is now a matrix."""
    spectrum = regression.spectrum
    fitted = leverages(regression, rows)
    prior_sd = given.prior_sds(regression.model)
    design = spectrum.basis * spectrum.singular
    for part in blocks(given.size, design.size + fitted.left.size + _CELLS_PER_ROW * len(rows.y)):
        scaled = prior_sd[part, :, None] * design
        covariance = scaled.mT @ scaled + np.eye(spectrum.rank)
        stacks.diagonal(covariance)[:] = stacks.padded(stacks.diagonal(covariance))
        whitened = stacks.solve(stacks.cholesky(covariance), np.column_stack([fitted.left.T, spectrum.signal])).mT
        left, signal = whitened[:, :-1], whitened[:, -1]
        slack = fitted.slack + sum_of_squares(left)
        yield part, _Cavity((fitted.residual + np.matvec(left, signal)) / slack, 1 / slack - 1)


def _by_level(regression: Regression, rows: Rows, given: Given) -> Iterator[tuple[slice, _Cavity]]:
    residual, slack = condition(regression, given).residuals(rows)
    yield slice(None), _Cavity((residual / slack).T, 1 / slack.T - 1)


def _under_row_weights(
    rowwise: Rowwise,
    likelihood: ScaleMixture,
    chosen: Array,
    source: Regression,
    draws: Draws,
    given: Given,
    rng: np.random.Generator,
) -> Iterator[tuple[slice, _Cavity]]:
    """Each count of a row has its own λ, and these add up to the row's weight."""
    places = np.searchsorted(np.flatnonzero(rowwise.regression.kept_rows.each_count), chosen)
    first = np.minimum(rowwise.counts, 1.0)
    for part in blocks(given.size, rowwise.A.size + rowwise.size**2 + _CELLS_PER_ROW * len(chosen)):
        own = draws.take(part)
        z = density.standard_residuals(source, own, rowwise.rows)
        of_first = likelihood.redrawn_weights(z, first, own.scales, rng)
        of_rest = likelihood.redrawn_weights(z, rowwise.counts - first, own.scales, rng)
        reweighted = rowwise.given_weights(of_first + of_rest, np.zeros((len(z), rowwise.size)))
        line, variance = reweighted.conditional(given.take(part)).dense.moments(rowwise.A[places])
        slack = 1 - of_first[:, places] * variance
        yield part, _Cavity((rowwise.y[places] - line) / slack, variance / slack)


def _normal(z: Array, variance: Array) -> tuple[Array, Array]:
    """The log density and the cdf."""
    return -(z**2 / variance + np.log(variance) + LOG_2PI) / 2, ndtr(z / np.sqrt(variance))
