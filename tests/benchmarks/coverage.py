"""The coverage of an estimator's 95% predictive intervals, on four kinds of data."""

from typing import Any

import numpy as np
from scipy import stats

from bayestwin.analytic import coverage_score

from .parallel import each

_NEW_ROWS = 50
_DATA_SETS = 60
_KINDS = {
    "Dense, 100 × 10": (100, 10, 10, 1.0),
    "Sparse, 100 × 30": (100, 30, 3, 1.0),
    "Wide, 25 × 40": (25, 40, 40, 1.0),
    "Nearly noiseless, 50 × 5": (50, 5, 5, 1e-6),
}
"""Rows, columns, weights that are not 0, and the noise's scale. The line has a variance of about 3."""


def _covered(model: Any, rows: int, width: int, nonzero: int, noise: float, seed: int) -> float:
    rng = np.random.default_rng([seed, rows, width, nonzero])
    X = rng.standard_normal((rows + _NEW_ROWS, width))
    weights = rng.standard_normal(nonzero) * np.sqrt(3 / nonzero)
    errors = rng.standard_t(4, len(X)) if model.likelihood == "student" else rng.standard_normal(len(X))
    y = X[:, :nonzero] @ weights + noise * errors
    return coverage_score(model.fit(X[:rows], y[:rows]), X[rows:], y[rows:])


def of_four_kinds(model: Any) -> dict[str, str]:
    shares = {name: each(_covered, ((model, *kind, k) for k in range(_DATA_SETS))) for name, kind in _KINDS.items()}
    return {name: f"{np.mean(own):.1%} ± {stats.sem(own):.1%}" for name, own in shares.items()}
