"""Making a model ready to solve or sample: ``"evidence"`` is settled, and what is improper is refused."""

from typing import NamedTuple

import numpy as np

from .data.summary import Summary
from .engine.evidence import maximise_evidence
from .errors import listed, warn
from .existence import finite_moments, noise_collapses, require_proper
from .group_existence import about_the_groups, cautions, require_moments
from .limits import require_representable
from .model import NOISE_SD, Model
from .plan import Solver, choose
from .priors.scales import EVIDENCE
from .regression import Regression
from .solvers.outcomes import existence
from .solvers.outcomes.newton import Linearised
from .solvers.reweighted.existence import require_supported


class Prepared(NamedTuple):
    regression: Regression
    notes: list[str]


def twin_solver(model: Model, remedy: str) -> Solver:
    plan = choose(model)
    if plan.twin is None:
        raise ValueError(f"The prior {model.block.prior.name!r} has no analytic twin{plan.obstacle}. {remedy}")
    return plan.twin


def prepare(data: Summary, model: Model) -> Prepared:
    """It also warns of what is doubtful."""
    require_representable(data, model)
    regression = Regression.of(data, model)
    if model.outcome:
        return _outcome(regression)
    if not model.likelihood.is_gaussian:  # Whatever makes the posterior improper under normal noise does so here too.
        require_supported(regression)
        return Prepared(regression, prepare(data, model.with_normal_noise()).notes)
    spectrum = regression.spectrum
    if EVIDENCE in model.scales.values():
        if model.sparse:
            raise ValueError(f"The {model.block.prior.name} prior takes no 'evidence'. Pass a number, a prior or None.")
        twin_solver(model, "'evidence' needs one. Give the scale a prior, or a fixed value.")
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


def _outcome(regression: Regression) -> Prepared:
    existence.require_proper(regression)
    require_proper(regression)
    warnings = about_the_groups(regression) + _warnings(regression)
    if EVIDENCE in regression.model.scales.values():
        regression, boundaries = maximise_evidence(regression, collapsed=Linearised(regression))
        warnings += boundaries
    for message in warnings:
        warn(message)
    return Prepared(regression, warnings)


def _single_level(regression: Regression) -> tuple[Regression, list[str]]:
    model, spectrum = regression.model, regression.spectrum
    warnings: list[str] = []
    exact = model.flat and spectrum.dof > 0 and not spectrum.residual
    if exact and (model.noise == EVIDENCE or noise_collapses(regression)):
        regression = regression.with_estimates({NOISE_SD: 0.0})
        warnings.append("The columns fit y exactly, so this is the zero-noise limit: every interval has zero width.")
    elif EVIDENCE in model.scales.values():
        regression, warnings = maximise_evidence(regression, choose(model).accelerators.scale_density)
    require_proper(regression)
    return regression, warnings


def _multilevel(regression: Regression) -> tuple[Regression, list[str]]:
    require_moments(regression)
    warnings = cautions(regression)
    if EVIDENCE in regression.model.scales.values():
        regression, boundaries = maximise_evidence(regression)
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
