"""The law of an outcome at each draw, from SciPy's distributions and the rows' own details.

analytic/likelihoods has these too. The repetition is deliberate, as in statement.py.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr

from ....analytic.interface import (
    CENSORED_AT,
    NEVER,
    NOISE_COR,
    NOISE_LEVEL,
    NOISE_SD,
    TIME,
    UNIT,
    Array,
    Model,
    Scales,
)

_NODES = np.linspace(-7.0, 7.0, 22)
"""For a new level's effects. Each draw moves them by a part of their spacing."""
_BETWEEN = 1e-4
"""Of a count. It is less than the step to the next, and more than rounding."""


@dataclass(frozen=True, eq=False)
class Law:
    """Arrays have the shape (draws, rows)."""

    family: str
    line: Array
    of_new_levels: Array
    """The variance that they add to the line."""
    parameters: Mapping[str, Array]
    noise: bool = True
    """Without it, the quantity is the mean of y."""

    @classmethod
    def of(
        cls, model: Model, scales: Scales, line: Array, variance: Array, details: Mapping[str, Array], precision: Any
    ) -> "Law":
        outcome, stated = model.outcome, model.details
        assert outcome is not None
        if outcome.link:
            found = {"trials": precision, "shape": scales.get("noise_shape", np.ones(1))[:, None]}
        else:
            sds = np.column_stack([scales[name] for name in stated.sd_names or [NOISE_SD]])
            upper = details.get(CENSORED_AT, np.array(NEVER if stated.upper is None else stated.upper))
            found = {
                "sd": sds[:, details.get(NOISE_LEVEL, np.zeros(1)).astype(int)] / np.sqrt(precision),
                "lower": -NEVER if stated.lower is None else stated.lower,
                "upper": upper,
            }
        parameters = {name: np.broadcast_to(values, line.shape) for name, values in found.items()}
        return cls(outcome.name if outcome.link else "normal", line, variance, parameters)

    def take(self, index: Array) -> "Law":
        parameters = {name: values[:, index] for name, values in self.parameters.items()}
        return replace(
            self, line=self.line[:, index], of_new_levels=self.of_new_levels[:, index], parameters=parameters
        )

    @property
    def has_atoms(self) -> bool:
        return self.noise and (
            self.family != "normal" or bool((self.parameters["upper"] - self.parameters["lower"] < 2 * NEVER).any())
        )

    def counts(self, line: Array) -> Any:
        rate, shape = np.exp(line), self.parameters["shape"]
        if self.family == "binomial":
            return stats.binom, (self.parameters["trials"], expit(line))
        return (stats.poisson, (rate,)) if self.family == "poisson" else (stats.nbinom, (shape, shape / (shape + rate)))

    def mean_at(self, line: Array) -> Array:
        if self.family == "normal":
            return self.moments_at(line)[0]
        return np.asarray(expit(line) if self.family == "binomial" else np.exp(line))

    def moments_at(self, line: Array) -> tuple[Array, Array]:
        """The mean and variance of y."""
        p = self.parameters
        if self.family == "binomial":
            return expit(line), expit(line) * expit(-line) / p["trials"]
        if self.family != "normal":
            return np.exp(line), np.exp(line) + np.exp(2 * line) / p["shape"] * (self.family != "poisson")
        if not replace(self, noise=True).has_atoms:
            return line, p["sd"] ** 2
        a, b = (np.clip((p[end] - line) / p["sd"], -40, 40) for end in ("lower", "upper"))
        below, above = ndtr(a), ndtr(-b)
        at_a, at_b = (np.exp(-(end**2) / 2) / np.sqrt(2 * np.pi) for end in (a, b))
        first = a * below + b * above + at_a - at_b
        second = a**2 * below + b**2 * above + (1 - below - above) + a * at_a - b * at_b
        return np.clip(line + p["sd"] * first, p["lower"], p["upper"]), p["sd"] ** 2 * (second - first**2).clip(0)

    def _average(self, function: Callable[..., Array], *rows: Array) -> Array:
        """Over the effects of any new levels. ``rows`` are further arguments that have a column for each row."""
        rows = tuple(np.broadcast_to(values, self.line.shape) for values in rows)
        result = np.array(function(self, self.line, *rows), dtype=float)
        if len(new := np.flatnonzero(self.of_new_levels.any(axis=0))):
            own = self.take(new)
            result[..., new] = sum(mass * function(own, line, *(x[:, new] for x in rows)) for mass, line in own.nodes())
        return result

    def nodes(self) -> Iterator[tuple[Array, Array]]:
        spacing = _NODES[1] - _NODES[0]
        for z in _NODES[:, None, None] + spacing * (np.arange(len(self.line))[:, None] * np.sqrt(2) % 1 - 0.5):
            yield spacing * stats.norm.pdf(z), self.line + z * np.sqrt(self.of_new_levels)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """At each draw."""
        mean = self._average(lambda law, line: law.mean_at(line))

        def squares(law: Law, line: Array, mean: Array) -> Array:
            own, variance = law.moments_at(line)
            return np.asarray((own - mean) ** 2 + variance * law.noise)

        return mean, self._average(squares, mean)

    def below(self, x: Array, *, strictly: bool = False) -> Array:
        def cdf(law: Law, line: Array, x: Array) -> Array:
            p = law.parameters
            if not law.noise:
                return np.asarray(law.mean_at(line) <= x)
            if law.family == "normal":
                return np.where(x >= p["upper"], 1.0, (x >= p["lower"]) * ndtr((x - line) / p["sd"]))
            counts, arguments = law.counts(line)
            return np.asarray(counts.cdf(x * p["trials"] + (-_BETWEEN if strictly else _BETWEEN), *arguments))

        return self._average(cdf, x)

    def log_density(self, y: Array) -> Array:
        """Of rows whose levels are known."""
        p = self.parameters
        if self.family != "normal":
            counts, arguments = self.counts(self.line)
            return np.asarray(counts.logpmf(np.rint(y * p["trials"]), *arguments))
        z = (y - self.line) / p["sd"]
        cut = [stats.norm.logcdf(z), stats.norm.logsf(z)]
        return np.asarray(np.select([y <= p["lower"], y >= p["upper"]], cut, stats.norm.logpdf(z) - np.log(p["sd"])))

    def draw(self, of_new_levels: Array, rng: np.random.Generator) -> Array:
        line, p = self.line + of_new_levels, self.parameters
        if not self.noise:
            return self.mean_at(line)
        if self.family == "normal":
            return np.asarray(np.clip(rng.normal(line, p["sd"]), p["lower"], p["upper"]))
        counts, arguments = self.counts(line)
        return np.asarray(counts.ppf(rng.uniform(size=line.shape), *arguments) / p["trials"])

    def given(self, others: "Law", y: Array, weights: Array, explained: Array) -> "Law":
        """A Gaussian law, given that the noise of some other rows is known. ``weights`` is (draws, rows, others)."""
        z = (y - others.line) / others.parameters["sd"]
        sd = self.parameters["sd"]
        parameters = {**self.parameters, "sd": sd * np.sqrt(1 - explained), "explained": explained}
        return replace(self, line=self.line + sd * np.vecdot(weights, z.reshape(weights.shape)), parameters=parameters)

    def series(self, scales: Scales, rows: Mapping[str, Array], rng: np.random.Generator) -> Array:
        """The noise of rows at distinct times, from its covariance. Forecasts share what the fitted rows leave open."""
        explained = self.parameters["explained"]
        kind = 2 * rows[UNIT] + explained.any(axis=0)
        gaps = np.abs(np.subtract.outer(rows[TIME], rows[TIME])).astype(int)
        earlier = np.maximum(explained[:, :, None], explained[:, None, :])
        covariance = np.equal.outer(kind, kind) * scales[NOISE_COR][:, None, None] ** gaps * (1 - earlier)
        variances, axes = np.linalg.eigh(covariance)
        z = np.matvec(axes, np.sqrt(variances.clip(0)) * rng.standard_normal(variances.shape))
        return np.asarray(z * self.parameters["sd"] / np.sqrt(1 - explained))

    def randomised_level(self, y: Array, rng: np.random.Generator) -> Array:
        """It is uniform, if y has this law."""
        least, most = self.below(np.nextafter(y, -np.inf), strictly=True), self.below(y)
        return np.asarray(least + (most - least) * rng.uniform(size=most.shape))


