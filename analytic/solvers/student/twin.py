"""The twin under Student-t noise: importance sampling around every mode that the search finds."""

import math

import numpy as np
import scipy  # It loads scipy.stats, which is slow, only if that is used.
from scipy.special import ndtri

from ...arrays import Array, one_thread
from ...posterior.robust import RobustParticles
from ...regression import Regression
from ..weighted import LEAST_EFFICIENCY, REPLICATES, WeightedPoints
from .dense import Dense, Points
from .proposal import MOST_MODES, Proposal
from .search import Modes, search

_POWERS = (9, 12)
_WORK = 4e8
"""Each replicate has a power of two of points, between those limits, so that at most this many residuals are taken."""
_HALF_CELL = 2.0**-31
"""Sobol points have 30 bits, and may be 0. This moves each to the middle of its cell."""
_SEED = 19080301


def modes_of(dense: Dense) -> Modes:
    """The same each time."""
    return search(dense, np.random.default_rng(_SEED))


class StudentPosterior(RobustParticles, WeightedPoints):
    def __init__(self, regression: Regression) -> None:
        dense = Dense(regression)
        modes = modes_of(dense)
        with one_thread(), np.errstate(all="ignore"):
            points, log_weight = _sample(dense, modes)
            super().__init__(regression, dense.draws(points), log_weight)
        self._modes = len(modes.hits)
        self._is_searched = modes.is_saturated and self._modes <= MOST_MODES
        self._is_bounded &= self._is_searched

        # The flat coefficients have density 1 in their own units, and not in those of ξ.
        constant = regression.data.log_precision / 2 - np.log(regression.spectrum.flat_factor.diagonal()).sum()
        self.log_evidence = math.nan if regression.model.flat else float(self.log_mean_weight + constant)

    @property
    def method(self) -> str:
        around = "one mode" if self._modes == 1 else f"{self._modes} modes"
        return f"importance sampling around {around}{'' if self._is_searched else ', with signs of more'}"


def _sample(dense: Dense, modes: Modes) -> tuple[Points, Array]:
    """The points and their log weights, replicate after replicate."""
    rng = np.random.default_rng([_SEED, 1])
    proposal = Proposal(dense, modes, rng)
    power = int(np.clip(math.log2(_WORK / (REPLICATES * len(dense.y))), *_POWERS))
    if proposal.efficiency < LEAST_EFFICIENCY / 4:  # More points would not earn a bound.
        power = _POWERS[0]
    replicates = []
    for own in rng.spawn(REPLICATES):
        uniforms = scipy.stats.qmc.Sobol(1 + proposal.dimensions, rng=own).random_base2(power) + _HALF_CELL
        # The scales shape all else, so they get the first dimensions, which are the most even.
        normals = np.roll(ndtri(uniforms[:, 1:]), dense.size, axis=1)
        replicates.append(proposal.place(uniforms[:, 0], normals, own))
    return Points.joined([part.points for part in replicates]), np.concatenate([part.log_weight for part in replicates])
