"""From the user's arguments and raw rows to the numbers that the plain PyMC model needs.

analytic/defaults.py works all of this out too, from the data's summary. The repetition is deliberate, down to the
constants: a check is worth only what its two sides do not share.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..analytic import Jeffreys, LogNormal
from ..analytic.interface import (
    EVIDENCE,
    LIKELIHOODS,
    PRIORS,
    Arguments,
    Array,
    Defaults,
    Details,
    FlooredJeffreys,
    Grouping,
    Rows,
    ScalePrior,
    Terms,
)
from . import columns, likelihoods, priors  # noqa: F401 (Importing the families registers them.)
from .centring import Centring, centre
from .families import OUTCOMES, OWN_DEFAULTS, SHAPES, Settled, Shapes, Sizes
from .likelihoods.structured import Structure

_DEFAULTS = Defaults(
    relative_when_learned=True,
    standardised_when_learned=True,
    signal_to_noise=1.0,
    scale_log_sd=2.0,
    noise_floor=1e-12,
    group_ratio=1.0,
    group_log_sd=2.0,
    lkj_shape=2.0,
    included_columns=1.0,
    large_weights=5.0,
    global_log_sd=1.0,
    student_df=4.0,
    df_shape=2.0,
    df_rate=0.1,
    weak_scale=10.0,
    rows_per_column=2.0,
    centred_slopes=True,
    geometric_mean_weight=True,
    added_trials=0.5,
    count_shape=3.0,
    count_shape_log_sd=2.0,
    level_log_sd=2.0,
    serial_sd=2.0,
)
_ROUNDING = 256 * np.finfo(float).eps
"""What a weight may gather on its way through a matrix and back, beside the size of the terms."""


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """The prior of the penalised weights: scale_j = scale × factor_j × (noise_sd, if relative)."""

    name: str
    family: Any
    mean: Array
    scale: float | ScalePrior
    factor: Array
    relative: bool
    covariance: Array | None = None
    """Stands between the factors, where the user gave one."""
    products: Array | None = None
    """Where the prior lies on other columns than the data's, it takes their weights to w and the baselines'."""
    baselines: tuple[str, ...] = ()
    """The levels that have a weight, but no feature. They come last in ``mean`` and ``factor``."""
    settled: Settled | None = None
    names: tuple[str, ...] = ()
    """Of the columns that it lies on."""

    def further_at(self, noise_sd: Any) -> dict[str, Any]:
        """Whatever else the family's PyMC form takes."""
        if self.settled is None:
            return {}
        return {
            **self.settled.constants,
            **{name: noise_sd * value for name, value in self.settled.per_noise_sd.items()},
        }

    @property
    def even_products(self) -> Array:
        """The same for weights divided by their factors. The raw sizes can differ by many orders, and these do not."""
        assert self.products is not None
        return np.asarray(self.products * self.factor / self.factor[:, None])

    def own_weights(self, weights: Array) -> Array:
        """Those that the prior lies on, from the penalised weights and the baselines'. A draw is a row."""
        if self.products is None:
            return weights
        even = self.even_products
        standard = np.linalg.solve(even, ((weights - self.mean) / self.factor).T).T
        if self.name != "gaussian":  # Its exact zeros come back rounded.
            size = np.abs(standard) @ np.abs(even).T @ np.abs(np.linalg.inv(even)).T
            standard[np.abs(standard) <= _ROUNDING * size.max(axis=1, keepdims=True)] = 0.0
        return np.asarray(self.mean + standard * self.factor)


class Spread(NamedTuple):
    """The sd of a group term or of a smooth: scale × (noise_sd, if relative)."""

    scale: float | ScalePrior
    relative: bool


class Smooth(NamedTuple):
    """Its weights are Normal(0, (sd × factor)²)."""

    columns: Array
    factor: float


