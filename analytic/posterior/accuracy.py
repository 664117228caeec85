"""What an analytic answer says about its own error."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Accuracy:
    """How an analytic answer was obtained, and bounds on its numerical error, rounding aside."""

    method: str
    error: float
    """Of any parameter's mean or sd, in posterior sds. ``inf`` when there is no bound."""
    quantile_error: float
    """Of any parameter's median or 95% limits, in posterior sds."""
    log_evidence_error: float

    @property
    def approximate(self) -> bool:
        return bool(np.isinf(self.error))

    def __str__(self) -> str:
        if self.approximate:
            return f"{self.method}: approximate, with no error bound"
        if not self.quantile_error:
            return f"{self.method}: exact to rounding"
        return (
            f"{self.method}: means and sds within {max(self.error, 1e-15):.1g} posterior sd, "
            f"quantiles within {self.quantile_error:.1g}"
        )
