"""A sparse prior beside group effects or smooths: the step that multilevel.py takes for its local variances.

Given the other scales, everything but the sparse weights is Gaussian, and integrates out. What is left is an ordinary
regression, on which the prior's own kernel moves the local variances and the prior's scale. To the rest of the sampler
that scale is a constant, and the local variances carry its changes.
"""

import math
from importlib import import_module

import numpy as np

from ...analytic.interface import EPSILON, PRIOR_SCALE, Array, Collapsed, Draws, Regression
from .gibbs import collapsed, hyperpriors
from .gibbs.directions import Directions
from .gibbs.kernels import KERNELS
from .gibbs.scales import LogScales, ScaleModel
from .gibbs.sparse import Equations, SparseKernel, State


class SparseLocals:
    """A ``multilevel.Locals``. Every other chain starts with no weights, and the rest with all."""

    def __init__(self, regression: Regression, chains: int) -> None:
        model = regression.model
        self._regression = regression
        self._places = model.places(model.block)
        module = import_module(KERNELS[model.block.prior.name, "normal"], collapsed.__package__)
        self._kernel: type[SparseKernel] = module.Kernel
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
        self.collapsed = Collapsed.at_one_prior_scale(regression)
        self._held = self.collapsed.regression.model.fixed[PRIOR_SCALE]
        self._scales = np.full(chains, model.fixed.get(PRIOR_SCALE, self._held))
        rank, width = regression.spectrum.rank, int(self._places.sum())
        self._local = np.array([self._kernel.local_at(np.full(width, 1.0 - k % 2), rank) for k in range(chains)])
        self._steps = [collapsed.first_step(self._model, rank)] * chains

    @property
    def variances(self) -> Array:
        return np.asarray(self._local * (self._scales[:, None] / self._held) ** 2)

    def redraw(self, draws: Draws, tuning: bool, rng: np.random.Generator) -> Draws:
        regression = self._regression
        block = regression.model.block
        grams = self.collapsed.left_to_the_prior(draws.scales)
        draws = draws._replace(scales={**draws.scales, PRIOR_SCALE: self._scales.copy()})
        units = regression.units(draws.theta)
        u = units[:, self._places] = np.where(self._local == 0, 0.0, units[:, self._places])
        draws.theta[:] = regression.with_units(draws.theta, units)

        ratios = block.absolute_scale(draws.scales) / draws.noise_sd
        trace = np.empty((1, 2 + u.shape[1]))
        for k, gram in enumerate(grams):
            scales = LogScales(math.log(draws.noise_sd[k]), math.log(ratios[k]))
            state = State(scales, self._steps[k], self._local[k].copy(), u[k].copy())
            state = self._kernel.run(block.prior, _equations(gram), self._model, state, tuning, rng, trace)
            self._steps[k], self._local[k] = state.step, state.local
            self._scales[k] *= math.exp(state.scales.ratio - scales.ratio)
        return draws


def _equations(gram: Array) -> Equations:
    squares, basis = np.linalg.eigh(gram[:-1, :-1])
    seen = squares > len(squares) * EPSILON * squares.max()
    basis = np.array(basis[:, seen], order="C")
    return Equations.of(Directions(basis, gram[-1, :-1] @ basis / squares[seen], 1 / squares[seen]))
