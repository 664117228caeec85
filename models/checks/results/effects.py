"""A table's effects, from their definition: the change in the line when the rows' values are changed."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ....analytic.interface import Array, blocks, spaced, sum_of_squares
from ...tabular.expression import Expression
from ..table.design import Feature, Values
from .claims import Claim, Finding, Implied, described, equal, holds
from .held import Held
from .labelled import blur
from .outcomes import Law
from .parameters import OTHER_PROB
from .predictions import BASES

_MOST_TESTED = 24
_MOST_ROWS = 1000
"""Over all the tested effects, where each row takes a pass over the draws."""
_TOGETHER = "(a joint rise)"
_MOST_JOINT = 3
_STEP = 1e-5
"""Of the central difference that stands for a slope, as a share of the column's spread."""
_OF_A_SLOPE = 1e-7
"""The relative error that the differences on both sides leave."""
_RANK = (1e-11, 1e-7)
"""A singular value between these shares of the largest may or may not count."""


class Change(NamedTuple):
    """Of the mean of each feature, and of the offset; and how far each may be off.

    Where the mean of y is not the line, its average at each draw follows those.
    """

    means: Array
    error: Array

    def times(self, factor: float) -> "Change":
        return Change(factor * self.means, abs(factor) * self.error)

    def less(self, other: "Change") -> "Change":
        """Of two means. A feature that came out the same in both has no part in it."""
        return Change(self.means - other.means, (self.error + other.error) * (self.means != other.means))


