"""The twin of an outcome: importance sampling of the scales, and of the coefficients given them.

The coefficients are whitened by Laplace's approximation at the point's own scales, so that there is no funnel. Its
working rows come from the nearest of some anchors among the scales, and its prior from the point itself.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree

from ... import stacks
from ...arrays import CACHED_CELLS, Array, blocks, one_thread, side_by_side
from ...conjugate import Dense
from ...engine import sobol
from ...engine.adaptive import MOST_MODES, ROUND, Part, Proposal, finite
from ...engine.coordinates import Points
from ...engine.modes import Mode
from ...engine.sobol import LEAST_EFFICIENCY, REPLICATES, Sample
from ...engine.weighted import Weighted
from ...errors import NoTwinError
from ...likelihoods.structured import NOISE_COR
from ...model import NOISE_SD, Model
from ...regression import Draws, Regression
from . import levels
from .newton import Linearised, Point

MOST_UNKNOWNS = 120
MOST_SCALES = 24
"""Beside the largest grouping's effects. With more, too few points would be effective."""
_POWERS = (8, 10)
_WORK = 1e8
"""Each replicate has a power of two of points, between those limits, so that at most so many densities are taken."""
_MOST_WORK = 4e9
"""Of densities at the fewest points, which then take about a minute."""
_MOST_EFFECTS = 1e8
"""Numbers in the draws of the effects."""
_ANCHORS = (8, 1024)
_ANCHOR_WORK = 2e8
"""They are as many, between those limits, as take so many multiplications for one step."""
_HOPELESS = 15.0
"""A mode whose log mass is this far below the best one's is dropped."""
_SHOULDER, _SHOULDER_SHARE = 1.5, 0.2
"""How far beyond the mode it starts, in artanh ρ, and its mass beside the mode's. Both are then adapted."""
_ROUNDS = 8
_POINTS_PER_DIMENSION = 32
"""The fewest in a round of adapting."""
_SEED = 19720301
_REMEDY = "Use MCMCRegressor, or --method mcmc, which samples it and checks the draws"


def obstacle(model: Model) -> str | None:
    """What follows "has no analytic twin"."""
    if model.sparse:
        return f"under a {model.likelihood.title} outcome"
    effects = sorted(grouping.size for grouping in model.groupings)[:-1]
    if len(model.features) + sum(effects) > MOST_UNKNOWNS or len(model.sampled) > MOST_SCALES:
        return f"for this outcome beyond {MOST_UNKNOWNS} coefficients and crossed effects, or {MOST_SCALES} scales"
    return None


class _Whitening:
    """z from ξ."""

    def __init__(self, problem: Linearised, mode: Mode) -> None:
        self._problem = problem
        self.size = problem.size
        self._standard = np.linalg.cholesky(mode.precision)
        self._mode = mode.point
        anchors = mode.point[None]
        if len(mode.point):
            count = 2 ** int(math.log2(np.clip(_ANCHOR_WORK / (problem.work + 100 * len(problem.A)), *_ANCHORS)))
            spread = sobol.Proposal.of(mode.point, mode.covariance)
            anchors = np.vstack([anchors, spread.points(sobol.uniforms(count, len(mode.point), replicates=1))])
        (origins, _), grams, log_evidence = problem.peaks(anchors + self._bend(anchors))
        usable = np.isfinite(log_evidence)
        self._origins, self._grams = origins[usable], grams[usable]
        self._nearest = KDTree(anchors[usable] @ self._standard) if len(mode.point) else None

    def _bend(self, logs: Array) -> Array:
        """Under AR(1) the rows fix σ·√(1 − ρ²), so log σ follows log cosh(artanh ρ). This is that, less its tangent."""
        names = self._problem.space.names
        if NOISE_COR not in names:
            return np.zeros(logs.shape)
        x, at = logs[:, names.index(NOISE_COR)], self._mode[names.index(NOISE_COR)]
        curve = np.logaddexp(x, -x) - np.logaddexp(at, -at) - np.tanh(at) * (x - at)
        return np.outer(curve, [name.startswith(NOISE_SD) for name in names])

    def _gaussians(self, logs: Array) -> tuple[Array, Dense]:
        """Their means, and their factors. Without scales, one serves all the points."""
        problem = self._problem
        index = np.zeros(1, dtype=int)
        if self._nearest is not None:
            index = self._nearest.query((logs - self._bend(logs)) @ self._standard)[1]
        prior = problem.prior(problem.given(problem.space.scales(logs[: len(index)])))
        dense = Dense(self._grams[index], prior._replace(mean=-self._origins[index]))
        return self._origins[index] + dense.draw(), dense

    def _parts(self, count: int) -> list[slice]:
        return list(blocks(count, (self.size + 1) ** (1 if self._nearest is None else 2)))

    def points(self, coordinates: Array) -> Points:
        z, logs = np.hsplit(coordinates, [self.size])
        xi, logs = np.empty(z.shape), logs + self._bend(logs)
        for part in self._parts(len(z)):
            mean, dense = self._gaussians(logs[part])
            columns = z[part].reshape(len(mean), -1, self.size).mT
            xi[part] = mean + stacks.solve(dense.root, columns, transposed=True).mT.reshape(-1, self.size)
        return Points(xi, logs)

    def coordinates(self, points: Points) -> tuple[Array, Array]:
        z, log_determinant = np.empty(points.xi.shape), np.empty(len(points.xi))
        for part in self._parts(len(z)):
            mean, dense = self._gaussians(points.logs[part])
            z[part] = ((points.xi[part] - mean).reshape(len(mean), -1, self.size) @ dense.root).reshape(-1, self.size)
            log_determinant[part] = stacks.log_determinant(dense.root)
        return np.hstack([z, points.logs - self._bend(points.logs)]), log_determinant


