"""The joint posterior of the coefficients, however it was obtained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array, Seed, blocks, generator, sum_of_squares
from .distributions.frozen import Distribution, Pieces, ScaleDistribution
from .distributions.scales import PointMass, ScaleBatch
from .errors import listed
from .problem import Draws, Problem
from .resolved import NOISE_SD
from .tails import SEEN, UNSEEN, finite_moments


@dataclass(frozen=True)
class Accuracy:
    """How an analytic answer was obtained, and bounds on its numerical error, rounding aside."""

    method: str
    error: float
    """Of any parameter's mean or sd, in posterior sds. ``inf`` when there is no bound."""
    quantile_error: float
    """Of any parameter's median or 95% limits, in posterior sds."""
    log_evidence_error: float

    @property
    def approximate(self) -> bool:
        return bool(np.isinf(self.error))

    def __str__(self) -> str:
        if self.approximate:
            return f"{self.method}: approximate, with no error bound"
        if not self.quantile_error:
            return f"{self.method}: exact to rounding"
        return (
            f"{self.method}: means and sds within {max(self.error, 1e-15):.1g} posterior sd, "
            f"quantiles within {self.quantile_error:.1g}"
        )


class Posterior(ABC):
    """The coefficients, intercept first, with every learned scale integrated out.

    Subclasses describe linear functions of θ (see ``Problem``), which ``rows`` holds one to a row.
    """

    effective_draws = np.inf
    """How many independent draws would be as precise."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._scales: dict[str, Distribution] = {}

    @property
    @abstractmethod
    def centre(self) -> Array:
        """The mean of θ, or a central value where there is none."""

    @abstractmethod
    def covariance(self, rows: Array) -> Array: ...

    @abstractmethod
    def variance(self, rows: Array) -> Array: ...

    @abstractmethod
    def pieces(self, rows: Array, noise: bool) -> Pieces:
        """The distributions of the linear functions, each plus the noise if asked."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Draws: ...

    @abstractmethod
    def scale_batch(self, name: str) -> ScaleBatch: ...

    @property
    @abstractmethod
    def noise_variance(self) -> float:
        """The mean of σ², where it exists."""

    @cached_property
    def names(self) -> list[str]:
        return self.problem.prior.names

    @cached_property
    def mean(self) -> Array:
        mean = self.problem.coefficients(self.centre)
        return mean if min(self.moments.values()) else np.where(np.isnan(self.marginals().mean()), np.nan, mean)

    @cached_property
    def cov(self) -> Array:
        rows = self.problem.contrasts(np.eye(self.problem.size))
        cov, infinite = self.covariance(rows), self.order(rows, noise=False) < 2
        cov[infinite], cov[:, infinite] = np.nan, np.nan
        cov[infinite, infinite] = np.inf
        return cov

    def marginal(self, name: str) -> Distribution:
        """The distribution of a coefficient, or of ``noise_sd`` or ``prior_scale``."""
        prior = self.problem.prior
        if name not in prior.scales:
            return self.contrast({name: 1.0})
        if name not in self._scales:
            batch = PointMass(prior.fixed[name]) if name in prior.fixed else self.scale_batch(name)
            self._scales[name] = ScaleDistribution(batch)
        return self._scales[name]

    def contrast(self, factors: Mapping[str, float]) -> Distribution:
        """The distribution of Σ factor × coefficient, such as ``{"a": 1, "b": -1}`` for a − b."""
        if unknown := [name for name in factors if name not in self.names]:
            raise ValueError(f"No coefficient is called {listed(unknown)}. Use names among {listed(self.names)}.")
        vector = np.array([[factors.get(name, 0.0) for name in self.names]], dtype=float)
        if not np.isfinite(vector).all():
            raise ValueError(f"The contrast {dict(factors)} has a NaN or an infinity. Give finite factors.")
        return Linear(self, (), lambda part: self.problem.contrasts(vector))

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        """Joint draws of shape (size, len(names))."""
        draws = self.problem.coefficients(self.sample(1 if size is None else size, generator(random_state)).theta)
        return draws[0] if size is None else draws

    def marginals(self) -> Distribution:
        """All the coefficients' marginals, side by side."""
        size = self.problem.size
        return Linear(
            self, (size,), lambda part: self.problem.contrasts(np.eye(part.stop - part.start, size, part.start))
        )

    def predictive(self, X: Array, noise: bool = True) -> "Linear":
        return Linear(self, (len(X),), lambda part: self.problem.rows(X[part]), noise)

    @cached_property
    def moments(self) -> dict[str, int]:
        """How many of the first two moments exist, for each way in which a coefficient can spread."""
        orders = finite_moments(self.problem)
        return {
            NOISE_SD: orders[NOISE_SD],
            SEEN: orders[SEEN],
            UNSEEN: 2 if self.problem.reduction.full_rank else orders[UNSEEN],
        }

    def order(self, rows: Array, noise: bool) -> Array:
        """How many of the first two moments each linear function has."""
        if min(self.moments.values()) == 2:
            return np.full(len(rows), 2)
        _, penalised, flat = self.problem.project(rows)
        size = sum_of_squares(penalised)
        involved = {
            NOISE_SD: flat.any(axis=1) | noise,
            SEEN: size > 0,
            UNSEEN: sum_of_squares(self.problem.reduction.unseen(penalised)) > 1e-20 * size,
        }
        return np.asarray(np.min([np.where(involved[kind], n, 2) for kind, n in self.moments.items()], axis=0))


class Solution(Posterior):
    """A posterior found without a Markov chain."""

    log_evidence: float

    @property
    def effective_tail_draws(self) -> float:
        """Like ``effective_draws``, for the least precise 5% tail."""
        return self.effective_draws

    @property
    @abstractmethod
    def accuracy(self) -> Accuracy: ...


class Linear(Distribution):
    """Linear functions of θ. Their rows are made a block at a time, so memory does not grow with their number."""

    def __init__(
        self, posterior: Posterior, shape: tuple[int, ...], rows: Callable[[slice], Array], noise: bool = False
    ) -> None:
        self._posterior, self.shape, self._rows, self._noise = posterior, shape, rows, noise

    def _blocks(self, cells_each: int = 64) -> Iterator[tuple[slice, Array]]:
        for part in blocks(int(np.prod(self.shape)), max(self._posterior.problem.size, cells_each)):
            yield part, self._rows(part)

    def _pieces(self) -> Pieces:
        for part, rows in self._blocks():
            for columns, batch in self._posterior.pieces(rows, self._noise):
                yield part.start + columns, batch

    def _moment(self, order: int, compute: Callable[[Array], Array], otherwise: float) -> Any:
        exists = self._posterior.order
        parts = [np.where(exists(rows, self._noise) >= order, compute(rows), otherwise) for _, rows in self._blocks()]
        return np.concatenate(parts).reshape(self.shape)[()]

    def mean(self) -> Any:
        return self._moment(1, lambda rows: rows @ self._posterior.centre, np.nan)

    def var(self) -> Any:
        noise = self._posterior.noise_variance if self._noise else 0.0
        return self._moment(2, lambda rows: self._posterior.variance(rows) + noise, np.inf)

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        return self.given(self._posterior.sample(count, rng), rng)

    def given(self, draws: Draws, rng: np.random.Generator) -> Array:
        """One value of each quantity for each of these draws of the parameters."""
        values = np.hstack([draws.theta @ rows.T for _, rows in self._blocks()])
        if self._noise:
            values += draws.noise_sd[:, None] * rng.standard_normal(values.shape)
        return values
