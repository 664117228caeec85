"""Measures of fit for a target that R² does not suit. Each row is predicted from the others."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..analytic.interface import Array, Model
from .misfit.signs import Residuals
from .text import counted, three_digits

_BINS = 10
_FEWEST_IN_A_BIN = 20


class Measures(NamedTuple):
    figures: dict[str, float]
    text: str


def of(model: Model, residuals: Residuals) -> Measures | None:
    known = np.isfinite(residuals.loo.error)
    if not known.any():
        return None
    if model.details.events:
        return _of_survival(residuals)
    if model.likelihood.title == "binomial":
        return _of_probabilities(residuals, known)
    return None


def calibration(residuals: Residuals) -> pd.DataFrame:
    """In bins from the least probable rows: the ``predicted`` and ``observed`` shares, and the ``trials``."""
    rows = pd.DataFrame({"predicted": residuals.y - residuals.loo.error, "observed": residuals.y})
    trials = residuals.precision * residuals.loo.counts
    # Leaving a row out moves its prediction away from its own value, so the bins go by the whole fit's.
    count = int(np.clip(trials.sum() // _FEWEST_IN_A_BIN, 1, _BINS))
    bins = np.ceil(pd.Series(residuals.predicted).round(9).rank(pct=True) * count)
    sums = rows.mul(trials, axis=0).assign(trials=trials).dropna().groupby(bins).sum()
    return sums[rows.columns].div(sums["trials"], axis=0).assign(trials=sums["trials"])


def _of_probabilities(residuals: Residuals, known: Array) -> Measures:
    y, trials = residuals.y[known], (residuals.precision * residuals.loo.counts)[known]
    p = y - residuals.loo.error[known]
    brier = float(np.average(y * (1 - p) ** 2 + (1 - y) * p**2, weights=trials))
    rate = float(np.average(y, weights=trials))
    bins = calibration(residuals)
    gap = float(np.average((bins["predicted"] - bins["observed"]).abs(), weights=bins["trials"]))
    chance = np.sqrt(2 / np.pi * bins["predicted"] * (1 - bins["predicted"]) / bins["trials"])
    by_chance = float(np.average(chance, weights=bins["trials"]))
    text = (
        f"Predicting each row from the others, the Brier score is {three_digits(brier)}, where the overall rate of "
        f"{rate:.1%} alone gives {three_digits(rate * (1 - rate))}; lower is better. Calibration: in "
        f"{counted(len(bins), 'band')} of predicted probability, the observed share is off by {100 * gap:.1f} points "
        f"on average, and chance alone would give about {100 * by_chance:.1f}."
    )
    figures = {"brier": brier, "brier_of_the_rate": rate * (1 - rate)}
    return Measures(figures | {"calibration_error": gap, "calibration_error_by_chance": by_chance}, text)


def _of_survival(residuals: Residuals) -> Measures | None:
    """Harrell's concordance. A pair's order is known if the earlier of the two had its event."""
    y, line, counts = residuals.y, residuals.predicted, residuals.loo.counts
    pairs = np.outer(counts * ~residuals.is_atom, counts) * np.less.outer(y, y)
    if not pairs.any():
        return None
    concordance = float(np.sum(pairs * (1 - np.sign(np.subtract.outer(line, line))) / 2) / pairs.sum())
    text = (
        f"{counted(residuals.is_atom.sum(), 'row')} of {len(y):,} are censored. Of the fitted pairs whose order is "
        f"known, the model has {concordance:.0%} in that order (the concordance; chance gives 50%)."
    )
    return Measures({"concordance": concordance}, text)
