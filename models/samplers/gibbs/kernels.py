"""Which models Gibbs can sample, and with what. Asking does not import Numba.

A new kernel is a file with a class ``Kernel``, and a line in ``KERNELS``.
"""

from collections.abc import Iterable
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from ....analytic.interface import Array, Draws, ScalePrior
from ..coordinates import Coordinates
from . import hyperpriors

KERNELS = {
    ("gaussian", "normal"): ".gaussian",
    ("flat", "normal"): ".gaussian",
    ("laplace", "normal"): ".laplace",
    ("horseshoe", "normal"): ".horseshoe",
    ("spike-and-slab", "normal"): ".spike_and_slab",
}
"""From the registered names of a prior and a likelihood to the module of their kernel."""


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


def obstacle(prior: str, likelihood: str, scales: Iterable[object]) -> str | None:
    """Why Gibbs cannot sample such a model, if it cannot. ``scales`` are numbers, words or scale priors."""
    if (prior, likelihood) not in KERNELS:
        return f"The prior {prior!r} has no Gibbs kernel under the likelihood {likelihood!r}."
    for scale in scales:
        if isinstance(scale, ScalePrior) and type(scale).__name__ not in hyperpriors.FORMS:
            return f"The scale prior {type(scale).__name__} has no Gibbs kernel."
    return None


def kernel_for(coordinates: Coordinates) -> Kernel:
    model = coordinates.regression.model
    family = (model.block.prior.name, model.likelihood.name)
    if reason := obstacle(*family, model.scales.values()):
        raise ValueError(f"{reason} Sample this model with NUTS.")
    if family == ("laplace", "normal"):
        from . import one_by_one

        if one_by_one.is_faster(coordinates):
            return one_by_one.Kernel(coordinates)
    kernel: Kernel = import_module(KERNELS[family], __package__).Kernel(coordinates)
    return kernel
