"""All that bayestwin.models and bayestwin.scripts use of this package, beside its public names.

A test keeps them to it. It is no promise to users.
"""

from . import density
from .any_density.target import Target, Variable
from .any_density.twin import DensityTwin, Precision
from .arguments import (
    AUTO,
    CENSORED_AT,
    NEVER,
    NOISE_LEVEL,
    OFFSET,
    TIME,
    UNIT,
    Arguments,
    Coding,
    Defaults,
    Details,
    Grouping,
    Terms,
)
from .arrays import (
    BLOCK_CELLS,
    CACHED_CELLS,
    EPSILON,
    GOLDEN,
    Array,
    Scales,
    Seed,
    blocks,
    dense,
    generator,
    log_sum_exp,
    one_thread,
    side_by_side,
    spaced,
    sum_of_squares,
)
from .data.cells import Cells
from .data.partitions import in_memory, is_partitioned, merged_in_a_tree
from .data.rows import Rows
from .data.summary import Summary
from .defaults import DEFAULTS
from .engine.collapsed import Collapsed
from .engine.coordinates import Points
from .engine.guide import Guide
from .engine.sobol import Proposal as ScaleProposal
from .engine.space import Space
from .engine.trial import collapsed_trial
from .engine.whitening import Whitening
from .errors import listed, warn
from .existence import finite_moments
from .likelihoods.base import LIKELIHOODS, ScaleMixture
from .likelihoods.normal import Normal
from .likelihoods.outcome import ImpossibleTargetError, Outcome
from .likelihoods.structured import NOISE_COR
from .limits import require_resolvable
from .loo import leave_one_out
from .model import BASELINES, INTERCEPT, NOISE_SD, PRIOR_SCALE, WEIGHTS, Model
from .plan import Sampler, choose, may_have_two_modes
from .posterior.accuracy import Accuracy
from .posterior.components import Components, Twin
from .posterior.distributions.empirical import EmpiricalScale
from .posterior.distributions.frozen import Distribution, as_text, describe, interval_levels
from .posterior.joint import Posterior, Solution
from .posterior.loo import LeaveOneOut
from .posterior.particles import Particles
from .posterior.predictive import Prediction
from .posterior.response import OfDraws, law_of, simulated
from .posterior.sketch import fewest_rows as fewest_sketched_rows
from .preparation import Prepared
from .priors.base import PRIORS
from .priors.scales import EVIDENCE, SCALE_PRIORS, FlooredJeffreys, ScalePrior
from .priors.sparse import SparsePrior
from .regression import Draws, Functions, Regression, repeated
from .regressor import BayesianRegressor, unchanged_on_error
from .simulation import prior_draws
from .solvers import sparse_search
from .solvers.outcomes.twin import OutcomeTwin
from .solvers.reweighted.proposal import Proposal
from .solvers.reweighted.rowwise import Rowwise, fits_densely
from .solvers.reweighted.search import NOTABLE, Modes, search, squared_distances
from .state import State, ratios

# fmt: off
__all__ = [  # noqa: RUF022
    # What the user stated. The plain PyMC model uses these, and nothing else.
    "Arguments", "Defaults", "Terms", "Coding", "Grouping", "Rows", "EVIDENCE", "ScalePrior", "FlooredJeffreys",
    "PRIORS", "SCALE_PRIORS", "LIKELIHOODS", "Details", "OFFSET", "CENSORED_AT", "NEVER", "NOISE_LEVEL", "TIME", "UNIT",
    # The model and its data
    "DEFAULTS", "Model", "Summary", "Cells", "Regression", "Draws", "Functions", "repeated", "density",
    "INTERCEPT", "WEIGHTS", "BASELINES", "NOISE_SD", "PRIOR_SCALE", "SparsePrior", "ScaleMixture", "AUTO",
    # Estimators and their results
    "BayesianRegressor", "unchanged_on_error", "State", "Prepared", "Posterior", "Solution", "Components", "Twin",
    "Particles", "Distribution", "EmpiricalScale", "interval_levels", "describe", "Accuracy", "finite_moments",
    "as_text", "prior_draws", "LeaveOneOut", "leave_one_out",
    # The engine, for samplers and the check
    "choose", "Sampler", "Space", "Collapsed", "ScaleProposal", "Guide", "Whitening", "collapsed_trial",
    "may_have_two_modes", "sparse_search", "require_resolvable",
    # The same for noise that is not Gaussian
    "Rowwise", "Points", "fits_densely", "Proposal", "NOTABLE", "Modes", "search", "squared_distances",
    # The same for outcomes
    "Outcome", "OutcomeTwin", "ImpossibleTargetError", "NOISE_COR", "Prediction", "law_of", "simulated", "ratios",
    "OfDraws", "Normal",
    # The twin of any density
    "Target", "Variable", "DensityTwin", "Precision",
    # Arrays and messages
    "side_by_side", "is_partitioned", "merged_in_a_tree",
    "Array", "Scales", "Seed", "EPSILON", "blocks", "dense", "generator", "log_sum_exp", "one_thread", "sum_of_squares",
    "spaced", "listed", "warn", "in_memory", "BLOCK_CELLS", "CACHED_CELLS", "GOLDEN", "fewest_sketched_rows",
]
# fmt: on
