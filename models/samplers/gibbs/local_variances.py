"""A sparse prior's kernel, as the prior's part of the general sweep.

Given the other scales and any rows' weights, everything but the sparse weights is Gaussian, and integrates out. What is
left is an ordinary regression, on which the kernel moves the local variances and the prior's scale.
"""

import math

import numpy as np

from ....analytic.interface import EPSILON, PRIOR_SCALE, Array, Collapsed, Regression
from ..position import Position
from . import collapsed, hyperpriors
from .directions import Directions
from .kernels import module_of
from .scales import LogScales, ScaleModel
from .sparse import Equations, SparseKernel, State


class ByKernel:
    """``LocalVariances``. Every other chain starts with no weights, and the rest with all."""

    moves_its_scale = True

    def __init__(self, regression: Regression, chains: int, rng: np.random.Generator) -> None:
        model = regression.model
        self._regression = regression
        self._rng = rng
        self._kernel: type[SparseKernel] = module_of(model).Kernel
        self._model = ScaleModel(
            noise_prior=hyperpriors.form(None),
            scale_prior=hyperpriors.form(model.hyperpriors.get(PRIOR_SCALE)),
            learn_noise=False,
            learn_scale=PRIOR_SCALE in model.hyperpriors,
            relative=model.block.relative,
            dof=0.0,
            residual=0.0,
            central_log_noise=0.0,
        )
        rank, width = regression.spectrum.rank, len(model.block.names)
        self._local = np.array([self._kernel.local_at(np.full(width, 1.0 - k % 2), rank) for k in range(chains)])
        self._steps = [collapsed.first_step(self._model, rank)] * chains
        self.variances: Array | None = self._local

    def redraw(self, collapsed: Collapsed, position: Position, tuning: bool) -> Array:
        model, draws = self._regression.model, position.draws
        u = self._regression.units(draws.theta)[:, model.places(model.block)]
        ratios = model.block.absolute_scale(draws.scales) / draws.noise_sd
        points = position.points.copy()
        trace = np.empty((1, 2 + u.shape[1]))
        for k, gram in enumerate(collapsed.left_to_the_prior(draws.scales)):
            scales = LogScales(math.log(draws.noise_sd[k]), math.log(ratios[k]))
            state = State(scales, self._steps[k], self._local[k].copy(), u[k].copy())
            state = self._kernel.run(model.block.prior, _equations(gram), self._model, state, tuning, self._rng, trace)
            self._steps[k], self._local[k] = state.step, state.local
            if prior := model.bounded.get(PRIOR_SCALE):
                scale = draws.scales[PRIOR_SCALE][k] * math.exp(state.scales.ratio - scales.ratio)
                points[k, collapsed.space.place[PRIOR_SCALE]] = prior.coordinate(scale)
            elif self._model.learn_scale:
                points[k, collapsed.space.place[PRIOR_SCALE]] += state.scales.ratio - scales.ratio
        return points


def _equations(gram: Array) -> Equations:
    squares, basis = np.linalg.eigh(gram[:-1, :-1])
    seen = squares > len(squares) * EPSILON * squares.max()
    basis = np.array(basis[:, seen], order="C")
    return Equations.of(Directions(basis, gram[-1, :-1] @ basis / squares[seen], 1 / squares[seen]))
