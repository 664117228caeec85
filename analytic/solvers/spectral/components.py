"""The conditional posteriors over which a Gaussian model mixes: one for each point of its space of scales."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...priors.scales import Conjugate
from ...regression import Regression
from ..residual import ResidualFactor
from ..scales.quadrature import THOROUGH, Grid
from ..scales.space import Likelihood, ScaleSpace
from . import conditional


class NodeScales(NamedTuple):
    prior_scale: Array
    ratio: Array
    """t/σ."""
    noise: Array
    """σ, or the Student-t's scale in its place."""


class Components(ABC):
    regression: Regression
    space: ScaleSpace
    df: float
    """Of each component: ``inf`` for a Gaussian."""

    @property
    @abstractmethod
    def log_baseline(self) -> float:
        """The constant that ``log_likelihood``, and so a grid's total, leaves out."""

    @abstractmethod
    def log_likelihood(self, log_scale: Array, log_noise: Array) -> Array: ...

    @abstractmethod
    def at(self, points: Array) -> NodeScales: ...

    @abstractmethod
    def grid_for(self, likelihood: Likelihood) -> Grid: ...

    def grid(self) -> Grid:
        return self.grid_for(self.log_likelihood)


class GaussianComponents(Components):
    """Both scales are given."""

    df = math.inf

    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        self.space = ScaleSpace(regression, without_noise=regression.model.noiseless)

    @property
    def log_baseline(self) -> float:
        return ResidualFactor.of(self.regression).log_baseline

    def log_likelihood(self, log_scale: Array, log_noise: Array) -> Array:
        return conditional.log_likelihood(self.regression, log_scale, log_noise)

    def at(self, points: Array) -> NodeScales:
        logs = self.space.logs(points)
        noise = np.zeros(len(points)) if self.regression.model.noiseless else np.exp(logs.noise)
        return NodeScales(np.exp(logs.scale), np.exp(logs.absolute - logs.noise), noise)

    def grid_for(self, likelihood: Likelihood) -> Grid:
        return self.space.grid(likelihood, self.space.modes(likelihood), THOROUGH)


class StudentComponents(Components):
    """Only t/σ is given, and σ is integrated out in closed form: the normal-inverse-gamma model.

    With Q = the residual + the noise prior's squares + the shrinkage's squares, σ² is Q / χ²(df), and

        p(y | t/σ) = constant × Γ(df/2) × (Q/2)^(−df/2) / (2 × volume).
    """

    def __init__(self, regression: Regression, noise: Conjugate) -> None:
        self.regression = regression
        self.space = ScaleSpace(regression, without_noise=True)
        self._noise_prior = noise
        prior_df, prior_squares = noise.pseudo_data
        self.df = regression.spectrum.dof + prior_df
        self._least_squares = regression.spectrum.residual + prior_squares
        """Q as t/σ → ∞. The baseline is the likelihood at this Q, or at Q = 1 if this is 0."""

    @property
    def log_baseline(self) -> float:
        constant = self.regression.spectrum.log_constant + self._noise_prior.log_constant
        squares = self._least_squares or 1.0
        return constant + math.lgamma(self.df / 2) - self.df / 2 * math.log(squares / 2) - math.log(2)

    def log_likelihood(self, log_scale: Array, log_noise: Array) -> Array:
        squares, log_volume = conditional.shrinkage(self.regression, log_scale - log_noise)
        log_growth = np.log1p(squares / self._least_squares) if self._least_squares else np.log(squares)
        return np.asarray(-self.df / 2 * log_growth - log_volume)

    def at(self, points: Array) -> NodeScales:
        log_ratio = self.space.logs(points).absolute
        squares = self._least_squares + conditional.shrinkage(self.regression, log_ratio).squares
        ratio = np.exp(log_ratio)
        return NodeScales(prior_scale=ratio, ratio=ratio, noise=np.sqrt(squares / self.df))

    def grid_for(self, likelihood: Likelihood) -> Grid:
        modes = self.space.modes(likelihood)
        return self.space.grid(likelihood, modes, THOROUGH, log_noise=lambda points: np.log(self.at(points).noise))


def of(regression: Regression) -> Components:
    """Student-t's wherever σ can be integrated out, since that spares the grid an axis."""
    model = regression.model
    if isinstance(model.noise, Conjugate) and model.block.relative:
        return StudentComponents(regression, model.noise)
    return GaussianComponents(regression)
