"""Yes-or-no and counts. Their PyMC forms are in models/likelihoods/counts.py.

binomial            successes ~ Binomial(trials, p),   log(p / (1 − p)) = line,   y = successes / trials
poisson             y ~ Poisson(μ),                    log μ = line
negative-binomial   the same, with the variance μ + μ² / shape
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..arguments import Defaults
from ..arrays import Array, Scales
from ..data.rows import Rows
from ..priors.scales import LogNormal, ScalePrior, positive_number
from .laws import BinomialLaw, Law, NegativeBinomialLaw, PoissonLaw, softplus
from .outcome import Observed, Outcome, Working, refuse_at

NOISE_SHAPE = "noise_shape"
_WHOLE = 1e-6
"""A share of the trials may miss a whole number of them by this much."""


@dataclass(frozen=True)
class Binomial(Outcome):
    name = "binomial"
    link = "logit"
    ratio = "odds ratio"
    in_words = "binomial, and the line is the log odds"
    support = (0.0, 1.0)

    def law(self, rows: Observed, line: Array, scales: Scales) -> Law:
        return BinomialLaw(line, rows.precision)

    def log_density(self, rows: Observed, line: Array, scales: Scales) -> Array:
        """It also takes the fractions that ``with_added_trials`` makes."""
        return BinomialLaw(line, rows.precision).log_probability(rows.y * rows.precision)

    def working(self, rows: Observed, line: Array, scales: Scales) -> Working:
        success = expit(line)
        failure = expit(-line)
        slope = rows.precision * (rows.y * failure - (1 - rows.y) * success)
        return Working.of(slope, rows.precision * success * failure)

    def mean(self, line: Array, scales: Scales) -> Array:
        return np.asarray(expit(line))

    def slope(self, line: Array, scales: Scales) -> Array:
        return np.asarray(expit(line) * expit(-line))

    def start(self, rows: Observed) -> Array:
        return np.asarray(logit((rows.precision * rows.y + 0.5) / (rows.precision + 1)))

    def open_sides(self, rows: Observed) -> Array:
        return np.asarray(1.0 * (rows.y == 1) - (rows.y == 0))

    def require(self, rows: Rows, observed: Observed, weight_kind: str | None) -> None:
        trials, counted = observed.precision, rows.each_count > 0
        if (trials % 1).any():
            raise ValueError("Under a binomial likelihood, precisions are the rows' trials. Pass whole numbers.")
        is_between = np.abs(rows.y * trials - np.rint(rows.y * trials)) > _WHOLE
        refuse_at(
            counted & ((rows.y < 0) | (rows.y > 1) | is_between),
            rows.y,
            "and a binomial target must be 0 or 1. For counts out of several trials, write cbind(successes, failures) "
            "in a formula; or pass their shares, with the trials as precisions.",
        )


def with_added_trials(rows: Observed, added: float) -> Observed:
    """With so many further successes, and as many failures, for each trial."""
    return rows._replace(y=(rows.y + added) / (1 + 2 * added), precision=rows.precision * (1 + 2 * added))


def log_added_trials(rows: Observed, line: Array, added: float) -> Array:
    """The same as a prior: for each row, added × trials × log(p·(1 − p))."""
    return np.asarray(added * rows.precision * (line - 2 * softplus(line)))


@dataclass(frozen=True)
class Poisson(Outcome):
    name = "poisson"
    title = "Poisson"
    link = "log"
    ratio = "rate ratio"
    in_words = "Poisson, and the line is the log of its mean"
    support = (0.0, np.inf)

    def law(self, rows: Observed, line: Array, scales: Scales) -> Law:
        return PoissonLaw(line)

    def log_density(self, rows: Observed, line: Array, scales: Scales) -> Array:
        return PoissonLaw(line).log_probability(rows.y)

    def working(self, rows: Observed, line: Array, scales: Scales) -> Working:
        rate = np.exp(line)
        return Working.of(rows.y - rate, rate)

    def mean(self, line: Array, scales: Scales) -> Array:
        return np.asarray(np.exp(line))

    def slope(self, line: Array, scales: Scales) -> Array:
        return np.asarray(np.exp(line))

    def start(self, rows: Observed) -> Array:
        return np.asarray(np.log(rows.y + 0.5))

    def open_sides(self, rows: Observed) -> Array:
        return np.asarray(-1.0 * (rows.y == 0))

    def require(self, rows: Rows, observed: Observed, weight_kind: str | None) -> None:
        if weight_kind == "precision":
            raise ValueError(
                "A count's variance follows from its mean, so it takes no precisions or standard errors. "
                "For an exposure, add offset(log(exposure)) to the formula."
            )
        refuse_at(
            (rows.each_count > 0) & ((rows.y < 0) | (rows.y % 1 > 0)),
            rows.y,
            f"and a {self.title} target must be a whole number from 0 up. For a rate, fit the count with "
            "offset(log(exposure)). Otherwise use normal noise.",
        )


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts that scatter more than Poisson's. ``shape`` is R's θ: ``None`` learns it, as ``noise_shape``."""

    shape: float | None = None

    name = "negative-binomial"
    title = "negative binomial"
    shape_names = (NOISE_SHAPE,)
    in_words = "negative binomial with the variance μ + μ² / noise_shape, and the line is log μ"

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "shape", positive_number(self.shape, "shape"))

    def shapes(self, defaults: Defaults, by_name: bool) -> dict[str, float | ScalePrior]:
        return {NOISE_SHAPE: self.shape or LogNormal(defaults.count_shape, defaults.count_shape_log_sd)}

    def law(self, rows: Observed, line: Array, scales: Scales) -> Law:
        return NegativeBinomialLaw(line, scales[NOISE_SHAPE][..., None])

    def log_density(self, rows: Observed, line: Array, scales: Scales) -> Array:
        return NegativeBinomialLaw(line, scales[NOISE_SHAPE][..., None]).log_probability(rows.y)

    def working(self, rows: Observed, line: Array, scales: Scales) -> Working:
        shape = scales[NOISE_SHAPE][..., None]
        share, rest = expit(line - np.log(shape)), expit(np.log(shape) - line)
        return Working.of(rows.y * rest - shape * share, (rows.y + shape) * share * rest)
