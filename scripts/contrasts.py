"""The marginal means and contrasts that ``--contrast`` asks for, and the joint answers for interactions."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ..models.tabular import means
from ..models.tabular.effects import Effects, in_percent
from ..models.tabular.encoding import Encoding
from ..models.tabular.variables import variables_of
from .text import RESTS, coefficient_table, percent, percent_table, probability, with_interval, with_ratios

_MOST_INTERACTIONS = 20
"""Each takes a decomposition of its own, and (a + b + …)**2 can have thousands."""


class Contrasts(NamedTuple):
    column: str
    by: str | None
    means: pd.DataFrame
    pairs: pd.DataFrame
    is_claimed: bool
    """It is not where an effect of its columns rests on a prior that the user did not choose."""

    def records(self, table: pd.DataFrame) -> Iterator[dict[str, Any]]:
        """One of its two tables, for the JSON."""
        for key, row in table.to_dict("index").items():
            within, label = (None, key) if self.by is None else key
            yield {"column": self.column, "by": self.by, "within": within, "label": label, **row}

    def mean_cells(self, prob: float) -> pd.DataFrame:
        return self._cells(self.means, prob).drop(columns=["P(> 0)", "P(included)"], errors="ignore")

    def pair_cells(self, prob: float, log_base: float | None, ratio: str | None) -> pd.DataFrame:
        cells = with_ratios(self._cells(self.pairs, prob), self.pairs, ratio)
        if log_base is None:
            return cells
        percents = percent_table(in_percent(self.pairs, log_base)).to_numpy() if self.is_claimed else RESTS
        return cells.drop(columns=["sd", "median"]).assign(**{"in percent": percents})

    def _cells(self, table: pd.DataFrame, prob: float) -> pd.DataFrame:
        names = means.row_names(table)
        cells = coefficient_table(table.set_axis(names), prob, (), (), () if self.is_claimed else names)
        return cells.drop(columns="effect per sd")


def require_possible(encoding: Encoding, columns: Sequence[str], by: str | None) -> None:
    """Refuse before the model is fitted, not after."""
    if by is not None and not columns:
        raise ValueError("--by names the column within whose levels another's are compared. Add --contrast COLUMN.")
    for column in columns:
        means.require_few_pairs(means.chosen(variables_of(encoding), column, by))


def of(effects: Effects, column: str, by: str | None, prob: float, unclaimed: Collection[str]) -> Contrasts:
    found = means.Means(effects, column, by, balanced=False)
    own = {name for variable in means.chosen(effects.variables, column, by) for name in variable.effect_names}
    return Contrasts(column, by, found.table(prob), found.contrasts(prob), own.isdisjoint(unclaimed))


def interactions(effects: Effects, prob: float) -> pd.DataFrame:
    """The rows of ``joint_effects`` for the first few."""
    return effects.joint_table(prob, {name: [name] for name in list(effects.interactions)[:_MOST_INTERACTIONS]})


def interaction_cells(table: pd.DataFrame, prob: float) -> pd.DataFrame:
    sizes = map(with_interval, table[["lower", "median", "upper"]].to_numpy())
    cells = {
        f"size ({percent(prob)} interval)": list(sizes),
        "excludes zero at": table["excludes_zero_at"].map(probability),
        "directions": table["directions"].astype("str"),
    }
    return pd.DataFrame(cells, table.index)
