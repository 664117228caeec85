"""``fit`` and ``update``."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...analytic import AnalyticRegressor
from ...analytic.interface import interval_levels, listed
from ...models import progress
from ...models.samplers.settings import DRAWS
from ...models.tabular.encoding import Encoding
from ...models.tabular.estimator import TableRegressor
from ...models.tabular.expression import Expression
from .. import contrasts, discounted, terminal
from ..assessment import assess
from ..result import STATUS, Result
from ..tables.dialect import Dialect
from ..tables.selection import schema_of
from ..tables.survey import Survey
from ..text import counted
from . import flags as from_flags
from . import ignored, training
from .store import packed, store, taking_turns


def fit(flags: dict[str, Any]) -> int:
    _check_early(flags)
    flags = from_flags.with_weights_settled(flags)
    group_scale = from_flags.group_scale(flags["group_scale"])
    (likelihood,) = from_flags.likelihoods([flags["likelihood"] or "normal"], flags["df"]).values()
    estimator = from_flags.estimator(flags, flags["prior"], likelihood, flags["method"])
    data = training.read(flags, [flags["formula"]])
    estimator.set_params(unpenalized=data.flags["unpenalized"])
    notes = data.notes
    if flags["likelihood"] is None and training.default_likelihood(data) == "binomial":
        estimator.set_params(likelihood="binomial")
        notes.append("The target has two outcomes, so this is a logistic regression. --likelihood can change that.")
    model = TableRegressor(estimator, flags["formula"], degree=flags["degree"], group_scale=group_scale)
    training.learn(model, data)
    contrasts.require_possible(model.encoding_, data.flags["contrast"], data.flags["by"])
    with model.estimator_.adding(data.found.rows, data.found.total, discount=1.0):
        training.absorb(model, data.found)
    return _conclude(model, data.found, notes + model.encoding_.notes, data.flags, updated=False)


def update(flags: dict[str, Any]) -> int:
    _check_early(flags)
    with taking_turns(flags["model"], flags["out"]):
        model = from_flags.saved_model(flags["model"], needs_data=True)
        _settle_target(model, flags["target"])
        contrasts.require_possible(model.encoding_, flags["contrast"], flags["by"])
        if flags["seed"] is not None and "random_state" in model.estimator_.get_params():
            model.estimator_.set_params(random_state=flags["seed"])
        found = training.read_later(flags["data"], Dialect.of(flags), model.encoding_)
        earlier = model.encoding_
        with model.estimator_.adding(found.rows, found.total, flags["discount"]):
            training.absorb(model, found, flags["discount"])
        notes = [*found.notes, *earlier.cautions(found.sample), *_about_new_levels(earlier, model.encoding_)]
        if flags["discount"] < 1:
            notes.append(f"Each earlier row now counts {flags['discount']:g} times as much as it did.")
        return _conclude(model, found, notes, flags, updated=True)


def _about_new_levels(earlier: Encoding, later: Encoding) -> Iterator[str]:
    """A misspelt label would otherwise pass unseen."""
    pairs = zip(*([*own.groups, *own.details.labelled] for own in (earlier, later)), strict=True)
    for before, after in {after.name: (before, after) for before, after in pairs}.values():
        if new := after.levels[len(before.levels) :]:
            yield f"{after.name!r} gains {counted(len(new), 'level')}: {listed(new)}."


def _check_early(flags: dict[str, Any]) -> None:
    interval_levels(flags["prob"])
    from_flags.require_folder(flags["out"])


def _settle_target(model: TableRegressor, name: str | None) -> None:
    target = model.encoding_.target
    if target is None and name is None:
        raise ValueError("This model does not name its target. Pass --target COLUMN.")
    if name is None:
        return
    if target is None:
        model.encoding_ = replace(model.encoding_, target=Expression.column(name))
    elif name.casefold() not in map(str.casefold, target.columns):
        raise ValueError(f"This model predicts {target.label!r}. Remove --target.")


def _conclude(model: TableRegressor, found: Survey, notes: list[str], flags: dict[str, Any], updated: bool) -> int:
    surveys = [found]
    test = held_out = None
    if flags["test"]:
        test = training.read_held_out(flags, schema_of(model.encoding_, training=True), model.encoding_.weight)
        with progress.if_slow("Scoring"):
            held_out = training.score(model, test, flags["prob"])
        surveys.append(test)
        notes = [*notes, *test.notes, *held_out.notes]
    notes = [
        *ignored.by_model(model),
        *ignored.by_files([survey.table for survey in surveys], found.schema),
        *notes,
    ]
    result = Result.of(model, flags["prob"], notes, held_out)
    with progress.if_slow("Examining the fit"):
        result = replace(result, discounted=discounted.of(model, found.sample, found.rows, updated))
        assessment = assess(model, found, flags["prob"])
        unclaimed = assessment.influence.effects.unclaimed
        asked = [
            contrasts.of(assessment.effects, column, flags["by"], flags["prob"], unclaimed)
            for column in dict.fromkeys(flags["contrast"])
        ]
        result = replace(result, assessment=assessment, contrasts=asked)
    saved, faults = packed(model, found.sample) if flags["out"] else (None, [])
    if not isinstance(model.estimator_, AnalyticRegressor):
        from ..verification import Run

        if (settings := model.state_.settings).may_lengthen and settings.draws > DRAWS:
            result.notes.append(f"{DRAWS:,} draws a chain were too few, so each was run for {settings.draws:,}.")
        result = replace(result, check=Run(result, assessment, found, test, updated, faults).check())
    if model.state_.data.audit > 1:
        faults.append("The summary of the data does not add up to that of its batches.")

    # The result is worth having even if it cannot be stored, and a failure to print it must not follow a new model.
    if flags["as_json"]:
        terminal.show_json(result)
    else:
        terminal.show(result, flags["every_row"])
    if faults:
        terminal.note(f"Error: {' '.join(faults)} This is a fault in bayestwin. No file was changed.")
        return STATUS["fail"]
    if saved:
        with progress.if_slow("Drawing the report"):
            from ..report import page

            report = page.render(result, found, updated)
        store(flags["out"], report, saved)
    return result.status
