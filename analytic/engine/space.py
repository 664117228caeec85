"""Unbounded coordinates for the scales that a model does not fix, and the prior's density in them.

A point holds log σ; the log of each other sd, or of its ratio to σ; the artanh of each partial correlation; and last,
the log of each of the noise's shapes, less its lower bound. A scale whose prior has two bounds is held in that prior's
own coordinate, in which the density is smooth up to both.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ..arrays import Array, Scales, sum_of_squares
from ..existence import SEEN, SIZES, UNSEEN, LogScales, finite_moments
from ..model import INTERCEPT, NOISE_SD, PRIOR_SCALE, Model
from ..priors.groups import LKJ, correlations
from ..priors.scales import EVIDENCE, Conjugate
from ..regression import Regression
from .landmarks import landmarks

_FARTHEST = 30.0
"""From the typical value of a log sd, where group effects or smooths are factored. Beyond it, rounding is all."""
_FARTHEST_CORRELATION = 9.0
"""The same for a partial correlation's artanh: within 3e-8 of 1, beyond which its matrix is singular to rounding."""
_LIKELY = (-3.0, 7.0)
"""Around the typical value of a log sd that has no landmarks. A smooth can have a second peak, far above the first."""


def conjugate_noise(model: Model) -> Conjugate | None:
    """The noise's prior, if σ integrates out in closed form: every other sd must be relative to it."""
    are_relative = model.intercept_prior is None and all(map(model.is_relative, model.sds))
    if isinstance(model.noise, Conjugate) and model.likelihood.is_gaussian and are_relative:
        return model.noise
    return None


def to_ratios(model: Model, scales: Scales) -> dict[str, Array]:
    """Every scale as it would be at σ = 1."""
    ratios = {name: values / scales[NOISE_SD] if model.has_units(name) else values for name, values in scales.items()}
    if model.intercept_prior is not None:
        ratios[INTERCEPT] = model.intercept_prior.sd / scales[NOISE_SD]
    return ratios


def from_ratios(model: Model, ratios: Scales, noise_sd: Array) -> dict[str, Array]:
    """The scales that users see."""
    scales = {name: values * noise_sd if model.has_units(name) else values for name, values in ratios.items()}
    scales.pop(INTERCEPT, None)
    return scales | {name: np.full(len(noise_sd), value) for name, value in model.fixed.items()}


