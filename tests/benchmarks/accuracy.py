"""Accuracy against outside ground truth, coverage in simulation, and held-out scores."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import ARDRegression, BayesianRidge, HuberRegressor, LassoCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bayestwin.analytic import AnalyticRegressor, coverage_score, log_density_score
from bayestwin.models import MCMCRegressor

from . import ground_truth
from .parallel import each
from .problems import Data, correlated, diabetes
from .tables import Measured, machine

_SIDES = {"analytic": False, "sampled": True}


def nist(reference: Path) -> Measured:
    rows = []
    for name in ground_truth.NIST:
        digits = ground_truth.nist_digits(reference, name)
        rows.append({"Set": name, "bayestwin": f"{digits['ours']:.1f}", "Householder QR": f"{digits['qr']:.1f}"})
    return Measured(rows, machine("numpy", "scipy", "scikit-learn"))


def posteriordb(reference: Path) -> Measured:
    rows = []
    for name in ground_truth.POSTERIORDB:
        worst = {
            side: ground_truth.posteriordb_errors(reference, name, sampled).max(axis=0)
            for side, sampled in _SIDES.items()
        }
        row = {
            f"{side}: {what}": f"{value:.1f}"
            for side, values in worst.items()
            for what, value in zip(("mean", "sd"), values, strict=True)
        }
        rows.append({"Posterior": name, **row})
    return Measured(rows)


def park_casella(reference: Path) -> Measured:
    quantiles = {
        side: ", ".join(f"{q:.3f}" for q in ground_truth.lambda_quantiles(sampled)) for side, sampled in _SIDES.items()
    }
    gaps = {side: np.abs(ground_truth.figure_2_gaps(reference, sampled)[0]) for side, sampled in _SIDES.items()}
    return Measured(
        [
            {
                "Quantity": "λ by evidence",
                "Published": "0.237",
                "analytic": f"{ground_truth.lambda_by_evidence():.4f}",
                "sampled": "",
            },
            {"Quantity": "λ's 2.5%, 50% and 97.5% points", "Published": "0.139, 0.279, 0.486", **quantiles},
            {
                "Quantity": "Figure 2: largest gap in a median",
                "Published": "",
                **{s: f"{g[:, 1].max():.1f}" for s, g in gaps.items()},
            },
            {
                "Quantity": "Figure 2: largest gap in a 95% limit",
                "Published": "",
                **{s: f"{g[:, ::2].max():.1f}" for s, g in gaps.items()},
            },
        ]
    )


def simulated_coverage(rows: int, width: int, signal: float, sets: int, seed: int) -> Data:
    """For each data set, the share of 20 new rows inside the 95% interval: ours, and BayesianRidge's."""
    rng, shares = np.random.default_rng([seed, rows, width, int(signal)]), []
    for _ in range(sets):
        X, direction = rng.standard_normal((rows + 20, width)), rng.standard_normal(width)
        y = X @ direction * np.sqrt(signal) / np.linalg.norm(direction) + rng.standard_normal(len(X))
        mean, sd = BayesianRidge().fit(X[:rows], y[:rows]).predict(X[rows:], return_std=True)
        ours = coverage_score(AnalyticRegressor().fit(X[:rows], y[:rows]), X[rows:], y[rows:])
        shares.append((ours, np.mean(np.abs(y[rows:] - mean) <= 1.959964 * sd)))
    return np.array(shares)[:, 0], np.array(shares)[:, 1]


def coverage() -> Measured:
    rows = []
    for count, width in ((8, 3), (30, 90), (500, 10)):
        for signal in (1, 10):
            ours, theirs = simulated_coverage(count, width, signal, 2000, seed=20261225)
            row = {
                "Size": f"{count} × {width}",
                "Signal ÷ noise": str(signal),
                "bayestwin": f"{ours.mean():.1%} ± {stats.sem(ours):.1%}",
            }
            rows.append(row | {"`BayesianRidge`": f"{theirs.mean():.1%}"})
    return Measured(rows)


def real_tables(reference: Path) -> dict[str, Data]:
    folder = reference / "tables"
    tables = {
        "winequality-red": (pd.read_csv(folder / "winequality-red.csv", sep=";"), "quality"),
        "Hitters": (
            pd.get_dummies(pd.read_csv(folder / "Hitters.csv", index_col=0).dropna(), drop_first=True),
            "Salary",
        ),
        "prostate": (pd.read_csv(folder / "prostate.data", sep="\t", index_col=0).drop(columns="train"), "lpsa"),
        "eyedata": (pd.read_csv(folder / "eyedata.csv"), "y"),
    }
    arrays = {
        name: (t.drop(columns=y).to_numpy(dtype=float), t[y].to_numpy(dtype=float)) for name, (t, y) in tables.items()
    }
    return arrays | {"diabetes": diabetes()}


