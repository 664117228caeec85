"""The command's share of the check: its JSON is read back, and each key must follow from the draws or be named."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..analytic.interface import Rows, blocks, interval_levels, spaced
from ..models.checks.report import CheckReport
from ..models.checks.results import effects, means, parameters, predictions, scores
from ..models.checks.results.claims import Finding, Implied, described, equal, holds
from ..models.checks.results.held import Held, probes_of
from ..models.checks.table import Table
from . import terminal
from .assessment import Assessment
from .commands import predict, training
from .result import Result
from .tables.survey import Survey

_MOST_CELLS = 20_000_000
"""Of the expanded table that the check may hold. Beyond that it works from the summary, and a sample of the rows."""
_MOST_SCORED = 2000
"""Held-out rows. A longer file is scored again on so many of its rows."""
_MOST_WEIGHED = 100


@dataclass(frozen=True, eq=False)
class Run:
    """What one command read and made."""

    result: Result
    assessment: Assessment
    found: Survey
    test: Survey | None
    is_update: bool
    faults: list[str]
    """What went wrong in reading the model back."""

    def check(self) -> CheckReport:
        model, found = self.result.model, self.found
        is_whole = found.whole and not self.is_update and found.rows * len(model.encoding_.matrix_names) <= _MOST_CELLS
        rows = found.sample if is_whole else self.assessment.sample
        report: CheckReport = model.estimator_.check_as(
            model, rows, None, None, is_whole=is_whole, further=self.findings
        )
        return report

    def findings(self, held: Held) -> Iterator[Finding]:
        yield holds("the saved model", "contents", not self.faults)
        if held.table is None:  # The check has failed already.
            return
        if not self.is_update:
            yield holds(
                "--se", "standard errors", held.model.encoding_.weight_is_se == bool(self.found.schema.positive)
            )
        yield from _of_the_predictions(held, self.result.prob)
        content = json.loads(terminal.as_json(terminal.figures(self.result)))
        del content["check"]  # The verdict is added last, by the same code.
        for key, value in content.items():
            examiner: Callable[..., Iterator[Finding]] | None = getattr(self, f"_of_{key}", None)
            if examiner is None:
                yield f"JSON {key}"
            else:
                yield from examiner(held, f"JSON {key}", value)

    # One for each key

    def _of_rows(self, held: Held, call: str, value: float) -> Iterator[Finding]:
        yield equal(call, "count", value, held.rows.each_count.sum())

    def _of_summary(self, held: Held, call: str, value: Any) -> Iterator[Finding]:
        return parameters.summary_table(held, call, _table(value), self.result.prob, whole=False)

    def _of_subsets(self, held: Held, call: str, value: Any) -> Iterator[Finding]:
        return parameters.subsets_table(held, call, pd.DataFrame(value))

    def _of_effects(self, held: Held, call: str, value: Any) -> Iterator[Finding]:
        return effects.effects_table(call, _table(value), self._effects(held), self.result.prob)

    def _of_interactions(self, held: Held, call: str, value: Any) -> Iterator[Finding]:
        return effects.joint_table(held, call, _table(value), self._effects(held), self.result.prob)

    def _of_means(self, held: Held, call: str, value: Any, is_of_pairs: bool = False) -> Iterator[Finding]:
        own, by = self._effects(held), value[0]["by"]
        for column, records in pd.DataFrame(value).groupby("column"):
            table = records.set_index("label" if by is None else ["within", "label"])
            table = table.drop(columns=["column", "by", "within"], errors="ignore").astype(float)
            if column in own.settings and by in (None, *own.settings):
                yield from means.table_claims(call, table, own, self.result.prob, column, by, is_of_pairs)
            else:  # A step, such as I(x > 3).
                yield call

    def _of_contrasts(self, held: Held, call: str, value: Any) -> Iterator[Finding]:
        return self._of_means(held, call, value, is_of_pairs=True)

    def _of_discounted(self, held: Held, call: str, value: dict[str, float]) -> Iterator[Finding]:
        """Some rows that it lists and some that it may not, against ``row_weights``, which has been checked."""
        assert self.result.discounted is not None
        rows, listed = self.found.sample, self.result.discounted.weights
        if not rows.index.is_unique:  # Several files share their rows' numbers.
            yield call
            return
        chosen = rows.index[spaced(len(rows), _MOST_WEIGHED)].union(listed.index[spaced(len(listed), _MOST_WEIGHED)])
        weights = held.model.row_weights(rows.loc[chosen])
        yield equal(call, "weights", [value.get(str(row), np.nan) for row in chosen], weights.where(weights < 0.5))

    def _of_test(self, held: Held, call: str, value: dict[str, float]) -> Iterator[Finding]:
        assert self.test is not None
        test, prob = self.test, self.result.prob
        yield equal(call, "rows", value.pop("rows"), test.rows)
        if not test.whole or test.rows > _MOST_SCORED:
            yield equal(call, "as scored", list(value.values()), [getattr(self.result.held_out, key) for key in value])
            test = test.only(spaced(len(test.sample), _MOST_SCORED))
            again = training.score(held.model, test, prob).figures()
            value = {key: again[key] for key in value}
        table = _read(held, test.sample, test.weight or np.ones(test.rows))
        expected = scores.held_out(held, probes_of(table, held.draws, table.counted), prob)
        yield from _numbers(call, value, expected)

    def _of_pooled(self, held: Held, call: str, value: dict[str, Any]) -> Iterator[Finding]:
        """The line at the mean of the rows and at new levels: with their effects' variance, and without."""
        sample = self._sample(held)
        probes = probes_of(sample, held.draws, sample.counted)
        row = pd.DataFrame([probes.X.mean(axis=0)], columns=held.draws.columns)
        row = row.assign(**{f"level({name})": len(levels) for name, levels in held.draws.levels.items()})
        new = held.draws.line(["pooled"], row.to_numpy(), probes.offset.mean())
        for key, implied in (("mean", new._replace(variance=0 * new.variance)), ("prediction", new)):
            if quantiles := value.pop(key):
                yield from described(f"{call}.{key}", _table({key: quantiles}), implied, self.result.prob)
        yield from (f"{call}.{key}" for key in value)

    def _of_fit(self, held: Held, call: str, value: dict[str, Any]) -> Iterator[Finding]:
        if r2 := value.pop("r2"):
            yield from described(f"{call}.r2", _table({"R²": r2}), _r2(held), self.result.prob)
        if loo := value.pop("loo"):
            yield from self._of_leaving_out(held, f"{call}.loo", loo)
        yield from (f"{call}.{key}" for key in value)

    def _of_leaving_out(self, held: Held, call: str, value: dict[str, float]) -> Iterator[Finding]:
        """A few rows' errors are held to the draws, and the figures to all the errors."""
        assert self.assessment.residuals is not None
        loo, sample = self.assessment.residuals.loo, self._sample(held)
        probes = held.as_recorded(probes_of(sample, held.draws, sample.counted))
        rows = held.model.estimator_.observed_rows(*held.model.training_rows(sample.frame, None, None))
        rows = Rows(probes.X, probes.y - probes.offset, rows.counts, rows.precision)
        chosen = scores.reweightable(held, rows)
        yield from (
            scores.left_out(held, call, rows, chosen, loo.log_density[chosen], loo.error[chosen])
            if len(chosen)
            else [call]
        )

        known = np.isfinite(loo.error)
        rows, errors, y = rows.take(known), loo.error[known], probes.y[known]
        spread = rows.each_weight @ (rows.y - np.average(rows.y, weights=rows.each_weight)) ** 2
        median = partial(np.quantile, q=0.5, weights=rows.each_count, method="inverted_cdf")
        expected = {
            "rows": len(errors),
            "r2": 1 - rows.each_weight @ errors**2 / spread,
            "rmse": np.sqrt(np.average(errors**2, weights=rows.each_count)),
            "median": median(np.abs(errors)),
        }
        if (undone := predictions.antilogarithm_of(held.table)) is not None:
            expected["median_original_units"] = median(np.abs(undone(y) - undone(y - errors)))
        yield from _numbers(call, value, expected)

    def _effects(self, held: Held) -> effects.OwnEffects:
        sample = self._sample(held)
        return effects.OwnEffects(held, sample.frame, None if held.has_precisions else sample.weights)

    def _sample(self, held: Held) -> Table:
        return _read(held, self.assessment.sample, None)


