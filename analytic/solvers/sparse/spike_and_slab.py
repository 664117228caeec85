"""The spike-and-slab posterior, summed over every subset of the columns.

Means, covariances, inclusion probabilities and the evidence come from that sum. Quantiles come from draws.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ...arrays import EPSILON, Array, blocks, one_thread, sum_of_squares, weighted_mean
from ...existence import finite_moments
from ...model import NOISE_SD, PRIOR_SCALE, Model
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.particles import ParticlePosterior
from ...posterior.subsets import Subsets
from ...priors.spike_and_slab import SpikeAndSlab
from ...regression import Draws, Regression, repeated
from ..guide import Guide
from ..map.stepwise import best_subset
from .drawn import SEED, DrawnSolution, uniforms
from .enumeration import Enumerated, enumerate_subsets
from .lattice import Axis, Lattice, integrate
from .noise import Noise, conjugate_prior, free_scales

MOST_COLUMNS = (24, 20, 14)
"""By the number of scales that need a lattice. Each takes a few seconds at most, and a further column doubles that."""
_MOST_SUBSETS = 2**27
_MOST_NODES = 6000
"""A lattice is not refined beyond so many subsets in all, or so many nodes."""
_DRAWS = 2**16
_ROUNDINGS = 64
_SPLINE_ERROR = 0.01
"""In sds, for the quantiles of a scale that has a lattice."""


def obstacle(model: Model) -> str | None:
    most = MOST_COLUMNS[len(free_scales(model))]
    width = len(model.block.names)
    return f"beyond {most} columns with these scales, and there are {width:,}" if width > most else None


class EnumeratedPosterior(DrawnSolution):
    effective_draws = _DRAWS / 2
    """The listed subsets are a sample too, at least as precise as the draws."""

    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        model, spectrum = regression.model, regression.spectrum
        assert isinstance(model.block.prior, SpikeAndSlab)
        self._prior = model.block.prior
        self._width = len(spectrum.basis)
        self._design = spectrum.singular[:, None] * spectrum.basis.T
        self._rng = np.random.default_rng(SEED)
        with one_thread():
            most_nodes = min(_MOST_NODES, _MOST_SUBSETS >> self._width)
            self._lattice = integrate(self._enumerated, *self._axes_and_seeds(), self._means_and_sds, most_nodes)
        self.log_evidence = spectrum.log_constant + self._lattice.log_total
        self._averages, self._mean_u, self._covariance_u = _mixed(self._lattice)

    # The sum over subsets, at one node

    def _at(self, free: dict[str, float]) -> tuple[float, Noise, Array]:
        """ρ, the noise, and the triangular factor of the design with the slab's rows."""
        model, spectrum = self.regression.model, self.regression.spectrum
        scales = {NOISE_SD: 1.0} | model.fixed | free
        ratio = model.block.absolute_scale(scales) / scales[NOISE_SD]
        slab = np.diag(np.append(np.full(self._width, 1 / ratio), np.sqrt(spectrum.residual)))
        root = np.linalg.qr(np.vstack([np.column_stack([self._design, spectrum.signal]), slab]), mode="r")
        return ratio, Noise(spectrum.dof, conjugate_prior(model), scales[NOISE_SD]), root

    def _enumerated(self, free: dict[str, float]) -> Enumerated:
        ratio, noise, root = self._at(free)
        hyperpriors = self.regression.model.hyperpriors
        log_prior = sum(float(hyperpriors[name].log_density(np.log(value))) for name, value in free.items())
        by_size = self._prior.log_subset_priors(self._width) - np.arange(self._width + 1) * np.log(ratio)
        result = enumerate_subsets(root, by_size, noise, self._rng)
        return result._replace(log_mass=result.log_mass + log_prior)

    # The lattice of scales

    def _axes_and_seeds(self) -> tuple[list[Axis], list[dict[str, float]]]:
        """The lattice is fitted to a good subset's scales. It also starts from the modes of no column and of all."""
        regression = self.regression
        names = free_scales(regression.model)
        if not names:
            return [], []
        guides = [self._guide(np.full(self._width, included)) for included in (False, True)]
        for _ in range(2):
            scales = guides[-1].centre
            scale = regression.model.block.absolute_scale(scales)
            guides.append(self._guide(best_subset(regression.spectrum, self._prior, scales[NOISE_SD], scale) != 0))
        moments = finite_moments(regression) | {PRIOR_SCALE: 2}
        centres = guides[-1].standardisation
        # More columns pin the slab's scale down more tightly, and probable subsets may be larger than the best.
        widths = {name: np.sqrt(centres[name][1] * guides[1].standardisation[name][1]) for name in names}
        axes = [Axis(name, centres[name][0], min(widths[name], centres[name][1]), moments[name]) for name in names]
        return axes, [peak for guide in guides for peak in guide.peaks]

    def _guide(self, included: Array) -> Guide:
        """To the Gaussian model of these columns alone."""
        spectrum = self.regression.spectrum
        left, singular, right = np.linalg.svd(self._design * included, full_matrices=False)
        seen = singular > self._width * EPSILON * singular.max(initial=0.0)
        signal = spectrum.signal @ left[:, seen]
        residual = spectrum.residual + float(sum_of_squares(spectrum.signal - left[:, seen] @ signal))
        own = replace(spectrum, singular=singular[seen], basis=right[seen].T, signal=signal, residual=residual)
        return Guide(replace(self.regression, spectrum=own))

    def _means_and_sds(self, lattice: Lattice[Enumerated]) -> tuple[Array, Array]:
        """Of the weights, and of each scale that has them."""
        averages, mean, covariance = _mixed(lattice)
        means, variances = [*mean], [*covariance.diagonal()]
        if conjugate_prior(self.regression.model) and self.moments[NOISE_SD] == 2:
            means.append(averages[-2])
            variances.append(averages[-1] - averages[-2] ** 2)
        for axis in lattice.axes:
            values = lattice.scales[axis.name] if axis.moments == 2 else np.log(lattice.scales[axis.name])
            means.append(weighted_mean(lattice.mass, values))
            variances.append(lattice.mass @ (values - means[-1]) ** 2)
        return np.array(means), np.sqrt(np.maximum(variances, 0.0))

    # Results

    @cached_property
    def centre(self) -> Array:
        return self.regression.expand(self._mean_u)

    @property
    def noise_variance(self) -> float:
        return float(self._averages[-1])

    def covariance(self, rows: Array) -> Array:
        _, penalised, flat = self.regression.project(rows)
        return np.asarray(penalised @ self._covariance_u @ penalised.T + self.noise_variance * flat @ flat.T)

    def variance(self, rows: Array) -> Array:
        _, penalised, flat = self.regression.project(rows)
        of_weights = np.maximum(np.vecdot(penalised @ self._covariance_u, penalised), 0.0)
        return np.asarray(of_weights + self.noise_variance * sum_of_squares(flat))

    def scale_batch(self, name: str) -> ScaleBatch:
        if name in self._lattice.scales:
            return self._lattice.marginal(name)
        batch = self.particles.scale_batch(name)
        if np.isfinite(batch.mean):
            batch.mean = float(self._averages[-2])
        if np.isfinite(batch.variance):
            batch.variance = max(self.noise_variance - batch.mean**2, 0.0)
        return batch

    @property
    def prob_included(self) -> Array:
        return np.asarray(np.minimum(self._averages[:-2], 1.0))

    @cached_property
    def _listed(self) -> tuple[Array, Array, Array]:
        """The node, code and probability of each listed subset."""
        nodes = self._lattice.nodes.values()
        node = np.repeat(np.arange(len(nodes)), [len(own.codes) for own in nodes])
        shares = np.concatenate([own.shares for own in nodes])
        return node, np.concatenate([own.codes for own in nodes]), shares * self._lattice.mass[node]

    def _included(self, codes: Array) -> Array:
        return np.asarray(codes[:, None] >> np.arange(self._width, dtype=np.int32) & 1, dtype=bool)

    @property
    def subsets(self) -> Subsets:
        _, codes, mass = self._listed
        distinct, where = np.unique(codes, return_inverse=True)
        return Subsets(self._included(distinct), np.bincount(where, mass))

    @cached_property
    def particles(self) -> ParticlePosterior:
        """A systematic sample of the listed subsets, each with a draw of σ and of the coefficients."""
        regression = self.regression
        node, codes, mass = self._listed
        chosen = np.searchsorted(np.cumsum(mass), (np.arange(_DRAWS) + 0.5) / _DRAWS * mass.sum())
        node, codes = node[chosen], codes[chosen]
        levels = uniforms(_DRAWS, 1 + regression.size, np.random.default_rng(SEED))
        z = ndtri(levels[:, 1:])
        free = {name: values[node] for name, values in self._lattice.scales.items()}

        u, noise_sd = np.zeros((_DRAWS, self._width)), np.empty(_DRAWS)
        sizes = np.bitwise_count(codes)
        for at in np.split(np.arange(_DRAWS), np.flatnonzero(np.diff(node)) + 1):
            _, noise, root = self._at({name: values[at[0]] for name, values in free.items()})
            for size in np.unique(sizes[at]).tolist():
                alike = at[sizes[at] == size]
                for part in blocks(len(alike), root.size):
                    own = alike[part]
                    u[own], noise_sd[own] = self._drawn(root, noise, codes[own], levels[own, 0], z[own, :size])
        theta = regression.expand(u, noise_sd[:, None] * z[:, self._width :])
        scales = repeated(regression.model.fixed, _DRAWS) | free | {NOISE_SD: noise_sd}
        return ParticlePosterior(regression, Draws(theta, scales))

    def _drawn(self, root: Array, noise: Noise, codes: Array, levels: Array, z: Array) -> tuple[Array, Array]:
        """u and σ, for subsets of one size."""
        distinct, where = np.unique(codes, return_inverse=True)
        kept = np.pad(self._included(distinct), ((0, 0), (0, 1)), constant_values=True)
        columns = np.nonzero(kept)[1].reshape(len(distinct), -1)
        factors = np.linalg.qr(root.T[columns].mT, mode="r")
        noise_sd = noise.quantile(factors[where, -1, -1] ** 2, levels)
        weights = np.matvec(np.linalg.inv(factors[:, :-1, :-1])[where], factors[where, :-1, -1] + noise_sd[:, None] * z)
        u = np.zeros((len(codes), self._width))
        np.put_along_axis(u, columns[where, :-1], weights, axis=1)
        return u, noise_sd

    @cached_property
    def accuracy(self) -> Accuracy:
        lattice, spectrum = self._lattice, self.regression.spectrum
        method = f"a sum over all {2**self._width:,} subsets"
        if lattice.axes:
            method += f", at {len(lattice.nodes):,} values of {' and '.join(lattice.scales)}"
        # A log likelihood is as large as the count of rows, and the residuals are rounded beside the size of y.
        residual_rounding = float(self.regression.resolution(self.centre)) / np.sqrt(self.noise_variance)
        error = lattice.error + _ROUNDINGS * (EPSILON * spectrum.dof + residual_rounding)
        drawn_scales = [NOISE_SD] if conjugate_prior(self.regression.model) else []
        sds = np.array([*self.marginals().std(), *(self.marginal(name).std() for name in drawn_scales)])
        sds = np.where(np.isfinite(sds), sds, self.parameters(drawn_scales).std(axis=1))
        quantile_error = max(self.quantile_error(drawn_scales, sds), _SPLINE_ERROR) + error
        return Accuracy(method, error, quantile_error, error)


def _mixed(lattice: Lattice[Enumerated]) -> tuple[Array, Array, Array]:
    """The averages, mean and covariance over all the nodes."""
    mass, nodes = lattice.mass, lattice.nodes.values()
    means = np.array([node.mean for node in nodes])
    mean = weighted_mean(mass, means)
    within = np.tensordot(mass, [node.covariance for node in nodes], axes=1)
    between = (mass * (means - mean).T) @ (means - mean)
    return mass @ [node.averages for node in nodes], mean, within + between
