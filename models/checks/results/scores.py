"""Results about rows whose target is known: scores, likelihoods and leave-one-out."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy.special import ndtri

from ....analytic import coverage_score, log_density_score
from ....analytic.interface import EPSILON, NOISE_SD, Array, Draws, Rows, density, leave_one_out, repeated, spaced
from .. import statistics
from ..report import REPORTED
from .claims import Finding, Implied, equal
from .held import Held, Probes, as_given
from .parameters import OTHER_PROB

_STEP = 1e-4
"""Of the difference that stands for the slope of the noise's log density."""
_LEAST_SD = 1e-12
"""An outcome can be as good as certain."""
_CANDIDATES = 64
_TESTED = 6
_MOST_UNEVEN = 0.5
"""A row is tested only if its log likelihood has a smaller sd over the draws. Their reweighting is then reliable."""
_STEPS = np.pi ** -np.arange(3.0, 30.0)
"""Of central differences, as shares of the values. Their ratio is irrational, so that no two round alike."""
_OF_A_SLOPE = 1e-7
_MOST_LEFT_OUT = 20_000
"""Rows. With more, a twin's ``loo`` would take longer than the rest of the check."""


def scores(held: Held) -> Iterator[Finding]:
    """They follow from the predictive, which has been checked."""
    probes, model = held.known, held.model
    weights = np.ones(len(probes.y)) if probes.weights is None else probes.weights
    arguments = probes.given, probes.y_given, probes.weights
    figures = held_out(held, probes, OTHER_PROB)
    yield equal("log_density_score()", "mean", log_density_score(model, *arguments), figures["log_density"])
    yield equal("coverage_score()", "share", coverage_score(model, *arguments, prob=OTHER_PROB), figures["coverage"])
    predicted = model.predict(probes.given)
    if np.ptp(probes.y) and np.isfinite(predicted).all():
        spread = weights @ (probes.y - np.average(probes.y, weights=weights)) ** 2
        found = model.score(probes.given, probes.y_given, probes.weights_given)
        yield equal("score()", "R²", 1 - found, weights @ (probes.y - predicted) ** 2 / spread, 1e-12)


def held_out(held: Held, probes: Probes, prob: float) -> dict[str, float]:
    """The usual scores of these rows."""
    precision, counts = (probes.weights, None) if held.has_precisions else (None, probes.weights)
    if held.table is not None and held.table.design.details.event:  # The estimator can be told each row's limit.
        estimator = held.model.estimator_
        predictive = estimator.predictive(as_given(estimator, held.as_recorded(probes).X), sample_weight=precision)
    else:
        predictive = held.model.predictive(probes.given, sample_weight=precision)
    is_inside = np.abs(predictive.cdf(probes.y) - 0.5) <= prob / 2
    if held.draws.model.outcome:
        lower, upper = predictive.ppf([[(1 - prob) / 2], [(1 + prob) / 2]])
        is_inside = np.clip(probes.y, lower, upper) == probes.y
    return {
        "log_density": np.average(predictive.logpdf(probes.y), weights=counts),
        "coverage": np.average(is_inside, weights=counts),
        "rmse": np.sqrt(np.average((probes.y - predictive.mean()) ** 2, weights=counts)),
    }


def row_weights(held: Held) -> Iterator[Finding]:
    probes = held.known
    found = held.model.row_weights(probes.given, probes.y_given, probes.weights_given)
    yield from weights_of_rows(held, "row_weights()", np.asarray(found), probes)
    if held.table is not None:
        yield equal("row_weights()", "labels", found.index == probes.given.index, np.ones(len(found)))
    elif (kept := held.fitted.data.rows) is not None and len(kept.y) <= _MOST_LEFT_OUT / 10:
        chosen = spaced(len(kept.y), _TESTED)
        yield from weights_of_rows(held, "row_weights()", held.model.row_weights()[chosen], as_probes(kept, chosen))


def weights_of_rows(held: Held, call: str, found: Array, probes: Probes) -> Iterator[Finding]:
    """A row's weight is −(the slope of the noise's log density) / z, over that of a row at z = 1."""
    if held.draws.model.outcome:
        yield equal(call, "mean", found, np.ones(len(probes.y)))
        return
    likelihood, scales = held.draws.model.additive, held.draws.scales
    if likelihood.has_kink(scales):
        yield call
        return
    about = held.observation(probes, weighted=True)
    z = np.abs(probes.y - about.centre) / about.noise_sd
    z = np.maximum(np.column_stack([z, np.ones(len(z))]), 10 * _STEP)
    fall = likelihood.log_density(z * (1 - _STEP), scales) - likelihood.log_density(z * (1 + _STEP), scales)
    weights = fall / (2 * _STEP * z**2)
    expected = weights[:, :-1].mean(axis=0) / weights[:, -1].mean()
    yield equal(call, "mean", found, expected, expected * (_STEP + (about.blur / about.noise_sd).max(axis=0)))