class Space:
    def __init__(self, regression: Regression, *, keep_noise: bool = False) -> None:
        """Where σ integrates out it has no coordinate, unless that is kept."""
        self.regression = regression
        self.model = model = regression.model
        self.conjugate = None if keep_noise else conjugate_noise(model)
        free = [name for name in model.scales if name not in model.fixed and not (name == NOISE_SD and self.conjugate)]

        # A grid runs fastest along its last axes. Nodes that differ only there can share the groups' elimination.
        of_groups = [name for grouping in model.groupings for name in grouping.scale_names]
        slow = of_groups if set(of_groups) <= set(free) else [NOISE_SD, *of_groups]
        self.names: list[str] = sorted(free, key=lambda name: (name in model.shapes, name not in slow))
        self.place = {name: k for k, name in enumerate(self.names)}
        self._absolute = {name for name in model.sds if name in self.place and self._is_measured_absolutely(name)}

    def _is_measured_absolutely(self, name: str) -> bool:
        """Whether an sd's coordinate is its own log, and not that of its ratio to σ. Independent axes are the best."""
        model = self.model
        if name in model.bounded:
            return not model.is_relative(name)
        if NOISE_SD not in self.place:
            return False
        if model.scales[name] == EVIDENCE and NOISE_SD in model.hyperpriors:  # It stays still while σ is integrated.
            return not model.is_relative(name)
        if name != PRIOR_SCALE:  # The groups' elimination depends on their ratios alone, until rows are reweighted.
            return not model.likelihood.is_gaussian
        if name not in model.hyperpriors or not model.is_relative(name):
            return True
        # The data pin log t down apart from σ, with a precision of about 2 × rank. The prior pins down log(t/σ).
        return 2 * self.regression.spectrum.rank > model.hyperpriors[name].log_width ** -2

    # From points to scales

    def log_along(self, name: str, points: Array) -> Array:
        """The log of what an sd's axis measures."""
        x = points[:, self.place[name]]
        return np.log(self.model.bounded[name].value(x)) if name in self.model.bounded else x

    def coordinate(self, name: str, log: Array) -> Array:
        """Its inverse, as a place to start from. A value that is beyond a bound, or close to one, is moved inside."""
        prior = self.model.bounded.get(name)
        return log if prior is None else prior.coordinate(prior.inside(np.exp(log)))

    def log_noise(self, points: Array) -> Array:
        """It is 0 where σ is integrated out, or is itself 0, since then only ratios matter."""
        if NOISE_SD in self.place:
            return self.log_along(NOISE_SD, points)
        return np.full(len(points), math.log(self.model.fixed.get(NOISE_SD) or 1.0))

    def _log_ratio(self, name: str, points: Array) -> Array:
        """Of an sd to σ."""
        if name in self.place:
            log_value, is_absolute = self.log_along(name, points), name in self._absolute
        else:
            log_value, is_absolute = np.full(len(points), math.log(self.model.fixed[name])), self.model.has_units(name)
        return log_value - self.log_noise(points) if is_absolute else log_value

    def _correlated_sets(self, points: Array) -> Iterator[tuple[Sequence[str], int, Array]]:
        """For each set of terms whose correlations are free: their names, its size, and their coordinates."""
        for grouping in self.model.groupings:
            for terms in grouping.sets:
                names = grouping.correlation_names(terms)
                if names and names[0] in self.place:
                    yield names, len(terms), points[:, [self.place[name] for name in names]]

    def ratios(self, points: Array) -> dict[str, Array]:
        """Every scale as it would be at σ = 1."""
        model = self.model
        ratios = {name: np.full(len(points), value) for name, value in model.fixed.items() if name not in model.sds}
        ratios |= {name: np.exp(self._log_ratio(name, points)) for name in model.sds}
        for name in self.place.keys() & model.shapes:
            prior, x = model.hyperpriors.get(name), points[:, self.place[name]]
            ratios[name] = prior.value(x) if prior else np.tanh(x) if name in model.signed else np.exp(x)
        for names, size, x in self._correlated_sets(points):
            ratios |= zip(names, correlations(np.tanh(x), size).T, strict=True)
        if model.intercept_prior is not None:
            ratios[INTERCEPT] = model.intercept_prior.sd * np.exp(-self.log_noise(points))
        return ratios | {NOISE_SD: np.ones(len(points))}

    def scales(self, points: Array) -> dict[str, Array]:
        return from_ratios(self.model, self.ratios(points), np.exp(self.log_noise(points)))

    def logs(self, points: Array, log_noise: Array | None = None) -> LogScales:
        """Of σ and of the first block's scale."""
        log_noise = self.log_noise(points) if log_noise is None else log_noise
        log_ratio = self._log_ratio(PRIOR_SCALE, points)
        absolute = log_ratio + log_noise
        return LogScales(log_noise, log_ratio if self.model.block.relative else absolute, absolute)

    # Functions of the points

    def log_prior(self, points: Array) -> Array:
        """Of the coordinates themselves. A scale that is set by ``"evidence"`` has none."""
        model = self.model
        logs = {name: points[:, k] for name, k in self.place.items() if name in model.hyperpriors}
        for name in (logs.keys() & model.sds) - model.bounded.keys():
            if model.is_relative(name):
                logs[name] = self._log_ratio(name, points)
            elif name not in self._absolute:
                logs[name] = logs[name] + self.log_noise(points)
        total = sum(model.log_hyperpriors(logs).values(), np.zeros(len(points)))
        for names, size, x in self._correlated_sets(points):
            if isinstance(prior := model.scales[names[0]], LKJ):
                total += prior.log_density(x, size)
        return total

    @cached_property
    def moments(self) -> dict[str, int]:
        return finite_moments(self.regression)

    def log_moments(self, points: Array, log_noise: Array | None = None) -> list[Array]:
        """The logs of the powers of the scales on which the posterior's means and variances rest, where those exist."""
        model = self.model
        logs = self.logs(points, log_noise)
        kinds = [NOISE_SD, PRIOR_SCALE] if model.multilevel else [NOISE_SD, PRIOR_SCALE, UNSEEN, SEEN]
        sizes = {kind: SIZES[kind](logs) for kind in kinds}
        sizes |= {name: self._log_ratio(name, points) + logs.noise for name in model.typical_ratios}
        powers = [self.moments[kind] * size for kind, size in sizes.items() if self.moments[kind]]
        for name, prior in model.bounded.items():  # Pressed against a bound, its variance is that of its distance.
            powers += [2 * distance for distance in prior.log_distances(points[:, self.place[name]])]
        return powers

    def integrand(self, log_density: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """The density beside those moments, for a space that has σ."""
        return lambda points: np.column_stack([log_density(points), *self.log_moments(points)])

    # Where to look

    def typical_at(self, noise_sd: float) -> Array:
        """With this σ, and with every other sd adding as much to a row."""
        model, spectrum = self.model, self.regression.spectrum
        if NOISE_SD in model.bounded:
            noise_sd = float(model.bounded[NOISE_SD].inside(np.array(noise_sd)))
        signal = float(sum_of_squares(spectrum.basis[model.places(model.block)] * spectrum.singular).sum())
        ratios = {**model.typical_ratios, PRIOR_SCALE: (signal / self.regression.data.count or 1.0) ** -0.5}
        values = {name: ratio * noise_sd if name in self._absolute else ratio for name, ratio in ratios.items()}
        values |= dict.fromkeys(model.details.sd_names, noise_sd)
        logs = np.log([noise_sd if name == NOISE_SD else values.get(name, 1.0) for name in self.names])
        return np.array(list(map(self.coordinate, self.names, logs)))

    @cached_property
    def typical(self) -> Array:
        spectrum = self.regression.spectrum
        squares = spectrum.residual + float(sum_of_squares(spectrum.signal))
        return self.typical_at(math.sqrt(squares / max(spectrum.dof, 1.0)) or 1.0)

    @cached_property
    def reach(self) -> Array:
        """From the typical point. Beyond it, the density is taken as 0."""
        farthest = _FARTHEST if self.model.multilevel or self.model.outcome else np.inf
        return np.array([_FARTHEST_CORRELATION if name in self.model.signed else farthest for name in self.names])

    def box(self, margin: float) -> Array:
        """The two ends of each axis, so many log units beyond where a mode can lie: shape (axes, 2)."""
        if self.model.multilevel or self.model.outcome:
            offsets = np.clip(np.add(_LIKELY, [-margin, margin]), -self.reach[:, None], self.reach[:, None])
            return np.asarray(self.typical[:, None] + offsets)
        log_noise, log_scale = landmarks(self.regression)
        if PRIOR_SCALE not in self._absolute:
            log_scale = [min(log_scale) - max(log_noise), max(log_scale) - min(log_noise)]
        logs = {NOISE_SD: log_noise, PRIOR_SCALE: log_scale}
        marks = {name: self.coordinate(name, np.array(own)) for name, own in logs.items()}
        return np.reshape([(min(marks[name]) - margin, max(marks[name]) + margin) for name in self.names], (-1, 2))

    def along(self, name: str) -> Array | None:
        """The direction in which σ, or one of its shapes, changes alone. A prior that must follow σ leaves it none."""
        direction = np.eye(len(self.names))[self.place[name]]
        if name != NOISE_SD:
            return np.asarray(direction)
        block = self.model.block
        follows_the_noise = block.prior.given(1.0) is not block.prior or (
            block.relative and PRIOR_SCALE not in self.place
        )
        if block.columns.any() and follows_the_noise:
            return None
        ratios = (self.place.keys() & self.model.sds) - self._absolute
        if ratios and self.model.bounded.keys() & {NOISE_SD, *ratios}:  # The path that keeps those sds still is bent.
            return None
        return np.asarray(direction - np.isin(self.names, list(ratios)))