@dataclass(frozen=True, eq=False)
class Statement:
    features: tuple[str, ...]
    intercept: bool
    penalised: Array
    """Which weights have the estimator's prior."""
    shrinkage: Shrinkage | None
    """``None`` where none do."""
    noise: float | ScalePrior
    likelihood_name: str
    likelihood: Any
    smooths: Mapping[str, Smooth]
    groupings: tuple[Grouping, ...]
    spreads: Mapping[str, Spread]
    correlations: Mapping[str, float]
    """Those that are fixed. The others have an LKJ prior."""
    lkj_shape: float
    centrings: Sequence[Centring]
    """Where a set of group terms has one, its ``spreads`` and ``correlations`` are those of the centred terms."""
    shapes: Shapes
    intercept_prior: Any
    """The user's ``Gaussian``, unless the intercept is flat."""
    details: Details
    added_trials: float
    """For each trial of a binomial outcome, the weak prior adds so many successes and so many failures."""

    @property
    def flat(self) -> Array:
        flat = ~self.penalised
        for smooth in self.smooths.values():
            flat[smooth.columns] = False
        return flat

    @property
    def recoded(self) -> list[str]:
        """The scales that differ between the formula's group terms and the centred ones."""
        return [name for centring in self.centrings for name in centring.grouping.recoded_names]

    @property
    def constants(self) -> dict[str, float]:
        """Every scale that is not a variable."""
        scales = {"noise_sd": self.noise, "prior_scale": 1.0 if self.shrinkage is None else self.shrinkage.scale}
        scales |= {name: spread.scale for name, spread in self.spreads.items()}
        return {name: scale for name, scale in scales.items() if isinstance(scale, float)} | dict(self.correlations)


def state(arguments: Arguments, rows: Rows, features: Sequence[str], estimates: Mapping[str, float]) -> Statement:
    """The arguments must be valid. ``estimates`` has the value of each scale that is set by ``"evidence"``."""
    defaults = arguments.defaults or _DEFAULTS
    terms = arguments.terms
    has_link = _name(arguments.likelihood) in OUTCOMES
    if has_link:  # Each trial counts as a row.
        rows = Rows(rows.X, rows.y, rows.weights)
    centrings = _centrings(arguments, rows) if defaults.centred_slopes else []
    spreads = _spreads(arguments, rows, estimates, centrings)
    features = list(features[: rows.X.shape[1] - terms.further_columns])
    rows = rows._replace(X=rows.X[:, : len(features)])
    smooths = {name: _smooth(columns, features, rows, arguments) for name, columns in terms.smooths.items()}

    penalised = _penalised(arguments.unpenalized, features)
    if _name(arguments.prior) == "flat":
        penalised[:] = False
    for smooth in smooths.values():
        penalised[smooth.columns] = False
    y_sd = float(_sd(_deviations(rows.y[:, None], rows, arguments))[0]) or 1.0
    shapes = SHAPES.get(_name(arguments.likelihood), Shapes)(arguments.likelihood, defaults)

    noise = arguments.noise
    if terms.details.noise_levels or terms.details.serial:
        shapes = _structure(arguments, rows, estimates)
    if has_link:  # The line has no units, and these are only those of the priors.
        noise = y_sd = 1.0
    elif terms.details.noise_levels:
        noise = _residual_sd(arguments, rows)
    elif noise is None:
        noise = FlooredJeffreys(defaults.noise_floor * y_sd / _mean_row(rows)) if penalised.any() else Jeffreys()
    elif isinstance(noise, str):
        noise = estimates["noise_sd"]
    elif not isinstance(noise, ScalePrior):
        noise = float(noise)

    shrinkage, added_trials = None, 0.0
    width = len(features) - sum(len(smooth.columns) for smooth in smooths.values())
    if penalised.any() and _is_weak(arguments, rows, width):
        shrinkage = _weak_prior(arguments, rows, features, penalised, y_sd)
        if _name(arguments.likelihood) == "binomial":
            added_trials = defaults.added_trials * (width + arguments.fit_intercept) / rows.each_count.sum()
    elif penalised.any():
        shrinkage = _shrinkage(arguments, rows, features, penalised, y_sd, estimates)
    pairs = [name for grouping in terms.groupings for name in grouping.pairs]
    return Statement(
        features=tuple(features),
        intercept=bool(arguments.fit_intercept),
        penalised=penalised,
        shrinkage=shrinkage,
        noise=noise,
        likelihood_name=_name(arguments.likelihood),
        likelihood=LIKELIHOODS.instance(arguments.likelihood),
        smooths=smooths,
        groupings=terms.groupings,
        spreads=spreads,
        correlations={name: estimates[name] for name in pairs if name in estimates},
        lkj_shape=defaults.lkj_shape,
        centrings=centrings,
        shapes=shapes,
        intercept_prior=arguments.intercept_prior,
        details=terms.details,
        added_trials=added_trials,
    )


