"""The sparse priors: their twins' accuracy, their samplers' speed, coverage, and the check's error rates."""

import time
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from bayestwin.analytic import AnalyticRegressor, SpikeAndSlab
from bayestwin.models import MCMCRegressor, pymc_model

from . import rates, sparse_faults
from .accuracy import real_tables
from .coverage import of_four_kinds
from .parallel import each
from .problems import Data, correlated, diabetes, products
from .rates import RUNS, Rate
from .tables import Measured, figure, machine

_PRIORS = ("horseshoe", "spike-and-slab")
_LONG = 50_000
"""Draws in each chain of a twin's reference. Its own error is then under 0.01 sd."""
_SIZES = {(100, 10): (50, 10), (40, 100): (40, 10), (100, 500): (10, 3)}
"""For each size of data, the right runs, and the runs with each fault. Only the first has a twin."""


def _rivals() -> Data:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 20))
    X[:, 1] = 0.995 * X[:, 0] + np.sqrt(1 - 0.995**2) * X[:, 1]
    return X, X[:, 0] + X[:, 5] + rng.standard_normal(100)


def twin(reference: Path) -> Measured:
    cases: list[tuple[str, str, Any, Data]] = [
        ("Horseshoe", "diabetes, 442 × 10", "horseshoe", diabetes()),
        ("Horseshoe", "products, 442 × 64", "horseshoe", products()),
        ("Horseshoe", "100 × 20, two correlated 0.995", "horseshoe", _rivals()),
        ("Spike-and-slab, fixed scale", "442 × 24", SpikeAndSlab(1.0, relative_to_noise=True), correlated(442, 24)),
        ("Spike-and-slab", "Hitters, 263 × 19", "spike-and-slab", real_tables(reference)["Hitters"]),
    ]
    rows = []
    for title, name, prior, data in cases:
        began = time.perf_counter()
        model = AnalyticRegressor(prior).fit(*data)
        row = {"Prior": title, "Problem": name, "Seconds": figure(time.perf_counter() - began)}
        chains = MCMCRegressor(prior, draws=_LONG, random_state=0, progress=False).fit(*data).posterior_
        sds = np.sqrt(model.posterior_.cov.diagonal())
        row["Stated"] = f"{model.accuracy_.error:.1g}"
        row["Means"] = f"{np.max(np.abs(chains.mean - model.posterior_.mean) / sds):.1g}"
        rows.append(row | {"Sds": f"{np.max(np.abs(np.sqrt(chains.cov.diagonal()) / sds - 1)):.1%}"})
    return Measured(rows, machine("numpy", "scipy"))


def _peer(prior: str, X: Any, y: Any) -> Rate:
    standard = stats.zscore(X), stats.zscore(y)
    if prior == "spike-and-slab":
        model = MCMCRegressor(prior, sampler="textbook", tune=500, random_state=0, progress=False).fit(*standard)
        return Rate.of([rates.Run(model.diagnostics_, model.idata_["posterior"].attrs["sampling_time"])])
    stated = AnalyticRegressor(prior).partial_fit(*standard)
    options = [{"target_accept": 0.99}]
    return rates.under_nutpie(pymc_model(stated, *standard), stated, options, range(1), tune=400, draws=1000)[0]


def sampling() -> Measured:
    rows = []
    for prior, (name, data) in product(_PRIORS, {"diabetes": diabetes(), "products, 442 × 64": products()}.items()):
        models = (MCMCRegressor(prior, random_state=seed, progress=False).fit(*data) for seed in RUNS)
        ours = Rate.of([rates.checked_run(model, *data) for model in models])
        peer = _peer(prior, *data)
        row = {"Prior": prior.capitalize(), "Problem": name, "PyMC": str(peer), "bayestwin": str(ours)}
        rows.append(row | {"Ratio": figure(ours.per_second / peer.per_second)})
    return Measured(rows, machine("pymc", "nutpie"))


def coverage() -> Measured:
    options: dict[str, Any] = {"chains": 1, "draws": 500, "cores": 1, "random_state": 0, "progress": False}
    return Measured([{"Prior": p.capitalize()} | of_four_kinds(MCMCRegressor(p, **options)) for p in _PRIORS])


def _right_run(prior: str, rows: int, width: int, seed: int) -> str:
    data = correlated(rows, width, seed)
    return MCMCRegressor(prior, cores=1, random_state=seed, progress=False).fit(*data).check(*data).verdict


def false_alarms() -> Measured:
    rows = []
    for prior, (size, (runs, _)) in product(_PRIORS, _SIZES.items()):
        counts = Counter(each(_right_run, ((prior, *size, seed) for seed in range(runs))))
        row = {"Prior": prior.capitalize(), "Size": "{} × {}".format(*size)}
        rows.append(row | {verdict.title(): str(counts[verdict]) for verdict in ("pass", "inconclusive", "fail")})
        print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows)


def _caught(name: str, prior: str, rows: int, width: int, seed: int) -> bool:
    return sparse_faults.checked(name, prior, correlated(rows, width, seed), seed).verdict == "fail"


def power() -> Measured:
    rows = []
    for name, prior in product(sparse_faults.FAULTS, _PRIORS):
        row = {"Fault": name, "Prior": prior.capitalize()}
        for size, (_, runs) in _SIZES.items():
            caught = each(_caught, ((name, prior, *size, seed) for seed in range(runs)))
            row["{} × {}".format(*size)] = f"{sum(caught)} of {runs}"
        rows.append(row)
        print(*row.values(), sep=" | ", flush=True)
    return Measured(rows)


TABLES = {"twin": twin, "sampling": sampling, "coverage": coverage, "false-alarms": false_alarms, "power": power}
NEED_REFERENCE = {"twin"}
