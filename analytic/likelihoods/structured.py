"""Gaussian noise that is censored, uneven or correlated. Its PyMC forms are in models/likelihoods/structured.py.

    censored   y = clip(line + σ·z, lower, upper)
    uneven     σ is that of the row's level
    serial     within a unit, two z that are k steps apart have the correlation ρᵏ

A formula asks for these, and they have no name among the likelihoods.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from ..arguments import CENSORED_AT, NEVER, NOISE_LEVEL, TIME, UNIT, Details
from ..arrays import LOG_2PI, Array, Scales
from ..data.rows import Rows
from ..priors.scales import ScalePrior
from .laws import NormalLaw
from .outcome import ImpossibleTargetError, Observed, Outcome, Working, refuse_at

NOISE_SD = "noise_sd"
NOISE_COR = "noise_cor"


@dataclass(frozen=True)
class Censored(Outcome):
    details: Details

    title = "censored normal"

    @property
    def in_words(self) -> str:
        lower, upper = self.support
        ends = [f"{end} {limit:g}" for end, limit in (("below", lower), ("above", upper)) if math.isfinite(limit)]
        return f"Gaussian, and censored {' and '.join(ends) or 'above wherever there was no event'}"

    @property
    def support(self) -> tuple[float, float]:
        lower, upper = self.details.lower, self.details.upper
        return -np.inf if lower is None else lower, np.inf if upper is None else upper

    @property
    def is_linear(self) -> bool:
        return not np.isfinite(self.support).any()

    def _upper(self, rows: Observed) -> Array | float:
        if CENSORED_AT not in rows.details:
            return self.support[1]
        return np.where(rows.details[CENSORED_AT] < NEVER, rows.details[CENSORED_AT], np.inf)

    def law(self, rows: Observed, line: Array, scales: Scales) -> NormalLaw:
        sd = scales[NOISE_SD][..., None] / np.sqrt(rows.precision)
        return NormalLaw(line, sd, self.support[0], self._upper(rows))

    def working(self, rows: Observed, line: Array, scales: Scales) -> Working:
        """A censored row has the log likelihood log Φ(t), whose slope is the inverse Mills ratio φ(t) / Φ(t)."""
        sd = np.broadcast_to(self.law(rows, line, scales).sd, line.shape)
        slope, curvature = (rows.y - line) / sd, np.ones(line.shape)
        sides = self.open_sides(rows)
        cut = sides != 0
        t = -sides[cut] * slope[..., cut]
        mills = np.exp(-(t**2 + LOG_2PI) / 2 - log_ndtr(t))
        slope[..., cut], curvature[..., cut] = sides[cut] * mills, np.clip(mills * (t + mills), 0.0, 1.0)
        return Working.of(slope / sd, curvature / sd**2)

    def mean(self, line: Array, scales: Scales) -> Array:
        return NormalLaw(line, scales[NOISE_SD][..., None], *self.support).mean

    def slope(self, line: Array, scales: Scales) -> Array:
        return NormalLaw(line, scales[NOISE_SD][..., None], *self.support).inside

    def open_sides(self, rows: Observed) -> Array:
        return np.asarray(1.0 * (rows.y >= self._upper(rows)) - (rows.y <= self.support[0]))

    def require(self, rows: Rows, observed: Observed, weight_kind: str | None) -> None:
        lower, upper = self.support
        problem = f"which is beyond its limits, {lower:g} and {upper:g}. Correct the limits, or that row."
        refuse_at((rows.each_count > 0) & ((rows.y < lower) | (rows.y > upper)), rows.y, problem)


@dataclass(frozen=True, repr=False)
class NormalArtanh(ScalePrior, abstract=True):
    """artanh ρ ~ Normal(0, sd²): the prior of a serial correlation, and of nothing else."""

    sd: float

    least = -1.0

    def coordinate(self, s: Array) -> Array:
        return np.asarray(np.arctanh(s))

    def value(self, x: Array) -> Array:
        return np.asarray(np.tanh(x))

    def log_jacobian(self, x: Array) -> Array:
        return np.asarray(2 * (math.log(2) - np.logaddexp(x, -x)))

    def log_density(self, x: Array) -> Array:
        return np.asarray(-((x / self.sd) ** 2 + LOG_2PI) / 2 - math.log(self.sd))

    @property
    def decay(self) -> tuple[float, float]:
        return math.inf, math.inf

    @property
    def typical(self) -> float:
        return 0.0

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        return np.asarray(np.tanh(rng.normal(0.0, self.sd, size)))


def instants(rows: Observed) -> Array:
    """Each row's unit and time as one complex number, which sorts by the first and then by the second."""
    return np.asarray(rows.details[UNIT] + 1j * rows.details[TIME])


