"""A model once every default, name and unit has been settled against the data.

    y = intercept + X·w + noise,   w = mean + unit·u,   u_j = t × x_j

The columns fall into blocks. Within one, the x_j have the standard density of the block's prior, and t is the
block's scale, times the noise sd if it is relative. Columns in no block are flat, and so is the intercept unless it
has a prior of its own. A smooth is a further block, and group effects are added to the line (see priors/groups.py).

A prior that is not Gaussian gives a category's baseline a weight too (see columns.py), so u is longer than w. Then w
is followed by the baselines' weights, which add nothing to the line: its own weights are differences from them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .arguments import AUTO, Details, Grouping
from .arguments import INTERCEPT as INTERCEPT
from .arrays import EPSILON, Array, Scales
from .errors import listed
from .group_basis import CENTRED, Basis
from .likelihoods.base import Family, Likelihood
from .likelihoods.normal import Normal
from .likelihoods.outcome import Outcome
from .likelihoods.structured import NOISE_COR
from .likelihoods.structured import NOISE_SD as NOISE_SD
from .priors.base import PRIORS, WeightPrior
from .priors.groups import LKJ, Shared
from .priors.scales import FlooredJeffreys, ScalePrior, Uniform

WEIGHTS = "weights"
BASELINES = "baseline_weights"
PRIOR_SCALE = "prior_scale"

Scale = float | ScalePrior | LKJ | str
"""Fixed, integrated over, or still to be set by ``"evidence"``."""
_ROUNDINGS = 256
"""That a weight may gather on its way from u and back."""


@dataclass(frozen=True, eq=False)
class Unit:
    """The linear map from u to w − mean: a factor for each column, or a matrix. Arrays hold their vectors in rows."""

    forward: Array
    inverse: Array
    log_factors: Array
    """Of the factor that takes each entry of u to its own column's weight. They add up to the log determinant, but for
    a constant where a category's levels are not compared with a baseline."""

    @classmethod
    def of(cls, forward: Array, factors: Array | None = None) -> "Unit":
        """A matrix's ``factors`` are by default its diagonal."""
        if forward.ndim == 1:
            return cls(forward, 1 / forward, np.log(forward))
        if factors is None:
            factors = forward.diagonal()
        # The columns' sizes can differ by many orders, so they are taken out before inverting.
        return cls(forward, np.linalg.inv(forward / factors) / factors[:, None], np.log(factors))

    @property
    def diagonal(self) -> bool:
        return self.forward.ndim == 1

    def _times(self, rows: Array, matrix: Array) -> Array:
        return np.asarray(rows * matrix if self.diagonal else rows @ matrix)

    def weights(self, u: Array) -> Array:
        return self._times(u, self.forward.T)

    def units(self, weights: Array) -> Array:
        return self._times(weights, self.inverse.T)

    def with_exact_zeros(self, u: Array) -> Array:
        """A 0 comes back from a matrix's weights rounded."""
        if self.diagonal:
            return u
        size = (np.abs(u) @ np.abs(self.forward).T @ np.abs(self.inverse).T).max(axis=-1, keepdims=True)
        return np.where(np.abs(u) <= _ROUNDINGS * EPSILON * size, 0.0, u)

    def per_unit(self, rows: Array) -> Array:
        """Restate linear functions of w as functions of u."""
        return self._times(rows, self.forward)

    def per_weight(self, rows: Array) -> Array:
        """Restate linear functions of u as functions of w."""
        return self._times(rows, self.inverse)


@dataclass(frozen=True, eq=False)
class Block:
    """Weights that share a prior and a scale."""

    name: str
    columns: Array
    """A mask over the features."""
    prior: WeightPrior
    scale_name: str
    relative: bool
    standardised: bool
    names: tuple[str, ...] = ()
    """Of the columns that the estimator's prior lies on: one for each of ``columns``, and then any baselines."""

    def absolute_scale(self, scales: Mapping[str, Any]) -> Any:
        """t, from the scales that users see."""
        if self.relative:
            return scales[self.scale_name] * scales[NOISE_SD]
        return scales[self.scale_name]

    def prior_at(self, scales: Scales) -> WeightPrior:
        """The prior of x, which has a row for each draw of the scales."""
        return self.prior.given((self.absolute_scale(scales) / scales[NOISE_SD])[:, None])


