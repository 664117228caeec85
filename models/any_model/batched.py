"""Evaluating a PyTensor graph at many points."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import reduce
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.mode import Mode
from pytensor.graph.replace import clone_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph

from ...analytic.interface import Array


def _to_ufuncs(_: Any, node: Any) -> list[Any] | None:
    """NumPy has no function for these, so they would run in Python, a number at a time. So would fused operations."""
    x, *others = node.inputs
    if node.op == pt.softplus:
        return [pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x)))]
    return [reduce(node.op, others, x).astype(node.out.dtype)] if len(others) > 1 else None


INTERPRETED = Mode(linker="py", optimizer=None)
"""A dozen evaluations do not repay compiling, and graphs that are not rewritten are the more independent."""
_LAST = 100
_NUMPY = (
    Mode(linker="py", optimizer="fast_run")
    .excluding("fusion", "inplace", "cxx_only")
    .register((in2out(node_rewriter([pt.add, pt.mul, pt.softplus])(_to_ufuncs)), _LAST))
)
_SLOW = 5e-5
"""Seconds for each point. A twin and a check take some 100,000 points, so beyond this it pays to compile."""
_TRIAL = 64
_RUN_TIME = 0.005
"""In seconds. A run of points this long hides Python's overhead, and its arrays stay in the cache."""


class Batched(NamedTuple):
    function: Callable[[Array], list[Array]]
    """From rows of points to each output's rows."""
    is_compiled: bool = False


def interpreted(inputs: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[Array]]:
    """A function for each output at a few points. It takes a column for each input, with its value at every point."""
    function = pytensor.function(list(inputs), list(outputs), mode=INTERPRETED, on_unused_input="ignore")

    def at(*columns: Iterable[Any]) -> list[Array]:
        results = [function(*point) for point in zip(*columns, strict=True)]
        return [np.array(values) for values in zip(*results, strict=True)]

    return at


def batched(point: Any, outputs: Sequence[Any], example: Array, *, is_dear: bool = False) -> Batched:
    """Most graphs run in NumPy on whole batches as fast as compiled code does on single points, and save its 5 to 25
    seconds of compiling. The others are compiled, as they are for sampling.
    """
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        with suppress(Exception):  # Any operation may lack a batched form. A fault in the graph itself recurs below.
            if not is_dear and (function := _in_numpy(point, outputs, example)):
                return function
        return _compiled(point, outputs)


def _in_numpy(point: Any, outputs: Sequence[Any], example: Array) -> Batched | None:
    points = pt.matrix(shape=(None, len(example)))
    # A failed check of a parameter must become −∞ first, or it would fail the whole batch.
    outputs = rewrite_graph(
        clone_replace(list(outputs)), include=(), custom_rewrite=in2out(local_check_parameter_to_ninf_switch)
    )
    rows = [
        pt.broadcast_to(batch, (points.shape[0], *batch.shape)) if batch.ndim == output.ndim else batch
        for output, batch in zip(outputs, vectorize_graph(list(outputs), {point: points}), strict=True)
    ]
    function = pm.compile([points], rows, mode=_NUMPY, on_unused_input="ignore")

    alone, beside_nonsense = function(example[None]), function(np.array([example, example * np.nan]))
    if not all(np.allclose(one, two[:1], equal_nan=True) for one, two in zip(alone, beside_nonsense, strict=True)):
        return None

    def seconds(count: int) -> float:
        start = perf_counter()
        function(np.tile(example, (count, 1)))
        return perf_counter() - start

    overhead = min(seconds(2), seconds(2))
    if overhead > 4 * _TRIAL * _SLOW:
        return None
    each = (min(seconds(_TRIAL), seconds(_TRIAL)) - overhead) / _TRIAL
    if each > _SLOW:
        return None
    run = max(_TRIAL, int(max(_RUN_TIME, 4 * overhead) / max(each, _SLOW / 100)))

    def evaluate(points: Array) -> list[Array]:
        with np.errstate(all="ignore"):
            results = [function(points[start : start + run]) for start in range(0, len(points), run)]
        return [np.concatenate(output) for output in zip(*results, strict=True)]

    return Batched(evaluate)


def _compiled(point: Any, outputs: Sequence[Any]) -> Batched:
    function = pm.compile([point], list(outputs), on_unused_input="ignore")
    function.trust_input = True

    def evaluate(points: Array) -> list[Array]:
        with np.errstate(all="ignore"):
            results = [function(row) for row in np.ascontiguousarray(points, dtype=float)]
        return [np.array(output) for output in zip(*results, strict=True)]

    return Batched(evaluate, is_compiled=True)
