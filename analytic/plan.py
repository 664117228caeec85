"""Which solver and which sampler a model gets. Beside its own files, only the table here names a family.

Every model has a general way, which needs nothing but its prior's and its likelihood's own methods:

    twin      engine/twin.py under Gaussian priors and noise; solvers/reweighted for any other noise; and
              solvers/outcomes for an outcome
    sampler   one sweep for whatever can redraw its latent variables, and NUTS on the plain PyMC model for the rest
    mode      reweighted ridge regression

An accelerator is a faster way, or a twin where there would be none.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from .engine.evidence import OwnDensity
from .engine.guide import Guide
from .engine.twin import Conjugates
from .likelihoods.base import ScaleMixture
from .model import PRIOR_SCALE, Model
from .posterior.components import Twin
from .regression import Regression
from .solvers.horseshoe import twin as horseshoe
from .solvers.laplace import approximate, corrected
from .solvers.map.joint import Peak
from .solvers.map.lasso import lasso
from .solvers.map.pruned import pruned_ridge
from .solvers.map.reweighted import reweighted_ridge
from .solvers.map.ridge import ridge
from .solvers.map.stepwise import best_subset
from .solvers.outcomes import twin as outcomes
from .solvers.reweighted import twin as reweighted
from .solvers.reweighted.rowwise import fits_densely
from .solvers.spike_and_slab import twin as spike_and_slab

Solver = Callable[[Regression], Twin]


class Accelerators(NamedTuple):
    """For one prior, under normal noise and on one block of weights, with no prior on the intercept."""

    peak: Peak = reweighted_ridge
    kernel: str | None = None
    """Its compiled Gibbs kernel: a module in models/samplers/gibbs."""
    twin: Solver | None = None
    limit: Callable[[Model], str | None] | None = None
    """Says which of that twin's limits a model is past, if any."""
    scale_density: OwnDensity | None = None
    """For ``"evidence"``."""
    guide: Callable[[Regression], Guide] = Guide
    may_have_two_modes: Callable[[Regression], bool] | None = None


ACCELERATORS = {
    "gaussian": Accelerators(ridge, "gaussian"),
    "laplace": Accelerators(
        lasso,
        "laplace",
        corrected.solve,
        scale_density=approximate.scale_density,
        guide=approximate.guide,
        may_have_two_modes=approximate.may_have_two_modes,
    ),
    "horseshoe": Accelerators(pruned_ridge, "horseshoe", horseshoe.solve, horseshoe.obstacle),
    "spike-and-slab": Accelerators(best_subset, "spike_and_slab", spike_and_slab.Summed, spike_and_slab.obstacle),
}


class Sampler(Enum):
    KERNEL = auto()
    """The prior's compiled kernel."""
    SCALES = auto()
    """The sweep, where nothing has latent variables: only the scales need a chain."""
    SWEEP = auto()
    JUMPS = auto()
    """Independence Metropolis from the twin's proposal, where that is good; and otherwise NUTS."""
    NUTS = auto()


class Plan(NamedTuple):
    accelerators: Accelerators
    sampler: Sampler
    twin: Solver | None
    obstacle: str
    """Where there is no twin: what follows "has no analytic twin"."""


def choose(model: Model) -> Plan:
    prior, likelihood = model.block.prior, model.likelihood
    own = ACCELERATORS.get(prior.name, Accelerators())
    if model.outcome:
        limit = outcomes.obstacle(model)
        return (
            Plan(own, Sampler.NUTS, None, f" {limit}") if limit else Plan(own, Sampler.JUMPS, outcomes.OutcomeTwin, "")
        )
    is_ordinary = likelihood.is_gaussian and not model.multilevel and model.intercept_prior is None

    compiled = {name for name, hyperprior in model.hyperpriors.items() if hyperprior.is_built_in}
    if prior.is_sparse:  # Only its kernel can free a weight from 0.
        prior_redraws = own.kernel is not None and PRIOR_SCALE not in model.hyperpriors.keys() - compiled
    else:
        prior_redraws = prior.can_redraw
    noise_redraws = likelihood.is_gaussian or (isinstance(likelihood, ScaleMixture) and fits_densely(model))
    # A kernel carries σ along with the prior's scale, so a bound that stops one of them would stop both.
    if own.kernel and is_ordinary and compiled == model.hyperpriors.keys() and not model.bounded:
        sampler = Sampler.KERNEL
    elif prior.is_gaussian and likelihood.is_gaussian:
        sampler = Sampler.SCALES
    else:
        sampler = Sampler.SWEEP if prior_redraws and noise_redraws else Sampler.NUTS

    if prior.is_gaussian and likelihood.is_gaussian:
        return Plan(own, sampler, Conjugates, "")
    if prior.is_gaussian and not model.multilevel:
        return Plan(own, sampler, reweighted.solve, "")
    if is_ordinary:
        limit = own.limit(model) if own.limit else None
        return Plan(own, sampler, None, f" {limit}") if limit else Plan(own, sampler, own.twin, "")
    beside = " beside group effects or smooths" if model.multilevel else ""
    if likelihood.is_gaussian and not model.multilevel:
        beside = " beside a prior on the intercept"
    return Plan(own, sampler, None, beside + ("" if likelihood.is_gaussian else f" under {likelihood.title} noise"))


def may_have_two_modes(regression: Regression) -> bool:
    """Of σ and the prior's scale."""
    test = choose(regression.model).accelerators.may_have_two_modes
    return test is not None and test(regression)
