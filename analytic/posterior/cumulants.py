"""A sketch of the predictive with group effects, from the draws: Cornish and Fisher's expansion of its quantiles.

At one draw a new observation is Normal(d, v), and its moments follow from M₀ = 1 and M₁ = d by

    M_k = d·M_{k−1} + (k − 1)·v·M_{k−2}.

Their means over the draws give the standardised cumulants γ₁ to γ₄. A quantile takes the first two orders of the
expansion, and the terms in γ₃ and γ₄ of the next two estimate its error.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import ndtri

from ..arrays import CACHED_CELLS, TINY, Array, blocks
from ..data.cells import Membership
from ..priors.groups import new_level_variance
from ..regression import Draws, Functions, Regression
from .sketch import Estimate, Sketch

_HIGHEST = 6
_SAFETY = 2.0
"""The expansion is only asymptotic, so its remainder can exceed the next terms."""


@dataclass(frozen=True, eq=False)
class Cumulants(Sketch):
    regression: Regression
    draws: Draws
    mass: Array
    mean: Draws

    @np.errstate(all="ignore")
    def estimate(self, functions: Functions, levels: Array) -> Estimate:
        centre = self.regression.line(self.mean, functions)[0]
        unit = float(np.median(self.draws.noise_sd))
        _, m1, m2, m3, m4, m5, m6 = self._moments(functions, unit)
        g1 = m3 / m2**1.5
        g2 = m4 / m2**2 - 3
        g3 = m5 / m2**2.5 - 10 * g1
        g4 = m6 / m2**3 - 15 * g2 - 10 * g1**2 - 15

        _, he1, he2, he3, he4, he5 = hermevander(ndtri(levels), _HIGHEST - 1).T[..., None]
        z = he1 + g1 * he2 / 6 + g2 * he3 / 24 - g1**2 * (2 * he3 + he1) / 36
        third = g3 * he4 / 120 - g1 * g2 * (he4 + he2) / 24 + g1**3 * (12 * he4 + 19 * he2) / 324
        fourth = np.abs(g4 * he5) / 720 + g2**2 * np.abs(3 * he5 + 6 * he3 + 2 * he1) / 384
        scale = unit * np.sqrt(m2)
        error = _SAFETY * (np.abs(third) + fourth).max(axis=0) + np.abs(m1)
        return Estimate(centre + scale * z, scale, error, np.abs(g1) + np.abs(g2))

    def _moments(self, functions: Functions, unit: float) -> Array:
        """About the mean. In this unit, single precision is ample, and twice as fast."""
        groupings = self.regression.model.groupings
        pairs = zip(groupings, functions.members, strict=True)
        has_new_levels = any((member.level >= len(grouping.levels)).any() for grouping, member in pairs)

        # Only the levels that these rows have are needed, each about its mean.
        levels, members = [], []
        for level, values in self.regression.known(functions.members):
            own, places = np.unique(level, return_inverse=True)
            levels.append(own)
            members.append(Membership(places, values.astype(np.float32)))
        spread = np.abs(self.draws.theta - self.mean.theta).max(axis=0) + TINY
        theta = ((self.draws.theta - self.mean.theta) / spread).astype(np.float32)
        rows = (functions.rows * spread / unit).astype(np.float32)

        moments = np.zeros((_HIGHEST + 1, len(rows)))
        for part in blocks(len(self.mass), len(rows), 2 * CACHED_CELLS):
            draws, mass = self.draws.take(part), self.mass[part].astype(np.float32)
            d = theta[part] @ rows.T
            for effects, mean, own, member in zip(draws.effects, self.mean.effects, levels, members, strict=True):
                d += member.line(((effects.take(own, axis=1) - mean[:, own]) / unit).astype(np.float32))
            variance = draws.noise_sd[:, None] ** 2
            if has_new_levels:
                variance = variance + new_level_variance(groupings, draws.scales, functions.members)
            v = (variance / unit**2).astype(np.float32)
            before, last = np.ones_like(v), d
            moments[1] += mass @ d
            for k in range(2, _HIGHEST + 1):
                before, last = last, d * last + (k - 1) * v * before
                moments[k] += mass @ last
        return moments