def serial_weights(
    scales: Scales, rows: Mapping[str, Array], fitted: Mapping[str, Array], *, forecast: bool
) -> tuple[Array, Array, Array]:
    """The places of each row's two neighbours in time, its regression on their noise, and the variance explained.

    For a ``forecast``, only a row that is later than all of its unit has one.
    """
    places, gaps = np.zeros((len(rows[TIME]), 2), dtype=int), np.full((len(rows[TIME]), 2), np.inf)
    for k, (unit, time) in enumerate(zip(rows[UNIT], rows[TIME], strict=True)):
        later_by = pd.Series(fitted[TIME] - time)[fitted[UNIT] == unit]
        for side, distances in enumerate((-later_by[later_by < 0], later_by[later_by > 0])):
            if len(distances) and not (forecast and (later_by >= 0).any()):
                places[k, side], gaps[k, side] = distances.idxmin(), distances.min()
    with_the_row = np.where(np.isinf(gaps), 0.0, scales[NOISE_COR][:, None, None] ** np.nan_to_num(gaps, posinf=1))
    among = np.eye(2) + with_the_row.prod(axis=2)[..., None, None] * (1 - np.eye(2))
    weights = np.linalg.solve(among, with_the_row[..., None])[..., 0]
    return places.ravel(), weights, np.vecdot(weights, with_the_row)
