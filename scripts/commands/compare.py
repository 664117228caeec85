"""``compare``."""

import math
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from ...analytic import AnalyticRegressor
from ...analytic.interface import AUTO, LIKELIHOODS, LeaveOneOut, leave_one_out, listed
from ...models.tabular.encoding import Encoding
from ...models.tabular.estimator import TableRegressor
from ...models.tabular.formula import Formula
from ...models.tabular.targets import log_jacobian, outcomes
from .. import terminal
from ..result import HeldOut
from ..tables.survey import Survey
from ..text import counted, rounded, unreliable_rows
from . import ignored, training
from .flags import estimator, group_scale, likelihoods, with_weights_settled

_DEFAULT_PRIORS = (AUTO, "gaussian", "laplace", "flat")
_EXACT_PRIORS = (AUTO, "gaussian", "flat")
"""Their leave-one-out densities have a formula. Any other prior, or Student-t noise, needs draws."""
_MOST_ROWS = 20_000
"""Those that leave-one-out scores."""
_MOST_REFITS = 40
"""For each model. With more hard rows than this, its estimate is left as unreliable."""
_COVERAGE = 0.95
"""The probability of the intervals whose coverage of --test is given."""


class _Candidate(NamedTuple):
    formula: str | None
    prior: str
    degree: int
    likelihood: str

    @property
    def label(self) -> str:
        family = self.prior if self.likelihood == "normal" else f"{self.prior}, {self.likelihood}"
        family += " noise" * (self.likelihood != "normal" and not _has_link(self.likelihood))
        if self.formula is None:
            return f"{family}, degree {self.degree}"
        return f"{family}, {self.formula}"

    @property
    def method(self) -> str:
        return "analytic" if self.prior in _EXACT_PRIORS and self.likelihood == "normal" else "mcmc"


class _Score(NamedTuple):
    candidate: _Candidate
    encoding: Encoding
    loo: LeaveOneOut
    held_out: HeldOut | None

    @property
    def is_reliable(self) -> bool:
        return not self.loo.unreliable.any()


def compare(flags: dict[str, Any]) -> None:
    flags = with_weights_settled(flags)
    formulas = list(dict.fromkeys(flags["formula"])) or [None]
    if flags["formula"] and set(flags["degree"]) - {1}:
        raise ValueError("--degree cannot go with --formula. Use poly() there, and give a formula for each degree.")
    priors = dict.fromkeys(flags["prior"] or _DEFAULT_PRIORS)
    degrees = dict.fromkeys(flags["degree"] or ((1,) if flags["formula"] else (1, 2, 3)))
    noises = likelihoods(flags["likelihood"] or ["normal"], flags["df"])
    if len(set(map(_has_link, noises))) > 1:
        raise ValueError(
            f"Of {listed(noises)}, some give a row a probability and some a density, which cannot be compared. "
            "Compare each kind apart."
        )

    data = training.read(flags, formulas)
    noises = noises if flags["likelihood"] else likelihoods([training.default_likelihood(data)], None)
    candidates = [_Candidate(*choice) for choice in product(formulas, priors, degrees, noises)]
    outcome = _common_outcome(data)
    test = _read_test(data) if flags["test"] else None
    surveys = [data.found, test] if test else [data.found]
    notes = [*ignored.by_files([survey.table for survey in surveys], data.found.schema), *data.notes]
    if test:
        notes += test.notes
    if outcome is not None:
        notes.append(f"The targets differ, so each density is that of {outcome} itself, by the target's Jacobian.")
    sample = data.found.sample
    if len(sample) > _MOST_ROWS:
        sample = sample.sample(_MOST_ROWS, random_state=0).sort_index()
    if len(sample) < data.found.rows:
        notes.append(
            f"The models are fitted to all {data.found.rows:,} rows, and scored on a random {len(sample):,} of them."
        )

    scores, fitting_notes = _score_all(candidates, noises, data, sample, test, outcome)
    scores.sort(key=lambda score: (not score.is_reliable, -score.loo.elpd))
    notes = list(dict.fromkeys(notes + fitting_notes))
    if flags["as_json"]:
        for text in notes:
            terminal.note(f"Note: {text}")
        models = [_record(score, scores[0]) for score in scores]
        terminal.print_json({"rows": len(sample), "models": models} | ({"density_of": outcome} if outcome else {}))
    else:
        _show(scores, notes, len(sample), has_one_target=outcome is None)


def _has_link(likelihood: str) -> bool:
    return LIKELIHOODS.kinds[likelihood].link is not None


