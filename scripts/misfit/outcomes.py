"""Signs that the target calls for another likelihood: counts, overdispersion, a pile at a limit, or noise by level."""

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import Array, Model
from ...models.tabular.encoding import Encoding
from ..text import counted, three_digits
from .signs import LEVEL, Remedy, Residuals, Sign, critical_z

_MOST_DISCRETE = 10
_IMPOSSIBLE = 0.02
"""Counts are named once normal noise puts this share of its predictions below zero."""
_SMALL_COUNT = 2
"""Whole numbers are counts only if some are as small as this, beside any zeros. Hours and dollars seldom are."""
_PILE = 0.04
_TALLER = 3.0
"""A pile holds that share of the rows, and so many times as many as any other value."""
_FEWEST_IN_A_PILE = 8
_OVERDISPERSED = 1.3
"""Of the variance. With less, intervals are within 14% of their right width."""
_UNEQUAL = 1.5
"""The ratio of two levels' sds from which one sd serves them badly."""
_FEWEST_IN_A_LEVEL = 5
_MOST_LEVELS = 20
_IN_RATIOS = "each weight is then the log of a ratio"


def of_the_values(residuals: Residuals, encoding: Encoding) -> Sign | None:
    """For a target that is modelled as continuous and unbounded."""
    values, rows = np.unique(residuals.y, return_counts=True)
    is_plain = encoding.target is not None and encoding.target.is_column and not encoding.offsets
    if len(values) == 2:
        text = "The target has only two values, while the model treats it as continuous, and can predict any other."
        is_possible = is_plain or set(values) == {0, 1}
        return Sign("discrete", text, Remedy(flags={"likelihood": "binomial"}) if is_possible else None)
    if is_plain and (sign := _counts(residuals)):
        return sign
    if len(values) <= min(_MOST_DISCRETE, len(residuals.y) / 10):
        text = (
            f"The target takes only {counted(len(values), 'distinct value')}, while the model treats it as continuous."
        )
        return Sign("discrete", text)
    return _pile(values, rows)


def _counts(residuals: Residuals) -> Sign | None:
    y, errors = residuals.y, residuals.y - residuals.predicted
    if (y < 0).any() or (y % 1).any() or y[y > 0].min(initial=np.inf) > _SMALL_COUNT or not errors.any():
        return None
    impossible = float(special.ndtr((-0.5 - residuals.predicted) / errors.std()).mean())
    if impossible < _IMPOSSIBLE:
        return None
    is_overdispersed = errors.var() > _OVERDISPERSED * y.mean()
    text = (
        f"The target looks like counts, and the model puts {impossible:.0%} of its predictions below zero. "
        f"A {'negative binomial' if is_overdispersed else 'Poisson'} outcome keeps them in range."
    )
    likelihood = "negative-binomial" if is_overdispersed else "poisson"
    return Sign("counts", text, Remedy(flags={"likelihood": likelihood}, estimates=_IN_RATIOS))


def _pile(values: Array, rows: Array) -> Sign | None:
    if len(values) <= _MOST_DISCRETE:
        return None
    least = max(_PILE * rows.sum(), _TALLER * rows[1:-1].max(), _FEWEST_IN_A_PILE)
    ends = {name: place for name, place in (("lower", 0), ("upper", -1)) if rows[place] >= least}
    if not ends:
        return None
    piles = " and ".join(f"{counted(rows[place], 'row')} at exactly {values[place]:.6g}" for place in ends.values())
    text = (
        f"The target piles up at a limit, with {piles}, and the model predicts values beyond it. "
        "Treat such a row as censored there."
    )
    limits = ", ".join(f"{name}={float(values[place])!r}".removesuffix(".0") for name, place in ends.items())
    estimates = "the weights are then for the value that would be seen with no limit, and the effects for the target"
    return Sign("pile", text, Remedy(censored=limits, estimates=estimates))


def overdispersion(residuals: Residuals, model: Model) -> Sign | None:
    """Pearson's statistic. A yes or no cannot scatter more than its probability allows."""
    name, mean, trials = model.likelihood.name, residuals.predicted, residuals.precision
    used = np.isfinite(residuals.loo.error) & ((trials > 1) | (name == "poisson"))
    if name not in ("binomial", "poisson") or not used.any():
        return None
    variance = mean if name == "poisson" else mean * (1 - mean) / trials
    # A fitted residual is too small by the factor by which a left-out one is too large.
    ratio = np.mean(((residuals.y - mean) * residuals.loo.error / variance)[used])
    # Unlike that ratio's, the spread of the scores is known.
    z = (np.mean(residuals.scores[used] ** 2) - 1) * np.sqrt(used.sum() / 2)
    if ratio < _OVERDISPERSED or z < critical_z(1):
        return None
    text = (
        f"Overdispersion: the rows scatter with {three_digits(ratio)} times the variance that a "
        f"{model.likelihood.title} outcome allows, so the intervals are too narrow. "
    )
    if name == "poisson":
        text += "A negative binomial outcome learns the scatter."
        return Sign("overdispersed", text, Remedy(flags={"likelihood": "negative-binomial"}), undermines=True)
    text += "Give each row its own effect: number the rows in a column id, and add (1 | id)."
    return Sign("overdispersed", text, undermines=True)


def fligner_killeen(errors: Array, levels: Array) -> float:
    """The p-value of equal spreads, which outliers do not mislead. scipy.stats has it, but is slow to import."""
    distances = (errors - pd.Series(errors).groupby(levels).transform("median")).abs()
    scores = special.ndtri((1 + distances.rank() / (distances.count() + 1)) / 2)
    groups = scores.groupby(levels)
    statistic = (groups.size() * (groups.mean() - scores.mean()) ** 2).sum() / scores.var()
    return float(special.chdtrc(groups.ngroups - 1, statistic))


def noise_by_level(residuals: Residuals, categories: pd.DataFrame) -> Sign | None:
    found = []
    for name, column in categories.items():
        levels = pd.Series(residuals.errors).groupby(column.to_numpy())
        if not 1 < levels.ngroups <= _MOST_LEVELS or levels.size().min() < _FEWEST_IN_A_LEVEL:
            continue
        sds = levels.std()
        if sds.min() > 0 and sds.max() > _UNEQUAL * sds.min():
            found.append((fligner_killeen(residuals.errors, column.to_numpy()), str(name), sds))
    if not found or (strongest := min(found, key=lambda test: test[:2]))[0] > LEVEL / len(categories.columns):
        return None
    _, name, sds = strongest
    text = (
        f"The noise differs by {name}: its sd runs from {three_digits(sds.min())} at {sds.idxmin()} to "
        f"{three_digits(sds.max())} at {sds.idxmax()}, so intervals are too narrow for some levels and too wide for "
        "others. Give each level a noise sd of its own."
    )
    return Sign("noise by level", text, Remedy(flags={"noise_by": name}), name)
