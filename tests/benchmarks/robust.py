"""Student-t noise: the twin's accuracy, the sampler's speed, coverage, and the check's error rates."""

import time
from collections import Counter
from collections.abc import Callable
from unittest import mock

import numpy as np
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, StudentT
from bayestwin.analytic.interface import Array
from bayestwin.models import MCMCRegressor, compat, pymc_model

from . import rates, robust_faults
from .coverage import of_four_kinds
from .parallel import each
from .problems import Data, diabetes, heavy_tailed
from .rates import RUNS, Rate
from .tables import Measured, figure, machine

_TWIN = "bayestwin.analytic.solvers.reweighted.twin"
_PROBLEMS: dict[str, Callable[[], Data]] = {
    "diabetes, 442 × 10": diabetes,
    "5,000 × 50": lambda: heavy_tailed(5000, 50),
    "100 × 50": lambda: heavy_tailed(100, 50),
}


def _moments(model: AnalyticRegressor) -> Array:
    return np.asarray(model.summary()[["mean", "sd"]].to_numpy().T)


def twin() -> Measured:
    rows = []
    for name, problem in _PROBLEMS.items():
        data = problem()
        for df in (4.0, None):
            model = AnalyticRegressor("gaussian", likelihood=StudentT(df))
            began = time.perf_counter()
            found = _moments(model.fit(*data))
            row = {"Problem": name, "df": "4" if df else "learned", "Seconds": figure(time.perf_counter() - began)}
            row["Stated"] = f"{model.accuracy_.error:.1g}"
            with mock.patch.multiple(_TWIN, _POWERS=(15, 15), _SEED=1):
                true = _moments(model.fit(*data))
            rows.append(row | {"Measured": f"{np.nanmax(np.abs(found - true) / true[1]):.1g}"})
    return Measured(rows, machine("numpy", "scipy"))


def sampling() -> Measured:
    rows = []
    for name, problem in _PROBLEMS.items():
        X, y = problem()
        models = (
            MCMCRegressor("gaussian", likelihood="student", random_state=seed, progress=False).fit(X, y)
            for seed in RUNS
        )
        ours = Rate.of([rates.checked_run(model, X, y) for model in models])
        standard = stats.zscore(X), stats.zscore(y)
        stated = AnalyticRegressor("gaussian", likelihood="student").partial_fit(*standard)
        adaptations = [{}, compat.LOW_RANK]
        peers = rates.under_nutpie(pymc_model(stated, *standard), stated, adaptations, RUNS, tune=400, draws=1000)
        row = {"Problem": name, "nutpie, diagonal": str(peers[0]), "nutpie, low rank": str(peers[1])}
        ratio = ours.per_second / max(peer.per_second for peer in peers)
        rows.append(row | {"bayestwin": str(ours), "Ratio": figure(ratio)})
    return Measured(rows, machine("pymc", "nutpie"))


def coverage() -> Measured:
    return Measured([of_four_kinds(AnalyticRegressor("gaussian", likelihood="student"))])


def _right_run(prior: str, df: float | None, rows: int, width: int, seed: int) -> str:
    data = heavy_tailed(rows, width, seed)
    model = MCMCRegressor(prior, likelihood=StudentT(df), random_state=seed, progress=False)
    return model.fit(*data).check(*data).verdict


def false_alarms() -> Measured:
    cases = [("gaussian", 4.0, 100, 10), ("flat", None, 100, 10), ("laplace", 4.0, 100, 10), ("laplace", None, 400, 30)]
    rows = []
    for k, (prior, df, count, width) in enumerate(cases):
        counts = Counter(each(_right_run, ((prior, df, count, width, 1000 * k + seed) for seed in range(50))))
        row = {"Prior": prior.title(), "df": "4" if df else "learned", "Size": f"{count} × {width}"}
        rows.append(row | {verdict.title(): str(counts[verdict]) for verdict in ("pass", "inconclusive", "fail")})
    return Measured(rows)


def _caught(name: str, prior: str, seed: int) -> bool:
    return robust_faults.checked(name, prior, heavy_tailed(100, 10, seed), seed).verdict == "fail"


def power() -> Measured:
    rows = []
    for name in robust_faults.FAULTS:
        row = {"Fault": name}
        for title, prior in (("With a twin (Gaussian)", "gaussian"), ("Without (Laplace)", "laplace")):
            caught = each(_caught, ((name, prior, seed) for seed in range(10)))
            row[title] = f"{sum(caught)} of {len(caught)}"
        rows.append(row)
    return Measured(rows)


TABLES = {"twin": twin, "sampling": sampling, "coverage": coverage, "false-alarms": false_alarms, "power": power}
