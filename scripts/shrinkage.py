"""Whether a learned ridge would predict clearly better than the weak prior."""

from typing import NamedTuple

import numpy as np

from ..analytic.interface import LeaveOneOut, Rows, leave_one_out
from ..models.tabular.estimator import TableRegressor
from .influence import under
from .misfit.commands import command
from .misfit.signs import Remedy
from .text import rounded

_STANDARD_ERRORS = 2.0
_LEAST_GAIN = 4.0
"""In nats. The standard error of a smaller difference is itself unreliable."""
_LEAST_GAIN_PER_ROW = 0.02
"""In nats, which is about 2% of the errors' size. No prior saves much over a nat for each column."""


class Offer(NamedTuple):
    gain: float
    """In leave-one-out's log predictive density."""
    se: float
    command: str | None

    @property
    def text(self) -> str:
        return (
            f"Shrinkage predicts clearly better here: a learned ridge gains {rounded(self.gain, self.se)} ± "
            f"{rounded(self.se, self.se)} in leave-one-out log density. Use it for predictions, and keep this fit "
            "for single effects, which a ridge pulls toward 0."
        )


def offer(model: TableRegressor, rows: Rows, weak: LeaveOneOut) -> Offer | None:
    """``weak`` is the model's own leave-one-out on these rows."""
    fitted = model.estimator_.state_
    choice = fitted.stated.choice
    if choice is None or not choice.weak:
        return None
    least = max(_LEAST_GAIN, _LEAST_GAIN_PER_ROW * fitted.data.count)
    if fitted.stated.block.columns.sum() < least or (ridge := under(model, prior="gaussian")) is None:
        return None

    loo = leave_one_out(ridge, rows, most_refits=0)
    is_known = ~(loo.unreliable | weak.unreliable) & np.isfinite(weak.log_density)
    if not is_known.any():
        return None
    gains = loo._replace(
        log_density=loo.log_density[is_known] - weak.log_density[is_known], counts=loo.counts[is_known]
    )
    gain, se = gains.elpd, gains.standard_error()
    if gain <= max(_LEAST_GAIN, _LEAST_GAIN_PER_ROW * gains.counts.sum(), _STANDARD_ERRORS * se):
        return None
    return Offer(gain, se, command(model, Remedy(flags={"prior": "gaussian"})))