def as_probes(rows: Rows, index: Array) -> Probes:
    own = rows.take(index)
    names = [f"row {place + 1}" for place in index]
    return Probes(names, own.X, own.X, np.zeros(len(index)), own.y, own.y, own.precision, own.precision)


def log_likelihoods(held: Held) -> Iterator[Finding]:
    """At a few draws of the coefficients. The density part has checked the densities that they are compared with."""
    model, regression = held.model, held.fitted.regression
    if regression.model.groupings:
        return
    chosen = spaced(held.draws.count, _TESTED)
    arguments = held.draws.weights[chosen], held.draws.intercept[chosen]
    scales = repeated(regression.model.fixed | {x: model.map_scales_[x] for x in regression.model.sampled}, len(chosen))
    draws = Draws(held.chains.draws.theta[chosen], scales)
    rounding = np.abs(density.log_likelihood(regression, draws)).max() * 1e-9 + held.plain.blur
    yield equal(
        "log_likelihood()",
        "value",
        model.log_likelihood(*arguments),
        density.log_likelihood(regression, draws),
        rounding,
    )
    if regression.model.has_noise_sd:
        noise_sd = 2 * scales[NOISE_SD]
        wider = density.log_likelihood(regression, draws._replace(scales=scales | {NOISE_SD: noise_sd}))
        found = model.log_likelihood(*arguments, noise_sd=float(noise_sd[0]))
        yield equal("log_likelihood()", "value", found, wider, rounding)
    if not regression.model.baselines:
        differences = model.log_posterior(*arguments) - density.log_joint(regression, draws)
        yield equal("log_posterior()", "value", np.ptp(differences), 0.0, rounding)


@np.errstate(all="ignore")
def _log_jacobian(held: Held, probes: Probes) -> tuple[Array | float, Array | float]:
    """log |d target / d outcome| by central differences, and its error. It is 0 if the target is not monotone."""
    if held.table is None or (target := held.table.design.target) is None or not held.table.has_target:
        return 0.0, 0.0
    design = held.table.design
    if held.draws.model.likelihood.link:
        return 0.0, 0.0
    free = [node for name, node in target.numbers.items() if name not in design.encoding.columns]
    outcome = target.column_at(min(free, key=lambda node: node.col_offset))
    values = design.read(probes.given, [target])
    y = values.numbers[outcome]

    def slope(step: float) -> Array:
        high, low = (values._replace(numbers={**values.numbers, outcome: y + h}) for h in (step, -step))
        return np.asarray((design.value(target, high) - design.value(target, low)) / ((y + step) - (y - step)))

    # At each row, the step at which the estimate has settled best.
    steps = (np.abs(y).max() or 1.0) * _STEPS
    slopes = np.array([slope(step) for step in steps])
    rounding = EPSILON * np.abs(probes.y / (slopes * steps[:, None]))  # Two short steps can agree by chance.
    gaps = np.abs(np.diff(np.log(np.abs(slopes)), axis=0)) + rounding[:-1]
    gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf)
    best, error = slopes[gaps.argmin(axis=0), np.arange(len(y))], gaps.min(axis=0)
    if not np.isfinite(error).all() or np.ptp(np.sign(best)):
        return 0.0, 0.0
    return np.log(np.abs(best)), 10 * error + _OF_A_SLOPE * (not target.is_column)


