"""Effective draws per second, of our samplers and of a PyMC model under nutpie."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import nutpie

from bayestwin.analytic.interface import BayesianRegressor
from bayestwin.models import compat, inference_data
from bayestwin.models.diagnostics import Diagnostics
from bayestwin.models.samplers import nuts

from .tables import figure

RUNS = range(3)


class Run(NamedTuple):
    diagnostics: Diagnostics
    seconds: float


class Rate(NamedTuple):
    """Medians of the runs."""

    per_second: float
    ess: float
    r_hat: float
    divergences: float

    @classmethod
    def of(cls, runs: list[Run]) -> "Rate":
        rows = []
        for diagnostics, seconds in runs:
            ess = diagnostics.table["ess_bulk"].min()
            rows.append((ess / seconds, ess, diagnostics.table["r_hat"].max(), diagnostics.divergences))
        return cls(*np.median(np.array(rows, dtype=float), axis=0))

    def __str__(self) -> str:
        return f"{figure(self.per_second)} ({self.r_hat:.3f}, {self.divergences:.0f})"


def checked_run(model: Any, *rows: Any) -> Run:
    """A run that does not pass the check counts as no draws per second."""
    passed = model.check(*rows).verdict == "pass"
    return Run(model.diagnostics_, model.idata_["posterior"].attrs["sampling_time"] if passed else np.inf)


def under_nutpie(
    model: Any, twin: BayesianRegressor[Any], adaptations: Sequence[Mapping[str, Any]], runs: range, **lengths: int
) -> list[Rate]:
    """A rate for each adaptation. ``lengths`` are ``tune`` and ``draws``."""
    regression = twin.state_.regression
    with nuts.quietly():
        compiled = nutpie.compile_pymc_model(model)

        def run(adaptation: Mapping[str, Any], seed: int) -> Run:
            options = {"chains": 4, "progress_bar": False, "save_warmup": False}
            began = time.perf_counter()
            result = nutpie.sample(compiled, seed=seed + 1, **options, **lengths, **adaptation)
            seconds = time.perf_counter() - began
            return Run(
                Diagnostics.of(regression, inference_data.from_tree(regression, compat.to_tree(result))), seconds
            )

        return [Rate.of([run(adaptation, seed) for seed in runs]) for adaptation in adaptations]
