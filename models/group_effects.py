"""Group effects and smooths. Their analytic form is in analytic/priors/groups.py.

    effects of a level ~ Normal(0, D·C·D),   D = diag(sds),   C ~ LKJ

By default that is the prior of the effects of the centred terms (../centring.py), and the formula's follow from those.
Effects and smooths are written as an sd times standard normal variables, since NUTS diverges on the other form.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic.interface import Array, Grouping
from .centring import CENTRED
from .inference_data import effect_names, label
from .priors.scales import free_scale, scale_variable
from .statement import Spread, Statement


def sd_variable(name: str, spread: Spread, noise_sd: Any, prefix: str = "") -> Any:
    if spread.relative:
        return pm.Deterministic(label(prefix + name), noise_sd * scale_variable(label(f"ratio|{name}"), spread.scale))
    return scale_variable(label(name), spread.scale)


def effects_variable(grouping: Grouping, statement: Statement, noise_sd: Any) -> Any:
    """Shape (levels, terms)."""
    name, dims = effect_names(grouping)
    root = pt.zeros((len(grouping.terms),) * 2, dtype="float64")
    for terms in grouping.sets:
        start = grouping.terms.index(terms[0])
        own = slice(start, start + len(terms))
        root = root[own, own].set(_covariance_root(grouping.only(terms), statement, noise_sd))
    standard = pm.Normal(f"standard|{name}", mu=0.0, sigma=1.0, dims=dims)
    return pm.Deterministic(name, standard @ root.T, dims=dims)


def _covariance_root(grouping: Grouping, statement: Statement, noise_sd: Any) -> Any:
    """For a single set of terms."""
    sds: dict[str, Any] = {}
    for names in _shared_runs(grouping, statement):
        sds |= _shared_sds(names, len(grouping.terms), statement, noise_sd)
    for name in grouping.sd_names:
        if name not in sds:
            sds[name] = sd_variable(name, statement.spreads[name], noise_sd, _prefix(name, statement))
    root = pt.stack([sds[name] for name in grouping.sd_names])[:, None]
    if len(grouping.terms) > 1:
        root = root * _correlation_root(grouping, grouping.terms, statement)
    if (matrix := _centring_matrix(grouping, statement)) is None:
        return root

    root = pt.dot(matrix, root)
    lengths = pt.sqrt(pt.sum(root**2, axis=1))
    scales = {name: lengths[k] for k, name in enumerate(grouping.sd_names)}
    scales |= {name: pt.sum(root[i] * root[j]) / (lengths[i] * lengths[j]) for name, (i, j) in grouping.pairs.items()}
    for name in grouping.recoded_names:
        if name not in statement.constants:
            pm.Deterministic(label(name), scales[name])
    return root


def _prefix(name: str, statement: Statement) -> str:
    return CENTRED if name in statement.recoded else ""


def _centring_matrix(grouping: Grouping, statement: Statement) -> Array | None:
    return next((own.matrix for own in statement.centrings if own.grouping == grouping), None)


def _shared_runs(grouping: Grouping, statement: Statement) -> list[list[str]]:
    """The names of the learned sds of each category's orthonormal contrasts, in a single set of terms."""
    sd_names = dict(zip(grouping.terms, grouping.sd_names, strict=True))
    runs = [[sd_names[term] for term in run] for run in grouping.contrasts if len(run) > 1]
    return [names for names in runs if names[0] in statement.recoded and names[0] not in statement.constants]


