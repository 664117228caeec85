"""The posterior under a Gaussian or flat prior and normal noise:

    p(θ | y) = ∫ p(θ | scales, y) · p(scales | y) d scales ≈ Σ mass × Normal(θ | m, σ²S).

The sum is over the nodes of a rule, and m and S are those of analytic/conjugate.py at each. Where σ integrates out in
closed form, a Student-t takes each Gaussian's place. A model with no other scale to learn has a single node.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import softmax

from ..arrays import Array, blocks, one_thread
from ..limits import require_precise, require_resolved
from ..posterior.accuracy import Accuracy
from ..posterior.components import Twin
from ..posterior.distributions.frozen import Pieces
from ..posterior.distributions.mixture import Mixture
from ..posterior.distributions.scales import ScaleBatch
from ..posterior.few_nodes import FewNodes, gauss_nodes
from ..posterior.moments import Moments
from ..posterior.sketch import Sketch
from ..regression import Draws, Functions, Regression
from . import calibration, probing
from .collapsed import Collapsed
from .conditioning import condition
from .grid import SDS_PER_ERROR, Grid
from .marginals import SPLINE_ERROR, ScaleMarginals
from .nodes import Nodes
from .sobol import STANDARD_ERRORS, Sample
from .spectral import Spectral
from .thinning import Thinning

_POINTS_FOR_DRAWS = 2**12
_PROBES = 32
"""Of the group effects, and of the lines."""
_ALLOWED = 0.01
_BESIDE_THE_SCALES = 2.0
"""A part of a rule serves if it errs by at most so many sds, or by so many times as much as the scales do."""
_QUANTILES = 3.0
"""A 95% limit is the mean and two sds, so it can have three times their error."""
_DENSITY_AT_THE_LIMITS = 0.03
"""Per sd, at the ends of a 95% interval: half a Gaussian's, to allow for heavier tails."""


