"""The likelihood and the priors as plain densities, straight from the summary, or from the rows if it has them.

Nothing here uses the spectrum, so these functions can check whatever does. The check holds them in turn to the
plain PyMC model.
"""

from collections.abc import Callable, Sequence

import numpy as np

from . import stacks
from .arrays import CACHED_CELLS, LOG_2PI, Array, Scales, blocks, side_by_side, summed_over_rows
from .data.cells import indicators
from .data.rows import Rows
from .likelihoods import counts
from .likelihoods.outcome import Observed
from .posterior.response import law_of
from .priors import groups
from .priors.groups import LKJ
from .regression import Compact, Draws, Functions, Regression


def log_likelihood(regression: Regression, draws: Draws) -> Array:
    """log p(y | θ, b, σ) = −n log(σ√2π) − RSS / 2σ², plus half the sum of the logs of any precisions.

    Under any other noise than the normal, it is a sum over the rows.
    """
    data = regression.data
    if outcome := regression.model.outcome:
        return _summed(regression, draws, outcome.log_density)
    if not regression.model.likelihood.is_gaussian:
        of_z = _of_the_residuals(regression, draws)
    else:
        of_z = -residual_squares(regression, draws) / (2 * draws.noise_sd**2) - data.count * LOG_2PI / 2
    return np.asarray(of_z - data.count * np.log(draws.noise_sd) + data.log_precision / 2)


def _of_the_residuals(regression: Regression, draws: Draws) -> Array:
    """Σ count × log p(z), where z is a row's residual over its noise sd."""
    rows = regression.kept_rows
    functions, counts, root_precision = regression.functions(rows.X), rows.each_count, np.sqrt(rows.each_precision)

    def term(part: slice, run: slice) -> Array:
        own = draws.take(part)
        z = regression.line(own, functions.take(run))
        z -= rows.y[run]
        z *= root_precision[run] / -own.noise_sd[:, None]
        return regression.model.additive.total_log_density(z, counts[run], own.scales)

    return summed_over_rows(term, len(draws.theta), len(rows.y))


def _in_blocks(work: Callable[[Draws], Array], draws: Draws, cells: int, block: int | None = None) -> Array:
    """A row for each draw, which needs so many ``cells``."""
    return np.concatenate(side_by_side(lambda part: work(draws.take(part)), blocks(len(draws.theta), cells, block)))


def _summed(regression: Regression, draws: Draws, term: Callable[[Observed, Array, Scales], Array]) -> Array:
    """Over the rows of an outcome, at each draw."""
    rows = regression.kept_rows.take(regression.kept_rows.each_count > 0)
    observed, functions = regression.observed(rows), regression.functions(rows.X)

    def total(own: Draws) -> Array:
        return np.asarray(term(observed, regression.line(own, functions), own.scales) @ rows.each_count)

    return _in_blocks(total, draws, len(rows.y), CACHED_CELLS)


def log_added_trials(regression: Regression, draws: Draws) -> Array | float:
    """That part of the prior, up to a constant."""
    if not (added := regression.model.added_trials):
        return 0.0
    return _summed(regression, draws, lambda rows, line, _: counts.log_added_trials(rows, line, added))


def residual_squares(regression: Regression, draws: Draws) -> Array:
    """Σ weight × residual², so that the log likelihood's slope in log σ is this over σ², less n, under any noise."""
    compact = _compact(regression)
    return _in_blocks(lambda own: np.vecdot(*_residuals(regression, own, compact)), draws, len(compact.y))


def _compact(regression: Regression) -> Compact:
    if regression.model.likelihood.is_gaussian:
        return regression.compact
    rows = regression.kept_rows
    return Compact(regression.rows(rows.X), rows.y, regression.members(rows.X))


