"""Drawing the group effects without a factorisation for each draw, where those are dear.

In the notation of elimination.py, the other groupings' effects given θ are Normal(S⁻¹·t, σ²S⁻¹), where S is their block
of S and t = S[others, X y]·(−θ, 1). That is the distribution of S⁻¹(t + σ·η), if η has the covariance S. S is a sum of
three parts, so η is a sum of three draws. Conjugate gradients solve for all the draws at once, and since their scales
differ little, one factorisation preconditions them all.
"""

import numpy as np
from scipy.linalg import cho_solve

from ... import stacks
from ...arrays import Array, Scales, blocks
from ...levels import Levels
from ...priors.groups import covariance_root
from .elimination import Elimination, effects_given_the_others

_TOLERANCE = 1e-5
"""On the length of a draw's whole error, in posterior sds."""
_MOST_STEPS = 500


def effects(
    levels: Levels, ratios: Scales, residual: Array, noise_sd: Array, rng: np.random.Generator
) -> tuple[Array, ...]:
    """A draw for each set of ratios, where ``residual`` is (−θ, 1)."""
    others = levels.other_effects
    typical = Elimination(levels, {name: values[[_most_typical(ratios)]] for name, values in ratios.items()})
    # A product with the inverse is several times faster than two triangular solves.
    preconditioner = cho_solve((typical.lower[0], True), np.eye(others))
    variances, axes = np.linalg.eigh(levels.within[:others, :others])
    within_root = axes * np.sqrt(np.maximum(variances, 0.0))

    result = tuple(np.empty((len(residual), len(g.levels), len(g.terms))) for g in levels.groupings)
    for part in blocks(len(residual), levels.factors.size):
        system = _System(levels, {name: values[part] for name, values in ratios.items()})
        sd = noise_sd[part, None]
        target = system.pull(residual[part]) + sd * system.noise(within_root, rng)
        shared = _solve(system, preconditioner, target / sd) * sd
        errors = sd * rng.standard_normal((len(sd), levels.products.shape[0]))
        drawn = effects_given_the_others(levels, system.root, shared, residual[part], errors)
        for whole, values in zip(result, drawn, strict=True):
            whole[part] = values
    return result


def _most_typical(ratios: Scales) -> int:
    table = np.column_stack(list(ratios.values()))
    ranks = table.argsort(axis=0, kind="stable").argsort(axis=0) / len(table)
    varying = np.ptp(table, axis=0) > 0
    return int(np.abs(ranks[:, varying] - 0.5).sum(axis=1).argmin())


class _System:
    """S = W + Σ B_jᵀ·M_j⁻¹·B_j + the prior's precision, for each set of ratios. Vectors are rows."""

    def __init__(self, levels: Levels, ratios: Scales) -> None:
        assert levels.largest is not None
        self.levels = levels
        self.root = covariance_root(levels.groupings[levels.largest], ratios)
        spread = levels.factors @ self.root[:, None]
        self.mixing_root = stacks.cholesky(spread @ spread.mT + np.eye(self.root.shape[1]))
        self.mixing_inverse = stacks.inverse(self.mixing_root)
        self.prior_roots = [covariance_root(grouping, ratios) for grouping in levels.others]
        self.count = levels.other_effects
        self.products = levels.products[:, : self.count]

    def _through_the_levels(self, by_level: Array) -> Array:
        """Σ B_jᵀ·M_j⁻¹·v_j."""
        mixed = np.einsum("njab,njb->nja", self.mixing_inverse, by_level.reshape(self.mixing_root.shape[:3]))
        return np.asarray(mixed.reshape(by_level.shape) @ self.products)

    def _by_grouping(self, vectors: Array, matrices: list[Array]) -> Array:
        """Each level's part of the vectors, times its grouping's matrix."""
        parts = np.split(vectors, np.cumsum([grouping.size for grouping in self.levels.others])[:-1], axis=1)
        pairs = zip(parts, matrices, strict=True)
        return np.hstack([(part.reshape(len(part), -1, m.shape[1]) @ m).reshape(part.shape) for part, m in pairs])

    def times(self, vectors: Array) -> Array:
        within = vectors @ self.levels.within[: self.count, : self.count]
        prior = self._by_grouping(vectors, [stacks.inverse(root) for root in self.prior_roots])
        return np.asarray(within + self._through_the_levels(vectors @ self.products.T) + prior)

    def pull(self, residual: Array) -> Array:
        """t."""
        within = residual @ self.levels.within[self.count :, : self.count]
        return np.asarray(within + self._through_the_levels(residual @ self.levels.products[:, self.count :].T))

    def noise(self, within_root: Array, rng: np.random.Generator) -> Array:
        """η."""
        for_prior, for_rows = rng.standard_normal((2, len(self.root), self.count))
        z = rng.standard_normal((*self.mixing_root.shape[:3], 1))
        of_levels = stacks.solve(self.mixing_root, z, transposed=True).reshape(len(z), -1) @ self.products
        inverse_roots = [stacks.solve(root, np.eye(root.shape[1])) for root in self.prior_roots]
        of_prior = self._by_grouping(for_prior, inverse_roots)
        return np.asarray(for_rows @ within_root.T + of_levels + of_prior)


def _solve(system: _System, preconditioner: Array, target: Array) -> Array:
    """Preconditioned conjugate gradients, for each row of ``target`` side by side. SciPy's takes one at a time."""
    solution = np.zeros(target.shape)
    left = target.copy()
    direction = left @ preconditioner
    squares = np.vecdot(left, direction)
    for _ in range(_MOST_STEPS):
        if squares.max() < _TOLERANCE**2:
            return solution
        change = system.times(direction)
        step = np.divide(squares, np.vecdot(direction, change), out=np.zeros(len(left)), where=squares > 0)
        solution += step[:, None] * direction
        left -= step[:, None] * change
        steepest = left @ preconditioner
        earlier, squares = squares, np.vecdot(left, steepest)
        direction = (
            steepest + np.divide(squares, earlier, out=np.zeros(len(left)), where=earlier > 0)[:, None] * direction
        )
    raise ValueError(
        "The group sds vary too widely for the effects to be drawn. Give them a narrower prior with group_scale."
    )