class Conjugates(Twin):
    def __init__(self, regression: Regression) -> None:
        with one_thread():
            self.collapsed = collapsed = Collapsed(regression).accelerated()
            self.rule, (_, noise, rounding) = collapsed.integrate()
        self.regression = collapsed.regression
        self.nodes = Nodes(collapsed.given(self.rule.points), noise, self.rule.mass)
        self.df = collapsed.noise.df

        log_evidence = collapsed.noise.log_baseline + self.rule.log_total
        self.log_evidence = log_evidence if regression.model.has_evidence else math.nan
        self._rounding = float(self.rule.mass @ rounding)
        require_precise(self._rounding)
        if isinstance(self.rule, Grid):
            require_resolved(self.rule.rounding)

    def _noise_variances(self, nodes: Nodes) -> Array:
        """E[σ² | node]."""
        return np.asarray(nodes.noise**2 * self.collapsed.noise.moments[1])

    @cached_property
    def _enough(self) -> tuple[Nodes, float]:
        """Nodes for the coefficients and the effects; and the error of those and the scales, in any mean or sd."""
        rule, regression = self.rule, self.regression
        if isinstance(rule, Grid):
            return self.nodes, SDS_PER_ERROR * rule.error
        if not rule.is_bounded:
            return self.nodes, math.inf
        of_scales = self._marginals.moment_error(rule)
        probes = [Functions(regression.coefficient_rows)]
        if regression.model.groupings:
            probes += [kind(regression, _PROBES).functions for kind in (probing.effects, probing.lines)]

        def errors(sample: Sample, nodes: Nodes) -> Iterator[float]:
            for functions in probes:
                with one_thread():
                    mean, variance = condition(regression, nodes.given).moments(functions)
                yield sample.moment_error(mean.T, variance.T * self._noise_variances(nodes))

        factors = self.collapsed.space.log_moments(rule.points, np.log(self.nodes.noise))
        for part in calibration.parts(rule, factors):
            nodes = self.nodes.take(part.kept, part.mass)
            if (error := max(errors(part, nodes))) <= max(_ALLOWED, _BESIDE_THE_SCALES * of_scales):
                return nodes, max(error, of_scales)
        return self.nodes, max(next(errors(rule, self.nodes)), of_scales)

    @cached_property
    def moments(self) -> Moments:
        nodes, _ = self._enough
        with one_thread():
            return condition(self.regression, nodes.given).pooled(nodes.mass, self._noise_variances(nodes))

    def pieces(self, functions: Functions, noise: bool) -> Pieces:
        """At each node, x·θ has the centre xᵀm and the variance σ²·xᵀSx. A new observation adds σ²."""
        nodes = self._thinning.nodes_for(functions)
        conditional = condition(self.regression, nodes.given)
        for part in blocks(len(functions.rows), max(len(nodes.mass), self.regression.width)):
            with one_thread():
                mean, variance = conditional.moments(functions.take(part))
            scale = nodes.noise * np.sqrt(variance.T + noise)
            yield np.arange(part.start, part.stop), Mixture(nodes.mass, mean.T, scale, self.df)

    @cached_property
    def _thinning(self) -> Thinning:
        return Thinning(self.regression, *self._enough, is_grid=isinstance(self.rule, Grid))

    @cached_property
    def mean_effects(self) -> tuple[Array, ...]:
        nodes = self._thinning.for_mean_effects
        count = self.regression.size + self.regression.model.effect_count
        totals = [np.zeros((len(g.levels), len(g.terms))) for g in self.regression.model.groupings]
        for part in blocks(len(nodes.mass), count) if totals else ():
            given = nodes.given.take(part)
            means = condition(self.regression, given).coefficients(np.zeros((given.size, count))).effects
            for total, own in zip(totals, means, strict=True):
                total += np.tensordot(nodes.mass[part], own, 1)
        return tuple(totals)

    @cached_property
    def _marginals(self) -> ScaleMarginals:
        return ScaleMarginals(self.collapsed, self.rule, self.nodes.noise)

    def scale_batch(self, name: str) -> ScaleBatch:
        return self._marginals.of(name)

    @cached_property
    def sketch(self) -> Sketch | None:
        """With one learned scale, the grid gives way to a few Gauss nodes."""
        regression, points, mass = self.regression, self.rule.points, self.rule.mass
        is_diagonal = not regression.model.multilevel and regression.intercept_row is None
        if not is_diagonal or points.shape[1] > 1 or not regression.spectrum.full_rank:
            return None
        if points.shape[1]:
            line, mass = gauss_nodes(points[:, 0], mass)
            points = line[:, None]
        mean, variance = Spectral(regression, self.collapsed.given(points)).directions
        _, penalised, flat = regression.project(np.eye(regression.size))
        seen = penalised @ regression.spectrum.basis
        return FewNodes(
            mass=mass,
            centre=regression.expand(regression.spectrum.basis @ (mass @ mean)),
            shifts=(mean - mass @ mean) @ seen.T,
            root=np.hstack([seen, flat]),
            variances=np.hstack([variance, np.ones((len(mass), flat.shape[1]))]),
            noise=self.collapsed.evaluate(points).noise,
            df=self.df,
            tolerance=SPLINE_ERROR / 2 if points.shape[1] else 0.0,  # A predictive has no spline's error to add.
        )

    # Draws

    def sample(self, count: int, rng: np.random.Generator, *, effects: bool = True) -> Draws:
        nodes = self._for_draws
        chosen = rng.choice(len(nodes.mass), count, p=nodes.mass)
        with one_thread():
            return self.collapsed.draw(nodes.given.take(chosen), nodes.noise[chosen], rng, effects=effects)

    @cached_property
    def _for_draws(self) -> Nodes:
        """A grid has too few values of a scale for draws to have its quantiles, so points between are weighed."""
        collapsed = self.collapsed
        if not isinstance(self.rule, Grid) or not collapsed.space.names or collapsed.is_expensive:
            return self.nodes
        points, log_proposal = self.rule.scattered(min(_POINTS_FOR_DRAWS, collapsed.budget.points))
        with one_thread():
            log_density, noise, _ = collapsed.evaluate(points)
        return Nodes(collapsed.given(points), noise, softmax(log_density - log_proposal))

    # Accuracy

    @property
    def _error(self) -> float:
        return self._rounding + self._enough[1]

    @cached_property
    def accuracy(self) -> Accuracy:
        names = self.collapsed.space.names
        if not names:
            return Accuracy(f"closed form ({'Gaussian' if math.isinf(self.df) else 'Student-t'})", 0.0, 0.0, 0.0)
        scales = " and ".join(names) if len(names) <= 2 else f"{len(names)} scales"
        if isinstance(self.rule, Grid):
            method = f"quadrature over {scales} ({len(self.rule.mass):,} nodes)"
            evidence_error = self.rule.error
        else:
            method = f"importance sampling over {scales} ({self.rule.effective:,.0f} effective Sobol points)"
            evidence_error = self.rule.log_total_error
            if not self.rule.is_bounded:
                return Accuracy(method, math.inf, math.inf, math.inf)
        of_thinning = self._thinning.for_coefficients.cdf_error / _DENSITY_AT_THE_LIMITS
        quantile_error = max(_QUANTILES * self._error + of_thinning, self._marginals.quantile_error) + SPLINE_ERROR
        return Accuracy(method, self._error, quantile_error, evidence_error + self._rounding)

    @property
    def effective_draws(self) -> float:
        return (STANDARD_ERRORS / self._error) ** 2 if self._error else math.inf

    @property
    def effective_tail_draws(self) -> float:
        error = self.accuracy.quantile_error
        return min(self.effective_draws, (STANDARD_ERRORS / error) ** 2) if error else self.effective_draws
