"""The posterior of a multilevel model under a Gaussian or flat prior: a mixture over nodes in the space of scales."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ... import stacks
from ...arrays import TINY, Array, blocks, log_sum_exp, one_thread, sum_of_squares
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.mixture import Mixture
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.effects import Functions, WithEffects
from ...posterior.joint import Solution
from ...regression import Draws, Regression
from . import existence, iterative, probing, rule, sobol, thinning
from .conditional import Given, coefficients, conditionals, moments, theta_alone
from .scales import ScalePosterior
from .space import Space

_NEGLIGIBLE = 1e-11
"""A node with less than this share of the mass, and of each scale's second moment, is dropped."""
_MOST_ROUNDING = 1e-3
_THINNING_A_GRID = thinning.Tolerance(moment=3e-6, cdf=2e-3)
_THINNING_SOBOL = thinning.Tolerance(moment=3e-4, cdf=5e-3)
"""What thinning may change. For a moment, that is well below the rule's own error."""
_FOR_THE_SUMMARY = 10.0
"""The coefficients' cdfs are smoother than the effects', and are held this many times closer."""
_MAGNIFICATION = 10.0
"""A grid's error lies in its far nodes or in a wave across them, and either shows in an sd several times over."""
_PROBES = (40, 160)
_POINTS_FOR_DRAWS = 2**12
_MANY_OTHERS = 100
_MANY_DRAWS = 32
"""From these, where the eliminations are tabulated, it pays to set up conjugate gradients for the effects."""
_CHEAP = 2_000_000
"""Up to this many nodes × effects, summing over them all is faster than choosing a few."""
_STANDARD_ERRORS = 5.0
_QUANTILES = 3.0
"""A 95% limit is the mean and two sds, so it can have three times their error."""
_DENSITY_AT_THE_LIMITS = 0.03
"""Per sd, at the ends of a 95% interval: half a Gaussian's, to allow for heavier tails."""


