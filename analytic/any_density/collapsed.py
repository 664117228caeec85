"""The density of the rest, with the Gaussian variables x integrated out.

Given the rest, x ~ Normal(μ, Q⁻¹). The gradient g at any anchor a gives μ = a + Q⁻¹g, and then

    p(rest) = p(μ, rest) · (2π)^(k/2) · det(Q)^(−1/2).

Nothing here is taken on trust. At a draw x = μ + L⁻ᵀz, the model's own log density must be log p(μ, rest) − |z|²/2.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from ..arrays import LOG_2PI, Array, blocks, sum_of_squares
from ..errors import NoTwinError, listed
from .block import FAR
from .precision import Arrow, Factor, Span
from .target import Target, Variable, places_of

MOST_GAUSSIAN = 20_000
"""Finding which of them touch takes a gradient for each."""
_MOST_WORK = 600**3
"""Of one factorisation, of which an integral takes thousands."""
_FEW_COLOURS = 2
"""With no more steps than these, a span would save little."""
MOST_EXAMPLES = 16
"""Of Q, before the search for a span is given up."""
_REFINEMENTS = 3
"""A mean's error is in proportion to its distance from the anchor, so each gains as many digits as the first."""
_COPIES = 4
"""Arrays of the size of Q's entries that one evaluation holds."""


class Given(NamedTuple):
    """A row for each point of the rest."""

    log_density: Array
    mean: Array
    variance: Array
    draw: Array
    """A whole point: the rest, and a draw of the Gaussian variables."""
    misfit: Array
    """How far the log density there is from the Gaussian's. It is rounding, unless they are not Gaussian."""


class Collapsed:
    def __init__(self, target: Target, gaussian: Sequence[Variable], point: Array, rng: np.random.Generator) -> None:
        """``point`` must be ordinary: no coupling may vanish there by chance."""
        self.target = target
        self.gaussian = list(gaussian)
        self.others = [variable for variable in target.variables if variable.name not in {v.name for v in gaussian}]
        self.block = places_of(self.gaussian)
        self.rest = places_of(self.others)
        self._anchor = point[self.block]
        self._span: Span | None = None
        if len(self.block) > MOST_GAUSSIAN:
            raise self._too_large(f"over {MOST_GAUSSIAN:,} numbers")
        self.arrow = Arrow.of(self._pattern(point[self.rest]))
        if self.arrow.work > _MOST_WORK:
            raise self._too_large(f"{self.arrow.colours:,} numbers that all depend on each other")
        self._mix = rng.uniform(1, 2, self.arrow.colours)

    def _too_large(self, what: str) -> NoTwinError:
        names = listed(variable.name for variable in self.gaussian)
        return NoTwinError(f"{names} have {what}", "Sample it, and use check_draws, which needs no twin")

    @property
    def gradients_each(self) -> int:
        """For each point of the rest."""
        return 2 if self._span else self.arrow.colours + 1

    def whole(self, rest: Array, block: Array) -> Array:
        """Whole points, of the shape that the two broadcast to."""
        points = np.empty((*np.broadcast_shapes(rest.shape[:-1], block.shape[:-1]), len(self.target.start)))
        points[..., self.rest] = rest
        points[..., self.block] = block
        return points

    def _read(self, rest: Array, steps: Array) -> tuple[Array, Array]:
        """The gradient at the anchor, and ``steps @ Q``."""
        moved = self._anchor + FAR * np.vstack([np.zeros(len(self.block)), steps])
        points = self.whole(rest[:, None], moved)
        slopes = self.target.gradient(points.reshape(-1, points.shape[-1])).reshape(points.shape)[..., self.block]
        return slopes[:, :1], (slopes[:, :1] - slopes[:, 1:]) / FAR

    def _pattern(self, rest: Array) -> csr_array:
        """Where Q is not 0."""
        size = len(self.block)
        rows = [csr_array((0, size), dtype=bool)]
        for part in blocks(size, _COPIES * size):
            _, products = self._read(rest[None], np.eye(part.stop - part.start, size, part.start))
            rows.append(csr_array(products[0] != 0))
        pattern = vstack(rows, format="csr")
        return pattern + pattern.T

    def settle(self, rest: Array) -> None:
        """Prepare for points like these: move the anchor to the first's mean, and look for a span."""
        self._span = None
        if not len(self.block):
            return
        for _ in range(_REFINEMENTS):
            mean = self._conditional(rest[:1])[1][0, 0]
            self._anchor = mean if np.isfinite(mean).all() else self._anchor
        if self.arrow.colours <= _FEW_COLOURS:
            return
        examples: list[Array] = []
        for point in rest[:MOST_EXAMPLES]:
            products = self._read(point[None], self.arrow.steps)[1][0]
            if not np.isfinite(products).all():
                return
            if examples and (span := Span.of(np.array(examples), self._mix)).holds(products, self._mix):
                self._span = span
                return
            examples.append(products)

    def _conditional(self, rest: Array) -> tuple[Factor, Array]:
        if self._span is None:
            slope, products = self._read(rest, self.arrow.steps)
        else:
            slope, probed = self._read(rest, self._mix @ self.arrow.steps)
            products = self._span.products(probed[:, 0])
        factor = Factor(self.arrow, products)
        return factor, self._anchor + factor.coloured(factor.whitened(slope))

    def _parts(self, count: int, draws_each: int = 0) -> list[slice]:
        return list(blocks(count, _COPIES * (self.arrow.colours + draws_each + 1) * len(self.target.start)))

    def _log_volume(self, factor: Factor) -> Array:
        return np.asarray(len(self.block) * LOG_2PI / 2 - factor.log_determinant)

    def log_density(self, rest: Array) -> Array:
        if not len(self.block):
            return self.target.log_density(self.whole(rest, self._anchor))
        values = np.empty(len(rest))
        for part in self._parts(len(rest)):
            factor, mean = self._conditional(rest[part])
            values[part] = self.target.log_density(self.whole(rest[part], mean[:, 0])) + self._log_volume(factor)
        return np.where(np.isfinite(values), values, -np.inf)

    def given(self, rest: Array, rng: np.random.Generator) -> Given:
        if not len(self.block):
            none = np.zeros((len(rest), 0))
            return Given(self.log_density(rest), none, none, self.whole(rest, none), np.zeros(len(rest)))
        pieces = []
        for part in self._parts(len(rest)):
            factor, mean = self._conditional(rest[part])
            z = rng.standard_normal(mean.shape)
            points = self.whole(rest[part], np.stack([mean, mean + factor.coloured(z)])[:, :, 0])
            at_mean, at_draw = np.split(self.target.log_density(np.vstack(list(points))), 2)
            values = at_mean + self._log_volume(factor)
            misfit = np.nan_to_num(np.abs(at_draw - at_mean + sum_of_squares(z[:, 0]) / 2), nan=np.inf)
            values = np.where(np.isfinite(values), values, -np.inf)
            pieces.append((values, mean[:, 0], factor.variances, points[1], misfit))
        return Given(*map(np.concatenate, zip(*pieces, strict=True)))

    def draws(self, rest: Array, z: Array) -> Array:
        """Whole points, for z of shape (points of the rest, draws at each, Gaussian coordinates)."""
        points = self.whole(rest[:, None], z)
        if len(self.block):
            for part in self._parts(len(rest), z.shape[1]):
                factor, mean = self._conditional(rest[part])
                points[part, :, self.block] = mean + factor.coloured(z[part])
        return points.reshape(-1, points.shape[-1])
