"""How to sample: the estimator's arguments, checked and with their defaults settled."""

import os
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ...analytic.interface import Model, Sampler, choose, generator, warn
from .. import progress
from ..reading import FEWEST_DRAWS

TUNE = {"gibbs": 200, "nuts": 1000, "textbook": 1000}
"""Each sampler's default warm-up."""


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
    def of(cls, estimator: Any, model: Model) -> "Settings":
        sampler = _sampler(estimator.sampler, model)
        chains = whole_number(estimator.chains, "chains", 1)
        cores = os.cpu_count() or 1
        if estimator.cores is not None:
            cores = whole_number(estimator.cores, "cores", 1)
        tune = TUNE[sampler]
        if estimator.tune is not None:
            tune = whole_number(estimator.tune, "tune", 0 if sampler == "gibbs" else 1)
        return cls(
            sampler=sampler,
            draws=whole_number(estimator.draws, "draws", FEWEST_DRAWS),
            tune=tune,
            chains=chains,
            cores=min(cores, chains),
            seed=_seed(estimator.random_state),
            progress=progress.wanted(estimator.progress),
        )


def _sampler(asked: Any, model: Model) -> str:
    if asked not in ("auto", *TUNE):
        raise ValueError(f"sampler cannot be {asked!r}. Pass 'auto', 'gibbs', 'nuts' or 'textbook'.")
    has_gibbs = choose(model).sampler is not Sampler.NUTS
    if asked == "auto":
        return "gibbs" if has_gibbs else "nuts"
    if asked == "gibbs" and not has_gibbs:
        if model.multilevel or not model.likelihood.is_gaussian:
            warn("This model has no Gibbs sampler, so NUTS samples it. Leave sampler at 'auto'.")
            return "nuts"
        raise ValueError(
            f"The prior {model.block.prior.name!r} has no Gibbs sampler under the likelihood "
            f"{model.likelihood.name!r} with these scale priors. Pass sampler='nuts', or leave it at 'auto'."
        )
    return str(asked)


def _seed(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int(generator(random_state).integers(2**31))
    return whole_number(random_state, "random_state", 0)
