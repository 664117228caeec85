"""A model as the user stated it. These records are all that the plain PyMC model shares with the analytic side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

INTERCEPT = "intercept"
AUTO = "auto"
"""The prior that is weak where the rows can estimate each coefficient, and otherwise a learned ridge."""


@dataclass(frozen=True)
class Defaults:
    """What the arguments that were left out stand for. docs/priors.md gives the reasons for today's values."""

    relative_when_learned: bool
    standardised_when_learned: bool
    signal_to_noise: float
    """At the median of the prior's scale, the sd of what all the columns explain, over the noise sd."""
    scale_log_sd: float
    noise_floor: float
    """As a share of the sd of y."""
    group_ratio: float
    """The median of a group's or a smooth's sd over the noise sd, for a column whose root mean square is 1."""
    group_log_sd: float
    lkj_shape: float
    included_columns: float
    """A learned inclusion probability is Beta(1, columns / this), which expects about so many to be included."""
    large_weights: float
    """The horseshoe's global scale has its median where about so many weights are expected to be large."""
    global_log_sd: float
    student_df: float
    """What ``likelihood="student"`` stands for."""
    df_shape: float
    df_rate: float
    """Of the Gamma prior of learned degrees of freedom, less 1."""
    weak_scale: float
    """The weak prior's sd for the part in y of any one direction of the columns, in sds of y."""
    rows_per_column: float
    """From so many on, ``prior="auto"`` is the weak prior."""
    centred_slopes: bool
    """Whether the default prior of correlated group effects is stated for the centred terms."""
    geometric_mean_weight: bool
    """Whether a group's default sd rests on the row weights' geometric mean, and not on their mean alone."""
    added_trials: float
    """Under the weak prior, a binomial outcome's rows share so many further successes, and failures, a coefficient."""
    count_shape: float
    count_shape_log_sd: float
    """The median of a negative binomial's shape, and the sd of its log."""
    level_log_sd: float
    """Of the noise sd of a level, about that of the residuals."""
    serial_sd: float
    """Of the artanh of a serial correlation."""


@dataclass(frozen=True)
class Grouping:
    """The effects that each level of one column has: ``(1 + x | g)`` gives each level of g an intercept and a slope."""

    name: str
    sets: tuple[tuple[str, ...], ...]
    """The terms, in sets. Those in one set are correlated."""
    levels: tuple[str, ...]
    lower: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each term that is a product or a power, the terms of its set that it is made of."""
    contrasts: Sequence[Sequence[str]] = ()
    """The runs of terms that a category's coding makes, and that another coding would mix."""

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(term for terms in self.sets for term in terms)

    @property
    def size(self) -> int:
        """How many effects it has."""
        return len(self.levels) * len(self.terms)

    @property
    def sd_names(self) -> list[str]:
        return [f"sd({term}|{self.name})" for term in self.terms]

    def correlation_names(self, terms: Sequence[str]) -> list[str]:
        return [f"cor({first},{second}|{self.name})" for first, second in combinations(terms, 2)]

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """For each correlation, by name, the places of its two terms."""
        pairs: dict[str, tuple[int, int]] = {}
        for terms in self.sets:
            pairs |= zip(self.correlation_names(terms), combinations(map(self.terms.index, terms), 2), strict=True)
        return pairs

    @property
    def scale_names(self) -> list[str]:
        return [*self.sd_names, *self.pairs]

    def only(self, terms: tuple[str, ...]) -> "Grouping":
        """With one of its sets."""
        return replace(self, sets=(terms,), contrasts=[run for run in self.contrasts if set(run) <= set(terms)])

    @property
    def parts(self) -> list[tuple[Sequence[str], list[str]]]:
        """Of one set: each slope or run of contrasts, with the terms that a new origin adds to it, lowest first."""
        intercept = [term for term in self.terms if term == INTERCEPT]
        alone = [[term] for term in self.terms if not any(term in run for run in (intercept, *self.contrasts))]
        parts = []
        for run in filter(None, [*alone, *self.contrasts]):
            lower = [term for term in self.terms if any(term in self.lower.get(own, ()) for own in run)]
            parts.append((run, intercept + [term for term in lower if term not in run]))
        return sorted(parts, key=lambda part: len(part[1]))

    @property
    def recoded_names(self) -> list[str]:
        """Of a single set: the sds and correlations that a change of origin or of coding can change."""
        recoded = {term for run, lower in self.parts for term in (*lower, *(run if len(run) > 1 else ()))}
        sds = [name for name, term in zip(self.sd_names, self.terms, strict=True) if term in recoded]
        return sds + [name for name, pair in self.pairs.items() if any(self.terms[k] in recoded for k in pair)]


@dataclass(frozen=True)
class Coding:
    """Features that compare a category's levels with a baseline, and the columns that treat those levels alike."""

    features: tuple[str, ...]
    columns: Mapping[str, Mapping[str, float]]
    """By name, each one's multiples of the model's features. One stands in for each of ``features``, in their order.
    Any further ones are the baselines'."""


OFFSET, CENSORED_AT, NOISE_LEVEL, TIME, UNIT = "(offset)", "(censored at)", "(noise level)", "(time)", "(unit)"
NEVER = 1e99
"""Where a row is censored if its event was seen. X must be finite."""


@dataclass(frozen=True)
class Details:
    """What a formula says of the target and its noise. Some of it is in columns of X, which follow the features."""

    offset: bool = False
    """Whether the line has one. Under additive noise it is taken from y instead."""
    lower: float | None = None
    upper: float | None = None
    """The limits at which the target is censored."""
    events: bool = False
    """Whether each row has an upper limit of its own."""
    noise_levels: Sequence[str] = ()
    """Each has its own noise sd. A row has its level's number."""
    serial: bool = False
    """Whether the noise is AR(1). A row has its time, in steps, and its unit's number."""

    @property
    def columns(self) -> list[str]:
        present = {OFFSET: self.offset, CENSORED_AT: self.events, NOISE_LEVEL: self.noise_levels}
        return [name for name, has in (present | {TIME: self.serial, UNIT: self.serial}).items() if has]

    @property
    def is_censored(self) -> bool:
        return self.events or self.lower is not None or self.upper is not None

    @property
    def sd_names(self) -> list[str]:
        return [f"noise_sd[{level}]" for level in self.noise_levels]


@dataclass(frozen=True)
class Terms:
    """What a formula knows about the columns, and an array does not."""

    lower: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each product or power, the columns of lower order that it is made of."""
    smooths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each smooth, such as ``s(x)``, the columns of its curved part. Their weights share one Gaussian scale."""
    groupings: tuple[Grouping, ...] = ()
    """X ends with these. Each has a column that numbers the row's level from 0, and then a column for each term.

    A number past the last level stands for a new one.
    """
    group_scale: Any = None
    codings: tuple[Coding, ...] = ()
    details: Details = field(default_factory=Details)

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(len(grouping.terms) for grouping in self.groupings)

    @property
    def further_columns(self) -> int:
        """Those of X that are no features."""
        return len(self.details.columns) + len(self.widths) + sum(self.widths)


@dataclass(frozen=True)
class Arguments:
    prior: Any
    noise: Any
    fit_intercept: Any
    standardize: Any
    unpenalized: Any
    likelihood: Any
    weight_kind: Any
    intercept_prior: Any = None
    terms: Terms = field(default_factory=Terms)
    defaults: Defaults | None = None
    """Those that a loaded model was saved with. ``None`` means this release's."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments that both estimators take."""
        return {name: value for name, value in vars(self).items() if name not in ("terms", "defaults")}
