"""Everything that the terminal, the JSON and the report say about one fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ..analytic.interface import NOISE_SD
from ..models import progress
from ..models.tabular.effects import in_percent
from ..models.tabular.estimator import TableRegressor
from ..models.tabular.variables import variables_of
from .assessment import Assessment
from .discounted import Discounted
from .quality import tells_the_noise
from .text import RESTS, coefficient_table, counted, percent, percent_table

if TYPE_CHECKING:
    from ..models.checks.report import CheckReport

STATUS = {"pass": 0, "fail": 3, "inconclusive": 4}
LASSO = "lasso keeps"
_SUBSETS = 5
_MOST_IN_ORDER = 30
"""A table with more predictors than this is sorted, and shows only the first few unless asked."""
_FIRST_FEW = 20


class Listing(NamedTuple):
    cells: pd.DataFrame
    first: int
    """How many rows are shown unless all are asked for."""
    order: str
    """In words. It is empty for the formula's own order."""


class HeldOut(NamedTuple):
    rows: int
    log_density: float
    coverage: float
    rmse: float
    notes: list[str]

    def figures(self) -> dict[str, float]:
        return {"rows": self.rows, "log_density": self.log_density, "coverage": self.coverage, "rmse": self.rmse}

    def in_words(self, prob: float) -> str:
        return (
            f"On {counted(self.rows, 'held-out row')}, the mean log predictive "
            f"density is {self.log_density:.3f}, the root "
            f"mean squared error is {self.rmse:.3g}, and the {percent(prob)} intervals cover {self.coverage:.1%}."
        )


@dataclass(frozen=True, eq=False)
class Result:
    model: TableRegressor
    prob: float
    summary: pd.DataFrame
    check: "CheckReport | None"
    notes: list[str]
    held_out: HeldOut | None
    discounted: Discounted | None = None
    assessment: Assessment | None = None

    @classmethod
    def of(cls, model: TableRegressor, prob: float, notes: list[str], held_out: HeldOut | None = None) -> "Result":
        """With no check yet, since that covers whatever is added to this."""
        with progress.if_slow("Solving"):
            summary = model.summary(prob)
        if not tells_the_noise(model.estimator_.state_):
            summary = summary.drop(NOISE_SD)
        return cls(model, prob, summary, None, notes + model.notes_, held_out)

    @property
    def target(self) -> str:
        target = self.model.encoding_.target
        return target.label if target else "y"

    @property
    def rows(self) -> float:
        """The sum of the weights."""
        count: float = self.model.n_samples_seen_
        return int(count) if count.is_integer() else count

    @property
    def title(self) -> str:
        encoding = self.model.encoding_
        rows = counted(self.rows, "row")
        if encoding.weight and self.model.estimator_.weight_kind == "counts":
            rows += " (the sum of the weights)"
        elif encoding.weight and self.model.estimator_.weight_kind == "sampling":
            rows = counted(round(self.rows), "effective row")
        levels = [f"{counted(len(group.levels), 'level')} of {group.name}" for group in encoding.groups]
        predictors = counted(len(variables_of(encoding)), "predictor")
        return f"{', '.join([rows, *levels])} and {predictors}"

    @property
    def curved(self) -> list[str]:
        """The features of the smooths' curved parts, whose weights mean nothing one by one."""
        return [name for names in self.model.encoding_.smooths.values() for name in names]

    @property
    def coefficients(self) -> Listing:
        """The summary as text, without ``curved``."""
        prior = self.model.prior_
        summary = self.summary.drop(self.curved)
        unclaimed = set(self.assessment.influence.coefficients.unclaimed if self.assessment else ())
        positive = set(prior.scales) - set(prior.correlations)
        cells = coefficient_table(summary, self.prob, positive, prior.estimated, unclaimed)
        weights = pd.Index(prior.names[int(prior.intercept) :])
        if prior.block.prior.name == "laplace" and prior.block.columns.any():
            is_selected = pd.Series(self.model.map_coef_ != 0, weights)
            cells[LASSO] = is_selected.map({True: "yes", False: "no"}).reindex(cells.index, fill_value="")
        return _listing(cells, summary.loc[weights.drop(self.curved)])

    @property
    def effects(self) -> Listing | None:
        """As text, unless they are just the coefficients."""
        if self.assessment is None or (table := self.assessment.effect_table).empty:
            return None
        target = self.model.encoding_.target
        base = target.log_base if target else None
        are_plain = all(variable.is_plain for variable in self.assessment.effects.variables.values())
        if base is None and are_plain and not self.assessment.effects.not_estimable:
            return None
        unclaimed = set(self.assessment.influence.effects.unclaimed)
        cells = coefficient_table(table, self.prob, (), (), unclaimed)
        if base is not None:
            cells = cells.drop(columns=["sd", "median"])  # This leaves room on the page.
            cells["in percent"] = percent_table(in_percent(table, base)).mask(cells.index.isin(unclaimed), RESTS)
        return _listing(cells, table)

    @property
    def subsets(self) -> pd.DataFrame | None:
        """The most probable ones, under a prior that chooses among the columns."""
        return self.model.subsets(_SUBSETS) if "prob_included" in self.summary else None

    @property
    def status(self) -> int:
        return 0 if self.check is None else STATUS[self.check.verdict]


def _listing(cells: pd.DataFrame, predictors: pd.DataFrame) -> Listing:
    """``predictors`` holds the numbers of the rows that may be sorted. The other rows come first."""
    if len(predictors) <= _MOST_IN_ORDER:
        return Listing(cells, len(cells), "")
    keys = pd.DataFrame({"size": predictors["effect_per_sd"].abs()})
    order = "the largest effects per sd"
    if "prob_included" in predictors:
        keys.insert(0, "included", predictors["prob_included"])
        order = "the most probable"
    elif LASSO in cells:
        keys.insert(0, "kept", cells[LASSO] == "yes")
        order = f"the {keys['kept'].sum():,} that the lasso keeps, and then {order}"
    ranked = keys.sort_values(list(keys.columns), ascending=False).index
    others = cells.index.drop(ranked)
    return Listing(cells.loc[[*others, *ranked]], len(others) + _FIRST_FEW, order)
