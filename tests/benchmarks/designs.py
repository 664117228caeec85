"""Simulated studies in which one effect is asked about. The noise sd is 1 unless the weights say otherwise."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayestwin.analytic.interface import Array

Generator = np.random.Generator


class Study(NamedTuple):
    table: pd.DataFrame
    """Its columns include the true ``line``, and may include ``weight``."""
    formula: str
    coefficient: str
    truth: float
    weight_kind: str | None = None

    def observed(self, rng: Generator) -> pd.DataFrame:
        """With a fresh ``y``. A count becomes so many rows, which are gathered again where they round alike."""
        table = self.table
        sd = table["weight"] ** -0.5 if self.weight_kind == "precision" else 1.0
        table = table.assign(y=table["line"] + sd * rng.standard_normal(len(table)))
        if self.weight_kind == "counts":
            return table.round({"y": 1}).value_counts().rename("weight").reset_index()
        return table


def _covariates(rows: int, width: int, rng: Generator) -> pd.DataFrame:
    return pd.DataFrame(rng.standard_normal((rows, width))).add_prefix("x")


def _assigned(rows: int, rng: Generator) -> Array:
    return rng.permutation(np.arange(rows) % 2)


def _sum_of(table: pd.DataFrame) -> str:
    return "y ~ " + " + ".join(table.columns)


def _beside_null_covariates(effect: float, width: int, rows: int, rng: Generator) -> Study:
    table = _covariates(rows, width, rng).assign(t=_assigned(rows, rng))
    return Study(table.assign(line=effect * table["t"]), _sum_of(table), "t", effect)


def _beside_sites(rng: Generator) -> Study:
    table = pd.DataFrame({"t": _assigned(200, rng), "site": np.arange(200) % 50})
    return Study(table.assign(line=0.6 * table["t"]), "y ~ t + C(site)", "t", 0.6)


def _confounded(rng: Generator) -> Study:
    table = _covariates(500, 30, rng)
    confounder = table.sum(axis=1) / np.sqrt(30)
    table["t"] = confounder + 0.5 * rng.standard_normal(500)
    return Study(table.assign(line=0.5 * confounder), _sum_of(table), "t", 0.0)


def _proxy(rng: Generator) -> Study:
    table = _covariates(1000, 20, rng)
    table["proxy"] = 0.9 * table["x0"] + np.sqrt(1 - 0.9**2) * rng.standard_normal(1000)
    return Study(table.assign(line=0.3 * table["x0"]), _sum_of(table), "proxy", 0.0)


def _arms(rng: Generator) -> Study:
    table = pd.DataFrame({"arm": np.arange(160) % 8})
    return Study(table.assign(line=0.6 * (table["arm"] > 0)), "y ~ C(arm)", "C(arm)[T.1]", 0.6)


def _rare_baseline(rng: Generator) -> Study:
    table = pd.DataFrame({"g": np.where(np.arange(300) < 5, 0, 1 + np.arange(300) % 4)})
    return Study(table.assign(line=1.0 * (table["g"] > 0)), "y ~ C(g)", "C(g)[T.1]", 1.0)


def _duration(rng: Generator) -> Study:
    start = rng.uniform(0, 1e4, 100)
    table = pd.DataFrame({"start": start, "end": start + rng.exponential(1, 100)})
    return Study(table.assign(line=table["end"] - start), "y ~ start + end", "end", 1.0)


def _clusters(rng: Generator) -> Study:
    table = _covariates(160, 5, rng).assign(t=np.arange(160) % 2)
    formula = f"{_sum_of(table)} + (1 | g)"
    table["g"] = np.arange(160) % 16
    return Study(table.assign(line=0.6 * table["t"] + rng.normal(0, 0.7, 16)[table["g"]]), formula, "t", 0.6)


def _slopes(rng: Generator) -> Study:
    table = pd.DataFrame({"year": 2010 + np.arange(96) // 12, "g": np.arange(96) % 12})
    level, slope = rng.normal([0.0, 0.3], [1.0, 0.2], (12, 2))[table["g"]].T
    return Study(table.assign(line=level + slope * (table["year"] - 2010)), "y ~ year + (year | g)", "year", 0.3)


def _product(rng: Generator) -> Study:
    table = pd.DataFrame({"year": rng.integers(2000, 2021, 150), "g": np.arange(150) % 6})
    line = 0.15 * (table["year"] - 2010) * (table["g"] == 1)
    return Study(table.assign(line=line), "y ~ year * C(g)", "year:C(g)[T.1]", 0.15)


def _beside_a_curve(term: str, rng: Generator) -> Study:
    x = rng.lognormal(0, 0.6, 150)
    table = pd.DataFrame({"x": x, "t": 1.0 * (np.sin(2 * x) + rng.standard_normal(150) > 0)})
    return Study(table.assign(line=np.sin(2 * x) + 0.5 * table["t"]), f"y ~ t + {term}", "t", 0.5)


def _counts(rng: Generator) -> Study:
    table = pd.DataFrame({"t": _assigned(600, rng), "site": np.arange(600) % 10})
    return Study(table.assign(line=0.3 * table["t"]), "y ~ t + C(site)", "t", 0.3, "counts")


def _uneven_weights(kind: str, rng: Generator) -> Study:
    study = _beside_null_covariates(0.6, 10, 200, rng)
    return study._replace(table=study.table.assign(weight=rng.lognormal(3, 0.8, 200)), weight_kind=kind)


def _inverse_propensity(rng: Generator) -> Study:
    x = rng.standard_normal(400)
    propensity = 1 / (1 + np.exp(1 - x))
    t = 1.0 * (rng.uniform(size=400) < propensity)
    table = pd.DataFrame({"x": x, "t": t, "weight": np.where(t, 1 / propensity, 1 / (1 - propensity))})
    return Study(table.assign(line=0.5 * t + 0.5 * x), "y ~ t + x", "t", 0.5, "sampling")


DESIGNS: dict[str, Callable[[Generator], Study]] = {
    "A treatment of 0.6 beside 50 sites, 200 rows": _beside_sites,
    "A treatment of 0.6 beside 20 null covariates, 200 rows": partial(_beside_null_covariates, 0.6, 20, 200),
    "A treatment of 1 beside 30, 100 rows": partial(_beside_null_covariates, 1.0, 30, 100),
    "An A/B test of 0.08 beside 30, 10,000 rows": partial(_beside_null_covariates, 0.08, 30, 10_000),
    "No effect, confounded by 30 covariates, 500 rows": _confounded,
    "A proxy, correlated 0.9 with the cause, 1,000 rows": _proxy,
    "A control against seven arms of 20": _arms,
    "A rare level as the baseline, 5 of 300 rows": _rare_baseline,
    "A start and an end, whose small difference matters": _duration,
    "A treatment given to 8 of 16 clusters, `(1 \\| g)`": _clusters,
    "A trend over calendar years, `(year \\| g)`": _slopes,
    "One slope among six, `year * C(g)`": _product,
    "A treatment confounded by a curve, `bs(x, df=8)`": partial(_beside_a_curve, "bs(x, df=8)"),
    "The same with `s(x)`": partial(_beside_a_curve, "s(x)"),
    "Counts, of 600 rows": _counts,
    "Precisions": partial(_uneven_weights, "precision"),
    "Survey weights": partial(_uneven_weights, "sampling"),
    "Inverse-propensity weights, 400 rows": _inverse_propensity,
}
