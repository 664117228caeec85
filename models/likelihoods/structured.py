"""Gaussian noise that is censored, uneven or correlated. Its analytic forms are in analytic/likelihoods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from ...analytic.interface import CENSORED_AT, NEVER, NOISE_LEVEL, TIME, UNIT, Array, Details
from ..families import Shapes
from ..inference_data import label
from ..priors.scales import free_scale, scale_variable


class Structure(Shapes):
    """Each level's noise sd, and the serial correlation. A float is a known value."""

    def __init__(self, sds: Mapping[str, Any], correlation: float | None, artanh_sd: float | None) -> None:
        self.sds, self.correlation, self.artanh_sd = sds, correlation, artanh_sd

    def variables(self) -> dict[str, Any]:
        found = {"sds": pt.stack([scale_variable(label(x), sd) for x, sd in self.sds.items()])} if self.sds else {}
        if self.artanh_sd is not None:
            artanh = pm.Normal("noise_cor_artanh", mu=0.0, sigma=pt.constant(self.artanh_sd, dtype="float64"))
            return found | {"rho": pm.Deterministic("noise_cor", pt.tanh(artanh))}
        return found if self.correlation is None else found | {"rho": pt.constant(self.correlation, dtype="float64")}

    def free_values(self, values: Mapping[str, Array]) -> dict[str, Array]:
        free = {"noise_cor_artanh": np.arctanh(values["noise_cor"])} if self.artanh_sd is not None else {}
        for name in self.sds.keys() & values.keys():
            free |= free_scale(label(name), self.sds[name], values[name])
        return free

    def log_jacobian(self, values: Mapping[str, Array]) -> Array | float:
        return -np.log1p(-(values["noise_cor"] ** 2)) if self.artanh_sd is not None else 0.0


def structured(
    details: Details,
    columns: Mapping[str, Array],
    y: Array,
    line: Any,
    noise_sd: Any,
    root_precision: Any,
    *,
    sds: Any = None,
    rho: Any = None,
) -> Any:
    """The distribution of each y_i, given the one before it in its unit."""
    if sds is not None:
        noise_sd = sds[pm.Data("noise level", columns[NOISE_LEVEL].astype(int), dims="row")]
    sd = pt.broadcast_to(noise_sd / root_precision, line.shape)
    if details.is_censored:
        lower, upper = (x if x is None else pt.constant(x, dtype="float64") for x in (details.lower, details.upper))
        if details.events:
            upper = np.where(columns[CENSORED_AT] < NEVER, columns[CENSORED_AT], np.inf)
        return pm.Censored.dist(pm.Normal.dist(mu=line, sigma=sd), lower=lower, upper=upper)
    if rho is None:
        return pm.Normal.dist(mu=line, sigma=sd)

    rows = pd.DataFrame({"row": np.arange(len(y)), "time": columns[TIME], "unit": columns[UNIT]})
    before = rows.sort_values("time").groupby("unit").shift().sort_index()
    previous = before["row"].fillna(0).to_numpy(dtype=int)
    gap = (rows["time"] - before["time"]).fillna(1).to_numpy(dtype=int)
    phi = before["row"].notna().to_numpy() * rho**gap
    z = (y - line) / sd
    return pm.Normal.dist(mu=line + sd * phi * z[previous], sigma=sd * pt.sqrt(1 - phi**2))
