"""Setting a multilevel model's scales by ``"evidence"``. With flat weights and nothing else to learn, this is REML."""

from functools import partial

import numpy as np

from ...arrays import Array, log_sum_exp
from ...model import NOISE_SD
from ...priors.scales import EVIDENCE
from ...regression import Regression
from . import rule
from .search import climb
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
"""A correlation beyond this is on the boundary."""


def maximise(regression: Regression) -> tuple[Regression, list[str]]:
    """Fix each ``"evidence"`` scale at its best value. Also return a note for each that lies on a boundary."""
    space = Space(regression)
    model = regression.model
    sought = np.array([model.scales[name] == EVIDENCE for name in space.names])
    peak = rule.find_peak(space, _AT_THE_PEAK)
    values = peak.point[sought]
    others = rule.Rule(peak.point[None, ~sought], np.zeros(1))
    for _ in range(0 if sought.all() else _ROUNDS):
        others = _weights_for_the_others(space, sought, values, others)
        values = climb(partial(_log_evidence, space, sought, others), values, _AT_THE_PEAK).point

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
    boundaries = [f"{name} = 0" for name in at_zero]
    boundaries += [f"{n} = {v:+.0f}" for n, v in estimates.items() if n in model.correlations and abs(v) > _PERFECT]
    notes = [
        f"The evidence is greatest on a boundary, {boundary}. Intervals from this fit are too narrow; give the "
        "scales a prior, such as the default, in place of 'evidence'."
        for boundary in boundaries
    ]
    return regression.with_estimates(estimates), notes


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
