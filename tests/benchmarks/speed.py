"""Speed against textbook PyMC under nutpie, Bambi and scikit-learn."""

import json
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import zscore
from sklearn.linear_model import BayesianRidge

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import MCMCRegressor, compat, pymc_model

from . import process, rates
from .problems import PROBLEMS, Data, correlated, diabetes
from .rates import RUNS, Rate
from .tables import Measured, figure, machine

PRIORS = ("gaussian", "laplace")
_SLOW = ("20,000 × 50", "100 × 500")


def _ours(prior: str, data: Data, sampler: str) -> tuple[Rate, int]:
    """The rate, and how many runs passed the check."""
    models = (MCMCRegressor(prior, sampler=sampler, random_state=seed, progress=False).fit(*data) for seed in RUNS)
    runs = [rates.checked_run(model, *data) for model in models]
    return Rate.of(runs), int(np.isfinite([run.seconds for run in runs]).sum())


def _peers(prior: str, raw: Data, slow: bool) -> list[Rate]:
    """The default priors ignore units, so the peer gets standardised data, as a practised user would give it."""
    data = zscore(raw[0]), zscore(raw[1])
    twin = AnalyticRegressor(prior).partial_fit(*data)
    lengths = {"tune": 200, "draws": 300} if slow else {"tune": 400, "draws": 1000}
    return rates.under_nutpie(pymc_model(twin, *data), twin, [{}, compat.LOW_RANK], RUNS, **lengths)


def sampling() -> Measured:
    rows, ratios = [], []
    for name, make in PROBLEMS.items():
        for prior in PRIORS:
            data = make()
            gibbs, passed = _ours(prior, data, "auto")
            diagonal, low_rank = _peers(prior, data, name in _SLOW)
            ratios.append(gibbs.per_second / max(diagonal.per_second, low_rank.per_second))
            rows.append(
                {
                    "Problem": name,
                    "Prior": prior,
                    "Textbook, diagonal": str(diagonal),
                    "Textbook, low rank": str(low_rank),
                    '`"auto"`': str(gibbs),
                    "Its ESS": f"{gibbs.ess:,.0f}",
                    "Checks passed": f"{passed} of 3",
                    "Ratio": figure(ratios[-1]),
                }
            )
            print(*rows[-1].values(), sep=" | ", flush=True)
    mean = float(np.exp(np.log(ratios).mean()))
    return Measured(rows, f"Geometric mean of the ten ratios: {figure(mean)}.\n{machine('pymc', 'nutpie')}")


_DATA = "import sys; from benchmarks.problems import PROBLEMS; X, y = PROBLEMS[sys.argv[1]]()\n"
_CHECKED = """from bayestwin.models import MCMCRegressor
assert MCMCRegressor(sys.argv[2], random_state=0).fit(X, y).check(X, y).verdict == "pass"
"""
_BAMBI = """import bambi, pandas
table, draws = pandas.DataFrame(X).add_prefix("x"), int(sys.argv[2])
model = bambi.Model("y ~ " + " + ".join(table.columns), table.assign(y=y))
model.fit(draws=draws, chains=4, progressbar=False, random_seed=0, **({} if draws == 1000 else {"tune": draws}))
"""


def whole_process() -> Measured:
    rows = []
    for name in ("diabetes, 442 × 10", "products, 442 × 64", "20,000 × 50"):
        process.python(_DATA + _BAMBI, name, 5)  # A first run fills the caches on disk.
        theirs = process.median_seconds(_DATA + _BAMBI, name, 1000)
        for prior in PRIORS:
            process.python(_DATA + _CHECKED, name, prior)
            ours = process.median_seconds(_DATA + _CHECKED, name, prior)
            rows.append(
                {
                    "Problem": name,
                    "Our prior": prior,
                    "Bambi (s)": figure(theirs),
                    "bayestwin, checked (s)": figure(ours),
                    "Ratio": figure(theirs / ours),
                }
            )
            print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows, machine("bambi", "pymc"))


