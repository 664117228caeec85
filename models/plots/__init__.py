"""Plots. Each returns its Matplotlib figure, and leaves none open in pyplot."""

from .check import plot_check
from .effects import plot_effect
from .groups import plot_groups
from .parameters import plot_forest, plot_marginals, plot_prior_posterior
from .predictive import plot_predictive
from .sampler import plot_energy, plot_ppc, plot_rank, plot_trace

__all__ = [
    "plot_check",
    "plot_effect",
    "plot_energy",
    "plot_forest",
    "plot_groups",
    "plot_marginals",
    "plot_ppc",
    "plot_predictive",
    "plot_prior_posterior",
    "plot_rank",
    "plot_trace",
]
