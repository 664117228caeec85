"""Identities for a sparse prior, whose spike or pole at 0 has no gradient to integrate by parts.

With all else held still, the likelihood of one standardised weight is exp(qx − sx²/2). Given its local variance v,

    x ~ Normal(qv / (1 + sv), v / (1 + sv)),   and v has the mass   p(v) · (1 + sv)^−½ · exp(q²v / 2(1 + sv)).

Summing over v gives x's cdf, which is uniform at true draws, and the average of the prior's score for each scale. The
sampler's own local variances play no part: draws that are judged by those agree with them even when both are wrong.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ....analytic import WeightPrior
from ....analytic.interface import (
    NOISE_SD,
    PRIOR_SCALE,
    Array,
    Draws,
    Model,
    Regression,
    ScaleMixture,
    SparsePrior,
    blocks,
    density,
    sum_of_squares,
)
from ...inference_data import Chains
from ..report import IDENTITIES
from ..statistics import FARTHEST, standard_normal, zero_mean
from . import variables

_NODES = 64
"""About the most that a local variance needs, for sizing blocks."""
_DIRECTIONS = 4
"""Of those that the data determine best, and as many of those that they determine worst."""
_TRIAL_DRAWS = 200
_TRIAL_WIDENING = 0.05
"""So many draws are widened by this much, to learn how far that moves the test of all spreads."""


@dataclass(frozen=True)
class _Absent(WeightPrior):
    """It stands in for the sparse prior, so that the densities and gradients are those of everything else."""

    standard_sd = 1.0

    def log_density(self, x: Array) -> Array:
        return np.zeros(x.shape)

    def score(self, x: Array) -> Array:
        return np.zeros(x.shape)

    def local_variances(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.ones(shape)


class _Site(NamedTuple):
    """Each weight's likelihood, in arrays of shape (draws, weights)."""

    x: Array
    slope: Array
    """At x."""
    s: Array


class _Given(NamedTuple):
    """What follows for each weight from all the others."""

    level: Array
    """The cdf at the draw. On a spike it is anywhere in the cdf's jump."""
    on_spike: Array
    """The probability of being there."""
    by_scale: Array
    by_slab: Array
    """The averages of the derivatives of the log prior, by the logs of t and of the slab's sd."""


def apply_to(model: Model) -> bool:
    """They need a likelihood that is Gaussian in each weight, at least given the rows' weights."""
    return model.likelihood.is_gaussian or isinstance(model.likelihood, ScaleMixture)


def compare(regression: Regression, chains: Chains) -> list[pd.DataFrame]:
    model, draws = regression.model, chains.draws
    rest = replace(regression, model=replace(model, blocks=(replace(model.block, prior=_Absent()), *model.blocks[1:])))
    rng = np.random.default_rng(0)
    design = _in_units(regression, regression.compact.rows)
    site = _site(regression, rest, design, draws)
    uniforms = rng.uniform(size=site.x.shape)
    given = _given(regression, draws, site, uniforms)

    own = regression.penalised.copy()
    own[own] = model.places(model.block)
    names = list(model.block.names)
    scores = _normal_scores(given.level)
    each = standard_normal(IDENTITIES, names, scores, chains, None)
    each.loc[each["statistic"] == "spread", "standard_error"] = np.nan  # A weight's own spread moves this by less.
    pooled = _excess_spread(site, given)
    response = _response_to_widening(regression, rest, design, draws, uniforms, pooled)
    tables = [each, zero_mean(IDENTITIES, ["all weights"], "spread", pooled, response, chains)]
    if model.selects:
        level = np.where(site.x == 0, uniforms * given.on_spike, 1 - uniforms * (1 - given.on_spike))
        excess = _normal_scores(level).mean(axis=1, keepdims=True)
        tables.append(zero_mean(IDENTITIES, ["columns included"], "number", excess, None, chains))
    if len(names) > 1 and model.likelihood.is_gaussian:
        tables += _along_directions(regression, design, site, chains, rng)

    # The stand-in keeps each weight's factor of 1/t, whose score is −1.
    by_scale = (given.by_scale + 1).sum(axis=1)
    by_noise = given.by_slab.sum(axis=1) + (by_scale if model.block.relative else 0.0)
    return tables + variables.compare_the_rest(rest, chains, ~own, {PRIOR_SCALE: by_scale, NOISE_SD: by_noise})


def _normal_scores(levels: Array) -> Array:
    return np.asarray(np.clip(ndtri(np.clip(levels, 0.0, 1.0)), -FARTHEST, FARTHEST))


def _excess_spread(site: _Site, given: _Given) -> Array:
    """For each draw, the mean of z² − 1 over the weights. Those on a spike would only add noise, and count as 0."""
    beside_the_spike = (given.level - given.on_spike * (site.x > 0)) / (1 - given.on_spike)
    return np.asarray(np.where(site.x != 0, _normal_scores(beside_the_spike) ** 2 - 1, 0.0).mean(axis=1, keepdims=True))


def _in_units(regression: Regression, by_theta: Array) -> Array:
    """From rows of the design, or gradients, to those of the sparse weights in the prior's units."""
    model = regression.model
    return np.asarray(model.unit.per_unit(by_theta[:, regression.penalised])[:, model.places(model.block)])


def _site(regression: Regression, rest: Regression, design: Array, draws: Draws) -> _Site:
    model = rest.model
    if isinstance(model.likelihood, ScaleMixture):
        slope, information = _given_fresh_row_weights(rest, model.likelihood, draws)
        if (row := regression.intercept_row) is not None:
            slope += np.outer((row.mean - draws.theta @ row.of_theta) / row.sd, _intercept_row(regression))
    else:
        slope, information = _in_units(rest, density.gradient(rest, draws)), sum_of_squares(design.T)
    scale = model.block.absolute_scale(draws.scales)[:, None]
    x = regression.units(draws.theta)[:, model.places(model.block)] / scale
    curvature = information * (scale / draws.noise_sd[:, None]) ** 2 + (scale * _intercept_row(regression)) ** 2
    return _Site(x, slope * scale, curvature)


