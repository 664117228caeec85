"""Assembling the report."""

import platform
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import NOISE_SD
from ...models import plots
from ...models.plots.effects import MOST_CURVES, drawn
from ...models.plots.parameters import chosen
from ...models.plots.style import Figure, styled
from ...models.sensitivity import sensitivity
from ...models.tabular.groups import Group
from .. import measures, pages
from ..assessment import Assessment
from ..misfit.commands import without_paths
from ..misfit.signs import Residuals
from ..result import Listing, Result
from ..tables.survey import Survey
from ..text import counted, percent, rounded, subset_table, unreliable_rows
from . import components, computation, figures, findings, statement

_MOST_CURVES = 4
_MOST_IN_FOREST = 40
_FIRST_MOVED = 10
_FIRST_DIAGNOSTICS = 5
_MOST_MARGINALS = 12
_MOST_TRACES = 9
_SIMULATED = 200
_SENSITIVE = 0.05
_PACKAGES = ("bayestwin", "pymc", "arviz", "nutpie", "numba", "numpy", "scipy", "scikit-learn", "pandas")


@styled()
def render(result: Result, found: Survey, updated: bool) -> str:
    model, fitted, assessment = result.model, result.model.estimator_.state_, result.assessment
    assert assessment is not None
    predictors = findings.of(result, assessment)
    curves = _curves(result, assessment, predictors.ranked)
    values: dict[str, Any] = {"loo": None}
    if assessment.residuals is not None:
        values |= {"loo": _leave_one_out(assessment.residuals, result.prob)} | _sensitivity(result)
    return pages.render(
        "report.html",
        result=result,
        encoding=model.encoding_,
        assessment=assessment,
        predictors=predictors,
        computation=computation.of(result),
        rows_used=_rows_used(len(assessment.sample), found, updated),
        subsets=None if result.subsets is None else subset_table(result.subsets),
        components=components.of(result) if assessment.quality.tells_the_noise else None,
        moved=_moved(assessment),
        diagnostics=_diagnostics(result),
        accuracy=fitted.solution.components.accuracy if fitted.has_twin else None,
        curves={name: _embedded(figure) for name, figure in curves.items()},
        figures={name: _embedded(figure) for name, figure in _figures(result, assessment).items()},
        one_line=statement.one_line(result),
        without_paths=without_paths,
        in_words=statement.words(result),
        formula=statement.formula(result),
        in_pymc=statement.in_pymc(model, found, updated),
        provenance=_provenance(result, found, updated),
        **values,
    )


def _embedded(figure: Figure) -> str:
    return pages.data_uri(pages.image(figure, "svg"), "svg")


def _rows_used(count: int, found: Survey, updated: bool) -> list[str]:
    if not updated and count == found.rows:
        return []
    which = f"a random sample of {count:,} of the" if count < found.rows else "only the"
    return [
        "The coefficients rest on all rows. The averages of effects, the residuals, the predictive check and "
        f"leave-one-out use {which} {counted(found.rows, 'new row' if updated else 'row')}."
    ]


def _curves(result: Result, assessment: Assessment, ranked: list[str]) -> dict[str, Figure]:
    """For the first few variables, and for each smooth. A category whose levels are folded has none."""
    effects = assessment.effects
    variables = [effects.variables[name] for name in ranked if not result.is_folded(effects.variables[name])]
    smoothed = {name for smooth in result.model.encoding_.smooths for name in smooth.numbers}
    curves = {}
    for variable in variables[:_MOST_CURVES] + [item for item in variables[_MOST_CURVES:] if item.name in smoothed]:
        partners = [name for name in effects.partners(variable) if len(effects.variables[name].levels) <= MOST_CURVES]
        by = partners[0] if partners else None
        with suppress(ValueError):  # Such as log(a - b), where a's range reaches below some row's b.
            figure = Figure(figsize=(4.6, 3.3))
            curves[variable.name] = drawn(result.model, effects, variable.name, by, result.prob, figure)
    return curves


def _figures(result: Result, assessment: Assessment) -> dict[str, Figure]:
    model, encoding, sample = result.model, result.model.encoding_, assessment.sample
    folded = [name for names in result.folded.values() for name in names]
    hidden = folded + [NOISE_SD] * (not assessment.quality.tells_the_noise)
    shown = {f"groups {group.name}": plots.plot_groups(model, group.name, result.prob) for group in encoding.groups}
    if encoding.features and not assessment.influence.coefficients.unclaimed:
        shown["forest"] = plots.plot_forest(model, result.prob, most=_MOST_IN_FOREST, without=folded)
    if (residuals := assessment.residuals) is not None:
        precision = residuals.precision if model.estimator_.weight_kind == "precision" else None
        if result.kind == "logistic":
            shown["calibration"] = figures.calibration(measures.calibration(residuals))
        # Neither a yes or no, nor a time that may have been cut short, looks like a simulated value.
        if not _is_yes_or_no(result, residuals) and not model.prior_.details.events:
            simulated = model.predictive(sample, sample_weight=precision).rvs(_SIMULATED, 0)
            name = "share of successes" if result.kind == "logistic" else result.mean
            shown["ppc"] = figures.predictive_check(residuals.y, simulated, name)
        if not _is_yes_or_no(result, residuals):
            shown["coverage"] = figures.coverage(residuals)
        names = chosen(model, None, _MOST_MARGINALS, hidden) if hidden else None
        shown["marginals"] = plots.plot_marginals(model, names)
        if encoding.features and assessment.quality.tells_the_noise:  # Their size would be the withheld noise sd.
            shown["residuals"] = figures.residuals(residuals, result.mean)
    if assessment.pooled:
        y, se = model.target_values(sample), sample[encoding.weight].to_numpy(float)
        labels = _row_labels(sample, encoding.groups)
        shown["studies"] = figures.studies(y, se, labels, assessment.pooled, result.target, result.prob)
    if result.check is not None:
        shown["trace"] = plots.plot_trace(model, chosen(model, None, _MOST_TRACES, hidden))
        shown["check"] = plots.plot_check(result.check)
    return shown


