"""The spike-and-slab prior. Its analytic form is in analytic/priors/spike_and_slab.py."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

from ...analytic import LogNormal
from ...analytic.interface import Array, Defaults
from ..families import LATENTS, OWN_DEFAULTS, Latents, Settled, Sizes, pymc_prior


@pymc_prior("spike-and-slab")
def spike_and_slab(prior: Any, name: str, mean: Any, scale: Any, *, beta: float, **options: Any) -> Any:
    """w_j = included_j × slab_j, where included_j ~ Bernoulli(inclusion) and slab_j ~ Normal(0, scale_j²)."""
    if prior.inclusion is None:
        inclusion = pm.Beta("inclusion", alpha=np.float64(1), beta=pt.constant(beta, dtype="float64"))
    else:
        inclusion = pt.constant(prior.inclusion, dtype="float64")
    included = pm.Bernoulli("included", p=inclusion, **options)
    standard = pm.Normal("standard_slab", mu=0.0, sigma=1.0, **options)
    return pm.Deterministic(name, included * scale * standard, dims=options.get("dims"))


def own_defaults(prior: Any, defaults: Defaults, sizes: Sizes) -> Settled:
    """At the median scale, each included column is expected to explain as much as the noise does."""
    width = len(sizes.factor)
    scale = LogNormal(defaults.signal_to_noise * sizes.even_scale * width**0.5, defaults.scale_log_sd)
    return Settled(scale, constants={"beta": width / defaults.included_columns})


def latents(prior: Any, weights: Array, scale: Array, *, beta: float) -> Latents:
    """An excluded weight's slab keeps its prior, and given the subset, the inclusion probability is Beta."""
    included = weights != 0
    values = {"included": included.astype(np.int64), "standard_slab": weights / scale}
    log_conditional = np.where(included, np.log(scale), stats.norm.logpdf(0.0)).sum(axis=1)
    if prior.inclusion is None:
        size = included.sum(axis=1)
        inclusion = np.linspace(0.2, 0.6, len(size))  # Any values would do. Different ones try more of the density.
        values["inclusion_logodds__"] = special.logit(inclusion)
        log_conditional += stats.beta.logpdf(inclusion, 1 + size, beta + included.shape[1] - size)
    return Latents(values, log_conditional)


OWN_DEFAULTS["spike-and-slab"] = own_defaults
LATENTS["spike-and-slab"] = latents