def to_arviz(held: Held) -> Iterator[Finding]:
    """The groups that follow from the posterior. ArviZ knows no counts, so each row here counts at most once."""
    probes = held.as_recorded(held.known.few)
    count = min(held.fitted.data.count_per_weight, 0.5) if held.fitted.arguments.weight_kind == "sampling" else 1.0
    weights = np.full(len(probes.y), count / held.fitted.data.count_per_weight)
    weights = probes.weights_given if held.has_precisions else weights
    tree = held.model.to_arviz(probes.given, probes.y_given, weights, groups=["log_likelihood", "posterior_predictive"])
    found, sample = (np.concatenate(tree[name]["y"].values) for name in ("log_likelihood", "posterior_predictive"))
    about = held.observation(probes, weighted=True, forecast=False)
    sd = _noise_sd(about)
    rounding = about.blur / sd * (1 + np.abs(probes.y - about.centre) / sd)
    jacobian, error = _log_jacobian(held, probes)
    if about.law and about.law.family == "normal":  # A limit has a probability, and no density.
        jacobian = jacobian * (about.law.parameters["lower"] < probes.y) * (probes.y < about.law.parameters["upper"])
    expected = held.draws.log_likelihood(about, probes.y) + jacobian
    yield equal("to_arviz()", "log_likelihood", found / count, expected, 1e-9 + 10 * rounding + error)
    yield equal("to_arviz()", "observed_data", tree["observed_data"]["y"], probes.y - probes.offset, about.blur.max())
    yield equal("to_arviz()", "posterior", tree["posterior"].equals(held.model.idata_["posterior"]), True)
    if sample.shape == about.centre.shape:
        about, sample = held.observation(probes, weighted=True), sample + probes.offset
        levels = about.law.randomised_level(sample, held.rng) if about.law else about.below(sample)
        scores = ndtri(levels).clip(-statistics.FARTHEST, statistics.FARTHEST)
        names = [f"to_arviz() at {name}" for name in probes.names]
        yield statistics.standard_normal(REPORTED, names, scores, held.chains, None)
    yield from ("to_arviz()['prior']", "to_arviz()['prior_predictive']", "to_arviz()['log_prior']")


def _noise_sd(about: Implied) -> Array:
    """A unit for residuals."""
    return np.asarray(np.sqrt(about.variance) + _LEAST_SD if about.law else about.noise_sd)


def loo(held: Held) -> Iterator[Finding]:
    """Where all the rows would take long, it calls the function behind ``loo`` for the tested ones."""
    rows, twin = held.rows, held.model
    if not twin.state_.has_exact_loo and not twin.state_.stated.outcome:
        return
    chosen = reweightable(held, rows) if held.has_rows else np.arange(0)
    found = None
    if len(chosen) and (len(rows.y) > _MOST_LEFT_OUT or twin.state_.stated.multilevel or twin.state_.stated.outcome):
        found = leave_one_out(twin.state_, rows.take(chosen), most_refits=0).log_density
    elif len(chosen):
        weights = rows.weights if rows.weights is None else rows.weights / held.fitted.data.count_per_weight
        with suppress(ValueError):  # It refuses fractional counts, and a row that the fit cannot do without.
            found = twin.loo(as_given(twin, rows.X), rows.y, weights)[chosen]
    yield from ["loo()"] if found is None else left_out(held, "loo()", rows, chosen, found)


def _reweighting(held: Held, rows: Rows, index: Array) -> tuple[Implied, Array, Array]:
    """These rows at each draw, their log likelihoods, and the log weights that take each out of the posterior."""
    about = held.observation(as_probes(rows, index), weighted=True, forecast=False)
    log_likelihood = held.draws.log_likelihood(about, rows.y[index])
    counts = rows.each_count[index]
    left_out = counts if held.fitted.arguments.weight_kind == "sampling" else counts.clip(0, 1)
    return about, log_likelihood, -left_out * log_likelihood


def reweightable(held: Held, rows: Rows) -> Array:
    """A few rows whose absence changes the posterior as much as reweighting the draws can follow."""
    candidates = np.flatnonzero(rows.each_count)
    candidates = candidates[spaced(len(candidates), _CANDIDATES)]
    _, log_likelihood, log_weights = _reweighting(held, rows, candidates)
    unevenness = np.maximum(log_weights.std(axis=0), log_likelihood.std(axis=0))
    is_reliable = (unevenness < _MOST_UNEVEN) & (np.ptp(log_weights, axis=0) < 10 * _MOST_UNEVEN)
    return np.asarray(candidates[is_reliable][np.argsort(-unevenness[is_reliable])][:_TESTED])


def left_out(
    held: Held, call: str, rows: Rows, chosen: Array, log_density: Array, error: Array | None = None
) -> Iterator[Finding]:
    """Without a row, the posterior is the full one over that row's likelihood. So reweighted draws predict it."""
    about, log_likelihood, log_weights = _reweighting(held, rows, chosen)
    weights = np.exp(log_weights - log_weights.mean(axis=0))
    names = [f"{call} at {name}" for name in about.names]
    yield held.has_mean_zero(names, "log density", weights * np.expm1(log_likelihood - log_density))
    if error is not None:
        residuals = (rows.y[chosen] - about.centre - error) / _noise_sd(about).mean(axis=0)
        yield held.has_mean_zero(names, "error", weights * residuals)
