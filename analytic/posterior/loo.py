"""How well each row is predicted from all the others."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array


class LeaveOneOut(NamedTuple):
    """Per row. One count of it is left out, or all of it if its weight is below 1."""

    log_density: Array
    pit: Array
    """The predictive cdf at the row's own y."""
    error: Array
    """The row's y, less the centre of its predictive."""
    counts: Array
    method: str
    unreliable: int = 0
    """Rows whose importance weights have a Pareto k above 0.7."""

    @property
    def elpd(self) -> float:
        return float(self.counts @ self.log_density)

    def standard_error(self, baseline: Array | float = 0.0) -> float:
        """Of ``elpd``, or of its difference from another model's pointwise values."""
        with np.errstate(invalid="ignore"):
            values = self.log_density - baseline
            return float(np.sqrt(self.counts @ (values - np.average(values, weights=self.counts)) ** 2))
