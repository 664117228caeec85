"""The Gibbs samplers against those of the R package BGLR, on the very same posteriors."""

import math
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy.stats import zscore

from bayestwin.analytic import Gaussian, InverseGamma, Laplace
from bayestwin.analytic.interface import Array
from bayestwin.models import MCMCRegressor

from .problems import PROBLEMS, Data
from .rates import RUNS
from .tables import Measured, figure, machine

WHEAT = "wheat, 599 × 1,279"
_NOISE = InverseGamma(0.5, 0.005)
"""BGLR takes only inverse-gamma priors on squared scales. For a standardised y, this one is nearly Jeffreys'."""
_WHEAT = 'data(wheat, package = "BGLR"); write.table(cbind(wheat.X, wheat.Y[, 1]), col.names = F, row.names = F)'
_BGLR = """
given <- commandArgs(TRUE)
data <- as.matrix(read.table("data.txt"))
term <- list(X = data[, -ncol(data)], model = given[1], saveEffects = TRUE)
scale <- as.numeric(given[2])
if (given[1] == "BRR") term <- c(term, df0 = 2, S0 = 2 * scale)
if (given[1] == "BL") term <- c(term, type = "gamma", shape = 1, rate = scale, lambda = 1 / sqrt(scale))
set.seed(as.integer(given[3]))
used <- system.time(BGLR::BGLR(
    data[, ncol(data)], ETA = list(term), df0 = 1, S0 = 0.01, nIter = 22000, burnIn = 2000, verbose = FALSE
))
weights <- BGLR::readBinMat("ETA_1_b.bin")
scales <- sapply(c("varE.dat", Sys.glob("ETA_1_*.dat")), function(name) tail(scan(name, quiet = TRUE), nrow(weights)))
writeBin(c(t(cbind(weights, scales))), "draws.bin")
cat(used[["user.self"]] + used[["sys.self"]])
"""


class _Run(NamedTuple):
    per_second: float
    noise_sd: float


def _r(code: str, folder: str, *arguments: object) -> str:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = ["Rscript", "-e", code, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=one_thread, check=True, capture_output=True, text=True).stdout


def has_bglr() -> bool:
    probe = ["Rscript", "-e", "library(BGLR)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0


def wheat() -> Data:
    """Crossa et al.'s (2010) markers of 599 lines, and their yield in the first environment."""
    table = np.loadtxt(_r(_WHEAT, ".").splitlines())
    return table[:, :-1], table[:, -1]


def _scale_prior(X: Array) -> InverseGamma:
    """With the median of our default, 1 / √columns."""
    return InverseGamma(1.0, math.log(2) / X.shape[1])


def _theirs(prior: str, X: Array, y: Array, seed: int) -> _Run:
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data.txt"), np.column_stack([X, y]))
        seconds = float(_r(_BGLR, folder, "BRR" if prior == "gaussian" else "BL", _scale_prior(X).scale, seed))
        draws = np.fromfile(Path(folder, "draws.bin")).reshape(-1, X.shape[1] + 2).T
    return _Run(array_stats.ess(draws[:, None], method="bulk").min() / seconds, np.median(np.sqrt(draws[-2])))


def _ours(prior: str, X: Array, y: Array, seed: int) -> tuple[MCMCRegressor, _Run, float]:
    """Also the rate of the whole fit."""
    family = Gaussian if prior == "gaussian" else Laplace
    stated = family(scale=_scale_prior(X), relative_to_noise=prior == "laplace")
    model = MCMCRegressor(stated, noise=_NOISE, standardize=False, cores=1, random_state=seed, progress=False)
    began = time.process_time()
    model.fit(X, y)
    whole = time.process_time() - began
    ess = model.diagnostics_.table["ess_bulk"].min()
    seconds = model.idata_["posterior"].attrs["sampling_time"]
    return model, _Run(ess / seconds, model.map_scales_["noise_sd"]), ess / whole


def against_bglr() -> Measured | None:
    if not has_bglr():
        print("Skipped BGLR: it needs Rscript on the path, with that package. conda-forge has r-bglr.")
        return None
    problems = {name: PROBLEMS[name] for name in ("diabetes, 442 × 10", "products, 442 × 64", "100 × 500")}
    rows = []
    for name, make in (problems | {WHEAT: wheat}).items():
        X, y = map(zscore, make())
        runs = range(1) if name == WHEAT else RUNS
        for prior in ("gaussian", "laplace"):
            _ours(prior, X[:50, :5], y[:50], 0)  # Loads the kernel.
            theirs = _Run(*np.median([_theirs(prior, X, y, seed) for seed in runs], axis=0))
            models, own, whole = zip(*(_ours(prior, X, y, seed) for seed in runs), strict=True)
            ours = _Run(*np.median(own, axis=0))
            row = {"Problem": name, "Prior": prior, "BGLR": figure(theirs.per_second), "Ours": figure(ours.per_second)}
            row["Ratio"] = figure(ours.per_second / theirs.per_second)
            row["For our whole `fit`"] = figure(np.median(whole) / theirs.per_second)
            row["Median noise sd: theirs, ours"] = f"{theirs.noise_sd:.3f}, {ours.noise_sd:.3f}"
            rows.append(row | {"Check": models[0].check(X, y).verdict})
            print(*rows[-1].values(), sep=" | ", flush=True)
    version = _r('cat(format(packageVersion("BGLR")))', ".")
    return Measured(rows, f"{machine('numba').removesuffix('.')}, BGLR {version}.")


TABLES = {"bglr": against_bglr}
