"""How to sample: the estimator's arguments, checked and with their defaults settled."""

import math
import os
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from ...analytic.interface import Model, Sampler, choose, generator, warn
from .. import progress
from ..reading import FEWEST_DRAWS

TUNE = {"gibbs": 200, "nuts": 1000, "textbook": 1000}
"""Each sampler's default warm-up."""
DRAWS, MOST_DRAWS = 1000, 8000
"""Per chain, unless the user says how many: at first, and at most."""
_MOST_USUAL_CELLS = 120_000_000
_FEWEST_USUAL_DRAWS = 300
"""Those first draws are cut down toward so many, where the group effects' would take over a gigabyte."""
_MOST_CELLS = 250_000_000
"""Of the group effects' draws. That is two gigabytes, and checking and saving them takes a few times as much."""
_MOST_UNASKED_CELLS = 50_000_000
"""Of all draws, in a run that is made longer by itself."""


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
    may_lengthen: bool = False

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
        usual = min(DRAWS, max(_FEWEST_USUAL_DRAWS, _MOST_USUAL_CELLS // (chains * model.effect_count or 1)))
        return cls(
            sampler=sampler,
            draws=whole_number(usual if estimator.draws is None else estimator.draws, "draws", FEWEST_DRAWS),
            tune=tune,
            chains=chains,
            cores=min(cores, chains),
            seed=_seed(estimator.random_state),
            progress=progress.wanted(estimator.progress),
            may_lengthen=estimator.draws is None,
        )

    def require_room(self, model: Model) -> None:
        if (total := self.chains * self.draws) * (effects := model.effect_count) > _MOST_CELLS:
            raise ValueError(
                f"{total:,} draws of {effects:,} group effects are over the limit of {_MOST_CELLS:,} numbers. "
                f"Use the analytic estimator (--method analytic), or at most {_MOST_CELLS // effects:,} draws in all."
            )

    def lengthened(self, shortfall: float, model: Model) -> "Settings | None":
        """For a run that is too short by this factor, if the limits leave room for that. It is only an estimate."""
        most = min(MOST_DRAWS, _MOST_UNASKED_CELLS // (self.chains * (model.effect_count + len(model.names) + 1)))
        if not (self.may_lengthen and 1 < shortfall <= most / self.draws):
            return None
        return replace(self, draws=min(most, self.draws * math.ceil(1.5 * shortfall)))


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