def _near_a_unit_root(mode: Mode, names: Sequence[str]) -> Mode:
    """As ρ nears 1 the likelihood levels off, so the posterior has a shoulder as wide as the prior. This covers it."""
    k, is_sd = names.index(NOISE_COR), np.array([name.startswith(NOISE_SD) for name in names])
    at, x = mode.point[k], max(mode.point[k], 0.0) + _SHOULDER
    is_cor = np.arange(len(names)) == k
    point = mode.point + is_cor * (x - at) + is_sd * (np.logaddexp(x, -x) - np.logaddexp(at, -at))
    given_cor = mode.covariance - np.outer(mode.covariance[k], mode.covariance[k]) / mode.covariance[k, k]
    ridge = is_cor + is_sd * np.tanh(x)
    shoulder = Mode(point, np.linalg.inv(given_cor + np.outer(ridge, ridge)), 0.0)
    return shoulder._replace(log_density=mode.log_mass - shoulder.log_mass + math.log(_SHOULDER_SHARE))


class Jumps:
    """A distribution that is close to the posterior. The twin weighs its points, and the sampler jumps to them."""

    def __init__(self, problem: Linearised) -> None:
        self.problem = problem
        rng = np.random.default_rng(_SEED)
        best = problem.modes[0].log_mass
        found = [mode for mode in problem.modes[:MOST_MODES] if mode.log_mass > best - _HOPELESS]
        if not found:
            raise NoTwinError("no mode of its posterior was found", _REMEDY)
        if NOISE_COR in problem.space.names:
            found.append(_near_a_unit_root(found[0], problem.space.names))
        parts = [
            Part(
                _Whitening(problem, mode),
                np.append(np.zeros(problem.size), mode.point),
                block_diag(np.eye(problem.size), np.linalg.cholesky(mode.covariance))[: problem.size + len(mode.point)],
                math.exp(mode.log_mass - best),
            )
            for mode in found
        ]
        affordable = _WORK / (_ROUNDS * len(problem.A) * levels.node_count(problem))
        count = int(min(max(affordable, _POINTS_PER_DIMENSION * len(parts[0].centre)), ROUND))
        self.proposal = Proposal(parts, lambda points: self._evaluated(points, rng)[1], rng, _ROUNDS, count)

    def _evaluated(self, points: Points, rng: np.random.Generator) -> tuple[Draws, Array]:
        """With the inner effects drawn, and the log density with them integrated out."""
        problem = self.problem

        seed = int(rng.integers(2**62))

        def of_a_block(part: slice) -> tuple[Array, Array]:
            own = {name: values[part] for name, values in scales.items()}
            line = problem.constant + points.xi[part] @ problem.A.T
            with np.errstate(all="ignore"):
                if problem.grouping:
                    return levels.integrated(problem, line, own, np.random.default_rng([seed, part.start]))
                log_likelihood = problem.outcome.log_density(problem.observed, line, own) @ problem.counts
            return log_likelihood, np.zeros((len(line), 1, 0))

        with np.errstate(all="ignore"):
            scales = problem.space.scales(points.logs)
            found = side_by_side(of_a_block, blocks(len(points.xi), len(problem.A), CACHED_CELLS))
            log_likelihood, inner = map(np.concatenate, zip(*found, strict=True))
            total = log_likelihood + problem.space.log_prior(points.logs) + problem.log_prior(points.xi, scales)
            return problem.draws(Point(points.xi, inner), scales), finite(total)

    def weighed(self, points: Points, rng: np.random.Generator) -> tuple[Draws, Array]:
        """Draws, and the log of the posterior's density over that of their distribution."""
        with np.errstate(all="ignore"):
            draws, log_density = self._evaluated(points, rng)
            log_weight = log_density - self.proposal.log_density(points)
        return draws, finite(log_weight)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Draws, Array]:
        with one_thread():
            return self.weighed(self.proposal.draw(count, rng), rng)


class OutcomeTwin(Weighted):
    def __init__(self, regression: Regression) -> None:
        with one_thread(), np.errstate(all="ignore"):
            problem = Linearised(regression)
            each = len(problem.A) * levels.node_count(problem)
            fewest = REPLICATES * 2 ** _POWERS[0]
            if problem.size > MOST_UNKNOWNS + 1 or each * fewest > _MOST_WORK:
                raise NoTwinError("it has too many rows or group effects to integrate", _REMEDY)
            if fewest * regression.model.effect_count > _MOST_EFFECTS:
                raise NoTwinError("it has too many group effects to hold their draws", _REMEDY)
            self.jumps = jumps = Jumps(problem)
        if jumps.proposal.efficiency < LEAST_EFFICIENCY / 2:
            raise _too_far(jumps.proposal.efficiency)

        power = int(np.clip(math.log2(_WORK / (REPLICATES * each * jumps.proposal.efficiency)), *_POWERS))
        rng = np.random.default_rng([_SEED, 1])
        with one_thread():
            draws, log_weight = jumps.weighed(jumps.proposal.evenly(REPLICATES * 2**power, rng), rng)
        sample = Sample(log_weight)
        self.efficiency = sobol.efficiency(log_weight)
        if not sample.is_bounded:
            raise _too_far(self.efficiency)

        # The flat coefficients have density 1 in their own units, and not in those of ξ.
        log_evidence = sample.log_total - float(np.log(regression.spectrum.flat_factor.diagonal()).sum())
        method = "importance sampling from Laplace's approximation" + ", by level" * bool(problem.grouping)
        super().__init__(regression, draws, sample, method, log_evidence if regression.model.has_evidence else math.nan)


def _too_far(efficiency: float) -> NoTwinError:
    return NoTwinError(f"its posterior is so far from Gaussian that only {efficiency:.1%} of the points count", _REMEDY)
