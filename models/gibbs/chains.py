"""Running the kernel: one chain's state, and several chains in threads."""

import copy
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg

from ...analytic.arrays import Array, one_thread, sum_of_squares
from ...analytic.priors import Laplace
from ...analytic.problem import Draws
from ...analytic.resolved import NOISE_SD, PRIOR_SCALE
from ...analytic.whitening import Whitening
from ..coordinates import Coordinates
from ..progress import bar
from ..settings import Settings
from ..trace import Chains
from . import kernel
from .hyperpriors import form

_MOST_RIDGES = 32
_WORK_PER_CALL = 1e9
"""Multiplications between looks at the progress bar and at Ctrl-C."""


def _gains(coordinates: Coordinates) -> Array:
    """Along each singular direction, the prior's scale over the data's standard error, at the central scales."""
    logs = coordinates.centre
    return np.asarray(math.exp(logs.absolute - logs.noise) * coordinates.problem.reduction.singular)


def _ridges(coordinates: Coordinates) -> Array:
    """A basis of the weak directions, in echelon form, so that each involves only one group of collinear columns."""
    basis = coordinates.problem.reduction.basis
    strong = basis[:, _gains(coordinates) > 0.3]
    if (
        coordinates.problem.prior.family is not Laplace
        or not 0 < strong.shape[1] < len(basis) <= strong.shape[1] + _MOST_RIDGES
    ):
        return np.zeros((0, len(basis)))
    weak = linalg.null_space(strong.T).T
    pivots = linalg.qr(weak, mode="r", pivoting=True)[1][: len(weak)]
    return np.ascontiguousarray(np.linalg.solve(weak[:, pivots], weak))


def target_of(coordinates: Coordinates) -> kernel.Target:
    problem = coordinates.problem
    reduction, hyperpriors = problem.reduction, problem.prior.hyperpriors
    return kernel.Target(
        ridges=_ridges(coordinates),
        basis=np.array(reduction.basis, order="C"),
        estimate=reduction.signal / reduction.singular,
        error_variance=reduction.singular**-2.0,
        residual=float(reduction.residual),
        dof=float(reduction.dof),
        laplace=problem.prior.family is Laplace,
        relative=problem.prior.relative,
        learn_noise=NOISE_SD in hyperpriors,
        learn_scale=PRIOR_SCALE in hyperpriors,
        noise_prior=form(hyperpriors.get(NOISE_SD)),
        scale_prior=form(hyperpriors.get(PRIOR_SCALE)),
    )


def _sweeps(coordinates: Coordinates) -> int:
    """Per draw. Laplace weights cling to their local variances, and need two, unless the data outweigh the prior."""
    problem, gain = coordinates.problem, _gains(coordinates) ** 2
    determined = (gain / (1 + gain)).sum() > 0.95 * len(problem.reduction.basis)
    return 2 if problem.prior.family is Laplace and not determined else 1


class Chain:
    def __init__(self, coordinates: Coordinates) -> None:
        self.problem = problem = coordinates.problem
        self.target, self.sweeps = target_of(coordinates), _sweeps(coordinates)
        self.state = np.array([0.0, 0.0, -math.log(1 + problem.reduction.rank) / 2, 0.0])
        self.u = np.zeros(len(self.target.basis) * self.target.laplace)

    def fork(self) -> "Chain":
        other = copy.copy(self)
        other.state, other.u = self.state.copy(), self.u.copy()
        return other

    def move_to(self, draw: Draws) -> None:
        noise = draw.noise_sd[0]
        self.state[:2] = np.log([noise, self.problem.prior.absolute_scale(noise, draw.prior_scale[0]) / noise])
        if self.target.laplace:
            self.u[:] = self.problem.units(draw.theta[0])

    def advance(self, count: int, tuning: bool, rng: np.random.Generator) -> Array:
        """The next states, as rows of log σ, log ρ and, under a Laplace prior, u."""
        out = np.empty((count, 2 + len(self.u)))
        kernel.advance(self.target, self.state, self.u, self.sweeps, tuning, rng, out)
        return out

    def complete(self, states: Array, rng: np.random.Generator) -> tuple[Draws, Array]:
        """Draw what the kernel integrated out. Also return the summarised model's log density, up to a constant."""
        problem, prior, reduction = self.problem, self.problem.prior, self.problem.reduction
        log_noise, log_ratio = states[:, 0].copy(), states[:, 1].copy()
        noise, scale = np.exp(log_noise), np.exp(log_noise + log_ratio)
        whitening = Whitening(problem, noise, scale / prior.absolute_scale(noise, 1.0))
        flat = rng.standard_normal((len(states), whitening.flat))
        u = states[:, 2:]
        if not self.target.laplace:
            u = whitening.units(rng.standard_normal((len(states), len(reduction.basis))))
        squares = reduction.residual + sum_of_squares(u @ reduction.basis * reduction.singular - reduction.signal)
        lp = -problem.data.count * log_noise - (squares / noise**2 + sum_of_squares(flat)) / 2
        lp += prior.family.log_density(u / scale[:, None]).sum(axis=1) - u.shape[1] * (log_noise + log_ratio)
        lp += kernel.log_hyperpriors(self.target, log_noise, log_ratio) + whitening.log_jacobian
        theta = problem.expand(u, noise[:, None] * flat)
        return Draws(theta, noise, scale / prior.absolute_scale(noise, 1.0)), lp


def sample(coordinates: Coordinates, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took, compiling aside. The result does not depend on ``cores``."""
    problem, stop = coordinates.problem, threading.Event()
    *generators, rng = np.random.default_rng(settings.seed).spawn(settings.chains + 1)
    first = Chain(coordinates)
    if not getattr(kernel.advance, "signatures", None):
        with bar("Compiling", None, settings.progress):
            first.advance(0, False, rng)
            kernel.log_hyperpriors(first.target, np.zeros(0), np.zeros(0))
    began = time.perf_counter()
    stride = int(_WORK_PER_CALL / (1e4 + 4 * len(first.u) * problem.reduction.rank**2)) + 1

    def started(rng: np.random.Generator) -> Chain:
        chain, logs = first.fork(), coordinates.start(rng)
        scales = np.exp([[logs.noise], [logs.scale]])
        chain.move_to(Draws(Whitening(problem, *scales).theta(2 * rng.standard_normal((1, problem.size))), *scales))
        return chain

    def run(chain: Chain, rng: np.random.Generator) -> Array:
        parts = []
        for tuning, length in ((True, settings.tune), (False, settings.draws)):
            for done in range(0, length, stride):
                if not stop.is_set():
                    parts.append(chain.advance(min(stride, length - done), tuning, rng))
                    advance(len(parts[-1]))
        return np.vstack(parts)[settings.tune :]

    total = settings.chains * (settings.tune + settings.draws)
    with bar("Sampling", total, settings.progress) as advance, one_thread(), ThreadPoolExecutor(settings.cores) as pool:
        try:
            states = np.vstack(list(pool.map(run, [started(rng) for rng in generators], generators)))
        finally:
            stop.set()
        draws, lp = first.complete(states, rng)
    shape = (settings.chains, settings.draws)
    stats = {"lp": lp.reshape(shape), "diverging": np.zeros(shape, dtype=bool)}
    return Chains(draws, settings.chains, stats), time.perf_counter() - began
