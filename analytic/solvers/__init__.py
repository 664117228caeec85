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
from .multilevel import evidence as multilevel_evidence
from .multilevel.existence import cautions, require_moments
from .multilevel.twin import MultilevelPosterior
from .scales.evidence import maximise
from .sparse import horseshoe, spike_and_slab
from .spectral import gaussian
from .student.existence import require_supported
from .student.twin import StudentPosterior


class Twin(NamedTuple):
    posterior: Callable[[Regression], Solution]
    evidence_function: Callable[[Regression], Callable[[Regression], float]] | None
    """Makes a function for the log evidence of regressions that differ from the given one only in their scales."""
    obstacle: Callable[[Model], str | None] = lambda model: None
    """The limit that a model is past, if any."""


TWINS = {
    "gaussian": Twin(gaussian.GaussianPosterior, gaussian.evidence_function),
    "laplace": Twin(corrected.solve, approximate.evidence_function),
    "horseshoe": Twin(horseshoe.HorseshoePosterior, None, horseshoe.obstacle),
    "spike-and-slab": Twin(spike_and_slab.EnumeratedPosterior, None, spike_and_slab.obstacle),
}
"""By the prior's name. A prior that is not here can still be sampled and checked."""


class Prepared(NamedTuple):
    regression: Regression
    notes: list[str]


def has_twin(model: Model) -> bool:
    if model.likelihood.needs_rows:
        return model.block.prior.name == "gaussian" and not model.multilevel
    return model.block.prior.name in (("gaussian",) if model.multilevel else TWINS) and not _past_its_limit(model)


def _past_its_limit(model: Model) -> str | None:
    twin = TWINS.get(model.block.prior.name)
    return twin.obstacle(model) if twin and not (model.multilevel or model.likelihood.needs_rows) else None


def _require_twin(model: Model, remedy: str) -> None:
    if not has_twin(model):
        beside = " beside group effects or smooths" if model.multilevel else ""
        beside += " under Student-t noise" if model.likelihood.needs_rows else ""
        if limit := _past_its_limit(model):
            beside = f" {limit}"
        raise ValueError(f"The prior {model.block.prior.name!r} has no analytic twin{beside}. {remedy}")


def solve(regression: Regression) -> Solution:
    model = regression.model
    _require_twin(model, "Use MCMCRegressor, or --method mcmc, which samples it and checks the draws.")
    if model.likelihood.needs_rows:
        return StudentPosterior(regression)
    if model.multilevel:
        return MultilevelPosterior(regression)
    return TWINS[model.block.prior.name].posterior(regression)


def prepare(data: Summary, model: Model) -> Prepared:
    """Settle ``"evidence"``, make sure that the posterior is proper, and warn of what is doubtful."""
    require_representable(data, model)
    regression = Regression.of(data, model)
    if model.likelihood.needs_rows:  # Whatever makes the posterior improper under normal noise does so here too.
        require_supported(regression)
        return Prepared(regression, prepare(data, model.with_normal_noise()).notes)
    spectrum = regression.spectrum
    if EVIDENCE in model.scales.values():
        if model.sparse:
            raise ValueError(f"The {model.block.prior.name} prior takes no 'evidence'. Pass a number, a prior or None.")
        _require_twin(model, "'evidence' needs one. Give the scale a prior, or a fixed value.")
    regression, warnings = _multilevel(regression) if model.multilevel else _single_level(regression)

    warnings += _warnings(regression)
    for message in warnings:
        warn(message)
    notes = warnings
    if data.has_fractions:
        notes.append(
            "The sample weights are taken as counts of rows, but some are not whole numbers. If they are survey "
            "weights or precisions, the intervals are wrong: fit again with the weight kind 'sampling' or 'precision'."
        )
    if NOISE_SD not in model.fixed and not model.multilevel and spectrum.rank >= max(spectrum.dof, 1):
        notes.append(
            "There are as many independent columns as rows, so the data barely tell noise from signal and "
            "noise_sd leans on the priors. If you know roughly how large the noise is, state it as the noise."
        )
    elif NOISE_SD in regression.model.hyperpriors and not model.multilevel and not spectrum.residual:
        notes.append(
            "The columns fit y exactly, so noise_sd and the intervals' widths come from the noise's prior, and say "
            "nothing about the data. Is y computed from the columns?"
        )
    return Prepared(regression, notes)


def _single_level(regression: Regression) -> tuple[Regression, list[str]]:
    model, spectrum = regression.model, regression.spectrum
    warnings: list[str] = []
    exact = model.flat and spectrum.dof > 0 and not spectrum.residual
    if exact and (model.noise == EVIDENCE or noise_collapses(regression)):
        regression = regression.with_estimates({NOISE_SD: 0.0})
        warnings.append("The columns fit y exactly, so this is the zero-noise limit: every interval has zero width.")
    elif EVIDENCE in model.scales.values():
        evidence_function = TWINS[model.block.prior.name].evidence_function
        assert evidence_function is not None
        regression, warnings = maximise(regression, evidence_function(regression))
    require_proper(regression)
    return regression, warnings


def _multilevel(regression: Regression) -> tuple[Regression, list[str]]:
    require_moments(regression)
    warnings = cautions(regression)
    if EVIDENCE in regression.model.scales.values():
        regression, boundaries = multilevel_evidence.maximise(regression)
        warnings += boundaries
    return regression, warnings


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
