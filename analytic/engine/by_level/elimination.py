"""Integrating out the group effects, for many values of their scales at once.

In the notation of analytic/levels.py, with T the root of a level's covariance over σ², the largest grouping leaves

    S = W + Σ B_jᵀ·M_j⁻¹·B_j,   M_j = I + R_j·T·Tᵀ·R_jᵀ.

Adding the other effects' prior precision to their block of S, and factoring that block as L·Lᵀ, leaves

    G = S[X y] − HᵀH,   H = L⁻¹·S[others, X y].

G stands where [X y]ᵀ[X y] does in an ordinary regression. It is that of generalised least squares.

For a single (1 | g) whose sd is τ, and a level j of n_j rows over which [X y] has the mean a_j, all this comes to

    R_j = √n_j,   M_j = 1 + n_j·τ²/σ²,   G = the scatter within the levels + Σ n_j·a_j·a_jᵀ / M_j.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import stacks
from ...arrays import LOG_2PI, STACK_CELLS, Array, Result, Scales, blocks, side_by_side, sum_of_squares
from ...data.cells import Membership
from ...levels import Levels, spread_out
from ...priors.groups import covariance_root

DEAR = 1e6
"""With this much ``work``, an elimination costs far more than looking up an earlier one."""


class Eliminated(NamedTuple):
    gram: Array
    """G."""
    log_volume: Array
    """Half the log determinant of the covariance of y over σ²."""
    rounding: Array
    """A bound on what rounding has done to that."""

    def flattened(self) -> Array:
        """A row for each set of scales."""
        return np.column_stack([self.gram.reshape(len(self.gram), -1), self.log_volume, self.rounding])


def eliminate(levels: Levels, ratios: Scales, count: int) -> Eliminated:
    """``ratios`` holds so many values of each sd over σ, and of each correlation."""
    if levels.largest is None:
        return Eliminated(np.broadcast_to(levels.within, (count, *levels.within.shape)), *np.zeros((2, count)))
    names = [name for grouping in levels.groupings for name in grouping.scale_names]
    table = np.column_stack([ratios[name] for name in names])
    first, copies = distinct(table)
    own = {name: table[first, k] for k, name in enumerate(names)}
    if levels.work < DEAR:
        parts = in_blocks(lambda _, elimination: elimination.result, levels, own, len(first))
        return Eliminated(*(np.concatenate(values)[copies] for values in zip(*parts, strict=True)))

    points = table[first]
    size = len(levels.within) - levels.other_effects
    results = np.empty((len(points), size * size + 2))
    held = np.zeros(len(points), dtype=bool)
    if levels.table is not None:
        held, values = levels.table(points)
        results[held] = values
    for k in np.flatnonzero(~held):
        key = points[k].tobytes()
        if key not in levels.remembered:
            result = Elimination(levels, {name: own[name][[k]] for name in names}).result
            levels.remembered[key] = result.flattened()[0]
        results[k] = levels.remembered[key]
    return Eliminated(results[copies, :-2].reshape(-1, size, size), results[copies, -2], results[copies, -1])


def distinct(table: Array) -> tuple[Array, Array]:
    """One of each run of equal rows, and for every row its run. A grid's last axes run fastest, and share a run."""
    is_new = np.append(True, (table[1:] != table[:-1]).any(axis=1))
    return np.flatnonzero(is_new), np.cumsum(is_new) - 1


def in_blocks(
    work: Callable[[slice, "Elimination"], Result], levels: Levels, ratios: Scales, count: int, cells: int = 0
) -> list[Result]:
    """The work's result on each block of the sets of ratios. It needs so many ``cells`` for each set."""

    def of_a_block(part: slice) -> Result:
        return work(part, Elimination(levels, {name: values[part] for name, values in ratios.items()}))

    return side_by_side(of_a_block, blocks(count, cells + levels.within.size + levels.class_factors.size, STACK_CELLS))


