"""Array types and the few helpers that every module shares."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]
Scales = Mapping[str, Array]
"""Each scale by its name, with a value for each draw."""
Seed = int | np.random.Generator | np.random.RandomState | None

EPSILON = float(np.finfo(float).eps)
TINY = 1e-300
"""Stands in for 0 in a divisor or under a logarithm."""
LOG_2PI = float(np.log(2 * np.pi))
GOLDEN = (5**0.5 - 1) / 2
"""Its multiples, modulo 1, fill the unit interval as evenly as any number's."""
BLOCK_CELLS = 2**20
"""Numbers in the largest temporary array of a computation that runs block by block."""
CACHED_CELLS = 2**16
"""The same for work that passes over its arrays many times. These stay in the processor's cache."""
STACK_CELLS = 2**18
"""In a block of matrices: few enough to stay near the cache, and enough to spread the cost of some hundred calls."""
_TILE = 2048
"""Rows. A tile then has enough points to make the most of reading them."""
_MOST_THREADS = 4
"""Each holds a block's temporary arrays, and a few already use all of the memory's bandwidth."""
_WORTH_THREADS = 1e8
"""Multiplications. Once woken, BLAS's threads spin for a tenth of a second, on cores that the chains need next."""
_BLAS_LIMIT = Lock()
_IS_IN_A_POOL = ContextVar("is_in_a_pool", default=False)
Result = TypeVar("Result")


def blocks(count: int, cells_each: int, cells: int | None = None) -> Iterator[slice]:
    """Cut ``count`` items into runs that each need about so many ``cells``, or ``BLOCK_CELLS``."""
    step = max(1, (cells or BLOCK_CELLS) // max(1, cells_each))
    for start in range(0, count, step):
        yield slice(start, min(start + step, count))


def spaced(count: int, most: int) -> Array:
    """The places of at most so many among ``count`` items, evenly spread."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))


def dense(rows: Any) -> Array:
    """A block of rows, which may be cut from a sparse matrix."""
    return np.asarray(rows.toarray() if issparse(rows) else rows)


def sum_of_squares(values: Array) -> Array:
    """Sum the squares along the last axis, without a temporary copy."""
    return np.asarray(np.einsum("...i,...i->...", values, values))


def weighted_mean(mass: Array, values: Array) -> Array:
    """Along the first axis. It is taken about the heaviest value, so its rounding scales with the spread alone."""
    heaviest = values[mass.argmax()]
    return np.asarray(heaviest + mass @ (values - heaviest))


def log_sum_exp(values: Array) -> Array:
    """log Σ exp along the last axis. SciPy's costs ten times as much on the small arrays of a grid."""
    peak = np.nan_to_num(values.max(axis=-1, keepdims=True), neginf=0.0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(values - peak).sum(axis=-1)) + peak[..., 0])


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """For runs of small matrix products, where waking BLAS's threads costs more than they save.

    The limit is the whole process's, and only the thread that set it can lift it. So it has one holder at a time.
    """
    with ExitStack() as held:
        if _BLAS_LIMIT.acquire(blocking=False):
            held.callback(_BLAS_LIMIT.release)
            held.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


def threads_for(multiplications: float) -> AbstractContextManager[None]:
    """BLAS's own number of threads for so much work, or one if the work is little."""
    return one_thread() if multiplications < _WORTH_THREADS else nullcontext()


def side_by_side(work: Callable[[slice], Result], parts: Iterable[slice]) -> list[Result]:
    """The results in order. The parts share the cores in place of BLAS, which leaves NumPy's own loops on one."""
    parts = list(parts)
    if len(parts) < 2 or _IS_IN_A_POOL.get():
        return list(map(work, parts))

    def in_the_pool(part: slice) -> Result:
        _IS_IN_A_POOL.set(True)
        return work(part)

    with one_thread():
        pool = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
        try:
            # Each part runs in a copy of the caller's context, which holds np.errstate.
            running = [pool.submit(copy_context().run, in_the_pool, part) for part in parts]
            return [future.result() for future in running]
        finally:
            pool.shutdown(cancel_futures=True)


def summed_over_rows(term: Callable[[slice, slice], Array], count: int, rows: int) -> Array:
    """For each of so many points. ``term`` gives the sums for some points over some rows, a tile at a time."""
    runs = list(blocks(rows, 1, _TILE))

    def total(points: slice) -> Array:
        return np.sum([term(points, run) for run in runs], axis=0)

    return np.concatenate(side_by_side(total, blocks(count, min(rows, _TILE), CACHED_CELLS)))


def generator(seed: Seed) -> np.random.Generator:
    """Turn any of scikit-learn's or NumPy's kinds of seed into a generator."""
    if isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31))
    return np.random.default_rng(seed)
