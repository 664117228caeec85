"""What the compiled kernels have in common. Importing this does not import Numba.

A new kernel is a file with a function ``kernel(guide)``, and an entry in the table of analytic/plan.py.
"""

from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from ....analytic.interface import Array, Draws, Guide, Model, choose


class Kernel(Protocol):
    """A Markov transition for one regression. It never changes, so all chains share it.

    A chain's state is a named tuple of the kernel's own choosing, whose field ``step`` holds what warm-up has tuned.
    """

    @property
    def work(self) -> float:
        """Roughly, the multiplications that one draw takes."""

    def init(self, draw: Draws) -> Any:
        """The untuned state at this single draw."""

    def advance(self, state: Any, count: int, tuning: bool, rng: np.random.Generator) -> tuple[Any, Array]:
        """The state after so many more draws, and a trace with a row for each of them."""

    def complete(self, trace: Array, rng: np.random.Generator) -> Draws:
        """The draws that a trace stands for. Whatever the chain integrated out is drawn here."""


def module_of(model: Model) -> ModuleType:
    return import_module(f".{choose(model).accelerators.kernel}", __package__)


def kernel_for(guide: Guide) -> Kernel:
    kernel: Kernel = module_of(guide.regression.model).kernel(guide)
    return kernel