def _structure(arguments: Arguments, rows: Rows, estimates: Mapping[str, float]) -> Structure:
    details, defaults = arguments.terms.details, arguments.defaults or _DEFAULTS
    prior = arguments.noise or LogNormal(_residual_sd(arguments, rows), defaults.level_log_sd)
    sds = {name: estimates.get(name, prior) for name in details.sd_names}
    is_learned = details.serial and arguments.noise != EVIDENCE
    return Structure(sds, estimates.get("noise_cor"), defaults.serial_sd if is_learned else None)


def _residual_sd(arguments: Arguments, rows: Rows) -> float:
    """Of least squares, for a row of precision 1; or of y itself, where the rows are too few for that."""
    X, y = _deviations(rows.X, rows, arguments), _deviations(rows.y[:, None], rows, arguments)[:, 0]
    if rows.each_count.sum() >= (arguments.defaults or _DEFAULTS).rows_per_column * (X.shape[1] + 1):
        X /= np.where(X.any(axis=0), _sd(X), 1.0)
        y -= X @ np.linalg.lstsq(X, y, columns.COLLINEAR)[0]
    return float(np.linalg.norm(y) / _mean_row(rows)) or 1.0


def with_meaning(X: Array, y: Any, sample_weight: Any, arguments: Arguments) -> Rows:
    """All the rows, with their sample weights as precisions, or as counts. The user's arrays must be valid."""
    y = np.asarray(y, dtype=float).ravel()
    if sample_weight is None:
        return Rows(X, y)
    weights = np.broadcast_to(np.asarray(sample_weight, dtype=float).ravel(), y.shape)
    if arguments.weight_kind == "precision":  # A row of no precision does not count.
        return Rows(X, y, None if weights.all() else 1.0 * (weights > 0), np.where(weights > 0, weights, 1.0))
    if arguments.weight_kind == "sampling":  # They add up to Kish's effective number of rows.
        return Rows(X, y, weights * weights.sum() / np.sum(weights**2))
    return Rows(X, y, weights)


def _is_weak(arguments: Arguments, rows: Rows, width: int) -> bool:
    """Whether "auto" finds enough rows for each column, and one to spare for the noise."""
    if _name(arguments.prior) != "auto" or not arguments.standardize:
        return False
    count = round(rows.each_count.sum())
    enough = count >= (arguments.defaults or _DEFAULTS).rows_per_column * width
    return bool(enough and count > width + arguments.fit_intercept)


def _weak_prior(arguments: Arguments, rows: Rows, features: list[str], penalised: Array, y_sd: float) -> Shrinkage:
    """Uncorrelated columns with an sd of 1 get independent weights, of several times the size of y."""
    _, combination, _, size = _columns(arguments, rows, features, penalised, arguments.terms)
    standardised = (np.eye(len(size)) if combination is None else combination) / size
    whitening = columns.whitening(_deviations(rows.X[:, penalised], rows, arguments) @ standardised)
    root = columns.covariance_root(standardised @ whitening)
    scale = (arguments.defaults or _DEFAULTS).weak_scale * y_sd
    family = PRIORS.instance("gaussian")
    factor = root.diagonal()
    return Shrinkage("gaussian", family, np.zeros(len(root)), scale, factor, False, products=root / factor)


def _columns(
    arguments: Arguments, rows: Rows, features: list[str], penalised: Array, terms: Terms
) -> tuple[list[str], Array | None, Array, Array]:
    """Those that the prior lies on: their names, their combination of the features, their sds, and their sizes.

    The size is the sd. A constant column has none, so its own value stands in, or else 1.
    """
    deviations = _deviations(rows.X, rows, arguments)
    value = rows.X[np.argmax(rows.each_count)].astype(float)
    names, combination, sd, used = features, None, _sd(deviations), penalised
    if terms.codings or any(terms.lower.values()):
        own = columns.with_levels(features, penalised, terms.codings)
        names = [column.name for column in own]
        used = np.array([penalised[features.index(column.feature)] for column in own])
        value = np.array([value @ column.parts for column in own])
        combination, sd = columns.without_lower_terms(deviations, own, terms.lower)
        combination = combination[np.ix_(penalised, used)]
        if np.array_equal(combination, np.eye(len(combination))):
            combination = None
    size = np.where(sd > 0, sd, np.where(value != 0, np.abs(value), 1.0))
    return list(compress(names, used)), combination, sd[used], size[used]


