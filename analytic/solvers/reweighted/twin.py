"""The twin under noise that is not Gaussian: importance sampling around every mode that the search finds."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from ...arrays import Array, one_thread
from ...engine.adaptive import MOST_MODES
from ...engine.coordinates import Points
from ...engine.sobol import LEAST_EFFICIENCY, REPLICATES, Sample
from ...engine.weighted import Weighted
from ...regression import Regression
from .proposal import Proposal
from .rowwise import Rowwise
from .search import Modes, search

_POWERS = (9, 12)
_WORK = 4e8
"""Each replicate has a power of two of points, between those limits, so that at most this many residuals are taken."""
_SEED = 19080301
_FOUND: WeakKeyDictionary[Regression, Modes] = WeakKeyDictionary()


def modes_of(rowwise: Rowwise) -> Modes:
    """The same each time, so the twin and the MAP share one search."""
    if rowwise.regression not in _FOUND:
        _FOUND[rowwise.regression] = search(rowwise, np.random.default_rng(_SEED))
    return _FOUND[rowwise.regression]


def solve(regression: Regression) -> Weighted:
    rowwise = Rowwise(regression)
    modes = modes_of(rowwise)
    with one_thread(), np.errstate(all="ignore"):
        points, log_weight = _weighed(rowwise, modes)
        draws = rowwise.draws(points)
    sample = Sample(log_weight)

    # The flat coefficients have density 1 in their own units, and not in those of ξ.
    constant = regression.data.log_precision / 2 - np.log(regression.spectrum.flat_factor.diagonal()).sum()
    log_evidence = float(sample.log_total + constant) if regression.model.has_evidence else math.nan
    method = f"importance sampling around {'one mode' if len(modes.hits) == 1 else f'{len(modes.hits)} modes'}"
    if modes.is_saturated and len(modes.hits) <= MOST_MODES:
        return Weighted(regression, draws, sample, method, log_evidence)
    return Weighted(regression, draws, sample, f"{method}, with signs of more", log_evidence, further_error=math.inf)


def _weighed(rowwise: Rowwise, modes: Modes) -> tuple[Points, Array]:
    rng = np.random.default_rng([_SEED, 1])
    proposal = Proposal(rowwise, modes, rng)
    power = int(np.clip(math.log2(_WORK / (REPLICATES * len(rowwise.y))), *_POWERS))
    if proposal.efficiency < LEAST_EFFICIENCY / 4:  # More points would not earn a bound.
        power = _POWERS[0]
    points = proposal.evenly(REPLICATES * 2**power, rng)
    return points, proposal.log_weight(points)
