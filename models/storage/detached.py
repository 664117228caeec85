"""A saved model without its data file. It answers from its stored draws, and whatever needs the data says so.

Its state is an ordinary one, in which the results that would be worked out from the data are already filled in.
"""

import math
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import xarray as xr

from ...analytic.interface import (
    Accuracy,
    Array,
    Cells,
    Draws,
    EmpiricalScale,
    Model,
    Particles,
    Posterior,
    Prepared,
    Regression,
    State,
    Summary,
    Twin,
    describe,
    repeated,
)
from .. import inference_data
from .container import MEANS, Contents

_PROB = 0.95
"""The summary is stored for this probability, so it stays exact."""
_SUBSETS = 1000
"""So many of the most probable sets of columns are stored."""
_LIMIT_ERROR = 2.67
"""The standard error of a Gaussian's 2.5% quantile, in sds, times the root of the number of independent draws."""
_STANDARD_ERRORS = 5.0
_LEVELS = (np.arange(400) + 0.5) / 400
"""At which an analytic scale's quantiles are stored. Its draws can lie on the few nodes of a grid."""


# What is stored in the data's place


def spreads(data: Summary) -> dict[str, Any]:
    """The sd of each column of X and y, and of each grouping's terms."""
    places = range(len(data.cells.widths)) if data.cells else ()
    return {"columns": data.spread(centred=True), "terms": [data.cells.spreads(k) for k in places if data.cells]}


def results(fitted: State) -> dict[str, Any]:
    """Those that the draws cannot give, or give less exactly."""
    posterior, size = fitted.posterior.components, fitted.regression.size
    try:
        mode = fitted.mode
    except (ValueError, ArithmeticError):  # A model is saved whether or not its mode can be found.
        mode = None
    return {
        "prior": str(fitted.regression.model),
        "notes": fitted.prepared.notes,
        "estimates": fitted.estimates,
        "summary": fitted.table(_PROB).to_dict("split"),
        "median_scales": fitted.median_scales,
        "centring": [basis.matrix for basis in fitted.stated.bases],
        "mode": mode,
        "moments": posterior.finite_moments,
        "theta_moments": posterior.order(np.eye(size), noise=False),
        "noise_moments": posterior.order(np.zeros((1, size)), noise=True)[0],
        "subsets": fitted.subsets_table(_SUBSETS).to_dict("list") if fitted.stated.selects else None,
    }


def analytic_results(fitted: State) -> dict[str, Any]:
    quantiles = {name: fitted.posterior.marginal(name).ppf(_LEVELS) for name in fitted.regression.model.sampled}
    return {"accuracy": asdict(fitted.solution.components.accuracy), "scale_quantiles": quantiles}


def exact_means(fitted: State) -> xr.Dataset:
    """As a single draw."""
    posterior = fitted.posterior
    scales = {name: posterior.marginal(name).mean() for name in fitted.regression.model.sampled}
    effects = posterior.components.mean_effects
    means = Draws(posterior.centre[None], repeated(scales, 1), tuple(values[None] for values in effects))
    return inference_data.parameters(fitted.regression, means, chains=1)


# What stands in for the data


@dataclass(frozen=True, eq=False, kw_only=True)
class Outline(Summary):
    """The summary of uncorrelated columns with the data's sds and a mean of 0. It only gives a model its shape."""

    message: str
    """Names the data file, and the remedy."""
    stored: Contents
    """What the model file held, for saving it again."""

    @classmethod
    def of_spreads(cls, spreads: dict[str, Any], message: str, stored: Contents, **numbers: Any) -> "Outline":
        root_weight = math.sqrt(numbers["count"] * numbers["mean_precision"])
        columns = np.array(spreads["columns"])
        cells = _cells(spreads["terms"], len(columns), root_weight) if spreads["terms"] else None
        factor = root_weight * np.diag([1.0, *columns])
        return cls(np.zeros(len(columns)), factor, cells=cells, message=message, stored=stored, **numbers)

    def require_whole(self, *_: Any) -> NoReturn:
        raise ValueError(self.message)

    merge = discounted = mismatch = equivalent_rows = typical_rows = require_whole  # type: ignore[assignment]


def _cells(terms: list[list[float]], columns: int, root_weight: float) -> Cells:
    """One cell, whose terms have these sds. One that has none is the intercept."""
    sds = np.concatenate(terms)
    values = np.diag([1.0, *sds])
    values[0, 1:] = sds == 0
    levels = np.zeros((len(values), len(terms)), dtype=int)
    return Cells(levels, np.pad(root_weight * values, ((0, 0), (0, columns))), tuple(map(len, terms)))


