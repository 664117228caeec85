"""A model together with its data, and the coordinates in which their posterior is computed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from .arrays import EPSILON, LOG_2PI, Array, Scales
from .data.cells import Membership, memberships
from .data.rows import Rows
from .data.summary import Summary
from .levels import Levels
from .likelihoods.outcome import Observed
from .model import NOISE_SD, Model
from .priors import groups
from .spectrum import Spectrum, diagonalise


class Draws(NamedTuple):
    """Points of the joint posterior, one per row. A fixed scale is repeated.

    Group effects and their scales are those of the centred terms (group_basis.py).
    """

    theta: Array
    scales: Scales
    effects: tuple[Array, ...] = ()
    """For each grouping, of shape (draws, levels, terms)."""

    @property
    def noise_sd(self) -> Array:
        return self.scales[NOISE_SD]

    def take(self, index: Any) -> "Draws":
        scales = {name: values[index] for name, values in self.scales.items()}
        return Draws(self.theta[index], scales, tuple(values[index] for values in self.effects))

    @classmethod
    def joined(cls, parts: "Sequence[Draws]") -> "Draws":
        scales = {name: np.concatenate([part.scales[name] for part in parts]) for name in parts[0].scales}
        effects = tuple(map(np.concatenate, zip(*(part.effects for part in parts), strict=True)))
        return cls(np.concatenate([part.theta for part in parts]), scales, effects)


def repeated(scales: Mapping[str, float], count: int) -> dict[str, Array]:
    """The same scales for each of so many draws."""
    return {name: np.full(count, value) for name, value in scales.items()}


class Functions(NamedTuple):
    """Functions of the coefficients: rows·θ + Z·b + offset. Without ``members``, they involve no group effects."""

    rows: Array
    members: tuple[Membership, ...] = ()
    offset: Array | float = 0.0
    """Only an outcome's line has one."""

    def take(self, index: Array | slice) -> "Functions":
        offset = self.offset[index] if isinstance(self.offset, np.ndarray) else self.offset
        return Functions(self.rows[index], tuple(member.take(index) for member in self.members), offset)

    def times(self, factors: Array) -> "Functions":
        members = (Membership(level, factors[:, None] * values) for level, values in self.members)
        return Functions(factors[:, None] * self.rows, tuple(members))


class LeastSquares(NamedTuple):
    """A few rows with the data's XᵀX, Xᵀy and yᵀy."""

    X: Array
    y: Array
    n: float
    """How many rows they stand for."""


class Compact(NamedTuple):
    """A few rows for which RSS = ‖y − rows·θ − Z·b‖²."""

    rows: Array
    y: Array
    members: tuple[Membership, ...]


class Projection(NamedTuple):
    """Linear functions of θ, as constant + penalised·u + noise_sd × flat·z with z standard normal."""

    constant: Array
    penalised: Array
    flat: Array


class InterceptRow(NamedTuple):
    """The intercept's prior, as one more observation: target ~ Normal(slopes·ξ, sd²).

    Its sd does not follow σ, so it cannot join the data's rows. The spectrum and the coordinates count the intercept
    among the flat coefficients, and each form of the conditional posterior takes this row in at its own σ.
    """

    of_theta: Array
    """The linear function of θ that is the intercept."""
    slopes: Array
    target: float
    mean: float
    sd: float

    @property
    def log_volume(self) -> float:
        """The log of what its density is divided by."""
        return math.log(self.sd) + LOG_2PI / 2


