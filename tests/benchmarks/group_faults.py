"""Faults in models with group effects, smooths and precision weights. The benchmark and the tests share them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

from bayestwin.analytic import AnalyticRegressor, HalfNormal
from bayestwin.analytic.interface import Array
from bayestwin.models import MCMCRegressor, TableRegressor, check_draws
from bayestwin.models.checks.report import CheckReport

SLOPES = "y ~ x + (1 + x | g)"
_EFFECTS = "effects|g"
_CORRELATION = "cor(intercept,x|g)"
_MULTILEVEL = "bayestwin.analytic.defaults:with_groups_and_smooths"


def simulated(seed: int, levels: int = 15, rows: int = 120) -> pd.DataFrame:
    """Intercepts and slopes by g that are correlated 0.8, intercepts by h, a wave in t, and noise of precision w."""
    rng = np.random.default_rng(seed)
    g = np.arange(rows) % levels
    h = rng.integers(6, size=rows)
    x = rng.normal(1.0, 3.0, rows)
    t = rng.uniform(0.0, 10.0, rows)
    w = rng.uniform(2.0, 8.0, rows)
    effects = rng.multivariate_normal([0.0, 0.0], [[900.0, 240.0], [240.0, 100.0]], levels)
    y = 250 + 10 * x + effects[g, 0] + effects[g, 1] * x + rng.normal(0.0, 8.0, 6)[h] + 12 * np.sin(t)
    return pd.DataFrame({"g": g, "h": h, "x": x, "t": t, "w": w, "y": y + rng.normal(0.0, 50.0, rows) / np.sqrt(w)})


def sampled(formula: str, seed: int, prior: str = "flat", group_scale: Any = None, **options: Any) -> TableRegressor:
    estimator = MCMCRegressor(prior, random_state=seed, progress=False, **options)
    return TableRegressor(estimator, formula, group_scale=group_scale)


# Wrong draws, judged by check_draws


@cache
def _reference() -> TableRegressor:
    return TableRegressor(AnalyticRegressor("flat"), SLOPES).fit(simulated(0))


def _draws(model: TableRegressor) -> dict[str, Array]:
    posterior = model.fit(simulated(0)).idata_["posterior"]
    return {str(name): np.array(values) for name, values in posterior.data_vars.items()}


def _wrong_prior(seed: int) -> CheckReport:
    return check_draws(_draws(sampled(SLOPES, seed, group_scale=HalfNormal(20.0))), _reference())


def _swapped_levels(seed: int) -> CheckReport:
    draws = _draws(sampled(SLOPES, seed))
    pair = np.random.default_rng(seed).choice(draws[_EFFECTS].shape[2], 2, replace=False)
    draws[_EFFECTS][:, :, pair] = draws[_EFFECTS][:, :, pair[::-1]]
    return check_draws(draws, _reference())


def _dropped_correlation(seed: int) -> CheckReport:
    """The correlation's own draws are right, and all else comes from the model without one."""
    right = _draws(sampled(SLOPES, seed))
    return check_draws(right | _draws(sampled("y ~ x + (x || g)", seed)), _reference())


IN_THE_DRAWS: dict[str, Callable[[int], CheckReport]] = {
    "a wrong group prior": _wrong_prior,
    "two levels swapped": _swapped_levels,
    "a dropped correlation": _dropped_correlation,
}


# Bugs in the code that the twin and the sampler share, judged by check(X, y)


class Bug(NamedTuple):
    target: str
    wrong: Callable[..., Any]
    """Stands in for the target. It gets the right function first, and then that function's arguments."""
    formula: str = "y ~ x + (1 | g)"


def _other_default(**changes: float) -> Callable[..., Any]:
    return lambda right, model, terms, data, defaults: right(model, terms, data, replace(defaults, **changes))


def _swapped_in_the_summary(right: Callable[..., Any], *args: Any) -> Any:
    return tuple(
        member._replace(level=np.where(member.level < 2, 1 - member.level, member.level)) for member in right(*args)
    )


def _diagonal_root(right: Callable[..., Array], *args: Any) -> Array:
    root = right(*args)
    return np.asarray(np.linalg.norm(root, axis=2)[:, :, None] * np.eye(root.shape[1]))


def _doubled_ratios(right: Callable[..., Any], levels: Any, ratios: dict[str, Array], count: int) -> Any:
    return right(levels, {name: 2 * values for name, values in ratios.items()}, count)


def _as_counts(right: Callable[..., Any], rows: Any, *layout: Any) -> Any:
    return right(rows._replace(counts=rows.precision, precision=None), *layout)


BUGS = {
    "the default group prior 5% too narrow": Bug(_MULTILEVEL, _other_default(group_log_sd=1.9)),
    "LKJ(1) for LKJ(2)": Bug(_MULTILEVEL, _other_default(lkj_shape=1.0), SLOPES),
    "the centred intercepts' sd reported as the formula's": Bug(
        "bayestwin.analytic.group_basis:Basis.to_formula",
        lambda right, own, scales: {n: scales[n] for n in own.names},
        SLOPES,
    ),
    "two levels swapped in the summary": Bug("bayestwin.analytic.data.cells:memberships", _swapped_in_the_summary),
    "the correlation left out of the elimination": Bug(
        "bayestwin.analytic.engine.by_level.elimination:covariance_root", _diagonal_root, SLOPES
    ),
    "the scales' density taken at twice the sd": Bug(
        "bayestwin.analytic.engine.by_level.conditional:eliminate", _doubled_ratios
    ),
    "a new level's variance halved": Bug(
        "bayestwin.analytic.posterior.particles:new_level_variance", lambda right, *args: right(*args) / 2
    ),
    "a smooth's default prior twice as wide": Bug(_MULTILEVEL, _other_default(group_ratio=2.0), "y ~ x + s(t)"),
    "precisions taken as counts": Bug("bayestwin.analytic.data.partitions:summarise_rows", _as_counts),
}


def checked(bug: Bug, seed: int) -> CheckReport:
    right = resolve_name(bug.target)
    table = simulated(seed)
    model = sampled(bug.formula, seed, weight_kind="precision")
    with mock.patch(bug.target.replace(":", "."), lambda *args: bug.wrong(right, *args)):
        report: CheckReport = model.fit(table, sample_weight="w").check(table)
    return report