def _shrinkage(
    arguments: Arguments, rows: Rows, features: list[str], penalised: Array, y_sd: float, estimates: Mapping[str, float]
) -> Shrinkage:
    family = PRIORS.instance(arguments.prior)
    name = "gaussian" if _name(arguments.prior) == "auto" else _name(arguments.prior)
    defaults = arguments.defaults or _DEFAULTS
    covariance = getattr(family, "cov", None)
    fixed = covariance is not None or isinstance(family.scale, float | tuple | dict)
    relative = family.relative_to_noise
    if relative is None:
        relative = defaults.relative_when_learned and not fixed
    standardise = arguments.standardize
    if standardise == "auto":
        standardise = defaults.standardised_when_learned and not fixed

    terms = arguments.terms
    if covariance is not None or isinstance(family.scale, tuple | dict):  # It names the features themselves.
        terms = replace(terms, codings=())
    if fixed or not standardise:
        terms = replace(terms, lower={})
    names, products, column_sd, size = _columns(arguments, rows, features, penalised, terms)
    factor = 1 / size if standardise else np.ones(len(size))

    scale = family.scale
    if covariance is not None:
        covariance = np.array(covariance)[np.ix_(penalised, penalised)]
        scale = 1.0
    elif isinstance(scale, tuple | dict):
        factor = factor * _per_column(scale, features)[penalised]
        scale = 1.0
    elif scale == EVIDENCE:
        scale = estimates["prior_scale"]

    explained = float(np.sqrt(np.sum((factor * column_sd) ** 2))) or 1.0
    sizes = Sizes((1.0 if relative else y_sd) / explained, factor, float(rows.each_count.sum()), _mean_row(rows))
    settled = OWN_DEFAULTS.get(name, _usual_defaults)(family, defaults, sizes)
    if scale is None:
        scale = settled.default_scale
    if relative:
        factor = factor * _mean_row(rows)
    mean = _per_column(family.mean, features)[penalised]
    baselines = tuple(names[len(mean) :])
    if products is not None and baselines and name == "gaussian":  # Sums of Gaussian weights are Gaussian.
        root = columns.covariance_root(products * factor)
        factor, products, baselines = root.diagonal(), root / root.diagonal(), ()
    elif products is not None:
        products = np.vstack([products, np.eye(len(names))[len(mean) :]])
        mean = np.append(mean, np.zeros(len(baselines)))
    relative = bool(relative)
    return Shrinkage(
        name, family, mean, scale, factor, relative, covariance, products, baselines, settled, tuple(names)
    )


def _usual_defaults(prior: Any, defaults: Defaults, sizes: Sizes) -> Settled:
    return Settled(LogNormal(defaults.signal_to_noise * sizes.even_scale, defaults.scale_log_sd))


def _mean_row(rows: Rows) -> float:
    """The noise sd of a row of mean weight, over σ. Relative scales refer to that row."""
    return float(np.average(rows.each_precision, weights=rows.each_count) ** -0.5)


def group_columns(groupings: Sequence[Grouping], X: Array) -> list[tuple[Array, Array]]:
    """For each grouping, each row's level and its row of Z. They are the last columns of X."""
    result: list[tuple[Array, Array]] = []
    stop = X.shape[1]
    for grouping in reversed(groupings):
        start = stop - len(grouping.terms)
        level = X[:, start - 1].astype(int)
        if level.max() >= len(grouping.levels):
            raise ValueError(f"These rows have a level of {grouping.name!r} that the fit lacks. Pass the fitted rows.")
        result.insert(0, (level, X[:, start:stop].astype(float)))
        stop = start - 1
    return result


def _given_scale(arguments: Arguments, name: str, owner: str) -> Any:
    scale = arguments.terms.group_scale
    return scale.get(name, scale.get(owner)) if isinstance(scale, Mapping) else scale


