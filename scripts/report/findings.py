"""Which predictors matter, in plain words and in the table's own columns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...models.tabular.variables import Kind, Variable
from ..assessment import Assessment
from ..misfit.commands import typed_terms
from ..result import LASSO, Result
from ..text import counted, in_words, percent, probability, rounded, three_digits
from . import clusters

_MOST_SHOWN = 8
_MOST_UNCLEAR = 3
"""Estimates that are shown where none is clear."""
_TOLD_BY_A_SLOPE = 0.75
"""The share of a curve's size that its average slope must reach to be quoted. A hill's slopes cancel."""


class Predictors(NamedTuple):
    lead: str
    effects: list[str]
    caveat: str
    ranked: list[str]
    """The variables: the first that the formula names, and then the others from the strongest."""
    unclear: Sequence[str] = ()
    """The estimates that are not clear, where there are few predictors. Among many, only that first one's."""


class _Finding(NamedTuple):
    names: list[str]
    size: float
    """The sd, over the rows, of what it adds to the line."""
    is_clear: bool
    text: str


def of(result: Result, assessment: Assessment) -> Predictors:
    labels = {sign.column for sign, _ in assessment.advice if sign.kind == "clustered"}
    variables = [item for name, item in assessment.effects.variables.items() if name not in labels]
    if not assessment.effects.variables:
        return Predictors("The model has no predictors.", [], "", [])

    lost = set(assessment.effects.not_estimable)
    variables = [item for item in variables if not item.effect_names or set(item.effect_names) - lost]
    if lost and not variables:
        return Predictors(" ".join(assessment.effects.notes), [], "", [])

    unclaimed = set(assessment.influence.effects.unclaimed)
    # A variable with no slope has no effect to judge it by, so it follows the others.
    claimed = [item for item in variables if not unclaimed.intersection(item.effect_names or unclaimed)]
    if unclaimed and not claimed:
        return Predictors("Each effect rests on the prior, so none is claimed.", assessment.effects.notes, "", [])
    left_out = [item.name for item in variables if item not in claimed]
    variables = claimed

    writer = _Writer(result, assessment)
    singles = sorted(map(writer.about, variables), key=lambda finding: -finding.size)
    unclear = {name for finding in singles if not finding.is_clear for name in finding.names}
    sets = writer.about_clusters(
        [item.name for item in variables if item.name in unclear and item.is_straight and item.kind is Kind.NUMBER]
    )
    named = [item.name for item in variables[:1] if item.name in typed_terms(result.model)]
    ranked = list(dict.fromkeys([*named, *(finding.names[0] for finding in singles)]))
    rest = []
    if "prob_included" in assessment.effect_table:
        lead, shown = _by_inclusion(assessment.effect_table.drop(list(labels), errors="ignore"))
        shown += [finding.text for finding in sets[:_MOST_UNCLEAR]]
    else:
        lead, chosen = _by_size(singles, sets, percent(result.prob), are_all=not left_out)
        wanted = set(ranked if len(ranked) <= _MOST_SHOWN else named).difference(*(item.names for item in chosen))
        missed = [finding for finding in singles if finding.names[0] in wanted]
        shown = [finding.text for finding in chosen] + [finding.text for finding in missed if finding.is_clear]
        rest = [finding.text for finding in missed if not finding.is_clear]
    shown += [*assessment.effects.notes, *_lasso_choice(result)]
    if left_out:
        lead = f"Nothing is claimed of {in_words(left_out)}, for the reason below. Of the rest: {lead}"
    if assessment.is_undermined:
        lead = f"Do not rely on these findings until the bad fit below is dealt with. {lead}"
    return Predictors(lead, shown, _caveat(result, variables), ranked, rest)


