"""The published tables with groups or smooths that the benchmarks share."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bayestwin.analytic import Gaussian, HalfCauchy
from bayestwin.models import TableRegressor


class Problem(NamedTuple):
    formula: str
    table: pd.DataFrame
    arguments: Mapping[str, Any] = {}
    group_scale: Any = None
    weight: str | None = None

    def model(self, estimator: Callable[..., Any], **options: Any) -> TableRegressor:
        return TableRegressor(estimator(**self.arguments, **options), self.formula, group_scale=self.group_scale)

    @property
    def rows(self) -> tuple[pd.DataFrame, None, str | None]:
        """The arguments of ``fit``."""
        return self.table, None, self.weight

    def standardised(self) -> "Problem":
        """With y in its own sds. The default priors ignore units, so only a problem with those may be changed."""
        if self.arguments:
            return self
        target = self.formula.partition("~")[0].strip()
        y = self.table[target]
        return self._replace(table=self.table.assign(**{target: (y - y.mean()) / y.std()}))


def published(reference: Path) -> dict[str, Problem]:
    folder = reference / "groups"
    fits = json.loads((folder / "reml.json").read_text(encoding="utf-8"))
    problems = {name: Problem(fit["formula"], pd.read_csv(folder / fit["csv"])) for name, fit in fits.items()}
    schools = pd.read_csv(folder / "eight_schools.csv").eval("precision = 1 / sd**2").assign(one=1.0)
    arguments = {"prior": Gaussian(scale=5.0), "noise": 1.0, "weight_kind": "precision"}
    problems["eight schools"] = Problem("y ~ 0 + one + (1 | school)", schools, arguments, HalfCauchy(5.0), "precision")
    problems["mcycle"] = Problem("accel ~ s(times)", pd.read_csv(folder / "mcycle.csv"))
    return problems
