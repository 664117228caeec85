"""Published results, and how far each estimator is from them. The benchmark and the tests share this."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import stats
from scipy.linalg import solve_triangular

from bayestwin.analytic import (
    AnalyticRegressor,
    Flat,
    Gaussian,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    Jeffreys,
    Laplace,
)
from bayestwin.analytic.interface import Array
from bayestwin.models import MCMCRegressor
from bayestwin.models.inference_data import by_chain

from .problems import diabetes

NIST = ("Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{k}" for k in range(1, 6)))

_KIDS = ("interaction", "momhs", "momhsiq", "momiq")
_WIDE_PRIOR = {"prior": Gaussian(scale=10.0), "fit_intercept": False}
POSTERIORDB: dict[str, dict[str, Any]] = {
    "arK-arK": _WIDE_PRIOR | {"noise": HalfCauchy(2.5)},
    "diamonds-diamonds": {"prior": Gaussian(scale=1.0), "noise": HalfStudentT(3, 10)},
    **{f"kidiq-kidscore_{name}": {"prior": "flat", "noise": HalfCauchy(2.5)} for name in _KIDS},
    "kilpisjarvi_mod-kilpisjarvi": {
        "prior": Gaussian([9.31290322580645, 0], [100, 1 / 30]),
        "noise": Flat(),
        "fit_intercept": False,
    },
    "sblrc-blr": _WIDE_PRIOR | {"noise": HalfNormal(10)},
    "sblri-blr": _WIDE_PRIOR | {"noise": HalfNormal(10)},
}


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _digits(found: Array, certified: Any) -> float:
    error = np.abs(found - np.array(certified)) / np.where(certified, np.abs(certified), 1.0)
    return float(-np.log10(max(error.max(), 1e-15)))


def nist_digits(reference: Path, name: str) -> dict[str, float]:
    """Correct digits of the worst coefficient, ours and plain Householder QR's, and of our standard errors."""
    certified = _json(reference / "nist" / "certified.json")[name]
    table = pd.read_csv(reference / "nist" / f"{name}.csv", dtype=str).map(float)
    y, X = table.pop("y").to_numpy(dtype=float), table.to_numpy(dtype=float)
    X = X ** np.arange(1, certified["degree"] + 1) if X.shape[1] == 1 else X
    model = AnalyticRegressor("flat", fit_intercept=certified["intercept"]).fit(X, y)
    Q, R = np.linalg.qr(np.column_stack([np.ones(len(y)), X]) if certified["intercept"] else X)
    lower, upper = model.posterior_.marginals().interval()
    scale = (upper - lower) / np.ptp(stats.t.interval(0.95, len(y) - len(R)))  # The classical standard error.
    digits = {
        "ours": _digits(model.posterior_.mean, certified["coef"]),
        "qr": _digits(solve_triangular(R, Q.T @ y), certified["coef"]),
    }
    return digits | {"errors": _digits(scale, certified["coef_sd"])}


def posteriordb_errors(reference: Path, name: str, sampled: bool) -> Array:
    """Each mean's and sd's distance from Stan's, in combined Monte Carlo errors: shape (parameters, 2)."""
    stan, X = (
        _json(reference / "posteriordb" / "reference.json")[name]["parameters"],
        pd.read_csv(reference / "posteriordb" / f"{name}.csv"),
    )
    y, options = X.pop("y"), POSTERIORDB[name]
    if "intercept" in stan and not options.get("fit_intercept", True):  # A proper prior on it makes it a column.
        X.insert(0, "intercept", 1.0)
    model = (MCMCRegressor(**options, random_state=0, progress=False) if sampled else AnalyticRegressor(**options)).fit(
        X, y
    )
    ours = model.summary().rename({"weights[intercept]": "intercept", "noise_sd": "sigma"})[["mean", "sd"]]
    theirs, variance = pd.DataFrame(stan).T.loc[ours.index], np.zeros(ours.shape)
    if isinstance(model, MCMCRegressor):
        chains = model.state_.chains
        series = np.column_stack([model.state_.regression.coefficients(chains.draws.theta), chains.draws.noise_sd])
        standard = by_chain((series - series.mean(axis=0)) / series.std(axis=0), chains.number)
        errors = [array_stats.mcse(standard, method="mean"), array_stats.mcse(standard**2, method="mean") / 2]
        variance = (np.column_stack(errors) * ours[["sd"]].to_numpy()) ** 2
    combined = np.sqrt(variance + theirs[["mcse_mean", "mcse_sd"]].to_numpy() ** 2)
    return np.asarray(np.abs(ours - theirs[["mean", "sd"]]).to_numpy() / combined)


def bayesian_lasso(scale: Any, sampled: bool) -> Any:
    """Park and Casella's model of the diabetes data, in which our scale is 1/λ."""
    options: dict[str, Any] = {
        "prior": Laplace(scale=scale, relative_to_noise=True),
        "noise": Jeffreys(),
        "standardize": False,
    }
    model = (
        MCMCRegressor(**options, draws=5000, random_state=0, progress=False)
        if sampled
        else AnalyticRegressor(**options)
    )
    return model.fit(*diabetes())


def lambda_by_evidence() -> float:
    return float(1 / bayesian_lasso("evidence", sampled=False).map_scales_["prior_scale"])


def lambda_quantiles(sampled: bool) -> Array:
    """λ's 2.5%, 50% and 97.5% points under their Gamma(1, 1.78) prior on λ²."""
    return np.asarray(
        1 / bayesian_lasso(InverseGamma(1, 1.78), sampled).posterior_.marginal("prior_scale").ppf([0.975, 0.5, 0.025])
    )


def figure_2_gaps(reference: Path, sampled: bool) -> tuple[Array, Array]:
    """Each weight's lower limit, median and upper limit less the published ones, and the weights' sds."""
    published = pd.DataFrame(_json(reference / "park_casella_figure2.json")).T[["q025", "median", "q975"]]
    ours = bayesian_lasso(1 / 0.237, sampled).summary().iloc[1:11]
    return ours[["lower", "median", "upper"]].to_numpy() - published.to_numpy(), ours["sd"].to_numpy()
