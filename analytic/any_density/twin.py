"""What users read of the integral: marginals, their accuracy, and independent draws."""

from collections.abc import Callable, Iterator
from functools import cached_property, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..arrays import EPSILON, TINY, Array, blocks, one_thread, weighted_mean
from ..engine import sobol
from ..errors import listed
from ..posterior.accuracy import Accuracy
from ..posterior.distributions.batch import Batch
from ..posterior.distributions.empirical import Empirical
from ..posterior.distributions.frozen import Distribution, Pieces, describe
from ..posterior.distributions.mixture import Mixture, standard_cdf
from .integral import FOR_A_CHECK, FOR_READING, MOST_CELLS, have_moments, integrate
from .target import Target

_DERIVED_DRAWS = 2**16
"""Behind a quantity that is a function of the Gaussian variables, if memory allows."""
_SMALL = 100
"""A deterministic with more numbers than this, and than the model has parameters, is taken to be row by row."""
_CONSTANT = 1e3 * EPSILON
"""A quantity that varies by less than this share of itself is a constant, such as a correlation matrix's diagonal."""
_UNMOVED = 0.05
_MOST_MOVES = 10
"""Draws are moved off the rule's points until only that share is left, or so many times."""
_QUANTILE_SE = 2.67
"""Of a Gaussian's 95% limits from one draw, in sds."""
_P = ParamSpec("_P")
_T = TypeVar("_T")


