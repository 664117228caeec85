"""How often the check cries wolf, and how often it catches a fault."""

from collections import Counter
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayestwin.analytic import AnalyticRegressor, Gaussian, Laplace
from bayestwin.models import MCMCRegressor, calibrate, check_draws
from bayestwin.models.checks.report import PARTS

from . import bugs, faults, real_checks, slips
from .faults import Family
from .parallel import each
from .problems import correlated
from .tables import Measured, machine

FAMILIES, WIDTHS = (Gaussian, Laplace), (10, 64)


def _right_run(family: Family, learned: bool, width: int, sampler: str, seed: int) -> str:
    X, y = correlated(442, width, seed)
    prior, noise = (family(), None) if learned else (family(scale=0.3), 1.0)
    return (
        MCMCRegressor(prior, noise=noise, sampler=sampler, cores=1, random_state=seed, progress=False)
        .fit(X, y)
        .check(X, y)
        .verdict
    )


def false_alarms() -> Measured:
    rows, totals = [], Counter[str]()
    for k, (family, learned, width) in enumerate(product(FAMILIES, (False, True), WIDTHS)):
        row = {"Prior": family.__name__, "Scales": "learned" if learned else "fixed", "Columns": str(width)}
        for sampler, seeds in (("gibbs", range(63)), ("nuts", range(100, 102))):  # Each NUTS run compiles.
            counts = Counter(each(_right_run, ((family, learned, width, sampler, 1000 * k + seed) for seed in seeds)))
            row[f"{sampler}: pass / inconclusive / fail"] = (
                f"{counts['pass']} / {counts['inconclusive']} / {counts['fail']}"
            )
            totals += counts
        rows.append(row)
    failed, unsure = (totals[verdict] / totals.total() for verdict in ("fail", "inconclusive"))
    remark = (
        f"Of {totals.total()} runs, {failed:.1%} failed and {unsure:.1%} were "
        f"inconclusive.\n{machine('pymc', 'arviz-stats')}"
    )
    return Measured(rows, remark)


def _caught(name: str, family: Family, width: int, seed: int) -> bool:
    return faults.FAULTS[name](family, width, seed).verdict == "fail"


def power() -> Measured:
    rows = []
    for name in faults.FAULTS:
        row, seeds, outcomes = {"Fault": name}, range(60 if "shifted" in name else 20), list[bool]()
        for family, width in product(FAMILIES, WIDTHS):
            applies = family is Laplace or "Laplace" not in name
            caught = each(_caught, ((name, family, width, seed) for seed in seeds if applies))
            row[f"{family.__name__}, {width}"], outcomes = (
                f"{sum(caught)} of {len(caught)}" * applies,
                outcomes + caught,
            )
        rows.append(row | {"Caught": f"{np.mean(outcomes):.1%}"})
    return Measured(rows)


def _seen(name: str, family: Family, seed: int) -> set[str]:
    """The parts of the check that fail."""
    table = bugs.checked((bugs.BUGS | bugs.UNSEEN)[name], family, seed).table
    return set(table.loc[~table["passed"], "part"])


def shared_code() -> Measured:
    rows = []
    for name, bug in (bugs.BUGS | bugs.UNSEEN).items():
        seen = each(_seen, ((name, family, seed) for family in bug.families for seed in range(5)))
        always = [part for part in PARTS if all(part in parts for parts in seen)]
        rows.append({"Bug": name, "Fails": f"{sum(map(bool, seen))} of {len(seen)}", "Always in": ", ".join(always)})
    return Measured(rows)


def _slip_is_caught(kind: str, name: str, seed: int) -> bool:
    return slips.verdict(slips.SLIPS[kind][name], seed) == "fail"


def one_line_slips() -> Measured:
    rows = []
    for kind, own in slips.SLIPS.items():
        runs = [(kind, name, seed) for name in own for seed in range(2)]
        caught = each(_slip_is_caught, runs)
        missed = dict.fromkeys(name for (_, name, _), is_caught in zip(runs, caught, strict=True) if not is_caught)
        fails = f"{sum(caught)} of {len(runs)}"
        rows.append({"Where": kind, "Slips": str(len(own)), "Runs that fail": fails, "Missed": ", ".join(missed)})
    return Measured(rows)


def _real_verdict(name: str, table: Any, formula: str, options: dict[str, Any]) -> str:
    return real_checks.checked(table, formula, options, seed=0).verdict


def real_tables() -> Measured:
    cases = list(real_checks.cases(40))
    verdicts = pd.Series(each(_real_verdict, cases), [name for name, *_ in cases])
    rows = [
        {"Verdict": verdict, "Tables": str(len(own)), "Which": ", ".join(own.index) * (verdict != "pass")}
        for verdict, own in verdicts.groupby(verdicts, sort=False)
    ]
    return Measured(rows)


@cache
def _wide_reference() -> AnalyticRegressor:
    return AnalyticRegressor("laplace").fit(*correlated(40, 300))


def _wide_run(seed: int) -> list[Any]:
    model = MCMCRegressor("laplace", cores=1, random_state=seed, progress=False).fit(*correlated(40, 300))
    draws = {name: values.values for name, values in model.idata_["posterior"].data_vars.items()}
    right, rng = check_draws(draws, _wide_reference()), np.random.default_rng(seed)
    changes = [
        faults.shifted(draws["weights"].copy(), rng, right.detectable_shift),
        faults.stretched(draws["weights"], 1.1),
    ]
    wrong = [check_draws(draws | {"weights": weights}, _wide_reference()) for weights in changes]
    return [right.detectable_shift, right.verdict == "pass", *(report.verdict == "fail" for report in wrong)]


def identities() -> Measured:
    shift, *outcomes = np.array(each(_wide_run, ((seed,) for seed in range(30)))).T
    names = [
        "right draws pass",
        f"one weight shifted by the run's stated sensitivity (median {np.median(shift):.2f} sd) fails",
        "all weights 10% too wide fail",
    ]
    return Measured(
        [{"Outcome": name, "Runs": f"{met.sum():.0f} of {len(met)}"} for name, met in zip(names, outcomes, strict=True)]
    )


def _calibration(name: str, kind: type[MCMCRegressor], family: Family, sampler: str) -> dict[str, str]:
    result = calibrate(
        faults.calibrated(kind, family, sampler=sampler, cores=1), correlated(20, 5)[0], random_state=0, progress=False
    )
    least = result.table[["bias", "spread"]].min(axis=1)
    row = {"Model": name, "Prior": family.__name__, "Sampler": sampler, "Verdict": result.verdict}
    return row | {"Least uniform": str(least.idxmin()), "Its p-value": f"{least.min():.1g}"}


def calibration() -> Measured:
    right = [("right", MCMCRegressor, family, "gibbs") for family in FAMILIES]
    wrong = [
        ("likelihood counted twice", faults.CountsTwice, Laplace, "gibbs"),
        ("ignores its data", faults.IgnoresItsData, Gaussian, "gibbs"),
    ]
    return Measured(each(_calibration, right + wrong))


TABLES = {
    "shared-code": shared_code,
    "slips": one_line_slips,
    "checked-tables": real_tables,
    "power": power,
    "identities": identities,
    "calibration": calibration,
    "false-alarms": false_alarms,
}
