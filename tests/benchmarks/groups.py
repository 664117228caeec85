"""Group effects and smooths: the twin's accuracy, the default prior's coverage, and the check's error rates."""

import time
from collections import Counter
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from bayestwin.analytic import AnalyticRegressor
from bayestwin.analytic.engine.grid import Effort
from bayestwin.analytic.interface import Array, Grouping, Terms
from bayestwin.models import TableRegressor

from . import group_faults
from .group_problems import published
from .parallel import each
from .tables import Measured, figure, machine

_ENGINE = "bayestwin.analytic.engine"
_FINE_GRID = Effort(depth=24.0, tolerance=2e-5, stride=3, most_nodes=3_000_000, spacing=0.5)
_FAR_FINER = {
    "collapsed.MODERATE": _FINE_GRID,
    "collapsed.THOROUGH": _FINE_GRID._replace(depth=40.0, spacing=0.1),
    "collapsed._MOST_POINTS": 2**20,
    "collapsed._WORK": 1e15,
    "sobol._SEED": 1,
    "twin._ALLOWED": 0.0,
    "twin._BESIDE_THE_SCALES": 0.0,
}
_MORE_SCALES = ("y ~ x + (1 | g) + (1 | h)", "y ~ x + (x | g) + (1 | h)", "y ~ x + s(t) + (x | g) + (1 | h)")
"""Models with numbers of scales that no published table has."""
_ROWS_PER_GROUP = 5
_RATIOS = (0.1, 0.3, 1.0, 3.0, 10.0)
_SIMULATIONS = 1000


def _moments(model: TableRegressor) -> tuple[Array, Array]:
    """Of the coefficients and the scales, summed over every node."""
    posterior = model.posterior_
    scales = [posterior.marginal(name) for name in model.prior_.sampled]
    mean = np.append(posterior.mean, [scale.mean() for scale in scales])
    return mean, np.append(np.sqrt(posterior.cov.diagonal()), [scale.std() for scale in scales])


def twin(reference: Path) -> Measured:
    problems = published(reference)
    simulated = group_faults.simulated(0)
    cases = [(name, problem.model(AnalyticRegressor), problem.rows) for name, problem in problems.items()]
    for formula in _MORE_SCALES:
        cases.append((f"`{formula}`".replace("|", "\\|"), TableRegressor(formula=formula), (simulated, None, None)))

    rows = []
    for name, model, data in cases:
        seconds = []
        for _ in range(3):
            began = time.perf_counter()
            model.fit(*data).summary()
            seconds.append(time.perf_counter() - began)
        mean, sd = _moments(model)
        row = {
            "Model": name,
            "Scales": str(len(model.posterior_.components.collapsed.space.names)),
            "Seconds": figure(np.median(seconds)),
        }
        row["Stated"] = f"{model.accuracy_.error:.0e}"
        with ExitStack() as patches:
            for constant, value in _FAR_FINER.items():
                patches.enter_context(mock.patch(f"{_ENGINE}.{constant}", value))
            true_mean, true_sd = _moments(model.fit(*data))
        row["Measured"] = f"{np.nanmax(np.abs([mean - true_mean, sd - true_sd]) / true_sd):.0e}"
        rows.append(row)
        print(*row.values(), sep=" | ", flush=True)
    return Measured(rows, machine("numpy", "scipy"))


def _covered(model: AnalyticRegressor, groups: int, truth: dict[str, Any]) -> list[float]:
    """The intercept, the group sd, the share of the groups' own means, and an observation in a new group."""
    lines = np.column_stack([np.arange(groups), np.ones(groups)])
    levels = [
        model.posterior_.marginal("intercept").cdf(0.0),
        model.posterior_.marginal("sd(intercept|g)").cdf(truth["sd"]),
        model.posterior_.predictive(lines, noise=False).cdf(truth["effects"]),
        model.posterior_.predictive(np.array([[groups, 1.0]])).cdf(truth["new"]),
    ]
    return [float(np.mean(np.abs(level - 0.5) <= 0.475)) for level in levels]


def _coverages(groups: int, ratio: float) -> Array:
    """Shape (2, quantities): under the default prior, and under REML."""
    rng = np.random.default_rng([groups, int(10 * ratio)])
    level = np.repeat(np.arange(groups), _ROWS_PER_GROUP)
    X = np.column_stack([level, np.ones(len(level))])
    grouping = Grouping("g", (("intercept",),), tuple(map(str, range(groups))))
    models = [
        AnalyticRegressor().set_terms(Terms(groupings=(grouping,))),
        AnalyticRegressor("flat", noise="evidence").set_terms(Terms(groupings=(grouping,), group_scale="evidence")),
    ]
    covered = []
    for _ in range(_SIMULATIONS):
        effects = rng.normal(0.0, ratio, groups)
        truth = {"sd": ratio, "effects": effects, "new": rng.normal(0.0, np.hypot(ratio, 1.0))}
        y = effects[level] + rng.standard_normal(len(level))
        covered.append([_covered(model.fit(X, y), groups, truth) for model in models])
    return np.asarray(np.mean(covered, axis=0))