def _common_outcome(data: training.Data) -> str | None:
    """Where the formulas' targets differ, the column that they all transform. Only its densities can be compared."""
    formulas = [Formula.parse(text, data.found.table.names, dot=[], removable=None) for text in data.flags["formula"]]
    targets = {(item.target.source, item.target.columns): item.target for item in formulas if item.target}
    kinds = {item.censoring.arguments.get("event", item.censoring).label if item.censoring else "" for item in formulas}
    if len(kinds) > 1:
        raise ValueError(
            "A censored row has a probability where another has a density, so formulas can be compared only if they "
            "censor the same rows. Give each the same limits, or the same event."
        )
    if len(targets) < 2:
        return None
    labels = listed(target.label for target in targets.values())
    if any(map(_has_link, data.flags["likelihood"])) or any(item.function == "cbind" for item in targets.values()):
        raise ValueError(f"The formulas predict {labels}, whose probabilities cannot be compared. Use one target.")
    if data.flags["se"]:
        raise ValueError(f"The standard errors of --se cannot be those of each of {labels}. Use one target.")
    predictors = {name for formula in formulas for name in formula.predictor_columns}
    first, *others = (outcomes(target, predictors) for target in targets.values())
    if shared := [name for name in first if all(name in own for own in others)]:
        return shared[0]
    raise ValueError(
        f"The formulas predict {labels}, whose densities cannot be compared. "
        "Use transforms of one column, such as y and log(y), which no formula has as a predictor."
    )


def _read_test(data: training.Data) -> Survey:
    """Once, so that every model is scored on the same rows."""
    found = data.found
    levels = {name: list(found.sample[name].cat.categories) for name in found.schema.categories}
    booleans = [name for name in found.schema.numbers if found.sample[name].isin([0, 1]).all()]
    return training.read_held_out(data.flags, replace(found.schema, categories=levels, booleans=booleans), found.weight)


def _score_all(
    candidates: list[_Candidate],
    noises: dict[str, Any],
    data: training.Data,
    sample: pd.DataFrame,
    test: Survey | None,
    outcome: str | None,
) -> tuple[list[_Score], list[str]]:
    """A candidate that cannot be fitted is left out with a note, unless that leaves none."""
    scores = []
    notes = []
    errors = []
    seen = set()
    scale = group_scale(data.flags["group_scale"])
    unused = set(scale) if isinstance(scale, dict) else set()
    for candidate in candidates:
        template = estimator(data.flags, candidate.prior, noises[candidate.likelihood], candidate.method)
        try:
            model = TableRegressor(template, candidate.formula, degree=candidate.degree)
            training.learn(model, data)
            own = _scale_names(model.encoding_)
            unused -= own
            terms = model.estimator_.arguments().terms
            model.estimator_.set_terms(replace(terms, group_scale=_share_of(scale, own)))
            training.absorb(model, data.found)
            if candidate.prior == AUTO:
                candidate, reason = _as_chosen(candidate, model)
                notes += reason
            key = (candidate.formula, candidate.prior, candidate.likelihood, len(model.encoding_.features))
            if key in seen:  # Two-valued columns have no powers, and auto may come to the learned ridge.
                continue
            seen.add(key)
            loo = _leave_one_out(model, sample, outcome)
        except ValueError as error:
            errors.append(error)
            notes.append(f"Left out {candidate.label}. {error}")
            continue
        held_out = training.score(model, test, _COVERAGE, outcome) if test else None
        scores.append(_Score(candidate, model.encoding_, loo, held_out))
        notes += model.encoding_.notes
        notes += [f"{candidate.label}: {text}" for text in _warnings(model, loo)]
        if held_out:
            notes += held_out.notes
    if not scores:
        raise errors[0]
    if unused:
        raise ValueError(f"--group-scale names {listed(sorted(unused))}, which no formula has. Correct it.")
    if any(score.encoding.groups for score in scores):
        notes.append(
            "Each row is predicted with the rest of its level known. To score new levels, hold some out with --test."
        )
    elif not any(score.encoding.smooths for score in scores):
        notes += ignored.note(["group_scale"], "no formula has a group term or a smooth")
    return scores, notes


def _as_chosen(candidate: _Candidate, model: TableRegressor) -> tuple[_Candidate, list[str]]:
    """Under the name of the Gaussian prior, if that is what auto came to; and a note of why."""
    choice = model.estimator_.state_.stated.choice
    as_gaussian = candidate._replace(prior="gaussian")
    if choice is None:  # A flag has given the prior a mean or a scale, or no column has a prior.
        return as_gaussian, []
    if choice.weak:
        return candidate, []
    return as_gaussian, [f"{candidate.label} is listed as gaussian. It is {choice}."]


