"""From comparisons to a verdict."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...analytic.arrays import one_thread
from ...analytic.laplace.approximate import may_have_two_modes
from ...analytic.posterior import Solution
from ...analytic.resolved import NOISE_SD
from ..diagnostics import Diagnostics
from ..trace import Chains
from . import causes, draws
from .report import DIAGNOSTICS, FAIL, IDENTITIES, INCONCLUSIVE, PASS, POSTERIOR, CheckReport, exact_row

LEVEL = 0.002
"""The chance that right draws fail any of the statistical comparisons."""
POWER, REQUIRED_SHIFT = 0.95, 0.25
_COLUMNS = ["part", "quantity", "statistic", "error", "standard_error", "score", "limit", "passed"]


def judge(
    reference: Solution,
    chains: Chains,
    predicted: draws.Predicted | None,
    exact: list[pd.DataFrame],
    skipped: list[str],
) -> CheckReport:
    """Run the statistical parts, and weigh them together with the ``exact`` ones."""
    problem, approximate = reference.problem, reference.accuracy.approximate
    diagnostics = Diagnostics.of(problem, chains)
    blurred = reference.marginal(NOISE_SD).ppf(0.9) < draws.least_noise(reference)
    with np.errstate(all="ignore"), one_thread():
        tables = [] if approximate else draws.posterior(reference, chains)
        tables += draws.identities(reference, chains)
        tables += draws.predictive(reference, chains, predicted) if predicted else []
    limit = float(-ndtri(LEVEL / (2 * sum(map(len, tables)))))
    if blurred:  # The reference itself is lost in rounding, so only a gross error counts.
        tables = [
            t.assign(score=t["score"].where(t["error"].abs() > 3, 0.0))
            for t in tables
            if t["part"].iloc[0] == POSTERIOR
        ]

    rhat, length = diagnostics.table["r_hat"], len(chains.draws.theta) / max(chains.number, 2)
    disagreement = exact_row(DIAGNOSTICS, rhat.idxmax(), "R-hat", rhat.max(), max(1.1, 1 + 25 / length))
    table = pd.concat([*exact, *(t.assign(limit=limit) for t in tables), disagreement], ignore_index=True)
    table = table.reindex(columns=[*_COLUMNS, "joint"])
    table["passed"], table["joint"] = table["score"] <= table["limit"], table["joint"].notna()

    carrying = table[(table["part"] == (IDENTITIES if approximate else POSTERIOR)) & ~table["joint"]]
    reach = (limit + ndtri(POWER)) * carrying["standard_error"]
    shift = float(reach[carrying["statistic"].isin(["mean", "location"])].max())
    spread = float(reach[carrying["statistic"] == "spread"].max())
    which = "all weights together" if approximate else "any one"
    sensitivity = (
        f"With {POWER:.0%} probability, this check would have caught a shift of {shift:.2f} posterior sd in any one "
        f"parameter, or an error of {spread:.0%} in the spread of {which}."
    )
    if approximate:
        sensitivity += (
            " The analytic reference is only approximate here, so the score identities carry the verdict. "
            "They are weak on a single weight's spread, and cannot see a mode that no chain visited."
        )
        skipped = [*skipped, "the comparisons with the analytic posterior and predictive, which have no error bound."]

    if not table["passed"].all():
        verdict, reasons = FAIL, causes.explain(table[~table["passed"]], problem)
    else:
        reasons = diagnostics.warnings
        if not shift <= REQUIRED_SHIFT:
            reasons.append(f"These draws are too few to reveal a shift of {REQUIRED_SHIFT} posterior sd. Raise draws.")
        if approximate and may_have_two_modes(problem):
            reasons.append(
                "A Laplace scale that is not relative to a learned noise can give the posterior two modes, and no "
                "adequate reference exists at this width. Pass relative_to_noise=True, or a known noise sd."
            )
        if blurred or np.isinf(table["limit"]).any():
            reasons.append(
                "The noise is so small beside the data that rounding hides the density. If the columns fit y "
                "exactly, pass a known noise sd; otherwise subtract large offsets from the columns and from y."
            )
        verdict = INCONCLUSIVE if reasons else PASS
    return CheckReport(
        verdict, table[_COLUMNS], reasons, shift, sensitivity, str(reference.accuracy), skipped, diagnostics
    )
