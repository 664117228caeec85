"""Time and memory on large data."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from bayestwin.analytic import AnalyticRegressor
from bayestwin.models import MCMCRegressor

from . import process
from .problems import correlated
from .tables import Measured, figure, machine

_PART = 250_000


def _write(path: Path, rows: int) -> None:
    names = [*(f"x{j}" for j in range(20)), "y"]
    schema = pa.schema([(name, pa.float64()) for name in names])
    with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(path, schema) as writer:
        for seed in range(rows // _PART):
            writer.write_table(pa.table(list(np.column_stack(correlated(_PART, 20, seed)).round(4).T), names=names))


def streaming() -> Measured:
    rows = []
    for suffix in (".csv", ".parquet"):
        runs: dict[str, list[process.Run]] = {"fit": [], "predict": []}
        for count in (1_000_000, 10_000_000):
            with tempfile.TemporaryDirectory() as name:
                folder, data = Path(name), Path(name, "data").with_suffix(suffix)
                _write(data, count)
                runs["fit"].append(
                    process.python(process.COMMAND, "fit", data, "--target", "y", "--seed", 0, "--out", folder)
                )
                runs["predict"].append(
                    process.python(process.COMMAND, "predict", folder, data, "--out", folder / "out.csv")
                )
        for command, (small, large) in runs.items():
            ratio = large.megabytes / small.megabytes
            rows.append(
                {
                    "Command": f"`{command}`, {suffix[1:]}",
                    "1,000,000 rows": f"{figure(small.seconds)} s, {small.megabytes:.0f} MB",
                    "10,000,000 rows": f"{figure(large.seconds)} s, {large.megabytes:.0f} MB",
                    "Time ratio": figure(large.seconds / small.seconds),
                    "Memory ratio": f"{ratio:.2f}",
                }
            )
            print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows, machine("pandas", "pyarrow"))


_DASK = """
import sys, dask.dataframe as dd, numpy as np, pandas as pd
from bayestwin.models import TableRegressor

def part(seed, rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "y"])
    table = table.assign(arm=rng.choice(list("pqrst"), rows), site=rng.integers(1000, size=rows))
    return table.assign(y=table["y"] + table["a"] + np.sin(table["b"]) + np.cos(table["site"]))

count, rows = map(int, sys.argv[1:])
table = dd.from_map(part, range(count // rows), rows=rows, meta=part(0, 0))
model = TableRegressor(formula="y ~ a * arm + s(b) + (1 | site)").fit(table)
assert model.n_samples_seen_ == count
"""


def partitions(counts: tuple[int, ...] = (10**6, 10**7, 10**8), part: int = _PART) -> Measured:
    """Dask's threads make up each partition as it is needed, in both passes, and that time is included."""
    rows = []
    for count in counts:
        run = process.python(_DASK, count, part)
        rows.append({"Rows": f"{count:,}", "Seconds": figure(run.seconds), "Peak memory (MB)": f"{run.megabytes:.0f}"})
        print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows, machine("pandas", "dask"))


def _side_by_side(ours: tuple[Any, ...], theirs: tuple[Any, ...], runs: int) -> tuple[float, float]:
    """Median seconds of two processes that take turns, after a run that fills the caches on disk."""
    process.python(*ours)
    seconds = [[process.python(*each).seconds for each in (ours, theirs)] for _ in range(runs)]
    ours_median, theirs_median = np.median(seconds, axis=0)
    return ours_median, theirs_median


def commands() -> Measured:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large, model = folder / "small.csv", folder / "large.csv", folder / "model"
        _write(large, 1_000_000)
        pd.read_csv(large, nrows=400).iloc[:, -11:].to_csv(small, index=False)
        imports = ("the imports", ("import pandas, scipy.linalg, scipy.special",), 5)
        reading = ("`read_csv`", ("import pandas, sys; pandas.read_csv(sys.argv[1])", large), 3)
        for size, data, (against, theirs, runs) in (("400 × 11", small, imports), ("1,000,000 × 21", large, reading)):
            fit = ["fit", data, "--target", "y", "--seed", 0]
            process.python(process.COMMAND, *fit, "--method", "analytic", "--out", model)
            cases = {"`fit --method analytic`": [*fit, "--method", "analytic"], "`fit`, sampled and checked": fit}
            if data == small:
                cases["The same with `--out`"] = [*fit, "--out", folder / "out"]
            cases["`predict`"] = ["predict", model, data, "--out", folder / "out.csv"]
            for command, arguments in cases.items():
                ours, base = _side_by_side((process.COMMAND, *arguments), theirs, runs)
                row = {"Table": size, "Command": command, "Seconds": figure(ours), "Against": against}
                rows.append(row | {"Its seconds": figure(base), "Ratio": figure(ours / base)})
                print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(rows, machine("pandas", "scikit-learn", "pymc"))


def _traced(task: str, call: Callable[[], Any], bound: str, numbers: float) -> dict[str, str]:
    began = time.perf_counter()
    call()
    seconds = time.perf_counter() - began
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row = {"Task": task, "Seconds": figure(seconds), "Extra memory (MB)": figure(peak / 1e6)}
    return row | {"For comparison": f"{bound}: {8 * numbers / 1e6:,.0f} MB"}


def memory() -> Measured:
    (X, y), wide = correlated(1_000_000, 50), correlated(100, 5000)
    analytic, sampled = (
        AnalyticRegressor("gaussian").fit(X[:1000], y[:1000]),
        MCMCRegressor("laplace", random_state=0).fit(X[:1000], y[:1000]),
    )
    return Measured(
        [
            _traced(
                "Analytic Gaussian fit of 1,000,000 × 50",
                lambda: AnalyticRegressor("gaussian").fit(X, y),
                "a quarter of the data",
                X.size / 4,
            ),
            _traced(
                "The same of 100 × 5,000, with `summary()`",
                lambda: AnalyticRegressor("gaussian").fit(*wide).summary(),
                "one d × d matrix",
                5000**2,
            ),
            _traced("Analytic intervals for 1,000,000 rows", lambda: analytic.predict_interval(X), "the data", X.size),
            _traced(
                "Sampled Laplace intervals for 1,000,000 rows", lambda: sampled.predict_interval(X), "the data", X.size
            ),
        ]
    )


TABLES = {"commands": commands, "memory": memory, "partitions": partitions, "streaming": streaming}