@dataclass(frozen=True, eq=False)
class Regression:
    """There are four sets of coordinates.

    coefficients  The intercept and the weights, as users see them.
    θ             The same, with the fitted value at the columns' means in the intercept's place. Unlike the
                  intercept, that value does not move with the origin of X. The weights of any baselines follow.
    u             The penalised weights alone, less the prior's mean and in the prior's units.
    ξ             (flat_error, u), where the first part moves the flat coefficients along orthonormal columns.
    """

    data: Summary
    model: Model
    spectrum: Spectrum

    @classmethod
    def of(cls, data: Summary, model: Model) -> "Regression":
        return cls(data, model, diagonalise(data, model))

    def with_estimates(self, values: Mapping[str, float]) -> "Regression":
        """Hold some scales fixed. The spectrum does not depend on them."""
        return replace(self, model=self.model.with_estimates(values))

    def with_levels(self, levels: Levels) -> "Regression":
        """The same, with these in the place of its own ``levels``."""
        changed = replace(self)
        vars(changed)["levels"] = levels
        return changed

    @property
    def kept_rows(self) -> Rows:
        """For a likelihood that needs them."""
        self.data.require_whole()
        assert self.data.rows is not None
        return self.data.rows

    def reweighted(self, weights: Array) -> "Regression":
        """The same model and kept rows. The summary, and so θ and the spectrum, are those under these weights."""
        rows = self.kept_rows
        widths = tuple(len(grouping.terms) for grouping in self.model.groupings)
        data = Summary.of(rows._replace(precision=rows.each_precision * weights), widths)
        return Regression.of(replace(data, rows=rows), self.model)

    @property
    def size(self) -> int:
        """Of θ."""
        return self.coefficient_count + len(self.model.baselines)

    @property
    def coefficient_count(self) -> int:
        return self.data.width + int(self.model.intercept)

    @property
    def width(self) -> int:
        """How many numbers a linear function takes while it is worked on."""
        return len(self.levels.within) if self.model.multilevel else self.size

    @property
    def flat_count(self) -> int:
        return len(self.spectrum.flat_factor)

    @cached_property
    def in_first_block(self) -> Array:
        """Which entries of ξ have the estimator's ``prior``."""
        return np.pad(self.model.places(self.model.block), (self.flat_count, 0))

    @cached_property
    def penalised(self) -> Array:
        """Which entries of θ belong to a block."""
        mask = np.append(False, self.model.penalised) if self.model.intercept else self.model.penalised
        return self._with_baselines(mask, True)

    def _with_baselines(self, values: Array, theirs: Array | float = 0.0) -> Array:
        """From one value for each coefficient, along the last axis, to one for each entry of θ."""
        if not self.model.baselines:
            return values
        return np.concatenate([values, np.broadcast_to(theirs, (*values.shape[:-1], len(self.model.baselines)))], -1)

    @property
    def least_squares(self) -> LeastSquares:
        """A few rows for which RSS = ‖y − X·θ‖²."""
        data = self.data
        root = data.root(centred=self.model.intercept)
        if self.model.intercept:
            root = np.pad(root, ((1, 0), (1, 0)))
            root[0, 0] = np.sqrt(data.weight)
            root[0, -1] = np.sqrt(data.weight) * data.mean[-1]
        return LeastSquares(self._with_baselines(root[:, :-1]), root[:, -1], data.count)

    @cached_property
    def compact(self) -> Compact:
        """The same for a model that may have group effects."""
        data, cells = self.data, self.data.cells
        if cells is None:
            return Compact(*self.least_squares[:2], ())
        y = cells.data[:, -1] + cells.ones * data.origin[-1]
        if self.model.intercept:
            rows = np.column_stack([cells.ones, cells.data[:, :-1] - np.outer(cells.ones, data.offset[:-1])])
        else:
            rows = cells.data[:, :-1] + np.outer(cells.ones, data.origin[:-1])
        return Compact(self._with_baselines(rows), y, self._centred(cells.members))

    @cached_property
    def levels(self) -> Levels:
        """For a multilevel model. Its X is in the coordinates ξ."""
        rows, y, members = self.compact
        constant, slopes = self.slopes(rows)
        return Levels.of(self.model.groupings, members, np.column_stack([slopes, y - constant]))

    def weights(self, theta: Array) -> Array:
        return theta[..., int(self.model.intercept) : self.coefficient_count]

    def baselines(self, theta: Array) -> Array:
        return theta[..., self.coefficient_count :]

    def coefficients(self, theta: Array) -> Array:
        coefficients = np.array(theta[..., : self.coefficient_count], dtype=float)
        if self.model.intercept:
            coefficients[..., 0] -= self.weights(coefficients) @ self.data.mean[:-1]
        return coefficients

    def theta(self, coefficients: Array, baselines: Array | float = 0.0) -> Array:
        theta = np.array(coefficients, dtype=float)
        if self.model.intercept:
            theta[..., 0] += self.weights(theta) @ self.data.mean[:-1]
        return self._with_baselines(theta, baselines)

    def theta_from(self, other: "Regression", theta: Array) -> Array:
        """From the θ of the same model under other row weights, which move the columns' means."""
        return self.theta(other.coefficients(theta), other.baselines(theta))

    def rows(self, X: Array, intercept: Array | float = 1.0) -> Array:
        """The linear functions of θ that give ``intercept`` × the intercept + X·w."""
        X = X[:, : self.data.width]
        if not self.model.intercept:
            return self._with_baselines(np.asarray(X, dtype=float))
        share = np.reshape(intercept, (-1, 1))
        rows = np.empty((len(X), self.coefficient_count))
        rows[:, :1] = share
        np.subtract(X, share * self.data.origin[:-1], out=rows[:, 1:])
        rows[:, 1:] -= share * self.data.offset[:-1]
        return self._with_baselines(rows)

    def members(self, X: Array) -> tuple[Membership, ...]:
        """What X says of each grouping, in the columns after the features."""
        return self._centred(memberships(X, [len(grouping.terms) for grouping in self.model.groupings]))

    def functions(self, X: Array) -> Functions:
        """The line at each row of X."""
        return Functions(self.rows(X), self.members(X), X[:, self.data.width] if self.model.details.offset else 0.0)

    def observed(self, rows: Rows) -> Observed:
        return Observed.of(rows, self.data.width, self.model.details)

    def _centred(self, members: tuple[Membership, ...]) -> tuple[Membership, ...]:
        pairs = zip(members, self.model.term_matrices, strict=True)
        return tuple(Membership(level, values @ matrix) for (level, values), matrix in pairs)

    def known(self, members: tuple[Membership, ...]) -> tuple[Membership, ...]:
        """The same, with nothing from a level that is new."""
        result = []
        for grouping, (level, values) in zip(self.model.groupings, members, strict=True):
            new = level >= len(grouping.levels)
            result.append(Membership(np.where(new, 0, level), np.where(new[:, None], 0.0, values)))
        return tuple(result)

    def line(self, draws: Draws, functions: Functions) -> Array:
        """Their values, of shape (draws, functions). A new level's effects count as 0."""
        line = draws.theta @ functions.rows.T
        if isinstance(functions.offset, np.ndarray):
            line += functions.offset
        if functions.members:
            for effects, member in zip(draws.effects, self.known(functions.members), strict=True):
                line += member.line(effects)
        return np.asarray(line)

    def of_new_levels(self, draws: Draws, members: Sequence[Membership], rng: np.random.Generator) -> Array | float:
        """What their effects add to ``line``, drawn once for each draw. Rows of the same new level share them."""
        total = np.zeros((len(draws.theta), len(members[0].level))) if members else 0.0
        for grouping, (level, values) in zip(self.model.groupings, members, strict=False):
            assert isinstance(total, np.ndarray)
            new = level >= len(grouping.levels)
            labels, which = np.unique(level[new], return_inverse=True)
            total[:, new] += np.vecdot(groups.draws(grouping, draws.scales, len(labels), rng)[:, which], values[new])
        return total

    def contrasts(self, factors: Array) -> Array:
        """The linear functions of θ that give factors·coefficients."""
        return self.rows(self.weights(factors), factors[:, 0] if self.model.intercept else 0.0)

    @property
    def coefficient_rows(self) -> Array:
        """The linear functions of θ that give the coefficients themselves."""
        return self.contrasts(np.eye(self.coefficient_count))

    @cached_property
    def intercept_row(self) -> InterceptRow | None:
        """``None`` where the intercept has no prior, or an exact fit leaves that nothing to move."""
        prior = self.model.intercept_prior
        if prior is None or self.model.noiseless:
            return None
        rows = self.contrasts(np.eye(1, self.coefficient_count))
        constant, slopes = self.slopes(rows)
        return InterceptRow(rows[0], slopes[0], prior.mean - float(constant[0]), *prior)

    def resolution(self, theta: Array) -> Array:
        """How far rounding the fitted values can move the vector of all residuals, in the units of y."""
        size = self.data.spread(centred=False)
        coefficients = np.abs(self.coefficients(theta))
        terms = size[-1] + self.weights(coefficients) @ size[:-1]
        if self.model.intercept:
            terms = terms + coefficients[..., 0]
        return np.asarray(EPSILON * np.sqrt(self.data.weight) * terms)

    def units(self, theta: Array) -> Array:
        """u from θ."""
        u = self.model.unit.units(theta[..., self.penalised] - self.model.mean)
        return self.model.unit.with_exact_zeros(u) if self.model.selects else u

    def with_units(self, theta: Array, u: Array) -> Array:
        """θ with the penalised weights of u."""
        changed = theta.copy()
        changed[..., self.penalised] = self.model.mean + self.model.unit.weights(u)
        return changed

    def with_zeros(self, theta: Array, zeros: Array) -> Array:
        """θ with u at exactly 0 in this mask of the first block's weights."""
        u = self.units(theta)
        u[..., self.model.places(self.model.block)] *= ~zeros
        return self.with_units(theta, u + 0.0)  # Adding 0 turns −0 into 0.

    def expand(self, u: Array, flat_error: Array | float = 0.0) -> Array:
        """θ from u, with the flat coefficients off their best values by ``flat_error`` (noise_sd × z)."""
        spectrum = self.spectrum
        theta = np.empty((*u.shape[:-1], self.size))
        theta[..., self.penalised] = self.model.mean + self.model.unit.weights(u)
        target = spectrum.flat_target - u @ spectrum.coupling.T + flat_error
        theta[..., ~self.penalised] = solve_triangular(spectrum.flat_factor, target.T, check_finite=False).T
        if self.model.intercept:
            theta[..., 0] += self.data.mean[-1]
        return theta

    def flat_error(self, theta: Array) -> Array:
        """With ``units``, the inverse of ``expand``."""
        spectrum = self.spectrum
        flat = theta[..., ~self.penalised]
        if self.model.intercept:
            flat[..., 0] -= self.data.mean[-1]
        fitted = flat @ spectrum.flat_factor.T + self.units(theta) @ spectrum.coupling.T
        return np.asarray(fitted - spectrum.flat_target)

    def theta_of(self, xi: Array) -> Array:
        return self.expand(xi[..., self.flat_count :], xi[..., : self.flat_count])

    def xi_of(self, theta: Array) -> Array:
        return np.hstack([self.flat_error(theta), self.units(theta)])

    def slopes(self, rows: Array) -> tuple[Array, Array]:
        """Linear functions of θ, as constant + slopes·ξ."""
        constant, penalised, flat = self.project(rows)
        return constant, np.hstack([flat, penalised])

    def project(self, rows: Array) -> Projection:
        spectrum = self.spectrum
        flat = solve_triangular(spectrum.flat_factor, rows[:, ~self.penalised].T, trans="T").T
        penalised = self.model.unit.per_unit(rows[:, self.penalised]) - flat @ spectrum.coupling
        return Projection(rows @ self.expand(np.zeros(len(spectrum.basis))), penalised, flat)