def _by_size(singles: list[_Finding], sets: list[_Finding], level: str, are_all: bool) -> tuple[str, list[_Finding]]:
    clear = [finding for finding in singles if finding.is_clear]
    lead = (
        f"{len(clear):,} of {counted(len(singles), 'predictor')} {'has' if len(clear) == 1 else 'have'} an effect"
        if clear
        else "No predictor alone has an effect"
    )
    lead += f" whose {level} interval excludes zero."
    if sets:
        lead += (
            f" Taken together, {counted(len(sets), 'set')} of related ones {'has' if len(sets) == 1 else 'have'} one."
        )
    clear = sorted([*clear, *sets], key=lambda finding: -finding.size)
    if not clear and not are_all:  # The largest estimates may be among those that are left out.
        return lead, []
    if not clear:
        if len(singles) > 1:
            lead += " That does not make them useless: see how well they predict together. The largest estimates:"
        return lead, singles[:_MOST_UNCLEAR]
    lead += f" The {_MOST_SHOWN} strongest:" if len(clear) > _MOST_SHOWN else " From the strongest:" * (len(clear) > 1)
    return lead, clear[:_MOST_SHOWN]


def _by_inclusion(table: pd.DataFrame) -> tuple[str, list[str]]:
    included = table["prob_included"].dropna()
    lead = (
        f"{(included > 0.5).sum():,} of {counted(len(included), 'predictor')} more probably belong in the model than "
        f"not, and it is expected to hold {included.sum():.1f}. Related ones share their probability. "
        "The most probable:"
    )
    effects = []
    for name, chance in included[included > 0].nlargest(_MOST_SHOWN).items():
        share = table.loc[name, "prob_positive"] / chance
        sign = f"positive ({probability(share)})" if share > 0.5 else f"negative ({probability(1 - share)})"
        effects.append(f"{name}: included with probability {probability(chance)}, and if so, its effect is {sign}.")
    return lead, effects


def _lasso_choice(result: Result) -> list[str]:
    cells, _, is_long = result.coefficients
    if LASSO not in cells or not is_long or not (kept := list(cells.index[cells[LASSO] == "yes"])):
        return []
    return [f"The lasso keeps {counted(len(kept), 'term')}: {in_words(kept, 20)}. Other data could well give others."]


def _caveat(result: Result, variables: list[Variable]) -> str:
    caveat = "These are associations, with the other predictors held still, and no proof of a cause."
    is_linear = result.assessment is None or result.assessment.effects.is_linear
    if not (is_linear and all(variable.is_plain for variable in variables)):
        caveat += " Where an effect differs from row to row, this is its average over the data."
    return f"{caveat} {result.typical_level}".strip()


