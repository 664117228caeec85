"""NUTS on the plain PyMC model."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ...analytic.interface import Regression
from .. import compat, inference_data
from ..inference_data import Chains
from .settings import Settings

_ACCEPTANCE = 0.9
"""Nothing preconditions the plain model, so its steps are kept shorter than NUTS's usual 0.8 would make them."""
_FUNNEL_ACCEPTANCE = 0.95
"""Shorter still for group effects, or where some directions are left to the prior."""
_SPARSE_ACCEPTANCE = 0.99
"""A sparse prior makes a funnel for every weight."""

_STATS = {
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}
"""nutpie's names for what ArviZ calls otherwise."""
_KEPT = {*_STATS.values(), "diverging", "energy", "n_steps", "step_size"}
"""The statistics that go into ``sample_stats``."""


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the libraries' notices about their own internals. Convergence is reported by our diagnostics."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pymc|pytensor|nutpie|numba|arviz")
            warnings.filterwarnings("ignore", message=".*is faster on contiguous arrays|.*number of samples")
            yield
    finally:
        logger.setLevel(level)


def sample(regression: Regression, model: Any, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took, with compiling."""
    began = time.perf_counter()
    # Without a funnel, what slows NUTS down is the columns' correlation, and a low-rank mass matrix learns that.
    # It divides by the gradient, which between the kinks of a noise like Laplace's can be exactly 0.
    is_smooth = bool(regression.model.shapes) or not regression.model.likelihood.has_kink({})
    is_low_rank = settings.sampler == "nuts" and is_smooth and _acceptance(regression) == _ACCEPTANCE
    with quietly():
        result = pm.sample(
            model=model,
            nuts_sampler="pymc" if model.discrete_value_vars else "nutpie",  # PyMC then adds steps of its own.
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=settings.cores,
            random_seed=_seed(settings),
            target_accept=_acceptance(regression),
            progressbar=settings.progress,
            compute_convergence_checks=False,
            **({compat.NUTPIE_OPTIONS: dict(compat.LOW_RANK)} if is_low_rank else {}),
        )
    chains = _chains(regression, compat.to_tree(result))
    # pm.sample swallows Ctrl-C, and returns chains that are short, or padded with NaN.
    theta = chains.draws.theta
    if len(theta) < settings.chains * settings.draws or np.isnan(theta).any():
        raise KeyboardInterrupt
    return chains, time.perf_counter() - began


def _acceptance(regression: Regression) -> float:
    if regression.model.sparse:
        return _SPARSE_ACCEPTANCE
    return _FUNNEL_ACCEPTANCE if regression.model.multilevel or not regression.spectrum.full_rank else _ACCEPTANCE


def _seed(settings: Settings) -> int:
    """One that nutpie takes, however large the user's is."""
    return int(np.random.default_rng(settings.seed).integers(2**31))


def _chains(regression: Regression, tree: xr.DataTree) -> Chains:
    """The draws, with the statistics under ArviZ's names."""
    chains = inference_data.from_tree(regression, tree)
    stats = {_STATS.get(name, name): values for name, values in chains.stats.items()}
    return chains._replace(stats={name: values for name, values in stats.items() if name in _KEPT})
