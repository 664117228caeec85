"""Gaussian noise. Its analytic form is in analytic/likelihoods/normal.py."""

from typing import Any

import pymc as pm

from ..families import pymc_likelihood


@pymc_likelihood("normal")
def normal(likelihood: Any, name: str, line: Any, noise_sd: Any, **options: Any) -> Any:
    """y_i ~ Normal(line_i, noise_sd²)."""
    return pm.Normal(name, mu=line, sigma=noise_sd, **options)
