"""One regression problem: the data's summary, the resolved prior, and the coordinates that tie them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from .arrays import EPSILON, Array
from .reduction import Reduction, reduce
from .resolved import NOISE_SD, PRIOR_SCALE, ResolvedPrior
from .summary import Summary


class Draws(NamedTuple):
    """Points of the joint posterior, one per row. A fixed scale is repeated."""

    theta: Array
    noise_sd: Array
    prior_scale: Array

    @property
    def scales(self) -> dict[str, Array]:
        return {NOISE_SD: self.noise_sd, PRIOR_SCALE: self.prior_scale}

    def take(self, index: Any) -> "Draws":
        return Draws(*(values[index] for values in self))


class Projection(NamedTuple):
    """Linear functions of θ, as constant + penalised·u + noise_sd × flat·z with z standard normal."""

    constant: Array
    penalised: Array
    flat: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """Work is done on θ: the weights, preceded, if there is an intercept, by the fitted value at the
    columns' means. Unlike the intercept, that value does not move with the origin of X.
    """

    data: Summary
    prior: ResolvedPrior
    reduction: Reduction

    @classmethod
    def of(cls, data: Summary, prior: ResolvedPrior) -> "Problem":
        return cls(data, prior, reduce(data, prior))

    def with_prior(self, **changes: Any) -> "Problem":
        """Change the scales or their priors, which leaves the reduction as it is."""
        return replace(self, prior=replace(self.prior, **changes))

    @property
    def size(self) -> int:
        return self.data.width + self.prior.intercept

    @cached_property
    def penalised(self) -> Array:
        """Which entries of θ have a proper prior."""
        return np.concatenate([np.zeros(int(self.prior.intercept), dtype=bool), self.prior.penalised])

    def weights(self, theta: Array) -> Array:
        return theta[..., int(self.prior.intercept) :]

    def coefficients(self, theta: Array) -> Array:
        """θ with the intercept in its first place."""
        return self._shifted(theta, -1.0)

    def theta(self, coefficients: Array) -> Array:
        return self._shifted(coefficients, 1.0)

    def _shifted(self, values: Array, sign: float) -> Array:
        values = np.array(values, dtype=float)
        if self.prior.intercept:
            values[..., 0] += sign * (values[..., 1:] @ self.data.mean[:-1])
        return values

    def rows(self, X: Array, intercept: Array | float = 1.0) -> Array:
        """The linear functions of θ that give ``intercept`` × the intercept + X·w."""
        if not self.prior.intercept:
            return np.asarray(X, dtype=float)
        share = np.reshape(intercept, (-1, 1))
        rows = np.empty((len(X), self.size))
        rows[:, :1] = share
        rows[:, 1:] = (X - share * self.data.origin[:-1]) - share * self.data.offset[:-1]
        return rows

    def contrasts(self, factors: Array) -> Array:
        """The linear functions of θ that give factors·coefficients."""
        return self.rows(self.weights(factors), factors[:, 0])

    def resolution(self, theta: Array) -> Array:
        """How far rounding the fitted values can move the vector of all residuals, in the units of y."""
        size, coefficients = self.data.spread(centred=False), np.abs(self.coefficients(theta))
        terms = size[-1] + self.weights(coefficients) @ size[:-1] + self.prior.intercept * coefficients[..., 0]
        return np.asarray(EPSILON * np.sqrt(self.data.count) * terms)

    def units(self, theta: Array) -> Array:
        """u: the penalised weights, less the prior's mean, in the prior's units."""
        return self.prior.to_units(theta[..., self.penalised] - self.prior.mean)

    def expand(self, u: Array, flat_error: Array | float = 0.0) -> Array:
        """θ from u, with the flat coefficients off their best values by ``flat_error`` (noise_sd × z)."""
        reduction = self.reduction
        theta = np.empty((*u.shape[:-1], self.size))
        theta[..., self.penalised] = self.prior.mean + self.prior.from_units(u)
        target = reduction.flat_target - u @ reduction.coupling.T + flat_error
        theta[..., ~self.penalised] = solve_triangular(reduction.flat_factor, target.T, check_finite=False).T
        if self.prior.intercept:
            theta[..., 0] += self.data.mean[-1]
        return theta

    def flat_error(self, theta: Array) -> Array:
        """With ``units``, the inverse of ``expand``."""
        reduction, flat = self.reduction, theta[..., ~self.penalised]
        if self.prior.intercept:
            flat[..., 0] -= self.data.mean[-1]
        fitted = flat @ reduction.flat_factor.T + self.units(theta) @ reduction.coupling.T
        return np.asarray(fitted - reduction.flat_target)

    def project(self, rows: Array) -> Projection:
        reduction = self.reduction
        flat = solve_triangular(reduction.flat_factor, rows[:, ~self.penalised].T, trans="T").T
        penalised = self.prior.per_unit(rows[:, self.penalised]) - flat @ reduction.coupling
        return Projection(rows @ self.expand(np.zeros(len(reduction.basis))), penalised, flat)