def _intercept_row(regression: Regression) -> Array:
    """Its prior is a Gaussian factor in the sparse weights too. These are its slopes in them, over its sd."""
    row = regression.intercept_row
    by_theta = np.zeros(regression.size) if row is None else row.of_theta / row.sd
    return _in_units(regression, by_theta[None]).ravel()


def _given_fresh_row_weights(regression: Regression, likelihood: ScaleMixture, draws: Draws) -> tuple[Array, Array]:
    """The noise is Gaussian given those. Return the log likelihood's slope, and σ² times its curvature."""
    rng = np.random.default_rng(1)
    rows = regression.kept_rows
    design = _in_units(regression, regression.rows(rows.X)) * np.sqrt(rows.each_precision)[:, None]
    slope, information = np.empty((2, len(draws.theta), design.shape[1]))
    for part in blocks(len(draws.theta), len(rows.y)):
        own = draws.take(part)
        z = density.standard_residuals(regression, own, rows)
        weights = likelihood.redrawn_weights(z, rows.each_count, own.scales, rng)
        slope[part] = (weights * z) @ design / own.noise_sd[:, None]
        information[part] = weights @ design**2
    return slope, information


def _given(regression: Regression, draws: Draws, site: _Site, uniforms: Array) -> _Given:
    result = np.empty((len(_Given._fields), *site.x.shape))
    for part in blocks(len(site.x), _NODES * site.x.shape[1]):
        prior = cast(SparsePrior, regression.model.block.prior_at(draws.take(part).scales))
        x, slope, s = (values[part, :, None] for values in site)
        q = slope + s * x
        z_squared = np.where(s > 0, q**2 / s, 0.0)
        log_mass, v, slab_share = prior.nodes(x[..., 0], float(np.sqrt(np.where(s > 0, (1 + z_squared) / s, 0)).max()))

        shrinkage = 1 / (1 + s * v)
        log_mass = log_mass + (np.log(shrinkage) - z_squared * shrinkage) / 2
        mass = np.exp(log_mass - log_mass.max(axis=-1, keepdims=True))
        mass /= mass.sum(axis=-1, keepdims=True)

        variance = v * shrinkage
        z = (x - q * variance) / np.sqrt(variance)  # On a spike this is 0/0, and beside one it is infinite.
        below = np.where(np.isnan(z), uniforms[part, :, None], ndtr(z))
        by_sd = mass * (1 - shrinkage) * (z_squared * shrinkage - 1)
        by_slab = (by_sd * slab_share).sum(axis=-1)
        result[:, part] = np.vecdot(mass, below), (mass * (v == 0)).sum(axis=-1), by_sd.sum(axis=-1) - by_slab, by_slab
    return _Given(*result)


def _response_to_widening(
    regression: Regression, rest: Regression, design: Array, draws: Draws, uniforms: Array, pooled: Array
) -> Array:
    """How far the pooled test moves, per unit of error in all spreads. Draws on a spike stay there."""
    tried = np.linspace(0, len(pooled) - 1, _TRIAL_DRAWS).astype(int)

    def widened_draws(values: Array) -> Array:
        centre = values.sum(axis=0) / np.maximum(np.count_nonzero(values, axis=0), 1)
        own = values[tried]
        return np.where(own == 0, 0.0, own + _TRIAL_WIDENING * (own - centre))

    theta = regression.with_units(widened_draws(draws.theta), widened_draws(regression.units(draws.theta)))
    wider = draws.take(tried)._replace(theta=theta)
    site = _site(regression, rest, design, wider)
    widened = _excess_spread(site, _given(regression, wider, site, uniforms[tried]))
    return np.array([(widened - pooled[tried]).mean() / _TRIAL_WIDENING])


def _along_directions(
    regression: Regression, design: Array, site: _Site, chains: Chains, rng: np.random.Generator
) -> list[pd.DataFrame]:
    """Given fresh local variances, the posterior is Gaussian, and so is its slope along any direction e.

    That slope has the variance eᵀ(precision)e. It sees an error that collinear weights hide from each other. A weight
    takes part in a direction as far as the data, and not its prior, determine it.
    """
    block, draws = regression.model.block, chains.draws
    v = cast(SparsePrior, block.prior_at(draws.scales)).redrawn_variances(site.x, rng)
    ratio = block.absolute_scale(draws.scales) / draws.noise_sd
    basis = np.linalg.svd(design, full_matrices=False).Vh
    chosen = np.unique(np.clip([*range(_DIRECTIONS), *range(len(basis) - _DIRECTIONS, len(basis))], 0, len(basis) - 1))
    scores = []
    for direction in basis[chosen]:
        per_variance = direction * site.s / (1 + site.s * v)
        e = per_variance * v
        slope = np.vecdot(e, site.slope) - np.vecdot(per_variance, site.x)
        variance = ratio**2 * sum_of_squares(e @ design.T) + np.vecdot(per_variance, e)
        variance += (ratio * draws.noise_sd * (e @ _intercept_row(regression))) ** 2
        scores.append(np.where(variance > 0, slope / np.sqrt(variance), rng.standard_normal(len(e))))
    names = [f"direction {k + 1}" for k in chosen]
    along = np.clip(np.column_stack(scores), -FARTHEST, FARTHEST)
    return [standard_normal(IDENTITIES, names, along, chains, None).assign(joint=True)]
