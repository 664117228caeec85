"""The object that a user holds, and the rows at which the check calls it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ....analytic.interface import Array, Distribution, Rows, spaced
from ...inference_data import Chains
from ...state import Sampled
from .. import statistics
from ..plain_model import PlainModel
from ..report import REPORTED
from ..table import Table
from .claims import Implied
from .labelled import Labelled
from .outcomes import Law

_TABLE_ROWS = 12
_FEW = 3
_BEYOND = np.array([np.nan, -1 / np.pi, 1 + 1 / np.pi, *[np.nan] * (_TABLE_ROWS - 3)])
"""Two rows are moved outside the range of the table, to numbers that are not round enough to be taken for codes."""
_LEAST_WIDTH = 1e-6
"""A quantity that varies by less than this share of its size is a constant, but for rounding."""
_LEAST_SHARE = 0.02
"""A tail that is rarer than this, as beside a spike, has too few draws to compare."""
_RADII = np.array([[1.5], [4.0], [10.0]])
_LIGHT_TAIL = 1e-3 * _RADII**-5
"""With less probability than this beyond so many widths of the 95% interval, a few thousand draws pin down an sd.
Student's t is that light from about nine degrees of freedom."""


class Probes(NamedTuple):
    """A few rows, as a user would pass them and as the check reads them."""

    names: list[str]
    given: Any
    X: Array
    offset: Array
    y: Array
    """On the scale of the formula's target."""
    y_given: Array | None
    weights: Array | None
    weights_given: Any

    @property
    def few(self) -> "Probes":
        return self.take(spaced(len(self.names), _FEW))

    def take(self, index: Array) -> "Probes":
        def taken(values: Any) -> Any:
            if isinstance(values, pd.DataFrame):
                return values.iloc[index]
            return values[index] if isinstance(values, np.ndarray) else values

        return Probes(np.array(self.names)[index].tolist(), *map(taken, self[1:]))


@dataclass(frozen=True, eq=False)
class Held:
    model: Any
    fitted: Sampled
    """Whose draws its results must follow from."""
    draws: Labelled
    chains: Chains
    plain: PlainModel
    has_rows: bool
    known: Probes
    """Rows whose levels were all fitted."""
    new: Probes
    """Rows to predict. Some lie beyond the data, and the last have new levels."""
    table: Table | None = None
    name: str = ""
    """What stands before its results' names: nothing, or such as ``twin_.``."""

    @property
    def rows(self) -> Rows:
        """The fitted rows; or without ``has_rows``, made-up ones with the same summary."""
        return self.plain.rows

    @property
    def is_twin(self) -> bool:
        return not isinstance(self.model.state_, Sampled)

    @property
    def has_precisions(self) -> bool:
        return bool(self.fitted.arguments.weight_kind == "precision")

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.fitted.settings.seed, 4])

    @cached_property
    def column_sds(self) -> Array:
        deviations = self.rows.X - np.average(self.rows.X, axis=0, weights=self.rows.each_weight)
        return np.asarray(np.sqrt(np.average(deviations**2, axis=0, weights=self.rows.each_weight)))

    def line(self, probes: Probes) -> Implied:
        """What is predicted without the noise. For an outcome, that is the mean of y."""
        line = self.draws.line(probes.names, probes.X, probes.offset)
        return self.draws.of_the_outcome(line, probes.X, 1.0, None) if self.draws.model.outcome else line

    def observation(self, probes: Probes, *, weighted: bool = False, forecast: bool = True) -> Implied:
        """Under serial noise, a row that is no ``forecast`` is predicted from both its neighbours."""
        precision = probes.weights if weighted and self.has_precisions and probes.weights is not None else 1.0
        line = self.draws.line(probes.names, probes.X, probes.offset)
        if self.draws.model.outcome:
            return self.draws.of_the_outcome(line, probes.X, precision, self.rows, forecast=forecast)
        return self.draws.observation(line, precision)

    def as_recorded(self, probes: Probes) -> Probes:
        """With each row's own censoring, which a prediction leaves out."""
        if self.table is None or self.table.design.details.event is None:
            return probes
        return probes._replace(X=_matrix(self.table, self.draws, probes.given, probes.y))

    def precisions(self, probes: Probes) -> dict[str, Any]:
        """The argument that makes a prediction match ``observation(probes, weighted=True)``."""
        return {"sample_weight": probes.weights_given} if self.has_precisions else {}

    def has_mean_zero(self, names: list[str], statistic: str, series: Array) -> pd.DataFrame:
        """For a number that may have come from the twin."""
        twin = self.fitted.solution.components if self.fitted.has_twin else None
        worth = min(twin.effective_draws if twin else np.inf, self.draws.count)
        return statistics.zero_mean(REPORTED, names, statistic, series, None, self.chains, worth)

    def is_light(self, distribution: Callable[[], Distribution], lower: Array, upper: Array) -> Array | bool:
        """For a twin's ``Claim``, from a distribution and its 95% limits."""
        if not self.is_twin:
            return True
        centre, reach = (lower + upper) / 2, _RADII * (upper - lower)
        below, above = np.split(distribution().cdf(np.vstack([centre - reach, centre + reach])), 2)
        return np.asarray((below + 1 - above < _LIGHT_TAIL).all(axis=0))

    def alike(self, call: str, names: list[str], sample: Array, own: Array) -> Iterator[pd.DataFrame]:
        """Test independent joint draws against the check's own: each column, and neighbours' sums and differences."""

        def views(values: Array) -> Array:
            standard = values / np.maximum(np.subtract(*np.quantile(own, [0.9, 0.1], axis=0)), np.finfo(float).tiny)
            return np.hstack([standard, standard[:, 1:] + standard[:, :-1], standard[:, 1:] - standard[:, :-1]])

        pairs = [f"{second} {sign} {first}" for sign in "+−" for first, second in pairwise(names)]
        labels = [f"{call} at {name}" for name in (*names, *pairs)]
        sample, own = views(sample), views(own)
        lower, upper = np.quantile(own, [0.15, 0.85], axis=0)
        varies = upper - lower > _LEAST_WIDTH * (1 + np.abs(upper))
        margin = _LEAST_WIDTH * (upper - lower)  # A spike must not fall apart by rounding.
        events = [np.hstack([(v < lower - margin)[:, varies], (v > upper + margin)[:, varies]]) for v in (sample, own)]
        pooled = np.vstack(events).mean(axis=0)
        tested = np.flatnonzero(pooled > _LEAST_SHARE)
        labels = list(np.tile(np.array(labels)[varies], 2)[tested])
        reference = self.model.state_.solution.components.effective_tail_draws if self.is_twin else np.inf
        in_sample, series = (own[:, tested].astype(float) for own in events)
        worth = 1 / (1 / len(sample) + 1 / reference)
        if labels:
            yield statistics.two_shares(REPORTED, labels, "tails", series, in_sample, self.chains, worth)