class OwnEffects:
    def __init__(self, held: Held, frame: pd.DataFrame, counts: Array | None) -> None:
        assert held.table is not None
        self._draws = held.draws
        self._design = design = held.table.design
        self._values = design.read(frame)
        self._shares = np.full(len(frame), 1 / len(frame)) if counts is None else counts / counts.sum()
        self._features = [design.features[name] for name in held.draws.features]
        self.expressions = list(dict.fromkeys(factor.expression for block in design.blocks for factor in block))
        self.slopes: list[str] = []
        self.rows: dict[str, Callable[[], tuple[Change, Change]]] = {}
        """By label: the effect, and the change for one sd."""
        self.settings: dict[str, Mapping[str, str | float]] = {}
        """By label, the values at which each category and each column of 0 and 1 can be held."""
        self._find_the_rows()
        is_linear = held.draws.model.outcome is None or held.draws.model.outcome.is_linear
        self.most_tested = _MOST_TESTED if is_linear else int(np.clip(_MOST_ROWS / len(frame), 1, _MOST_TESTED))

    def _find_the_rows(self) -> None:
        design, booleans = self._design, self._design.encoding.reader.booleans
        numeric = [item for item in self.expressions if not design.is_category(item)]
        switches = {name for item in numeric for name in item.numbers if name in booleans}
        compared = {name: design.levels(x) for item in numeric for name, x in item.compared_categories.items()}
        own = {name: design.levels(x) for x in self.expressions[::-1] if design.is_category(x) for name in x.numbers}
        levels = compared | own
        self.settings = {name: {x: x for x in levels[name]} for name in levels if len(levels[name]) > 1}
        self.settings |= {name: {"0": 0.0, "1": 1.0} for name in sorted(switches)}
        beyond_steps = {name for item in self.expressions if not item.is_step for name in item.numbers}
        for name in (levels.keys() & beyond_steps) - switches:
            self.rows |= {
                f"{name}[T.{x}]": partial(self._of_a_level, name, x, levels[name][0]) for x in levels[name][1:]
            }
        for item in numeric:
            if item.is_step:
                self.rows[item.label] = partial(self._of_a_switch, item.label, item)
            for name in item.numbers:
                if name in switches:
                    self.rows[name] = partial(self._of_a_switch, name, None)
                elif name not in levels and not item.is_step:
                    self.rows[name] = partial(self._of_a_number, name)
                    self.slopes += [name] * (name not in self.slopes)

    def sd(self, values: Array) -> float:
        return float(np.sqrt(self._shares @ (values - self._shares @ values) ** 2))

    def _at(self, name: str, value: str | float, values: Values | None = None) -> Values:
        """With a level, or a switch's 0 or 1, in every row. The same column may be a category and a number."""
        design, (count, numbers, labels, _) = self._design, values or self._values
        if isinstance(value, str):
            labels = {**labels, name: np.full(count, value, dtype=object)}
        elif name in labels:
            labels = {**labels, **design.read(pd.DataFrame({name: [value] * count}), self._categories(name)).labels}
        if name in numbers or not isinstance(value, str):
            number = design.number_of(name, value) if isinstance(value, str) else value
            numbers = {**numbers, name: np.full(count, number)}
        return Values(count, numbers, labels)

    def mean_at(self, levels: Mapping[str, str]) -> Change:
        """With these levels, by their labels in ``settings``, in every row."""
        values = self._values
        for name, label in levels.items():
            values = self._at(name, self.settings[name][label], values)
        columns = np.column_stack([self._design.matrix(self._features, values), self._design.offset(values)])
        means = np.append(self._shares @ columns, self._mean_of_y(values, np.arange(values.rows), self._shares))
        return Change(means, blur(np.append(self._shares @ np.abs(columns), np.abs(means[columns.shape[1] :]))))

    def _mean_of_y(self, values: Values, rows: Array, shares: Array) -> Array:
        """At each draw; or nothing, where it is the line."""
        draws, outcome = self._draws, self._draws.model.outcome
        if outcome is None or outcome.is_linear:
            return np.zeros(0)
        X, offset = self._design.matrix(self._features, values)[rows], self._design.offset(values)[rows]
        total = np.zeros(draws.count)
        for part in blocks(len(X), draws.count):
            line = draws.intercept[:, None] + draws.weights @ X[part].T + offset[part]
            total += Law.of(draws.model, draws.scales, line, np.zeros(()), {}, 1.0).mean_at(line) @ shares[part]
        return total

    def _categories(self, name: str) -> list[Expression]:
        return [item for item in self.expressions if self._design.is_category(item) and name in item.numbers]

    def _of_a_level(self, name: str, level: str, baseline: str) -> tuple[Change, Change]:
        change = self._between([name], self._at(name, level), self._at(name, baseline))
        return change, change.times(self.sd(1.0 * (self._values.labels[name] == level)))

    def _of_a_switch(self, name: str, step: Expression | None) -> tuple[Change, Change]:
        change = self._between([name], self._at(name, 1.0), self._at(name, 0.0))
        return change, change.times(
            self.sd(self._design.value(step, self._values) if step else self._values.numbers[name])
        )

    def _of_a_number(self, name: str) -> tuple[Change, Change]:
        x = self._values.numbers[name]
        step = _STEP * (np.ptp(x) or np.abs(x).max() or 1.0)
        step = np.abs(x).max() + step - np.abs(x).max()  # So that x ± step are as good as exact.
        steps = self._values._replace(compared=self._values.numbers)
        fine, coarse = (
            self._between([name], *(_moved(steps, {name: sign * h}) for sign in (1, -1))).times(1 / (2 * h))
            for h in (step, 2 * step)
        )
        error = fine.error + np.abs(fine.means - coarse.means) + _OF_A_SLOPE * np.abs(fine.means).max()
        return Change(fine.means, np.where(fine.error > 0, error, 0.0)), self.rise({name: 1.0})

    def rise(self, sds: Mapping[str, float]) -> Change:
        steps = {name: count * self.sd(self._values.numbers[name]) for name, count in sds.items()}
        return self._between(list(sds), _moved(self._values, steps), self._values)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Of the features that each variable is in."""
        places: dict[str, list[int]] = {}
        for place, feature in enumerate(self._features):
            for name in {name for part in feature for name in _variables(part.expression)}:
                places.setdefault(name, []).append(place)
        return places

    def _between(self, names: list[str], after: Values, before: Values) -> Change:
        """Rows where the formula has no value are left out."""
        places = sorted({place for name in names for place in self._places[name]})
        features = [self._features[place] for place in places]
        high, low = (
            np.column_stack([self._design.matrix(features, v), self._design.offset(v)]) for v in (after, before)
        )
        exists = np.isfinite(high - low).all(axis=1)
        shares = self._shares[exists] / self._shares[exists].sum()
        change = Change(*np.zeros((2, len(self._features) + 1)))
        change.means[[*places, -1]] = shares @ (high - low)[exists]
        change.error[[*places, -1]] = blur(shares @ (np.abs(high) + np.abs(low))[exists])
        of_y = np.array([self._mean_of_y(values, exists, shares) for values in (after, before)])
        change = Change(np.append(change.means, of_y[0] - of_y[1]), np.append(change.error, blur(np.abs(of_y).sum(0))))
        is_slope = after.compared is not None  # Whether it exists at such a row depends on the step.
        return change.times(np.nan) if not exists.any() or (is_slope and not exists.all()) else change

    def implied(self, changes: Mapping[str, Change], intercept: bool = False, *, of_the_line: bool = False) -> Implied:
        stacked = (np.column_stack(parts) for parts in zip(*changes.values(), strict=True))
        (means, of_y), (errors, its_error) = (np.split(values, [len(self._features) + 1]) for values in stacked)
        if len(of_y) and not of_the_line:
            return Implied.of(list(changes), of_y, its_error)
        weights = np.column_stack([self._draws.weights, np.ones(self._draws.count)])
        constant = intercept * self._draws.intercept[:, None]
        return Implied.of(list(changes), constant + weights @ means, blur(np.abs(constant)) + np.abs(weights) @ errors)

    def rounding(self, places: list[int]) -> Array:
        features = [self._features[place] for place in places]
        return blur(np.abs(self._design.matrix(features, self._values)).max(axis=0))

    @cached_property
    def interactions(self) -> dict[str, list[str]]:
        """By name, the columns that some feature multiplies."""
        found: dict[frozenset[str], list[str]] = {}
        for feature in self._features:
            columns = list(dict.fromkeys(_source(part.expression) for part in feature))
            found.setdefault(frozenset(columns), columns)
        return {":".join(columns): columns for columns in found.values() if len(columns) > 1}

    def deviations(self, name: str) -> tuple[Array, list[int]]:
        """Of the features that a variable or an interaction is in, times the root of each row's share.

        The factors of each of its columns are centred.
        """
        sides = [{item for item in self.expressions if name in _variables(item)}]
        if not sides[0]:
            sides = [{item for item in self.expressions if _source(item) == x} for x in self.interactions[name]]
        in_features = [{part.expression for part in feature} for feature in self._features]
        places = [place for place, own in enumerate(in_features) if all(own & side for side in sides)]

        def factors(among: set[Expression]) -> Array:
            chosen: list[Feature] = [tuple(p for p in self._features[k] if p.expression in among) for k in places]
            return self._design.matrix(chosen, self._values)

        deviations = factors(set(self.expressions).difference(*sides))
        for own in map(factors, sides):
            deviations = deviations * (own - self._shares @ own)
        return np.sqrt(self._shares)[:, None] * deviations, places


def _source(expression: Expression) -> str:
    first, *others = expression.numbers
    return expression.label if others else first


def _variables(expression: Expression) -> list[str]:
    return [*expression.numbers, *[expression.label] * expression.is_step]


def _moved(values: Values, steps: Mapping[str, float]) -> Values:
    return values._replace(numbers={**values.numbers, **{x: values.numbers[x] + step for x, step in steps.items()}})


def counts_of(held: Held) -> tuple[Array | None, dict[str, Array]]:
    """Of the known rows, and the argument that passes them on. Those in a column the model must find for itself."""
    counts = None if held.has_precisions else held.known.weights
    is_found = counts is None or held.model.encoding_.weight == getattr(held.table, "weight_column", None) is not None
    return counts, {} if is_found or counts is None else {"sample_weight": counts}


def effects(held: Held) -> Iterator[Finding]:
    assert held.table is not None
    counts, options = counts_of(held)
    rows = held.known.given
    own = OwnEffects(held, rows, counts)
    sds = dict(zip(own.slopes, (1.0, -2.0), strict=False))
    together = {_TOGETHER: sds} if sds else {}
    table = held.model.effects(rows, OTHER_PROB, together=together, **options)
    own.rows |= {name: lambda: (own.rise(sds),) * 2 for name in together}
    yield from effects_table("effects()", table, own, OTHER_PROB)

    target = held.table.design.target
    if target is not None and target.log_base is not None:
        percent = held.model.effects(rows, OTHER_PROB, together=together, percent=True, **options)
        expected = table.reindex(columns=percent.columns)
        quantiles = ["lower", "median", "upper"]
        expected[quantiles] = 100 * BASES[target.function] ** expected[quantiles] - 100
        yield equal("effects(percent=True)", "values", percent.reindex(expected.index), expected, 1e-12)


def effects_table(call: str, table: pd.DataFrame, own: OwnEffects, prob: float) -> Iterator[Finding]:
    yield holds(call, "labels", set(table.index) == own.rows.keys())
    table = table[table.index.isin(list(own.rows))].dropna(how="all")
    table = table.iloc[spaced(len(table), own.most_tested)]
    if table.empty:
        return
    changes = {label: own.rows[label]() for label in table.index}
    about, per_sd = (own.implied({label: pair[k] for label, pair in changes.items()}) for k in (0, 1))
    exists = np.flatnonzero(np.isfinite(per_sd.centre[0]))
    yield Claim(call, "effect_per_sd", table["effect_per_sd"].to_numpy(), per_sd).take(exists)

    exists = np.flatnonzero(np.isfinite(about.centre[0]))
    line = own.implied({label: pair[0] for label, pair in changes.items()}, of_the_line=True).take(exists)
    yield from described_changes(call, table.iloc[exists].drop(columns="effect_per_sd"), about.take(exists), line, prob)


def described_changes(call: str, table: pd.DataFrame, about: Implied, line: Implied, prob: float) -> Iterator[Finding]:
    """``line`` is the same changes in the line, where ``about`` is in the mean of y."""
    if "prob_included" in table:  # Between that of an effect, and that of any weight which it might involve.
        least = (np.abs(line.centre) > 2 * line.blur).mean(axis=0) * (line.blur.min(axis=0) == 0)
        most = (line.blur > 0).mean(axis=0)
        yield equal(call, "prob_included", table.pop("prob_included"), (least + most) / 2, (most - least) / 2 + 1e-9)
    yield from described(call, table, about, prob, line=line)


def joint_effects(held: Held) -> Iterator[Finding]:
    counts, options = counts_of(held)
    own = OwnEffects(held, held.known.given, counts)
    names = list(dict.fromkeys(label for item in own.expressions for label in _variables(item)))
    names = [name for name in names if any(label == name or label.startswith(f"{name}[T.") for label in own.rows)]
    tested = [kind[k] for kind in (names, list(own.interactions)) for k in spaced(len(kind), _MOST_JOINT)]
    if tested:
        table = held.model.joint_effects(held.known.given, OTHER_PROB, together={x: [x] for x in tested}, **options)
        yield holds("joint_effects()", "labels", list(table.index) == list(dict.fromkeys(tested)))
        yield from joint_table(held, "joint_effects()", table, own, OTHER_PROB)


def joint_table(held: Held, call: str, table: pd.DataFrame, own: OwnEffects, prob: float) -> Iterator[Finding]:
    for name in table.index:
        deviations, places = own.deviations(name)
        weights = held.draws.weights[:, places]
        sizes = np.linalg.norm(deviations, axis=0)
        spread = np.sqrt(sum_of_squares(weights @ deviations.T))
        about = Implied.of(
            [name], spread[:, None], (np.abs(weights) @ (_RANK[1] * sizes + own.rounding(places)))[:, None]
        )
        yield from described(call, table.loc[[name]].drop(columns=["directions", "excludes_zero_at"]), about, prob)

        _, singular, axes = np.linalg.svd(deviations / np.where(sizes > 0, sizes, 1.0), full_matrices=False)
        most, least = (int(np.sum(singular > share * singular[0])) for share in _RANK)
        if most == least and (sizes > 1e6 * own.rounding(places)).all():
            yield equal(call, "directions", table.loc[name, "directions"], most)
            z = weights * sizes @ axes[:most].T
            yield equal(call, "excludes_zero_at", table.loc[name, "excludes_zero_at"], _contour(z), 0.01)


def _contour(z: Array) -> float:
    """The share of the draws that lie nearer to their mean than 0 does, in Mahalanobis distance."""
    z = z / np.where(z.any(axis=0), z.std(axis=0), 1.0)
    whitening = np.linalg.pinv(np.linalg.qr(z - z.mean(axis=0), mode="r"), rcond=1e-9)
    distances = sum_of_squares((np.vstack([0 * z[0], z]) - z.mean(axis=0)) @ whitening)
    return float(np.mean((distances[1:] < distances[0]) & z.any(axis=1)))
