"""Integrating over the variables that are not Gaussian, and refusing where that would give a wrong answer."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from ..arrays import EPSILON, TINY, Array, blocks, spaced
from ..engine import sobol
from ..engine.defensive import Defensive
from ..engine.grid import SDS_PER_ERROR
from ..errors import ImproperPosteriorError, NoTwinError, listed
from ..posterior.distributions.empirical import Empirical
from . import peaks
from .block import gaussian_variables
from .collapsed import MOST_EXAMPLES, Collapsed, Given
from .peaks import Peak
from .target import Target, Variable

MOST_OTHERS = 40
"""With more coordinates that are not Gaussian, too few points would be effective."""
MOST_CELLS = 2**24
"""Numbers in a table of a value for every point, which is 128 MB."""
CONFIRMED = 1e-4
"""The most by which a log density may miss the Gaussian form."""

_SEED = 19820301
_FIRST_POINTS, _MOST_POINTS = 2**8, 2**16
_MOST_WORK, _MOST_GRADIENTS = 2**34, 2**20
"""In the last round: multiplications in its factorisations, and evaluations of the gradient."""
_MOST_PILOTS = 5
_LEAST_TAIL = 1e-4
_REACH = 20.0
"""Of a log or a logit from the mode: a factor of 5e8. Further out, many a log density is all rounding."""
_OUTSKIRTS = 15.0
_NEGLIGIBLE = 1e-3
"""The share of the mass, or of a variance, that may lie on the outskirts or at points that are not confirmed."""
_LEAST_TERMS = 30.0
"""A variance that rests on fewer effective points than this may not exist."""
_DISTANCES = 1.5 ** np.arange(60)
"""In sds, at which the tails are probed."""
_FEWEST_PROBES = 6
_LEVEL = 0.01
"""A log density that falls by less than this between two such probes is level."""
_STARTS = 8
"""For each mode found, and four times as many where evaluations are cheap."""
_CHAINS = 4
"""Starts among the user's draws, which gives the usual chains one each."""
_MOST_MODES = 8
_DEPTH = 15.0
"""A mode whose log mass is this far below the best one's is dropped."""
_JITTERS = np.repeat([1.0, 0.1, 0.01], 8)[:, None]
_BASES = 32
"""Of the user's draws, to test for Gaussian variables at."""


class Aim(NamedTuple):
    """Points are added until there are so many, and the stated error is below so many sds."""

    points: int
    error: float
    effort: float
    """The share of the limits on work and memory that may be used."""


FOR_READING = Aim(2**14, 0.01, 1.0)
"""Quantiles converge more slowly than means, and need the points."""
FOR_A_CHECK = Aim(2**12, 0.025, 0.5)
"""The standard error is a fifth of that, which adds little to the draws' own."""


class Integral:
    """The last round's points, less those of no weight."""

    def __init__(self, domain: "Domain", proposal: Defensive, count: int, rng: np.random.Generator) -> None:
        self.domain = domain
        self.proposal = proposal
        self.count = count
        points = proposal.points(sobol.uniforms(count, len(domain.centre) + 1))
        inside = np.flatnonzero(domain.holds(points))
        given = domain.collapsed.given(points[inside], rng)
        self.log_weight = np.full(count, -np.inf)
        self.log_weight[inside] = given.log_density - proposal.log_density(points[inside])
        if not np.isfinite(self.log_weight).any():
            raise NoTwinError(f"the density of {domain.names} has no width at its peak", "Give them smooth priors")
        self.sample = sobol.Sample(self.log_weight)
        self.points = points[self.sample.kept]
        self.given = Given(*(values[np.searchsorted(inside, self.sample.kept)] for values in given))

    @cached_property
    def doubtful(self) -> Array:
        """Points beside the regions that could not be evaluated. If these hold nothing, nor do those."""
        return np.asarray(~self.domain.holds(self.points, _OUTSKIRTS) | (self.given.misfit > CONFIRMED))

    @cached_property
    def least_error(self) -> float:
        """In sds: what no more points would remove."""
        return SDS_PER_ERROR * float(self.sample.mass @ np.where(self.doubtful, 1.0, self.given.misfit + EPSILON))

    @cached_property
    def error(self) -> float:
        """Of the worst coordinate's mean or sd. The rest count by their normal scores, which always have those."""
        if not self.sample.is_bounded or not self.domain.is_searched:
            return np.inf
        if not self.points.size:
            return self.least_error
        levels = Empirical(self.points.T, self.sample.mass).cdf(self.points).T
        errors = [self.sample.moment_error(ndtri(levels.clip(_LEAST_TAIL, 1 - _LEAST_TAIL)))]
        for part in blocks(self.given.mean.shape[1], 4 * len(self.points)):
            means, variances = self.given.mean[:, part].T, self.given.variance[:, part].T
            exist = have_moments(self.sample.mass, means, variances, self.doubtful)
            errors.append(self.sample.moment_error(means[exist], variances[exist]))
        return max(errors) + self.least_error

    @property
    def is_approximate(self) -> bool:
        return bool(np.isinf(self.error))


