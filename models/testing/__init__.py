"""For people who write samplers: problems with known answers, and an assertion that draws are one of them."""

from typing import Any

import numpy as np

from ...analytic.interface import listed
from ..checks.external import check_draws
from ..checks.report import CheckReport
from . import regressions, shapes
from .problem import Problem

__all__ = ["PROBLEMS", "Problem", "assert_draws"]

PROBLEMS: dict[str, Problem] = {
    "conjugate": regressions.Conjugate(),
    "wide_ridge": regressions.WideRidge(),
    "collinear_lasso": regressions.CollinearLasso(),
    "separated_logistic": regressions.SeparatedLogistic(),
    "eight_schools": regressions.EightSchools(),
    "eight_schools_noncentred": regressions.EightSchoolsNoncentred(),
    "ill_conditioned": shapes.IllConditioned(),
    "skewed_rates": shapes.SkewedRates(),
    "heavy_tails": shapes.HeavyTails(),
    "banana": shapes.Banana(),
    "funnel": shapes.Funnel(),
    "hard_wall": shapes.HardWall(),
    "two_modes": shapes.TwoModes(),
}


def assert_draws(draws: Any, reference: Any, **options: Any) -> CheckReport:
    """Raise ``AssertionError``, with the report as its message, unless the check passes.

    ``reference`` is a problem, its name, or anything that ``check_draws`` takes, and so are the options. For a problem,
    ``draws`` may be an array of shape (chain, draw, size), in the coordinates of its ``log_density``.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line.
    if isinstance(reference, str):
        if reference not in PROBLEMS:
            raise ValueError(f"There is no problem {reference!r}. Choose from {listed(PROBLEMS, len(PROBLEMS))}.")
        reference = PROBLEMS[reference]
    if isinstance(reference, Problem):
        draws = reference.variables(draws) if isinstance(draws, np.ndarray | list) else draws
        reference = reference.twin
    report = check_draws(draws, reference, **options)
    if not report:
        raise AssertionError(str(report))
    return report
