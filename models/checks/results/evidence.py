"""The evidence, by bridge sampling from the draws (Meng and Wong, 1996).

Let p be the posterior's density before it is normalised, Z its integral, and q a Gaussian. For any constant c,

    Z / c = E_q[p / (p + c·q)] / E_posterior[c·q / (p + c·q)].

Both series lie between 0 and 1, so the errors of their means are known even where q fits badly.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from ....analytic.interface import Array, Draws, density, repeated, spaced
from .. import statistics
from ..report import REPORTED
from .claims import Finding
from .held import Held

_MOST_DRAWS = 1000
_MOST_TERMS = 2e7
"""Draws × rows, where the likelihood needs the rows."""
_DRAWS_PER_UNKNOWN = 5
_LEAST_OVERLAP = 0.03
"""With a smaller mean, a series rests on so few draws that its error is not known."""
_CALL = "log_evidence_"


def compare(held: Held) -> Iterator[Finding]:
    claimed, regression = held.model.log_evidence_, held.fitted.regression
    if np.isnan(claimed):
        return
    if held.draws.count < 2 * _DRAWS_PER_UNKNOWN * regression.model.effect_count:  # Before they are all copied.
        yield _CALL
        return
    space = _Space(held)
    # q is fitted to each chain's first half. Fitted to the tested draws' neighbours, it would be too high at them.
    fitting, tested = space.points[space.is_early], space.points[~space.is_early]
    if min(len(fitting), len(tested)) < _DRAWS_PER_UNKNOWN * space.points.shape[1]:
        yield _CALL
        return
    kept = regression.data.rows
    count = int(np.clip(_MOST_TERMS / (len(kept.y) if kept else 1), _MOST_DRAWS / 5, _MOST_DRAWS))
    tested = tested[spaced(len(tested), count)]

    centre = fitting.mean(axis=0)
    root = np.linalg.qr((fitting - centre) / np.sqrt(len(fitting)), mode="r")
    standard = held.rng.standard_normal(tested.shape)
    log_volume = np.log(np.abs(root.diagonal())).sum()

    def log_ratio(points: Array, z: Array) -> Array:
        """log p − log q."""
        return np.asarray(space.log_density(points) - stats.norm.logpdf(z).sum(axis=1) + log_volume)

    at_draws = log_ratio(tested, np.linalg.solve(root.T, (tested - centre).T).T)
    at_proposals = log_ratio(centre + standard @ root, standard)
    log_c = (np.median(at_draws) + np.median(at_proposals)) / 2
    below, above = expit(log_c - at_draws), expit(at_proposals - log_c)
    if not min(below.mean(), above.mean()) > _LEAST_OVERLAP:
        yield _CALL
        return
    estimate = log_c + np.log(above.mean() / below.mean()) - np.log(space.is_used.mean())
    variance = statistics.relative_variance(below) + above.var() / above.mean() ** 2 / len(above)
    variance += statistics.relative_variance(space.is_used.astype(float))
    excess = max(abs(claimed - estimate) - held.model.accuracy_.log_evidence_error - held.plain.blur, 0.0)
    row = {"part": REPORTED, "quantity": _CALL, "statistic": "nats", "error": claimed - estimate}
    yield pd.DataFrame([row | {"standard_error": np.sqrt(variance), "score": excess / np.sqrt(variance)}])


class _Space:
    """The coefficients, the group effects, the logs of the sds, and the artanh of the correlations.

    Under a prior with a spike it has the most frequent subset alone, whose share of the draws gives the whole.
    """

    def __init__(self, held: Held) -> None:
        self._held, self._model = held, held.draws.model
        draws = held.chains.draws
        scales = [self._unbounded(name, draws.scales[name]) for name in self._model.sampled]
        effects = [own.reshape(len(own), -1) for own in draws.effects]
        points = np.column_stack([draws.theta, *effects, *scales])
        self._is_free = np.ones(points.shape[1], dtype=bool)
        self.is_used = np.ones(len(points), dtype=bool)
        if self._model.selects:
            subsets, which, counts = np.unique(points != 0, axis=0, return_inverse=True, return_counts=True)
            self._is_free, self.is_used = subsets[counts.argmax()], which == counts.argmax()
            self.is_used &= self._model.unit.diagonal  # Otherwise a subset is no set of coordinates.
        self.points = points[self.is_used][:, self._is_free]
        length = len(points) // held.chains.number
        self.is_early = np.flatnonzero(self.is_used) % length < length // 2

    def _unbounded(self, name: str, values: Array) -> Array:
        return np.asarray(np.arctanh(values) if name in self._model.signed else np.log(values))

    def log_density(self, free: Array) -> Array:
        """The plain model's, by way of the analytic one, which the density part has shown to differ by a constant."""
        model, like = self._model, self._held.chains.draws
        points = np.zeros((len(free), len(self._is_free)))
        points[:, self._is_free] = free
        sizes = np.cumsum([like.theta.shape[1], *(own[0].size for own in like.effects)])
        theta, *effects, logs = np.split(points, sizes, axis=1)
        scales, log_jacobian = repeated(model.fixed, len(free)), np.zeros(len(free))
        is_possible = np.ones(len(free), dtype=bool)
        for name, x in zip(model.sampled, logs.T, strict=True):
            scales[name] = np.tanh(x) if name in model.signed else np.exp(x)
            log_jacobian += np.log1p(-(scales[name] ** 2)) if name in model.signed else x
        for grouping in model.groupings:
            matrices = np.tile(np.eye(len(grouping.terms)), (len(free), 1, 1))
            for name, (i, j) in grouping.pairs.items():
                matrices[:, i, j] = matrices[:, j, i] = scales[name]
            is_possible &= np.linalg.eigvalsh(matrices)[:, 0] > 0

        shaped = tuple(
            own.reshape(len(free), *other.shape[1:]) for own, other in zip(effects, like.effects, strict=True)
        )
        result = np.full(len(free), -np.inf)
        result[is_possible] = density.log_joint(
            self._held.fitted.regression, Draws(theta, scales, shaped).take(is_possible)
        )
        result += log_jacobian + self._held.plain.constant
        return np.where(np.isnan(result), -np.inf, result)
