"""NUTS: on the summarised model, compiled once per structure, or on the plain model."""

import logging
import time
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import xarray as xr

from ...analytic.interface import Regression
from .. import compat, inference_data
from ..inference_data import Chains
from ..progress import bar
from . import summarised
from .coordinates import Coordinates, require_resolvable
from .settings import Settings

_USUAL_ACCEPTANCE = 0.8
"""NUTS's usual target. It suits the summarised model, which is close to a standard normal."""
_UNSEEN_ACCEPTANCE = 0.95
"""Shorter steps, where some directions are left to the prior: the posterior then has its kinks, and a funnel."""
_PLAIN_ACCEPTANCE = 0.9
"""Nothing preconditions the plain model, so its steps are kept shorter than usual."""
_SPARSE_ACCEPTANCE = 0.99
"""A sparse prior makes a funnel for every weight."""

_MOST_COMPILED = 32
"""Enough for a search over priors and widths, and a bound on what a long-lived process holds."""
_compiled: dict[Hashable, Any] = {}
"""By ``summarised.structure``, oldest first."""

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


def compiled_model(coordinates: Coordinates) -> Any:
    """nutpie's form of the summarised model, with these data. Only a new structure is compiled."""
    key = summarised.structure(coordinates.regression)
    if key not in _compiled:
        if len(_compiled) >= _MOST_COMPILED:
            oldest = next(iter(_compiled))
            del _compiled[oldest]
        names = inference_data.variable_names(coordinates.regression)
        with quietly():
            _compiled[key] = nutpie.compile_pymc_model(summarised.build(coordinates), var_names=names)
    return _compiled[key].with_data(**summarised.data(coordinates))


def sample_summarised(coordinates: Coordinates, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took, compiling aside."""
    regression = coordinates.regression
    with bar("Compiling", None, settings.progress):
        compiled = compiled_model(coordinates)
    began = time.perf_counter()
    with quietly():
        # A blocking call would swallow Ctrl-C and return a partial trace.
        running = nutpie.sample(
            compiled,
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=settings.cores,
            seed=_seed(settings),
            target_accept=_USUAL_ACCEPTANCE if regression.spectrum.full_rank else _UNSEEN_ACCEPTANCE,
            save_warmup=False,
            progress_bar=settings.progress,
            blocking=False,
        )
        try:
            result = running.wait()
        except KeyboardInterrupt:
            running.cancel()
            raise
    return _chains(regression, compat.to_tree(result)), time.perf_counter() - began


def sample_textbook(regression: Regression, model: Any, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took, with compiling."""
    require_resolvable(regression)
    began = time.perf_counter()
    with quietly():
        result = pm.sample(
            model=model,
            nuts_sampler="pymc" if model.discrete_value_vars else "nutpie",  # PyMC then adds steps of its own.
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=settings.cores,
            random_seed=_seed(settings),
            target_accept=_plain_acceptance(regression),
            progressbar=settings.progress,
            compute_convergence_checks=False,
        )
    chains = _chains(regression, compat.to_tree(result))
    # pm.sample swallows Ctrl-C, and returns chains that are short, or padded with NaN.
    theta = chains.draws.theta
    if len(theta) < settings.chains * settings.draws or np.isnan(theta).any():
        raise KeyboardInterrupt
    return chains, time.perf_counter() - began


def _plain_acceptance(regression: Regression) -> float:
    if regression.model.sparse:
        return _SPARSE_ACCEPTANCE
    return _UNSEEN_ACCEPTANCE if regression.model.multilevel else _PLAIN_ACCEPTANCE


def _seed(settings: Settings) -> int:
    """One that nutpie takes, however large the user's is."""
    return int(np.random.default_rng(settings.seed).integers(2**31))


def _chains(regression: Regression, tree: xr.DataTree) -> Chains:
    """The draws, with the statistics under ArviZ's names."""
    chains = inference_data.from_tree(regression, tree)
    stats = {_STATS.get(name, name): values for name, values in chains.stats.items()}
    return chains._replace(stats={name: values for name, values in stats.items() if name in _KEPT})
