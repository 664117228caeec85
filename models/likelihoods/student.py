"""Student-t noise. Its analytic form is in analytic/likelihoods/student.py."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...analytic.interface import Array, Defaults
from ..families import SHAPES, Shapes, pymc_likelihood


@pymc_likelihood("student")
def student(likelihood: Any, name: str, line: Any, noise_sd: Any, *, df: Any, **options: Any) -> Any:
    """y_i ~ line_i + noise_sd × Student's t with df degrees of freedom."""
    return pm.StudentT(name, nu=df, mu=line, sigma=noise_sd, **options)


class DegreesOfFreedom(Shapes):
    """A number, or 1 + Gamma(shape, rate)."""

    def __init__(self, stated: Any, defaults: Defaults) -> None:
        self.df = defaults.student_df if isinstance(stated, str) else stated.df
        self.gamma = defaults.df_shape, defaults.df_rate

    def variables(self) -> dict[str, Any]:
        if self.df is not None:
            return {"df": pt.constant(self.df, dtype="float64")}
        shape, rate = (pt.constant(value, dtype="float64") for value in self.gamma)
        return {"df": pm.Deterministic("noise_df", 1 + pm.Gamma("noise_df_excess", alpha=shape, beta=rate))}

    def free_values(self, values: Mapping[str, Array]) -> dict[str, Array]:
        return {"noise_df_excess_log__": np.log(values["noise_df"] - 1)} if self.df is None else {}


SHAPES["student"] = DegreesOfFreedom
