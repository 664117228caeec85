"""The model as a textbook writes it, row by row. Everything faster is checked against this."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic.arrays import Array
from ..analytic.problem import Draws, Problem
from ..analytic.resolved import ResolvedPrior
from .priors import WEIGHTS, scale_variable


def build(prior: ResolvedPrior, X: Array, y: Array, counts: Array | None = None) -> Any:
    """y ~ Normal(intercept + X·weights, noise_sd), as a ``pm.Model``."""
    with pm.Model(coords={"feature": prior.features}) as model:
        scales = {name: pt.constant(value, dtype="float64") for name, value in prior.fixed.items()}
        scales |= {name: scale_variable(name, hyperprior) for name, hyperprior in prior.hyperpriors.items()}
        weights = _weights(prior, prior.absolute_scale(**scales))
        intercept = pm.Flat("intercept") if prior.intercept else 0.0

        line = intercept + pt.dot(pm.Data("X", np.asarray(X, dtype=float)), weights)
        if counts is None:
            pm.Normal("y", mu=line, sigma=scales["noise_sd"], observed=y)
        else:  # A row with a count of 3 adds its log density three times.
            pm.Potential("y", counts * pm.logp(pm.Normal.dist(mu=line, sigma=scales["noise_sd"]), y))
    return model


def _weights(prior: ResolvedPrior, scale: Any) -> Any:
    if prior.flat:
        return pm.Flat("weights", dims="feature")
    if prior.penalised.all():
        return _penalised("weights", prior, scale, dims="feature")
    flat = pm.Flat("unpenalized", shape=int((~prior.penalised).sum()))
    stacked = pt.concatenate([flat, _penalised("penalized", prior, scale)])
    return pm.Deterministic("weights", stacked[places(prior.penalised)], dims="feature")


def _penalised(name: str, prior: ResolvedPrior, scale: Any, **options: Any) -> Any:
    if prior.unit.ndim == 2:
        return pm.MvNormal(name, mu=prior.mean, chol=scale * prior.unit, **options)
    return WEIGHTS[prior.family](name, prior.mean, scale * prior.unit, **options)


def places(penalised: Array) -> Array:
    """Where each coefficient is found, once the flat ones are stacked before the penalised ones."""
    return np.argsort(np.argsort(penalised, kind="stable"))


def points(problem: Problem, draws: Draws) -> dict[str, Array]:
    """The values of the model's free variables at these draws, one draw per row. PyMC works on log scales."""
    coefficients, penalised = problem.coefficients(draws.theta), problem.prior.penalised
    weights = problem.weights(coefficients)
    values = {f"{name}_log__": np.log(draws.scales[name]) for name in problem.prior.hyperpriors}
    if penalised.all() or not penalised.any():
        values["weights"] = weights
    else:
        values |= {"unpenalized": weights[:, ~penalised], "penalized": weights[:, penalised]}
    return values | ({"intercept": coefficients[:, 0]} if problem.prior.intercept else {})
