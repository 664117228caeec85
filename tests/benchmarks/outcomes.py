"""Yes-or-no, counts, censoring and structured noise: their accuracy, coverage, check and speed."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bayestwin.analytic import AnalyticRegressor
from bayestwin.analytic.errors import NoTwinError

from . import outcome_problems as problems
from . import slips
from .outcome_problems import Problem
from .parallel import each
from .process import timed
from .tables import Measured, figure, machine

_LONG = 10_000
"""Draws of each of nutpie's four chains."""
_DATA_SETS = 200


def references(reference: Path) -> Measured:
    return Measured(
        [
            {
                "Table": problems.PUBLISHED[name][0],
                "Model": name.replace("_", " "),
                "Distance (standard errors)": f"{problems.against_r(reference, name)[0]:.0e}",
            }
            for name in problems.WITH_A_POINT_FIT
        ]
    )


def _twin(name: str) -> dict[str, str]:
    """Each error is the largest over the coefficients and the scales."""
    table, problem = problems.published(name)
    twin, seconds = timed(lambda: (model := problem.model().fit(table), model.summary())[0])
    ours, nuts = (
        twin.summary(),
        problem.sampled(table, 0, sampler="nuts", draws=_LONG // (1 + 3 * ("(1 | id)" in problem.formula))),
    )
    theirs, size = nuts.summary(), nuts.diagnostics_.table["ess_bulk"].min()
    return {
        "Table": problems.PUBLISHED[name][0],
        "Model": name.replace("_", " "),
        "Seconds": figure(seconds),
        "Means (sd)": f"{((ours['mean'] - theirs['mean']) / theirs['sd']).abs().max():.3f}",
        "Sds": f"{(ours['sd'] / theirs['sd'] - 1).abs().max():.1%}",
        "Medians (sd)": f"{((ours['median'] - theirs['median']) / theirs['sd']).abs().max():.3f}",
        "Stated (sd)": f"{twin.accuracy_.error:.3f}",
        "nutpie's standard error (sd)": f"{size**-0.5:.3f}",
    }


def _summary(likelihood: str, X: Any, y: Any) -> pd.DataFrame:
    return AnalyticRegressor(likelihood=likelihood).fit(X, y).summary()


def twins() -> Measured:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10_000, 30))
    line = X[:, 0] - X[:, 1] / 2
    targets = {"binomial": rng.binomial(1, expit(line)), "poisson": rng.poisson(np.exp(line))}
    times = [f"{figure(timed(partial(_summary, name, X, y))[1])} s ({name})" for name, y in targets.items()]
    rows = [_twin(name) for name in problems.PUBLISHED if name not in ("binomial_trials", "lme_varident")]
    return Measured(rows, f"At 10,000 × 30 the twin takes {' and '.join(times)}. {machine('nutpie')}")


