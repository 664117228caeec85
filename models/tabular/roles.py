"""The first call to fit: which columns are the target, the weights and the predictors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import listed
from . import learning, numbering, targets
from .columns import Reader
from .contents import Content, content_of
from .encoding import Encoding
from .expression import Expression
from .formula import Formula, target_of
from .frames import require_columns
from .levels import FEWEST_NAMES
from .notation import Notation
from .training import Extent, Training

_ONE_TARGET = "Give the target once: on the left of the formula's '~', or as y."


@dataclass(frozen=True)
class Request:
    """The arguments of that call."""

    frame: pd.DataFrame
    y: Any
    sample_weight: Any
    extent: Extent
    baselines: Mapping[str, object] = field(default_factory=dict)
    as_written: Collection[str] = ()
    link: str | None = None
    noise_by: str | None = None
    has_precisions: bool = False
    _contents: dict[str, Content] = field(default_factory=dict, init=False)

    def content(self, name: str) -> Content:
        if name not in self._contents:
            self._contents[name] = content_of(self.frame[name], Notation())
        return self._contents[name]

    @property
    def weight(self) -> str | None:
        return self.sample_weight if isinstance(self.sample_weight, str) else None


def learn_from(request: Request, text: str | None, degree: int, fit_intercept: bool) -> tuple[Encoding, bool, int]:
    """The encoding, whether there is an intercept, and how many rows counted. With no text, all columns are used."""
    named = request.y, request.weight, request.noise_by
    require_columns(request.frame, [name for name in named if isinstance(name, str)])
    given = request.frame
    target = None if text is None else target_of(text)
    if target is None:
        request = _with_labels_as_a_column(request)
        formula = _formula_beside_y(request, text)
    else:
        request = replace(request, frame=targets.with_target_column(given, target, request.y))
        # A named y that the formula calls something else is no predictor either.
        formula = _formula(request, text, [request.y] if isinstance(request.y, str) else [])
    formula = formula._replace(intercept=formula.intercept and fit_intercept)

    frame = request.frame
    training = _training(request, formula)
    encoding = learning.learn(training, formula, degree if text is None else None)
    is_twice = target is not None and request.y is not None and frame is given
    if is_twice and (target := encoding.target) and not targets.repeats_target(request.y, encoding, frame):
        targets.values_of(target, encoding, frame.dropna(subset=list(target.columns)))  # Names a column of text.
        raise ValueError(f"y is not the formula's target, {target.label!r}, or a column of it. {_ONE_TARGET}")
    encoding = replace(encoding, y_is_column=frame is not given, as_written=list(request.as_written))
    return encoding, formula.intercept, int(training.counted.sum())


def _with_labels_as_a_column(request: Request) -> Request:
    """A binomial y that is written otherwise than as 0 and 1 is read as a column would be."""
    y, frame = request.y, request.frame
    if request.link != "logit" or request.has_precisions or np.shape(y) != (len(frame),):
        return request
    if pd.Series(y).dropna().isin([0, 1]).all():
        return request
    name = y.name if isinstance(getattr(y, "name", None), str) else "y"
    if name in frame.columns and not frame[name].reset_index(drop=True).equals(pd.Series(y).reset_index(drop=True)):
        raise ValueError(f"y is called {name!r}, and so is another column of X. Rename one.")
    return replace(request, frame=targets.with_target_column(frame, Expression.column(name), y), y=name)


def _formula(request: Request, text: str | None, in_target: list[str]) -> Formula:
    """The columns ``in_target`` are predictors only where the text names them."""
    columns = [name for name in request.frame.columns if name != request.weight]
    others = [name for name in columns if name not in in_target]
    removable = None if request.extent is Extent.SAMPLE else request.frame.columns

    def with_dot(dot: list[str]) -> Formula:
        if text is None:
            return Formula(None, [(Expression.column(name),) for name in dot], intercept=True)
        return Formula.parse(text, columns, dot, removable=removable)

    formula = with_dot(others)
    named = [] if text is None else Formula.parse(text, columns, [], removable=removable).predictor_columns
    reasons = _labelling_rows(request, formula.predictor_columns, named)
    if not reasons:
        return formula
    without = with_dot([name for name in others if name not in reasons])
    notes = [
        f"Left out {name!r}: {reason}. To keep it, name it in a formula or in as_written."
        for name, reason in reasons.items()
        if name not in without.predictor_columns
    ]
    return without._replace(notes=(*without.notes, *notes))


def _labelling_rows(request: Request, predictors: list[str], named: list[str]) -> dict[str, str]:
    """Why each of some predictors is only a label of the rows. The columns of a sample have been chosen already."""
    if request.extent is Extent.SAMPLE:
        return {}
    leading = request.frame.columns[0] if len(predictors) > 1 else None
    may_repeat_later = request.extent is Extent.FIRST_BATCH and len(request.frame) <= FEWEST_NAMES
    reasons = {}
    for name in predictors:
        if name in named or name in request.as_written:
            continue
        reason = numbering.reason_to_leave_out(request.frame[name], request.content(name), Notation(), name == leading)
        if reason and not (reason == numbering.NAMED and may_repeat_later):
            reasons[name] = reason
    return reasons


def _formula_beside_y(request: Request, text: str | None) -> Formula:
    """Where y alone gives the target. A column that holds it is kept out of the predictors."""
    y = request.y
    if y is None:
        raise ValueError(_ONE_TARGET)
    source = targets.source_of(y, "y", request.frame)
    if isinstance(source, Expression):
        formula = _formula(request, text, [y])
        formula.require_apart([y])
        return formula._replace(target=source)

    copies = targets.copies_of(source, request.frame)
    formula = _formula(request, text, copies)
    for name in copies:
        formula.require_apart([name])
    notes = list(formula.notes)
    if copies and formula.terms != _formula(request, text, []).terms:
        notes.append(f"Left {listed(copies)} out of the predictors, as it is y itself.")
    title = getattr(y, "name", None)
    if isinstance(title, str) and title in formula.predictor_columns:
        notes.append(f"y is called {title!r}, and so is a predictor. If y is made from that column, drop it from X.")
    return formula._replace(notes=tuple(notes))


def _training(request: Request, formula: Formula) -> Training:
    frame = request.frame
    needed = formula.columns
    needed += [name for name in (request.weight, request.noise_by) if name is not None and name not in needed]
    complete = frame[needed].notna().all(axis=1).to_numpy()
    if not complete.any():
        raise ValueError("No row is complete. Drop the columns that are mostly missing, or fill them in.")

    counted = np.ones(len(frame), dtype=bool)
    if request.sample_weight is not None:
        source = targets.source_of(request.sample_weight, "sample_weight", frame)
        weights = Reader().numbers(frame[request.weight]) if isinstance(source, Expression) else source
        counted = weights > 0
    return Training(
        frame=frame[needed][complete],
        content=request.content,
        counted=counted[complete],
        weight=request.weight,
        baselines=request.baselines,
        extent=request.extent,
        link=request.link,
        noise_by=request.noise_by,
        has_precisions=request.has_precisions,
    )