def as_given(estimator: Any, X: Array) -> Any:
    """With the names that the fitted columns had."""
    is_named = hasattr(estimator, "feature_names_in_") or not X.size
    return pd.DataFrame(X, columns=estimator.feature_names()) if is_named else X


def array_probes(estimator: Any, draws: Labelled, names: list[str], X: Array) -> tuple[Probes, Probes]:
    """``known`` and ``new``, from these rows of X. Their y and row weights are made up."""
    line = draws.line(names, X)
    y = np.median(line.centre, axis=0) + np.median(draws.scales["noise_sd"]) * np.resize([0.3, -1.0, 4.0], len(X))
    weights = np.resize([1.0, 4.0, 2.0], len(X))
    if draws.model.outcome:  # Values that it can hold.
        law = Law.of(draws.model, draws.scales, line.centre, line.variance, draws.details(X), 1.0)
        y = law.draw(0 * line.centre, np.random.default_rng(0))[0]
    new = Probes(names, as_given(estimator, X), X, np.zeros(len(X)), y, y, weights, weights)
    is_near = np.char.startswith(names, "near")
    return new.take(np.flatnonzero(is_near & ~line.variance.any(axis=0))), new


def table_probes(table: Table, draws: Labelled) -> tuple[Probes, Probes]:
    """``known`` and ``new``, from a few of its rows."""
    chosen = table.counted[spaced(len(table.counted), _TABLE_ROWS)]
    known = probes_of(table, draws, chosen)
    design = table.design
    new = design.encoding.in_new_levels(known.given)
    ends = np.resize(_BEYOND, len(new))
    outside = _moved(table, new, ends)
    is_defined = np.isfinite(_matrix(table, draws, outside).sum(axis=1) + design.offset(design.read(outside)))
    new = _moved(table, new, np.where(is_defined, ends, np.nan))
    return known, known._replace(given=new, X=_matrix(table, draws, new), offset=design.taken_from_y(new))


def _moved(table: Table, frame: pd.DataFrame, places: Array) -> pd.DataFrame:
    """With each row's plain numbers at a place along their range, which runs from 0 to 1. At nan they stay."""
    encoding = table.design.encoding
    as_labels = {name for item in encoding.expressions if encoding.is_category(item) for name in item.columns}
    as_labels |= {*encoding.reader.booleans, *(name for group in encoding.groups for name in group.columns)}
    names = list(
        set(encoding.number_columns(training=False)) - as_labels - {table.weight_column, *encoding.details.columns}
    )
    lowest, highest = (np.asarray(ends, dtype=float) for ends in (table.frame[names].min(), table.frame[names].max()))
    moved = lowest + np.outer(places, highest - lowest)
    moved = np.where(np.isnan(moved), frame[names].to_numpy(dtype=float), moved)
    return pd.concat([frame.drop(columns=names), pd.DataFrame(moved, frame.index, names)], axis=1)


def probes_of(table: Table, draws: Labelled, chosen: Array) -> Probes:
    frame, y = table.frame.iloc[chosen], table.y[chosen]
    weights = None if table.weights is None else table.weights[chosen]
    return Probes(
        names=[f"row {place + 1}" for place in chosen],
        given=frame,
        X=_matrix(table, draws, frame),
        offset=table.offset[chosen],
        y=y,
        y_given=None if table.has_target else y,
        weights=weights,
        weights_given=table.weight_column or weights,
    )


def _matrix(table: Table, draws: Labelled, frame: pd.DataFrame, y: Array | None = None) -> Array:
    return np.asarray(table.design.columns(frame, draws.levels, y)[draws.columns], dtype=float)
