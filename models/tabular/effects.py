"""The posterior of a table's effects: how the line moves with each variable, on average over the rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import Array, State, describe, interval_levels, listed, ratios, sum_of_squares
from .averages import Average, Averages, Held
from .expression import Expression
from .mean_response import MeanResponse
from .shifted import Shifted
from .variables import Kind, Variable, interactions_of, named, variables_of

Together = Mapping[str, Any]
"""By a set's name, its variables: a list, or a dict of how many sds each rises."""

_DRAWS = 4000
_NO_SPREAD = 1e-9
"""A direction with less than this share of the largest one's spread is rounding."""
_UNSEEN_SHARE = 1e-6
"""A contrast with more than this share of its length outside the span of the rows is not estimable."""
_QUANTILES = ["lower", "median", "upper"]


class _Effect(NamedTuple):
    name: str
    average: Average
    sd: float
    """Of its variable, or of its level's indicator."""
    per_sd: Average
    """The change when that rises by one sd. Only along a straight line is it ``sd`` times the effect."""


class Effects:
    """Group effects count as 0, so these hold for the typical level."""

    def __init__(self, fitted: State, averages: Averages) -> None:
        self.averages = averages
        self.variables = variables_of(averages.encoding)
        self.interactions = interactions_of(averages.encoding)
        self._fitted = fitted
        outcome = fitted.stated.outcome
        self.is_linear = outcome is None or outcome.is_linear
        """Whether the mean of y is the line itself. Effects are on that mean."""
        self.ratio = outcome.ratio if outcome else None

    def variable(self, name: str) -> Variable:
        return named(self.variables, name)

    def table(self, prob: float, together: Together) -> pd.DataFrame:
        """The columns of ``summary``, for each variable's effects and then for each set. Some may not be estimable."""
        self._require_new_names(together)
        return self._described([*self._effects, *(self._rise(name, sds) for name, sds in together.items())], prob)

    def changes(self, prob: float) -> pd.DataFrame:
        """The rows of ``table``, with the change for a rise of one sd in the place of each slope."""
        numbers = {name for name, variable in self.variables.items() if variable.kind is Kind.NUMBER}
        changes = [item._replace(average=item.per_sd) if item.name in numbers else item for item in self._effects]
        return self._described(changes, prob)

    @cached_property
    def not_estimable(self) -> list[str]:
        """The effects whose rows are nan, since only the prior could give them a value."""
        return [effect.name for effect in self._effects if not self._is_estimable(effect.average.features)]

    @property
    def notes(self) -> list[str]:
        return notes_on(self.not_estimable)

    def rise(self, sds: Mapping[str, float], prob: float) -> pd.Series:
        """A row of ``table``, for these variables rising together by so many sds."""
        return self._described([self._rise("", sds)], prob).iloc[0]

    @cached_property
    def sds(self) -> dict[str, float]:
        """For each row of ``table``, the sd of its variable, or of its level's indicator."""
        return {effect.name: effect.sd for effect in self._effects}

    @property
    def features(self) -> Array:
        """For each row of ``table``, what it multiplies the weights by."""
        return np.array([effect.average.features for effect in self._effects])

    def partners(self, variable: Variable) -> list[str]:
        """The variables with which its effect may differ."""
        if not variable.interacts:
            return []
        others = [other for other in self.variables.values() if other is not variable]
        return [other.name for other in others if set(other.blocks) & set(variable.blocks)]

    def curve(self, points: Sequence[Held], prob: float) -> pd.DataFrame:
        """The quantiles of the average prediction, with variables held at each point; nan if it is not estimable."""
        averages = [self.averages.at(point) for point in points]
        low, high = interval_levels(prob)
        means = self._line(averages, 1.0) if self.is_linear else MeanResponse(self._fitted, is_rough=True).of(averages)
        curve = pd.DataFrame(means.ppf([[low], [0.5], [high]]).T, columns=_QUANTILES)
        curve.loc[[not self._is_estimable(average.features, intercept=1.0) for average in averages]] = np.nan
        return curve

    def joint_table(self, prob: float, sets: Mapping[str, Collection[str]]) -> pd.DataFrame:
        """For each set of variables, or one interaction: how much it moves the line, and how sure that is."""
        rows = [self._joint(self._parts(name, members), prob) for name, members in sets.items()]
        return pd.DataFrame(rows, index=list(sets), columns=["directions", *_QUANTILES, "excludes_zero_at"])

    def summary(self, averages: Sequence[Average], prob: float, intercept: float) -> pd.DataFrame:
        """The columns of ``summary``: for average predictions, with an ``intercept`` of 1, or for changes, with 0."""
        table = describe(self._distribution(averages, intercept), prob).assign(effect_per_sd=np.nan)
        if self.ratio and not intercept:
            table = table.join(ratios(describe(self._line(averages, intercept), prob)))
        if self._fitted.stated.selects:
            included = np.nan if intercept else [self._prob_included(item.features != 0) for item in averages]
            table["prob_included"] = included
            table["prob_positive"] = table["prob_positive"].clip(upper=table["prob_included"])
        table.loc[[not self._is_estimable(average.features, intercept) for average in averages]] = np.nan
        return table

    def _parts(self, name: str, members: Collection[str]) -> list[set[Expression]]:
        match members:
            case [only] if only in self.interactions and only not in self.variables:
                return self.interactions[only]
        return [{expression for variable in self._members(name, members) for expression in variable.expressions}]

    def _require_new_names(self, together: Together) -> None:
        taken = {*self.variables, *(name for variable in self.variables.values() for name in variable.effect_names)}
        if clashes := taken.intersection(together):
            raise ValueError(f"A set cannot be called {listed(sorted(clashes))}, as an effect is. Rename the set.")

    def _members(self, name: str, members: Iterable[str]) -> list[Variable]:
        if isinstance(members, str) or not members:
            raise ValueError(f"The set {name!r} is {members!r}. Pass a list of its columns.")
        return [self.variable(member) for member in members]

    @cached_property
    def _effects(self) -> list[_Effect]:
        return [effect for variable in self.variables.values() for effect in self._effects_of(variable)]

    def _effects_of(self, variable: Variable) -> Iterator[_Effect]:
        averages = self.averages
        values = averages.values(variable)
        if variable.kind is Kind.CATEGORY:
            baseline = averages.at({variable: variable.levels[0]})
            for place, name in enumerate(variable.effect_names, 1):
                change = averages.at({variable: variable.levels[place]}).less(baseline)
                sd = averages.sd(1.0 * (values == place))
                yield _Effect(name, change, sd, change.times(sd))
            return
        sd = averages.sd(values)
        if variable.kind is Kind.SWITCH:
            change = averages.at({variable: 1.0}).less(averages.at({variable: 0.0}))
            yield _Effect(variable.name, change, sd, change.times(sd))
        elif variable.effect_names:
            yield _Effect(variable.name, averages.slope(variable), sd, averages.rise({variable: sd}))

    def _rise(self, name: str, members: Any) -> _Effect:
        """The change when all the members rise at once."""
        steps = {}
        for variable in self._members(name, members):
            if variable.kind is Kind.CATEGORY or not variable.effect_names:
                raise ValueError(f"{variable.name!r} has no slope, so it cannot rise. Give the set to joint_effects.")
            sds = members[variable.name] if isinstance(members, Mapping) else 1.0
            steps[variable] = sds * self.sds[variable.name]
        change = self.averages.rise(steps)
        return _Effect(name, change, 1.0, change)

    def _distribution(self, averages: Sequence[Average], intercept: float) -> Any:
        return self._line(averages, intercept) if self.is_linear else self._mean_response.of(averages)

    @cached_property
    def _mean_response(self) -> MeanResponse:
        return MeanResponse(self._fitted)

    def _line(self, averages: Sequence[Average], intercept: float) -> Shifted:
        features = np.array([average.features for average in averages])
        rows = self._fitted.regression.rows(features, intercept)
        return Shifted(self._fitted.posterior.linear(rows), np.array([average.offset for average in averages]))

    def _described(self, effects: Sequence[_Effect], prob: float) -> pd.DataFrame:
        if not effects:
            return self._fitted.table(prob).iloc[:0]
        table = self.summary([effect.average for effect in effects], prob, intercept=0.0)
        per_sd = self._distribution([effect.per_sd for effect in effects], intercept=0.0).mean()
        table["effect_per_sd"] = np.where(table["median"].isna(), np.nan, per_sd)
        return table.set_axis([effect.name for effect in effects])

    def _is_estimable(self, features: Array, intercept: float = 0.0) -> bool:
        """Whether this average is a combination of the fitted rows, as far as categories and interactions go."""
        places, sizes, directions = self._span
        centre = intercept * self._fitted.stated.intercept * self._fitted.data.mean[:-1]
        scaled = (features - centre)[places] / sizes
        outside = scaled - (directions @ scaled) @ directions
        length = np.linalg.norm((np.abs(features) + np.abs(centre))[places] / sizes)
        return bool(np.linalg.norm(outside) <= _UNSEEN_SHARE * length)

    @cached_property
    def _span(self) -> tuple[Array, Array, Array]:
        """The places of those features, their sizes, and the directions in which the rows vary them.

        It covers no feature if they can fit any target. Such a model leaves every effect to its prior, on purpose.
        """
        data, intercept = self._fitted.data, self._fitted.stated.intercept
        judged = np.zeros(data.width, dtype=bool)
        for variable in self.variables.values():
            for block in variable.blocks if variable.kind is Kind.CATEGORY or variable.interacts else ():
                judged[self.averages.places[block]] = True
        # A smooth may have more features than its column has values. Its penalty, on purpose, settles the rest.
        encoding = self.averages.encoding
        judged &= ~np.isin(encoding.features, [name for names in encoding.smooths.values() for name in names])
        sizes, singular, directions = _scaled_svd(data.root(centred=intercept)[:, :-1][:, judged])
        if len(singular) + intercept >= data.count:
            return np.zeros_like(judged), np.ones(0), np.ones((0, 0))
        return judged, sizes, directions

    def _prob_included(self, involved: Array) -> float:
        """That any of these weights is not 0. For a single one, the posterior knows it better than its draws do."""
        if involved.sum() == 1:
            included = self._fitted.table(0.95)["prob_included"].dropna()
            return float(included[involved].item())
        return float((self._weights[:, involved] != 0).any(axis=1).mean())

    @cached_property
    def _weights(self) -> Array:
        return self._fitted.regression.weights(self._fitted.draws(_DRAWS, effects=False).theta)

    def _joint(self, parts: Sequence[set[Expression]], prob: float) -> tuple[float, ...]:
        deviations, places = self.averages.deviations(parts)
        root = _root(np.sqrt(self.averages.shares)[:, None] * deviations)
        # The length of each draw of z is the sd, over the rows, of what the variables add to the line.
        z = self._weights[:, places] @ root.T
        low, high = interval_levels(prob)
        return len(root), *np.quantile(np.sqrt(sum_of_squares(z)), [low, 0.5, high]), _excludes_zero_at(z)


def notes_on(not_estimable: Sequence[str]) -> list[str]:
    if not not_estimable:
        return []
    return [
        f"Not estimable: {listed(not_estimable)}. Each needs a level, or a combination of values, that no "
        "fitted row has. Merge the columns into one category, or remove their interaction or one of them."
    ]


def _scaled_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The columns' lengths; and with those divided out, the singular values that are not rounding, and their rows."""
    sizes = np.linalg.norm(matrix, axis=0)
    sizes[sizes == 0] = 1.0
    _, singular, directions = np.linalg.svd(matrix / sizes, full_matrices=False)
    kept = singular > _NO_SPREAD * singular.max(initial=0.0)
    return sizes, singular[kept], directions[kept]


def _root(matrix: Array) -> Array:
    """As few rows as have the same cross products."""
    sizes, singular, directions = _scaled_svd(matrix)
    return np.asarray(singular[:, None] * directions * sizes)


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
