"""What a fitted estimator holds: the summary, the model, and results that are worked out when first read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Self, cast

import numpy as np
import pandas as pd

from .arguments import Arguments
from .arrays import Array
from .data.rows import Rows
from .data.summary import Summary
from .defaults import resolve
from .engine import loo
from .engine.twin import Conjugates
from .errors import NoTwinError, listed
from .model import INTERCEPT, Model
from .plan import Plan, choose
from .posterior.components import Components
from .posterior.distributions.frozen import describe, interval_levels
from .posterior.joint import Posterior, Solution
from .posterior.loo import LeaveOneOut
from .posterior.subsets import WithSubsets
from .preparation import Prepared, prepare, twin_solver
from .regression import Draws, Regression
from .solvers.map.joint import mode
from .solvers.outcomes import newton
from .solvers.reweighted import mode as reweighted


class State(ABC):
    def __init__(self, data: Summary, arguments: Arguments, features: list[str]) -> None:
        self.data = data
        self.arguments = arguments
        self.stated: Model = resolve(arguments, data, features)
        """The model before any scale is set by ``"evidence"``."""

    @cached_property
    def prepared(self) -> Prepared:
        return prepare(self.data, self.stated)

    @property
    def regression(self) -> Regression:
        return self.prepared.regression

    @property
    def estimates(self) -> dict[str, float]:
        """The scales that were set from the data and then held fixed."""
        model = self.regression.model
        return {name: model.fixed[name] for name in model.estimated}

    def restore_estimates(self, estimates: Mapping[str, float], notes: Sequence[str]) -> None:
        """Take those of a saved model, in place of searching for them again."""
        self.prepared = Prepared(Regression.of(self.data, self.stated).with_estimates(estimates), list(notes))

    def refitted(self, data: Summary) -> Self:
        """The same model of other rows. Standardisation, hyperpriors and ``"evidence"`` values stay as they are."""
        other = copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        other.data = data
        other.prepared = prepare(data, self.regression.model)
        return other

    @property
    def plan(self) -> Plan:
        return choose(self.stated)

    @property
    def has_twin(self) -> bool:
        """That of an outcome may prove too inaccurate, which only solving it can show."""
        return self.plan.twin is not None and not (self.stated.outcome and isinstance(self._attempt, NoTwinError))

    @cached_property
    def _attempt(self) -> Solution | NoTwinError:
        regression = self.regression
        solve = twin_solver(self.stated, "Use MCMCRegressor, or --method mcmc, which samples it and checks the draws.")
        try:
            return Posterior(solve(regression))
        except NoTwinError as error:
            return error.with_traceback(None)

    @cached_property
    def solution(self) -> Solution:
        """The analytic posterior."""
        if isinstance(self._attempt, NoTwinError):
            raise self._attempt
        return self._attempt

    @property
    @abstractmethod
    def posterior(self) -> Posterior[Components]:
        """The posterior that the estimator reports."""

    def draws(self, count: int, *, effects: bool = True) -> Draws:
        """About so many draws of the posterior, the same each time. They may lack the group effects if asked."""
        return self.posterior.components.sample(count, np.random.default_rng(0), effects=effects)

    @cached_property
    def median_scales(self) -> dict[str, float]:
        """Of the centred group terms, so that the mode does not depend on origins."""
        model = self.regression.model
        learned = {
            name: float(self.posterior.marginal(model.centred.get(name, name)).median()) for name in model.sampled
        }
        values = model.fixed | learned
        return {name: values[name] for name in model.scales}

    @cached_property
    def mode(self) -> Array:
        """The coefficients' mode at ``median_scales``."""
        return self.mode_at(self.median_scales)

    def mode_at(self, scales: Mapping[str, float]) -> Array:
        return self.regression.coefficients(self.peak(scales).theta[0])

    def peak(self, scales: Mapping[str, float]) -> Draws:
        """The mode of θ and of any group effects, as a single draw."""
        if self.stated.outcome:
            return newton.mode(self.plan.accelerators.peak, self.regression, scales)
        normal_peak = partial(mode, self.plan.accelerators.peak)
        if self.stated.likelihood.is_gaussian:
            return normal_peak(self.regression, scales)
        return reweighted.peak(self.regression, scales, normal_peak, lambda: self.draws(1))

    @property
    def has_exact_loo(self) -> bool:
        return self.plan.twin is Conjugates

    def exact_loo(self, rows: Rows) -> LeaveOneOut:
        assert isinstance(self.solution.components, Conjugates)
        return loo.leave_one_out(self.solution.components, rows)

    @cached_property
    def tables(self) -> dict[float, pd.DataFrame]:
        return {}

    def table(self, prob: float) -> pd.DataFrame:
        interval_levels(prob)
        if prob not in self.tables:
            self.tables[prob] = self._table(prob)
        return self.tables[prob].copy()

    def effects_table(self, name: str, prob: float) -> pd.DataFrame:
        """The columns of ``table``, for each level and term of a grouping."""
        names = [grouping.name for grouping in self.stated.groupings]
        if name not in names:
            raise ValueError(f"The model has no grouping {name!r}. It has {listed(names) or 'none'}.")
        assert self.data.cells is not None
        place = names.index(name)
        grouping = self.stated.groupings[place]
        table = describe(self.posterior.effects(place), prob)
        table.index = pd.MultiIndex.from_product([grouping.levels, grouping.terms], names=["level", "term"])
        spread = np.where(np.array(grouping.terms) == INTERCEPT, np.nan, self.data.cells.spreads(place))
        return table.assign(effect_per_sd=table["mean"] * np.tile(spread, len(grouping.levels)))

    def _table(self, prob: float) -> pd.DataFrame:
        model = self.regression.model
        learned = [name for name in model.scales if name in (*model.sampled, *model.estimated)]
        marginals = [self.posterior.marginals(), *map(self.posterior.marginal, learned)]
        table = pd.concat([describe(marginal, prob) for marginal in marginals])
        table.index = pd.Index([*model.names, *learned])
        spread = pd.Series(
            self.data.spread(centred=True)[:-1], self.regression.weights(np.array(model.names, dtype=object))
        )
        table = table.assign(effect_per_sd=table["mean"] * spread.reindex(table.index))
        if model.outcome and model.outcome.ratio:
            table = table.join(ratios(table.loc[spread.index]))
        if model.selects:
            included = pd.Series(1.0, spread.index)
            included[model.block.columns] = self._prob_not_zero()
            table["prob_included"] = included
            table["prob_positive"] = table["prob_positive"].clip(upper=table["prob_included"])  # Only one is exact.
        return table

    def _prob_not_zero(self) -> Array:
        """Of each weight that has a spike. A difference of levels, or a product's lower term, has several parts."""
        model = self.stated
        if model.unit.diagonal:
            return self._selection.prob_included
        places = model.places(model.block)
        parts = model.unit.forward[np.ix_(places, places)][: model.block.columns.sum()] != 0
        included, probability = self._selection.subsets
        any_part = np.minimum(probability @ (included @ parts.T.astype(np.float32) > 0), 1.0)
        is_single = parts.sum(axis=1) == 1
        return np.asarray(np.where(is_single, parts @ self._selection.prob_included, any_part))

    @property
    def _selection(self) -> WithSubsets:
        if not self.stated.selects:
            raise ValueError("Only a spike-and-slab prior chooses among the columns. Fit with prior='spike-and-slab'.")
        return cast(WithSubsets, self.posterior.components)

    def subsets_table(self, count: int) -> pd.DataFrame:
        return self._selection.subsets.table(self.stated.block.names, count)


def ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Odds or rate ratios, from the quantiles of their logs."""
    with np.errstate(over="ignore"):
        return np.exp(table[["median", "lower", "upper"]]).set_axis(["ratio", "ratio_lower", "ratio_upper"], axis=1)


class Solved(State):
    @property
    def posterior(self) -> Solution:
        return self.solution
