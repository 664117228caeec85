"""A posterior that is known through draws, under Student-t noise. A new observation is then a mixture of t's."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Array, blocks, sum_of_squares
from ..likelihoods.base import NOISE_DF
from ..likelihoods.student import LEAST_DF
from ..model import Model
from ..priors import groups
from ..regression import Draws
from .distributions.empirical import EmpiricalScale
from .distributions.frozen import Pieces
from .distributions.scales import ScaleBatch
from .distributions.student import StudentMixture, WithGaussian
from .effects import Functions, ParticlesWithEffects
from .particles import ParticlePosterior

_POOLS = 24
_POOLS_BY_DF = (6, 8)
"""Draws are pooled by σ; or, where ν is learned, by ν and then by σ."""
_NEAR = 0.1
"""Where the line's variance is below this share of σ², three points stand for it within a pool."""
_NODES = np.array([-math.sqrt(3), 0.0, math.sqrt(3)])
_NODE_MASS = np.array([1 / 6, 2 / 3, 1 / 6])
"""Gauss and Hermite's rule."""
_MOST_COMPONENTS = 4096
"""Further out, each draw is a component. More draws than this are thinned evenly along the line."""
_WHOLE = 1e-9
"""A leverage within this of 1 is 1, and a smaller share of a function's length is rounding."""


def least_df(model: Model) -> float:
    """The fewest degrees of freedom that the posterior allows."""
    return model.fixed.get(NOISE_DF, LEAST_DF)


class RobustParticles(ParticlePosterior):
    @cached_property
    def noise_variance(self) -> float:
        """A t has the variance σ²ν / (ν − 2). A learned ν is below 2 with some probability, however small."""
        df = least_df(self.regression.model)
        return float(self.mass @ self.draws.noise_sd**2) * df / (df - 2) if df > 2 else math.inf

    def scale_batch(self, name: str) -> ScaleBatch:
        if name == NOISE_DF:
            return EmpiricalScale(self.draws.scales[name], self.mass, finite_moments=2)
        return super().scale_batch(name)

    def order(self, rows: Array, noise: bool) -> Array:
        """A flat coefficient that rests on a single row has that row's tails, so it has no sd unless ν > 2."""
        orders = super().order(rows, noise)
        if least_df(self.regression.model) > 2 or not len(self._lone_rows):
            return orders
        flat = self.regression.project(rows).flat
        involved = sum_of_squares(flat @ self._lone_rows.T) > _WHOLE**2 * sum_of_squares(flat)
        return np.where(involved, np.minimum(orders, 1), orders)

    @cached_property
    def _lone_rows(self) -> Array:
        """Those with a leverage of 1 on the flat columns, in coordinates where those are orthonormal."""
        regression, rows = self.regression, self.regression.kept_rows
        flat = regression.project(regression.rows(rows.X)).flat * np.sqrt(rows.each_weight)[:, None]
        return np.asarray(flat[(sum_of_squares(flat) > 1 - _WHOLE) & (rows.each_count <= 1)])

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        if not noise:
            yield from super().pieces(rows, noise)
            return
        is_near = self.variance(rows) * (self.mass @ self.draws.noise_sd**-2.0) < _NEAR
        near, far = np.flatnonzero(is_near), np.flatnonzero(~is_near)
        for part in blocks(len(near), len(_NODES) * math.prod(_POOLS_BY_DF)):
            yield near[part], self._pooled(rows[near[part]])
        for part in blocks(len(far), len(self.mass)):
            yield far[part], self._around(rows[far[part]] @ self.draws.theta.T)

    def _around(self, lines: Array) -> StudentMixture:
        """``lines`` has shape (k, draws)."""
        noise_sd, df = self.draws.noise_sd, self.draws.scales[NOISE_DF]
        if len(self.mass) <= _MOST_COMPONENTS or np.ptp(self.mass) == 0:
            return StudentMixture(self.mass, lines, noise_sd, df)
        levels = (np.arange(_MOST_COMPONENTS) + 0.5) / _MOST_COMPONENTS
        kept = np.array([order[np.searchsorted(np.cumsum(self.mass[order]), levels)] for order in lines.argsort()])
        even = np.full(_MOST_COMPONENTS, 1 / _MOST_COMPONENTS)
        return StudentMixture(even, np.take_along_axis(lines, kept, axis=1), noise_sd[kept], df[kept])

    @cached_property
    def _pools(self) -> list[tuple[float, ParticlePosterior]]:
        """Draws with much the same noise, and their mass."""
        everything = np.arange(len(self.mass))
        if NOISE_DF in self.regression.model.fixed:
            pools = self._split(everything, self.draws.noise_sd, _POOLS)
        else:
            by_df = self._split(everything, -self.draws.scales[NOISE_DF], _POOLS_BY_DF[0])
            pools = [pool for own in by_df for pool in self._split(own, self.draws.noise_sd, _POOLS_BY_DF[1])]
        totals = [float(self.mass[pool].sum()) for pool in pools]
        return [
            (total, ParticlePosterior(self.regression, self.draws.take(pool), self.mass[pool] / total))
            for total, pool in zip(totals, pools, strict=True)
        ]

    def _split(self, members: Array, values: Array, count: int) -> list[Array]:
        """The pools get smaller toward the large values, which make the predictive's tails."""
        members = members[np.argsort(values[members], kind="stable")]
        below = np.cumsum(self.mass[members])
        levels = below[-1] * (1 - np.linspace(1, 0, count + 1)[1:-1] ** 2)
        return [pool for pool in np.split(members, np.searchsorted(below, levels)) if len(pool)]

    def _pooled(self, rows: Array) -> StudentMixture:
        totals, pools = zip(*self._pools, strict=True)
        loc = [(rows @ pool.centre)[:, None] + np.outer(np.sqrt(pool.variance(rows)), _NODES) for pool in pools]
        scale = [pool.mass @ pool.draws.noise_sd for pool in pools]
        df = [1 / (pool.mass @ pool.draws.scales[NOISE_DF] ** -1) for pool in pools]
        mass = np.outer(totals, _NODE_MASS).ravel()
        return StudentMixture(mass, np.hstack(loc), np.repeat(scale, len(_NODES)), np.repeat(df, len(_NODES)))


class RobustWithEffects(ParticlesWithEffects, RobustParticles):
    def mixtures(self, functions: Functions, noise: bool) -> Pieces:
        if not noise:
            yield from super().mixtures(functions, noise)
            return
        regression = self.regression
        draws: Draws = self.draws
        for part in blocks(len(functions.rows), len(self.mass)):
            rows, members = functions.take(part)
            lines = regression.line(draws, rows, members).T
            variance = groups.new_level_variance(regression.model.groupings, draws.scales, members).T
            is_new = variance.any(axis=1)
            if not is_new.all():
                yield part.start + np.flatnonzero(~is_new), self._around(lines[~is_new])
            for k in np.flatnonzero(is_new)[:, None]:
                yield part.start + k, self._with_gaussian.mixture(lines[k], variance[k])

    @cached_property
    def _with_gaussian(self) -> WithGaussian:
        return WithGaussian(self.mass, self.draws.noise_sd, self.draws.scales[NOISE_DF])
