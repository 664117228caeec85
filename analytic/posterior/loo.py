"""How well each row is predicted from all the others."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, sum_of_squares
from ..data.rows import Rows
from ..regression import Regression

NO_LEVERAGE = 1e-10
"""A leverage within this of 0 or 1 is that, but for rounding."""
LEAST_EFFICIENCY = 0.3
"""Below this, a few weights carry a row's estimate, and those that were never drawn would lower it."""


class LeaveOneOut(NamedTuple):
    """Per row. One count of it is left out, or all of it if its weight is below 1 or is a sampling weight."""

    log_density: Array
    pit: Array
    """The predictive cdf at the row's own y."""
    error: Array
    """The row's y, less the centre of its predictive."""
    counts: Array
    method: str
    efficiency: Array
    """The share of their worth that the draws or nodes keep without the row. It is 1 where none were reweighted."""

    @property
    def unreliable(self) -> Array:
        """A mask of the rows whose absence changes the posterior too much to be found by reweighting."""
        return np.asarray(~(self.efficiency > LEAST_EFFICIENCY))

    @property
    def elpd(self) -> float:
        return float(self.counts @ self.log_density)

    def standard_error(self, baseline: Array | float = 0.0) -> float:
        """Of ``elpd``, or of its difference from another model's pointwise values."""
        with np.errstate(invalid="ignore"):
            values = self.log_density - baseline
            return float(np.sqrt(self.counts @ (values - np.average(values, weights=self.counts)) ** 2))


def are_unpredictable(regression: Regression, rows: Rows, left_out: Array) -> Array:
    """Which rows alone determine a flat coefficient, so that the posterior is improper without them."""
    flat = regression.project(regression.rows(rows.X)).flat
    leverage = left_out * rows.each_precision * sum_of_squares(flat)
    if (row := regression.intercept_row) is not None:  # Its prior can stand in for a row that the intercept rests on.
        slopes = row.slopes[: regression.flat_count]
        leverage *= (flat @ slopes) ** 2 <= NO_LEVERAGE * sum_of_squares(flat) * sum_of_squares(slopes)
    return np.asarray(leverage > 1 - NO_LEVERAGE)
