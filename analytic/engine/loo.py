"""Leave-one-out predictives under a Gaussian or flat prior and normal noise, without refitting.

At given scales, removing a row turns its residual e and leverage h into a predictive error e / (1 − h), with the
variance σ² / (1 − h). Dividing each node's mass by that density gives the scales' posterior without the row:

    1 / p(yᵢ | the rest) = Σ mass / p(yᵢ | the rest, scales).

A row that moves the scales beyond the nodes gets a grid of its own. With groups that would cost as much as a fit, so
there it gets a low efficiency, and analytic/loo.py decides whether to refit it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array, blocks, log_sum_exp, one_thread
from ..data.rows import Rows
from ..posterior.distributions.mixture import standard_cdf, standard_logpdf
from ..posterior.joint import Posterior
from ..posterior.loo import LeaveOneOut, are_unpredictable
from . import grid, modes
from .collapsed import SEARCH_MARGIN, Collapsed
from .conditional import Given
from .conditioning import condition
from .grid import THOROUGH, Grid
from .nodes import Nodes
from .twin import Conjugates

_LEAST_SQUARES_LEFT = 1e-15
"""The share of a sum of squares that is left, by rounding alone, when a row that made up all of it is removed."""
_NODES = 2048
_NODES_WHERE_DEAR = 16
_DEAR = 2e7
"""The ``work`` of an elimination from which every row's moments at a node take a good part of a second."""

# A grid does not suit a row if the posterior without it has too much mass on the grid's fringe, is too narrow for its
# spacing, or has moved most of its mass.
_FRINGE_DEPTH = THOROUGH.depth - 5
_MOST_ON_FRINGE = 1e-6
_MOST_HALVING_ERROR = 1e-3
_MOST_MOVED = 0.5


class _Predictive(NamedTuple):
    """Of each row without itself, at each node: shape (rows, nodes)."""

    log_density: Array
    pit: Array
    error: Array


def leave_one_out(twin: Conjugates, rows: Rows) -> LeaveOneOut:
    """A row of count 0 gets its ordinary predictive. A row that alone determines a flat coefficient gets −inf."""
    regression = twin.regression
    log_density = np.full(len(rows.y), -np.inf)
    pit, error = np.full((2, len(rows.y)), np.nan)
    efficiency = np.ones(len(rows.y))

    absent = rows.each_count == 0
    if absent.any():
        own = rows.take(absent)
        predictive = Posterior(twin).predictive(own.X).with_precision(own.each_precision)
        log_density[absent], pit[absent] = predictive.logpdf(own.y), predictive.cdf(own.y)
        error[absent] = own.y - predictive.mean()

    is_proper_without = ~absent & ~are_unpredictable(regression, rows, np.ones(len(rows.y))) & (twin.df > 1)
    present = np.flatnonzero(is_proper_without)
    nodes = _few(twin)
    for part in blocks(len(present), max(len(nodes.mass), regression.width)):
        index = present[part]
        with one_thread():
            at_nodes = _predictive(twin.collapsed, nodes.given, nodes.noise, rows.take(index))
        log_mass = np.log(nodes.mass) - at_nodes.log_density
        log_density[index] = -log_sum_exp(log_mass)
        mass = np.exp(log_mass + log_density[index, None])
        pit[index], error[index] = np.vecdot(mass, at_nodes.pit), np.vecdot(mass, at_nodes.error)
        if regression.model.multilevel:
            efficiency[index] = 1 / (mass**2 / nodes.mass).sum(axis=1)
        elif isinstance(twin.rule, Grid):
            for row in index[_strains(twin.rule, mass)]:
                log_density[row], pit[row], error[row] = _on_its_own_grid(twin, rows.take(np.array([row])))
    method = "exact given the scales" if regression.model.multilevel else "exact"
    return LeaveOneOut(log_density, pit, error, rows.each_count, method, efficiency)


def _few(twin: Conjugates) -> Nodes:
    """A systematic sample of the nodes, where they are many and each needs a factorisation."""
    nodes, regression = twin.nodes, twin.regression
    if not regression.model.multilevel:
        return nodes
    most = _NODES_WHERE_DEAR if regression.levels.work > _DEAR else _NODES
    if len(nodes.mass) <= most:
        return nodes
    # Leaving a row out moves the scales toward their tails, so those get more than their share.
    chance = np.sqrt(nodes.mass) if most == _NODES else nodes.mass
    picks = np.searchsorted(np.cumsum(chance), (np.arange(most) + 0.5) / most * chance.sum())
    chosen, copies = np.unique(picks, return_counts=True)
    return nodes.take(chosen, copies * nodes.mass[chosen] / chance[chosen])


def _predictive(collapsed: Collapsed, given: Given, noise: Array, rows: Rows) -> _Predictive:
    residual, slack = condition(collapsed.regression, given).residuals(rows)
    df = collapsed.noise.df
    variance = noise**2
    if math.isfinite(df):  # The row also takes its own share out of the squares that estimate σ².
        squares = df * variance
        variance = np.maximum(squares - residual**2 / slack, _LEAST_SQUARES_LEFT * squares) / (df - 1)
    root_precision = np.sqrt(rows.each_precision)[:, None]
    error = residual / slack / root_precision
    scale = np.sqrt(variance / slack) / root_precision
    z = error / scale
    return _Predictive(standard_logpdf(z, df - 1) - np.log(scale), standard_cdf(z, df - 1), error)


def _strains(shared: Grid, mass: Array) -> Array:
    """Which rows of reweighted masses the grid does not suit."""
    on_fringe = mass @ (shared.mass < shared.mass.max() * math.exp(-_FRINGE_DEPTH))
    halving_error = shared.halving_errors(mass).sum(axis=1)
    moved = np.abs(mass - shared.mass).sum(axis=1) / 2
    return np.asarray((on_fringe > _MOST_ON_FRINGE) | (halving_error > _MOST_HALVING_ERROR) | (moved > _MOST_MOVED))


def _on_its_own_grid(twin: Conjugates, row: Rows) -> tuple[float, float, float]:
    """One row's log density, which is log p(y) − log p(the rest), its pit and its error."""
    collapsed, space = twin.collapsed, twin.collapsed.space

    def at(points: Array) -> tuple[Array, _Predictive]:
        log_density, noise, _ = collapsed.evaluate(points)
        return log_density, _predictive(collapsed, collapsed.given(points), noise, row)

    def without_the_row(points: Array) -> Array:
        log_density, predictive = at(points)
        return np.asarray(log_density - predictive.log_density[0])

    peaks = modes.search(without_the_row, space.box(SEARCH_MARGIN), space.typical)
    own = grid.integrate(lambda points: without_the_row(points)[:, None], peaks, THOROUGH)
    _, pit, error = at(own.points)[1]
    return twin.rule.log_total - own.log_total, float(pit[0] @ own.mass), float(error[0] @ own.mass)
