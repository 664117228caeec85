"""Simulated tables whose models have many scales, many levels or many rows."""

from itertools import product

import numpy as np
import pandas as pd

from .group_problems import Problem
from .problems import correlated


def smooths(count: int, rows: int = 500) -> Problem:
    rng = np.random.default_rng(count)
    table = pd.DataFrame(rng.uniform(-2, 2, (rows, count))).add_prefix("x")
    curves = np.sin(table * np.linspace(0.5, 2.5, count)).sum(axis=1)
    formula = "y ~ " + " + ".join(f"s({name})" for name in table)
    return Problem(formula, table.assign(y=curves + rng.normal(size=rows)))


def levels(count: int, each: int = 5, slopes: bool = False) -> Problem:
    rng = np.random.default_rng(count)
    g = np.repeat(np.arange(count), each)
    x, noise = rng.normal(size=(2, len(g)))
    effects = rng.multivariate_normal([0, 0], [[1, 0.2], [0.2, 0.25]], count)[g]
    y = 1 + x + effects[:, 0] + slopes * effects[:, 1] * x + noise
    return Problem(f"y ~ x + ({'x' if slopes else 1} | g)", pd.DataFrame({"y": y, "x": x, "g": g}))


def heavy_tails(rows: int, columns: int = 10) -> Problem:
    X, y = correlated(rows, columns)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y + np.random.default_rng(rows).standard_t(3, rows))
    return Problem("y ~ .", table, {"likelihood": "student"})


def maximal(subjects: int = 24, items: int = 16, seed: int = 0) -> Problem:
    """A Latin square of two factors, in which every effect varies by subject and by item."""
    rng = np.random.default_rng(seed)
    subject, item = np.array(list(product(range(subjects), range(items)))).T
    a, b = np.subtract(np.divmod((subject + item) % 4, 2), 0.5)
    X = np.column_stack([np.ones(len(a)), a, b, a * b])
    sds = np.array([0.8, 0.4, 0.3, 0.2])
    effects = (sds * rng.normal(size=(subjects, 4)))[subject] + (sds / 2 * rng.normal(size=(items, 4)))[item]
    y = np.vecdot(X, effects + np.array([5, 0.5, 0.3, 0.2])) + rng.normal(size=len(a))
    table = pd.DataFrame({"y": y, "a": a, "b": b, "subject": subject, "item": item})
    return Problem("y ~ a * b + (a * b | subject) + (a * b | item)", table)
