"""Bayesian regression without a sampler. This package never imports PyMC, ArviZ or Matplotlib."""

from .comparison import coverage_score, log_density_score, rank_by_evidence
from .discrete import conditional_from_joint, conditional_table, joint_from_conditional, joint_table, most_probable
from .errors import BayestwinWarning, ImproperPosteriorError, NoTwinError
from .estimator import AnalyticRegressor
from .likelihoods.base import Likelihood, ScaleMixture
from .likelihoods.counts import NegativeBinomial
from .likelihoods.student import StudentT
from .penalties import coefficient_path, gaussian_scale, laplace_scale, lasso_alpha, ridge_alpha
from .priors.base import WeightPrior
from .priors.flat import Flat
from .priors.gaussian import Gaussian
from .priors.horseshoe import Horseshoe
from .priors.laplace import Laplace
from .priors.scales import (
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    Jeffreys,
    LogNormal,
    Uniform,
)
from .priors.spike_and_slab import SpikeAndSlab

__all__ = [
    "AnalyticRegressor",
    "BayestwinWarning",
    "Exponential",
    "Flat",
    "Gamma",
    "Gaussian",
    "HalfCauchy",
    "HalfNormal",
    "HalfStudentT",
    "Horseshoe",
    "ImproperPosteriorError",
    "InverseGamma",
    "Jeffreys",
    "Laplace",
    "Likelihood",
    "LogNormal",
    "NegativeBinomial",
    "NoTwinError",
    "ScaleMixture",
    "SpikeAndSlab",
    "StudentT",
    "Uniform",
    "WeightPrior",
    "coefficient_path",
    "conditional_from_joint",
    "conditional_table",
    "coverage_score",
    "gaussian_scale",
    "joint_from_conditional",
    "joint_table",
    "laplace_scale",
    "lasso_alpha",
    "log_density_score",
    "most_probable",
    "rank_by_evidence",
    "ridge_alpha",
]
