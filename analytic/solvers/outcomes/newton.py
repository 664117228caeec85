"""The posterior of the coefficients at given scales, by Newton's method. Arrays have a row for each set of scales.

Each step is the conjugate posterior of the working rows, with the largest grouping eliminated as in engine/by_level.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ... import stacks
from ...arguments import UNIT
from ...arrays import Array, Scales, blocks, sum_of_squares
from ...conjugate import Dense, GaussianPrior, eliminated
from ...engine import modes, rule
from ...engine.collapsed import SEARCH_MARGIN
from ...engine.conditional import AT_THE_MEAN, Given
from ...engine.coordinates import Coordinates
from ...engine.grid import MODERATE
from ...likelihoods.counts import with_added_trials
from ...likelihoods.outcome import Working
from ...model import INTERCEPT, NOISE_SD
from ...priors.groups import covariance_root
from ...regression import Draws, Regression, repeated
from ..map.joint import Peak, implied_variances

_MOST_STEPS = 100
_MOST_HALVINGS = 30
_EXACT = 1e-20
_ROUGH = 1e-7
"""Newton's method ends when a step's squared length, in sds, is below one of these."""
_SURELY_UPHILL = 1e-4
"""A step that is so short needs no trial, which rounding could spoil."""
_CHEAP = 1e6
"""With no more multiplications in a step than this, the scales are scanned for several modes."""
_POINTS = 2**10


class Point(NamedTuple):
    xi: Array
    """With the effects of every grouping but the inner one."""
    inner: Array
    """Shape (points, levels, terms)."""

    def take(self, index: Array | slice) -> "Point":
        return Point(self.xi[index], self.inner[index])


class Quadratic(NamedTuple):
    """The log posterior near a point, without the prior of ξ."""

    gram: Array
    """[A r]ᵀ[A r] of the working rows, once the inner effects are integrated out."""
    roots: Array
    """For each level, the Cholesky factor L of its effects' precision."""
    coupling: Array
    """Its effects move by L⁻ᵀ·coupling·(−the step of ξ, 1)."""


