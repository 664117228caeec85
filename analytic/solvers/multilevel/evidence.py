"""Setting a multilevel model's scales by ``"evidence"``. With flat weights and nothing else to learn, this is REML."""

from functools import partial

import numpy as np

from ...arrays import Array, log_sum_exp
from ...model import NOISE_SD, PRIOR_SCALE, Model
from ...priors.scales import EVIDENCE
from ...regression import Regression
from . import rule
from .search import LogFunction, Peak, climb
from .space import Space

_AT_THE_PEAK = 1e-11
"""In log evidence, which puts each scale within 1e-5 of its own standard error from the peak."""
_ROUNDS = 3
"""The other scales' posterior moves little with these, so a few rounds of integrating and maximising settle both."""
_NEGLIGIBLE = 20.0
"""A node this far below the heaviest, in log mass, is left out of the maximising."""
_ZERO = -20.0
"""Added to a typical log scale, it stands for a scale of 0."""
_LEVEL = 1e-7
"""A boundary whose log evidence is within this of the best found is the peak."""
_PERFECT = 0.9999
"""A partial correlation beyond this is on the boundary."""
_BARRIERS = 0.1 ** np.arange(6)
"""The weights of the barrier, in turn. Each leaves about that much log evidence for the next to gain."""
_SHARP = 1.0
"""A peak whose coordinates' sds are below this is not at a boundary, near which the evidence is level."""


def maximise(regression: Regression) -> tuple[Regression, list[str]]:
    """Fix each ``"evidence"`` scale at its best value. Also return a note for each that lies on a boundary."""
    space = Space(regression)
    model = regression.model
    sought = np.array([model.scales[name] == EVIDENCE for name in space.names])
    peak = _verified(space.log_density, rule.find_peak(space, _AT_THE_PEAK), space, np.ones_like(sought))
    values = peak.point[sought]
    others = rule.Rule(peak.point[None, ~sought], np.zeros(1))
    for later_rounds in reversed(range(0 if sought.all() else _ROUNDS)):
        others = _weights_for_the_others(space, sought, values, others)
        log_evidence = partial(_log_evidence, space, sought, others)
        peak = climb(log_evidence, values, _AT_THE_PEAK)
        values = (peak if later_rounds else _verified(log_evidence, peak, space, sought)).point

    log_evidence = partial(_log_evidence, space, sought, others)
    best = log_evidence(values[None])[0]
    names = [name for name in space.names if model.scales[name] == EVIDENCE]
    at_zero = []
    for k, name in enumerate(names):
        edge = np.where(np.arange(len(names)) == k, space.typical[sought] + _ZERO, values)
        if name != NOISE_SD and name not in model.correlations and log_evidence(edge[None])[0] >= best - _LEVEL:
            values = edge
            at_zero.append(name)

    point = _joined(sought, values[None], others.points[:1])
    scales = space.scales(space.ratios(point), space.noise_sd(point))
    estimates = {name: float(scales[name][0]) for name in model.scales if name in names}
    perfect = [
        name for name, x in zip(names, values, strict=True) if name in model.correlations and abs(np.tanh(x)) > _PERFECT
    ]
    boundaries = _in_words(model, estimates, at_zero, perfect)
    notes = [
        f"The evidence is greatest on a boundary, {boundary}. Intervals from this fit are too narrow; give the "
        "scales a prior, such as the default, in place of 'evidence'."
        for boundary in boundaries
    ]
    return regression.with_estimates(estimates), notes


def _verified(function: LogFunction, peak: Peak, space: Space, chosen: Array) -> Peak:
    """The better of this peak and the end of an interior-point search. ``chosen`` masks the space's coordinates.

    In logs and artanhs the evidence is level toward every boundary, even one that it rises away from, and so a search
    that strays there stops. A barrier, the log determinant of the covariances, keeps a second search inside. As its
    weight falls, that reaches a boundary only if the peak is there.
    """
    if np.linalg.eigvalsh(peak.precision).min(initial=np.inf) > _SHARP**-2:
        return peak
    model = space.regression.model
    names, typical = np.array(space.names)[chosen], space.typical[chosen]
    is_sd = np.isin(names, [*model.typical_ratios, PRIOR_SCALE])
    is_correlation = np.isin(names, model.correlations)

    def with_barrier(weight: float, points: Array) -> Array:
        x = points - typical
        of_sds = np.logaddexp(0.0, -x[:, is_sd]).sum(axis=1)  # It fades above the typical sd.
        of_correlations = np.logaddexp(x, -x)[:, is_correlation].sum(axis=1)
        return np.asarray(function(points) - weight * (of_sds + of_correlations))

    point = np.where(is_correlation, 0.0, np.where(is_sd, np.maximum(peak.point, typical), peak.point))
    for weight in _BARRIERS:
        point = climb(partial(with_barrier, weight), point, weight / 100).point
    return max(peak, climb(function, point, _AT_THE_PEAK), key=lambda found: function(found.point[None])[0])


def _in_words(model: Model, estimates: dict[str, float], at_zero: list[str], perfect: list[str]) -> list[str]:
    """The boundaries, in the formula's terms. A covariance is singular for those if it is for the centred ones."""
    boundaries = [f"{name} = 0" for name in at_zero if name not in model.centred]
    reported = model.reported_at(model.fixed | estimates)
    for grouping in model.groupings:
        for own in map(grouping.only, grouping.sets):
            sds = set(own.sd_names).intersection(at_zero)
            if (sds or own.pairs.keys() & perfect) and sds <= model.centred.keys():
                pair = list(own.pairs)
                singular = f"a singular covariance of the effects of {grouping.name!r}"
                boundaries.append(f"{pair[0]} = {reported[pair[0]]:+.0f}" if len(pair) == 1 else singular)
    return boundaries


def _joined(sought: Array, values: Array, others: Array) -> Array:
    """Every row of ``values`` with every row of ``others``."""
    points = np.empty((len(values), len(others), len(sought)))
    points[:, :, sought] = values[:, None]
    points[:, :, ~sought] = others
    return points.reshape(-1, len(sought))


def _weights_for_the_others(space: Space, sought: Array, values: Array, earlier: rule.Rule) -> rule.Rule:
    """A rule for the scales that have priors, less their density, so that it serves for nearby ``values`` too."""

    def log_density(others: Array) -> Array:
        return space.log_density(_joined(sought, values[None], others))

    peak = climb(log_density, earlier.points[log_density(earlier.points).argmax()], 1e-2)
    found = rule.integrate(log_density, peak, np.zeros(len(peak.point)), space.regression)
    kept = found.log_mass > found.log_mass.max() - _NEGLIGIBLE
    return rule.Rule(found.points[kept], found.log_mass[kept] - log_density(found.points[kept]))


def _log_evidence(space: Space, sought: Array, others: rule.Rule, values: Array) -> Array:
    log_density = space.log_density(_joined(sought, values, others.points))
    return log_sum_exp(log_density.reshape(len(values), -1) + others.log_mass)
