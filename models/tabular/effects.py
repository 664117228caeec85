"""The posterior of a table's effects: how the line moves with each variable, on average over the rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array, State, describe, interval_levels, listed, sum_of_squares
from .averages import Average, Averages, Held
from .shifted import Shifted
from .variables import Kind, Variable, variables_of

Together = Mapping[str, Any]
"""By a set's name, its variables: a list, or a dict of how many sds each rises."""

_DRAWS = 4000
_NO_SPREAD = 1e-9
"""A direction with less than this share of the largest one's spread is rounding."""
_QUANTILES = ["lower", "median", "upper"]


class _Effect(NamedTuple):
    name: str
    average: Average
    sd: float
    """Of its variable, or of its level's indicator."""


class Effects:
    """Group effects count as 0, so these hold for the typical level."""

    def __init__(self, fitted: State, averages: Averages) -> None:
        self.averages = averages
        self.variables = variables_of(averages.encoding)
        self._fitted = fitted

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            raise ValueError(
                f"The model has no weights for {name!r}. Choose among {listed(self.variables, 30) or 'none'}. "
                "A grouping has group_effects and plot_groups."
            )
        return self.variables[name]

    def table(self, prob: float, together: Together) -> pd.DataFrame:
        """The columns of ``summary``, for each variable's effects and then for each set."""
        self._require_new_names(together)
        effects = [effect for own in self._effects.values() for effect in own]
        return self._described([*effects, *(self._rise(name, sds) for name, sds in together.items())], prob)

    def rise(self, sds: Mapping[str, float], prob: float) -> pd.Series:
        """A row of ``table``, for these variables rising together by so many sds."""
        return self._described([self._rise("", sds)], prob).iloc[0]

    @cached_property
    def sds(self) -> dict[str, float]:
        """For each row of ``table``, the sd of its variable, or of its level's indicator."""
        return {effect.name: effect.sd for own in self._effects.values() for effect in own}

    def partners(self, variable: Variable) -> list[str]:
        """The variables with which its effect may differ."""
        if not variable.interacts:
            return []
        others = [other for other in self.variables.values() if other is not variable]
        return [other.name for other in others if set(other.blocks) & set(variable.blocks)]

    def curve(self, points: Sequence[Held], prob: float) -> pd.DataFrame:
        """The quantiles of the average prediction, with variables held at each point."""
        line = self._distribution([self.averages.at(point) for point in points], intercept=1.0)
        low, high = interval_levels(prob)
        return pd.DataFrame(line.ppf([[low], [0.5], [high]]).T, columns=_QUANTILES)

    def joint_table(self, prob: float, sets: Mapping[str, Collection[str]]) -> pd.DataFrame:
        """For each set of variables, how much it moves the line, and how sure it is that it does."""
        rows = [self._joint(self._members(name, members), prob) for name, members in sets.items()]
        return pd.DataFrame(rows, index=list(sets), columns=["directions", *_QUANTILES, "excludes_zero_at"])

    def _require_new_names(self, together: Together) -> None:
        taken = {*self.variables, *(name for variable in self.variables.values() for name in variable.effect_names)}
        if clashes := taken.intersection(together):
            raise ValueError(f"A set cannot be called {listed(sorted(clashes))}, as an effect is. Rename the set.")

    def _members(self, name: str, members: Iterable[str]) -> list[Variable]:
        if isinstance(members, str) or not members:
            raise ValueError(f"The set {name!r} is {members!r}. Pass a list of its columns.")
        return [self.variable(member) for member in members]

    @cached_property
    def _effects(self) -> dict[str, list[_Effect]]:
        return {name: list(self._effects_of(variable)) for name, variable in self.variables.items()}

    def _effects_of(self, variable: Variable) -> Iterator[_Effect]:
        averages = self.averages
        values = averages.values(variable)
        if variable.kind is Kind.CATEGORY:
            baseline = averages.at({variable: variable.levels[0]})
            for place, name in enumerate(variable.effect_names, 1):
                change = averages.at({variable: variable.levels[place]}).less(baseline)
                yield _Effect(name, change, averages.sd(1.0 * (values == place)))
        elif variable.kind is Kind.SWITCH:
            change = averages.at({variable: 1.0}).less(averages.at({variable: 0.0}))
            yield _Effect(variable.name, change, averages.sd(values))
        elif variable.effect_names:
            yield _Effect(variable.name, averages.slope(variable), averages.sd(values))

    def _rise(self, name: str, members: Any) -> _Effect:
        """The sum of the members' effects per sd."""
        total = Average(np.zeros(len(self.averages.encoding.features)), 0.0)
        for variable in self._members(name, members):
            if variable.kind is Kind.CATEGORY or not variable.effect_names:
                raise ValueError(f"{variable.name!r} has no slope, so it cannot rise. Give the set to joint_effects.")
            (effect,) = self._effects[variable.name]
            step = effect.sd * (members[variable.name] if isinstance(members, Mapping) else 1.0)
            total = Average(
                total.features + step * effect.average.features, total.offset + step * effect.average.offset
            )
        return _Effect(name, total, 1.0)

    def _distribution(self, averages: Sequence[Average], intercept: float) -> Shifted:
        features = np.array([average.features for average in averages])
        rows = self._fitted.regression.rows(features, intercept)
        return Shifted(self._fitted.posterior.linear(rows), np.array([average.offset for average in averages]))

    def _described(self, effects: Sequence[_Effect], prob: float) -> pd.DataFrame:
        if not effects:
            return self._fitted.table(prob).iloc[:0]
        table = describe(self._distribution([effect.average for effect in effects], intercept=0.0), prob)
        table.index = pd.Index([effect.name for effect in effects])
        table["effect_per_sd"] = table["mean"] * [effect.sd for effect in effects]
        if self._fitted.stated.selects:
            table["prob_included"] = [self._prob_included(effect.average.features != 0) for effect in effects]
            table["prob_positive"] = table["prob_positive"].clip(upper=table["prob_included"])
        return table

    def _prob_included(self, involved: Array) -> float:
        """That any of these weights is not 0. For a single one, the posterior knows it better than its draws do."""
        if involved.sum() == 1:
            included = self._fitted.table(0.95)["prob_included"].dropna()
            return float(included[involved].item())
        return float((self._weights[:, involved] != 0).any(axis=1).mean())

    @cached_property
    def _weights(self) -> Array:
        return self._fitted.regression.weights(self._fitted.draws_of_theta_and_scales(_DRAWS).theta)

    def _joint(self, variables: Sequence[Variable], prob: float) -> tuple[float, ...]:
        deviations, places = self.averages.deviations(variables)
        root = _root(np.sqrt(self.averages.shares)[:, None] * deviations)
        # The length of each draw of z is the sd, over the rows, of what the variables add to the line.
        z = self._weights[:, places] @ root.T
        low, high = interval_levels(prob)
        return len(root), *np.quantile(np.sqrt(sum_of_squares(z)), [low, 0.5, high]), _excludes_zero_at(z)


