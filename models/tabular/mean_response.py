"""Averages over rows of the mean of y, where that is not the line: at each draw, since it is not linear in them."""

from collections.abc import Sequence

import numpy as np

from ...analytic.interface import CACHED_CELLS, Array, Draws, OfDraws, Particles, State, blocks, side_by_side
from .averages import Average, Lines, Source

MOST_ROWS = 2000
"""Distinct ones. With more, all of them give the average at the posterior mean, and so many how it varies about that.
The error is then a few hundredths of a posterior sd."""
_ROUGH = 200, 1000
"""The rows and the draws that are enough for a figure."""


class MeanResponse:
    def __init__(self, fitted: State, *, is_rough: bool = False) -> None:
        particles, self._regression = fitted.posterior.components, fitted.regression
        assert isinstance(particles, Particles)
        self._draws, self._mass, self._most_rows = particles.draws, particles.mass, MOST_ROWS
        if is_rough:
            self._most_rows, self._draws = _ROUGH[0], fitted.draws(_ROUGH[1], effects=False)
            self._mass = np.full(len(self._draws.theta), 1 / len(self._draws.theta))
        scales = {name: np.median(values, keepdims=True) for name, values in self._draws.scales.items()}
        self._centre = Draws((self._mass @ self._draws.theta)[None], scales)
        self._found: dict[Source, Array] = {}

    def of(self, averages: Sequence[Average]) -> OfDraws:
        values = np.zeros((len(averages), len(self._mass)))
        for total, average in zip(values, averages, strict=True):
            total += 0 * average.offset  # It is nan where the average does not exist.
            for factor, source in average.parts:
                if source not in self._found:
                    self._found[source] = np.sum([self._average(lines) for lines in source()], axis=0)
                total += factor * self._found[source]
        return OfDraws(values, self._mass)

    def _average(self, lines: Lines) -> Array:
        lines = _distinct(lines)
        if len(lines.shares) <= self._most_rows:
            return self._at(self._draws, lines)
        # Evenly along the line at the centre, so that the few rows are like all of them.
        order = np.argsort(self._line(self._centre, lines.rows, 1.0)[0])
        total = lines.shares.sum()
        levels = total * (np.arange(self._most_rows) + 0.5) / self._most_rows
        chosen = order[np.searchsorted(lines.shares[order].cumsum(), levels)]
        slopes = None if lines.slopes is None else lines.slopes[chosen]
        few = Lines(lines.rows[chosen], np.full(len(chosen), total / len(chosen)), slopes)
        return np.asarray(self._at(self._draws, few) + self._at(self._centre, lines) - self._at(self._centre, few))

    def _line(self, draws: Draws, rows: Array, intercept: float) -> Array:
        return np.asarray(draws.theta @ self._regression.rows(rows[:, :-1], intercept).T + rows[:, -1])

    def _at(self, draws: Draws, lines: Lines) -> Array:
        outcome = self._regression.model.outcome
        assert outcome is not None

        @np.errstate(over="ignore", invalid="ignore")
        def of_a_block(part: slice) -> Array:
            own = Draws(draws.theta[part], {name: values[part] for name, values in draws.scales.items()})
            line = self._line(own, lines.rows, 1.0)
            if lines.slopes is None:
                return np.asarray(outcome.mean(line, own.scales) @ lines.shares)
            return np.asarray((outcome.slope(line, own.scales) * self._line(own, lines.slopes, 0.0)) @ lines.shares)

        return np.concatenate(side_by_side(of_a_block, blocks(len(draws.theta), len(lines.shares), CACHED_CELLS)))


def _distinct(lines: Lines) -> Lines:
    """Rows that are alike share one line, as in a table of categories."""
    whole = np.ascontiguousarray(lines.rows if lines.slopes is None else np.hstack([lines.rows, lines.slopes]))
    keys = whole.view(f"V{whole[0].nbytes}").ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return Lines(
        lines.rows[first], np.bincount(which, lines.shares), None if lines.slopes is None else lines.slopes[first]
    )
