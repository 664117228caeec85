"""The posterior of a multilevel model under a Gaussian or flat prior: a mixture over nodes in the space of scales."""

import math
from functools import cached_property

import numpy as np

from ... import stacks
from ...arrays import Array, blocks, log_sum_exp, one_thread, sum_of_squares
from ...data.cells import Membership
from ...posterior.accuracy import Accuracy
from ...posterior.distributions.frozen import Pieces
from ...posterior.distributions.mixture import Mixture
from ...posterior.distributions.scales import ScaleBatch
from ...posterior.effects import Functions, WithEffects
from ...posterior.joint import Solution
from ...regression import Draws, Regression
from . import existence, rule, sobol, thinning
from .conditional import Given, coefficients, conditionals, moments
from .scales import ScalePosterior
from .space import Space

_NEGLIGIBLE = 1e-11
"""A node with less than this share of the mass, and of each scale's second moment, is dropped."""
_MOST_ROUNDING = 1e-3
_THINNING = 3e-6
"""What thinning may change, where the rule itself is more exact than that."""
_MAGNIFICATION = 10.0
"""A grid's error lies in its far nodes or in a wave across them, and either shows in an sd several times over."""
_PROBES = 40
_STANDARD_ERRORS = 5.0
_DENSITY_AT_THE_LIMITS = 0.03
"""Per sd, at the ends of a 95% interval: half a Gaussian's, to allow for heavier tails."""


class MultilevelPosterior(WithEffects, Solution):
    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        self.space = Space(regression)
        self.df = self.space.df
        powers = existence.powers(self.space)
        with one_thread():
            self.rule = rule.integrate(self.space.log_density, rule.find_peak(self.space), powers, regression)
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

    def _thinned(self, functions: Functions) -> thinning.Thinned:
        if len(self.mass) <= thinning.FEW:
            return thinning.Thinned(np.arange(len(self.mass)), self.mass, 0.0)
        with one_thread():
            mean, variance = moments(self.regression, self.given, *functions)
            variance[:, 1::3] += 1.0  # These probes stand for new observations.
            tolerance = _THINNING if self.rule.grid else 3 / len(self.rule.points)
            return thinning.thinned(self.mass, mean, variance * self.noise[:, None] ** 2, tolerance)

    def _probing_rows(self, rng: np.random.Generator) -> Array:
        """Coefficients, and lines through made-up rows among the data, in a random order."""
        regression = self.regression
        chosen = np.eye(regression.size)[rng.permutation(regression.size)[: _PROBES // 2]]
        X = regression.data.typical_rows(_PROBES - len(chosen), rng)
        return rng.permutation(np.vstack([regression.contrasts(chosen), regression.rows(X)]))

    @cached_property
    def _for_coefficients(self) -> thinning.Thinned:
        return self._thinned(Functions(self._probing_rows(np.random.default_rng(0)), ()))

    @cached_property
    def _for_effects(self) -> thinning.Thinned:
        """The probes are single effects, and lines at levels that were seen and at new ones."""
        rng = np.random.default_rng(0)
        cells = self.regression.data.cells
        assert cells is not None
        seen = rng.choice(np.flatnonzero(cells.ones > 0), _PROBES)
        is_effect = np.arange(_PROBES) % 3 == 0
        rows = np.where(is_effect[:, None], 0.0, self._probing_rows(rng))
        owner = rng.integers(sum(cells.widths), size=_PROBES)
        single = np.split(np.eye(sum(cells.widths))[owner], np.cumsum(cells.widths)[:-1], axis=1)
        members = []
        for grouping, member, one in zip(self.regression.model.groupings, cells.members, single, strict=True):
            is_new = ~is_effect & (rng.uniform(size=_PROBES) < 0.3)
            values = np.where(is_effect[:, None], one, member.values[seen] / cells.ones[seen, None])
            members.append(Membership(np.where(is_new, len(grouping.levels), member.level[seen]), values))
        return self._thinned(Functions(rows, tuple(members)))

    def _few(self, functions: Functions) -> thinning.Thinned:
        return self._for_effects if functions.members else self._for_coefficients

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

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        node = rng.choice(len(self.mass), count, p=self.mass)
        return draw(self.space, self.given.take(node), self.noise[node], rng)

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
        mean, variance = moments(self.regression, self.given, self.regression.contrasts(np.eye(self.regression.size)))
        scale_means, scale_variances = self.scale_posterior.conditional_moments()
        deviation = np.hstack([mean, scale_means])
        deviation -= self.mass @ deviation
        squares = deviation**2 + np.hstack([variance * self._noise_variances[:, None], scale_variances])
        standard = np.hstack([deviation / np.sqrt(self.mass @ squares), (squares / (self.mass @ squares) - 1) / 2])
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
        of_coefficients = (
            self._error + self._for_coefficients.error
        ) * 0.1 / _DENSITY_AT_THE_LIMITS + self._for_coefficients.error / _DENSITY_AT_THE_LIMITS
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
    errors = noise_sd[:, None] * rng.standard_normal((given.size, regression.size + regression.model.effect_count))
    with one_thread():
        theta, effects = coefficients(regression, given, errors)
    return Draws(theta, space.scales(given.ratios, noise_sd), effects)


def require_precision(rounding: float) -> None:
    if not rounding < _MOST_ROUNDING:
        raise ValueError(
            "The noise is so small beside the group effects or the smooths that rounding hides it. "
            "If they fit y exactly, pass a known noise sd."
        )
