"""Yes-or-no and counts. Their analytic forms are in analytic/likelihoods/counts.py."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...analytic import LogNormal
from ...analytic.interface import Array, Defaults
from ..families import OUTCOMES, SHAPES, Shapes
from ..priors.scales import scale_variable


def binomial(line: Any, trials: Any) -> Any:
    """successes_i ~ Binomial(trials_i, p_i), where line_i is the log odds."""
    return pm.Binomial.dist(n=trials, logit_p=line)


def poisson(line: Any, trials: Any) -> Any:
    """y_i ~ Poisson(exp(line_i))."""
    return pm.Poisson.dist(mu=pt.exp(line))


def negative_binomial(line: Any, trials: Any, *, shape: Any) -> Any:
    """The same mean μ, and the variance μ + μ² / shape."""
    return pm.NegativeBinomial.dist(mu=pt.exp(line), alpha=shape)


class Shape(Shapes):
    def __init__(self, stated: Any, defaults: Defaults) -> None:
        self.shape = getattr(stated, "shape", None) or LogNormal(defaults.count_shape, defaults.count_shape_log_sd)

    def variables(self) -> dict[str, Any]:
        return {"shape": scale_variable("noise_shape", self.shape)}

    def free_values(self, values: Mapping[str, Array]) -> dict[str, Array]:
        return {"noise_shape_log__": np.log(values["noise_shape"])} if "noise_shape" in values else {}


OUTCOMES.update({"binomial": binomial, "poisson": poisson, "negative-binomial": negative_binomial})
SHAPES["negative-binomial"] = Shape
