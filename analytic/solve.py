"""From a summary and a resolved prior to a proper problem, its posterior and its mode."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import gaussian
from .arrays import Array
from .errors import listed, warn
from .evidence import maximise
from .laplace import approximate, corrected
from .laplace.lasso import lasso
from .posterior import Solution
from .priors import EVIDENCE, Gaussian, Laplace, WeightPrior
from .problem import Problem
from .reduction import Reduction
from .resolved import NOISE_SD, ResolvedPrior
from .summary import Summary
from .tails import finite_moments, noise_collapses, require_proper


class Solver(NamedTuple):
    posterior: Callable[[Problem], Solution]
    mode: Callable[[Reduction, float, float], Array]
    evidence_function: Callable[[Problem], Callable[[Problem], float]]


SOLVERS: dict[type[WeightPrior], Solver] = {
    Gaussian: Solver(gaussian.GaussianPosterior, gaussian.ridge, gaussian.evidence_function),
    Laplace: Solver(corrected.solve, lasso, approximate.evidence_function),
}


def prepare(data: Summary, prior: ResolvedPrior) -> tuple[Problem, list[str]]:
    """The problem, with ``"evidence"`` settled and its posterior known to be proper, and notes for the user."""
    problem, warnings = Problem.of(data, prior), []
    reduction = problem.reduction
    exact = prior.flat and reduction.dof > 0 and not reduction.residual
    if exact and (prior.noise == EVIDENCE or noise_collapses(problem)):
        problem = problem.with_prior(noise=0.0, estimated=(NOISE_SD,))
        warnings.append("The columns fit y exactly, so this is the zero-noise limit: every interval has zero width.")
    elif EVIDENCE in prior.scales.values():
        problem, warnings = maximise(problem, SOLVERS[prior.family].evidence_function(problem))
    require_proper(problem)

    constant = (data.spread(centred=prior.intercept)[:-1] == 0) & prior.penalised
    if constant.any() and len(data.factor) > 1:
        names = listed(np.array(prior.features)[constant])
        warnings.append(f"The columns {names} are constant, so their weights keep their prior. Consider dropping them.")
    if NOISE_SD in problem.prior.hyperpriors and not finite_moments(problem)[NOISE_SD]:
        warnings.append(
            "There are too few rows for posterior means to exist, so they are nan. Add rows, or read the medians."
        )
    for message in warnings:
        warn(message)
    if NOISE_SD not in prior.fixed and reduction.rank >= max(reduction.dof, 1):
        warnings.append(
            "There are as many independent columns as rows, so the data barely tell noise from signal and "
            "noise_sd leans on the priors. If you know roughly how large the noise is, state it as the noise."
        )
    return problem, warnings


def solve(problem: Problem) -> Solution:
    return SOLVERS[problem.prior.family].posterior(problem)


def mode(problem: Problem, noise_sd: float, prior_scale: float) -> Array:
    """θ at the mode of the coefficients, given the scales."""
    scale = problem.prior.absolute_scale(noise_sd, prior_scale)
    return problem.expand(SOLVERS[problem.prior.family].mode(problem.reduction, noise_sd, scale))
