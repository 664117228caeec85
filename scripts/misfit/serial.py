"""Serial correlation: residuals that follow one another in time."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...analytic.interface import Array
from ...models.tabular.columns import Reader
from ...models.tabular.encoding import Encoding
from ...models.tabular.estimator import TableRegressor
from ...models.tabular.quoting import quoted
from ...models.tabular.steps import Steps
from .signs import FEWEST_FOR_A_SMOOTH, LEVEL, TREND_DEGREE, Remedy, Sign, less_fit, normal_scores, powers
from .timelines import Timeline, is_sorted, slope_columns

_LEAST = 0.15
"""With a smaller correlation, intervals are not much too narrow."""
_LEAST_BLOCK = 10
"""Rows, on average. Centring smaller blocks would hide a real correlation."""


class Serial(NamedTuple):
    correlation: float
    pairs: int
    timeline: Timeline


def strongest(errors: Array, timelines: list[Timeline], modelled: Array, rows: pd.DataFrame) -> Serial | None:
    """``modelled`` has columns for the target and the numeric predictors, and ``rows`` the file's others too."""
    scores = normal_scores(errors)  # So that two outliers side by side prove nothing.
    found = []
    for timeline in timelines:
        proof = _lag_one(_less_other_causes(scores, timeline, modelled, rows), timeline)
        limit = -special.ndtri(LEVEL / len(timelines)) / np.sqrt(max(proof.pairs, 1))
        if proof.correlation > max(limit, _LEAST):
            found.append(_lag_one(scores, timeline))
    return max(found, key=lambda serial: serial.correlation, default=None)


def _lag_one(scores: Array, timeline: Timeline) -> Serial:
    """The correlation of each time's mean score with the next one's, about each unit's mean.

    Centring alone gives a unit's m independent scores products that add up to −1/m of their squares. That is put back.
    """
    means = pd.Series(scores).groupby([timeline.units, timeline.times]).mean()
    _, unit, sizes = np.unique(means.index.codes[0], return_inverse=True, return_counts=True)
    centred = _centred(means.to_numpy(), unit)
    is_pair = np.diff(unit) == 0
    bias = centred**2 @ (1 / sizes[unit])
    products = (centred[1:] * centred[:-1]) @ is_pair + bias
    return Serial(float(products / (centred @ centred - bias or 1.0)), int(is_pair.sum()), timeline)


def _less_other_causes(scores: Array, timeline: Timeline, modelled: Array, rows: pd.DataFrame) -> Array:
    """Without what makes neighbours alike where there is no serial correlation.

    One cause is a curve in a modelled column that is sorted along the timeline, which has a sign of its own. Another
    is a list in blocks, such as workers first. Two blocks are allowed for even if no column names them.
    """
    order = np.argsort(timeline.times, kind="stable")
    for values in modelled.T:
        if is_sorted(values[order]):
            scores = less_fit(scores, powers(values, TREND_DEGREE))
    if not timeline.may_be_a_list:
        return scores
    for _, column in rows.items():
        codes, levels = pd.factorize(column)
        if np.count_nonzero(np.diff(codes[order])) < len(levels) <= len(codes) / _LEAST_BLOCK:
            scores = _centred(scores, codes)
    last = order[_change_point(scores[order] - scores.mean())]
    return _centred(scores, 1 * (timeline.times > timeline.times[last]))


def _centred(values: Array, codes: Array) -> Array:
    return np.asarray(values - (np.bincount(codes, values) / np.bincount(codes))[codes])


def _change_point(centred: Array) -> int:
    """The place after which one step in the mean explains the most."""
    before = np.arange(1, len(centred))
    return int(np.argmax(centred.cumsum()[:-1] ** 2 / (before * before[::-1])))


def sign(found: Serial, model: TableRegressor, rows: pd.DataFrame) -> Sign:
    timeline, encoding = found.timeline, model.encoding_
    term = _ar(timeline, model, rows)
    text = (
        f"Serial correlation: {timeline.in_words}, each residual follows the last with a correlation of "
        f"{found.correlation:.2f}."
    )
    has_slopes = any(timeline.time in slope_columns(group) for group in encoding.groups)
    others = rows[[name for name in encoding.term_columns if name != timeline.time]]
    if has_slopes and timeline.unit and (others.groupby(timeline.units).nunique() == 1).all(axis=None):
        text += (
            " Each unit has its own slope, and no other predictor changes within one, so the effects' "
            "intervals allow for most of that. The variance components and leave-one-out do not."
        )
        return Sign("serial", text + f" {term.add} allows for it all." if term else text, term)
    text += (
        " The rows are not independent, so the intervals are too narrow, and unrelated series that drift can look "
        "strongly related. "
    )
    if term:
        return Sign("serial", f"{text}Let the noise be correlated, with {term.add}.", term, undermines=True)
    if timeline.time is None and model.prior_.likelihood.is_gaussian:
        return Sign("serial", f"{text}Number the rows in a column t, and add ar(t).", undermines=True)
    text += "Fit the changes from each time to the next in place of the values"
    remedy = None if has_slopes else _trend(timeline, encoding)
    text += f", or let {remedy.add} take up the drift." if remedy else "."
    return Sign("serial", text, remedy, undermines=True)


def _ar(timeline: Timeline, model: TableRegressor, rows: pd.DataFrame) -> Remedy | None:
    """Where that term can be added: to Gaussian noise, along whole steps, with one row for each."""
    time, unit, times, units, _ = timeline
    is_gaussian = model.prior_.likelihood.is_gaussian or model.prior_.details.noise_levels
    has_counts = model.encoding_.weight and model.estimator_.weight_kind != "precision"
    if time is None or len(unit) > 1 or has_counts or not is_gaussian:
        return None
    if pd.MultiIndex.from_arrays([units, times]).has_duplicates or isinstance(rows[time].dtype, pd.CategoricalDtype):
        return None
    try:
        Steps.learn(pd.Series(times), Reader())
    except ValueError:
        return None
    return Remedy(add=f"ar({', '.join(map(quoted, (time, *unit)))})", needs=(time, *unit))


def _trend(timeline: Timeline, encoding: Encoding) -> Remedy | None:
    """A slope for each unit of a panel, or a smooth for a single series."""
    time, unit, times, *_ = timeline
    if time is None or time in encoding.levels:
        return None
    if unit:
        estimates = f"effects then rest on departures from each {':'.join(unit)}'s own trend"
        term = f"(0 + center({quoted(time)}) | {':'.join(map(quoted, unit))})"
        return Remedy(add=term, needs=(time, *unit), estimates=estimates)
    if len(np.unique(times)) < FEWEST_FOR_A_SMOOTH or any(time in smooth.columns for smooth in encoding.smooths):
        return None
    return Remedy(add=f"s({quoted(time)})", needs=(time,), estimates="effects then rest on departures from the drift")
