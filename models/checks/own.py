"""The check of bayestwin's own draws, with all five parts."""

import numpy as np

from ...analytic.inputs import Rows
from ..sampled import Sampled
from . import density
from .draws import Predicted, probe_rows
from .report import CheckReport
from .verdict import judge


def check(fitted: Sampled, rows: Rows | None) -> CheckReport:
    chains, rng = fitted.chains, np.random.default_rng([fitted.settings.seed, 2])
    names, X = probe_rows(fitted.problem, rows.X if rows else None, rng)
    predicted = Predicted(names, X, fitted.posterior.predictive(X).given(chains.draws, rng))
    skipped = [
        "the density and the MAP on the real rows, as X and y were not given. The textbook model was built on "
        "made-up rows with the same summary, and each batch's summary was verified against its rows when fitted."
    ]
    return judge(fitted.solution, chains, predicted, density.compare(fitted, chains, rows), [] if rows else skipped)
