"""Which predictors matter, and whether the computation is verified, in plain words."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..result import Result
from ..text import counted, percent, probability, rounded

_MOST_EFFECTS = 8


class Predictors(NamedTuple):
    lead: str
    effects: list[str]
    caveat: str


class Computation(NamedTuple):
    verdict: str
    answer: str
    explanation: str
    reasons: list[str]


def predictors(result: Result) -> Predictors:
    fitted, encoding, level = result.model.estimator_.state_, result.model.encoding_, percent(result.prob)
    if not encoding.features:
        fitted_parts = "its intercept, its group effects" if encoding.groups else "its intercept"
        return Predictors(f"The model has no predictors, so only {fitted_parts} and its noise are fitted.", [], "")
    first, spread = int(fitted.regression.model.intercept), fitted.data.spread(centred=True)[:-1]
    mean = fitted.data.mean[:-1]
    table = result.summary.iloc[first : first + len(spread)].set_axis(encoding.features)
    centre = table["mean"].fillna(table["median"])
    table = table.assign(
        spread=spread,
        centre=centre,
        size=centre.abs() * spread,
        binary=np.isclose(spread**2, mean * (1 - mean), rtol=1e-9, atol=0),
    )
    straight_parts = [encoding.straight_part(smooth) for smooth in encoding.smooths]
    table = table.drop([*straight_parts, *result.curved])
    curves = ""
    if straight_parts:
        curves = f"The effect of {' and of '.join(straight_parts)} is a curve, which is drawn below. "
    if table.empty:
        return Predictors(curves, [], "A curve is an association, not proof of a cause.")
    if "prob_included" in table:
        return _by_inclusion(table["prob_included"], table["prob_positive"])
    clear = table[(table["lower"] > 0) | (table["upper"] < 0)]
    lead = (
        f"{curves}{len(clear):,} of {counted(len(table), 'other predictor' if curves else 'predictor')} "
        f"{'has' if len(clear) == 1 else 'have'} a {level} interval that excludes zero."
    )
    if len(clear):
        lead += (
            f" The {_MOST_EFFECTS} strongest:"
            if len(clear) > _MOST_EFFECTS
            else " From the strongest:" * (len(clear) > 1)
        )
    else:
        lead += " That does not make them useless: correlated predictors can matter together. The largest estimates:"
    baselines = {
        f"{label}[T.{name}]": (label, name, names[0]) for label, names in encoding.levels.items() for name in names
    }

    effects = []
    for name, row in (clear.nlargest(_MOST_EFFECTS, "size") if len(clear) else table.nlargest(3, "size")).iterrows():
        step, change = row["spread"], f"{name}: a rise of one sd ({row['spread']:.3g})"
        if row["binary"]:
            step, change = 1.0, "{}: {} in place of {}".format(*baselines.get(name, (name, 1, 0)))
        low, middle, high = step * row[["lower", "centre", "upper"]].to_numpy(dtype=float)
        low_text, middle_text, high_text = (rounded(value, (high - low) / 4) for value in (low, middle, high))
        sure = probability(row["prob_positive"] if middle > 0 else 1 - row["prob_positive"])
        effects.append(
            f"{change} goes with a change of {'+' * int(middle > 0)}{middle_text} in {result.target} "
            f"({level} interval {low_text} to {high_text}). Probability of this sign: {sure}."
        )
    caveat = "Each effect holds the other predictors still, and is an association, not proof of a cause."
    used = [item.expression for block in encoding.blocks for item in block if item.expression not in encoding.smooths]
    uses = [name for expression in used for name in expression.columns]
    if len(uses) > len(set(uses)) or any(expression.width > 1 for expression in used):
        caveat += " Powers and interactions of one column move together, so read their effects together."
    return Predictors(lead, effects, caveat)


def _by_inclusion(included: pd.Series, positive: pd.Series) -> Predictors:
    lead = (
        f"{(included > 0.5).sum():,} of {counted(len(included), 'predictor')} more probably belong in the model than "
        f"not, and it is expected to hold {included.sum():.1f}. The most probable:"
    )
    effects = []
    for name, chance in included[included > 0].nlargest(_MOST_EFFECTS).items():
        share = positive[name] / chance
        sign = f"positive ({probability(share)})" if share > 0.5 else f"negative ({probability(1 - share)})"
        effects.append(f"{name}: included with probability {probability(chance)}, and if so, its weight is {sign}.")
    caveat = (
        "Correlated predictors share their probability, so a low one does not show that a predictor is unrelated. "
        "Inclusion is an association, not proof of a cause."
    )
    return Predictors(lead, effects, caveat)


def computation(result: Result) -> Computation:
    if not (check := result.check):
        accuracy = result.model.accuracy_
        if accuracy.approximate:
            return Computation(
                "inconclusive", "No.", f"It comes from {accuracy}. Fit with --method mcmc for a verified answer.", []
            )
        return Computation("pass", "It needed no sampling.", f"The answer comes from {accuracy}.", [])
    if check.verdict == "pass":
        against = (
            "exact identities of the posterior"
            if "posterior" not in check.parts
            else "a second, analytic solution of the same model"
        )
        return Computation(
            "pass", "Yes, the check passed.", f"The MCMC draws agree with {against}. {check.sensitivity}", []
        )
    answer = "No, the check failed:" if check.verdict == "fail" else "Not fully, the check was inconclusive:"
    return Computation(check.verdict, answer, check.headline, check.reasons)
