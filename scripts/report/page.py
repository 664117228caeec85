"""Assembling the report."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from ...models import plots
from ...models.loo import leave_one_out
from ...models.plots.smooths import plot_smooth
from ...models.plots.style import styled
from ...models.sensitivity import sensitivity
from ...models.tabular.estimator import TableRegressor
from .. import pages
from ..result import Result
from ..tables.survey import Survey
from ..text import counted, percent, rounded, subset_table, unreliable_rows
from . import components, figures, findings, misfit

MOST_ROWS = 5000
_SENSITIVE = 0.05
_PACKAGES = ("bayestwin", "pymc", "arviz", "nutpie", "numba", "numpy", "scipy", "scikit-learn", "pandas")


@styled()
def render(result: Result, found: Survey, updated: bool) -> str:
    model, fitted = result.model, result.model.estimator_.state_
    encoding = model.encoding_
    sample = found.sample
    if len(sample) > MOST_ROWS:
        sample = sample.iloc[np.sort(np.random.default_rng(0).choice(len(sample), MOST_ROWS, replace=False))]
    rows_used = []
    if updated or len(sample) < found.rows:
        which = f"a random sample of {len(sample):,} of the" if len(sample) < found.rows else "only the"
        rows_used.append(
            f"The coefficients rest on all rows. Residuals, the predictive check and leave-one-out use {which} "
            f"{counted(found.rows, 'new row' if updated else 'row')}."
        )
    drawn = {"forest": plots.plot_forest(model, result.prob)} if encoding.features else {}
    drawn |= {f"groups {group.name}": plots.plot_groups(model, group.name, result.prob) for group in encoding.groups}
    unexplained = None
    values: dict[str, Any] = {"loo": None, "signs": ["The columns fit the target exactly. Is it computed from them?"]}
    if fitted.regression.model.noise != 0.0:
        X, y, weights = model.training_rows(sample, None, None)
        loo = leave_one_out(fitted, model.estimator_.observed_rows(X, y, weights))
        predicted = fitted.regression.rows(X.to_numpy()) @ fitted.posterior.centre
        if encoding.groups:
            predicted = model.estimator_.predict(X)
        unexplained = (X, y - predicted)
        straight = X[encoding.features].drop(columns=result.curved).set_axis(sample.index)
        residuals = misfit.Residuals(straight, model.target_values(sample), predicted + encoding.offset(sample), loo)
        if (
            np.std(y - predicted) > 1e-9 * np.std(y)
            or fitted.regression.spectrum.residual
            or fitted.regression.spectrum.rank >= len(y) - 1
        ):
            values["signs"] = misfit.signs(residuals, result.prob, is_robust=result.discounted is not None)
        values |= {"loo": _leave_one_out(residuals, result.prob)} | _sensitivity(result)
        drawn |= {"residuals": figures.residuals(residuals, result.target), "coverage": figures.coverage(residuals)}
        drawn |= {"ppc": plots.plot_ppc(model, sample), "marginals": plots.plot_marginals(model)}
    drawn |= {f"curve {item.label}": plot_smooth(model, item, result.prob, unexplained) for item in encoding.smooths}
    if check := result.check:
        drawn |= {"trace": plots.plot_trace(model), "check": plots.plot_check(check)}
        table = check.diagnostics.table
        columns = {
            "R-hat": ("r_hat", "{:.3f}"),
            "bulk ESS": ("ess_bulk", "{:,.0f}"),
            "tail ESS": ("ess_tail", "{:,.0f}"),
        }
        values["diagnostics"] = pd.DataFrame(
            {title: table[name].map(form.format) for title, (name, form) in columns.items()}
        )
    return pages.render(
        "report.html",
        result=result,
        predictors=findings.predictors(result),
        computation=findings.computation(result),
        encoding=encoding,
        noise=_noise(model),
        rows_used=rows_used,
        coefficients=result.coefficients,
        subsets=None if result.subsets is None else subset_table(result.subsets),
        components=components.of(result),
        accuracy=fitted.solution.accuracy if fitted.has_twin else None,
        figures={name: pages.data_uri(pages.image(figure, "svg"), "svg") for name, figure in drawn.items()},
        provenance=_provenance(result, found, updated),
        **values,
    )


def _leave_one_out(residuals: misfit.Residuals, prob: float) -> dict[str, str]:
    loo, error = residuals.loo, residuals.loo.standard_error()
    lines = {
        "Log predictive density (elpd)": (
            f"{rounded(loo.elpd, error)} ± {rounded(error, error)} over {counted(len(loo.pit), 'row')}"
        ),
        f"Rows inside their {percent(prob)} interval": f"{residuals.coverage(prob):.1%}",
        "Method": "Pareto-smoothed importance sampling"
        if loo.method == "PSIS"
        else f"{loo.method}, from the analytic twin",
    }
    if loo.unreliable:
        lines["Caution"] = f"The estimate is unreliable, and probably too good, for {unreliable_rows(loo)}."
    if np.isinf(loo.elpd):
        lines["Caution"] = "Some row alone determines a coefficient with a flat prior, so the others cannot predict it."
    return lines


def _sensitivity(result: Result) -> dict[str, Any]:
    if not result.model.prior_.block.columns.any():
        return {
            "sensitivity": None,
            "sensitivity_text": "The weights have a flat prior, so there is no prior scale to vary.",
        }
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


def _noise(model: TableRegressor) -> str:
    if model.prior_.likelihood.needs_rows:
        return f"StudentT(noise_df, 0, squared scale = {_noise_variance(model)})"
    return f"Normal(0, {_noise_variance(model)})"


def _noise_variance(model: TableRegressor) -> str:
    if model.encoding_.weight_is_se:
        return f"{model.encoding_.weight}²"
    return "noise_sd² / weight" if model.estimator_.weight_kind == "precision" else "noise_sd²"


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
    if result.check:
        settings = model.estimator_.state_.settings
        lines["Sampler"] = (
            f"{settings.sampler}, {counted(settings.chains, 'chain')} of "
            f"{settings.draws:,} draws after {settings.tune:,} of warm-up"
        )
    lines["Seed"] = str(settings.seed) if result.check else "none: the analytic answer is the same each time"
    return lines | {
        "Versions": ", ".join(
            [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _PACKAGES)]
        )
    }
