"""The exact posterior under a Gaussian or flat prior: a mixture over a grid of scales."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ...arrays import Array, blocks, sum_of_squares
from ...model import NOISE_SD, PRIOR_SCALE
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.mixture import Mixture
from ...posterior.distributions.scales import InverseChi, ScaleBatch
from ...posterior.joint import Solution
from ...priors.scales import Conjugate
from ...regression import Draws, Regression
from ...spectrum import Spectrum
from ..scales.quadrature import THOROUGH, Grid
from ..scales.space import Likelihood, ScaleSpace


def _squares_and_volume(spectrum: Spectrum, log_ratio: Array) -> tuple[Array, Array]:
    """The penalised RSS at its minimum, and half the log determinant, for each log(t/σ)."""
    squares, volume = np.empty(len(log_ratio)), np.empty(len(log_ratio))
    for part in blocks(len(log_ratio), spectrum.rank):
        gain = (np.exp(log_ratio[part, None]) * spectrum.singular) ** 2
        squares[part] = spectrum.residual + (1 / (1 + gain)) @ spectrum.signal**2
        volume[part] = np.log1p(gain).sum(axis=1) / 2
    return squares, volume


def log_likelihood(regression: Regression, log_scale: Array, log_noise: Array) -> Array:
    """log p(y | t, σ) under a Gaussian prior with the same variance as the regression's own."""
    spectrum = regression.spectrum
    log_ratio = log_scale - log_noise + math.log(regression.model.block.prior.standard_sd)
    squares, volume = _squares_and_volume(spectrum, log_ratio)
    return np.asarray(spectrum.log_constant - spectrum.dof * log_noise - volume - squares * np.exp(-2 * log_noise) / 2)


def conditional(spectrum: Spectrum, ratio: Array) -> tuple[Array, Array]:
    """Along ``basis``, the mean of u and its variance over σ², for each ratio t/σ."""
    variance = 1 / (spectrum.singular**2 + ratio[:, None] ** -2.0)
    return variance * spectrum.singular * spectrum.signal, variance


class Components:
    """The conditional posteriors over which a Gaussian model mixes.

    With a conjugate noise prior and a relative scale, σ is integrated out in closed form: the
    components are Student-t's and the space has no noise axis. Otherwise they are Gaussians.
    """

    def __init__(self, regression: Regression) -> None:
        self.regression, noise = regression, regression.model.noise
        self.conjugate = noise if isinstance(noise, Conjugate) and regression.model.block.relative else None
        self.df = regression.spectrum.dof + self.conjugate.pseudo_data[0] if self.conjugate else math.inf
        self.space = ScaleSpace(regression, without_noise=bool(self.conjugate) or regression.model.noiseless)

    def log_likelihood(self, log_scale: Array, log_noise: Array) -> Array:
        if not self.conjugate:
            return log_likelihood(self.regression, log_scale, log_noise)
        log_ratio = log_scale + math.log(self.regression.model.block.prior.standard_sd)
        squares, volume = _squares_and_volume(self.regression.spectrum, log_ratio)
        constant = self.regression.spectrum.log_constant + self.conjugate.log_constant + math.lgamma(self.df / 2)
        squares += self.conjugate.pseudo_data[1]
        return np.asarray(constant - math.log(2) - volume - self.df / 2 * np.log(squares / 2))

    def at(self, points: Array) -> tuple[Array, Array, Array]:
        """For each point: the prior's scale, t/σ, and σ or the Student-t's scale in its place."""
        logs = self.space.logs(points)
        noise = np.zeros(len(points)) if self.regression.model.noiseless else np.exp(logs.noise)
        if self.conjugate:
            squares, _ = _squares_and_volume(self.regression.spectrum, logs.absolute)
            noise = np.sqrt((squares + self.conjugate.pseudo_data[1]) / self.df)
        return np.exp(logs.scale), np.exp(logs.absolute - logs.noise), noise

    def grid(self, likelihood: Likelihood | None = None) -> Grid:
        likelihood = likelihood or self.log_likelihood
        log_noise = (lambda points: np.log(self.at(points)[2])) if self.conjugate else None
        return self.space.grid(likelihood, self.space.modes(likelihood), THOROUGH, log_noise)


def evidence_function(regression: Regression) -> Callable[[Regression], float]:
    """The log evidence of regressions that differ from this one only in their scales."""
    return lambda variant: Components(variant).grid().log_total


