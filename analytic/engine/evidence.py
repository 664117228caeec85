"""Setting scales by ``"evidence"``: the global maximum of the marginal likelihood. With flat weights, this is REML.

It can have several peaks, and it can rise all the way to a scale of 0 or ∞. So the search has three parts:

    1. Find the peaks of the joint density of all the scales, under a Gaussian prior, which is cheap.
    2. From each, maximise the model's own evidence, with the scales that have priors integrated out.
    3. See whether an edge of the space does as well as the best.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ..arrays import Array, log_sum_exp
from ..model import NOISE_SD, PRIOR_SCALE, Model
from ..priors.scales import EVIDENCE
from ..regression import Regression
from . import rule
from .collapsed import SEARCH_MARGIN, Collapsed
from .grid import THRIFTY
from .modes import LogFunction, Mode, along_axes, evaluate, maximise
from .space import Space

OwnDensity = Callable[[Space], LogFunction]
"""Makes the log density of the scales under a prior that is not Gaussian, on a space that has σ."""

_EXACT = 1e-13
"""In log evidence, which puts each scale within 1e-6 of its own standard error from the peak."""
_APPROXIMATE = 1e-6
"""The same for an evidence from an iteration, such as EP."""
_FOR_APPROXIMATE = THRIFTY._replace(tolerance=1e-3)
"""A search compares totals, so it needs them smoother than a single fit does."""
_MOST_ROUNDS = 12
_SETTLED = 1e-3
"""Rounds of integrating and maximising end when one gains less log evidence than this."""
_HOPELESS = 20.0
"""A peak of the joint density this far below the best, in log units, is not worth following."""
_EDGE = 14.0
"""Log units beyond the last landmark. The evidence nears its limit as a scale's square, so it is then within 1e-12."""
_TIE = 1e-7
"""An edge whose log evidence is within this of the best is where the search was heading."""
_PERFECT = 0.9999
"""A partial correlation beyond this is on the boundary."""
_BARRIERS = 0.1 ** np.arange(6)
"""The weights of the barrier, in turn. Each leaves about that much log evidence for the next to gain."""
_SHARP = 1.0
"""A peak whose coordinates' sds are below this is not at a boundary, near which the evidence is level."""

_AT_ZERO = {
    PRIOR_SCALE: "prior_scale → 0: the data show no effect, so the weights stay at the prior's mean",
    NOISE_SD: "noise_sd → 0: the columns can fit y exactly",
}
_AT_INFINITY = {PRIOR_SCALE: "prior_scale → ∞: the columns fit y exactly", NOISE_SD: "noise_sd → ∞"}


