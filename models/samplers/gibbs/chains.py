"""Running the kernel: one chain's state, and several chains in threads."""

import copy
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg

from ....analytic.interface import NOISE_SD, PRIOR_SCALE, Array, Draws, Whitening, one_thread, repeated, sum_of_squares
from ...inference_data import Chains
from ...progress import bar
from ..coordinates import Coordinates
from ..settings import Settings
from . import kernel
from .hyperpriors import form

_MOST_RIDGES = 32
_WORK_PER_CALL = 1e9
"""Multiplications between looks at the progress bar and at Ctrl-C."""


def _gains(coordinates: Coordinates) -> Array:
    """Along each singular direction, the prior's scale over the data's standard error, at the central scales."""
    scales = coordinates.guide.centre
    ratio = coordinates.regression.model.block.absolute_scale(scales) / scales[NOISE_SD]
    return np.asarray(ratio * coordinates.regression.spectrum.singular)


def _ridges(coordinates: Coordinates) -> Array:
    """A basis of the weak directions, in echelon form, so that each involves only one group of collinear columns."""
    basis = coordinates.regression.spectrum.basis
    strong = basis[:, _gains(coordinates) > 0.3]
    if (
        coordinates.regression.model.block.prior.name != "laplace"
        or not 0 < strong.shape[1] < len(basis) <= strong.shape[1] + _MOST_RIDGES
    ):
        return np.zeros((0, len(basis)))
    weak = linalg.null_space(strong.T).T
    pivots = linalg.qr(weak, mode="r", pivoting=True)[1][: len(weak)]
    return np.ascontiguousarray(np.linalg.solve(weak[:, pivots], weak))


def target_of(coordinates: Coordinates) -> kernel.Target:
    regression = coordinates.regression
    spectrum, hyperpriors = regression.spectrum, regression.model.hyperpriors
    return kernel.Target(
        ridges=_ridges(coordinates),
        basis=np.array(spectrum.basis, order="C"),
        estimate=spectrum.signal / spectrum.singular,
        error_variance=spectrum.singular**-2.0,
        residual=float(spectrum.residual),
        dof=float(spectrum.dof),
        laplace=regression.model.block.prior.name == "laplace",
        relative=regression.model.block.relative,
        learn_noise=NOISE_SD in hyperpriors,
        learn_scale=PRIOR_SCALE in hyperpriors,
        noise_prior=form(hyperpriors.get(NOISE_SD)),
        scale_prior=form(hyperpriors.get(PRIOR_SCALE)),
    )


def _sweeps(coordinates: Coordinates) -> int:
    """Per draw. Laplace weights cling to their local variances, and need two, unless the data outweigh the prior."""
    regression, gain = coordinates.regression, _gains(coordinates) ** 2
    determined = (gain / (1 + gain)).sum() > 0.95 * len(regression.spectrum.basis)
    return 2 if regression.model.block.prior.name == "laplace" and not determined else 1


class Chain:
    def __init__(self, coordinates: Coordinates) -> None:
        self.regression = regression = coordinates.regression
        self.target, self.sweeps = target_of(coordinates), _sweeps(coordinates)
        self.state = np.array([0.0, 0.0, -math.log(1 + regression.spectrum.rank) / 2, 0.0])
        self.u = np.zeros(len(self.target.basis) * self.target.laplace)

    def fork(self) -> "Chain":
        other = copy.copy(self)
        other.state, other.u = self.state.copy(), self.u.copy()
        return other

    def move_to(self, draw: Draws) -> None:
        noise = draw.noise_sd[0]
        self.state[:2] = np.log([noise, self.regression.model.block.absolute_scale(draw.scales)[0] / noise])
        if self.target.laplace:
            self.u[:] = self.regression.units(draw.theta[0])

    def advance(self, count: int, tuning: bool, rng: np.random.Generator) -> Array:
        """The next states, as rows of log σ, log ρ and, under a Laplace prior, u."""
        out = np.empty((count, 2 + len(self.u)))
        kernel.advance(self.target, self.state, self.u, self.sweeps, tuning, rng, out)
        return out

    def complete(self, states: Array, rng: np.random.Generator) -> tuple[Draws, Array]:
        """Draw what the kernel integrated out. Also return the summarised model's log density, up to a constant."""
        regression, prior, spectrum = self.regression, self.regression.model, self.regression.spectrum
        log_noise, log_ratio = states[:, 0].copy(), states[:, 1].copy()
        noise, scale = np.exp(log_noise), np.exp(log_noise + log_ratio)
        scales = {NOISE_SD: noise, PRIOR_SCALE: scale / noise if prior.block.relative else scale}
        whitening = Whitening(regression, scales)
        flat = rng.standard_normal((len(states), whitening.flat))
        u = states[:, 2:]
        if not self.target.laplace:
            u = whitening.units(rng.standard_normal((len(states), len(spectrum.basis))))
        squares = spectrum.residual + sum_of_squares(u @ spectrum.basis * spectrum.singular - spectrum.signal)
        lp = -regression.data.count * log_noise - (squares / noise**2 + sum_of_squares(flat)) / 2
        lp += prior.block.prior.log_density(u / scale[:, None]).sum(axis=1) - u.shape[1] * (log_noise + log_ratio)
        lp += kernel.log_hyperpriors(self.target, log_noise, log_ratio) + whitening.log_jacobian
        theta = regression.expand(u, noise[:, None] * flat)
        return Draws(theta, scales), lp


def sample(coordinates: Coordinates, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took, compiling aside. The result does not depend on ``cores``."""
    regression, stop = coordinates.regression, threading.Event()
    *generators, rng = np.random.default_rng(settings.seed).spawn(settings.chains + 1)
    first = Chain(coordinates)
    if not getattr(kernel.advance, "signatures", None):
        with bar("Compiling", None, settings.progress):
            first.advance(0, False, rng)
            kernel.log_hyperpriors(first.target, np.zeros(0), np.zeros(0))
    began = time.perf_counter()
    stride = int(_WORK_PER_CALL / (1e4 + 4 * len(first.u) * regression.spectrum.rank**2)) + 1

    def started(rng: np.random.Generator) -> Chain:
        chain = first.fork()
        scales = repeated(coordinates.guide.start(rng), 1)
        chain.move_to(Draws(Whitening(regression, scales).theta(2 * rng.standard_normal((1, regression.size))), scales))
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
