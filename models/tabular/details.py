"""What a table says of its target and its noise, beyond a number for each row: censoring, levels of noise, and time."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...analytic.interface import NEVER, Array, Details, listed
from . import functions
from .categories import require_few_categories
from .columns import Reader
from .evaluation import Evaluation
from .expression import Expression
from .frames import place, require_columns
from .groups import Group
from .steps import Steps

_NO_UNIT = 1e9
"""The number of a unit that no table has."""


@dataclass(frozen=True)
class TableDetails:
    has_link: bool = False
    censoring: Expression | None = None
    """The whole of censored(…)."""
    noise_by: Group | None = None
    time: str | None = None
    steps: Steps | None = None
    unit: Group | None = None
    """These three are those of ar(time, unit)."""
    has_new_unit: bool = False
    """Whether all rows count as of one new unit, in predictions for the population."""

    @property
    def holds_offset(self) -> bool:
        """Whether an offset must stay in the line. Under Gaussian noise it is taken from the target instead."""
        return self.has_link or self.censoring is not None

    @property
    def event(self) -> Expression | None:
        return self.censoring.arguments.get("event") if self.censoring else None

    @property
    def labelled(self) -> list[Group]:
        return list(filter(None, [self.noise_by, self.unit]))

    @property
    def columns(self) -> list[str]:
        """Those that a prediction needs."""
        return [*(group.name for group in self.labelled), *filter(None, [self.time])]

    def stated(self, has_offset: bool) -> Details:
        limits = functions.limits(self.censoring.tree) if self.censoring else {}
        return Details(
            offset=has_offset and self.holds_offset,
            lower=limits.get("lower"),
            upper=limits.get("upper"),
            events=self.event is not None,
            noise_levels=self.noise_by.levels if self.noise_by else (),
            serial=self.time is not None,
        )

    def grown(self, frame: pd.DataFrame) -> "TableDetails":
        """With the levels and the units that these rows bring."""
        noise_by, unit = (group and group.grown(frame) for group in (self.noise_by, self.unit))
        if noise_by:
            require_few_categories(noise_by.name, len(noise_by.levels))
        return replace(self, noise_by=noise_by, unit=unit)

    def without(self, groups: list[Group]) -> "TableDetails":
        is_grouping = self.unit and any(self.unit.name in group.columns for group in groups)
        return replace(self, unit=None, has_new_unit=True) if is_grouping else self

    def values(
        self,
        frame: pd.DataFrame,
        reader: Reader,
        y: Array | None,
        evaluation: Callable[[Expression, pd.DataFrame], Evaluation],
    ) -> Iterator[Array]:
        """The columns of ``Details`` after any offset. Without ``y``, no row has a limit of its own."""
        if self.event is not None:
            limits = np.full(len(frame), NEVER)
            yield limits if y is None else np.where(has_event(evaluation(self.event, frame)), limits, y)
        if self.noise_by:
            if len(new := self.noise_by.new_levels(frame)):
                raise ValueError(
                    f"{self.noise_by.name!r} is {new.iloc[0]!r} at {place(new.index, 0)}, whose noise sd was not "
                    f"learned. Use one of {listed(self.noise_by.levels, 12)}."
                )
            yield self.noise_by.numbers(frame)
        if self.steps:
            yield self.steps.elapsed(frame[self.time], reader)
            yield self.unit.numbers(frame) if self.unit else np.full(len(frame), _NO_UNIT * self.has_new_unit)

    def to_json(self) -> dict[str, Any]:
        groups = {"noise_by": self.noise_by, "unit": self.unit}
        return {
            "has_link": self.has_link,
            "censoring": self.censoring and asdict(self.censoring),
            "time": self.time,
            "steps": self.steps and self.steps._asdict(),
        } | {key: group and {"column": group.name, "levels": group.levels} for key, group in groups.items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TableDetails":
        groups = stored["noise_by"], stored["unit"]
        noise_by, unit = (group and Group((group["column"],), [], tuple(group["levels"])) for group in groups)
        censoring = stored["censoring"] and Expression.from_json(stored["censoring"])
        steps = stored["steps"] and Steps(**stored["steps"])
        return cls(stored["has_link"], censoring, noise_by, stored["time"], steps, unit)


def has_event(event: Evaluation) -> Array:
    require_columns(event.frame, event.expression.columns)
    values = event.values()[:, 0]
    if (is_neither := ~np.isin(values, (0, 1))).any():
        row, label = int(is_neither.argmax()), event.expression.label
        raise ValueError(
            f"The event {label!r} is {values[row]:g} at {place(event.frame.index, row)}. It must be 1 where the event "
            f"was seen and 0 where the row is censored. For R's codes 1 and 2, write event={label} == 2."
        )
    return np.asarray(values == 1)
