"""The table part: the rows that the estimator gets must be what the formula makes of the raw table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ....analytic.interface import NEVER, Array, spaced
from ...tabular import targets
from ...tabular.expression import Expression
from ...tabular.frames import as_frame
from .. import rounding
from ..report import TABLE, Exact
from . import structure
from .design import Design

if TYPE_CHECKING:
    from ...tabular.estimator import TableRegressor

_MOST_CELLS = 200_000
_FEWEST_ROWS = 200
"""Of the model matrix that are made again. One piece of code makes all its rows."""


class Table:
    """The complete rows of a raw table, with their target, offset and row weights as the check reads them."""

    def __init__(
        self, model: "TableRegressor", X: Any, y: Any, sample_weight: Any, design: Design | None = None
    ) -> None:
        """Without a ``design``, these are fitted rows. If they are as many as it learned from, it learns again."""
        encoding = model.encoding_
        target, frame = targets.target_source(y, encoding, as_frame(X))
        weight = encoding.weight if sample_weight is None else sample_weight
        named = [*(target.columns if isinstance(target, Expression) else ()), *[weight] * isinstance(weight, str)]
        named += encoding.details.event.columns if encoding.details.event else ()
        complete = frame[list({*encoding.columns, *named})].notna().all(axis=1).to_numpy()
        self.frame = frame[complete]

        self.weight_column = weight if isinstance(weight, str) else None
        self.weights = None
        if weight is not None:
            self.weights = np.asarray(frame[weight] if self.weight_column else weight, dtype=float).ravel()[complete]
            if encoding.weight_is_se and self.weight_column == encoding.weight:
                self.weights = 1 / self.weights**2
        self.counted = np.arange(len(self.frame)) if self.weights is None else np.flatnonzero(self.weights)
        is_first = len(self.counted) == model.first_fit.rows
        self.design = design = design or Design(model, self.frame.iloc[self.counted] if is_first else None)

        self.has_target = isinstance(target, Expression)
        """Whether the frame holds it. If not, it came as values."""
        self.y = design.evaluate(design.target or target, self.frame) if self.has_target else target[complete]  # type: ignore[arg-type, index]
        self.offset = design.taken_from_y(self.frame)
        if design.details.trials:
            self.weights = np.sum([design.evaluate(counts, self.frame) for counts in design.details.trials], axis=0)

    def compare(
        self, model: "TableRegressor", encoded: tuple[Any, Array, Any], levels: Mapping[str, Sequence[str]]
    ) -> Iterator[Exact]:
        """``encoded`` is what the model makes of these rows for its estimator. A first difference of shape ends it."""
        X, y, weights = encoded
        names = model.estimator_.feature_names()
        if len(y) != len(self.y) or levels.keys() != self.design.groups.keys() or list(X.columns) != names:
            yield differs("the rows and groupings", True)
            return
        chosen = spaced(len(y), max(_MOST_CELLS // max(len(names), 1), _FEWEST_ROWS))
        rows = self.frame.iloc[chosen]
        own = self.design.columns(rows, levels, self.y[chosen])
        yield differs("the columns' labels", set(own) != set(names))
        if set(own) != set(names):
            return
        yield same(["the target, less any offset"], y[:, None], (self.y - self.offset)[:, None])
        yield same(names, X.iloc[chosen].to_numpy(), own[names].to_numpy())
        found, expected = (np.reshape(1.0 if given is None else given, (-1, 1)) for given in (weights, self.weights))
        yield same(["the row weights"], found, expected)
        yield differs("the first day of the trends", not self.design.counts_from_the_first_day)
        for what, is_different in structure.differences(self.design, model.state_.arguments, self.design.read(rows)):
            yield differs(what, is_different)


def differs(what: str, is_different: bool) -> Exact:
    return Exact(TABLE, what, "differs", float(is_different), 0.5)


def same(names: Sequence[str], found: Array, expected: Array) -> Exact:
    """The worst column, whose error is a share of its range."""
    found, expected = (np.where(values == NEVER, -np.pi, values) for values in (found, expected))  # It has no size.
    size = np.ptp(expected, axis=0) + rounding.EXACT * np.abs(expected).max(axis=0)
    errors = np.nan_to_num(np.abs(found - expected).max(axis=0) / np.where(size > 0, size, 1.0), nan=np.inf)
    worst = names[int(errors.argmax())] if names else "no columns"
    return Exact(TABLE, worst, "values", errors.max(initial=0.0), rounding.EXACT)
