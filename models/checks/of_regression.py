"""The statistical parts of the check of one of our own models."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...analytic.interface import NOISE_SD, Regression, Solution, one_thread
from ..diagnostics import Diagnostics
from ..inference_data import Chains
from . import causes, draws, identities, robust, rounding
from .identities import modes
from .report import IDENTITIES, POSTERIOR, CheckReport, Exact
from .verdict import Basis, Case, weigh

_GROSS = 3.0
"""In sds. Where the reference itself is lost in rounding, only an error this large counts."""
_BLURRED = (
    "The noise is so small beside the data that rounding hides the density. If the columns fit y "
    "exactly, pass a known noise sd; otherwise subtract large offsets from the columns and from y."
)


class Evidence(NamedTuple):
    """What a caller has found or can offer, beside the draws."""

    exact: list[Exact]
    statistical: list[pd.DataFrame]
    predicted: draws.Predicted | None
    skipped: list[str]


def judge(
    regression: Regression, twin: Solution | None, chains: Chains, evidence: Evidence, tolerance: float | None = None
) -> CheckReport:
    """Run the statistical parts, and weigh them together with the caller's."""
    model = regression.model
    reference = None if twin is None or twin.components.accuracy.approximate else twin
    if tolerance and reference is None:
        raise ValueError(
            "A tolerance needs an analytic twin with a stated accuracy, and this model has none. "
            "Pass its PyMC model as the reference, or leave the tolerance out."
        )
    least_noise = rounding.least_noise(regression, chains.draws.theta.mean(axis=0) if twin is None else twin.centre)
    high_noise = np.quantile(chains.draws.noise_sd, 0.9) if twin is None else twin.marginal(NOISE_SD).ppf(0.9)
    blurred = high_noise < least_noise
    is_robust = not (model.likelihood.is_gaussian or model.outcome)

    with np.errstate(all="ignore"), one_thread():
        tables = [] if reference is None else draws.posterior(reference, chains, least_noise)
        tested = regression, chains
        if is_robust:
            for name in filter(model.hyperpriors.__contains__, model.shapes):
                tables += robust.shape_identities(regression, chains, name)
            tested = robust.for_the_identities(regression, chains)
        tables += identities.compare(*tested, least_noise)
        if evidence.predicted:
            tables += draws.predictive(regression, reference, chains, evidence.predicted, least_noise)
    statistical = pd.concat(tables + evidence.statistical, ignore_index=True)
    if blurred:
        statistical = statistical[statistical["part"] == POSTERIOR]
        statistical["score"] = statistical["score"].where(statistical["error"].abs() > _GROSS, 0.0)

    def doubts() -> list[str]:
        found = [_BLURRED] if blurred or any(np.isinf(row.limit) for row in evidence.exact) else []
        if reference is None:
            found += modes.doubts(regression, chains)
        if is_robust:
            found += robust.doubts(regression, chains, has_reference=reference is not None)
        return found

    skipped = list(evidence.skipped)
    if reference is None:
        why = "this model does not have" if twin is None else "have no error bound"
        skipped.append(f"the comparisons with the analytic posterior and predictive, which {why}.")
    diagnostics = Diagnostics.of(regression, chains)

    def cause(failed: pd.DataFrame) -> str:
        return causes.in_a_regression(failed, regression)

    return weigh(Case(evidence.exact, [statistical], diagnostics, _basis(twin), skipped, cause, doubts), tolerance)


def _basis(twin: Solution | None) -> Basis:
    accuracy = "none: this model has no analytic twin" if twin is None else str(twin.components.accuracy)
    if twin is not None and not twin.components.accuracy.approximate:
        return Basis(accuracy, (POSTERIOR,))
    lack = "There is no analytic reference" if twin is None else "The analytic reference is only approximate"
    caveat = (
        f"{lack} here, so the score identities carry the verdict. "
        "They are weak on a single weight's spread, and cannot see a mode that no chain visited."
    )
    return Basis(accuracy, (IDENTITIES,), "all weights together", caveat)
