"""A model as the user stated it. These records are all that the plain PyMC model shares with the analytic side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Defaults:
    """What the arguments that were left out stand for. docs/accuracy.md gives the reasons for today's values."""

    relative_when_learned: bool
    standardised_when_learned: bool
    signal_to_noise: float
    """At the median of the prior's scale, the sd of what all the columns explain, over the noise sd."""
    scale_log_sd: float
    noise_floor: float
    """As a share of the sd of y."""


@dataclass(frozen=True)
class Terms:
    """What a formula knows about the columns, and an array does not."""

    lower: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each product or power, the columns of lower order that it is made of."""


@dataclass(frozen=True)
class Arguments:
    prior: Any
    noise: Any
    fit_intercept: Any
    standardize: Any
    unpenalized: Any
    likelihood: Any
    terms: Terms = field(default_factory=Terms)
    defaults: Defaults | None = None
    """Those that a loaded model was saved with. ``None`` means this release's."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments that both estimators take."""
        return {name: value for name, value in vars(self).items() if name not in ("terms", "defaults")}