class Linearised(Coordinates):
    def __init__(self, regression: Regression) -> None:
        model = regression.model
        assert model.outcome is not None
        self.outcome = model.outcome
        rows = regression.kept_rows.take(regression.kept_rows.each_count > 0)
        members, observed = regression.members(rows.X), regression.observed(rows)
        # Correlated rows must lie within one level, for the levels to be independent.
        apart = [k for k, own in enumerate(members) if _holds_whole_units(own.level, observed.details.get(UNIT))]
        inner = max(apart, key=lambda k: model.groupings[k].size, default=None)
        if inner is not None:
            rows = rows.take(np.argsort(members[inner].level, kind="stable"))
        super().__init__(regression, rows, inner)

        self.observed = regression.observed(rows)
        if model.added_trials:
            self.observed = with_added_trials(self.observed, model.added_trials)
        self.grouping = None if inner is None else model.groupings[inner]
        self.level, self.Z = np.zeros(len(rows.y), dtype=int), np.zeros((len(rows.y), 0))
        if inner is not None:
            self.level, self.Z = regression.members(rows.X)[inner]
        self.inner_shape = (len(self.grouping.levels) if self.grouping else 1, self.Z.shape[1])
        self._present, self._starts = np.unique(self.level, return_index=True)
        self.work = self.A.size * (self.size + self.Z.shape[1]) + self.size**3
        """Roughly the multiplications in one step."""
        self._anchor: Point | None = None

    def by_level(self, values: Array) -> Array:
        """Sums over the second axis, which runs over the rows."""
        sums = np.zeros((len(values), self.inner_shape[0], *values.shape[2:]))
        sums[:, self._present] = np.add.reduceat(values, self._starts, axis=1)
        return sums

    def of_effects(self, inner: Array) -> Array:
        """What these inner effects add to the line."""
        return np.asarray(sum(inner[:, self.level, k] * column for k, column in enumerate(self.Z.T)))

    def line(self, point: Point) -> Array:
        return np.asarray(self.constant + point.xi @ self.A.T + self.of_effects(point.inner))

    def working(self, line: Array, scales: Scales) -> Working:
        """With the rows' counts."""
        working = self.outcome.working(self.observed, line, scales)
        if self.rows.counts is None:
            return working
        root = np.sqrt(self.counts)
        return working._replace(residual=root * working.residual, root_weight=root * working.root_weight)

    def inner_root(self, scales: Scales) -> Array:
        """T, where a level's effects have the prior covariance T·Tᵀ."""
        return covariance_root(self.grouping, scales) if self.grouping else np.zeros((len(scales[NOISE_SD]), 0, 0))

    def given(self, scales: Scales, local: Array | None = None) -> Given:
        """Working rows have a noise sd of 1, so the scales are their own ratios."""
        if (prior := self.model.intercept_prior) is not None:
            scales = {**scales, INTERCEPT: np.full(len(scales[NOISE_SD]), prior.sd)}
        return Given(scales, self.model.block.prior.standard_sd**2 if local is None else local)

    def draws(self, point: Point, scales: Scales) -> Draws:
        theta, outer = self.coefficients(point.xi)
        effects = list(outer)
        if self.inner is not None:
            effects.insert(self.inner, point.inner)
        return Draws(theta, scales, tuple(effects))

    # Newton's method

    def level_systems(self, working: Working, columns: Array, inner: Array, scales: Scales) -> tuple[Array, Array]:
        """The ``roots`` and ``coupling`` of ``Quadratic``. ``columns`` are whitened, and end with the residual."""
        Z = working.whitened(self.Z)
        precision = stacks.inverse(self.inner_root(scales))
        products = self.by_level(Z[..., None] * columns[:, :, None])
        products[..., -1] -= inner @ precision
        roots = stacks.cholesky(self.by_level(Z[..., None] * Z[:, :, None]) + precision[:, None])
        return roots, stacks.solve(roots, products)

    def quadratic(self, point: Point, working: Working, scales: Scales) -> Quadratic:
        count = len(point.xi)
        A = np.broadcast_to(working.whitened(self.A), (count, *self.A.shape))
        columns = np.concatenate([A, working.residual[..., None]], axis=2)
        gram = columns.mT @ columns
        roots, coupling = np.zeros((count, 1, 0, 0)), np.zeros((count, 1, 0, self.size + 1))
        if self.grouping:
            roots, coupling = self.level_systems(working, columns, point.inner, scales)
            gram -= coupling.reshape(count, -1, self.size + 1).mT @ coupling.reshape(count, -1, self.size + 1)
        gram[:, -1, -1] = 1e200  # No result depends on it, and it must only keep the matrix positive definite.
        return Quadratic(gram, roots, coupling)

    def _step(self, point: Point, working: Working, given: Given) -> tuple[Point, Array, Array, Quadratic]:
        """The step, its squared length in sds, the log of the posterior's width, and the quadratic behind them."""
        quadratic = self.quadratic(point, working, given.ratios)
        dense = Dense(quadratic.gram, self.prior(given)._replace(mean=-point.xi))
        of_xi = dense.draw()
        pull = np.matvec(quadratic.coupling, np.column_stack([-of_xi, np.ones(len(of_xi))])[:, None])
        of_inner = stacks.solve(quadratic.roots, pull[..., None], transposed=True)[..., 0] if self.grouping else pull
        length = sum_of_squares(np.vecmat(of_xi, dense.root)) + sum_of_squares(quadratic.coupling[..., -1]).sum(axis=1)
        log_width = -dense.log_volume - stacks.log_determinant(quadratic.roots).sum(axis=1)
        return Point(of_xi, of_inner), length, log_width, quadratic

    def _height(self, point: Point, given: Given, prior: GaussianPrior) -> Array:
        """The log posterior, without the normalising constant of ξ's prior."""
        total = self.outcome.log_density(self.observed, self.line(point), given.ratios) @ self.counts
        total -= np.vecdot(prior.times(point.xi[:, None])[:, 0], point.xi) / 2
        if prior.row is not None:
            total -= (np.vecdot(prior.row[:, :-1], point.xi) - prior.row[:, -1]) ** 2 / 2
        if self.grouping:
            root = self.inner_root(given.ratios)
            total -= np.sum(stacks.solve(root, point.inner.mT) ** 2, axis=(1, 2)) / 2
            total -= self.inner_shape[0] * stacks.log_determinant(root)
        return np.where(np.isnan(total), -np.inf, total)

    def _first_point(self, given: Given) -> Point:
        """The conjugate mean of the working rows at a line that fits each row on its own."""
        line = np.tile(self.outcome.start(self.observed), (given.size, 1))
        working = self.working(line, given.ratios)
        gap = working.whitened((line[0] - self.constant)[:, None])[..., 0]
        origin = Point(np.zeros((given.size, self.size)), np.zeros((given.size, *self.inner_shape)))
        return self._step(origin, working._replace(residual=working.residual + gap), given)[0]

    @np.errstate(all="ignore")
    def peak(self, given: Given, start: Point | None = None, tolerance: float = _ROUGH) -> "Peaked":
        """Under a Gaussian prior, with which the log posterior is concave. A step is halved until it leads uphill."""
        point = self._first_point(given) if start is None else start.take(np.zeros(given.size, dtype=int))
        prior = self.prior(given)
        height, last_length = self._height(point, given, prior), np.full(given.size, np.inf)
        for _ in range(_MOST_STEPS):
            step, length, log_width, quadratic = self._step(point, self.working(self.line(point), given.ratios), given)
            is_stalled = (length < _ROUGH) & (length > last_length / 4)  # Rounding is all that is left.
            share = 1.0 * ((length > tolerance) & ~is_stalled & np.isfinite(length + height))
            if not share.any():
                break
            step = Point(*map(np.nan_to_num, step))
            for _ in range(_MOST_HALVINGS):
                moved = Point(point.xi + share[:, None] * step.xi, point.inner + share[:, None, None] * step.inner)
                reached = self._height(moved, given, prior)
                if not (is_down := (reached < height) & (length > _SURELY_UPHILL) & (share > 0)).any():
                    break
                share[is_down] /= 2
            point, height, last_length = moved, np.where(is_down, -np.inf, reached), length
        return Peaked(point, quadratic.gram, height + log_width)

    def peaks(self, logs: Array, tolerance: float = _ROUGH) -> "Peaked":
        """At these points of the space of scales, from the peak at the best point so far."""
        parts = []
        for part in blocks(len(logs), len(self.A) * (self.size + 1) * (self.Z.shape[1] + 1)):
            with np.errstate(all="ignore"):
                parts.append(self.peak(self.given(self.space.scales(logs[part])), self.anchor, tolerance))
        point = Point(*map(np.concatenate, zip(*(part.point for part in parts), strict=True)))
        return Peaked(point, *(np.concatenate([part[k] for part in parts]) for k in (1, 2)))

    # The scales, as ``Collapsed`` has them

    @property
    def anchor(self) -> Point:
        """The peak at the scales' mode; or until that is known, at their typical values."""
        if self._anchor is None:
            self._anchor = self.peak(self.given(self.space.scales(self.space.typical[None]))).point
        return self._anchor

    def log_density(self, logs: Array) -> Array:
        """Laplace's approximation to that of the scales, up to a constant. For a quadratic outcome it is exact."""
        inside = (np.abs(logs - self.space.typical) <= self.space.reach).all(axis=1)
        logs = np.where(inside[:, None], logs, self.space.typical)
        total = self.space.log_prior(logs) + self.peaks(logs).log_evidence
        return np.where(inside & ~np.isnan(total), total, -np.inf)

    @property
    def budget(self) -> rule.Budget:
        return rule.Budget(MODERATE, _POINTS)

    @cached_property
    def modes(self) -> list[modes.Mode]:
        space = self.space
        if self.work < _CHEAP and len(space.names) == 1:
            found = modes.search(self.log_density, space.box(SEARCH_MARGIN), space.typical)
        else:
            box = space.box(SEARCH_MARGIN)
            start = modes.along_axes(self.log_density, box, space.typical) if self.work < _CHEAP else space.typical
            found = [modes.maximise(self.log_density, start)]
        self._anchor = self.peaks(found[0].point[None]).point
        return found


