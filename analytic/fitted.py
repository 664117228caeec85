"""What a fitted estimator holds: the summary, the prior, and results that are worked out when first read."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd

from . import solve
from .arrays import Array
from .distributions.frozen import interval_levels
from .posterior import Posterior, Solution
from .problem import Draws, Problem
from .resolved import ResolvedPrior, Specification
from .summary import Summary


class Fitted(ABC):
    def __init__(self, data: Summary, specification: Specification, features: list[str]) -> None:
        self.data, self.specification = data, specification
        self.stated: ResolvedPrior = specification.resolve(data, features)
        self._tables: dict[float, pd.DataFrame] = {}

    @cached_property
    def prepared(self) -> tuple[Problem, list[str]]:
        return solve.prepare(self.data, self.stated)

    @property
    def problem(self) -> Problem:
        return self.prepared[0]

    @property
    def notes(self) -> list[str]:
        return self.prepared[1]

    @cached_property
    def solution(self) -> Solution:
        return solve.solve(self.problem)

    @property
    @abstractmethod
    def posterior(self) -> Posterior: ...

    def draws(self, count: int) -> Draws:
        """About so many draws of the posterior, the same each time."""
        return self.posterior.sample(count, np.random.default_rng(0))

    @cached_property
    def median_scales(self) -> dict[str, float]:
        return {name: float(self.posterior.marginal(name).median()) for name in self.problem.prior.scales}

    @cached_property
    def mode(self) -> Array:
        """The coefficients' mode at ``median_scales``."""
        return self.problem.coefficients(solve.mode(self.problem, **self.median_scales))

    def table(self, prob: float) -> pd.DataFrame:
        lower, upper = interval_levels(prob)
        if prob not in self._tables:
            self._tables[prob] = self._table(lower, upper)
        return self._tables[prob].copy()

    def _table(self, lower: float, upper: float) -> pd.DataFrame:
        prior, posterior = self.problem.prior, self.posterior
        learned = [name for name in prior.scales if name in (*prior.hyperpriors, *prior.estimated)]
        parts = []
        for marginal in (posterior.marginals(), *map(posterior.marginal, learned)):
            quantiles = marginal.ppf([[lower], [0.5], [upper]])
            parts.append(np.column_stack([marginal.mean(), marginal.std(), *quantiles, marginal.sf(0.0)]))
        columns = ["mean", "sd", "lower", "median", "upper", "prob_positive"]
        table = pd.DataFrame(np.vstack(parts), index=[*prior.names, *learned], columns=columns)
        spread = np.pad(
            self.data.spread(centred=True)[:-1], (int(prior.intercept), len(learned)), constant_values=np.nan
        )
        return table.assign(effect_per_sd=table["mean"] * spread)


class Solved(Fitted):
    @property
    def posterior(self) -> Solution:
        return self.solution
