"""Results about the parameters themselves."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from ....analytic.interface import INTERCEPT, Array, spaced
from ...inference_data import by_chain
from ..report import Exact
from .claims import Claim, Finding, Implied, described, equal, holds, probability, quantile
from .held import Held
from .labelled import blur

OTHER_PROB = 0.8
"""Beside the default, so that an argument which is ignored shows."""
JOINT_DRAWS = 1000
_MOST_OF_A_TWIN = 24
"""Of its parameters. One piece of code reports them all, and the posterior part tests each one's cdf."""
_MOST_EFFECTS = 200
_FEW = 4
_SUBSETS = 5


def summary(held: Held) -> Iterator[Finding]:
    yield from summary_table(held, "summary()", held.model.summary(), 0.95)
    if not held.is_twin:
        yield from summary_table(held, f"summary({OTHER_PROB})", held.model.summary(OTHER_PROB), OTHER_PROB)


def summary_table(held: Held, call: str, table: pd.DataFrame, prob: float, *, whole: bool = True) -> Iterator[Finding]:
    names = held.draws.parameters.names
    is_labelled = set(table.index) == set(names) if whole else set(table.index) <= set(names)
    yield holds(call, "labels", is_labelled and table.index.is_unique)
    if not is_labelled:
        return
    weights = names[held.draws.model.intercept :][: len(held.draws.features)]
    sds = pd.Series(held.column_sds[: len(weights)], weights).reindex(table.index)
    yield _per_sd(held, call, table, sds.to_numpy(), held.rows.X[:, : len(weights)], weights)

    if held.is_twin:
        table = table.iloc[spaced(len(table), _MOST_OF_A_TWIN)]
    about = held.draws.named(list(table.index))
    if "prob_included" in table:
        own = np.flatnonzero(table.index.isin(weights))
        included = table["prob_included"].iloc[own]
        yield probability(call, "prob_included", included, list(included.index), about.centre[:, own] != 0)
    limits = zip(table.index, table["lower"], table["upper"], strict=True)
    is_light = [held.is_light(partial(held.model.posterior_.marginal, name), *ends) for name, *ends in limits]
    table = table.drop(columns=["effect_per_sd", "prob_included"], errors="ignore")
    yield from described(call, table, about, prob, np.array(is_light).ravel(), line=about)


def _per_sd(held: Held, call: str, table: pd.DataFrame, sds: Array, X: Array, labels: list[str]) -> Exact:
    """``sds`` has one for each row of the table. Rounding leaves a constant column one, in proportion to its size."""
    sizes = pd.Series(np.abs(X).max(axis=0), labels).reindex(table.index.get_level_values(-1)).to_numpy()
    rounding = blur(np.sqrt(len(X)) * sizes * np.abs(table["mean"].to_numpy()))
    return equal(call, "effect_per_sd", table["effect_per_sd"], table["mean"] * sds, rounding)


def coefficients(held: Held) -> Iterator[Finding]:
    draws, model = held.draws, held.model
    places = np.arange(len(draws.features)) + draws.model.intercept
    yield Claim("coef_", "mean", model.coef_, draws.parameters.take(places))
    intercept = draws.named([INTERCEPT]) if draws.model.intercept else Implied.of([INTERCEPT], draws.intercept[:, None])
    yield Claim("intercept_", "mean", np.array([model.intercept_]), intercept)
    yield equal("n_samples_seen_", "count", model.n_samples_seen_, held.rows.each_count.sum())


def map_scales(held: Held) -> Iterator[Finding]:
    """The MAP part has held the coefficients to these."""
    scales, model = held.model.map_scales_, held.draws.model
    learned = [name for name in model.sampled if name not in model.centred]
    yield quantile("map_scales_", "median", [scales[name] for name in learned], held.draws.named(learned), 0.5)
    medians = {name: float(np.median(values)) for name, values in held.draws.scales.items()}
    expected = {name: value for name, value in model.reported_at(medians).items() if name not in learned}
    given = [name for name in expected if isinstance(scales.get(name), float)]
    allowed = [0.01 * held.draws.variables[name].std() if name in model.sampled else 0.0 for name in given]
    yield equal("map_scales_", "values", [scales[name] for name in given], [expected[name] for name in given], allowed)