@dataclass(frozen=True)
class _Absent:
    """Takes the place of something that is made from the data."""

    message: str
    diagonal = True
    """As a prior's unit, it lets a summary take each weight's stored probability of inclusion as it stands."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # Copying and pickling look for such names.
            raise AttributeError(name)
        raise ValueError(self.message)


class _Regression(Regression):
    """It converts between coordinates, and solves nothing."""

    compact = least_squares = kept_rows = property(lambda self: self.data.require_whole())


@dataclass(frozen=True, eq=False, repr=False)
class _Model(Model):
    text: str = ""

    def __str__(self) -> str:
        return self.text


# The posterior


@dataclass(frozen=True)
class _Subsets:
    columns: dict[str, list[Any]]

    def table(self, names: object, count: int) -> pd.DataFrame:
        table = pd.DataFrame(self.columns)[:count]
        return table.assign(included=table["included"].map(tuple))


class _Stored(Particles, Twin):
    """The stored draws, with what the stored results add to them."""

    def __init__(self, regression: Regression, draws: Draws, results: dict[str, Any]) -> None:
        super().__init__(regression, draws)
        self.table = pd.DataFrame(**results["summary"])
        self._results = results

    @property
    def finite_moments(self) -> Any:
        return self._results["moments"]

    def order(self, rows: Array, noise: bool) -> Array:
        """A prediction has the moments of one at the columns' means, and a contrast those of its weights."""
        own = np.array(self._results["theta_moments"])
        orders = np.where(rows != 0, own, 2).min(axis=1)
        if self.regression.model.intercept:
            orders[rows[:, 0] != 0] = own[0]
        return np.asarray(np.minimum(orders, self._results["noise_moments"]) if noise else orders)

    @property
    def prob_included(self) -> Array:
        return np.asarray(self.table["prob_included"].dropna()[self.regression.model.block.columns])

    @property
    def subsets(self) -> Any:
        return _Subsets(self._results["subsets"])

    def scale_batch(self, name: str) -> EmpiricalScale:
        values = np.array(self._results.get("scale_quantiles", self.regression.model.reported(self.draws.scales))[name])
        batch = EmpiricalScale(values, np.full(len(values), 1 / len(values)), finite_moments=0)
        batch.mean, batch.variance = self.table.loc[name, "mean"], self.table.loc[name, "sd"] ** 2
        return batch

    # Ranking by evidence compares the models' data, and other draws are judged only against the solution itself.
    log_evidence = effective_tail_draws = property(lambda self: self.regression.data.require_whole())

    @cached_property
    def accuracy(self) -> Accuracy:
        """The solution's own error, and the draws': five standard errors, or more where the exact summary shows it."""
        solved = Accuracy(**self._results["accuracy"])
        drawn = describe(Posterior(self).marginals(), _PROB).set_axis(self.regression.model.names)
        errors = (drawn - self.table).abs().div(self.table["sd"].where(self.table["sd"] > 0), axis=0).fillna(0.0)
        bound = _STANDARD_ERRORS / math.sqrt(len(self.mass))
        return Accuracy(
            f"{len(self.mass):,} stored draws from {solved.method}",
            solved.error + max(bound, errors[["mean", "sd"]].to_numpy().max()),
            solved.quantile_error + max(_LIMIT_ERROR * bound, errors[["lower", "median", "upper"]].to_numpy().max()),
            math.inf,
        )


def _components(regression: Regression, tree: xr.DataTree, results: dict[str, Any]) -> _Stored:
    stored = _Stored(regression, inference_data.from_tree(regression, tree).draws, results)
    if MEANS in tree.children:
        means = inference_data.from_tree(regression, xr.DataTree.from_dict({"posterior": tree[MEANS].to_dataset()}))
        stored.moments = replace(stored.moments, theta=means.draws.theta[0])
        stored.mean_effects = tuple(effects[0] for effects in means.draws.effects)
    return stored


def fill_in(fitted: State, tree: xr.DataTree, results: dict[str, Any] | None) -> None:
    """Complete a state that was made from an ``Outline``. A model that had no posterior yet has no results."""
    outline = fitted.data
    assert isinstance(outline, Outline)
    absent: Any = _Absent(outline.message)
    stated = {field.name: getattr(fitted.stated, field.name) for field in fields(Model)}
    model = replace(_Model(**stated), unit=absent)
    if results is None:
        fitted.stated = replace(model, text=outline.message)
        fitted.prepared = Prepared(_Regression(outline, fitted.stated, absent), [outline.message])
        return

    matrices = map(np.array, results["centring"])
    bases = tuple(replace(basis, matrix=matrix) for basis, matrix in zip(model.bases, matrices, strict=True))
    fitted.stated = replace(model, text=results["prior"], scales={**model.scales, **results["scales"]}, bases=bases)
    regression = _Regression(outline, fitted.stated, absent).with_estimates(results["estimates"])
    stored = _components(regression, tree, results)
    is_analytic = MEANS in tree.children
    fitted.prepared = Prepared(regression, [*results["notes"], _note(len(stored.mass), is_analytic, model)])
    fitted.tables[_PROB] = stored.table
    fitted.median_scales = results["median_scales"]
    if results["mode"] is not None:
        fitted.mode = np.array(results["mode"])
    vars(fitted)["solution" if is_analytic else "posterior"] = Posterior(stored)


def _note(draws: int, is_analytic: bool, model: Model) -> str:
    start = "The model was loaded without its data file, so it cannot be updated or checked."
    if model.details.serial:
        start += " Nor can it predict, as a forecast starts from the last residuals."
    if not is_analytic:
        return f"{start} Its results come from its draws, and are the same as with that file."
    return (
        f"{start} {'Its 95% summary is' if model.outcome else 'Its means and its 95% summary are'} the same as with "
        f"that file. Other results come from {draws:,} "
        f"stored draws, so a 95% limit has a Monte Carlo error of about {_LIMIT_ERROR / math.sqrt(draws):.2g} sd."
    )
