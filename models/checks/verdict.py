"""From comparisons to a verdict."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...analytic.interface import NOISE_SD, Regression, Solution, one_thread
from ..diagnostics import Diagnostics
from ..inference_data import Chains
from . import causes, draws, identities, robust, rounding
from .identities import modes
from .report import DIAGNOSTICS, FAIL, IDENTITIES, INCONCLUSIVE, PASS, POSTERIOR, CheckReport, exact_row

LEVEL = 0.002
"""The chance that right draws fail any of the statistical comparisons."""
POWER = 0.95
REQUIRED_SHIFT = 0.25
"""A pass needs that power against a shift of this many posterior sds."""
_DISAGREEMENT = 1.1
_SHORT_CHAINS = 25.0
"""R-hat fails above the first, or above 1 + this / length, which short chains can reach by chance."""
_GROSS = 3.0
"""In sds. Where the reference itself is lost in rounding, only an error this large counts."""
_COLUMNS = ["part", "quantity", "statistic", "error", "standard_error", "score", "limit", "passed"]


class Evidence(NamedTuple):
    """What a caller has found or can offer, beside the draws."""

    exact: list[pd.DataFrame]
    statistical: list[pd.DataFrame]
    predicted: draws.Predicted | None
    skipped: list[str]


def judge(regression: Regression, twin: Solution | None, chains: Chains, evidence: Evidence) -> CheckReport:
    """Run the statistical parts, and weigh them together with the caller's."""
    model = regression.model
    reference = None if twin is None or twin.components.accuracy.approximate else twin
    diagnostics = Diagnostics.of(regression, chains)
    least_noise = rounding.least_noise(regression, chains.draws.theta.mean(axis=0) if twin is None else twin.centre)
    high_noise = np.quantile(chains.draws.noise_sd, 0.9) if twin is None else twin.marginal(NOISE_SD).ppf(0.9)
    blurred = high_noise < least_noise

    with np.errstate(all="ignore"), one_thread():
        tables = [] if reference is None else draws.posterior(reference, chains, least_noise)
        tested = regression, chains
        if not model.likelihood.is_gaussian:
            for name in filter(model.hyperpriors.__contains__, model.shapes):
                tables += robust.shape_identities(regression, chains, name)
            tested = robust.for_the_identities(regression, chains)
        tables += identities.compare(*tested, least_noise)
        if evidence.predicted:
            tables += draws.predictive(regression, reference, chains, evidence.predicted, least_noise)
    statistical = pd.concat(tables + evidence.statistical, ignore_index=True)
    limit = float(-ndtri(LEVEL / (2 * len(statistical))))  # Bonferroni's, on both sides.
    statistical["limit"] = limit
    if blurred:
        statistical = statistical[statistical["part"] == POSTERIOR]
        statistical["score"] = statistical["score"].where(statistical["error"].abs() > _GROSS, 0.0)

    table = pd.concat([*evidence.exact, statistical, _agreement(diagnostics, chains)], ignore_index=True)
    table = table.reindex(columns=[*_COLUMNS, "joint"])
    table["passed"] = table["score"] <= table["limit"]
    table["joint"] = table["joint"].notna()
    shift, sensitivity = _sensitivity(table, limit, twin)

    if not table["passed"].all():
        verdict = FAIL
        reasons = causes.explain(table[~table["passed"]], regression)
    else:
        reasons = diagnostics.warnings + _doubts(shift, blurred or np.isinf(table["limit"]).any())
        if reference is None:
            reasons += modes.doubts(regression, chains)
        if not model.likelihood.is_gaussian:
            reasons += robust.doubts(regression, chains, has_reference=reference is not None)
        verdict = INCONCLUSIVE if reasons else PASS
    skipped = list(evidence.skipped)
    if reference is None:
        why = "this model does not have" if twin is None else "have no error bound"
        skipped.append(f"the comparisons with the analytic posterior and predictive, which {why}.")
    accuracy = "none: this model has no analytic twin" if twin is None else str(twin.components.accuracy)
    return CheckReport(verdict, table[_COLUMNS], reasons, shift, sensitivity, accuracy, skipped, diagnostics)


def _agreement(diagnostics: Diagnostics, chains: Chains) -> pd.DataFrame:
    rhat = diagnostics.table["r_hat"]
    length = len(chains.draws.theta) / max(chains.number, 2)
    return exact_row(DIAGNOSTICS, rhat.idxmax(), "R-hat", rhat.max(), max(_DISAGREEMENT, 1 + _SHORT_CHAINS / length))


def _sensitivity(table: pd.DataFrame, limit: float, twin: Solution | None) -> tuple[float, str]:
    """The least shift that would have been caught in any parameter, and that in words."""
    compared = twin is not None and not twin.components.accuracy.approximate
    carrying = table[(table["part"] == (POSTERIOR if compared else IDENTITIES)) & ~table["joint"]]
    reach = (limit + ndtri(POWER)) * carrying["standard_error"]
    shift = float(reach[carrying["statistic"].isin(["mean", "location"])].max())
    spread = float(reach[carrying["statistic"] == "spread"].max())
    words = (
        f"With {POWER:.0%} probability, this check would have caught a shift of {shift:.2f} posterior sd in any one "
        f"parameter, or an error of {spread:.0%} in the spread of {'any one' if compared else 'all weights together'}."
    )
    if not compared:
        lack = "There is no analytic reference" if twin is None else "The analytic reference is only approximate"
        words += (
            f" {lack} here, so the score identities carry the verdict. "
            "They are weak on a single weight's spread, and cannot see a mode that no chain visited."
        )
    return shift, words


def _doubts(shift: float, blurred: bool) -> list[str]:
    doubts = []
    if not shift <= REQUIRED_SHIFT:
        doubts.append(f"These draws are too few to reveal a shift of {REQUIRED_SHIFT} posterior sd. Raise draws.")
    if blurred:
        doubts.append(
            "The noise is so small beside the data that rounding hides the density. If the columns fit y "
            "exactly, pass a known noise sd; otherwise subtract large offsets from the columns and from y."
        )
    return doubts
