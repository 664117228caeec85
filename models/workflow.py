"""The groups that ArviZ's workflow needs. They hold draws × rows numbers, so they are made on request."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ..analytic import density
from ..analytic.arrays import Array
from ..analytic.distributions.mixture import standard_logpdf
from ..analytic.errors import listed
from ..analytic.inputs import Rows
from ..analytic.problem import Draws, Problem
from ..analytic.resolved import INTERCEPT
from . import trace

if TYPE_CHECKING:
    from .sampled import Sampled

GROUPS = ("posterior_predictive", "log_likelihood", "log_prior", "prior", "prior_predictive")
_PER_ROW = {"posterior_predictive", "log_likelihood", "prior_predictive"}
_MOST_CELLS = 250_000_000


def pointwise_log_likelihood(problem: Problem, draws: Draws, X: Array, y: Array) -> Array:
    """Shape (draws, rows)."""
    noise = draws.noise_sd[:, None]
    return np.asarray(standard_logpdf((y - draws.theta @ problem.rows(X).T) / noise, np.inf) - np.log(noise))


def prior_draws(problem: Problem, posterior: Draws, rng: np.random.Generator) -> Draws:
    """Draws of everything that has a proper prior. An improper prior has none, so its posterior draws stand in."""
    prior, count = problem.prior, len(posterior.theta)
    scales = posterior.scales | {name: p.rvs(count, rng) for name, p in prior.hyperpriors.items() if p.proper}
    u = prior.absolute_scale(**scales)[:, None] * prior.family.standard_draws((count, len(prior.mean)), rng)
    theta = posterior.theta.copy()
    theta[:, problem.penalised] = prior.mean + prior.from_units(u)
    return Draws(theta, **scales)


def log_priors(problem: Problem, draws: Draws) -> dict[str, Array]:
    """The log prior density of each variable. A flat one has density 1."""
    terms = np.zeros(draws.theta.shape)
    terms[:, problem.penalised] = density.log_weight_priors(problem, draws)
    values = {trace.WEIGHTS: problem.weights(terms), INTERCEPT: terms[:, 0]} | density.log_hyperpriors(problem, draws)
    return {name: values[name] for name in trace.variable_names(problem)}


def extended(fitted: "Sampled", rows: Rows, groups: Sequence[str]) -> xr.DataTree:
    groups = [groups] if isinstance(groups, str) else list(groups)
    if unknown := set(groups) - set(GROUPS):
        raise ValueError(f"There is no group {listed(sorted(unknown))}. Choose among {listed(GROUPS)}.")
    problem, (draws, chains, _) = fitted.problem, fitted.chains
    counts = np.ones(len(rows.y)) if rows.counts is None else rows.counts
    copies = np.ceil(counts)  # ArviZ knows no weights. A count of 2.4 becomes three rows that share it.
    if copies.sum() * (len(draws.theta) if _PER_ROW.intersection(groups) else problem.size) > _MOST_CELLS:
        raise ValueError(
            f"{copies.sum():,.0f} rows × {len(draws.theta):,} draws is over the limit of {_MOST_CELLS:,} numbers "
            f"per group. Pass a sample of at most {_MOST_CELLS // len(draws.theta):,} rows."
        )
    index = np.repeat(np.arange(len(counts)), copies.astype(int))
    X, y, row = rows.X[index], rows.y[index], np.arange(len(index))
    predictive_rng, prior_rng = np.random.default_rng([fitted.settings.seed, 1]).spawn(2)
    prior, predictive = prior_draws(problem, draws, prior_rng), fitted.posterior.predictive(X)

    improper = [INTERCEPT] * problem.prior.intercept + [trace.WEIGHTS] * problem.prior.flat
    improper += [name for name, hyperprior in problem.prior.hyperpriors.items() if not hyperprior.proper]
    borrowed = {
        "taken_from_posterior": ", ".join(
            improper + ["unpenalized weights"] * (0 < len(problem.prior.mean) < problem.data.width)
        )
    }
    features = np.array(problem.prior.features, dtype=object)
    makers = {
        "posterior_predictive": lambda: trace.dataset({"y": predictive.given(draws, predictive_rng)}, chains, row=row),
        "log_likelihood": lambda: trace.dataset(
            {"y": counts[index] / copies[index] * pointwise_log_likelihood(problem, draws, X, y)}, chains, row=row
        ),
        "log_prior": lambda: trace.dataset(log_priors(problem, draws), chains, feature=features),
        "prior": lambda: trace.parameters(problem, prior, 1).drop_vars(improper).assign_attrs(borrowed),
        "prior_predictive": lambda: trace.dataset({"y": predictive.given(prior, prior_rng)}, 1, row=row).assign_attrs(
            borrowed
        ),
    }
    datasets = {str(name): node.to_dataset().copy(deep=True) for name, node in fitted.tree.children.items()}
    datasets["observed_data"] = xr.Dataset({"y": ("row", y)}, {"row": row})
    datasets["constant_data"] = xr.Dataset({"X": (("row", trace.FEATURE), X)}, {"row": row, trace.FEATURE: features})
    return xr.DataTree.from_dict(datasets | {name: makers[name]() for name in groups})