class _Writer:
    def __init__(self, result: Result, assessment: Assessment) -> None:
        self._result = result
        self._effects = assessment.effects
        self._table = assessment.effects.changes(result.prob)
        influence = assessment.influence
        self._moved = {influence.variables[name] for name in influence.effects.moved.index}
        self._states_probabilities = not assessment.is_undermined

    def about(self, variable: Variable) -> _Finding:
        finding = self._about(variable)
        if variable.name in self._moved:
            return finding._replace(text=f"{finding.text} The prior has moved this: see below.")
        return finding

    def _about(self, variable: Variable) -> _Finding:
        name = variable.name
        rows = self._table.loc[variable.effect_names].dropna(subset="median")
        if len(rows) == 1 and variable.is_plain:
            size = self._sizes(variable, rows).iloc[0]
            text = f"{name}: {self._step(variable, rows.index[0])} goes with {self._change(rows.iloc[0])}"
            return _Finding([name], size, _excludes_zero(rows.iloc[0]), text)

        joint = self._effects.joint_table(self._result.prob, {name: [name]}).iloc[0]
        is_clear = joint["excludes_zero_at"] > self._result.prob or (len(rows) == 1 and _excludes_zero(rows.iloc[0]))
        text = " ".join([f"{name}:", *self._about_many(variable, rows, joint)])
        return _Finding([name], joint["median"], bool(is_clear), text)

    def _about_many(self, variable: Variable, rows: pd.DataFrame, joint: pd.Series) -> Iterator[str]:
        """For a variable with several weights."""
        if not variable.is_straight or len(rows) != 1:
            low, middle, high = _rounded(*joint[["lower", "median", "upper"]])
            subject = "its levels move" if variable.kind is Kind.CATEGORY else "its curve moves"
            yield f"over the rows, {subject} {self._result.line} by an sd of {middle} ({low} to {high})."
        if self._result.is_folded(variable) or (variable.levels and rows.empty):
            return
        sizes = self._sizes(variable, rows)
        if not variable.is_straight and sizes.sum() < _TOLD_BY_A_SLOPE * joint["median"]:
            yield "No one slope describes it, so see its figure."
        else:
            strongest = sizes.idxmax()
            change = self._step(variable, strongest)
            opening = "Most of all" if len(rows) > 1 else "on average" if variable.is_straight else "On average"
            yield f"{opening}, {change} goes with {self._change(rows.loc[strongest])}"
        if partners := self._effects.partners(variable):
            yield f"The model lets this differ with {in_words(partners)}."

    def about_clusters(self, names: list[str]) -> list[_Finding]:
        """Those whose joint effect is clear, from the strongest."""
        findings = []
        for signs in clusters.among(self._effects, names):
            row = self._effects.rise(signs, self._result.prob)
            falling = [name for name, sign in signs.items() if sign < 0]
            change = "A joint rise of one sd" + f", with a fall in {in_words(falling)}," * bool(falling)
            text = (
                f"{in_words(list(signs))} move together, so the data cannot tell their effects apart. "
                f"{change} goes with {self._change(row)}"
            )
            if _excludes_zero(row):
                findings.append(
                    _Finding(list(signs), abs(np.log(row["ratio"]) if "ratio" in row else _centre(row)), True, text)
                )
        return sorted(findings, key=lambda finding: -finding.size)

    def _sizes(self, variable: Variable, rows: pd.DataFrame) -> pd.Series:
        """Of the effects, for one sd of the variable or of each level's indicator."""
        sds = [1.0 if variable.kind is Kind.NUMBER else self._effects.sds[name] for name in rows.index]
        # They are compared with the spread of the line.
        centres = np.log(rows["ratio"]) if "ratio" in rows else rows["mean"].fillna(rows["median"])
        return centres.abs() * sds

    def _step(self, variable: Variable, effect: str) -> str:
        """A change in the variable that people can picture."""
        if variable.kind is Kind.CATEGORY:
            level = variable.levels[1 + variable.effect_names.index(effect)]
            return f"{level} in place of {variable.levels[0]}"
        if variable.kind is Kind.SWITCH:
            return "1 in place of 0"
        reader = self._result.model.encoding_.reader
        unit = f" {reader.clock.unit}" if reader.clock and variable.name in reader.styles else ""
        return f"a rise of one sd ({three_digits(self._effects.sds[effect])}{unit})"

    def _change(self, row: pd.Series) -> str:
        values = np.array([row["lower"], _centre(row), row["upper"]])
        target, level = self._result.model.encoding_.target, percent(self._result.prob)
        low, middle, high = _rounded(*values)
        plus = "+" if values[1] > 0 else ""
        text = f"a change of {plus}{middle} in {self._result.mean} ({level} interval {low} to {high})"
        if ratio := self._result.ratio:
            low, middle, high = map(three_digits, row[["ratio_lower", "ratio", "ratio_upper"]])
            text += f"; the {ratio} is {middle} ({low} to {high})"
        elif target and target.log_base:
            with np.errstate(over="ignore"):
                low, middle, high = _rounded(*100 * np.expm1(np.log(target.log_base) * values))
            subject = target.inner.label.removeprefix("I")
            text += f", which is {plus}{middle}% in {subject} ({low}% to {high}%)"
        if not self._states_probabilities:
            return f"{text}."
        sure = row["prob_positive"] if values[1] > 0 else row.get("prob_included", 1.0) - row["prob_positive"]
        return f"{text}. Probability of this sign: {probability(sure)}."


def _centre(row: pd.Series) -> float:
    return float(row["median"] if np.isnan(row["mean"]) else row["mean"])


def _excludes_zero(row: pd.Series) -> bool:
    return bool(row["lower"] > 0 or row["upper"] < 0)


def _rounded(lower: float, middle: float, upper: float) -> list[str]:
    return [rounded(value, (upper - lower) / 4) for value in (lower, middle, upper)]