def _covered(kind: str, rows: int, size: float, slope: float, seed: int) -> bool:
    """``size`` is the number of columns, of levels, or the serial correlation."""
    rng = np.random.default_rng([seed, rows])
    if kind in ("binomial", "poisson"):
        X = rng.standard_normal((rows, int(size)))
        line = slope * X[:, 0]
        y = rng.binomial(1, expit(line)) if kind == "binomial" else rng.poisson(np.exp(line))
        row = AnalyticRegressor(likelihood=kind).fit(X, y).summary().loc["x0"]
    elif kind == "noise by level":  # The smallest level is the noisiest, and its mean is the one that is asked about.
        level = np.minimum(np.arange(rows) // (rows // (2 * int(size) - 1)) + 1, 2 * int(size) - 1) // 2
        y = slope * (level == 0) + rng.standard_normal(rows) * np.where(level == 0, 4.0, 1.0)
        table = pd.DataFrame({"y": y, "g": level, "x": 1 * (level == 0)})
        row = Problem("y ~ x", noise_by="g").model().fit(table).summary().loc["x"]
    else:  # The predictor drifts as the noise does.
        x, noise = (problems.autoregressive(rng, size, 1, rows) for _ in range(2))
        table = pd.DataFrame({"y": slope * x + noise, "x": x, "t": np.arange(rows)})
        row = Problem("y ~ x + ar(t)").model().fit(table).summary().loc["x"]
    return bool(row["lower"] <= slope <= row["upper"])


def _covered_if_solved(*design: Any) -> float:
    try:
        return _covered(*design)
    except NoTwinError:
        return np.nan


def coverage() -> Measured:
    sizes = [(30, 1), (30, 5), (30, 10), (100, 10)]
    designs = [("binomial", *size, slope) for size in sizes for slope in (1, 3)]
    designs += [("poisson", *size, slope) for size in sizes[1:3] for slope in (1, 3)]
    designs += [
        ("noise by level", 30, 2, 1),
        ("noise by level", 42, 4, 1),
        ("AR(1)", 30, 0.5, 1),
        ("AR(1)", 60, 0.9, 1),
    ]
    rows = []
    for kind, count, size, slope in designs:
        covered = np.array(each(_covered_if_solved, ((kind, count, size, slope, seed) for seed in range(_DATA_SETS))))
        design = {"noise by level": f"{size} levels", "AR(1)": f"ρ = {size}"}.get(
            kind, f"{size} columns, slope {slope}"
        )
        rows.append(
            {
                "Outcome": kind,
                "Rows": str(count),
                "Design": design,
                "Covered": f"{np.nanmean(covered):.1%}",
                "No twin": str(np.isnan(covered).sum()),
            }
        )
        print(*rows[-1].values(), sep=" | ", flush=True)
    return Measured(
        rows,
        f"Each share is of {_DATA_SETS} data sets, less any with no twin. Its standard error is about 2 points.",
    )


def check() -> Measured:
    rows = []
    for name in problems.DRAWN:
        counts = Counter(each(problems.verdict, ((name, seed) for seed in range(15))))
        rows.append({"Run": name} | {verdict: str(counts[verdict]) for verdict in ("pass", "inconclusive", "fail")})
        print(*rows[-1].values(), sep=" | ", flush=True)
    for name in problems.FAULTS:
        counts = Counter(each(_verdict_under, ((name, seed) for seed in range(4))))
        rows.append(
            {"Run": f"fault: {name}"} | {verdict: str(counts[verdict]) for verdict in ("pass", "inconclusive", "fail")}
        )
    return Measured(rows)


def _verdict_under(name: str, seed: int) -> str:
    return slips.verdict(problems.FAULTS[name], seed)


_IN_BAMBI = {
    "logistic": ("low ~ age + lwt + C(race) + smoke + ptl + ht + ui + ftv", "bernoulli"),
    "negative_binomial": ("Days ~ Eth + Sex + Age + Lrn", "negativebinomial"),
    "glmer_binomial": ("p(incidence, size) ~ C(period) + (1 | herd)", "binomial"),
    "glmer_poisson": ("y ~ lbase * trt + lage + V4 + (1 | subject)", "poisson"),
}


def _least_ess(model: Any) -> float:
    return float(model.diagnostics_.table["ess_bulk"].min())


def speed() -> Measured:
    """Imports are paid beforehand, and PyTensor's cache is warm for the second of Bambi's two fits, which counts."""
    import bambi

    rows = []
    for name, (formula, family) in _IN_BAMBI.items():
        table, problem = problems.published(name)
        for _ in range(2):
            model, to_sample = timed(lambda: problem.sampled(table, 0))  # noqa: B023
            report, to_check = timed(lambda: model.check(table))  # noqa: B023
            _, theirs = timed(lambda: bambi.Model(formula, table, family=family).fit(progressbar=False))  # noqa: B023
        nuts, by_nuts = timed(lambda: problem.sampled(table, 0, sampler="nuts"))  # noqa: B023
        rows.append(
            {
                "Table": problems.PUBLISHED[name][0],
                "Fit and check (s)": f"{figure(to_sample + to_check)} ({report.verdict})",
                "Bambi's fit (s)": figure(theirs),
                "Effective draws a second, over nutpie's": figure(
                    _least_ess(model) / to_sample / _least_ess(nuts) * by_nuts
                ),
            }
        )
    return Measured(rows, machine("bambi", "pymc", "nutpie"))


TABLES = {
    "outcome-references": references,
    "outcome-twins": twins,
    "outcome-coverage": coverage,
    "outcome-check": check,
    "outcome-speed": speed,
}
NEED_REFERENCE = {"outcome-references"}
