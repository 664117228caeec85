"""How to sample: the estimator's arguments, checked and with their defaults settled."""

import os
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..analytic.arrays import generator
from . import progress

TUNE = {"gibbs": 200, "nuts": 400, "textbook": 1000}
"""Each sampler's default warm-up."""
FEWEST_DRAWS = 8


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} cannot be {value!r}. Pass a whole number of at least {least}.")
    return int(value)


@dataclass(frozen=True)
class Settings:
    sampler: str
    draws: int
    tune: int
    chains: int
    cores: int
    seed: int
    progress: bool

    @classmethod
    def of(cls, estimator: Any) -> "Settings":
        if estimator.sampler not in ("auto", *TUNE):
            raise ValueError(f"sampler cannot be {estimator.sampler!r}. Pass 'auto', 'gibbs', 'nuts' or 'textbook'.")
        # On the benchmarks, NUTS at best draws level with Gibbs, and only after seconds of compiling.
        sampler = "gibbs" if estimator.sampler == "auto" else estimator.sampler
        chains, seed = whole_number(estimator.chains, "chains", 1), estimator.random_state
        cores = os.cpu_count() or 1 if estimator.cores is None else whole_number(estimator.cores, "cores", 1)
        if not (seed is None or hasattr(seed, "uniform")):
            seed = whole_number(seed, "random_state", 0)
        return cls(
            sampler=sampler,
            draws=whole_number(estimator.draws, "draws", FEWEST_DRAWS),
            tune=TUNE[sampler]
            if estimator.tune is None
            else whole_number(estimator.tune, "tune", int(sampler != "gibbs")),
            chains=chains,
            cores=min(cores, chains),
            seed=seed if isinstance(seed, int) else int(generator(seed).integers(2**31)),
            progress=progress.wanted(estimator.progress),
        )
