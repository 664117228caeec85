"""A few of a rule's nodes, with new masses, that give the same answers as all of them.

A quantile of a mixture costs a pass over its nodes for each step of the search, and a rule can have 100,000. But every
linear function's posterior depends on the scales in much the same few ways. So:

    1. Take some linear functions as probes (probing.py), and find their moments at every node.
    2. List the integrals that should be kept: each probe's mean, its variance, and its cdf at a few points.
    3. Keep them with few nodes. By Carathéodory's theorem k integrals need only k, which non-negative least squares
       finds.
    4. Judge the result, also by probes and points that had no part in it. If it errs too much, keep every node.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ..arrays import CACHED_CELLS, GOLDEN, Array, blocks, one_thread
from ..regression import Functions, Regression
from . import probing
from .conditioning import condition
from .nodes import Nodes


class _Tolerance(NamedTuple):
    moment: float
    """In sds. It is well below the rule's own error."""
    cdf: float
    candidates: int
    """The nodes among which a few are chosen."""
    margin: float
    """The choice aims this many times inside the tolerance, since what had no part in it fares worse."""


_FOR_A_GRID = _Tolerance(moment=3e-6, cdf=2e-3, candidates=1200, margin=100.0)
_FOR_SOBOL_POINTS = _Tolerance(moment=1e-3, cdf=5e-3, candidates=600, margin=15.0)
_USUAL_ERROR = 5e-3
"""Of Sobol points. Where theirs is greater, the tolerances for the moments and for the summary grow with it."""
_FOR_THE_SUMMARY = 10.0
"""The coefficients' cdfs are smoother than the effects', and are held this many times closer."""

_LEAST_MASS = 1e-13
"""Beside the heaviest node's. Lighter ones carry no probability, and are there for the tails of the moments."""
_FEW = 64
"""A rule with no more nodes than this is left as it is."""
_CHEAP = 2_000_000
"""Up to this many nodes × effects, summing over them all is faster than choosing a few."""
_PROBES = (64, 160)
_WORTH_A_SECOND_TRY = 2500
"""The second number is tried if the first fails, and the nodes are more than these."""
_MOST_STEPS = 6000

_POINTS_PER_CDF = 6
_POINTS_IN_ALL = 640
"""Where no probe is held out, they share this many. An effect's cdf changes its shape greatly as its sd nears 0."""
_REACH = 2.5
"""Of those points from a probe's mean, in its typical spreads."""
_LOGISTIC = 0.85
"""With this slope the logistic cdf has nearly the shape of the Gaussian one, and is several times faster."""
_OWN_SPREAD = 5.0
"""An effect's sd at given scales, over how far one sd of a scale moves it. Tabulated scales are known to 7%."""


class _AtNodes(NamedTuple):
    """The probes' moments: shape (nodes, probes)."""

    mean: Array
    variance: Array
    held_out: Array
    """A mask of the probes."""