def _centrings(arguments: Arguments, rows: Rows) -> list[Centring]:
    """An sd that the user spoke of keeps its meaning, so a set is centred only if that leaves every such sd alone."""
    groupings = arguments.terms.groupings
    root_share = np.sqrt(rows.each_weight / rows.each_weight.sum())[:, None]
    centrings = []
    for grouping, (_, Z) in zip(groupings, group_columns(groupings, rows.X), strict=True):
        for own in map(grouping.only, grouping.sets):
            given = {name: _given_scale(arguments, name, grouping.name) for name in own.sd_names}
            spoken_of = {name for name, scale in given.items() if scale is not None}
            estimated = {name for name, scale in given.items() if scale == EVIDENCE}
            is_free = estimated == set(given) if estimated else spoken_of.isdisjoint(own.recoded_names)
            if own.recoded_names and is_free:
                centrings.append(centre(own, root_share * Z[:, [grouping.terms.index(term) for term in own.terms]]))
    return centrings


def _spreads(
    arguments: Arguments, rows: Rows, estimates: Mapping[str, float], centrings: Sequence[Centring]
) -> dict[str, Spread]:
    defaults = arguments.defaults or _DEFAULTS
    terms = arguments.terms
    owners = []
    for grouping, (_, Z) in zip(terms.groupings, group_columns(terms.groupings, rows.X), strict=True):
        sizes = np.sqrt(np.average(Z**2, axis=0, weights=rows.each_weight))
        owners += [(name, grouping.name, size or 1.0) for name, size in zip(grouping.sd_names, sizes, strict=True)]
    owners += [(f"sd({name})", name, 1.0) for name in terms.smooths]

    centred_sizes = {name: size for centring in centrings for name, size in centring.sizes.items()}
    typical_row = _mean_row(rows)
    if defaults.geometric_mean_weight:
        # The geometric mean of the rows' sds, raised where they are unequal, by at most one sd of the prior.
        log_sd = -np.average(np.log(rows.each_precision), weights=rows.each_count) / 2
        typical_row = float(np.exp(log_sd + min(log_sd - np.log(typical_row), defaults.group_log_sd)))

    spreads = {}
    for name, owner, size in owners:
        scale = _given_scale(arguments, name, owner)
        if scale is None:
            median = defaults.group_ratio * typical_row / centred_sizes.get(name, size)
            spreads[name] = Spread(LogNormal(median, defaults.group_log_sd), relative=True)
        elif isinstance(scale, ScalePrior):
            spreads[name] = Spread(scale, relative=False)
        else:
            spreads[name] = Spread(estimates[name] if scale == EVIDENCE else float(scale), relative=False)
    return spreads


def _smooth(names: Sequence[str], features: list[str], rows: Rows, arguments: Arguments) -> Smooth:
    """At an sd of 1, the curved part is expected to have a variance of 1 over the rows."""
    own = np.array([features.index(name) for name in names])
    variance = float(np.sum(_deviations(rows.X[:, own], rows, arguments) ** 2))
    return Smooth(own, (variance or 1.0) ** -0.5)


def _name(family: Any) -> str:
    """The user's own word, where there is one, and not what a registry made of it."""
    return str(family if isinstance(family, str) else family.name)


def _penalised(unpenalized: Any, features: Sequence[str]) -> Array:
    penalised = np.ones(len(features), dtype=bool)
    if unpenalized is not None:
        for column in [unpenalized] if isinstance(unpenalized, str | int | np.integer) else unpenalized:
            penalised[features.index(column) if isinstance(column, str) else column] = False
    return penalised


def _per_column(value: Any, features: list[str]) -> Array:
    if isinstance(value, dict):
        value = [value.get(feature, 0.0) for feature in features]
    return np.broadcast_to(value, len(features))


def _deviations(columns: Array, rows: Rows, arguments: Arguments) -> Array:
    """From the columns' means, or from 0 where there is no intercept, times the root of each row's share."""
    share = rows.each_weight / rows.each_weight.sum()
    columns = columns.astype(float)
    if arguments.fit_intercept:
        columns -= columns[np.argmax(share)].copy()  # So that a constant column becomes exactly 0.
        columns -= share @ columns
    columns *= np.sqrt(share)[:, None]
    return columns


def _sd(deviations: Array) -> Array:
    return np.asarray(np.linalg.norm(deviations, axis=0))