def posterior(held: Held) -> Iterator[Finding]:
    joint, draws = held.model.posterior_, held.draws
    count = draws.model.intercept + len(draws.features)
    names = draws.parameters.names
    yield holds("posterior_.names", "labels", list(joint.names) == names[:count])
    chosen = spaced(count, _FEW)
    about = draws.parameters.take(chosen)
    if count:
        sample = joint.rvs(JOINT_DRAWS, held.rng)[:, chosen]
        yield from held.alike("posterior_.rvs()", about.names, sample, about.centre)
    if held.is_twin or not count:  # The rest is the same code for both.
        return

    yield Claim("posterior_.mean", "mean", joint.mean, draws.parameters.take(np.arange(count)))
    factors = np.cos(np.arange(len(chosen))) / np.where(about.sd > 0, about.sd, 1.0)
    combined = Implied.of(["a contrast"], about.centre @ factors[:, None], about.blur @ np.abs(factors)[:, None])
    variance = factors @ joint.cov[np.ix_(chosen, chosen)] @ factors
    yield Claim("posterior_.cov", "sd", np.sqrt([variance]), combined)
    distributions = [("posterior_.contrast()", joint.contrast(dict(zip(about.names, factors, strict=True))), combined)]
    distributions += [("posterior_.marginal()", joint.marginal(x), draws.named([x])) for x in {names[0], names[-1]}]
    for call, distribution, own in distributions:
        yield Claim(call, "mean", np.array([distribution.mean()]), own)
        yield Claim(call, "sd", np.array([distribution.std()]), own)
        for end, value, level in zip(("lower", "upper"), distribution.interval(OTHER_PROB), (0.1, 0.9), strict=True):
            yield quantile(call, end, [value], own, level)
            yield Claim(call, "prob below", np.array([value]), own, np.array([distribution.cdf(value)]))


def group_effects(held: Held) -> Iterator[Finding]:
    draws = held.draws
    for name, effects in draws.effects.items():
        call = f"group_effects({name!r})"
        table = held.model.group_effects(name, OTHER_PROB)
        labels = pd.MultiIndex.from_product([draws.levels[name], draws.terms[name]])
        places = labels.get_indexer(table.index)
        yield holds(call, "labels", np.array_equal(np.sort(places), np.arange(len(labels))))

        columns = [draws.columns.index(f"({term}|{name})") for term in draws.terms[name]]
        sds = np.where(np.equal(draws.terms[name], INTERCEPT), np.nan, held.column_sds[columns])
        yield _per_sd(held, call, table, sds[places % len(sds)], held.rows.X[:, columns], draws.terms[name])
        chosen = spaced(len(table), _MOST_EFFECTS)
        level, term = np.divmod(places[chosen], len(sds))
        sizes = np.abs(effects[:, level]).sum(axis=2)
        about = Implied.of(table.index[chosen], effects[:, level, term], blur(sizes))
        yield from described(call, table.iloc[chosen].drop(columns="effect_per_sd"), about, OTHER_PROB)


def subsets(held: Held) -> Iterator[Finding]:
    if held.draws.model.selects:
        yield from subsets_table(held, "subsets()", held.model.subsets(_SUBSETS))


def subsets_table(held: Held, call: str, table: pd.DataFrame) -> Iterator[Finding]:
    included = held.plain.shrunk(held.draws.variables) != 0
    happens = np.column_stack([(included == included.columns.isin(names)).all(axis=1) for names in table["included"]])
    yield probability(call, "probability", table["probability"], list(table["included"]), happens)
    yield equal(call, "size", table["size"], [included.columns.isin(names).sum() for names in table["included"]])
    if not held.is_twin:
        counts = np.unique(np.packbits(included, axis=1), axis=0, return_counts=True)[1]
        yield equal(call, "order", table["probability"], np.sort(counts)[::-1][: len(table)] / len(included))
    yield from (f"{call}[{name!r}]" for name in table.columns.difference(["included", "size", "probability"]))


def diagnostics(held: Held) -> Iterator[Finding]:
    """ArviZ's own numbers, for the parameter whose chains agree least. Ties among draws are ranked differently."""
    table = held.model.diagnostics_.table
    name = table["r_hat"].idxmax()
    values = held.draws.named([name]).centre
    if len(np.unique(values)) == len(values):
        series = by_chain(values, held.chains.number)
        sizes = [array_stats.ess(series, method="bulk"), array_stats.ess(series, method="tail", prob=(0.05, 0.95))]
        yield equal("diagnostics_", "ESS", table.loc[name, ["ess_bulk", "ess_tail"]], np.ravel(sizes), 1.0)
        if held.chains.number > 1:
            tie = 2 / len(values)  # The two middle draws lie equally far from the median.
            yield equal("diagnostics_", "R-hat", table.loc[name, "r_hat"], array_stats.rhat(series).item(), tie)