def _root(matrix: Array) -> Array:
    """As few rows as have the same cross products."""
    sizes = np.linalg.norm(matrix, axis=0)
    sizes[sizes == 0] = 1.0
    _, singular, directions = np.linalg.svd(matrix / sizes, full_matrices=False)
    kept = singular > _NO_SPREAD * singular.max(initial=0.0)
    return np.asarray(singular[kept, None] * directions[kept] * sizes)


def _excludes_zero_at(draws: Array) -> float:
    """The share of draws that lie nearer to their mean than 0 does, in Mahalanobis distance.

    This is Box and Tiao's contour probability. Under a flat prior it is 1 less the p-value of the F test.
    """
    mean = draws.mean(axis=0)
    spread = _root(draws - mean)
    if not len(spread):
        return float(mean.any())
    whitening = np.linalg.pinv(spread)
    is_nearer = sum_of_squares((draws - mean) @ whitening) < sum_of_squares(mean @ whitening)
    return float(np.mean(is_nearer & draws.any(axis=1)))


def in_percent(table: pd.DataFrame, base: float) -> pd.DataFrame:
    """Effects on a logarithm, as changes of what it is taken of. Quantiles carry over, and means do not."""
    with np.errstate(over="ignore"):
        quantiles = 100 * np.expm1(np.log(base) * table[_QUANTILES])
    return pd.concat([quantiles, table.filter(like="prob_")], axis=1)