class _Integrands:
    """For each probe, in its own sds: its mean, half its mean square, and its cdf at some points."""

    def __init__(self, mass: Array, at_nodes: _AtNodes) -> None:
        mean, variance, held_out = at_nodes
        deviation = mean - mass @ mean
        sd = np.sqrt(mass @ (deviation**2 + variance))
        self._centre = deviation / sd
        self._variance = variance / sd**2

        count = _POINTS_PER_CDF if held_out.any() else max(_POINTS_PER_CDF, _POINTS_IN_ALL // len(sd))
        shifts = np.arange(len(sd)) * GOLDEN % 1
        typical_spread = np.exp(mass @ np.log(self._centre**2 + self._variance) / 2)
        self._points = _REACH * typical_spread * (2 * (np.arange(count)[:, None] + shifts) / count - 1)

        # These two are masks of the integrals. Every second point of a cdf is held out.
        self.is_cdf = np.repeat(np.arange(2 + count) >= 2, len(sd))
        self.is_fitted = np.outer(np.append([True, True], np.arange(count) % 2 == 0), ~held_out).ravel()
        parts = blocks(len(mass), len(self.is_cdf), CACHED_CELLS)
        self.integrals = np.sum([mass[part] @ self.at(part) for part in parts], axis=0)

    def at(self, nodes: Array | slice) -> Array:
        """Shape (nodes, integrals)."""
        centre, variance = self._centre[nodes], self._variance[nodes]
        scores = (self._points - centre[:, None]) * (_LOGISTIC / np.sqrt(variance))[:, None]
        cdf = (1 + np.tanh(scores, dtype=np.float32)) / 2  # Single precision is ample, and several times faster.
        return np.hstack([centre, (centre**2 + variance) / 2, cdf.reshape(len(cdf), -1)])


class Thinning:
    """Coefficients, group effects and predictions each get nodes of their own, when they are first asked for."""

    def __init__(self, regression: Regression, nodes: Nodes, error: float, is_grid: bool) -> None:
        """``error`` is that of the nodes themselves, in sds."""
        self._regression = regression
        self._nodes = nodes
        self._looseness = 1.0 if is_grid else float(np.clip(error / _USUAL_ERROR, 1.0, _FOR_THE_SUMMARY))
        tolerance = _FOR_A_GRID if is_grid else _FOR_SOBOL_POINTS
        self._tolerance = tolerance._replace(moment=self._looseness * tolerance.moment)
        self._is_tabulated = regression.model.multilevel and regression.levels.table is not None

    def nodes_for(self, functions: Functions) -> Nodes:
        if not functions.members or self._is_tabulated:
            return self.for_coefficients
        return self._for_lines if functions.rows.any() else self._for_effects

    @cached_property
    def for_coefficients(self) -> Nodes:
        if not self._regression.model.multilevel:  # The spectral form's nodes cost too little to be worth choosing.
            mass = self._nodes.mass
            heavy = np.flatnonzero(mass > _LEAST_MASS * mass.max())
            return self._nodes.take(heavy, mass[heavy])
        cdf = self._tolerance.cdf * self._looseness / _FOR_THE_SUMMARY
        return self._thinned(probing.coefficients, self._tolerance._replace(cdf=cdf))

    @property
    def for_mean_effects(self) -> Nodes:
        if self._is_tabulated:
            return self.for_coefficients
        is_cheap = len(self._nodes.mass) * self._regression.model.effect_count <= _CHEAP
        return self._nodes if is_cheap else self._for_effects

    @cached_property
    def _for_effects(self) -> Nodes:
        return self._thinned(probing.effects, self._tolerance)

    @cached_property
    def _for_lines(self) -> Nodes:
        return self._thinned(probing.lines, self._tolerance)

    def _thinned(self, probes: Callable[[Regression, int], probing.Probes], tolerance: _Tolerance) -> Nodes:
        mass = self._nodes.mass
        for count in _PROBES if len(mass) > _FEW else ():
            with one_thread():
                at_nodes = self._at_the_nodes(probes(self._regression, count))
                integrands = _Integrands(mass, at_nodes)
                chosen, shares = _choose(mass, integrands, tolerance)
            errors = np.abs(shares @ integrands.at(chosen) - integrands.integrals)
            cdf_error = float(errors[integrands.is_cdf].max())
            if errors[~integrands.is_cdf].max() <= tolerance.moment and cdf_error <= tolerance.cdf:
                return self._nodes.take(chosen, shares, cdf_error)
            if len(mass) < _WORTH_A_SECOND_TRY or not at_nodes.held_out.any():  # Or there are no more probes to take.
                break
        return self._nodes

    def _at_the_nodes(self, probes: probing.Probes) -> _AtNodes:
        mean, variance = condition(self._regression, self._nodes.given).moments(probes.functions)
        at_nodes = _AtNodes(mean, (variance + probes.noise) * self._nodes.noise[:, None] ** 2, probes.held_out)
        return self._with_the_scales(at_nodes) if self._is_tabulated else at_nodes

    def _with_the_scales(self, at_nodes: _AtNodes) -> _AtNodes:
        """Add σ and the groups' scales, standardised and summed in pairs, as further probes.

        Where eliminations are tabulated, the effects are too dear to probe. But they are then nearly quadratic in
        those scales, across the narrow posterior, so nodes that serve for these serve for them.
        """
        given, noise, mass, _ = self._nodes
        names = [name for grouping in self._regression.model.groupings for name in grouping.scale_names]
        scales = np.column_stack([noise, *(given.ratios[name] for name in names)])
        deviations = (scales - mass @ scales)[:, np.ptp(scales, axis=0) > 0]
        standard = deviations / np.sqrt(mass @ deviations**2)
        first, second = np.triu_indices(standard.shape[1])
        sums = standard[:, first] + standard[:, second]
        return _AtNodes(
            mean=np.hstack([at_nodes.mean, sums]),
            variance=np.hstack([at_nodes.variance, np.full(sums.shape, _OWN_SPREAD**2)]),
            held_out=np.pad(at_nodes.held_out, (0, len(first))),
        )


def _choose(mass: Array, integrands: _Integrands, tolerance: _Tolerance) -> tuple[Array, Array]:
    """Nodes, and masses for them, that keep the fitted integrals. Failing that, the candidates with equal masses."""
    # The tails get more than their share of candidates, as the moments need them.
    chance = np.cumsum(np.sqrt(mass))
    levels = (np.arange(tolerance.candidates) + 0.5) / tolerance.candidates
    candidates = np.unique(np.searchsorted(chance, levels * chance[-1]))

    # There is an equation for the total mass, and one for each integral, weighted by how closely it must hold.
    values, is_fitted = integrands.at(candidates), integrands.is_fitted
    weights = np.where(integrands.is_cdf, tolerance.moment / tolerance.cdf, 1.0)[is_fitted]
    equations = np.vstack([np.ones(len(candidates)), (weights * values[:, is_fitted]).T])
    target = np.append(1.0, weights * integrands.integrals[is_fitted])
    unit = 1 / np.sqrt(1 + (values**2).mean(axis=1))  # Keeps a far node from dominating them.

    # Most of the equations nearly follow from others. Each that is dropped spares a node.
    left, singular, right = np.linalg.svd(equations * unit, full_matrices=False)
    matters = singular > tolerance.moment * np.sqrt(len(candidates)) / tolerance.margin
    try:
        shares = unit * nnls((singular[:, None] * right)[matters], target @ left[:, matters], maxiter=_MOST_STEPS)[0]
    except RuntimeError:  # It ran out of steps.
        shares = np.ones(len(candidates))
    return candidates[shares > 0], shares[shares > 0] / shares.sum()