class Neighbours(NamedTuple):
    """For each row, the place of the nearest other one of its unit, on one side. The gap is 0 where there is none."""

    place: Array
    gap: Array

    @classmethod
    def of(cls, rows: Observed, among: Observed, side: int) -> "Neighbours":
        """``side`` is −1 for earlier times, and 1 for later ones."""
        keys, others = instants(rows), instants(among)
        order = np.argsort(others)
        found = np.searchsorted(others[order], keys, "right" if side > 0 else "left") - (side < 0)
        place = order[found.clip(0, len(order) - 1)]
        gap = side * (others[place] - keys).imag
        return cls(place, np.where((others[place].real == keys.real) & (gap > 0), gap, 0).astype(np.int64))

    def correlation(self, scales: Scales) -> Array:
        gaps, which = np.unique(self.gap, return_inverse=True)
        return np.asarray((scales[NOISE_COR][..., None] ** gaps * (gaps > 0))[..., which])


@dataclass(frozen=True)
class Structured(Outcome):
    details: Details

    title = "normal"
    is_quadratic = True

    @property
    def shape_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.details.sd_names, *[NOISE_COR] * self.details.serial)

    @property
    def has_noise_sd(self) -> bool:
        return not self.details.noise_levels

    @property
    def in_words(self) -> str:
        parts = ["with an sd for each level"] * (not self.has_noise_sd) + ["AR(1) in time"] * self.details.serial
        return ", ".join(["Gaussian", *parts])

    def law(self, rows: Observed, line: Array, scales: Scales) -> NormalLaw:
        sd = scales[NOISE_SD][..., None]
        if not self.has_noise_sd:
            sd = np.stack([scales[name] for name in self.details.sd_names], axis=-1)
            sd = sd[..., rows.details[NOISE_LEVEL].astype(int)]
        return NormalLaw(line, sd / np.sqrt(rows.precision))

    def log_density(self, rows: Observed, line: Array, scales: Scales) -> Array:
        """Of each row, given the one before it."""
        residual, root_weight, _, _ = self.working(rows, line, scales)
        return np.asarray(np.log(root_weight) - (residual**2 + LOG_2PI) / 2)

    def working(self, rows: Observed, line: Array, scales: Scales) -> Working:
        """Given the z before it, a row's is Normal(φ·z, 1 − φ²), where φ = ρ to the power of the gap."""
        sd = self.law(rows, line, scales).sd
        z = (rows.y - line) / sd
        if not self.details.serial:
            return Working(z, 1 / sd)
        before = Neighbours.of(rows, rows, -1)
        phi = before.correlation(scales)
        left = np.sqrt(1 - phi**2)
        carry = phi / (left * sd[..., before.place])
        return Working((z - phi * z[..., before.place]) / left, 1 / (left * sd), before.place, carry)

    def require(self, rows: Rows, observed: Observed, weight_kind: str | None) -> None:
        if not self.details.serial:
            return
        if not np.isin(rows.each_count, (0, 1)).all():
            raise ValueError(
                "A row of a series counts once, so ar() takes no counts, sampling weights or discount. "
                "Leave them out. Precisions are allowed."
            )
        counted = np.flatnonzero(rows.each_count)
        keys = instants(observed)[counted]
        repeated = np.setdiff1d(np.arange(len(keys)), np.unique(keys, return_index=True)[1])
        if len(repeated):
            problem = "in the same unit and at the same time. Name the unit, as in ar(time, unit), or merge such rows."
            raise ImpossibleTargetError(int(counted[repeated[0]]), "has a second value", problem)