def have_moments(mass: Array, means: Array, variances: Array, doubtful: Array) -> Array:
    """A variance that does not exist shows as a sum that a few far points dominate."""
    terms = mass * ((means - (means @ mass)[:, None]) ** 2 + variances) + TINY
    shares = terms / terms.sum(axis=1, keepdims=True)
    effective = 1 / np.vecdot(shares, shares)
    is_spread_out = (effective >= min(_LEAST_TERMS, len(mass) / 2)) & (shares @ doubtful < _NEGLIGIBLE)
    return np.asarray(is_spread_out | (np.ptp(means, axis=1) + np.ptp(variances, axis=1) == 0))


class Domain:
    """Where the collapsed density lies: its modes, and how far from them it can be evaluated."""

    def __init__(self, collapsed: Collapsed, bases: Array, rng: np.random.Generator) -> None:
        """``bases`` are points of the rest, at which the model's density is not 0."""
        self.collapsed = collapsed
        self.names = listed(variable.name for variable in collapsed.others)
        self._owners = [variable for variable in collapsed.others for _ in variable.places]
        self._is_log = np.array([variable.is_log for variable in self._owners], dtype=bool)
        self.is_searched = True

        collapsed.settle(bases)
        values = collapsed.log_density(bases)
        if not np.isfinite(values).any():
            raise _undetermined(collapsed.gaussian)
        self.centre = bases[values.argmax()]
        self.peaks = [Peak(self.centre, 0.0, np.zeros((0, 0)))]
        if len(self.centre):
            main = self._summit(self._summit(self.centre, rng).point, rng)
            self._require_falling_tails(main, rng)
            if not main.is_resolved:
                raise _undetermined(collapsed.others)
            self._search(main, bases, rng)

    def holds(self, points: Array, reach: float = _REACH) -> Array:
        return np.asarray((np.abs(points - self.centre)[:, self._is_log] <= reach).all(axis=1))

    def log_density(self, points: Array) -> Array:
        values = np.full(len(points), -np.inf)
        if (inside := self.holds(points)).any():
            values[inside] = self.collapsed.log_density(points[inside])
        return values

    def _summit(self, point: Array, rng: np.random.Generator) -> Peak:
        peak = peaks.summit(self.log_density, point)
        self.centre = peak.point
        nearby = 3 * rng.standard_normal((MOST_EXAMPLES, len(point))) @ peak.frame.T
        self.collapsed.settle(np.vstack([peak.point, peak.point + nearby]))
        return peak

    def _require_falling_tails(self, main: Peak, rng: np.random.Generator) -> None:
        """Along each axis, for as far as the density can be evaluated."""
        widths = np.linalg.norm(main.frame, axis=1)
        for axis, width in enumerate(np.where(self._is_log, np.minimum(widths, 1.0), widths)):
            for sign, way in ((1, "rises"), (-1, "falls")):
                line = main.point + sign * width * np.outer(_DISTANCES, np.arange(len(widths)) == axis)
                if _stays_level(self.collapsed.given(line[self.holds(line)], rng)):
                    raise ImproperPosteriorError(
                        f"The posterior seems improper: its density does not die away as {self._owners[axis].name!r} "
                        f"{way}. Give that a proper prior, on the scale of the data."
                    )

    def _search(self, main: Peak, bases: Array, rng: np.random.Generator) -> None:
        """From starts in opposite pairs about the model's own, until there have been enough for the modes found."""
        start = self.collapsed.target.start[self.collapsed.rest]
        spread = np.maximum(np.abs(main.point - start), np.maximum(4 * np.linalg.norm(main.frame, axis=1), 1.0))
        spread[self._is_log] = np.minimum(spread[self._is_log], 2.0)
        start = np.where(self._is_log, main.point, start)
        each = _STARTS * (4 if len(self.collapsed.target.start) < 20 else 1)

        found, tried = [main], 0
        starts = bases[-_BASES:][spaced(min(len(bases), _BASES), _CHAINS)]
        while tried < max(each, 2 * _STARTS * (len(found) - 1)) and len(found) <= _MOST_MODES:
            offsets = spread * rng.standard_normal((each // 2, len(start))) * rng.choice([0.5, 1, 3], (each // 2, 1))
            starts = np.vstack([starts, start + offsets, start - offsets])
            ends = peaks.climb(self.log_density, starts, main.frame)
            highest = max(peak.log_density for peak in [*found, *ends])
            notable = [end for end in ends if end.log_density > highest - 2 * _DEPTH]
            found = peaks.distinct(self.log_density, found, notable)
            starts, tried = starts[:0], tried + each
        self.is_searched = len(found) <= _MOST_MODES and all(peak.is_resolved for peak in found)
        found = [peak for peak in found if peak.is_resolved] or [main]
        self.peaks = [peak for peak in found[:_MOST_MODES] if peak.log_mass > found[0].log_mass - _DEPTH]

    def proposal(self) -> Defensive:
        modes = [sobol.Proposal.of(peak.point, peak.frame @ peak.frame.T) for peak in self.peaks]
        return Defensive(modes, softmax([peak.log_mass for peak in self.peaks]))


def _undetermined(variables: list[Variable]) -> ImproperPosteriorError:
    return ImproperPosteriorError(
        "The posterior is improper, or so nearly that rounding hides it: the data and priors leave a combination of "
        f"{listed(variable.name for variable in variables)} all but free. Give them proper priors, centre the "
        "columns, and remove collinear ones."
    )


def _stays_level(line: Given) -> bool:
    """Whether the density, at ``_DISTANCES``, was still level where it could last be evaluated."""
    valid = int(np.cumprod(np.isfinite(line.log_density) & (line.misfit < _LEVEL / 10)).sum())
    if valid < _FEWEST_PROBES:
        return False
    fall = line.log_density[valid - 2] - line.log_density[valid - 1]
    if valid == len(_DISTANCES):  # Then it must fall faster than 1/distance.
        return bool(fall < _LEVEL + np.log(_DISTANCES[1]))
    # Rounding sets in by degrees, and overflow far away. A density that ends abruptly and nearby has met a wall.
    ends_abruptly = valid < len(line.misfit) and line.misfit[valid - 1] < CONFIRMED**2
    return bool(fall < _LEVEL) and not (ends_abruptly and valid < 2 * _FEWEST_PROBES)


def integrate(target: Target, draws: Array | None, aim: Aim) -> Integral:
    """``draws`` only show where to look, so wrong ones do no harm."""
    rng = np.random.default_rng(_SEED)
    bases = _bases(target, draws, rng)
    gaussian = gaussian_variables(target, bases, rng)
    while True:
        others = [variable for variable in target.variables if variable.name not in {v.name for v in gaussian}]
        if (count := sum(len(variable.places) for variable in others)) > MOST_OTHERS:
            largest_first = sorted(others, key=lambda variable: -len(variable.places))
            raise NoTwinError(
                f"{count:,} numbers, in {listed(v.name for v in largest_first)}, are not Gaussian given the rest",
                f"At most {MOST_OTHERS} can be integrated. Sample it, and use check_draws, which needs no twin",
            )
        collapsed = Collapsed(target, gaussian, bases[0], rng)
        integral = _refined(Domain(collapsed, bases[:, collapsed.rest], rng), aim, rng)

        # A feature too thin for the first probes shows at the draws that miss the Gaussian form.
        misses = integral.sample.mass * (integral.given.misfit > CONFIRMED)
        worst = np.argsort(-misses)[: min(_BASES, np.count_nonzero(misses > _NEGLIGIBLE / len(misses)))]
        bases = np.vstack([bases, integral.given.draw[worst]])
        confirmed = gaussian_variables(target, bases, rng) if len(worst) else gaussian
        if len(confirmed) >= len(gaussian):
            _require_nothing_beyond(integral)
            return integral
        gaussian = confirmed
        bases = bases[np.isfinite(target.log_density(bases))]


def _bases(target: Target, draws: Array | None, rng: np.random.Generator) -> Array:
    """Ordinary points at which the density is not 0."""
    points = target.start + _JITTERS * rng.uniform(-1, 1, (len(_JITTERS), len(target.start)))
    points = points[np.isfinite(target.log_density(points))][:MOST_EXAMPLES]
    if draws is not None:
        own = draws[spaced(len(draws), _BASES)]
        points = np.vstack([points, own[np.isfinite(target.log_density(own))]])
    if not len(points):
        raise NoTwinError(
            "its density is 0 or undefined all around its initial point",
            "Pass draws, or give its variables an initval where it is not; model.debug() shows the cause",
        )
    return np.asarray(points)


def _refined(domain: Domain, aim: Aim, rng: np.random.Generator) -> Integral:
    """Each round adapts the proposal of the next, which has four times the points once the proposal is good."""
    collapsed, proposal = domain.collapsed, domain.proposal()
    if not len(domain.centre):
        return Integral(domain, proposal, sobol.REPLICATES, rng)
    affordable = aim.effort * min(
        _MOST_POINTS,
        MOST_CELLS / len(collapsed.target.start),
        _MOST_WORK / (collapsed.arrow.work + 1),
        _MOST_GRADIENTS / collapsed.gradients_each,
    )
    most = max(2 ** int(np.log2(affordable)), 2 * _FIRST_POINTS)
    count = min(_FIRST_POINTS * 2 ** min(len(domain.centre) // 3, 4), most // 2)
    rounds: list[Integral] = []
    while sum(not earlier.sample.is_bounded for earlier in rounds) <= _MOST_PILOTS:
        rounds.append(integral := Integral(domain, proposal, count, rng))
        if integral.sample.is_bounded:
            if count == most or (count >= aim.points and integral.error <= aim.error):
                return integral
            count = min(4 * count, most)
        proposal = proposal.moved_toward(integral.points, integral.sample.mass)
    # Tails like a Cauchy's spoil the adaptation, so an earlier round may be the best approximation.
    best = max(rounds, key=lambda integral: sobol.efficiency(integral.log_weight) * integral.count)
    best.error = np.inf
    return best


def _require_nothing_beyond(integral: Integral) -> None:
    domain, mass = integral.domain, integral.sample.mass
    if mass @ integral.doubtful < _NEGLIGIBLE:
        return
    if np.median(integral.given.misfit) > CONFIRMED:
        raise _undetermined(domain.collapsed.gaussian)
    raise ImproperPosteriorError(
        f"The posterior is improper, or spans too many orders of magnitude: {mass @ integral.doubtful:.1%} of what was "
        f"found lies where {domain.names} are too extreme to compute with. Give them priors on the scale of the data."
    )
