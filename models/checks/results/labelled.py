"""The draws of ``idata_``, read by their labels, and the line that they give. It uses none of the estimator's code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ....analytic.interface import EPSILON, INTERCEPT, NOISE_SD, OFFSET, WEIGHTS, Array, Grouping, Rows, repeated
from ... import inference_data
from ...state import Sampled
from .. import rounding
from .claims import Implied, OtherNoise
from .outcomes import Law, serial_weights

_DISTINCT = 1e3
"""Roundings between a correlation and ±1, from which on its draws can be told apart."""


class Labelled:
    def __init__(self, fitted: Sampled, variables: Mapping[str, Array]) -> None:
        """``variables`` are those of ``idata_``, a draw to a row."""
        coords = fitted.tree["posterior"].coords
        self.model = model = fitted.regression.model
        self.variables = variables
        self.weights = variables[WEIGHTS]
        self.count = len(self.weights)
        self.intercept = variables.get(INTERCEPT, np.zeros(self.count))
        self.features = list(coords[inference_data.FEATURE].values) if self.weights.size else []
        self.levels, self.terms, self.effects = {}, {}, {}
        for grouping in model.groupings:
            name, (level, term) = inference_data.effect_names(grouping)
            self.levels[grouping.name], self.terms[grouping.name] = (
                list(coords[level].values),
                list(coords[term].values),
            )
            self.effects[grouping.name] = variables[name]

        self.scales = repeated(model.fixed, self.count) | {name: variables[name] for name in model.sampled}
        self.scales |= {name: variables[centred] for name, centred in model.centred.items()}
        """Those of any centred group terms, since far from the origin the formula's would cancel."""
        self._means = np.abs(fitted.data.mean[:-1])

    @cached_property
    def columns(self) -> list[str]:
        """Of X: the features, the details, and then for each grouping its level's number and its terms."""
        of_groups = [[f"level({name})", *(f"({term}|{name})" for term in terms)] for name, terms in self.terms.items()]
        return self.features + self.model.details.columns + [label for labels in of_groups for label in labels]

    @cached_property
    def parameters(self) -> Implied:
        """The rows of ``summary``. A feature that is named like another parameter is ``weights[name]`` there."""
        model = self.model
        values = {INTERCEPT: self.intercept} if model.intercept else {}
        for name, weights in zip(self.features, self.weights.T, strict=True):
            is_taken = name in (INTERCEPT, *model.scales) or name in values
            values[f"{WEIGHTS}[{name}]" if is_taken else name] = weights
        estimates = model.reported(repeated({name: model.fixed[name] for name in model.estimated}, self.count))
        values |= {name: estimates[name] for name in model.estimated}
        values |= {name: self.variables[name] for name in model.sampled}

        centre = np.column_stack([np.zeros((self.count, 0)), *values.values()])
        sizes = np.abs(centre)
        if model.intercept:
            sizes[:, 0] += np.abs(self.weights) @ self._means
        for place, name in enumerate(values):
            if name in model.correlations and np.quantile(1 - sizes[:, place], 0.01) < _DISTINCT * EPSILON:
                sizes[:, place] = (
                    _DISTINCT  # A far origin has pressed its draws so close to ±1 that rounding ties them.
                )
        return Implied.of(list(values), centre, blur(sizes))

    def named(self, names: Sequence[str]) -> Implied:
        return self.parameters.take(pd.Index(self.parameters.names).get_indexer(names))

    def details(self, X: Array) -> dict[str, Array]:
        return {name: X[:, self.columns.index(name)] for name in self.model.details.columns}

    def centre(self, X: Array) -> Array:
        """The line at each draw and each row of X. A new level's effects count as 0."""
        total = self.intercept[:, None] + self.weights @ X[:, : len(self.features)].T
        total += self.details(X).get(OFFSET, 0.0)
        for (name, effects), (level, Z) in zip(self.effects.items(), self._memberships(X), strict=True):
            known = level < len(self.levels[name])
            total[:, known] += np.vecdot(effects[:, level[known]], Z[known])
        return np.asarray(total)

    def line(self, names: Sequence[str], X: Array, offset: Array | float = 0.0) -> Implied:
        """At each row of X. A new level adds its effects' variance."""
        centre = self.centre(X) + offset
        by_the_means = np.abs(self.intercept) + np.abs(self.weights) @ self._means
        sizes = by_the_means[:, None] + np.abs(self.weights) @ np.abs(X[:, : len(self.features)]).T + np.abs(offset)
        variance = np.zeros(centre.shape)
        for (name, effects), (level, Z), root in zip(
            self.effects.items(), self._memberships(X), self._roots, strict=True
        ):
            new = level >= len(self.levels[name])
            sizes[:, ~new] += np.vecdot(np.abs(effects[:, level[~new]]), np.abs(Z[~new]))
            variance[:, new] += np.sum((Z[new] @ root) ** 2, axis=2)
        return Implied.of(names, centre, blur(sizes))._replace(variance=variance)

    def observation(self, line: Implied, precision: Array | float = 1.0) -> Implied:
        noise_sd = np.broadcast_to(self.scales[NOISE_SD][:, None] / np.sqrt(precision), line.centre.shape)
        other = None if self.model.likelihood.is_gaussian else OtherNoise(self.model, self.scales)
        return line._replace(noise_sd=noise_sd, other=other)

    def of_the_outcome(
        self, line: Implied, X: Array, precision: Any, fitted: Rows | None, *, forecast: bool = True
    ) -> Implied:
        """y, given the ``fitted`` rows next to it in time; or without those, its mean."""
        details = self.details(X) if fitted else {}
        law = Law.of(self.model, self.scales, line.centre, line.variance, details, precision)
        if fitted is None:
            law = replace(law, noise=False)
        elif self.model.details.serial:
            fitted = fitted.take(fitted.each_count > 0)
            places, *regression = serial_weights(self.scales, details, self.details(fitted.X), forecast=forecast)
            near = fitted.take(places)
            centre = self.centre(near.X)
            others = Law.of(self.model, self.scales, centre, 0 * centre, self.details(near.X), near.each_precision)
            law = law.given(others, near.y, *regression)
        mean, variance = law.moments
        moved = (line.blur + blur(np.abs(law.line))) * (1 + np.abs(mean) if law.family != "normal" else 1)
        return line._replace(centre=mean, blur=moved, variance=variance, law=law)

    def simulated(self, about: Implied, X: Array, rng: np.random.Generator) -> Array:
        """One value of each row for each draw. Rows of the same new level share its effects."""
        shared = np.zeros(about.centre.shape)
        for levels, (level, Z), root in zip(self.levels.values(), self._memberships(X), self._roots, strict=True):
            for new in np.unique(level[level >= len(levels)]):
                effects = root @ rng.standard_normal((self.count, root.shape[2], 1))
                shared[:, level == new] += effects[..., 0] @ Z[level == new].T
        if about.law is None:
            noise = self.model.additive.standard_draws(about.centre.shape, self.scales, rng)
            return np.asarray(about.centre + shared + about.noise_sd * noise)
        if about.law.noise and self.model.details.serial:
            return np.asarray(about.law.line + shared + about.law.series(self.scales, self.details(X), rng))
        return about.law.draw(shared, rng)

    def log_likelihood(self, about: Implied, y: Array) -> Array:
        """Of each row at each draw. The density part has checked the noise's own density."""
        if about.law is not None:
            return about.law.log_density(y)
        z = (y - about.centre) / about.noise_sd
        return np.asarray(self.model.additive.log_density(z, self.scales) - np.log(about.noise_sd))

    def _memberships(self, X: Array) -> Iterator[tuple[Array, Array]]:
        """For each grouping, each row's level and its row of Z."""
        for name, terms in self.terms.items():
            start = self.columns.index(f"level({name})")
            yield X[:, start].astype(int), X[:, start + 1 : start + 1 + len(terms)]

    @cached_property
    def _roots(self) -> list[Array]:
        """For each grouping, at each draw, a root of the covariance of a level's effects."""
        pairs = zip(self.model.groupings, self.model.term_matrices, strict=True)
        return [matrix @ _covariance_root(grouping, self.scales) for grouping, matrix in pairs]


def blur(sizes: Array) -> Array:
    """From the size of the terms that a number is added up from."""
    return np.asarray(rounding.OPERATIONS * EPSILON * sizes)


def _covariance_root(grouping: Grouping, scales: Mapping[str, Array]) -> Array:
    sds = np.column_stack([scales[name] for name in grouping.sd_names])
    if not grouping.pairs:
        return np.asarray(sds[:, :, None] * np.eye(len(grouping.terms)))
    correlations = np.tile(np.eye(len(grouping.terms)), (len(sds), 1, 1))
    for name, (i, j) in grouping.pairs.items():
        correlations[:, i, j] = correlations[:, j, i] = scales[name]
    variances, axes = np.linalg.eigh(correlations)  # Unlike Cholesky's factor, these exist at a correlation of ±1.
    return np.asarray(sds[:, :, None] * axes * np.sqrt(variances.clip(0))[:, None])
