"""The spike-and-slab posterior, summed over every subset of the columns.

Means, covariances, inclusion probabilities and the evidence come from that sum. Quantiles come from draws.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ...arrays import EPSILON, TINY, Array, blocks, one_thread, sum_of_squares
from ...engine import grid, sobol
from ...engine.collapsed import Collapsed
from ...engine.grid import SDS_PER_ERROR, Effort
from ...engine.marginals import ScaleMarginals
from ...engine.modes import Mode
from ...engine.sobol import REPLICATES, Sample
from ...engine.space import conjugate_noise, from_ratios
from ...engine.weighted import Weighted
from ...model import PRIOR_SCALE, Model
from ...posterior.accuracy import Accuracy
from ...posterior.components import Twin
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.moments import Moments
from ...posterior.subsets import Subsets
from ...priors.spike_and_slab import SpikeAndSlab
from ...regression import Draws, Functions, Regression
from ..map.stepwise import best_subset
from .enumeration import RESOLUTION, Enumerated, enumerate_subsets

MOST_COLUMNS = (24, 20, 14)
"""By the number of scales that need a grid. Each takes a few seconds at most, and a further column doubles that."""
_EFFORT = Effort(depth=16.0, tolerance=3e-3, stride=1, most_nodes=6000)
_MOST_SUBSETS = 2**27
"""The grid is not refined beyond so many in all."""
_DRAWS = 2**16
_ROUNDINGS = 64
_SEED = 19880401


def obstacle(model: Model) -> str | None:
    most = MOST_COLUMNS[len(model.hyperpriors) - bool(conjugate_noise(model))]
    width = len(model.block.names)
    return f"beyond {most} columns with these scales, and there are {width:,}" if width > most else None


class Summed(Twin):
    def __init__(self, regression: Regression) -> None:
        assert isinstance(regression.model.block.prior, SpikeAndSlab)
        self.regression = regression
        self._prior = regression.model.block.prior
        self._width = len(regression.spectrum.basis)
        self._gaussian = Collapsed(regression)
        self._space = self._gaussian.space
        self._rng = np.random.default_rng(_SEED)
        self._sums: dict[bytes, Enumerated] = {}

        effort = _EFFORT._replace(most_nodes=min(_EFFORT.most_nodes, _MOST_SUBSETS >> self._width))
        with one_thread():
            main, seeds = self._where_to_look()
            self._grid = grid.integrate(self._integrand, [main], effort, seeds)
            self._nodes = list(map(self._sum, self._grid.points))
        self._sums.clear()
        self.log_evidence = self._gaussian.noise.log_baseline + self._grid.log_total
        self._averages = self._grid.mass @ [node.averages for node in self._nodes]

    # The sum over subsets, at one point of the scales

    def _root(self, point: Array) -> Array:
        """The triangular factor of the design and the signal, with the slab's rows."""
        spectrum = self.regression.spectrum
        ratio = self._space.ratios(point[None])[PRIOR_SCALE][0]
        slab = np.diag(np.append(np.full(self._width, 1 / ratio), 0.0))
        return np.asarray(np.linalg.qr(np.vstack([np.column_stack([spectrum.design, spectrum.signal]), slab]), "r"))

    def _sum(self, point: Array) -> Enumerated:
        if (key := point.tobytes()) not in self._sums:
            log_ratio = math.log(self._space.ratios(point[None])[PRIOR_SCALE][0])
            by_size = self._prior.log_subset_priors(self._width) - np.arange(self._width + 1) * log_ratio
            log_noise = self._space.log_noise(point[None])[0]
            self._sums[key] = enumerate_subsets(self._root(point), by_size, self._gaussian.noise, log_noise, self._rng)
        return self._sums[key]

    def _integrand(self, points: Array) -> Array:
        """The scales' moments must come out right, and so must each weight's mean square."""
        sums = list(map(self._sum, points))
        log_density = self._space.log_prior(points) + [own.log_mass for own in sums]
        log_noise = np.log([own.averages[-1] for own in sums]) / 2
        squares = np.array([own.mean**2 + own.covariance.diagonal() for own in sums])
        have_squares = self.order(self.regression.coefficient_rows, noise=False).min() == 2
        of_weights = np.log(squares + TINY).T if have_squares else ()
        return np.column_stack([log_density, *self._space.log_moments(points, log_noise), *of_weights])

    def _where_to_look(self) -> tuple[Mode, list[Array]]:
        """The grid is fitted to a good subset's scales. It also starts from the modes of no column and of all."""
        empty, full = (self._modes_of(np.full(self._width, included)) for included in (False, True))
        good = full
        for _ in range(2):
            point = good[0].point[None]
            noise_sd = self._gaussian.evaluate(point).noise[0]
            scale = noise_sd * self._space.ratios(point)[PRIOR_SCALE][0]
            good = self._modes_of(best_subset(self.regression.spectrum, self._prior, noise_sd, scale) != 0)
        # More columns pin the slab's scale down more tightly, and probable subsets may be larger than the best.
        width = np.minimum(np.sqrt(good[0].width * full[0].width), good[0].width)
        return good[0]._replace(precision=np.diag(width**-2.0)), [mode.point for mode in (*empty, *full, *good)]

    def _modes_of(self, included: Array) -> list[Mode]:
        """Under a Gaussian prior on these columns alone."""
        spectrum = self.regression.spectrum
        left, singular, right = np.linalg.svd(spectrum.design * included, full_matrices=False)
        seen = singular > self._width * EPSILON * singular.max(initial=0.0)
        signal = spectrum.signal @ left[:, seen]
        residual = spectrum.residual + float(sum_of_squares(spectrum.signal - left[:, seen] @ signal))
        own = replace(spectrum, singular=singular[seen], basis=right[seen].T, signal=signal, residual=residual)
        return Collapsed(replace(self.regression, spectrum=own), self._space).modes

    # What the sum gives

    @cached_property
    def moments(self) -> Moments:
        mass = self._grid.mass
        means = np.array([node.mean for node in self._nodes])
        within = np.tensordot(mass, [node.covariance for node in self._nodes], axes=1)
        return Moments.of_units(self.regression, mass, means, within, float(self._averages[-1]))

    @cached_property
    def _marginals(self) -> ScaleMarginals:
        return ScaleMarginals(self._gaussian, self._grid)

    def scale_batch(self, name: str) -> ScaleBatch:
        if name in self._space.names:
            return self._marginals.of(name)
        batch = self._drawn.scale_batch(name)
        if np.isfinite(batch.mean):
            batch.mean = float(self._averages[-2])
        if np.isfinite(batch.variance):
            batch.variance = max(self.moments.noise_variance - batch.mean**2, 0.0)
        return batch

    @property
    def prob_included(self) -> Array:
        return np.asarray(np.minimum(self._averages[:-2], 1.0))

    @cached_property
    def _listed(self) -> tuple[Array, Array, Array]:
        """The node, code and probability of each listed subset."""
        node = np.repeat(np.arange(len(self._nodes)), [len(own.codes) for own in self._nodes])
        shares = np.concatenate([own.shares for own in self._nodes])
        return node, np.concatenate([own.codes for own in self._nodes]), shares * self._grid.mass[node]

    def _included(self, codes: Array) -> Array:
        return np.asarray(codes[:, None] >> np.arange(self._width, dtype=np.int32) & 1, dtype=bool)

    @property
    def subsets(self) -> Subsets:
        _, codes, mass = self._listed
        distinct, where = np.unique(codes, return_inverse=True)
        return Subsets(self._included(distinct), np.bincount(where, mass))

    # What the draws give

    def pieces(self, functions: Functions, noise: bool) -> Pieces:
        return self._drawn.pieces(functions, noise)

    def sample(self, count: int, rng: np.random.Generator, *, effects: bool = True) -> Draws:
        return self._drawn.sample(count, rng)

    @cached_property
    def _drawn(self) -> Weighted:
        """A systematic sample of the listed subsets, each with a draw of σ and of the coefficients."""
        regression = self.regression
        node, codes, mass = self._listed
        chosen = np.searchsorted(np.cumsum(mass), (np.arange(_DRAWS) + 0.5) / _DRAWS * mass.sum())
        node, codes = node[chosen], codes[chosen]
        replicate = np.arange(_DRAWS) % REPLICATES
        levels = sobol.uniforms(_DRAWS, 1 + regression.size)[np.argsort(replicate, kind="stable").argsort()]
        z = ndtri(levels[:, 1:])

        u, noise_sd = np.zeros((_DRAWS, self._width)), np.empty(_DRAWS)
        sizes = np.bitwise_count(codes)
        for at in np.split(np.arange(_DRAWS), np.flatnonzero(np.diff(node)) + 1):
            point = self._grid.points[node[at[0]]]
            root, log_noise = self._root(point), self._space.log_noise(point[None])[0]
            for size in np.unique(sizes[at]).tolist():
                alike = at[sizes[at] == size]
                for own in (alike[part] for part in blocks(len(alike), root.size)):
                    u[own], noise_sd[own] = self._draw(root, log_noise, codes[own], levels[own, 0], z[own, :size])
        theta = regression.expand(u, noise_sd[:, None] * z[:, self._width :])
        scales = from_ratios(regression.model, self._space.ratios(self._grid.points[node]), noise_sd)
        # The listed subsets are a sample too, which all the replicates share.
        sample = Sample(np.zeros(_DRAWS), replicate, inherited_error=math.sqrt(RESOLUTION))
        return Weighted(regression, Draws(theta, scales), sample, "draws", self.log_evidence)

    def _draw(self, root: Array, log_noise: float, codes: Array, levels: Array, z: Array) -> tuple[Array, Array]:
        """u and σ, for subsets of one size."""
        noise = self._gaussian.noise
        distinct, where = np.unique(codes, return_inverse=True)
        kept = np.pad(self._included(distinct), ((0, 0), (0, 1)), constant_values=True)
        columns = np.nonzero(kept)[1].reshape(len(distinct), -1)
        factors = np.linalg.qr(root.T[columns].mT, mode="r")
        noise_sd = noise.scale(factors[where, -1, -1] ** 2, log_noise) * noise.factor.ppf(levels)
        weights = np.matvec(np.linalg.inv(factors[:, :-1, :-1])[where], factors[where, :-1, -1] + noise_sd[:, None] * z)
        u = np.zeros((len(codes), self._width))
        np.put_along_axis(u, columns[where, :-1], weights, axis=1)
        return u, noise_sd

    @property
    def effective_draws(self) -> float:
        return 1 / (1 / _DRAWS + RESOLUTION)

    @cached_property
    def accuracy(self) -> Accuracy:
        regression, names = self.regression, self._space.names
        method = f"a sum over all {2**self._width:,} subsets"
        if names:
            method += f", at {len(self._nodes):,} values of {' and '.join(names)}"
        # A log likelihood is as large as the count of rows, and the residuals are rounded beside the size of y.
        residual_rounding = float(regression.resolution(self.moments.theta)) / math.sqrt(self.moments.noise_variance)
        rounding = _ROUNDINGS * (EPSILON * regression.spectrum.dof + residual_rounding)
        error = SDS_PER_ERROR * self._grid.error + rounding

        drawn = self._drawn
        is_drawn = np.append(np.ones(regression.coefficient_count, bool), ~np.isin(regression.model.sampled, names))
        of_draws = drawn.weights.quantile_error(drawn.parameters[is_drawn], drawn.have_sds[is_drawn])
        quantile_error = max(of_draws, self._marginals.quantile_error) + error
        return Accuracy(method, error, quantile_error, self._grid.error + rounding)
