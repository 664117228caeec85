"""The result of a check."""

import textwrap
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from ..diagnostics import Diagnostics

DENSITY, POSTERIOR, IDENTITIES, PREDICTIVE = "density", "posterior", "score identities", "predictive"
TABLE, REPORTED, MAP, DIAGNOSTICS = "rows", "reported", "MAP", "diagnostics"
PARTS = (TABLE, DENSITY, POSTERIOR, IDENTITIES, PREDICTIVE, REPORTED, MAP, DIAGNOSTICS)
SUPPORT, RECORDED_DENSITY = "the support", "the recorded log density"
PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"


class Exact(NamedTuple):
    """A comparison that has no Monte Carlo error."""

    part: str
    quantity: str
    statistic: str
    error: float
    limit: float

    @property
    def passed(self) -> bool:
        return bool(self.error <= self.limit)


@dataclass(frozen=True, eq=False, repr=False)
class CheckReport:
    """Whether the draws are the posterior. A pass says nothing about whether the model fits the data."""

    verdict: str
    """``"pass"``, ``"fail"`` or ``"inconclusive"``."""
    table: pd.DataFrame
    """A row per comparison: ``part``, ``quantity``, ``statistic``, ``error``, ``standard_error``,
    ``score``, ``limit`` and ``passed``, which is ``score <= limit``."""
    reasons: list[str]
    """Why the verdict is not a pass: what is off, by how much, and the likely cause."""
    detectable_shift: float
    """The shift of any one parameter, in posterior sds, that would have been caught 95 times in 100."""
    sensitivity: str
    """The same in words."""
    reference: str
    skipped: list[str]
    """What could not be checked, and why."""
    diagnostics: Diagnostics
    tolerance: float | None = None
    unchecked: list[str] = field(default_factory=list)
    """The public results that the verdict does not cover."""

    def __bool__(self) -> bool:
        """Whether it passed, so that ``assert report`` means what it says."""
        return self.verdict == PASS

    @property
    def headline(self) -> str:
        within = f", in every mean and sd, to within {self.tolerance:g} sd" if self.tolerance else ""
        return {
            PASS: f"the draws match the posterior{within}. This verifies the computation, not the model's fit.",
            FAIL: "the draws are not the posterior, or results do not follow from them. Do not use them.",
            INCONCLUSIVE: "no error was found, but the draws could not be verified.",
        }[self.verdict]

    @property
    def parts(self) -> dict[str, str]:
        """A line for each part that was run."""
        lines = {}
        for part in PARTS[:-1]:
            if len(rows := self.table[self.table["part"] == part]):
                off, nearest = int((~rows["passed"]).sum()), (rows["score"] / rows["limit"]).max()
                lines[part] = f"{off:,} of {len(rows):,} off" if off else f"{len(rows):,} agree"
                lines[part] += "" if off else f" (the worst is at {nearest:.0%} of its limit)"
        return lines | {DIAGNOSTICS: str(self.diagnostics)}

    def __str__(self) -> str:
        lines = [f"Check: {self.verdict}: {self.headline}"]
        lines += [f"  {name:<17} {text}" for name, text in (self.parts | {"reference": self.reference}).items()]
        notes = [*self.reasons, *[self.sensitivity] * (self.verdict != FAIL), *(f"Not run: {s}" for s in self.skipped)]
        if self.unchecked and self.verdict == PASS:
            notes.append(f"Not checked: {', '.join(self.unchecked)}.")
        return "\n".join(
            lines + [textwrap.fill(note, 110, initial_indent="- ", subsequent_indent="  ") for note in notes]
        )

    __repr__ = __str__