def coverage() -> Measured:
    counts = (3, 5, 8)
    shares = np.reshape(each(_coverages, product(counts, _RATIOS)), (len(counts), len(_RATIOS), 2, -1))
    rows = []
    for groups, (ours, reml) in zip(counts, shares.min(axis=1), strict=True):
        cells = [f"{a:.1%} ({b:.1%})" for a, b in zip(ours, reml, strict=True)]
        cells[1] = f"{ours[1]:.1%}"  # REML gives the sd no interval.
        names = ["Intercept", "Group sd", "A group's mean", "A row of a new group"]
        rows.append({"Groups": str(groups), **dict(zip(names, cells, strict=True))})
    return Measured(rows)


_STANDARD_ERRORS = {
    "Six alike": [0.3] * 6,
    "One precise among six": [0.02, 0.3, 0.3, 0.3, 0.4, 0.5],
    "One very precise among six": [0.002, 0.3, 0.3, 0.3, 0.4, 0.5],
    "Three precise among six": [0.02, 0.02, 0.02, 0.3, 0.4, 0.5],
    "One vague among six": [0.1, 0.1, 0.1, 0.1, 0.1, 3.0],
    "One precise among three": [0.02, 0.3, 0.4],
    "Twelve, from 0.02 to 1": list(np.geomspace(0.02, 1.0, 12)),
}
_BETWEEN_STUDIES = (0.03, 0.1, 0.2, 0.3, 0.5, 1.0)


def pooled_coverage(errors: list[float], between: float, simulations: int = 400) -> float:
    """Of the mean of studies with these known standard errors, whose own true values have the sd ``between``."""
    rng = np.random.default_rng([len(errors), int(100 * between)])
    X = np.column_stack([np.arange(len(errors)), np.ones(len(errors))])
    grouping = Grouping("study", (("intercept",),), tuple(map(str, range(len(errors)))))
    model = AnalyticRegressor(noise=1.0, weight_kind="precision").set_terms(Terms(groupings=(grouping,)))
    tables = rng.normal(0.0, np.hypot(errors, between), (simulations, len(errors)))
    levels = np.array([model.fit(X, y, np.power(errors, -2)).posterior_.marginal("intercept").cdf(0.0) for y in tables])
    return float(np.mean(np.abs(levels - 0.5) <= 0.475))


def studies() -> Measured:
    rows = []
    for name, errors in _STANDARD_ERRORS.items():
        shares = each(pooled_coverage, ((errors, between) for between in _BETWEEN_STUDIES))
        cells = {f"{between:g}": f"{share:.1%}" for between, share in zip(_BETWEEN_STUDIES, shares, strict=True)}
        rows.append({"Standard errors": name, **cells})
    return Measured(rows)


_RIGHT_MODELS = [
    ("y ~ x + (1 | g)", "gaussian"),
    ("y ~ x + (1 | g) + (1 | h)", "flat"),
    ("y ~ x + (1 + x | g)", "gaussian"),
    ("y ~ x + s(t) + (1 | g)", "flat"),
    ("y ~ x + t + (1 + x | g)", "laplace"),
]


def _right_run(formula: str, prior: str, seed: int) -> str:
    table = group_faults.simulated(seed, levels=(4, 8, 15)[seed % 3])
    model = group_faults.sampled(formula, seed, prior, weight_kind="precision")
    return str(model.fit(table, sample_weight="w").check(table).verdict)


def false_alarms() -> Measured:
    rows = []
    for k, (formula, prior) in enumerate(_RIGHT_MODELS):
        counts = Counter(each(_right_run, ((formula, prior, 1000 * k + seed) for seed in range(60))))
        row = {"Formula": f"`{formula}`".replace("|", "\\|"), "Prior": prior}
        rows.append(row | {verdict.title(): str(counts[verdict]) for verdict in ("pass", "inconclusive", "fail")})
        print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows)


def _verdict(name: str, seed: int) -> str:
    if name in group_faults.BUGS:
        return group_faults.checked(group_faults.BUGS[name], seed).verdict
    return group_faults.IN_THE_DRAWS[name](seed).verdict


def power() -> Measured:
    rows = []
    for where, names, runs in (("the draws", group_faults.IN_THE_DRAWS, 20), ("shared code", group_faults.BUGS, 5)):
        for name in names:
            verdicts = pd.Series(each(_verdict, ((name, seed) for seed in range(runs))))
            rows.append({"Fault": name, "Planted in": where, "Fails": f"{(verdicts == 'fail').sum()} of {runs}"})
    return Measured(rows)


TABLES = {"twin": twin, "coverage": coverage, "studies": studies, "false-alarms": false_alarms, "power": power}
NEED_REFERENCE = {"twin"}
