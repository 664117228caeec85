"""What the kernels for the sparse priors share. The notation is in __init__.py.

They visit one weight at a time, so they hold the data as the normal equations: G = Q·D⁻¹·Qᵀ and c = Q·D⁻¹·b.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ....analytic.interface import NOISE_SD, Array, Draws, Guide
from . import collapsed, linalg
from .compiling import compiled
from .directions import Directions, directions_of
from .scales import LogScales, ScaleModel, log_scales_of, named_scales, scale_model_of
from .weights import Marginal

MOST_COLUMNS = 10_000
"""G then takes 800 MB."""


class Equations(NamedTuple):
    directions: Directions
    gram: Array
    cross: Array

    @classmethod
    def of(cls, directions: Directions) -> "Equations":
        weighted = directions.basis / directions.error_variance
        return cls(directions, weighted @ directions.basis.T, weighted @ directions.estimate)


class State(NamedTuple):
    scales: LogScales
    step: collapsed.Step
    local: Array
    """λ."""
    u: Array


@compiled
def marginalise(equations: Equations, columns: Array, variances: Array) -> Marginal:
    """Integrate out these weights, whose variances over σ² are given, through the factor of G + diag(1 / variances)."""
    size = len(columns)
    gram = np.empty((size, size))
    precisions = np.empty(size)
    for a in range(size):
        precisions[a] = 1 / variances[a]
        for b in range(size):
            gram[a, b] = equations.gram[columns[a], columns[b]]
    lower = linalg.cholesky(precisions, 1.0, gram)
    mean = linalg.solve_factored(lower, _cross(equations, columns))

    # The sum of squares comes from the residuals themselves. As a difference, a close fit would lose it to rounding.
    basis, estimate, error_variance = equations.directions
    fitted = np.zeros(len(estimate))
    squares = 0.0
    log_det = 0.0
    for a in range(size):
        squares += mean[a] ** 2 * precisions[a]
        log_det += math.log(lower[a, a] ** 2 * variances[a])
        for i in range(len(estimate)):
            fitted[i] += basis[columns[a], i] * mean[a]
    for i in range(len(estimate)):
        squares += (estimate[i] - fitted[i]) ** 2 / error_variance[i]
    return Marginal(squares, log_det, lower)


@compiled
def _cross(equations: Equations, columns: Array) -> Array:
    cross = np.empty(len(columns))
    for a in range(len(columns)):
        cross[a] = equations.cross[columns[a]]
    return cross


@compiled
def draw(equations: Equations, columns: Array, lower: Array, log_noise: float, rng: np.random.Generator) -> Array:
    """u, from the factor L that ``marginalise`` gave: (LLᵀ)⁻¹(c + σLz) for these weights, and 0 for the others."""
    pull = _cross(equations, columns)
    for a in range(len(columns)):
        error = math.exp(log_noise) * rng.standard_normal()
        for b in range(a, len(columns)):
            pull[b] += lower[b, a] * error
    solved = linalg.solve_factored(lower, pull)
    u = np.zeros(len(equations.cross))
    for a in range(len(columns)):
        u[columns[a]] = solved[a]
    return u


@compiled
def record(state: State, row: Array) -> None:
    row[0] = state.scales.noise
    row[1] = state.scales.ratio
    for j in range(len(state.u)):
        row[2 + j] = state.u[j]


class SparseKernel(ABC):
    """A ``kernels.Kernel``. A row of its trace holds log σ, log ρ and u.

    The general sweep calls ``local_at`` and ``run`` with equations of its own.
    """

    def __init__(self, guide: Guide) -> None:
        self._regression = guide.regression
        self._prior = self._regression.model.block.prior
        if len(self._regression.spectrum.basis) > MOST_COLUMNS:
            raise ValueError(
                f"The {self._prior.name} prior is sampled for at most {MOST_COLUMNS:,} columns. "
                "Drop some, or use the Gaussian prior."
            )
        self._equations = Equations.of(directions_of(self._regression))
        self._model = scale_model_of(guide)

    @staticmethod
    @abstractmethod
    def local_at(x: Array, rank: int) -> Array:
        """Local variances to start from, which suit these standardised weights."""

    @staticmethod
    @abstractmethod
    def run(
        prior: Any,
        equations: Equations,
        model: ScaleModel,
        state: State,
        tuning: bool,
        rng: np.random.Generator,
        trace: Array,
    ) -> State:
        """Fill the trace with draws."""

    @property
    def work(self) -> float:
        return len(self._equations.cross) * self._regression.spectrum.rank**2

    def init(self, draw: Draws) -> State:
        rank = self._regression.spectrum.rank
        scales = log_scales_of(self._regression, draw)
        u = self._regression.units(draw.theta[0])
        local = self.local_at(u / math.exp(scales.noise + scales.ratio), rank)
        return State(scales, collapsed.first_step(self._model, rank), local, u)

    def advance(self, state: State, count: int, tuning: bool, rng: np.random.Generator) -> tuple[State, Array]:
        trace = np.empty((count, 2 + len(state.u)))
        return self.run(self._prior, self._equations, self._model, state, tuning, rng, trace), trace

    def complete(self, trace: Array, rng: np.random.Generator) -> Draws:
        scales = named_scales(self._model, trace)
        z = rng.standard_normal((len(trace), len(self._regression.spectrum.flat_factor)))
        return Draws(self._regression.expand(trace[:, 2:], scales[NOISE_SD][:, None] * z), scales)