def _is_yes_or_no(result: Result, residuals: Residuals) -> bool:
    return result.kind == "logistic" and bool((residuals.precision == 1).all())


def _row_labels(sample: pd.DataFrame, groups: list[Group]) -> list[str]:
    """Their levels in the finest grouping, or else their numbers in the file."""
    if not groups:
        return [f"{sample.index.name or 'row'} {number}" for number in sample.index]
    finest = max(groups, key=lambda group: len(group.levels))
    return [finest.levels[number] for number in finest.numbers(sample)]


def _diagnostics(result: Result) -> Listing | None:
    if result.check is None:
        return None
    table = result.check.diagnostics.table
    columns = {"R-hat": ("r_hat", "{:.3f}"), "bulk ESS": ("ess_bulk", "{:,.0f}"), "tail ESS": ("ess_tail", "{:,.0f}")}
    table = table.sort_values("ess_bulk")
    cells = pd.DataFrame({title: table[name].map(form.format) for title, (name, form) in columns.items()})
    return Listing(cells, _FIRST_DIAGNOSTICS, "")


def _leave_one_out(residuals: Residuals, prob: float) -> dict[str, str]:
    loo, error = residuals.loo, residuals.loo.standard_error()
    lines = {
        "Log predictive density (elpd)": (
            f"{rounded(loo.elpd, error)} ± {rounded(error, error)} over {counted(len(loo.pit), 'row')}"
        ),
        f"Rows inside their {percent(prob)} interval": f"{residuals.coverage(prob):.1%}",
        "Method": loo.method,
    }
    if residuals.is_atom.any():  # An interval of counts covers more than it states.
        del lines[f"Rows inside their {percent(prob)} interval"]
    if loo.unreliable.any():
        lines["Caution"] = (
            f"The estimate is unreliable, and probably too good, for {unreliable_rows(loo)}. "
            "The compare command refits such rows."
        )
    if np.isinf(loo.elpd):
        lines["Caution"] = "Some row alone determines a coefficient with a flat prior, so the others cannot predict it."
    return lines


def _moved(assessment: Assessment) -> Listing | None:
    rows = {
        name: [rounded(unshrunk, sd), rounded(sd, sd), rounded(estimate, sd), f"{sds:+.1f}"]
        for name, estimate, unshrunk, sd, sds in assessment.influence.effects.moved.itertuples()
    }
    columns = ["from the rows", "its sd", "with the prior", "moved (sds)"]
    return Listing(pd.DataFrame.from_dict(rows, "index", columns=columns), _FIRST_MOVED, "") if rows else None


def _sensitivity(result: Result) -> dict[str, Any]:
    prior = result.model.prior_
    if not prior.block.columns.any():
        return {"sensitivity": None, "sensitivity_text": "The weights have a flat prior, so there is no scale to vary."}
    if prior.choice is not None and prior.choice.weak:
        text = "The prior is too weak to move any weight that the rows can estimate."
        if prior.intercept_prior is not None:
            text = "The weights' own prior is too weak to move any that the rows can estimate. The intercept's may."
        return {"sensitivity": None, "sensitivity_text": text}
    table = sensitivity(result.model.estimator_.state_).drop(result.curved)
    shift, leaning = table[["halved", "doubled"]].abs().max(axis=1), int((table["prior"] > _SENSITIVE).sum())
    text = (
        "Halving or doubling the prior's scale moves the MAP by at most "
        f"{shift.max():.2f} posterior sd, for {shift.idxmax()}. "
        f"By power-scaling, {counted(leaning, 'coefficient')} of "
        f"{len(table):,} respond{'s' * (leaning == 1)} noticeably "
        f"(above {_SENSITIVE}) to the stated prior, which for a learned scale is "
        "the prior on that scale. The most sensitive:"
    )
    table = table.loc[shift.nlargest(10).index].map(lambda value: f"{round(value, 2) + 0.0:.2f}")
    titles = {
        "prior": "power-scaling: prior",
        "likelihood": "power-scaling: likelihood",
        "halved": "scale halved (sds)",
        "doubled": "scale doubled (sds)",
    }
    return {"sensitivity": table.rename(columns=titles), "sensitivity_text": text}


def _provenance(result: Result, found: Survey, updated: bool) -> dict[str, str]:
    model, encoding = result.model, result.model.encoding_
    lines = {
        "Data": "an earlier model, updated with " * updated
        + ", ".join(source.path.name for source in found.table.sources)
    }
    lines["Formula"] = model.formula or f"{result.target} on each column" + f", to degree {model.degree}" * (
        model.degree > 1
    )
    if encoding.levels:
        lines["First level of each category"] = "; ".join(
            f"{name}: {levels[0]}" for name, levels in encoding.levels.items()
        )
    if encoding.weight and encoding.weight_is_se:
        lines["Known standard errors"] = encoding.weight
    elif encoding.weight:
        lines["Weights"] = f"{encoding.weight}, as {model.estimator_.weight_kind}"
    if result.check is not None:
        settings = model.estimator_.state_.settings
        lines["Sampler"] = (
            f"{settings.sampler}, {counted(settings.chains, 'chain')} of "
            f"{settings.draws:,} draws after {settings.tune:,} of warm-up"
        )
    lines["Seed"] = "none: the analytic answer is the same each time" if result.check is None else str(settings.seed)
    return lines | {
        "Versions": ", ".join(
            [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _PACKAGES)]
        )
    }
