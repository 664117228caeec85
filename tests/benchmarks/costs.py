"""What the dearer models cost beside the simple ones, and how that grows with their size."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import MCMCRegressor

from . import process
from .group_problems import Problem
from .hard_problems import heavy_tails, levels, maximal, smooths
from .problems import correlated
from .process import timed
from .tables import Measured, figure, machine

_LEAST_FIT = 0.7
"""In seconds. A check has fixed costs, which a faster fit than this would only magnify."""
_NEW_ROWS = 100_000
_SPARE_MEGABYTES = 500


def _sampled(problem: Problem, **options: Any) -> Any:
    return problem.model(MCMCRegressor, random_state=0, progress=False, **options).fit(*problem.rows)


def _lasso(rows: int, width: int) -> Problem:
    X, y = correlated(rows, width)
    return Problem("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y), {"prior": "laplace"})


def check_cost() -> Measured:
    problems = {f"{count} smooths, 500 rows": smooths(count) for count in (3, 5, 8)}
    problems |= {f"`(x \\| g)`, {count} levels": levels(count, 10, slopes=True) for count in (18, 200)}
    problems["Student-t noise, 100,000 × 10"] = heavy_tails(100_000)
    problems |= {f"Maximal 2 × 2, 384 rows, table {seed + 1}": maximal(seed=seed) for seed in range(3)}
    problems["Laplace prior, 2,000 × 200"] = _lasso(2000, 200)
    for small in (levels(10, slopes=True), _lasso(50, 3)):  # These load what any first check does.
        _sampled(small).check(*small.rows)
    rows = []
    for name, problem in problems.items():
        model, fit = timed(partial(_sampled, problem))
        report, check = timed(partial(model.check, *problem.rows))
        row = {"Model": name, "Fit (s)": figure(fit), "Twin and check (s)": figure(check)}
        rows.append(row | {"Ratio": figure(check / max(fit, _LEAST_FIT)), "Verdict": report.verdict})
        print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows, machine("numpy", "pymc"))


def group_intervals() -> Measured:
    crossed = maximal()._replace(formula="y ~ a + (1 | subject) + (1 | item)")
    problems = {f"`(1 \\| g)`, {count:,} levels": levels(count) for count in (200, 6000)}
    problems |= {"`(x \\| g)`, 200 levels": levels(200, slopes=True), "Crossed, 24 × 16 levels": crossed}
    rows = []
    for name, problem in problems.items():
        new = problem.table.sample(_NEW_ROWS, replace=True, random_state=0)
        models = problem.model(AnalyticRegressor).fit(*problem.rows), _sampled(problem)
        for model in models:
            model.predict_interval(new[:10])
        (_, twin), (limits, sampled) = (timed(partial(model.predict_interval, new)) for model in models)
        few = models[1].predictive(new[:200])
        error = np.abs(limits[:200].T - few.interval()) / few.std()
        row = {"Model": name, "Twin (s)": figure(twin), "Sampled (s)": figure(sampled), "Ratio": figure(sampled / twin)}
        rows.append(row | {"Error, in sds": f"{error.max():.1g}"})
    return Measured(rows, machine("numpy", "scipy"))


def many_levels() -> Measured:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (6000, 10_000, 100_000):
            problem, path = levels(count), Path(folder, "table.csv")
            problem.table.to_csv(path, index=False)
            fit = partial(process.python, process.COMMAND, "fit", path, "--formula", problem.formula, "--seed", 0)
            runs = {"`--method analytic`": fit("--method", "analytic"), "The default": fit()}
            runs["With `--out`"] = fit("--out", Path(folder, "out"))
            cells = {name: f"{figure(run.seconds)} s, {run.megabytes:,.0f} MB" for name, run in runs.items()}
            ratio = runs["The default"].megabytes / runs["`--method analytic`"].megabytes
            rows.append({"Levels": f"{count:,}", **cells, "Memory, default ÷ analytic": figure(ratio)})
            print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows, machine("numpy", "pandas"))


def refusals() -> Measured:
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(2000, 20))).add_prefix("x").assign(y=rng.normal(size=2000))
    slopes = Problem(f"y ~ ({' + '.join(wide.columns[1:-1])} | g)", wide.assign(g=np.arange(2000) % 50))
    crossed = levels(5000)
    crossed = Problem("y ~ (1 | g) + (1 | h)", crossed.table.assign(h=rng.permutation(crossed.table["g"])))
    cases = {
        "100,001 levels": partial(_sampled, levels(100_001, each=2)),
        "210 scales": partial(_sampled, slopes),
        "5,000 levels crossed with 5,000": partial(_sampled, crossed),
        "10,000 levels with `draws=10_000`": partial(_sampled, levels(10_000), draws=10_000),
    }

    def refusal(case: Callable[[], Any]) -> str:
        try:
            case()
        except ValueError as error:
            return str(error)
        raise AssertionError("It was not refused.")

    rows = []
    for name, case in cases.items():
        with process.memory_capped(_SPARE_MEGABYTES):
            message, seconds = timed(partial(refusal, case))
        print(message)
        rows.append({"Input": name, "Refused after (s)": figure(seconds)})
    return Measured(rows)


TABLES = {
    "check-cost": check_cost,
    "group-intervals": group_intervals,
    "many-levels": many_levels,
    "refusals": refusals,
}
