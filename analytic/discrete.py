"""Discriminative and generative models of discrete data, as tables with a row per x and a column per y."""

from typing import Any

import numpy as np
import pandas as pd


def _counts(x: Any, y: Any) -> pd.DataFrame:
    if np.ndim(x) != 1 or np.shape(x) != np.shape(y) or not len(x):
        raise ValueError(f"x and y must be flat and of one length, but have shapes {np.shape(x)} and {np.shape(y)}.")
    pairs = pd.DataFrame({"x": list(x), "y": list(y)})
    if pairs.isna().any(axis=None):
        raise ValueError("x or y has a missing value. Drop those pairs first.")
    return pd.crosstab(pairs["x"], pairs["y"])


def joint_table(x: Any, y: Any) -> pd.DataFrame:
    """P(x, y), the generative model: the share of all pairs in each cell."""
    return _counts(x, y) / len(x)


def conditional_table(x: Any, y: Any) -> pd.DataFrame:
    """P(y | x), the discriminative model: each row sums to 1."""
    return conditional_from_joint(_counts(x, y))


def conditional_from_joint(joint: pd.DataFrame) -> pd.DataFrame:
    """Bayes' theorem: P(y | x) = P(x, y) / Σ_y P(x, y). Pass ``joint.T`` for P(x | y)."""
    totals = joint.sum(axis=1, skipna=False)
    if (joint < 0).any(axis=None) or not (totals > 0).all():
        raise ValueError("joint needs non-negative cells and a positive total in each row. Drop any x never seen.")
    return joint.div(totals, axis=0)


def joint_from_conditional(conditional: pd.DataFrame, marginal: Any) -> pd.DataFrame:
    """P(x, y) = P(y | x) P(x). ``marginal`` holds P(x), by label or in the order of the rows."""
    shares = pd.Series(marginal, index=conditional.index, dtype=float)
    if not (shares >= 0).all() or not np.isclose(shares.sum(), 1):
        raise ValueError("marginal must give every x of the table a probability, and these must sum to 1.")
    return conditional.mul(shares, axis=0)


def most_probable(table: pd.DataFrame) -> pd.Series:
    """The prediction of y at each x, from either table. A tie goes to the first y."""
    return table.idxmax(axis=1)
