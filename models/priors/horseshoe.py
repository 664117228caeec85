"""The horseshoe prior. Its analytic form is in analytic/priors/horseshoe.py."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from ...analytic import LogNormal
from ...analytic.interface import Array, Defaults
from ..families import LATENTS, OWN_DEFAULTS, Latents, Settled, Sizes, pymc_prior

_LOG_SCALES, _SPACING = np.linspace(-50.0, 60.0, 551, retstep=True)
"""For integrating a local scale out, by the trapezoid rule."""


@pymc_prior("horseshoe")
def horseshoe(prior: Any, name: str, mean: Any, scale: Any, *, slab: Any = None, **options: Any) -> Any:
    """w_j ~ Normal(0, sd_j²), where sd_j = scale_j × λ_j and λ_j ~ HalfCauchy(1). A slab adds 1/slab² to 1/sd_j²."""
    sd = scale * pm.HalfCauchy("local_scale", beta=np.float64(1), **options)
    if slab is not None:
        sd = sd * slab / pt.sqrt(sd**2 + slab**2)
    standard = pm.Normal("standard_weights", mu=np.float64(0), sigma=np.float64(1), **options)
    return pm.Deterministic(name, sd * standard, dims=options.get("dims"))


def own_defaults(prior: Any, defaults: Defaults, sizes: Sizes) -> Settled:
    """A few weights are expected to be large (Piironen and Vehtari, 2017)."""
    width = len(sizes.factor)
    large = min(defaults.large_weights, width / 2)
    standard_error = sizes.even_scale * (width / sizes.rows) ** 0.5
    scale = LogNormal(large / (width - large) * standard_error, defaults.global_log_sd)
    return Settled(
        scale, per_noise_sd={} if prior.slab is None else {"slab": prior.slab * sizes.factor * sizes.mean_row}
    )


def latents(prior: Any, weights: Array, scale: Array, *, slab: Array | float = np.inf) -> Latents:
    """Any local scales would do. These keep the standard weights of a modest size."""
    local = 0.5 + np.abs(weights) / scale
    slab = np.broadcast_to(slab, weights.shape)
    standard = weights / _sd(scale * local, slab)
    log_joint = stats.halfcauchy.logpdf(local) + stats.norm.logpdf(standard)
    log_marginal = [_log_marginal(*draw) for draw in zip(weights, scale, slab, strict=True)]
    values = {"local_scale_log__": np.log(local), "standard_weights": standard}
    return Latents(values, (log_joint - log_marginal).sum(axis=1))


def _sd(unbounded: Array, slab: Array) -> Array:
    return np.asarray((unbounded**-2.0 + slab**-2.0) ** -0.5)


def _log_marginal(weights: Array, scale: Array, slab: Array) -> Array:
    local = np.exp(_LOG_SCALES)[:, None]
    terms = stats.norm.logpdf(weights, 0.0, _sd(scale * local, slab)) + stats.halfcauchy.logpdf(local) + np.log(local)
    return np.asarray(special.logsumexp(terms, axis=0) + np.log(_SPACING))


OWN_DEFAULTS["horseshoe"] = own_defaults
LATENTS["horseshoe"] = latents