class GaussianPosterior(Solution):
    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        self.components = Components(regression)
        self.grid = self.components.grid()
        self.mass, self.df = self.grid.mass, self.components.df
        self.prior_scale, self.ratio, self.noise = self.components.at(self.grid.points)
        self.means, self.variances = conditional(regression.spectrum, self.ratio)
        self.log_evidence = math.nan if regression.model.flat else self.grid.log_total

    @cached_property
    def accuracy(self) -> Accuracy:
        axes, error = len(self.grid.axes), self.grid.error
        if not axes:
            return Accuracy(f"closed form ({'Gaussian' if math.isinf(self.df) else 'Student-t'})", 0.0, 0.0, 0.0)
        over = " and ".join(self.components.space.names)
        # A scale's own sd is a small difference of its moments, hence the factor; its quantiles rest on splines.
        return Accuracy(f"quadrature over {over} ({len(self.mass)} nodes)", 10 * error, 1e-5 + 10 * error, error)

    @cached_property
    def centre(self) -> Array:
        return self.regression.expand(self.regression.spectrum.basis @ (self.mass @ self.means))

    @cached_property
    def _noise_mass(self) -> Array:
        """mass × E[σ² | node]."""
        return np.asarray(self.mass * self.noise**2 / (1 - 2 / self.df if self.df > 2 else 1.0))

    @property
    def noise_variance(self) -> float:
        return float(self._noise_mass.sum())

    def _roots(self, rows: Array) -> list[Array]:
        """Factors whose outer products add up to the covariance."""
        _, penalised, flat = self.regression.project(rows)
        spectrum = self.regression.spectrum
        seen = penalised @ spectrum.basis
        return [
            flat * math.sqrt(self.noise_variance),
            seen * np.sqrt(self._noise_mass @ self.variances),
            spectrum.unseen(penalised) * math.sqrt(self._noise_mass @ self.ratio**2),
            seen @ self._between.T,
        ]

    @cached_property
    def _between(self) -> Array:
        return np.asarray(np.linalg.qr(np.sqrt(self.mass)[:, None] * (self.means - self.mass @ self.means), "r"))

    def covariance(self, rows: Array) -> Array:
        return np.asarray(sum(root @ root.T for root in self._roots(rows)))

    def variance(self, rows: Array) -> Array:
        return np.asarray(sum(sum_of_squares(root) for root in self._roots(rows)))

    @cached_property
    def _heavy(self) -> Array:
        """The nodes that carry probability. The others are there for the moments' tails."""
        return np.asarray(self.mass > 1e-13 * self.mass.max())

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        spectrum, nodes = self.regression.spectrum, self._heavy
        for part in blocks(len(rows), int(nodes.sum())):
            constant, penalised, flat = self.regression.project(rows[part])
            seen, unseen = penalised @ spectrum.basis, sum_of_squares(spectrum.unseen(penalised))
            variance = seen**2 @ self.variances[nodes].T + np.outer(unseen, self.ratio[nodes] ** 2)
            scale = self.noise[nodes] * np.sqrt(variance + (sum_of_squares(flat) + noise)[:, None])
            loc = constant[:, None] + seen @ self.means[nodes].T
            yield (
                np.arange(part.start, part.stop),
                Mixture(self.mass[nodes] / self.mass[nodes].sum(), loc, scale, self.df),
            )

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        spectrum = self.regression.spectrum
        node = rng.choice(len(self.mass), count, p=self.mass)
        noise = self.noise[node] * (1.0 if math.isinf(self.df) else np.sqrt(self.df / rng.chisquare(self.df, count)))
        z = noise[:, None] * rng.standard_normal((count, self.regression.size))
        free, flat = z[:, self.regression.penalised], z[:, ~self.regression.penalised]
        seen = self.means[node] + np.sqrt(self.variances[node]) * (free @ spectrum.basis)
        u = seen @ spectrum.basis.T + self.ratio[node, None] * spectrum.unseen(free)
        return Draws(self.regression.expand(u, flat), {NOISE_SD: noise, PRIOR_SCALE: self.prior_scale[node]})

    def scale_batch(self, name: str) -> ScaleBatch:
        components = self.components
        if components.conjugate and name == NOISE_SD:
            if PRIOR_SCALE in self.regression.model.fixed:
                return InverseChi(self.df, self.df * self.noise[0] ** 2)
            space, likelihood = ScaleSpace(self.regression), partial(log_likelihood, self.regression)
            grid = space.grid(likelihood, space.modes(likelihood), THOROUGH)
            return space.marginal(name, space.log_posterior(likelihood), grid)
        return components.space.marginal(name, components.space.log_posterior(components.log_likelihood), self.grid)
