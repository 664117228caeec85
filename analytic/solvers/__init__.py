"""The analytic twins: each integrates the conjugate posterior over a model's scales, with no Markov chain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.summary import Summary
from ..errors import listed, warn
from ..existence import finite_moments, noise_collapses, require_proper
from ..limits import require_representable
from ..model import NOISE_SD, Model
from ..posterior.joint import Solution
from ..priors.scales import EVIDENCE
from ..regression import Regression
from .laplace import approximate, corrected
from .scales.evidence import maximise
from .spectral import gaussian


class Twin(NamedTuple):
    posterior: Callable[[Regression], Solution]
    evidence_function: Callable[[Regression], Callable[[Regression], float]]
    """Makes a function for the log evidence of regressions that differ from the given one only in their scales."""


TWINS = {
    "gaussian": Twin(gaussian.GaussianPosterior, gaussian.evidence_function),
    "laplace": Twin(corrected.solve, approximate.evidence_function),
}
"""By the prior's name. A prior that is not here can still be sampled and checked."""


class Prepared(NamedTuple):
    regression: Regression
    notes: list[str]


def has_twin(model: Model) -> bool:
    return len(model.blocks) == 1 and model.block.prior.name in TWINS


def _twin(model: Model, remedy: str) -> Twin:
    if not has_twin(model):
        raise ValueError(f"This model, with the prior {model.block.prior.name!r}, has no analytic twin. {remedy}")
    return TWINS[model.block.prior.name]


def solve(regression: Regression) -> Solution:
    remedy = "Use MCMCRegressor, or --method mcmc, which samples it and checks the draws."
    return _twin(regression.model, remedy).posterior(regression)


def prepare(data: Summary, model: Model) -> Prepared:
    """Settle ``"evidence"``, make sure that the posterior is proper, and warn of what is doubtful."""
    require_representable(data, model)
    regression = Regression.of(data, model)
    spectrum = regression.spectrum
    warnings: list[str] = []
    exact = model.flat and spectrum.dof > 0 and not spectrum.residual
    if exact and (model.noise == EVIDENCE or noise_collapses(regression)):
        regression = regression.with_estimates({NOISE_SD: 0.0})
        warnings.append("The columns fit y exactly, so this is the zero-noise limit: every interval has zero width.")
    elif EVIDENCE in model.scales.values():
        twin = _twin(model, "'evidence' needs one. Give the scale a prior, or a fixed value.")
        regression, warnings = maximise(regression, twin.evidence_function(regression))
    require_proper(regression)

    warnings += _warnings(regression)
    for message in warnings:
        warn(message)
    notes = warnings
    if NOISE_SD not in model.fixed and spectrum.rank >= max(spectrum.dof, 1):
        notes.append(
            "There are as many independent columns as rows, so the data barely tell noise from signal and "
            "noise_sd leans on the priors. If you know roughly how large the noise is, state it as the noise."
        )
    elif NOISE_SD in regression.model.hyperpriors and not spectrum.residual:
        notes.append(
            "The columns fit y exactly, so noise_sd and the intervals' widths come from the noise's prior, and say "
            "nothing about the data. Is y computed from the columns?"
        )
    return Prepared(regression, notes)


def _warnings(regression: Regression) -> list[str]:
    data, model = regression.data, regression.model
    messages = []
    constant = (data.spread(centred=model.intercept)[:-1] == 0) & model.penalised
    if constant.any() and len(data.factor) > 1:
        names = listed(np.array(model.features)[constant])
        messages.append(f"The columns {names} are constant, so their weights keep their prior. Consider dropping them.")
    if NOISE_SD in model.hyperpriors and not finite_moments(regression)[NOISE_SD]:
        messages.append(
            "There are too few rows for posterior means to exist, so they are nan. Add rows, or read the medians."
        )
    return messages