def _quietly(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Far points overflow, which means a density of 0; and the matrices are too small to share among threads."""

    @wraps(function)
    def quiet(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        with np.errstate(all="ignore"), one_thread():
            return function(*arguments, **keywords)

    return quiet


class Marginals(Distribution):
    """Of quantities that are Gaussian at each point of a sample, or known there. A row of ``means`` is a quantity."""

    def __init__(self, sample: sobol.Sample, means: Array, variances: Array | None, doubtful: Array) -> None:
        self._sample = sample
        self._means = means
        self._variances = variances
        self._doubtful = doubtful
        self.shape = (len(means),)

    def take(self, rows: Any) -> "Marginals":
        """One row, as an integer, gives a scalar."""
        index = np.atleast_1d(rows)
        variances = None if self._variances is None else self._variances[index]
        taken = Marginals(self._sample, self._means[index], variances, self._doubtful)
        taken.shape = np.shape(rows)
        return taken

    def _runs(self) -> Iterator[tuple[slice, Array, Array]]:
        for rows in blocks(len(self._means), 4 * len(self._sample.mass)):
            means = self._means[rows]
            yield rows, means, np.zeros(means.shape) if self._variances is None else self._variances[rows]

    @cached_property
    def _batches(self) -> list[tuple[Array, Batch]]:
        mass = self._sample.mass
        return [
            (
                np.arange(rows.start, rows.stop),
                Empirical(means, mass) if self._variances is None else Mixture(mass, means, np.sqrt(variances)),
            )
            for rows, means, variances in self._runs()
        ]

    def pieces(self) -> Pieces:
        yield from self._batches

    @cached_property
    @_quietly
    def _moments(self) -> Array:
        mass = self._sample.mass
        moments = np.empty((2, len(self._means)))
        for rows, means, variances in self._runs():
            mean = weighted_mean(mass, means.T)
            variance = ((means - mean[:, None]) ** 2 + variances) @ mass
            exist = have_moments(mass, means, variances, self._doubtful) | (variance <= (_CONSTANT * mean) ** 2)
            moments[:, rows] = np.where(exist, [mean, variance], np.nan)
        return moments

    def mean(self) -> Any:
        return self._moments[0].reshape(self.shape).copy()[()]

    def var(self) -> Any:
        return self._moments[1].reshape(self.shape).copy()[()]

    def _draws(self, count: int, rng: np.random.Generator) -> Array:
        point = rng.choice(len(self._sample.mass), count, p=self._sample.mass)
        means = self._means[:, point].T
        return means if self._variances is None else rng.normal(means, np.sqrt(self._variances[:, point].T))

    @_quietly
    def errors(self) -> tuple[float, float]:
        """Of the worst mean or sd, and of the worst quantile, in sds."""
        mean, variance = self._moments
        varies = ~(variance <= (_CONSTANT * mean) ** 2) & np.isfinite(self._means).all(axis=1)
        of_moments, of_quantiles = [0.0], [0.0]
        for rows, means, variances in self._runs():
            exist = varies[rows] & np.isfinite(variance[rows])
            of_moments.append(self._sample.moment_error(means[exist], variances[exist]))
            if self._variances is not None:
                of_quantiles.append(self._mixture_error(means, np.sqrt(variances)))
            elif varies[rows].any():
                of_quantiles.append(self._sample.quantile_error(means[varies[rows]], exist[varies[rows]]))
        return max(of_moments), max(of_quantiles)

    def _mixture_error(self, means: Array, sds: Array) -> float:
        """The error of the cdf at each quantile, over the density there."""
        mixture = Mixture(self._sample.mass, means, sds)
        quantiles = mixture.ppf(np.tile(sobol.LEVELS[:, None], len(means)))
        margins = [self._sample.margin(standard_cdf((x[:, None] - means) / sds, np.inf)) for x in quantiles]
        units = np.ptp(quantiles, axis=0) / sobol.SDS_BETWEEN_LEVELS
        return float((np.array(margins) / np.exp(mixture.logpdf(quantiles)) / np.maximum(units, TINY)).max())


class Precision(NamedTuple):
    """How many independent draws would know the posterior as well as a reference does."""

    effective_draws: float
    effective_tail_draws: float


class DensityTwin:
    @_quietly
    def __init__(self, target: Target, draws: Array | None = None, *, for_a_check: bool = False) -> None:
        self.target = target
        self.integral = integral = integrate(target, draws, FOR_A_CHECK if for_a_check else FOR_READING)
        self._collapsed = collapsed = integral.domain.collapsed
        self.log_evidence = integral.sample.log_total
        """The log of the density's integral. It means little where a prior is improper."""
        self.gaussian = Marginals(integral.sample, integral.given.mean.T, integral.given.variance.T, integral.doubtful)
        self.others = Marginals(integral.sample, integral.points.T, None, integral.doubtful)
        """These two are of the unconstrained coordinates, at ``places``."""
        self.places = collapsed.block, collapsed.rest
        self._exact = {variable.name: variable.places for variable in collapsed.gaussian if variable.is_reported}

    @property
    def method(self) -> str:
        block, rest = map(len, self.places)
        by_points = f"{rest} by {self.integral.count:,} Sobol points"
        return f"{block:,} of {block + rest:,} parameters integrated exactly" + (f", and {by_points}" if rest else "")

    @cached_property
    def precision(self) -> Precision:
        error = max(self.integral.error, TINY**0.25)
        of_quantiles = max(self.others.errors()[1], _QUANTILE_SE * error)
        return Precision(
            (sobol.STANDARD_ERRORS / error) ** 2, (sobol.STANDARD_ERRORS * _QUANTILE_SE / of_quantiles) ** 2
        )

    @cached_property
    def _names(self) -> list[str]:
        largest = max(_SMALL, len(self.target.start))
        free = {variable.name for variable in self.target.variables}
        return [
            name for name, labels in self.target.labels.items() if labels and (name in free or len(labels) <= largest)
        ]

    @cached_property
    @_quietly
    def _derived(self) -> dict[str, Marginals]:
        """Every quantity but the Gaussian variables themselves, from its values at weighted draws."""
        names = [name for name in self._names if name not in self._exact]
        gaussian = {variable.name for variable in self._collapsed.gaussian}
        varying = [name for name in names if self.target.sources[name] & gaussian]
        found = self._from_many_draws(varying) if varying else {}
        if known := [name for name in names if name not in varying]:
            integral = self.integral
            for name, values in zip(known, self.target.quantities(known, integral.given.draw), strict=True):
                found[name] = Marginals(integral.sample, _rows(values), None, integral.doubtful)
        return found

    def _from_many_draws(self, names: list[str]) -> dict[str, Marginals]:
        """Each point gets a run of Sobol draws of the Gaussian variables, which covers them evenly."""
        integral, size = self.integral, len(self.places[0])
        widest = max(len(self.target.start), sum(len(self.target.labels[name]) for name in names))
        each = max(2 ** int(np.log2(min(_DERIVED_DRAWS, MOST_CELLS / widest))) // integral.count, 1)
        z = ndtri(sobol.uniforms(integral.count * each, size)).reshape(sobol.REPLICATES, -1, each, size)
        z = z[:, np.random.default_rng(0).permutation(z.shape[1])]  # Two Sobol sequences in step are dependent.

        kept = integral.sample.kept
        sample = sobol.Sample(
            np.repeat(np.log(integral.sample.mass), each), np.repeat(integral.sample.replicate, each), intended=1
        )
        points = self._collapsed.draws(integral.points, z.reshape(-1, each, size)[kept])[sample.kept]
        doubtful = np.repeat(integral.doubtful, each)[sample.kept]
        quantities = zip(names, self.target.quantities(names, points), strict=True)
        return {name: Marginals(sample, _rows(values), None, doubtful) for name, values in quantities}

    def _variable(self, name: str) -> Marginals:
        if name in self._exact:
            return self.gaussian.take(np.flatnonzero(np.isin(self.places[0], self._exact[name])))
        return self._derived[name]

    def marginal(self, name: str) -> Distribution:
        """Of one row of ``summary``, such as ``"theta[0]"``, or of a whole variable, flattened."""
        for variable in self._names:
            if name in (labels := self.target.labels[variable]):
                return self._variable(variable).take(labels.index(name))
        if name in self._names:
            return self._variable(name)
        if name in self.target.labels:
            raise ValueError(f"{name!r} is too large for the twin to keep. Read it from sample().")
        raise ValueError(f"The model has no quantity {name!r}. It has {listed(self._names)}.")

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each number in the model's variables and deterministics, with equal-tailed intervals."""
        tables = [describe(self._variable(name), prob).set_axis(self.target.labels[name]) for name in self._names]
        return pd.concat(tables)

    @cached_property
    def accuracy(self) -> Accuracy:
        """Of every row of ``summary``."""
        integral = self.integral
        if integral.is_approximate:
            return Accuracy(self.method, np.inf, np.inf, np.inf)
        has_points = bool(len(self.places[1]))
        errors = [self._variable(name).errors() for name in self._names if has_points or name not in self._exact]
        of_moments, of_quantiles = np.max([(0.0, 0.0), *errors], axis=0) + integral.least_error
        of_evidence = integral.sample.log_total_error * has_points + integral.least_error
        return Accuracy(self.method, float(of_moments), float(of_quantiles), of_evidence)

    @_quietly
    def points(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws. Each takes a point of the rule by its mass, and then offers to swap it for fresh ones.

        A swap is accepted by Metropolis' rule, so it keeps the posterior, and can only lessen the rule's own error.
        """
        integral = self.integral
        proposal, sample = integral.proposal, integral.sample
        chosen = rng.choice(len(sample.mass), count, p=sample.mass)
        rest, log_weight = integral.points[chosen], integral.log_weight[sample.kept[chosen]]
        unmoved = np.full(count, bool(rest.size))
        for _ in range(_MOST_MOVES):
            if unmoved.mean() <= _UNMOVED:
                break
            fresh = proposal.points(rng.uniform(TINY, size=(count, rest.shape[1] + 1)))
            fresh_weight = integral.domain.log_density(fresh) - proposal.log_density(fresh)
            accepted = fresh_weight - log_weight > -rng.standard_exponential(count)
            rest[accepted], log_weight[accepted] = fresh[accepted], fresh_weight[accepted]
            unmoved &= ~accepted
        return self._collapsed.draws(rest, rng.standard_normal((count, 1, len(self.places[0]))))


def _rows(values: Array) -> Array:
    return np.ascontiguousarray(values.reshape(len(values), -1).T, dtype=float)
