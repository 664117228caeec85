"""The check of bayestwin's own draws, with all its parts."""

import numpy as np

from ...analytic import AnalyticRegressor
from ...analytic.interface import BayesianRegressor, Rows
from .. import inference_data
from ..state import Sampled
from ..statement import effective
from . import density, mode, reported
from .draws import Predicted, probe_rows
from .of_regression import Evidence, judge
from .plain_model import PlainModel
from .report import CheckReport

_WITHOUT_ROWS = (
    "the density and the MAP on the real rows, as X and y were not given. The plain model was built on "
    "made-up rows with the same summary, and each batch's summary was verified against its rows when fitted."
)
_AT_A_KINK = "the MAP, as the noise's density has a kink, where its slope cannot show a peak."


def check(estimator: BayesianRegressor[Sampled], twin: AnalyticRegressor | None, rows: Rows | None) -> CheckReport:
    fitted = estimator.state_
    regression = fitted.regression
    rng = np.random.default_rng([fitted.settings.seed, 2])

    # The draws are those of idata_, as ArviZ sees them.
    chains = inference_data.from_tree(regression, fitted.tree)
    variables = inference_data.pooled(inference_data.arrays(regression, fitted.tree))
    variables |= {centred: chains.draws.scales[name] for name, centred in regression.model.centred.items()}
    plain = PlainModel(fitted, effective(rows, fitted.arguments) if rows else fitted.stand_in_rows())
    names, X = probe_rows(regression, rows.X if rows else None, rng)

    rows = rows or fitted.data.rows
    exact = density.compare(fitted, plain, variables, chains, rows)
    skipped = [] if rows else [_WITHOUT_ROWS]
    if regression.model.likelihood.has_kink(chains.draws.scales):
        skipped.append(_AT_A_KINK)
    else:
        exact.append(mode.compare(estimator, plain))
    exact += reported.by_the_sampler(estimator, variables, names, X)
    statistical = []
    if twin is not None and not twin.accuracy_.approximate:
        statistical = reported.by_the_twin(twin, variables, names, X, chains)
    predicted = Predicted(names, X, fitted.posterior.predictive(X).given(chains.draws, rng))
    evidence = Evidence(exact, statistical, predicted, skipped)
    return judge(regression, None if twin is None else fitted.solution, chains, evidence)