def held_out(reference: Path) -> Measured:
    rows = []
    for name, (X, y) in real_tables(reference).items():
        scores: dict[str, list[tuple[float, float]]] = {}
        for train, test in ShuffleSplit(20, test_size=1 / 3, random_state=0).split(X):
            for prior in ("gaussian", "laplace"):
                model = AnalyticRegressor(prior).fit(X[train], y[train])
                scores.setdefault(prior.title(), []).append(
                    (log_density_score(model, X[test], y[test]), coverage_score(model, X[test], y[test]))
                )
            for label, peer in (
                ("`BayesianRidge`", BayesianRidge()),
                ("the same, standardised", make_pipeline(StandardScaler(), BayesianRidge())),
            ):
                normal = stats.norm(*peer.fit(X[train], y[train]).predict(X[test], return_std=True))
                scores.setdefault(label, []).append(
                    (normal.logpdf(y[test]).mean(), np.mean(np.abs(normal.cdf(y[test]) - 0.5) <= 0.475))
                )
        rows.append(
            {"Table": name}
            | {label: "{:.3f}, {:.1%}".format(*np.mean(values, axis=0)) for label, values in scores.items()}
        )
    return Measured(rows)


def _errors(width: int, nonzero: int, outliers: float, seed: int) -> dict[str, float]:
    """The root mean square distance of each fitted line from the true one, at new rows."""
    rng = np.random.default_rng([seed, width, nonzero])
    X, new = rng.standard_normal((2, 100, width))
    weights = np.append(rng.standard_normal(nonzero) * np.sqrt(4 / nonzero), np.zeros(width - nonzero))
    is_gross = np.arange(len(X)) < outliers * len(X)
    y = X @ weights + rng.standard_normal(len(X)) + is_gross * rng.normal(10.0, 10.0, len(X))
    sampled = partial(MCMCRegressor, chains=1, draws=500, cores=1, random_state=seed, progress=False)
    models = {
        "Gaussian": AnalyticRegressor("gaussian"),
        "Horseshoe": sampled("horseshoe"),
        "Spike-and-slab": sampled("spike-and-slab"),
        "Student-t noise": sampled("gaussian", likelihood="student"),
        "`LassoCV`": LassoCV(),
        "`ARDRegression`": ARDRegression(),
        "`HuberRegressor`": HuberRegressor(max_iter=1000),
    }
    return {name: root_mean_squared_error(new @ weights, m.fit(X, y).predict(new)) for name, m in models.items()}


def choosing() -> Measured:
    kinds = {
        "All of 10 weights matter": (10, 10, 0.0),
        "The same, with 5% outliers": (10, 10, 0.05),
        "All of 60 matter": (60, 60, 0.0),
        "4 of 60 matter": (60, 4, 0.0),
    }
    rows = []
    for title, kind in kinds.items():
        errors = pd.DataFrame(each(_errors, ((*kind, seed) for seed in range(30))))
        rows.append({"Truth": title} | {str(name): f"{error:.2f}" for name, error in errors.mean().items()})
    return Measured(rows)


def _noise_interval(prior: str, seed: int) -> list[float]:
    model = MCMCRegressor(prior, chains=2, draws=500, cores=1, random_state=seed, progress=False)
    noise_sd = model.fit(*correlated(100, 500, seed)).posterior_.marginal("noise_sd")
    return [noise_sd.median(), *noise_sd.interval()]


def wide_noise() -> Measured:
    rows = []
    for prior in ("gaussian", "laplace", "horseshoe", "spike-and-slab"):
        median, lower, upper = np.transpose(each(_noise_interval, ((prior, seed) for seed in range(20))))
        row = {"Prior": prior.capitalize(), "Median": f"{np.median(median):.2f}"}
        row["95% interval"] = f"{np.median(lower):.2g} to {np.median(upper):.2g}"
        rows.append(row | {"Covers 1": f"{np.sum((lower < 1) & (upper > 1))} of {len(median)}"})
    return Measured(rows)


TABLES = {
    "nist": nist,
    "posteriordb": posteriordb,
    "park-casella": park_casella,
    "coverage": coverage,
    "held-out": held_out,
    "choosing": choosing,
    "wide-noise": wide_noise,
}
NEED_REFERENCE = ("nist", "posteriordb", "park-casella", "held-out")
