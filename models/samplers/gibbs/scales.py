"""The two scales as a chain holds them, and the terms of their density that involve no weights."""

import math
from typing import NamedTuple

import numpy as np

from ....analytic.interface import NOISE_SD, PRIOR_SCALE, Array, Draws, Guide, Regression
from . import hyperpriors
from .compiling import compiled
from .hyperpriors import Hyperprior


class LogScales(NamedTuple):
    noise: float
    """log σ."""
    ratio: float
    """log ρ = log t − log σ."""


class ScaleModel(NamedTuple):
    noise_prior: Hyperprior
    scale_prior: Hyperprior
    learn_noise: bool
    learn_scale: bool
    relative: bool
    """Whether the scale that the user fixed, or gave a prior, is ρ. Otherwise it is t."""
    dof: float
    """ν: the count of rows, less one for each flat coefficient."""
    residual: float
    """R: the residual sum of squares of least squares."""
    central_log_noise: float
    """log σ₀, somewhere in the bulk of the posterior."""


def scale_model_of(guide: Guide) -> ScaleModel:
    model = guide.regression.model
    spectrum = guide.regression.spectrum
    return ScaleModel(
        noise_prior=hyperpriors.form(model.hyperpriors.get(NOISE_SD)),
        scale_prior=hyperpriors.form(model.hyperpriors.get(PRIOR_SCALE)),
        learn_noise=NOISE_SD in model.hyperpriors,
        learn_scale=PRIOR_SCALE in model.hyperpriors,
        relative=model.block.relative,
        dof=float(spectrum.dof),
        residual=float(spectrum.residual),
        central_log_noise=math.log(guide.centre[NOISE_SD]),
    )


def log_scales_of(regression: Regression, draw: Draws) -> LogScales:
    """Those of a single draw."""
    noise = draw.noise_sd[0]
    scale = regression.model.block.absolute_scale(draw.scales)[0]
    return LogScales(math.log(noise), math.log(scale / noise))


def named_scales(model: ScaleModel, trace: Array) -> dict[str, Array]:
    """The scales that users see, from a trace whose first two columns are log σ and log ρ."""
    noise = np.exp(trace[:, 0])
    ratio = np.exp(trace[:, 1])
    return {NOISE_SD: noise, PRIOR_SCALE: ratio if model.relative else ratio * noise}


@compiled
def log_hyperprior(prior: Hyperprior, log_scale: float) -> float:
    """The formula in ``Hyperprior``."""
    log_s = log_scale - prior.log_unit
    s = math.exp(log_s)
    if s < prior.least or s > prior.most:
        return -math.inf
    density = prior.power * log_s - prior.normal * log_s**2
    density -= prior.linear * s + prior.square * s**2 + prior.inverse / s**2
    if prior.student > 0:  # Most priors can do without the cost of a logarithm.
        density -= prior.student * math.log1p(s**2)
    return density


@compiled
def log_prior(model: ScaleModel, scales: LogScales) -> float:
    """log p(log σ, log ρ)."""
    log_scale = scales.ratio if model.relative else scales.ratio + scales.noise
    return log_hyperprior(model.noise_prior, scales.noise) + log_hyperprior(model.scale_prior, log_scale)


@compiled
def log_residual_likelihood(model: ScaleModel, log_noise: float) -> float:
    """−ν log σ − R / 2σ², less its value at σ₀.

    Both terms grow with the count of rows, while the differences that decide a move stay near 1. Taking the
    difference from σ₀ in closed form keeps rounding from swamping them.
    """
    change = log_noise - model.central_log_noise
    central_squares = model.residual * math.exp(-2 * model.central_log_noise)
    return -model.dof * change - central_squares * math.expm1(-2 * change) / 2