_REFIT = """import time
from bayestwin.models import MCMCRegressor
times = []
for fold in range(4):
    began, kept = time.perf_counter(), [i % 10 != fold for i in range(len(y))]
    MCMCRegressor(sys.argv[2], sampler=sys.argv[3], random_state=0).fit(X[kept], y[kept])
    times.append(time.perf_counter() - began)
print([times[0], sorted(times[1:])[1]])
"""


def refit() -> Measured:
    rows = []
    for sampler, prior in (("auto", "gaussian"), ("auto", "laplace")):
        runs = [json.loads(process.python(_DATA + _REFIT, "diabetes, 442 × 10", prior, sampler).output) for _ in RUNS]
        first, later = np.median(runs, axis=0)
        rows.append(
            {
                "Sampler": f'`"{sampler}"`',
                "Prior": prior,
                "First fit (s)": figure(first),
                "Another fold (s)": figure(later),
                "Share": figure(later / first),
            }
        )
    return Measured(rows)


def _seconds(call: Callable[[], Any], number: int = 1) -> float:
    call()
    return float(np.median(timeit.repeat(call, number=number, repeat=3))) / number


def _row(measure: str, ours: float, against: str, theirs: float) -> dict[str, str]:
    return {
        "Measure": measure,
        "Ours (s)": figure(ours),
        "Against": against,
        "Theirs (s)": figure(theirs),
        "Ours ÷ theirs": figure(ours / theirs),
    }


def single_fits() -> Measured:
    X, y = diabetes()
    ridge = _seconds(lambda: BayesianRidge().fit(X, y), 50)
    rows = [
        _row(
            "Analytic Gaussian fit of diabetes",
            _seconds(lambda: AnalyticRegressor("gaussian").fit(X, y), 50),
            "`BayesianRidge`",
            ridge,
        ),
        _row(
            "Analytic Laplace fit of diabetes",
            _seconds(lambda: AnalyticRegressor("laplace").fit(X, y), 5),
            "`BayesianRidge`",
            ridge,
        ),
    ]
    X, y = correlated(1_000_000, 50)
    ours, name = _seconds(lambda: AnalyticRegressor("gaussian").fit(X, y)), "Analytic Gaussian fit of 1,000,000 × 50"
    rows.append(_row(name, ours, "`BayesianRidge`", _seconds(lambda: BayesianRidge().fit(X, y))))
    products = _seconds(lambda: X.T @ X)
    rows.append(_row(name, ours, "`X.T @ X`", products))
    for twin, model in (
        ("analytic", AnalyticRegressor("gaussian")),
        ("sampled", MCMCRegressor("gaussian", random_state=0, progress=False)),
    ):
        for count in (1_000_000, 1000):
            ours = _seconds(partial(model.fit(X[:count], y[:count]).predict_interval, X))
            rows.append(_row(f"Intervals for those rows, {twin}, fitted to {count:,}", ours, "`X.T @ X`", products))

    def sampling_time(prior: str, sampler: str, count: int) -> float:
        fits = (
            MCMCRegressor(prior, sampler=sampler, random_state=k, progress=False).fit(X[:count], y[:count])
            for k in range(5)
        )
        return float(np.median([model.idata_["posterior"].attrs["sampling_time"] for model in fits]))

    for prior, sampler in (("gaussian", "auto"), ("laplace", "auto")):
        many, few = (sampling_time(prior, sampler, count) for count in (1_000_000, 1000))
        rows.append(_row(f'Sampling at 1,000,000 × 50, {prior}, `"{sampler}"`', many, "the same at 1,000 rows", few))
    ours, theirs = (process.median_seconds(process.COMMAND, "--help"), process.median_seconds("import sklearn.base"))
    rows.append(_row("`bayestwin --help`", ours, "`import sklearn.base`", theirs))
    return Measured(rows, machine("scikit-learn", "numpy"))


TABLES = {"single-fits": single_fits, "refit": refit, "sampling": sampling, "whole-process": whole_process}
