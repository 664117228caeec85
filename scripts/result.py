"""Everything that the terminal, the JSON and the report say about one fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ..analytic import AnalyticRegressor
from ..models import progress
from ..models.tabular.estimator import TableRegressor
from .discounted import Discounted
from .text import coefficient_table, counted, percent

if TYPE_CHECKING:
    from ..models.checks.report import CheckReport

STATUS = {"pass": 0, "fail": 3, "inconclusive": 4}
_SUBSETS = 5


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

    @classmethod
    def of(
        cls,
        model: TableRegressor,
        rows: pd.DataFrame | None,
        prob: float,
        notes: list[str],
        held_out: HeldOut | None = None,
    ) -> "Result":
        """``rows`` is all the training data, if that is at hand."""
        summary, check = model.summary(prob), None
        if not isinstance(model.estimator_, AnalyticRegressor):
            with progress.bar("Checking", None, progress.wanted("auto")):
                check = model.check(rows)
        return cls(model, prob, summary, check, notes + model.notes_, held_out)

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
        levels = [f"{counted(len(group.levels), 'level')} of {group.name}" for group in encoding.groups]
        predictors = counted(len(encoding.features) - len(self.curved), "predictor")
        return f"{', '.join([rows, *levels])} and {predictors}"

    @property
    def curved(self) -> list[str]:
        """The features of the smooths' curved parts, whose weights mean nothing one by one."""
        return [name for names in self.model.encoding_.smooths.values() for name in names]

    @property
    def coefficients(self) -> pd.DataFrame:
        """The summary as text, without ``curved``."""
        prior = self.model.prior_
        sds = set(prior.scales) - set(prior.correlations)
        return coefficient_table(self.summary.drop(self.curved), self.prob, sds, prior.estimated)

    @property
    def subsets(self) -> pd.DataFrame | None:
        """The most probable ones, under a prior that chooses among the columns."""
        return self.model.subsets(_SUBSETS) if "prob_included" in self.summary else None

    @property
    def status(self) -> int:
        return STATUS[self.check.verdict] if self.check else 0