def _shared_sds(names: list[str], size: int, statement: Statement, noise_sd: Any) -> dict[str, Any]:
    """Their mean square has one prior, and is divided among them in Dirichlet shares, by stick-breaking.

    With this concentration, the LKJ prior on ``size`` terms makes their covariance a multiple of a Wishart matrix,
    which treats the category's levels alike.
    """
    concentration = statement.lkj_shape + (size - 1) / 2
    ratio = scale_variable(label(f"ratio|{names[0]}"), statement.spreads[names[0]].scale)
    left = len(names) * (noise_sd * ratio) ** 2
    variances = []
    for k, name in enumerate(names[:-1]):
        shapes = pt.constant(concentration * np.array([1, len(names) - 1 - k]), dtype="float64")
        share = pm.Beta(label(f"share|{name}"), alpha=shapes[0], beta=shapes[1])
        variances.append(left * share)
        left = left * (1 - share)
    pairs = zip(names, [*variances, left], strict=True)
    return {name: pm.Deterministic(label(CENTRED + name), pt.sqrt(variance)) for name, variance in pairs}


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
        pm.Deterministic(label(_prefix(name, statement) + name), pt.sum(root[i] * root[j]))
    return root


def _matrices(correlations: list[Array], size: int) -> Array:
    matrices = np.tile(np.eye(size), (len(correlations[0]), 1, 1))
    for values, (i, j) in zip(correlations, combinations(range(size), 2), strict=True):
        matrices[:, i, j] = matrices[:, j, i] = values
    return matrices


# The way back, from the variables of idata_ to these, for the check. The scales are those of the centred terms.


def free_scales(statement: Statement, values: Mapping[str, Array]) -> tuple[dict[str, Array], Array]:
    """The free variables behind the sds and correlations, and the log determinant of the map to them."""
    free = {}
    log_jacobian = np.zeros(len(values["noise_sd"]))
    for name, spread in statement.spreads.items():
        if spread.relative:
            free[label(f"ratio|{name}_log__")] = np.log(values[name] / values["noise_sd"])
            log_jacobian -= np.log(values["noise_sd"])
        else:
            free |= free_scale(label(name), spread.scale, values[name])
    for grouping in statement.groupings:
        for terms in grouping.sets:
            for run in _shared_runs(grouping.only(terms), statement):
                ratios = np.column_stack([values[name] / values["noise_sd"] for name in run])
                root_mean_square = np.sqrt(np.mean(ratios**2, axis=1))
                free[label(f"ratio|{run[0]}_log__")] = np.log(root_mean_square)
                log_jacobian += np.log(root_mean_square) - np.log(ratios).sum(axis=1)
                for k, name in enumerate(run[:-1]):
                    odds = ratios[:, k] ** 2 / np.sum(ratios[:, k + 1 :] ** 2, axis=1)
                    free[label(f"share|{name}_logodds__")] = np.log(odds)
                    log_jacobian += np.log(2 * odds / (1 + odds) ** 2)
            names = grouping.correlation_names(terms)
            if not names or names[0] in statement.correlations:
                continue
            root = np.linalg.cholesky(_matrices([values[name] for name in names], len(terms)))
            for name, (i, j) in zip(names, combinations(range(len(terms)), 2), strict=True):
                partial = root[:, j, i] / np.linalg.norm(root[:, j, i:], axis=1)
                free[label(f"beta|{name}_logodds__")] = 2 * np.arctanh(partial)
                log_jacobian -= np.log(2) + (len(terms) - 2 - i) / 2 * np.log1p(-(partial**2))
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
        centred = values[name].copy()
        for terms in grouping.sets:
            if (matrix := _centring_matrix(grouping.only(terms), statement)) is not None:
                own = [grouping.terms.index(term) for term in terms]
                centred[:, :, own] = np.linalg.solve(matrix, centred[:, :, own].mT).mT
        free[f"standard|{name}"] = np.linalg.solve(root, (centred / sds[:, None]).mT).mT
        log_jacobian -= len(grouping.levels) * np.log(sds * root.diagonal(axis1=1, axis2=2)).sum(axis=1)
    for name, smooth in statement.smooths.items():
        sd = values[f"sd({name})"]
        free[label(f"standard|{name}")] = values["weights"][:, smooth.columns] / (smooth.factor * sd[:, None])
        log_jacobian -= len(smooth.columns) * np.log(smooth.factor * sd)
    return free, log_jacobian
