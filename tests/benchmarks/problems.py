"""The regression problems that the benchmarks share."""

from collections.abc import Callable

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures

from bayestwin.analytic.interface import Array

Data = tuple[Array, Array]


def diabetes() -> Data:
    X, y = load_diabetes(return_X_y=True)
    return X, y


def bmi_powers() -> Data:
    X, y = diabetes()
    return X[:, [2]] ** np.arange(1, 11), y


def products() -> Data:
    """All squares and products, less the square of sex, which has two values."""
    X, y = diabetes()
    return np.delete(PolynomialFeatures(2, include_bias=False).fit_transform(X), 20, axis=1), y


def correlated(rows: int, width: int, seed: int = 0) -> Data:
    """Standard normal columns, correlated 0.9 with their neighbours; five weights of 1; noise of sd 1."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, width))
    for j in range(1, width):
        X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(1 - 0.9**2) * X[:, j]
    return X, X[:, np.linspace(0, width - 1, 5).astype(int)].sum(axis=1) + rng.standard_normal(rows)


def heavy_tailed(rows: int, width: int, seed: int = 0) -> Data:
    """The same, with noise from Student's t with four degrees of freedom."""
    X, y = correlated(rows, width, seed)
    line = X[:, np.linspace(0, width - 1, 5).astype(int)].sum(axis=1)
    weights = np.random.default_rng([seed, 1]).chisquare(4, rows) / 4
    return X, line + (y - line) / np.sqrt(weights)


PROBLEMS: dict[str, Callable[[], Data]] = {
    "diabetes, 442 × 10": diabetes,
    "BMI to degree 10": bmi_powers,
    "products, 442 × 64": products,
    "20,000 × 50": lambda: correlated(20_000, 50),
    "100 × 500": lambda: correlated(100, 500),
}
