"""Results about new rows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ....analytic.interface import BLOCK_CELLS, Array, fewest_sketched_rows, interval_levels
from ..table import Table
from .claims import Claim, Finding, Implied, equal, holds, quantile
from .held import Held, Probes
from .parameters import JOINT_DRAWS, OTHER_PROB

_STEP = 1e-3
"""Of the difference of a cdf that stands for its density, as a share of the interval's width."""
_OF_POOLING = 0.01
"""The relative error of a probability that comes from pooled draws."""
_LEAST_CELLS = 64
"""That a row counts as, where a long table is cut into blocks."""
_SKETCH_ERROR = 0.02
"""Of a long table's limits, as a share of their width. The sketch allows itself a quarter of the Monte Carlo error."""
BASES: dict[str | None, float] = {"log": np.e, "log1p": np.e, "log2": 2.0, "log10": 10.0}


def predict(held: Held) -> Iterator[Finding]:
    model, probes = held.model, held.new
    line, observation = held.line(probes), held.observation(probes, weighted=True)
    precisions = held.precisions(probes)
    mean, sd = model.predict(probes.given, return_std=True, **precisions)
    if not _has_untestable_quantiles(held, observation):
        lower, upper = model.predict_interval(probes.given, **precisions).T
        yield quantile("predict_interval()", "lower", lower, observation, 0.025)
        yield quantile("predict_interval()", "upper", upper, observation, 0.975)
        is_light = held.is_light(partial(model.predictive, probes.given, **precisions), lower, upper)
        yield Claim("predict()", "sd", sd, observation, is_light=is_light)

    prob = 0.95 if held.is_twin else OTHER_PROB
    lower, upper = model.predict_interval(probes.given, prob, noise=False).T
    yield quantile(f"predict_interval({prob}, noise=False)", "lower", lower, line, (1 - prob) / 2)
    yield quantile(f"predict_interval({prob}, noise=False)", "upper", upper, line, (1 + prob) / 2)
    is_light = held.is_light(partial(model.predictive, probes.given, noise=False), lower, upper)
    yield Claim("predict()", "mean", mean, observation if observation.law else line, is_light=is_light)
    yield equal("predict()", "mean alone", model.predict(probes.given, **precisions if observation.law else {}), mean)


def _has_untestable_quantiles(held: Held, about: Implied) -> bool:
    """A count is the quantile of many levels, so a twin's cdf is tested. The code that inverts it is the sampler's."""
    return held.is_twin and about.law is not None and about.law.has_atoms


def without_groups(held: Held) -> Iterator[Finding]:
    """The line is that of the common weights alone, at rows that lack the columns which only the groups use."""
    if held.table is None or not held.table.design.groups:
        return
    model, probes, design = held.model, held.known.few, held.table.design
    common = [*design.offsets, *(factor.expression for block in design.blocks for factor in block)]
    needed: set[str | None] = {name for expression in common for name in expression.columns}
    needed |= {held.table.weight_column, *design.encoding.without_groups.details.columns}
    rows, options = probes.given.filter(needed), {"groups": False, **held.precisions(probes)}
    is_common = np.isin(held.draws.columns, [*held.draws.features, *held.draws.model.details.columns])
    probes = probes._replace(X=probes.X * is_common)  # No known row is a forecast, so its unit does not matter.
    line, observation = held.line(probes), held.observation(probes, weighted=True)
    mean, sd = model.predict(rows, return_std=True, **options)
    yield Claim("predict(groups=False)", "mean", mean, observation if observation.law else line)
    yield Claim("predict(groups=False)", "sd", sd, observation)
    lower, upper = model.predict_interval(rows, noise=False, groups=False).T
    yield quantile("predict_interval(groups=False)", "lower", lower, line, 0.025)
    yield quantile("predict_interval(groups=False)", "upper", upper, line, 0.975)
    yield quantile("predictive(groups=False)", "upper", model.predictive(rows, **options).ppf(0.9), observation, 0.9)


def in_original_units(held: Held) -> Iterator[Finding]:
    if (undone := antilogarithm_of(held.table)) is not None:
        model, probes = held.model, held.known.few
        precisions = held.precisions(probes)
        expected = undone(model.predictive(probes.given, **precisions).ppf([[0.1], [0.5], [0.9]]))
        lower, upper = model.predict_interval(probes.given, 0.8, original_units=True, **precisions).T
        median = model.predict(probes.given, original_units=True, **precisions)
        yield equal("predict(original_units=True)", "quantiles", [lower, median, upper], expected, 1e-15)


def antilogarithm_of(table: Table | None) -> Callable[[Array], Array] | None:
    """Where the target is the logarithm of a column."""
    target = table.design.target if table else None
    if target is None or target.function not in BASES or not target.inner.is_column:
        return None
    return lambda values: BASES[target.function] ** values - (target.function == "log1p")


