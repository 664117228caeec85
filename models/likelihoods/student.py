"""Student-t noise. Its analytic form is in analytic/likelihoods/student.py."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...analytic.interface import Array
from ..families import pymc_likelihood
from ..statement import LearnedDf


@pymc_likelihood("student")
def student(likelihood: Any, name: str, line: Any, noise_sd: Any, *, df: Any, **options: Any) -> Any:
    """y_i ~ line_i + noise_sd × Student's t with df degrees of freedom."""
    return pm.StudentT(name, nu=df, mu=line, sigma=noise_sd, **options)


def df_variable(df: float | LearnedDf) -> Any:
    """A number, or 1 + Gamma(shape, rate)."""
    if not isinstance(df, LearnedDf):
        return pt.constant(df, dtype="float64")
    shape, rate = (pt.constant(value, dtype="float64") for value in df)
    return pm.Deterministic("noise_df", 1 + pm.Gamma("noise_df_excess", alpha=shape, beta=rate))


def free_df(df: float | LearnedDf | None, values: Mapping[str, Array]) -> dict[str, Array]:
    """The way back, from the variable of ``idata_`` to the model's own."""
    return {"noise_df_excess_log__": np.log(values["noise_df"] - 1)} if isinstance(df, LearnedDf) else {}
