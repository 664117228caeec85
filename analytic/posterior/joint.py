"""The joint posterior of the coefficients, however it was obtained."""

from collections.abc import Mapping
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from ..arrays import Array, Seed, dense, generator
from ..data.cells import Membership
from ..errors import listed
from ..group_basis import CENTRED
from ..regression import Functions, repeated
from .components import Components, Twin
from .distributions.frozen import Distribution, ScaleDistribution, as_text
from .distributions.scales import PointMass
from .particles import Particles
from .predictive import Prediction
from .response import Response

Kind = TypeVar("Kind", bound=Components, covariant=True)


class Posterior(Generic[Kind]):
    """The coefficients, intercept first, with every learned scale integrated out."""

    def __init__(self, components: Kind) -> None:
        self.components = components
        self.regression = components.regression
        self._scales: dict[str, Distribution] = {}

    def __repr__(self) -> str:
        return as_text("Posterior of the coefficients", self.marginals(), self.names)

    @property
    def names(self) -> list[str]:
        return self.regression.model.names

    @property
    def mean(self) -> Array:
        return self._mean.copy()

    @property
    def cov(self) -> Array:
        return self._cov.copy()

    @property
    def centre(self) -> Array:
        """The mean of θ, or a central value where there is none."""
        return self.components.centre

    @cached_property
    def _mean(self) -> Array:
        mean = self.regression.coefficients(self.centre)
        if min(self.components.finite_moments.values()):
            return mean
        return np.where(np.isnan(self.marginals().mean()), np.nan, mean)

    @cached_property
    def _cov(self) -> Array:
        rows = self.regression.coefficient_rows
        cov = self.components.moments.between(rows)
        infinite = self.components.order(rows, noise=False) < 2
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
            batch = PointMass(float(fixed[name][0])) if name in fixed else self.components.scale_batch(name)
            is_correlation = name.removeprefix(CENTRED) in model.signed
            support = (-1.0, 1.0) if is_correlation else (0.0, np.inf)
            if prior := model.bounded.get(name):
                support = prior.lower, prior.upper
            self._scales[name] = ScaleDistribution(batch, support)
        return self._scales[name]

    def contrast(self, factors: Mapping[str, float]) -> Distribution:
        """The distribution of Σ factor × coefficient, such as ``{"a": 1, "b": -1}`` for a − b."""
        names = self.names
        if unknown := [name for name in factors if name not in names]:
            raise ValueError(f"No coefficient is called {listed(unknown)}. Use names among {listed(names)}.")
        vector = np.array([[factors.get(name, 0.0) for name in names]], dtype=float)
        if not np.isfinite(vector).all():
            raise ValueError(f"The contrast {dict(factors)} has a NaN or an infinity. Give finite factors.")
        return Prediction(self.components, (), Functions(self.regression.contrasts(vector)).take)

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        """Joint draws of shape (size, len(names))."""
        draws = self.components.sample(1 if size is None else size, generator(random_state), effects=False)
        coefficients = self.regression.coefficients(draws.theta)
        return coefficients[0] if size is None else coefficients

    def linear(self, rows: Array) -> Distribution:
        """These linear functions of θ, side by side."""
        return Prediction(self.components, (len(rows),), Functions(rows).take)

    def marginals(self) -> Distribution:
        """All the coefficients' marginals, side by side."""
        size = self.regression.coefficient_count

        def functions(part: slice) -> Functions:
            return Functions(self.regression.contrasts(np.eye(part.stop - part.start, size, part.start)))

        return Prediction(self.components, (size,), functions)

    def predictive(self, X: Array, noise: bool = True) -> Prediction | Response:
        if self.regression.model.outcome:
            assert isinstance(self.components, Particles)
            return Response(self.components, X, noise)
        noise = noise and not self.regression.model.noiseless
        return Prediction(self.components, (X.shape[0],), lambda part: self.regression.functions(dense(X[part])), noise)

    def effects(self, place: int, chosen: Array | None = None) -> Distribution:
        """Those of one grouping, side by side, level after level; or the ``chosen`` ones among them."""
        model = self.regression.model
        own = model.groupings[place]
        index = np.arange(own.size) if chosen is None else chosen

        def functions(part: slice) -> Functions:
            level, term = np.divmod(index[part], len(own.terms))
            members = [Membership(0 * level, np.zeros((len(level), len(g.terms)))) for g in model.groupings]
            members[place] = Membership(level, model.term_matrices[place][term])
            return Functions(np.zeros((len(level), self.regression.size)), tuple(members))

        return Prediction(self.components, (len(index),), functions)


Solution = Posterior[Twin]
