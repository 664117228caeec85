"""All that bayestwin.models and bayestwin.scripts use of this package, beside its public names.

A test keeps them to it. It is no promise to users.
"""

from . import density
from .arguments import AUTO, Arguments, Coding, Defaults, Grouping, Terms
from .arrays import EPSILON, Array, Scales, Seed, blocks, dense, generator, log_sum_exp, one_thread, sum_of_squares
from .data.cells import Cells
from .data.rows import Rows
from .data.summary import Summary
from .defaults import DEFAULTS
from .errors import listed, warn
from .existence import finite_moments
from .likelihoods.base import LIKELIHOODS, NOISE_DF
from .loo import leave_one_out
from .model import BASELINES, INTERCEPT, NOISE_SD, PRIOR_SCALE, WEIGHTS, Model
from .posterior.accuracy import Accuracy
from .posterior.distributions.empirical import EmpiricalScale
from .posterior.distributions.frozen import Distribution, interval_levels
from .posterior.effects import ParticlesWithEffects, WithEffects
from .posterior.joint import Solution
from .posterior.loo import LeaveOneOut
from .posterior.particles import ParticlePosterior
from .posterior.robust import RobustParticles, RobustWithEffects
from .priors.base import PRIORS
from .priors.scales import EVIDENCE, SCALE_PRIORS, FlooredJeffreys, ScalePrior
from .priors.sparse import SparsePrior
from .regression import Draws, Regression, repeated
from .regressor import BayesianRegressor, unchanged_on_error
from .simulation import prior_draws
from .solvers import Prepared
from .solvers.guide import Guide
from .solvers.laplace.approximate import may_have_two_modes
from .solvers.multilevel.collapsed import Collapsed
from .solvers.sparse import search as sparse_search
from .solvers.spectral.whitening import Whitening
from .solvers.student.dense import Dense, Points, fits_densely
from .solvers.student.proposal import Proposal
from .solvers.student.search import NOTABLE, Modes, search, squared_distances
from .state import State, describe

# fmt: off
__all__ = [  # noqa: RUF022
    # What the user stated. The plain PyMC model uses these, and nothing else.
    "Arguments", "Defaults", "Terms", "Coding", "Grouping", "Rows", "EVIDENCE", "ScalePrior", "FlooredJeffreys",
    "PRIORS", "SCALE_PRIORS", "LIKELIHOODS",
    # The model and its data
    "DEFAULTS", "Model", "Summary", "Cells", "Regression", "Draws", "repeated", "density",
    "INTERCEPT", "WEIGHTS", "BASELINES", "NOISE_SD", "PRIOR_SCALE", "SparsePrior", "AUTO",
    # Estimators and their results
    "BayesianRegressor", "unchanged_on_error", "State", "Solution", "ParticlePosterior", "Distribution",
    "interval_levels", "WithEffects", "ParticlesWithEffects", "prior_draws", "LeaveOneOut", "describe",
    "Accuracy", "Prepared", "EmpiricalScale", "finite_moments",
    "leave_one_out",
    # Help for samplers
    "Guide", "Collapsed", "Whitening", "may_have_two_modes", "sparse_search",
    # Student-t noise
    "NOISE_DF", "RobustParticles", "RobustWithEffects", "Dense", "Points", "fits_densely", "Proposal",
    "NOTABLE", "Modes", "search", "squared_distances",
    # Arrays and messages
    "Array", "Scales", "Seed", "EPSILON", "blocks", "dense", "generator", "log_sum_exp", "one_thread", "sum_of_squares",
    "listed", "warn",
]
# fmt: on
