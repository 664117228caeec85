"""Planting a fault for the length of one fit and its check, and the faults that suit any sampler's draws."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from bayestwin.analytic.interface import Draws
from bayestwin.models import MCMCRegressor
from bayestwin.models.checks.report import CheckReport

from .problems import Data


class Fault(NamedTuple):
    target: str
    wrong: Callable[..., Any]
    """Stands in for the target. It gets the right function first, and then that function's arguments."""

    def checked(self, model: MCMCRegressor, data: Data) -> CheckReport:
        right = resolve_name(self.target)
        with mock.patch(self.target.replace(":", "."), lambda *args, **named: self.wrong(right, *args, **named)):
            return model.fit(*data).check(*data)


def _in_the_draws(change: Callable[[Draws], Draws]) -> Fault:
    def wrong(right: Callable[..., Any], fitted: Any) -> Any:
        chains, seconds = right(fitted)
        return chains._replace(draws=change(chains.draws)), seconds

    return Fault("bayestwin.models.state:Sampled._sample", wrong)


def _shifted(draws: Draws) -> Draws:
    """The largest weight. Here and below, a draw on a spike stays there."""
    theta = draws.theta.copy()
    largest = theta[:, 1 + np.abs(theta[:, 1:].mean(axis=0)).argmax()]
    largest[largest != 0] += 0.1 * largest.std()
    return draws._replace(theta=theta)


def _stretched(draws: Draws) -> Draws:
    is_slab = draws.theta != 0
    centre = draws.theta.sum(axis=0) / np.maximum(is_slab.sum(axis=0), 1)
    return draws._replace(theta=is_slab * (centre + 1.05 * (draws.theta - centre)))


def _larger_scale(draws: Draws) -> Draws:
    return draws._replace(scales={**draws.scales, "prior_scale": 1.2 * draws.scales["prior_scale"]})


IN_THE_DRAWS = {
    "one weight shifted by 0.1 sd": _in_the_draws(_shifted),
    "all spreads 5% too wide": _in_the_draws(_stretched),
    "the prior's scale 20% too large": _in_the_draws(_larger_scale),
}
