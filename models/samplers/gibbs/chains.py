"""Running a kernel: several chains, each in a thread."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ....analytic.interface import (
    CACHED_CELLS,
    Array,
    Draws,
    Guide,
    Whitening,
    blocks,
    density,
    one_thread,
    repeated,
    sparse_search,
)
from ...inference_data import Chains
from ...progress import bar
from ..settings import Settings
from .kernels import Kernel, kernel_for

_WORK_PER_CALL = 1e9
"""Compiled code sees neither Ctrl-C nor the progress bar, so it returns after this many multiplications."""
_LEAST_WORK = 1e4
"""What a draw costs however small the model, in random numbers and logarithms, counted as multiplications."""
_DISPERSION = 2.0
"""The coefficients start this many times as dispersed as their posterior, so that R-hat can see a chain that sticks."""

_compiled: set[type[Kernel]] = set()
"""The kernels that this process has compiled, or loaded from disk."""


def sample(guide: Guide, settings: Settings) -> tuple[Chains, float]:
    """The chains, and the seconds that they took, compiling aside. The result does not depend on ``cores``."""
    kernel = kernel_for(guide)
    *generators, rng = np.random.default_rng(settings.seed).spawn(settings.chains + 1)
    starts = [kernel.init(starting_point(guide, chain, own)) for chain, own in enumerate(generators)]
    if type(kernel) not in _compiled:
        with bar("Compiling", None, settings.progress):
            kernel.advance(starts[0], 0, False, rng)
        _compiled.add(type(kernel))

    began = time.perf_counter()
    with one_thread():
        parts = _run_chains(kernel, guide, starts, generators, settings)
    draws, log_densities = zip(*parts, strict=True)
    return Chains.of_gibbs(
        Draws.joined(draws), settings.chains, np.concatenate(log_densities)
    ), time.perf_counter() - began


def starting_point(guide: Guide, chain: int, rng: np.random.Generator) -> Draws:
    regression = guide.regression
    scales = repeated(guide.start(rng), 1)
    # A sparse prior can have modes far apart. So chains start in turn from all weights, none, and a search's best few.
    if regression.model.sparse and chain % 3 == 1:
        return Draws(regression.expand(np.zeros((1, len(regression.spectrum.basis)))), scales)
    if regression.model.sparse and chain % 3 == 2:
        return Draws(regression.expand(sparse_search.anywhere(regression.spectrum).u[None]), scales)
    z = _DISPERSION * rng.standard_normal((1, regression.size))
    return Draws(Whitening(regression, scales).theta(z), scales)


def _run_chains(
    kernel: Kernel,
    guide: Guide,
    starts: list[Any],
    generators: list[np.random.Generator],
    settings: Settings,
) -> list[tuple[Draws, Array]]:
    """The draws after warm-up and their log densities, in parts, chain after chain."""
    stop = threading.Event()
    total = settings.chains * (settings.tune + settings.draws)

    def run(start: Any, rng: np.random.Generator) -> list[tuple[Draws, Array]]:
        trace = _run_chain(kernel, start, settings, rng, report, stop)
        parts = [kernel.complete(trace[part], rng) for part in blocks(len(trace), guide.regression.size, CACHED_CELLS)]
        return [(draws, density.log_joint(guide.regression, draws)) for draws in parts]

    with bar("Sampling", total, settings.progress) as report, ThreadPoolExecutor(settings.cores) as pool:
        try:
            running = [pool.submit(run, start, rng) for start, rng in zip(starts, generators, strict=True)]
            return [part for chain in running for part in chain.result()]
        finally:
            stop.set()  # After Ctrl-C or an error, the pool would otherwise wait for every chain to finish.


def _run_chain(
    kernel: Kernel,
    state: Any,
    settings: Settings,
    rng: np.random.Generator,
    report: Callable[[float], None],
    stop: threading.Event,
) -> Array:
    """One chain's trace after warm-up."""
    per_call = math.ceil(_WORK_PER_CALL / (_LEAST_WORK + kernel.work))
    parts = []
    for tuning, length in ((True, settings.tune), (False, settings.draws)):
        for done in range(0, length, per_call):
            if stop.is_set():
                return np.zeros(0)
            state, trace = kernel.advance(state, min(per_call, length - done), tuning, rng)
            report(len(trace))
            if not tuning:
                parts.append(trace)
    return np.vstack(parts)
