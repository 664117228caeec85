"""From comparisons to a verdict, whatever the model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..diagnostics import Diagnostics
from . import causes
from .report import DIAGNOSTICS, FAIL, IDENTITIES, INCONCLUSIVE, PASS, PREDICTIVE, CheckReport, Exact

LEVEL = 0.002
"""The chance that right draws fail any of the statistical comparisons."""
POWER = 0.95
REQUIRED_SHIFT = 0.25
"""A pass needs that power against a shift of this many posterior sds."""
_DISAGREEMENT = 1.1
_SHORT_CHAINS = 25.0
"""R-hat fails above the first, or above 1 + this / a chain's effective length, which can be reached by chance."""
_UNSEEN_LAGS = 10.0
"""A chain that is only a few autocorrelation times long overstates its ESS: at this many, by up to twofold."""
_COLUMNS = ["part", "quantity", "statistic", "error", "standard_error", "score", "limit", "passed"]
_SHIFTS = ["mean", "location"]


class Basis(NamedTuple):
    """What a verdict rests on."""

    reference: str
    parts: tuple[str, ...]
    """Those whose comparisons give the power."""
    spreads: str = "any one"
    """Whose spread that power is about."""
    caveat: str = ""


class Case(NamedTuple):
    exact: list[Exact]
    statistical: list[pd.DataFrame]
    diagnostics: Diagnostics
    basis: Basis
    skipped: list[str]
    cause: Callable[[pd.DataFrame], str]
    """Of the comparisons that failed."""
    doubts: Callable[[], list[str]]
    """Why draws that fail nothing cannot pass all the same."""


def bonferroni(tests: float) -> float:
    """The limit for each of so many two-sided tests, in standard errors."""
    return float(-ndtri(LEVEL / (2 * max(tests, 1))))


def weigh(case: Case, tolerance: float | None = None) -> CheckReport:
    diagnostics = case.diagnostics
    statistical = pd.concat([pd.DataFrame(), *case.statistical], ignore_index=True)
    statistical = statistical.reindex(columns=[*_COLUMNS, "joint"])
    statistical["joint"] = statistical["joint"].notna()
    if tolerance:
        statistical = _beyond(statistical, case.basis, tolerance)
    limit = bonferroni(len(statistical)) * float(np.sqrt(1 + _UNSEEN_LAGS / diagnostics.effective_length))
    statistical["limit"] = limit

    exact = pd.DataFrame([*case.exact, _agreement(diagnostics)]).astype({"error": float, "limit": float})
    errors = exact["error"].fillna(np.inf)
    exact = exact.assign(error=errors, score=errors, joint=False)
    table = pd.concat([exact[:-1], *[statistical] * bool(len(statistical)), exact[-1:]], ignore_index=True)
    table = table.reindex(columns=[*_COLUMNS, "joint"])
    table["passed"] = table["score"] <= table["limit"]
    shift, sensitivity = _sensitivity(statistical, limit, case.basis, tolerance)

    if len(failed := table[~table["passed"]]):
        verdict = FAIL
        reasons = [*causes.findings(failed, tolerance), f"Likely cause: {case.cause(failed)}."]
    else:
        reasons = diagnostics.warnings + case.doubts()
        if tolerance:
            reasons += _undecided(statistical, tolerance)
        elif len(statistical) and not shift <= REQUIRED_SHIFT:
            reasons.append(f"These draws are too few to reveal a shift of {REQUIRED_SHIFT} posterior sd. Raise draws.")
        verdict = INCONCLUSIVE if reasons else PASS
    reference, skipped = case.basis.reference, case.skipped
    return CheckReport(
        verdict, table[_COLUMNS], reasons, shift, sensitivity, reference, skipped, diagnostics, tolerance
    )


def _agreement(diagnostics: Diagnostics) -> Exact:
    rhat = diagnostics.table["r_hat"]
    limit = max(_DISAGREEMENT, 1 + _SHORT_CHAINS / diagnostics.effective_length)
    return Exact(DIAGNOSTICS, rhat.idxmax(), "R-hat", rhat.max(), limit)


def _beyond(table: pd.DataFrame, basis: Basis, tolerance: float) -> pd.DataFrame:
    """The comparisons whose errors are in sds, each scored by how far it exceeds the tolerance."""
    is_spread = table["statistic"] == "spread"
    is_sized = (is_spread | (table["statistic"].isin(_SHIFTS) & ~table["joint"])) & table["standard_error"].notna()
    table = table.assign(is_spread=is_spread)[is_sized & table["part"].isin([*basis.parts, PREDICTIVE])]
    is_repeated = table.duplicated(["quantity", "is_spread"]) & (table["part"] == IDENTITIES) & ~table["joint"]
    table = table[~is_repeated]
    standard_error = table["standard_error"] * np.maximum(1 + table["error"] * table["is_spread"], 1.0)
    excess = np.maximum(table["error"].abs() - tolerance, 0.0) / standard_error
    return table.assign(standard_error=standard_error, score=np.minimum(table["score"], excess))


def _undecided(table: pd.DataFrame, tolerance: float) -> list[str]:
    """Every error must be surely smaller. A false pass needs the largest to seem so, so no correction is due."""
    own = table[~table["joint"]]
    bounds = own["error"].abs() - ndtri(LEVEL) * own["standard_error"]
    if not len(own) or bounds.max() <= tolerance:
        return []
    worst = own.loc[bounds.idxmax()]
    return [
        f"The {worst['statistic']} of {worst['quantity']!r} is off by {abs(worst['error']):.2f} ± "
        f"{worst['standard_error']:.2f} posterior sd, which is neither surely within {tolerance:g} nor surely beyond. "
        "Raise draws."
    ]


def _sensitivity(table: pd.DataFrame, limit: float, basis: Basis, tolerance: float | None) -> tuple[float, str]:
    """The least shift that would have been caught in any parameter, and that in words."""
    carrying = table[table["part"].isin(basis.parts)]
    carrying = carrying[carrying["quantity"].isin(carrying.loc[~carrying["joint"], "quantity"])]
    if not len(carrying):
        return np.inf, "No draws were compared."
    reach = (tolerance or 0.0) + (limit + ndtri(POWER)) * carrying["standard_error"]
    shift, spread = (
        float(reach[carrying["statistic"].isin(statistics)].groupby(carrying["quantity"]).min().max())
        for statistics in (_SHIFTS, ["spread"])
    )
    words = (
        f"With {POWER:.0%} probability, this check would have caught a shift of {shift:.2f} posterior sd in any one "
        f"parameter, or an error of {spread:.0%} in the spread of {basis.spreads}. {basis.caveat}"
    )
    return shift, words.strip()