class Marginal(Protocol):
    """A density of the scales alone, as ``Collapsed`` is."""

    space: Space

    @property
    def modes(self) -> list[Mode]: ...

    @property
    def budget(self) -> rule.Budget: ...

    def log_density(self, points: Array, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class _Search:
    space: Space
    log_density: LogFunction
    sought: Array
    """A mask of the space's coordinates. A point's ``values`` are those, and the ``others`` have priors."""
    budget: rule.Budget
    tolerance: float

    def joined(self, values: Array, others: Array) -> Array:
        """Every row of ``values`` with every row of ``others``."""
        points = np.empty((len(values), len(others), len(self.sought)))
        points[:, :, self.sought] = values[:, None]
        points[:, :, ~self.sought] = others
        return points.reshape(-1, len(self.sought))

    def evidence_near(self, point: Array) -> tuple[LogFunction, Array]:
        """The log evidence, by a rule for values near the point's; and the point with the others at their peak."""
        if self.sought.all():
            return self.log_density, point
        values = point[None, self.sought]

        def log_density(others: Array) -> Array:
            return self.log_density(self.joined(values, others))

        mode = maximise(log_density, point[~self.sought])
        found = rule.integrate(lambda others: log_density(others)[:, None], [mode], self.budget)
        log_volumes = np.log(found.mass) + found.log_total - log_density(found.points)

        def log_evidence(values: Array) -> Array:
            return log_sum_exp(
                self.log_density(self.joined(values, found.points)).reshape(len(values), -1) + log_volumes
            )

        return log_evidence, self.joined(values, mode.point[None])[0]

    def peak(self, point: Array) -> Mode:
        """Its ``point`` has all the coordinates. The others move little with the values, so rounds settle."""
        for _ in range(_MOST_ROUNDS):
            log_evidence, point = self.evidence_near(point)
            before = evaluate(log_evidence, point[None, self.sought])[0]
            found = maximise(log_evidence, point[self.sought], self.tolerance)
            found = self._verified(log_evidence, found)
            point = self.joined(found.point[None], point[None, ~self.sought])[0]
            if self.sought.all() or found.log_density - before < _SETTLED:
                break
        return found._replace(point=point)

    def _verified(self, function: LogFunction, peak: Mode) -> Mode:
        """The better of this peak and the end of an interior-point search.

        In logs and artanhs the evidence is level toward every boundary, even one that it rises away from, and so a
        search that strays there stops. A barrier, the log determinant of the covariances, keeps a second search inside.
        As its weight falls, that reaches a boundary only if the peak is there. One block's scan needs no such help.
        """
        model = self.space.model
        if not model.multilevel or np.linalg.eigvalsh(peak.precision).min() > _SHARP**-2:
            return peak
        names, typical = np.array(self.space.names)[self.sought], self.space.typical[self.sought]
        is_sd = np.isin(names, model.sds)
        is_correlation = np.isin(names, model.correlations)

        def with_barrier(weight: float, points: Array) -> Array:
            x = points - typical
            of_sds = np.logaddexp(0.0, -x[:, is_sd]).sum(axis=1)  # It fades above the typical sd.
            of_correlations = np.logaddexp(x, -x)[:, is_correlation].sum(axis=1)
            return np.asarray(function(points) - weight * (of_sds + of_correlations))

        point = np.where(is_correlation, 0.0, np.where(is_sd, np.maximum(peak.point, typical), peak.point))
        for weight in _BARRIERS:
            point = maximise(partial(with_barrier, weight), point, weight / 100).point
        return max(peak, maximise(function, point, self.tolerance), key=lambda found: found.log_density)

    def on_boundaries(self, best: Mode) -> tuple[Array, list[str], list[str]]:
        """The point, moved to each edge that does as well; and the scales that are then 0, and those that are ∞."""
        model = self.space.model
        point = best.point
        at_zero: list[str] = []
        at_infinity: list[str] = []
        for name, k in self.space.place.items():
            if not self.sought[k] or name in model.signed or (name == NOISE_SD and model.multilevel):
                continue
            low, high = self.space.box(_EDGE)[k]
            # Toward 0 the evidence levels off, so a search can stop anywhere on the way. Toward ∞ it never does.
            is_infinite = point[k] > high - 1
            edge = np.where(np.arange(len(point)) == k, high if is_infinite else low, point)
            log_evidence, _ = self.evidence_near(point)
            here, there = evaluate(log_evidence, np.array([point, edge])[:, self.sought])
            if is_infinite or there >= here - _TIE:
                point = edge
                (at_infinity if is_infinite else at_zero).append(name)
        return point, at_zero, at_infinity


def maximise_evidence(
    regression: Regression, own_density: OwnDensity | None = None, collapsed: Marginal | None = None
) -> tuple[Regression, list[str]]:
    """Fix each ``"evidence"`` scale at its best value. Also return a note for each that lies on a boundary."""
    model = regression.model
    gaussian = collapsed or Collapsed(regression, Space(regression, keep_noise=own_density is not None))
    space = gaussian.space
    sought = np.array([model.scales[name] == EVIDENCE for name in space.names])
    starts = [mode.point for mode in gaussian.modes if mode.log_mass >= gaussian.modes[0].log_mass - _HOPELESS]
    if own_density is None:
        search = _Search(space, gaussian.log_density, sought, gaussian.budget, _EXACT)
    else:
        budget = gaussian.budget._replace(effort=_FOR_APPROXIMATE)
        search = _Search(space, own_density(space), sought, budget, _APPROXIMATE)
        starts = [along_axes(search.log_density, space.box(SEARCH_MARGIN), starts[0])]

    best = max(map(search.peak, starts), key=lambda mode: mode.log_density)
    point, at_zero, at_infinity = search.on_boundaries(best)
    scales = space.scales(point[None])
    estimates = {name: float(scales[name][0]) for name, value in model.scales.items() if value == EVIDENCE}
    perfect = [
        name for name in estimates.keys() & model.correlations if abs(np.tanh(point[space.place[name]])) > _PERFECT
    ]

    boundaries = [_AT_INFINITY.get(name, f"{name} → ∞") for name in at_infinity]
    boundaries += _in_words(model, estimates, at_zero, perfect)
    notes = [
        f"The evidence is greatest on a boundary, {boundary}. Intervals from this fit are too narrow; give the "
        "scales a prior, such as the default, in place of 'evidence'."
        for boundary in boundaries
    ]
    return regression.with_estimates(estimates), notes


def _in_words(model: Model, estimates: dict[str, float], at_zero: list[str], perfect: list[str]) -> list[str]:
    """The boundaries, in the formula's terms. A covariance is singular for those if it is for the centred ones."""
    boundaries = [_AT_ZERO.get(name, f"{name} = 0") for name in at_zero if name not in model.centred]
    reported = model.reported_at(model.fixed | estimates)
    for grouping in model.groupings:
        for own in map(grouping.only, grouping.sets):
            sds = set(own.sd_names).intersection(at_zero)
            if (sds or own.pairs.keys() & perfect) and sds <= model.centred.keys():
                pair = list(own.pairs)
                singular = f"a singular covariance of the effects of {grouping.name!r}"
                boundaries.append(f"{pair[0]} = {reported[pair[0]]:+.0f}" if len(pair) == 1 else singular)
    return boundaries
