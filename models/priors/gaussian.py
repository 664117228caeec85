"""The Gaussian prior, whose mode is ridge regression. Its analytic form is in analytic/priors/gaussian.py."""

from typing import Any

import pymc as pm

from ..families import pymc_prior


@pymc_prior("gaussian")
def gaussian(prior: Any, name: str, mean: Any, scale: Any, **options: Any) -> Any:
    """w_j ~ Normal(mean_j, scale_j²)."""
    return pm.Normal(name, mu=mean, sigma=scale, **options)
