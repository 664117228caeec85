"""The check of bayestwin's own draws, with all its parts: from the user's raw rows to the results that they read."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...analytic import AnalyticRegressor, BayestwinWarning
from ...analytic.interface import BayesianRegressor, Rows, in_memory, one_thread
from .. import inference_data
from ..state import Sampled
from ..statement import with_meaning
from . import density, mode, results
from .draws import Predicted, probe_rows
from .of_regression import Evidence, judge
from .plain_model import PlainModel
from .report import CheckReport, Exact
from .results.claims import Finding
from .results.held import Held, array_probes, table_probes
from .results.labelled import Labelled
from .table import Table, same

_WITHOUT_ROWS = (
    "the density and the MAP on the real rows, as X and y were not given. The plain model was built on made-up rows "
    "with the same summary. Each batch, merge and discount was audited when it was made."
)
_AT_A_KINK = "the MAP, as the noise's density has a kink, where its slope cannot show a peak."


class Request(NamedTuple):
    model: Any
    """The object that the user holds: the estimator, or a ``TableRegressor`` around it."""
    X: Any = None
    y: Any = None
    sample_weight: Any = None
    is_whole: bool = True
    """Whether X has all the fitted rows. If not, it is a table of some of them."""
    further: Callable[[Held], Iterator[Finding]] | None = None
    """Whatever else the caller has made from the model's results."""


def check(estimator: BayesianRegressor[Sampled], request: Request) -> CheckReport:
    fitted = estimator.state_
    regression = fitted.regression
    rng = np.random.default_rng([fitted.settings.seed, 2])

    # The draws are those of idata_, as ArviZ sees them.
    chains = inference_data.from_tree(regression, fitted.tree)
    variables = inference_data.pooled(inference_data.arrays(regression, fitted.tree))
    variables |= {centred: chains.draws.scales[name] for name, centred in regression.model.centred.items()}
    draws = Labelled(fitted, variables)

    rows, table, exact = _rows(estimator, request, draws)
    plain = PlainModel(fitted, rows or fitted.stand_in_rows())
    names, X = probe_rows(regression, rows.X if rows else None, rng)
    has_rows = bool(rows or fitted.data.rows)
    exact += density.compare(fitted, plain, variables, chains, rows or fitted.data.rows)
    skipped = [] if has_rows else [_WITHOUT_ROWS]
    if regression.model.likelihood.has_kink(chains.draws.scales):
        skipped.append(_AT_A_KINK)
    else:
        exact.append(mode.compare(estimator, plain))

    held = Held(estimator, fitted, draws, chains, plain, has_rows, *array_probes(estimator, draws, names, X))
    with warnings.catch_warnings(action="ignore", category=BayestwinWarning), np.errstate(all="ignore"), one_thread():
        found = _results(held, request, table)
    predicted = Predicted(names, X, fitted.posterior.predictive(X).given(chains.draws, rng))
    evidence = Evidence(exact + found.exact, found.statistical, predicted, skipped)
    report = judge(regression, fitted.solution if fitted.has_twin else None, chains, evidence)
    return replace(report, unchecked=sorted(set(found.unchecked)))


def _rows(
    estimator: BayesianRegressor[Sampled], request: Request, draws: Labelled
) -> tuple[Rows | None, Table | None, list[Exact]]:
    """The fitted rows, if all are given; the table, if it has the model's shape; and the comparisons on the way."""
    model, given = request.model, (request.X, request.y, request.sample_weight)
    if request.X is None:
        return None, None, []
    table, exact = None, []
    if model is not estimator:
        given = model.training_rows(*given)
        with warnings.catch_warnings(action="ignore", category=BayestwinWarning):
            table = Table(model, request.X, request.y, request.sample_weight)
            exact = list(table.compare(model, given, draws.levels))
    X, y, sample_weight = in_memory(*given)
    theirs = estimator.observed_rows(X, y, sample_weight)
    own = with_meaning(theirs.X, y, sample_weight, estimator.state_.arguments)
    if not request.is_whole:  # Sampling weights are scaled by all the rows.
        own = own._replace(counts=own.each_count * theirs.each_count.sum() / own.each_count.sum())
    found, expected = (np.column_stack([rows.y, rows.each_count, rows.each_precision]) for rows in (theirs, own))
    exact.append(same(["y", "the counts", "the precisions"], found, expected))
    is_usable = all(row.passed for row in exact)
    return own if request.is_whole else None, table if is_usable else None, exact


def _results(held: Held, request: Request, table: Table | None) -> results.Outcome:
    """``held`` holds the estimator."""
    found = results.Outcome([], [], [])
    estimator, model = held.model, request.model
    examined = found.examine(held, results.OF_THE_ESTIMATOR)
    own = replace(held, model=model)
    if table is not None:
        known, new = table_probes(table, held.draws)
        own = replace(own, table=table, known=known, new=new)
    examined |= found.examine(own, results.OF_PARAMETERS)
    if model is estimator or table is not None:
        examined |= found.examine(own, results.OF_ROWS)
    if model is not estimator:  # Its probes lie farther out than a table's can.
        found.examine(replace(held, name="estimator_."), results.OF_ROWS if table is None else results.OF_FAR_ROWS)
    twin_results = results.public(AnalyticRegressor) - results.public(type(estimator))
    found.unchecked.extend((results.public(type(estimator)) | results.public(type(model))) - examined - twin_results)

    if held.fitted.has_twin and estimator.twin_.accuracy_.approximate:
        found.unchecked.append("twin_")
    elif held.fitted.has_twin:
        examined = found.examine(replace(held, model=estimator.twin_, name="twin_."), results.OF_THE_TWIN)
        found.unchecked.extend(f"twin_.{name}" for name in twin_results - examined)
    if request.further:
        found.add(own, request.further(own))
    return found