def _residuals(regression: Regression, draws: Draws, compact: Compact) -> tuple[Array, Array]:
    """As they are, and times each row's weight at that draw."""
    residuals = compact.y - regression.line(draws, Functions(compact.rows, compact.members))
    if regression.model.likelihood.is_gaussian:
        return residuals, residuals
    rows = regression.kept_rows
    z = residuals * np.sqrt(rows.each_precision) / draws.noise_sd[:, None]
    return residuals, residuals * rows.each_weight * regression.model.additive.weights(z, draws.scales)


def _slopes(regression: Regression, draws: Draws, compact: Compact) -> Array:
    """Of the log likelihood and of any added trials, along the line at each row."""
    outcome = regression.model.outcome
    if outcome is None:
        return np.asarray(_residuals(regression, draws, compact)[1] / draws.noise_sd[:, None] ** 2)
    counted = np.flatnonzero(regression.kept_rows.each_count)
    rows = regression.kept_rows.take(counted)
    observed = regression.observed(rows)
    if regression.model.added_trials:
        observed = counts.with_added_trials(observed, regression.model.added_trials)
    working = outcome.working(observed, regression.line(draws, regression.functions(rows.X)), draws.scales)
    slopes = np.zeros((len(draws.theta), len(compact.y)))
    slopes[:, counted] = rows.each_count * working.root_weight * working.residual
    if working.carry is not None:
        follows = working.carry.any(axis=0)
        slopes[:, counted[working.previous][follows]] -= (working.carry * working.residual)[:, follows]
    return slopes


def row_weights(regression: Regression, draws: Draws, rows: Rows) -> Array:
    """The mean, over the draws, of the weight that the noise's distribution gives to each row."""
    total = np.zeros(len(rows.y))
    for part in blocks(len(draws.theta), len(rows.y)):
        own = draws.take(part)
        total += regression.model.additive.weights(standard_residuals(regression, own, rows), own.scales).sum(axis=0)
    return total / len(draws.theta)


def standard_residuals(regression: Regression, draws: Draws, rows: Rows) -> Array:
    """(y − line) over each row's noise sd: shape (draws, rows)."""
    line = regression.line(draws, regression.functions(rows.X))
    return np.asarray((rows.y - line) * np.sqrt(rows.each_precision) / draws.noise_sd[:, None])


def pointwise_log_likelihood(regression: Regression, draws: Draws, rows: Rows) -> Array:
    """Of one count of each row, given the others."""
    if regression.model.outcome:
        return law_of(regression, draws, rows).log_density(rows.y)
    z = standard_residuals(regression, draws, rows)
    log_sd = np.log(draws.noise_sd[:, None]) - np.log(rows.each_precision) / 2
    return np.asarray(regression.model.additive.log_density(z, draws.scales) - log_sd)


def log_weight_priors(regression: Regression, draws: Draws) -> Array:
    """One term for each penalised weight. Where the prior ties weights together, each is conditional on others."""
    model = regression.model
    scale = model.absolute_scales(draws.scales)
    x = regression.units(draws.theta) / scale
    terms = -np.log(scale) - model.unit.log_factors
    for block in model.blocks:
        places = model.places(block) if len(model.blocks) > 1 else slice(None)  # A mask would copy them all.
        prior = block.prior_at(draws.scales)
        own = x[:, places]
        # A probability, unlike a density, does not change with the units.
        terms[:, places] = prior.log_density(own) + np.where(prior.spikes(own), 0.0, terms[:, places])
    return np.asarray(terms)


def log_intercept_prior(regression: Regression, draws: Draws) -> Array:
    """0 where it is flat."""
    if (prior := regression.model.intercept_prior) is None:
        return np.zeros(len(draws.theta))
    z = (regression.coefficients(draws.theta)[:, 0] - prior.mean) / prior.sd
    return np.asarray(-(z**2 + LOG_2PI) / 2 - np.log(prior.sd))