class Elimination:
    """Every array has a first axis for the sets of ratios."""

    def __init__(self, levels: Levels, ratios: Scales) -> None:
        assert levels.largest is not None
        self.levels = levels
        self.largest = levels.largest
        self.root = covariance_root(levels.groupings[levels.largest], ratios)
        self.other_roots = [covariance_root(grouping, ratios) for grouping in levels.others]

        mixing = _identity_plus_square(stacks.product(levels.class_factors, self.root[:, None]))
        mixing_root = stacks.cholesky(mixing)
        weights = stacks.inverse(mixing_root).reshape(len(mixing), -1)
        sums = (weights @ levels.class_sums).reshape(len(mixing), *levels.within.shape)
        sums += levels.within
        log_volume = stacks.log_determinant(mixing_root) @ levels.class_sizes
        rounding = stacks.lost_precision(stacks.diagonal(mixing), mixing_root).sum(axis=2) @ levels.class_sizes

        start = 0
        for grouping, root in zip(levels.others, self.other_roots, strict=True):
            places = start + np.arange(grouping.size).reshape(len(grouping.levels), -1)
            sums[:, places[:, :, None], places[:, None, :]] += stacks.inverse(root)[:, None]
            log_volume += len(grouping.levels) * stacks.log_determinant(root)
            start += grouping.size
        entries = stacks.diagonal(sums)
        entries[:] = stacks.padded(entries)
        self.lower = stacks.cholesky(sums[:, :start, :start])
        self.coupling = stacks.solve(self.lower, sums[:, :start, start:])

        gram = sums[:, start:, start:] - self.coupling.mT @ self.coupling
        rounding += stacks.lost_precision(entries[:, :start], self.lower).sum(axis=1)
        self.result = Eliminated(gram, log_volume + stacks.log_determinant(self.lower), rounding)

    def regress(self, members: tuple[Membership, ...]) -> tuple[Array, Array]:
        """Given θ, each row's Z·b has the mean slopes·(−θ, 1) and the variance σ² × spread. Return those two."""
        levels = self.levels
        level, values = members[self.largest]
        width = values.shape[1]
        classes, which = np.unique(levels.class_of[level], return_inverse=True)
        roots = stacks.taken(_level_roots(levels.class_factors[classes], self.root), which)
        own = stacks.times(roots, values)
        gains = stacks.times(levels.factors[level], stacks.times(roots.mT, own))
        products = levels.products[(level[:, None] * width + np.arange(width)).ravel()].toarray()
        through = np.einsum("nka,kam->nkm", gains, products.reshape(len(level), width, -1))

        others = levels.other_effects
        direct = spread_out(levels.groupings, members, self.largest).toarray()
        shared = stacks.solve(self.lower, (direct - through[:, :, :others]).mT).mT
        return through[:, :, others:] + shared @ self.coupling, sum_of_squares(own) + sum_of_squares(shared)

    def effects(self, residual: Array, errors: Array) -> tuple[Array, ...]:
        """b given θ, for ``residual`` = (−θ, 1). It is the mean if ``errors`` are 0, and a draw if they are σ × z."""
        others = self.levels.other_effects
        target = np.matvec(self.coupling, residual) + errors[:, :others]
        shared = stacks.solve(self.lower, target[..., None], transposed=True)[..., 0]
        return effects_given_the_others(self.levels, self.root, shared, residual, errors[:, others:])

    def log_peak(self) -> Array:
        """The log density of b given θ at its mean, with σ = 1."""
        own = np.linalg.slogdet(_level_roots(self.levels.class_factors, self.root)).logabsdet @ self.levels.class_sizes
        count = sum(grouping.size for grouping in self.levels.groupings)
        return np.asarray(stacks.log_determinant(self.lower) - own - count * LOG_2PI / 2)


def _identity_plus_square(matrices: Array) -> Array:
    """I + A·Aᵀ, ready to be factored."""
    total = stacks.product(matrices, matrices.mT)
    stacks.diagonal(total)[:] = stacks.padded(stacks.diagonal(total) + 1)
    return total


def _level_roots(factors: Array, root: Array) -> Array:
    """F_j, with FᵀF = T·(I + TᵀR_jᵀR_jT)⁻¹·Tᵀ the covariance of level j's effects over σ², given all else."""
    precision = _identity_plus_square(stacks.product(factors, root[:, None]).mT)
    return stacks.solve(stacks.cholesky(precision), root.mT[:, None])


def effects_given_the_others(
    levels: Levels, root: Array, shared: Array, residual: Array, errors: Array
) -> tuple[Array, ...]:
    """Every grouping's effects, once the others' are ``shared``. ``root`` is T, and ``errors`` are for the largest."""
    assert levels.largest is not None
    count = len(residual)
    shape = (count, *levels.factors.shape[:2])
    roots = stacks.taken(_level_roots(levels.class_factors, root), levels.class_of)
    left_over = (levels.products @ np.hstack([-shared, residual]).T).T.reshape(shape)
    pull = stacks.times(roots, stacks.times(levels.factors.mT, left_over))

    parts = np.split(shared, np.cumsum([grouping.size for grouping in levels.others]), axis=1)
    effects = [part.reshape(count, len(g.levels), -1) for g, part in zip(levels.others, parts, strict=False)]
    effects.insert(levels.largest, np.ascontiguousarray(stacks.times(roots.mT, pull + errors.reshape(shape))))
    return tuple(effects)
