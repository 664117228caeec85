"""The joint posterior of the coefficients, however it was obtained."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ..arrays import Array, Seed, dense, generator, sum_of_squares
from ..errors import listed
from ..existence import SEEN, UNSEEN, finite_moments
from ..group_basis import CENTRED
from ..model import NOISE_SD
from ..priors.sparse import SparsePrior
from ..regression import Draws, Regression, repeated
from .accuracy import Accuracy
from .distributions.frozen import Distribution, Pieces, ScaleDistribution
from .distributions.scales import PointMass, ScaleBatch
from .predictive import Linear, Prediction
from .sketch import Sketch


class Posterior(ABC):
    """The coefficients, intercept first, with every learned scale integrated out.

    Subclasses describe linear functions of θ (see ``Regression``), which ``rows`` holds one to a row.
    """

    effective_draws = np.inf
    """How many independent draws would be as precise."""

    def __init__(self, regression: Regression) -> None:
        self.regression = regression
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

    @property
    def sketch(self) -> Sketch | None:
        """A cheap stand-in for the predictive, where there is one."""
        return None

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Draws: ...

    @abstractmethod
    def scale_batch(self, name: str) -> ScaleBatch: ...

    @property
    @abstractmethod
    def noise_variance(self) -> float:
        """The mean of σ², where it exists."""

    @property
    def names(self) -> list[str]:
        return self.regression.model.names

    @property
    def mean(self) -> Array:
        return self._mean.copy()

    @property
    def cov(self) -> Array:
        return self._cov.copy()

    @cached_property
    def _mean(self) -> Array:
        mean = self.regression.coefficients(self.centre)
        return mean if min(self.moments.values()) else np.where(np.isnan(self.marginals().mean()), np.nan, mean)

    @cached_property
    def _cov(self) -> Array:
        rows = self.regression.coefficient_rows
        cov, infinite = self.covariance(rows), self.order(rows, noise=False) < 2
        cov[infinite], cov[:, infinite] = np.nan, np.nan
        cov[infinite, infinite] = np.inf
        return cov

    def marginal(self, name: str) -> Distribution:
        """The distribution of a coefficient, or of a scale such as ``noise_sd``."""
        model = self.regression.model
        if name not in (*model.scales, *model.centred.values()):
            return self.contrast({name: 1.0})
        if name not in self._scales:
            fixed = model.reported(repeated(model.fixed, 1))
            batch = PointMass(float(fixed[name][0])) if name in fixed else self.scale_batch(name)
            is_correlation = name.removeprefix(CENTRED) in model.correlations
            self._scales[name] = ScaleDistribution(batch, (-1.0, 1.0) if is_correlation else (0.0, np.inf))
        return self._scales[name]

    def contrast(self, factors: Mapping[str, float]) -> Distribution:
        """The distribution of Σ factor × coefficient, such as ``{"a": 1, "b": -1}`` for a − b."""
        names = self.names
        if unknown := [name for name in factors if name not in names]:
            raise ValueError(f"No coefficient is called {listed(unknown)}. Use names among {listed(names)}.")
        vector = np.array([[factors.get(name, 0.0) for name in names]], dtype=float)
        if not np.isfinite(vector).all():
            raise ValueError(f"The contrast {dict(factors)} has a NaN or an infinity. Give finite factors.")
        return Linear(self, (), lambda part: self.regression.contrasts(vector))

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        """Joint draws of shape (size, len(names))."""
        draws = self.regression.coefficients(self.sample(1 if size is None else size, generator(random_state)).theta)
        return draws[0] if size is None else draws

    def linear(self, rows: Array) -> Distribution:
        """These linear functions of θ, side by side."""
        return Linear(self, (len(rows),), rows.__getitem__)

    def marginals(self) -> Distribution:
        """All the coefficients' marginals, side by side."""
        size = self.regression.coefficient_count
        return Linear(
            self, (size,), lambda part: self.regression.contrasts(np.eye(part.stop - part.start, size, part.start))
        )

    def predictive(self, X: Array, noise: bool = True) -> Prediction:
        return Linear(self, (X.shape[0],), lambda part: self.regression.rows(dense(X[part])), noise)

    @cached_property
    def moments(self) -> dict[str, int]:
        """How many of the first two moments exist, for each way in which a coefficient can spread."""
        orders = finite_moments(self.regression)
        return {
            NOISE_SD: orders[NOISE_SD],
            SEEN: orders[SEEN],
            UNSEEN: 2 if self.regression.spectrum.full_rank else orders[UNSEEN],
        }

    def order(self, rows: Array, noise: bool) -> Array:
        """How many of the first two moments each linear function has."""
        orders = self._order_by_the_scales(rows, noise)
        model = self.regression.model
        if isinstance(prior := model.block.prior, SparsePrior) and not prior.has_moments:
            columns = self.regression.least_squares.X[:, self.regression.penalised]
            keep_their_prior = ~model.unit.per_unit(columns).any(axis=0) & model.places(model.block)
            orders[self.regression.project(rows).penalised[:, keep_their_prior].any(axis=1)] = 0
        return orders

    def _order_by_the_scales(self, rows: Array, noise: bool) -> Array:
        if min(self.moments.values()) == 2:
            return np.full(len(rows), 2)
        _, penalised, flat = self.regression.project(rows)
        size = sum_of_squares(penalised)
        involved = {
            NOISE_SD: flat.any(axis=1) | noise,
            SEEN: size > 0,
            UNSEEN: sum_of_squares(self.regression.spectrum.unseen(penalised)) > 1e-20 * size,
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