class InterceptPrior(NamedTuple):
    """Normal(mean, sd²), for the line at X = 0."""

    mean: float
    sd: float

    def __str__(self) -> str:
        return f"Gaussian(mean = {self.mean:.6g}, scale = {self.sd:.6g})"


class Choice(NamedTuple):
    """What ``prior="auto"`` came to. Its ``str`` says which prior, and why."""

    rows: int
    needed: int
    """How many rows the weak prior needs for these columns."""

    @property
    def weak(self) -> bool:
        return self.rows >= self.needed

    def __str__(self) -> str:
        if self.weak:
            return f"a weak prior, since {self.rows:,} rows can estimate each coefficient ({self.needed:,} are needed)"
        return (
            f"a learned ridge, since {self.rows:,} rows cannot estimate each coefficient ({self.needed:,} are needed)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Its ``str`` states the priors in words."""

    features: tuple[str, ...]
    intercept: bool
    blocks: tuple[Block, ...]
    """The first is that of the estimator's ``prior``. Under a flat prior it has no columns."""
    mean: Array
    unit: Unit
    """These two cover the columns of all the blocks, in the features' order, and then the baselines."""
    likelihood: Family
    scales: Mapping[str, Scale]
    estimated: tuple[str, ...] = ()
    """The scales that were set from the data and then held fixed."""
    groupings: tuple[Grouping, ...] = ()
    typical_ratios: Mapping[str, float] = field(default_factory=dict)
    """For the sd of each group term and smooth: its ratio to the noise sd, if the two add as much to a row."""
    per_noise: tuple[str, ...] = ()
    """Those sds whose prior is on their ratio to the noise sd."""
    bases: tuple[Basis, ...] = ()
    """The sets of group terms that are centred. Their entries in ``scales`` are those of the centred terms."""
    shared: tuple[Shared, ...] = ()
    """The runs of sds that have one prior between them."""
    choice: Choice | None = None
    """``None`` where the user named the prior, or no column has one."""
    intercept_prior: InterceptPrior | None = None
    """``None`` where the intercept is flat, or absent."""
    details: Details = field(default_factory=Details)
    added_trials: float = 0.0
    """A part of the weak prior of a binomial outcome: so many further successes, and failures, for each trial."""

    @property
    def outcome(self) -> Outcome | None:
        return self.likelihood if isinstance(self.likelihood, Outcome) else None

    @property
    def additive(self) -> Likelihood:
        """The likelihood, where that is no outcome."""
        assert isinstance(self.likelihood, Likelihood)
        return self.likelihood

    @property
    def has_noise_sd(self) -> bool:
        """If not, that scale is a fixed unit for the priors, which users do not see."""
        return self.outcome is None or self.outcome.has_noise_sd

    @property
    def signed(self) -> list[str]:
        """The scales that lie between −1 and 1."""
        return [*self.correlations, *[NOISE_COR] * self.details.serial]

    @property
    def flat_intercept(self) -> bool:
        return self.intercept and self.intercept_prior is None

    @property
    def has_evidence(self) -> bool:
        """Whether any coefficient or effect has a proper prior, whose normalising constant is known."""
        is_proper = self.multilevel or not self.flat or (self.intercept_prior is not None and not self.noiseless)
        return is_proper and not self.added_trials

    @property
    def multilevel(self) -> bool:
        """Whether it has group effects or smooths."""
        return bool(self.typical_ratios)

    @property
    def correlations(self) -> list[str]:
        return [name for grouping in self.groupings for name in grouping.pairs]

    @property
    def sds(self) -> list[str]:
        """Of the weights, the smooths and the group terms."""
        return [PRIOR_SCALE, *self.typical_ratios]

    @property
    def shapes(self) -> list[str]:
        """The likelihood's own parameters, beside the noise sd."""
        return [name for name in self.scales if name in self.likelihood.shape_names]

    def is_relative(self, sd: str) -> bool:
        """Whether its value or its prior is stated for its ratio to the noise sd."""
        return self.block.relative if sd == PRIOR_SCALE else sd in self.per_noise

    def has_units(self, scale: str) -> bool:
        """Whether users see it in the units of y."""
        return not self.block.relative if scale == PRIOR_SCALE else scale == NOISE_SD or scale in self.typical_ratios

    @cached_property
    def term_matrices(self) -> tuple[Array, ...]:
        """For each grouping, the matrix that makes the formula's effects from those that the algebra works with."""
        matrices = {grouping.name: np.eye(len(grouping.terms)) for grouping in self.groupings}
        terms = {grouping.name: grouping.terms for grouping in self.groupings}
        for basis in self.bases:
            name = basis.grouping.name
            own = [terms[name].index(term) for term in basis.grouping.terms]
            matrices[name][np.ix_(own, own)] = basis.matrix
        return tuple(matrices.values())

    @cached_property
    def centred(self) -> dict[str, str]:
        """For each scale that differs between the formula's terms and the centred ones, the name of the latter."""
        return {name: CENTRED + name for basis in self.bases for name in basis.names}

    def reported(self, scales: Scales) -> dict[str, Array]:
        """The scales as the formula has them, and the centred ones that those replace under their own names."""
        result = dict(scales)
        for basis in self.bases:
            if basis.names[0] in scales:
                result |= {self.centred[name]: scales[name] for name in basis.names} | basis.to_formula(scales)
        return result

    def reported_at(self, values: Mapping[str, float]) -> dict[str, float]:
        """One set of scales as the formula has them."""
        reported = self.reported({name: np.array([value]) for name, value in values.items()})
        return {name: float(reported[name][0]) for name in values}

    def log_hyperpriors(self, logs: Scales) -> dict[str, Array]:
        """The log density of each of these coordinates of the quantities that ``hyperpriors`` lie on."""
        priors = self.hyperpriors
        terms = {name: priors[name].log_density(x) for name, x in logs.items()}
        for run in self.shared:
            joint = run.log_density(priors[run.names[0]], np.column_stack([logs[name] for name in run.names]))
            terms |= dict.fromkeys(run.names, joint / len(run.names))
        return terms

    @property
    def effect_count(self) -> int:
        return sum(grouping.size for grouping in self.groupings)

    @property
    def sampled(self) -> list[str]:
        """The scales and correlations that have a prior."""
        return [name for name, value in self.scales.items() if isinstance(value, ScalePrior | LKJ)]

    @property
    def block(self) -> Block:
        return self.blocks[0]

    @property
    def baselines(self) -> tuple[str, ...]:
        """The levels that have a weight of their own, but no feature."""
        return self.block.names[int(self.block.columns.sum()) :]

    @cached_property
    def penalised(self) -> Array:
        """Which features have a proper prior."""
        return np.asarray(np.any([block.columns for block in self.blocks], axis=0))

    @property
    def flat(self) -> bool:
        return not self.penalised.any()

    @property
    def sparse(self) -> bool:
        return self.block.prior.is_sparse

    @property
    def selects(self) -> bool:
        """Whether each weight of the first block may be exactly 0."""
        return self.block.prior.has_spike

    @property
    def noise(self) -> Scale:
        return self.scales[NOISE_SD]

    @property
    def tail_power(self) -> float:
        """The noise has the moments below this order, at any shapes that the posterior allows."""
        least = {name: prior.least for name, prior in self.hyperpriors.items()}
        return self.likelihood.tail_power(self.fixed | least)

    @property
    def noiseless(self) -> bool:
        """Whether this is the zero-noise limit of an exact fit, in which the posterior is a single point."""
        return self.noise == 0.0

    @cached_property
    def hyperpriors(self) -> dict[str, ScalePrior]:
        """The scales that are integrated over, or sampled."""
        return {name: value for name, value in self.scales.items() if isinstance(value, ScalePrior)}

    @cached_property
    def bounded(self) -> dict[str, Uniform]:
        """Those whose priors have bounds on both sides."""
        return {name: value for name, value in self.scales.items() if isinstance(value, Uniform)}

    @cached_property
    def fixed(self) -> dict[str, float]:
        return {name: value for name, value in self.scales.items() if isinstance(value, float)}

    @property
    def names(self) -> list[str]:
        """The coefficients, intercept first. A feature named like a parameter becomes ``weights[name]``."""
        taken = {INTERCEPT, *self.scales}
        while clashes := {f"{WEIGHTS}[{name}]" for name in taken.intersection(self.features)} - taken:
            taken |= clashes
        weights = [f"{WEIGHTS}[{name}]" if name in taken else name for name in self.features]
        return [INTERCEPT, *weights] if self.intercept else weights

    def with_estimates(self, values: Mapping[str, float]) -> "Model":
        """Hold these scales fixed, at values that were set from the data."""
        return replace(self, scales={**self.scales, **values}, estimated=tuple(values))

    def with_normal_noise(self) -> "Model":
        """What the model is, given a weight for each row."""
        scales = {name: value for name, value in self.scales.items() if name not in self.shapes}
        return replace(self, likelihood=Normal(), scales=scales)

    def absolute_scales(self, scales: Scales) -> Array:
        """t for each draw of the scales and each penalised column."""
        result = np.empty((len(scales[NOISE_SD]), len(self.mean)))
        for block in self.blocks:
            result[:, self.places(block)] = block.absolute_scale(scales)[:, None]
        return result

    def places(self, block: Block) -> Array:
        """Which entries of u belong to the block."""
        return np.append(block.columns[self.penalised], np.full(len(self.baselines), block.name == WEIGHTS))

    def __str__(self) -> str:
        lines = {AUTO: str(self.choice)} if self.choice else {}
        lines |= {block.name: self._in_words(block) for block in self.blocks}
        if self.block.columns.any() and not self.penalised.all():
            lines["unpenalized"] = f"flat: {listed(np.array(self.features)[~self.penalised])}"
        for grouping in self.groupings:
            lines[grouping.name] = f"{len(grouping.levels):,} levels, each with Gaussian effects of mean 0"
        estimates = self.reported_at({name: self.fixed[name] for name in self.estimated})
        for name in (*list(self.scales)[2:], PRIOR_SCALE, *[NOISE_SD] * self.has_noise_sd):
            value = self.scales[name]
            if name in self.estimated:
                lines[name] = f"{estimates[name]:.6g}, set from the data and then held fixed"
            elif isinstance(value, FlooredJeffreys):
                lines[name] = f"Jeffreys(), which is 1 / {name}, fading out below {value.floor:.1g}"
            elif isinstance(value, ScalePrior | LKJ):
                lines[name] = f"{value!r}{self._per_noise_sd}" if name in self.per_noise else repr(value)
                if any(name in run.names for run in self.shared):
                    lines[name] += ", shared by the category's orthonormal contrasts"
                elif name in self.centred:
                    lines[name] += ", for the centred terms"
            elif name != PRIOR_SCALE:
                lines[name] = f"{value:.6g}, known"
        if self.added_trials:
            lines["added trials"] = f"{self.added_trials:.3g} successes and as many failures, for each trial"
        if self.outcome:
            lines["y"] = self.outcome.in_words
        elif not self.likelihood.is_gaussian:
            lines["noise"] = f"noise_sd × {self.likelihood.in_words}"
        lines[INTERCEPT] = str(self.intercept_prior or "flat") if self.intercept else "none"
        width = max(12, *map(len, lines))
        return "\n".join(f"{name:<{width}} {text}" for name, text in lines.items())

    def __repr__(self) -> str:
        return str(self)

    @property
    def _per_noise_sd(self) -> str:
        if self.has_noise_sd:
            return " × noise_sd"
        return "" if self.fixed[NOISE_SD] == 1 else f" × {self.fixed[NOISE_SD]:.6g}"

    def _in_words(self, block: Block) -> str:
        if not block.columns.any():
            return "flat"
        means = self.mean[self.places(block)][: block.columns.sum()]
        mean = f"{means[0]:.6g}" if np.ptp(means) == 0 else "one per column"
        if block is not self.block or block.scale_name in (*self.hyperpriors, *self.estimated):
            scale = block.scale_name
        elif isinstance(block.prior.scale, float):
            scale = f"{block.prior.scale:.6g}"
        else:
            scale = "one per column" if block.prior.scale is not None else "root of the given covariance"
        if block.relative:
            scale += self._per_noise_sd
        if block is self.block and self.choice and self.choice.weak:
            scale += " / the sd of each uncorrelated direction of the columns"
        elif block.standardised:
            scale += " / the column's " + ("sd" if self.intercept else "root mean square")
        family = PRIORS.kinds.get(block.prior.name, type(block.prior))
        return f"{family.__name__}(mean = {mean}, scale = {scale}{block.prior.details})"