def log_coefficient_priors(regression: Regression, draws: Draws) -> Array:
    total = log_weight_priors(regression, draws).sum(axis=1) + log_intercept_prior(regression, draws)
    return np.asarray(total + log_added_trials(regression, draws))


def log_effect_priors(regression: Regression, draws: Draws) -> list[Array]:
    """For each grouping, a term for each level."""
    pairs = zip(regression.model.groupings, draws.effects, strict=True)
    return [groups.log_density(grouping, effects, draws.scales) for grouping, effects in pairs]


def log_hyperpriors(regression: Regression, draws: Draws) -> dict[str, Array]:
    """The log density of each scale that has a prior, on the sd itself.

    Correlations have a joint density, known up to a constant, and those of one set share it equally.
    """
    model = regression.model
    logs = {name: prior.coordinate(draws.scales[name]) for name, prior in model.hyperpriors.items()}
    log_noise = np.log(draws.noise_sd)
    terms = model.log_hyperpriors({name: x - log_noise if name in model.per_noise else x for name, x in logs.items()})
    terms = {name: terms[name] - model.hyperpriors[name].log_jacobian(x) for name, x in logs.items()}
    for grouping in model.groupings:
        log_pivots = np.log(stacks.diagonal(groups.correlation_root(grouping, draws.scales)))
        for correlated in grouping.sets:
            names = grouping.correlation_names(correlated)
            if names and isinstance(lkj := model.scales[names[0]], LKJ):
                log_determinant = 2 * log_pivots[:, np.isin(grouping.terms, correlated)].sum(axis=1)
                terms |= dict.fromkeys(names, (lkj.shape - 1) * log_determinant / len(names))
    return terms


def log_prior(regression: Regression, draws: Draws) -> Array:
    total = log_coefficient_priors(regression, draws) + sum(log_hyperpriors(regression, draws).values())

    def of_the_effects(own: Draws) -> Array:
        return np.sum([terms.sum(axis=1) for terms in log_effect_priors(regression, own)], axis=0)

    count = regression.model.effect_count
    return np.asarray(total + _in_blocks(of_the_effects, draws, count) if count else total)


def log_joint(regression: Regression, draws: Draws) -> Array:
    """The log posterior of the coefficients, the group effects and the scales, up to a constant."""
    return np.asarray(log_likelihood(regression, draws) + log_prior(regression, draws))


def gradient(regression: Regression, draws: Draws, chosen: Sequence[Array] = ()) -> Array:
    """Of ``log_joint``: a column for each entry of θ, and then for the ``chosen`` effects of each grouping."""
    model = regression.model
    rows, y, members = compact = _compact(regression)
    groupings = list(zip(model.groupings, members, chosen, strict=False))
    columns = [indicators(member, len(grouping.levels)).tocsc()[:, own] for grouping, member, own in groupings]

    def slopes(own: Draws) -> Array:
        pull = _slopes(regression, own, compact)
        found = [pull @ rows]
        for (grouping, _, index), Z, effects in zip(groupings, columns, own.effects, strict=False):
            level, term = np.divmod(index, len(grouping.terms))
            precision = stacks.inverse(groups.covariance_root(grouping, own.scales))
            found.append(pull @ Z - np.vecdot(effects[:, level], precision[:, term]))
        return np.hstack(found)

    result = _in_blocks(slopes, draws, len(y))
    by_theta = result[:, : regression.size]
    scale = model.absolute_scales(draws.scales)
    x = regression.units(draws.theta) / scale
    score = np.empty(x.shape)
    for block in model.blocks:
        places = model.places(block)
        score[:, places] = block.prior_at(draws.scales).score(x[:, places])
    by_theta[:, regression.penalised] += model.unit.per_weight(score / scale)
    if (prior := model.intercept_prior) is not None:
        slope = (prior.mean - regression.coefficients(draws.theta)[:, :1]) / prior.sd**2
        by_theta += slope * regression.contrasts(np.eye(1, regression.coefficient_count))
    return result