class MultilevelPosterior(WithEffects, Solution):
    def __init__(self, regression: Regression) -> None:
        with one_thread():
            self.space, peak = rule.prepared(regression)
        super().__init__(self.space.regression)
        self.df = self.space.df
        powers = existence.powers(self.space)
        with one_thread():
            self.rule = rule.integrate(self.space.log_density, peak, powers, self.regression)
            logs = np.vstack([self.rule.log_mass, self.rule.log_mass + (self.rule.points * powers).T])
            self.kept = np.flatnonzero((logs - log_sum_exp(logs)[:, None]).max(axis=0) > math.log(_NEGLIGIBLE))
            self.points = self.rule.points[self.kept]
            _, self.noise, rounding = self.space.evaluate(self.points)
        self.log_evidence = self.rule.log_total
        self.mass = np.exp(self.rule.log_mass[self.kept] - log_sum_exp(self.rule.log_mass[self.kept]))
        self.given = Given(self.space.ratios(self.points))
        self.rounding = float(self.mass @ rounding)
        require_precision(self.rounding)
        self.scale_posterior = ScalePosterior(self.space, self.rule, self.kept, self.noise)

    # Moments of θ, over all the nodes

    @cached_property
    def _noise_variances(self) -> Array:
        """E[σ² | node]."""
        return np.asarray(self.noise**2 / (1 - 2 / self.df))

    @property
    def noise_variance(self) -> float:
        return float(self.mass @ self._noise_variances)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The mean of ξ and its covariance."""
        size = self.regression.size
        means = np.empty((len(self.mass), size))
        within = np.zeros((size, size))
        with one_thread():
            for part, conditional in conditionals(self.regression, self.given):
                means[part] = conditional.coordinates()
                roots = stacks.solve(conditional.root, np.eye(size))
                roots *= np.sqrt(self.mass * self._noise_variances)[part, None, None]
                within += roots.reshape(-1, size).T @ roots.reshape(-1, size)
        deviations = means - self.mass @ means
        return self.mass @ means, within + (self.mass * deviations.T) @ deviations

    @cached_property
    def centre(self) -> Array:
        flat = len(self.regression.spectrum.flat_factor)
        return self.regression.expand(self._moments[0][flat:], self._moments[0][:flat])

    def _slopes(self, rows: Array) -> Array:
        _, penalised, flat = self.regression.project(rows)
        return np.hstack([flat, penalised])

    def covariance(self, rows: Array) -> Array:
        slopes = self._slopes(rows)
        return np.asarray(slopes @ self._moments[1] @ slopes.T)

    def variance(self, rows: Array) -> Array:
        slopes = self._slopes(rows)
        return np.asarray(np.maximum(np.vecdot(slopes @ self._moments[1], slopes), 0.0))

    # Distributions, over a few of the nodes

    def _thinned(self, probes: Callable[[int], probing.Probes], tightening: float = 1.0) -> thinning.Thinned:
        """More probes are taken until the few nodes are good enough. Failing that, every node is kept."""
        every_node = thinning.Thinned(np.arange(len(self.mass)), self.mass)
        if len(self.mass) <= thinning.FEW:
            return every_node
        tolerance = _THINNING_A_GRID if self.rule.grid else _THINNING_SOBOL
        tolerance = tolerance._replace(cdf=tolerance.cdf / tightening)
        for count in _PROBES:
            functions, held_out, noise = probes(count)
            with one_thread():
                mean, variance = moments(self.regression, self.given, *functions)
                variance = (variance + noise) * self.noise[:, None] ** 2
                if self.regression.levels.table is not None:
                    mean, variance, held_out = probing.with_the_scales(self._group_points, mean, variance, held_out)
                few = thinning.thinned(self.mass, mean, variance, held_out, tolerance)
            if few is not None:
                return few
            if not held_out.any():
                break
        return every_node

    @property
    def _group_points(self) -> Array:
        """At each node, all that the effects depend on beside θ, in its own sds."""
        names = [name for grouping in self.regression.model.groupings for name in grouping.scale_names]
        points = np.column_stack([self.noise, *(self.given.ratios[name] for name in names)])
        deviations = points - self.mass @ points
        varies = np.ptp(points, axis=0) > 0
        return np.asarray(deviations[:, varies] / np.sqrt(self.mass @ deviations[:, varies] ** 2))

    @cached_property
    def _for_coefficients(self) -> thinning.Thinned:
        return self._thinned(partial(probing.coefficients, self.regression), _FOR_THE_SUMMARY)

    @cached_property
    def _for_effects(self) -> thinning.Thinned:
        if self.regression.levels.table is not None:
            return self._for_coefficients
        return self._thinned(partial(probing.effects, self.regression))

    @cached_property
    def _for_lines(self) -> thinning.Thinned:
        if self.regression.levels.table is not None:
            return self._for_coefficients
        return self._thinned(partial(probing.lines, self.regression))

    def _few(self, functions: Functions) -> thinning.Thinned:
        if not functions.members:
            return self._for_coefficients
        return self._for_lines if functions.rows.any() else self._for_effects

    def mixtures(self, functions: Functions, noise: bool) -> Pieces:
        nodes, mass, _ = self._few(functions)
        given = self.given.take(nodes)
        for part in blocks(len(functions.rows), max(len(nodes), len(self.regression.levels.within))):
            with one_thread():
                mean, variance = moments(self.regression, given, *functions.take(part))
            scale = self.noise[nodes] * np.sqrt(variance.T + 1.0 if noise else variance.T)
            yield np.arange(part.start, part.stop), Mixture(mass, mean.T, scale, self.df)

    def pieces(self, rows: Array, noise: bool) -> Pieces:
        return self.mixtures(Functions(rows, ()), noise)

    @cached_property
    def mean_effects(self) -> tuple[Array, ...]:
        nodes, mass = np.arange(len(self.mass)), self.mass
        if len(nodes) * self.regression.model.effect_count > _CHEAP or self.regression.levels.table is not None:
            nodes, mass, _ = self._for_effects
        count = self.regression.size + self.regression.model.effect_count
        totals = [np.zeros((len(g.levels), len(g.terms))) for g in self.regression.model.groupings]
        for part in blocks(len(nodes), count):
            given = self.given.take(nodes[part])
            for total, means in zip(
                totals, coefficients(self.regression, given, np.zeros((given.size, count))).effects, strict=True
            ):
                total += np.tensordot(mass[part], means, 1)
        return tuple(totals)

    @cached_property
    def _for_draws(self) -> tuple[Given, Array, Array]:
        """Scales, noise and mass. A grid has too few values of each scale for draws to have its quantiles."""
        if not self.rule.grid or rule.is_dear(self.regression):
            return self.given, self.noise, self.mass
        count = min(_POINTS_FOR_DRAWS, rule.affordable_points(self.regression))
        proposal = sobol.Proposal.of(*sobol.moments(self.rule.points, self.rule.log_mass))
        with one_thread():
            points, log_mass, _ = rule.importance_sample(self.space.log_density, proposal, count)
            kept = log_mass > log_mass.max() + math.log(_NEGLIGIBLE)
            noise = self.space.evaluate(points[kept]).noise
        return Given(self.space.ratios(points[kept])), noise, np.exp(log_mass[kept] - log_sum_exp(log_mass[kept]))

    def _drawn_scales(self, count: int, rng: np.random.Generator) -> tuple[Given, Array]:
        given, noise, mass = self._for_draws
        node = rng.choice(len(mass), count, p=mass)
        return given.take(node), noise[node]

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        return draw(self.space, *self._drawn_scales(count, rng), rng)

    def sample_without_effects(self, count: int, rng: np.random.Generator) -> Draws:
        given, noise = self._drawn_scales(count, rng)
        noise_sd = self.space.draw_noise(noise, rng)
        errors = noise_sd[:, None] * rng.standard_normal((count, self.regression.size))
        with one_thread():
            theta = theta_alone(self.regression, given, errors)
        return Draws(theta, self.space.scales(given.ratios, noise_sd))

    def scale_batch(self, name: str) -> ScaleBatch:
        return self.scale_posterior.marginal(name)

    # Accuracy

    @cached_property
    def _error(self) -> float:
        """Of the means and sds of the coefficients and the scales, in sds."""
        if self.rule.grid:
            return self.rounding + _MAGNIFICATION * self.rule.grid.error
        if not self.space.names:
            return self.rounding
        mean, variance = moments(self.regression, self.given, self.regression.coefficient_rows)
        scale_means, scale_variances, least_sds = self.scale_posterior.conditional_moments()
        deviation = np.hstack([mean, scale_means])
        deviation -= self.mass @ deviation
        squares = deviation**2 + np.hstack([variance * self._noise_variances[:, None], scale_variances])
        sds = np.sqrt(self.mass @ squares)
        units = np.maximum(sds, np.pad(least_sds, (mean.shape[1], 0)))
        standard = np.hstack([deviation / units, (squares - sds**2) / (2 * np.maximum(sds, TINY) * units)])
        return self.rounding + float(self._margin(standard).max())

    def _margin(self, deviations: Array) -> Array:
        """Five standard errors of each column's weighted mean, from the scatter of Sobol's replicates."""
        replicate = self.kept * sobol.REPLICATES // len(self.rule.points)
        shares = (self.mass * (replicate == np.arange(sobol.REPLICATES)[:, None])) @ deviations
        return np.asarray(_STANDARD_ERRORS * shares.std(axis=0, ddof=1) * math.sqrt(sobol.REPLICATES))

    @property
    def effective_draws(self) -> float:  # type: ignore[override]
        return float((_STANDARD_ERRORS / max(self._error, 1e-9)) ** 2)

    @property
    def effective_tail_draws(self) -> float:
        return float(min(self.effective_draws, (_STANDARD_ERRORS / max(self.accuracy.quantile_error, 1e-9)) ** 2))

    @cached_property
    def accuracy(self) -> Accuracy:
        if not self.space.names:
            return Accuracy(f"closed form ({'Gaussian' if math.isinf(self.df) else 'Student-t'})", 0.0, 0.0, 0.0)
        of_coefficients = _QUANTILES * self._error + self._for_coefficients.cdf_error / _DENSITY_AT_THE_LIMITS
        quantile_error = max(of_coefficients, self.scale_posterior.quantile_error)
        scales = f"{len(self.space.names)} scale{'s' if len(self.space.names) > 1 else ''}"
        if self.rule.grid:
            method = f"quadrature over {scales} ({len(self.mass):,} nodes)"
            return Accuracy(method, self._error, quantile_error, self.rule.grid.error + self.rounding)
        effective = 1 / float(sum_of_squares(self.mass))
        method = f"importance sampling over {scales} ({effective:,.0f} effective Sobol points)"
        if effective < len(self.rule.points) / 50:  # A few points carry it all, and their scatter cannot be trusted.
            return Accuracy(method, math.inf, math.inf, math.inf)
        return Accuracy(method, self._error, quantile_error, float(self._margin(np.ones(len(self.mass)))))


def draw(space: Space, given: Given, noise: Array, rng: np.random.Generator) -> Draws:
    """σ and all the coefficients, at each set of scales. ``noise`` is what ``Space.evaluate`` gave there."""
    regression = space.regression
    noise_sd = space.draw_noise(noise, rng)
    if regression.levels.table is None or regression.levels.other_effects < _MANY_OTHERS or given.size < _MANY_DRAWS:
        count = regression.size + regression.model.effect_count
        with one_thread():
            theta, effects = coefficients(
                regression, given, noise_sd[:, None] * rng.standard_normal((given.size, count))
            )
    else:
        errors = noise_sd[:, None] * rng.standard_normal((given.size, regression.size))
        xi = np.vstack([conditional.coordinates(errors[part]) for part, conditional in conditionals(regression, given)])
        flat = len(regression.spectrum.flat_factor)
        theta = regression.expand(xi[:, flat:], xi[:, :flat])
        residual = np.column_stack([-xi, np.ones(len(xi))])
        with one_thread():
            effects = iterative.effects(regression.levels, given.ratios, residual, noise_sd, rng)
    return Draws(theta, space.scales(given.ratios, noise_sd), effects)


def require_precision(rounding: float) -> None:
    if not rounding < _MOST_ROUNDING:
        raise ValueError(
            "The noise is so small beside the group effects or the smooths that rounding hides it. "
            "If they fit y exactly, pass a known noise sd."
        )