class Peaked(NamedTuple):
    point: Point
    gram: Array
    log_evidence: Array


def _holds_whole_units(level: Array, unit: Array | None) -> bool:
    return unit is None or len(np.unique(unit + 1j * level)) == len(np.unique(unit))


def mode(prior_peak: Peak, regression: Regression, values: Mapping[str, float]) -> Draws:
    """The MAP. Under another prior than the Gaussian, each round takes the local variances of the working rows' MAP."""
    problem, scales = Linearised(regression), repeated(values, 1)
    found, local = problem.peak(problem.given(scales), tolerance=_EXACT), None
    own = problem.in_first_block
    for _ in range(0 if regression.model.block.prior.is_gaussian else _MOST_STEPS):
        shift = np.eye(problem.size + 1)  # From the residuals at the point to the working y itself.
        shift[:-1, -1] = found.point.xi[0]
        found.gram[:, -1, -1] = 0.0
        prior = problem.prior(problem.given(scales)).flat_along(own)
        gram = eliminated(shift.T @ found.gram @ shift, prior, np.append(own, True))[0]
        earlier, local = local, implied_variances(prior_peak, regression, gram * values[NOISE_SD] ** 2, values)[None]
        if earlier is not None and np.allclose(local, earlier, rtol=_ROUGH, atol=0):
            break
        found = problem.peak(problem.given(scales, local), found.point, _EXACT)
    draws = problem.draws(found.point, scales)
    return draws if local is None else draws._replace(theta=regression.with_zeros(draws.theta, local == AT_THE_MEAN))