def _read(held: Held, rows: pd.DataFrame, weights: Any) -> Table:
    assert held.table is not None
    return Table(held.model, rows, None, weights, held.table.design)


def _table(rows: dict[str, dict[str, float | None]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float)


def _numbers(call: str, value: dict[str, Any], expected: dict[str, Any]) -> Iterator[Finding]:
    """What does not exist is null, and so claims nothing."""
    for key, number in value.items():
        if number is not None:
            yield equal(call, key, number, expected[key], 1e-9 * (key == "r2")) if key in expected else f"{call}.{key}"


def _r2(held: Held) -> Implied:
    """var(line) / (var(line) + var(residuals)) at each draw. Made-up rows with the data's summary give the same."""
    rows = held.rows
    if not held.draws.model.outcome:
        rows = min(rows, held.fitted.data.equivalent_rows(), key=lambda own: len(own.y))
    sums = np.zeros((2, 2, held.draws.count))
    shares = rows.each_weight / rows.each_weight.sum()
    middle = shares @ rows.y
    for part in blocks(len(rows.y), held.draws.count):
        line = held.draws.centre(rows.X[part])
        for total, values in zip(sums, (line - middle, rows.y[part] - line), strict=True):
            total += values @ shares[part], values**2 @ shares[part]
    explained, left = sums[:, 1] - sums[:, 0] ** 2
    return Implied.of(["R²"], (explained / (explained + left))[:, None], 1e-6)


def _of_the_predictions(held: Held, prob: float) -> Iterator[Finding]:
    """The rows that ``predict`` would write."""
    probes = held.known.few
    lower, upper = interval_levels(prob)
    column = held.model.encoding_.weight if held.has_precisions else None
    noise = predict.Noise(not predict.gives_probabilities(held.model), column)
    table = predict.predictions(held.model, probes.given, np.array([lower, 0.5, upper]), noise)
    if (undone := predictions.antilogarithm_of(held.table)) is not None:
        for name in ("lower", "median", "upper"):
            yield equal("predict's CSV", name, table.pop(f"{name}_original_units"), undone(table[name]), 1e-15)
    about = held.observation(probes, weighted=True) if noise.included else held.line(probes)
    yield from described("predict's CSV", table, about, prob)
