"""Group effects and smooths. Their analytic form is in analytic/priors/groups.py.

    effects of a level ~ Normal(0, D·C·D),   D = diag(sds),   C ~ LKJ

Both are written as an sd times standard normal variables, since NUTS diverges on the other, centred form.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...analytic.interface import Array, Grouping
from ..inference_data import effect_names, label
from ..statement import Spread, Statement
from .scales import scale_variable


def sd_variable(name: str, spread: Spread, noise_sd: Any) -> Any:
    if spread.relative:
        return pm.Deterministic(label(name), noise_sd * scale_variable(label(f"ratio|{name}"), spread.scale))
    return scale_variable(label(name), spread.scale)


def effects_variable(grouping: Grouping, statement: Statement, noise_sd: Any) -> Any:
    """Shape (levels, terms)."""
    name, dims = effect_names(grouping)
    sds = pt.stack([sd_variable(sd, statement.spreads[sd], noise_sd) for sd in grouping.sd_names])
    root = pt.eye(len(grouping.terms), dtype="float64")
    for terms in grouping.sets:
        start = grouping.terms.index(terms[0])
        own = slice(start, start + len(terms))
        if len(terms) > 1:
            root = root[own, own].set(_correlation_root(grouping, terms, statement))
    standard = pm.Normal(f"standard|{name}", mu=0.0, sigma=1.0, dims=dims)
    return pm.Deterministic(name, standard @ (sds[:, None] * root).T, dims=dims)


def _correlation_root(grouping: Grouping, terms: tuple[str, ...], statement: Statement) -> Any:
    """The Cholesky factor of an LKJ matrix, built from its partial correlations, which are Beta variables."""
    size = len(terms)
    names = grouping.correlation_names(terms)
    if names[0] in statement.correlations:
        return np.linalg.cholesky(_matrices([np.array([statement.correlations[name]]) for name in names], size)[0])
    root = pt.zeros((size, size), dtype="float64")
    unexplained = [pt.constant(1.0, dtype="float64")] * size
    for name, (i, j) in zip(names, combinations(range(size), 2), strict=True):
        shape = pt.constant(statement.lkj_shape + (size - 2 - i) / 2, dtype="float64")
        partial = 2 * pm.Beta(label(f"beta|{name}"), alpha=shape, beta=shape) - 1
        root = root[j, i].set(partial * pt.sqrt(unexplained[j]))
        unexplained[j] = unexplained[j] * (1 - partial**2)
    root = root + pt.diag(pt.sqrt(pt.stack(unexplained)))
    for name, (i, j) in zip(names, combinations(range(size), 2), strict=True):
        pm.Deterministic(label(name), pt.sum(root[i] * root[j]))
    return root


def _matrices(correlations: list[Array], size: int) -> Array:
    matrices = np.tile(np.eye(size), (len(correlations[0]), 1, 1))
    for values, (i, j) in zip(correlations, combinations(range(size), 2), strict=True):
        matrices[:, i, j] = matrices[:, j, i] = values
    return matrices


# The way back, from the variables of idata_ to these, for the check


def free_scales(statement: Statement, values: Mapping[str, Array]) -> tuple[dict[str, Array], Array]:
    """The free variables behind the sds and correlations, and the log determinant of the map to them."""
    free = {}
    log_jacobian = np.zeros(len(values["noise_sd"]))
    for name, spread in statement.spreads.items():
        if spread.relative:
            free[label(f"ratio|{name}_log__")] = np.log(values[name] / values["noise_sd"])
            log_jacobian -= np.log(values["noise_sd"])
        else:
            free[label(f"{name}_log__")] = np.log(values[name])
    for grouping in statement.groupings:
        for terms in grouping.sets:
            names = grouping.correlation_names(terms)
            if not names or names[0] in statement.correlations:
                continue
            root = np.linalg.cholesky(_matrices([values[name] for name in names], len(terms)))
            for name, (i, j) in zip(names, combinations(range(len(terms)), 2), strict=True):
                partial = root[:, j, i] / np.linalg.norm(root[:, j, i:], axis=1)
                free[label(f"beta|{name}_logodds__")] = 2 * np.arctanh(partial)
                log_jacobian -= (len(terms) - 2 - i) / 2 * np.log1p(-(partial**2))
    return free, log_jacobian


def free_effects(statement: Statement, values: Mapping[str, Array]) -> tuple[dict[str, Array], Array]:
    """The standard normal variables behind the effects and the smooths, and the same determinant."""
    free = {}
    log_jacobian = np.zeros(len(values["noise_sd"]))
    for grouping in statement.groupings:
        name, _ = effect_names(grouping)
        matrices = np.tile(np.eye(len(grouping.terms)), (len(log_jacobian), 1, 1))
        for correlation, (i, j) in grouping.pairs.items():
            matrices[:, i, j] = matrices[:, j, i] = values[correlation]
        sds = np.column_stack([values[sd] for sd in grouping.sd_names])
        root = np.linalg.cholesky(matrices)
        free[f"standard|{name}"] = np.linalg.solve(root, (values[name] / sds[:, None]).mT).mT
        log_jacobian -= len(grouping.levels) * np.log(sds * root.diagonal(axis1=1, axis2=2)).sum(axis=1)
    for name, smooth in statement.smooths.items():
        sd = values[f"sd({name})"]
        free[label(f"standard|{name}")] = values["weights"][:, smooth.columns] / (smooth.factor * sd[:, None])
        log_jacobian -= len(smooth.columns) * np.log(sd)
    return free, log_jacobian
