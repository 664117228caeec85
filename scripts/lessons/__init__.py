"""The lessons. Each module's docstring is its text, and its ``run`` uses only the public interface."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure

from ...analytic.interface import Array
from ...models.checks.report import CheckReport

NAMES = (
    *(
        "discriminative",
        "least-squares",
        "lasso",
        "ridge",
        "prior",
        "conjugacy",
        "sequential",
        "predictive",
        "learning",
    ),
    *("overfitting", "uncertainty"),
)


@dataclass(frozen=True)
class Lesson:
    formula: str
    numbers: dict[str, float]
    figure: Figure
    checks: dict[str, CheckReport] = field(default_factory=dict)

    @property
    def shown(self) -> dict[str, str]:
        return {name: f"{value:,.2f}" if abs(value) >= 100 else f"{value:.4g}" for name, value in self.numbers.items()}


def noisy_line(rows: int, seed: int) -> tuple[Array, Array]:
    """y = 1 + 2x + noise of sd 1, for x between −2 and 2."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 1))
    return X, 1 + 2 * X[:, 0] + rng.standard_normal(rows)