def _scale_names(encoding: Encoding) -> set[str]:
    """Those that --group-scale may use."""
    of_groups = {name for grouping in encoding.groupings for name in (grouping.name, *grouping.sd_names)}
    return of_groups | {name for smooth in encoding.smooths for name in (smooth.label, f"sd({smooth.label})")}


def _share_of(scale: Any, names: set[str]) -> Any:
    """What --group-scale says of one model. The rest is meant for other formulas."""
    if not names:
        return None
    if isinstance(scale, dict):
        return {name: value for name, value in scale.items() if name in names}
    return scale


def _leave_one_out(model: TableRegressor, sample: pd.DataFrame, outcome: str | None) -> LeaveOneOut:
    if model.prior_.noise == 0.0:
        raise ValueError("The columns fit y exactly, so there is no predictive density.")
    rows = model.estimator_.observed_rows(*model.training_rows(sample, None, None))
    jacobian = 0.0 if outcome is None else log_jacobian(model.encoding_, sample, outcome)
    loo = leave_one_out(model.estimator_.state_, rows, _MOST_REFITS)
    return loo._replace(log_density=loo.log_density + jacobian)


def _warnings(model: TableRegressor, score: LeaveOneOut) -> list[str]:
    messages = [] if isinstance(model.estimator_, AnalyticRegressor) else model.diagnostics_.warnings
    if score.unreliable.any():
        messages.append(f"the estimate is unreliable for {unreliable_rows(score)}. Score the model with --test.")
    if score.elpd == -math.inf:
        messages.append("some row alone determines a coefficient, so it cannot be predicted from the others.")
    return messages


def _record(score: _Score, best: _Score) -> dict[str, Any]:
    record: dict[str, Any] = {
        "prior": score.candidate.prior,
        "likelihood": score.candidate.likelihood,
        "degree": score.candidate.degree,
        "elpd_loo": score.loo.elpd,
        "se": score.loo.standard_error(),
        "difference": score.loo.elpd - best.loo.elpd,
        "difference_se": score.loo.standard_error(best.loo.log_density),
        "method": score.loo.method,
        "reliable": score.is_reliable,
    }
    if score.candidate.formula is not None:
        record["formula"] = score.candidate.formula
    if score.held_out:
        record["test"] = score.held_out.figures()
    return record


def _cells(record: dict[str, Any]) -> dict[str, str]:
    cells = {
        "elpd": rounded(record["elpd_loo"], record["se"]),
        "standard error": rounded(record["se"], record["se"]),
        "difference": rounded(record["difference"], record["difference_se"]),
        "its standard error": rounded(record["difference_se"], record["difference_se"]),
        "method": record["method"] if record["reliable"] else "unreliable",
    }
    if test := record.get("test"):
        cells["test log density"] = f"{test['log_density']:.3f}"
        cells["test RMSE"] = f"{test['rmse']:.3g}"
        cells[f"test {_COVERAGE:.0%} coverage"] = f"{test['coverage']:.1%}"
    return cells


def _show(scores: list[_Score], notes: list[str], count: int, has_one_target: bool) -> None:
    records = {score.candidate.label: _record(score, scores[0]) for score in scores}
    terminal.say(f"Leave-one-out log predictive density (elpd) on {counted(count, 'row')}; higher is better", "bold")
    cells = pd.DataFrame([_cells(record) for record in records.values()], index=list(records))
    terminal.table(cells if has_one_target else cells.drop(columns="test RMSE", errors="ignore"))  # Its units differ.
    terminal.say(_verdict(records))
    for text in notes:
        terminal.say(f"Note: {text}")


def _verdict(records: dict[str, dict[str, Any]]) -> str:
    """The reliable records come first, from the highest."""
    doubtful = [label for label, record in records.items() if not record["reliable"]]
    ranked = [label for label, record in records.items() if record["reliable"] and record["elpd_loo"] > -math.inf]
    unranked = f"No model is named the best, since the estimate is unreliable for: {'; '.join(doubtful)}."
    if not ranked:
        return unranked if doubtful else "No model is named the best, since none can predict every row."
    best, *others = ranked
    verdict = f"{unranked} The highest of the rest: {best}." if doubtful else f"Best: {best}."
    if close := [label for label in others if -records[label]["difference"] <= 2 * records[label]["difference_se"]]:
        verdict += f" Within two standard errors of it: {'; '.join(close)}."
    return verdict
