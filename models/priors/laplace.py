"""The Laplace prior, whose mode is the lasso. Its analytic form is in analytic/priors/laplace.py."""

from typing import Any

import pymc as pm

from ..families import pymc_prior


@pymc_prior("laplace")
def laplace(prior: Any, name: str, mean: Any, scale: Any, **options: Any) -> Any:
    """p(w_j) = exp(−|w_j − mean_j| / scale_j) / (2 scale_j)."""
    return pm.Laplace(name, mu=mean, b=scale, **options)