def predictive(held: Held) -> Iterator[Finding]:
    """Its quantiles must follow from the draws, and its other methods from those."""
    probes = held.known.few
    distribution = held.model.predictive(probes.given, **held.precisions(probes))
    about = held.observation(probes, weighted=True)
    if _has_untestable_quantiles(held, about):
        yield Claim("predictive().cdf", "prob below", probes.y, about, distribution.cdf(probes.y))
        return
    lower, median, upper = limits = distribution.ppf([[0.1], [0.5], [0.9]])
    width = upper - lower
    rounding = about.blur.max(axis=0)
    step = _STEP * width
    rise = np.subtract(*distribution.cdf([upper + step, upper - step]))
    if about.law and about.law.has_atoms:
        expected = np.exp(held.draws.log_likelihood(about, median)).mean(axis=0)
        yield equal("predictive().pdf", "probability", distribution.pdf(median), expected, _OF_POOLING * expected)
    elif (rounding < _STEP * step).all():
        yield equal("predictive().pdf", "density", 2 * step * distribution.pdf(upper), rise, 10 * _STEP * rise)
    if held.is_twin:  # The rest is the same code for both.
        return

    for name, values, level in zip(("lower", "median", "upper"), limits, (0.1, 0.5, 0.9), strict=True):
        yield quantile("predictive().ppf", name, values, about, level)
    yield Claim("predictive().mean", "mean", distribution.mean(), about)
    yield Claim("predictive().std", "sd", distribution.std(), about)
    yield Claim("predictive().var", "sd", np.sqrt(distribution.var()), about)
    yield Claim("predictive().cdf", "prob below", probes.y, about, distribution.cdf(probes.y))
    yield Claim("predictive().sf", "prob above", probes.y, about, 1 - distribution.sf(probes.y))
    yield equal("predictive().logpdf", "density", np.exp(distribution.logpdf(upper)), distribution.pdf(upper))
    is_inside = (lower <= probes.y) & (probes.y <= upper)
    is_clear = np.minimum(np.abs(probes.y - lower), np.abs(probes.y - upper)) > _STEP * width + rounding
    yield equal(
        "predictive().covers", "rows", (distribution.covers(probes.y, 0.8) * 1.0)[is_clear], is_inside[is_clear]
    )
    yield equal("predictive().median", "median", distribution.median() - lower, median - lower, rounding)
    yield equal("predictive().interval", "limits", distribution.interval(0.8) - median, limits[::2] - median, rounding)


def joint_draws(held: Held) -> Iterator[Finding]:
    """The first row comes twice: the two share their line, and not their noise."""
    count = len(held.new.names)
    chosen = np.array([0, 0, *range(count)[-3:]])
    is_serial = held.draws.model.details.serial  # A series has one value at a time.
    probes = held.new.take(np.unique(chosen) if is_serial else chosen)
    for noise, about in ((True, held.observation(probes, weighted=True)), (False, held.line(probes))):
        distribution = held.model.predictive(probes.given, noise, **(held.precisions(probes) if noise else {}))
        sample = distribution.rvs(JOINT_DRAWS, held.rng)
        own = held.draws.simulated(about, probes.X, held.rng)
        yield from held.alike(f"predictive(noise={noise}).rvs()", probes.names, sample, own)
        if held.is_twin:
            break
        if not noise and not is_serial:
            yield equal("predictive(noise=False).rvs()", "a repeated row", sample[:, 1], sample[:, 0], about.blur.max())


def long_tables(held: Held) -> Iterator[Finding]:
    """They are cut into blocks, and their intervals may come from a sketch. A row's answer must stay what it was."""
    model, probes = held.model, held.known
    width = max(len(held.draws.parameters.names), _LEAST_CELLS)
    is_by_draws = (held.draws.effects or held.draws.model.outcome) and not held.is_twin
    block = BLOCK_CELLS // (held.draws.count if is_by_draws else width)
    has_sketch = held.draws.model.likelihood.is_gaussian and not (held.draws.effects and held.is_twin)
    if held.is_twin and not has_sketch:
        return
    index, long = _repeated(probes, block + block // 8)
    mean, sd = model.predict(probes.given, return_std=True, **held.precisions(probes))
    found = model.predict(long.given, return_std=True, **held.precisions(long))
    rounding = held.line(probes).blur.max(axis=0)[index]
    yield equal("predict() of a long table", "mean and sd", found, (mean[index], sd[index]), rounding)
    # Other rows go the way of a short table, at a cost that grows with their number.
    if (
        has_sketch
        and (is_sketched := model.state_.posterior.predictive(probes.X).sketched(interval_levels(0.95))).any()
    ):
        probes = probes.take(np.flatnonzero(is_sketched))
        short = model.predict_interval(probes.given)
        index, long = _repeated(probes, fewest_sketched_rows(held.draws.model))
        errors = model.predict_interval(long.given) - short[index]
        allowed = _SKETCH_ERROR * np.diff(short)[index] + rounding.max()
        yield holds("predict_interval() of a long table", "limits", (np.abs(errors) <= allowed).all())


def _repeated(probes: Probes, count: int) -> tuple[Array, Probes]:
    """In no regular order, so that a block which is out of place shows."""
    index = np.random.default_rng(0).integers(len(probes.names), size=count)
    return index, probes.take(index)
