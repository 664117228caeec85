"""From the arguments that the user gave, and the data, to a model with nothing left open.

models/statement.py works all of this out again, on purpose, so that the check can see a mistake here.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .arguments import AUTO, Arguments, Defaults
from .arrays import Array
from .columns import Columns, prior_columns, square_root, whitened
from .data.summary import Summary
from .errors import listed
from .group_scales import with_groups_and_smooths
from .likelihoods.choice import likelihood_of, outcome_scales
from .likelihoods.counts import Binomial
from .likelihoods.outcome import Outcome
from .model import NOISE_SD, PRIOR_SCALE, WEIGHTS, Block, Choice, InterceptPrior, Model, Scale, Unit
from .priors.base import PRIORS, PerColumn, WeightPrior
from .priors.flat import Flat
from .priors.gaussian import Gaussian
from .priors.scales import EVIDENCE, FlooredJeffreys, Jeffreys, LogNormal, ScalePrior, positive_number
from .priors.sparse import SparsePrior

DEFAULTS = Defaults(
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


class WeightsPrior(NamedTuple):
    block: Block
    mean: Array
    unit: Unit
    scale: Scale


def resolve(arguments: Arguments, data: Summary, features: Sequence[str]) -> Model:
    features = tuple(features[: data.width])
    if arguments.fit_intercept not in (True, False):
        raise ValueError(f"fit_intercept must be True or False, not {arguments.fit_intercept!r}.")
    if arguments.standardize not in ("auto", True, False):
        raise ValueError(f"standardize must be 'auto', True or False, not {arguments.standardize!r}.")
    if not features and not arguments.fit_intercept and not arguments.terms.groupings:
        raise ValueError("The model has no columns and no intercept. Give it one or the other.")
    likelihood, defaults = likelihood_of(arguments), arguments.defaults or DEFAULTS
    if likelihood.link:  # Each trial counts as a row.
        data = replace(data, count=data.weight, mean_precision=1.0, log_precision=0.0)
    curved = [name for names in arguments.terms.smooths.values() for name in names]
    penalised = ~_chosen_columns(arguments.unpenalized, features) & ~_chosen_columns(curved, features)
    prior, choice = _family(arguments, data, len(features) - len(curved))

    if isinstance(prior, Flat) or not penalised.any():
        weights = _flat_prior(features)
        choice = None
        default_noise: ScalePrior = Jeffreys()
    else:
        if choice and choice.weak:
            weights = _weak_prior(penalised, arguments, data, features)
        else:
            weights = _proper_prior(prior, penalised, arguments, data, features)
        noise_like_y = _spread_of_y(arguments, data) * np.sqrt(data.mean_precision)
        default_noise = FlooredJeffreys(defaults.noise_floor * noise_like_y)
    model = Model(
        features=features,
        intercept=bool(arguments.fit_intercept),
        blocks=(weights.block,),
        mean=weights.mean,
        unit=weights.unit,
        likelihood=likelihood,
        scales={NOISE_SD: _noise(arguments.noise, default_noise), PRIOR_SCALE: weights.scale},
        choice=choice,
        intercept_prior=_intercept_prior(arguments),
        details=arguments.terms.details,
    )
    scales = {**model.scales, **likelihood.shapes(defaults, by_name=isinstance(arguments.likelihood, str))}
    if isinstance(likelihood, Outcome):
        scales |= outcome_scales(likelihood, arguments, data, defaults)
    if isinstance(likelihood, Binomial) and choice and choice.weak:
        coefficients = len(features) - len(curved) + model.intercept
        model = replace(model, added_trials=defaults.added_trials * coefficients / data.count)
    return with_groups_and_smooths(replace(model, scales=scales), arguments.terms, data, defaults)


def _family(arguments: Arguments, data: Summary, columns: int) -> tuple[Any, Choice | None]:
    """The prior, and any choice that "auto" made. Only a ridge can do without standardising, so that asks for one."""
    prior = PRIORS.instance(arguments.prior)
    if arguments.prior != AUTO or not arguments.standardize:
        return prior, None
    one_for_the_noise = columns + int(arguments.fit_intercept) + 1
    needed = max(round((arguments.defaults or DEFAULTS).rows_per_column * columns), one_for_the_noise)
    return prior, Choice(round(data.count), needed)


def _weak_prior(penalised: Array, arguments: Arguments, data: Summary, features: tuple[str, ...]) -> WeightsPrior:
    """Zellner's g-prior, in sds of y. However the columns are correlated, it hardly moves their weights."""
    intercept = bool(arguments.fit_intercept)
    terms = arguments.terms
    columns = prior_columns(data, intercept, features, penalised, terms.codings, terms.lower)
    combination = np.eye(len(columns.names)) if columns.combination is None else columns.combination
    unit = square_root(whitened(combination / _sizes(columns), data, intercept, penalised))
    scale = (arguments.defaults or DEFAULTS).weak_scale * _spread_of_y(arguments, data)
    names = columns.names[: len(unit)]
    block = Block(WEIGHTS, penalised, Gaussian(scale=scale), PRIOR_SCALE, False, True, names)
    return WeightsPrior(block, np.zeros(len(unit)), Unit.of(unit), scale)


def _flat_prior(features: tuple[str, ...]) -> WeightsPrior:
    """Least squares is the Gaussian model in which no column is penalised."""
    none = np.zeros(len(features), dtype=bool)
    block = Block(WEIGHTS, none, Gaussian(), PRIOR_SCALE, relative=True, standardised=False)
    return WeightsPrior(block, mean=np.zeros(0), unit=Unit.of(np.zeros(0)), scale=1.0)


def _proper_prior(
    prior: WeightPrior, penalised: Array, arguments: Arguments, data: Summary, features: tuple[str, ...]
) -> WeightsPrior:
    defaults = arguments.defaults or DEFAULTS
    cov = getattr(prior, "cov", None)
    learned = cov is None and (prior.scale is None or isinstance(prior.scale, ScalePrior | str))
    standardised = learned and defaults.standardised_when_learned
    if arguments.standardize != "auto":
        standardised = bool(arguments.standardize)
    relative = learned and defaults.relative_when_learned
    if prior.relative_to_noise is not None:
        relative = bool(prior.relative_to_noise)

    names_columns = cov is not None or isinstance(prior.scale, tuple | dict)
    codings = () if names_columns else arguments.terms.codings
    lower_terms = arguments.terms.lower if learned and standardised else {}
    columns = prior_columns(data, bool(arguments.fit_intercept), features, penalised, codings, lower_terms)
    unit = 1 / _sizes(columns) if standardised else np.ones(len(columns.names))

    scale = prior.scale
    if cov is not None:
        if len(cov) != len(features):
            raise ValueError(f"cov has {len(cov)} rows but X has {len(features)} columns. Give one for each.")
        unit = unit[:, None] * np.linalg.cholesky(np.array(cov)[np.ix_(penalised, penalised)])
        scale = 1.0
    elif isinstance(scale, tuple | dict):
        unit *= _by_column(scale, "scale", features, penalised, default=np.nan)
        scale = 1.0
    elif scale is None:
        noise = 1.0 if relative else _spread_of_y(arguments, data)
        signal_per_scale = float(np.linalg.norm(columns.spread * unit)) or 1.0
        scale = LogNormal(defaults.signal_to_noise * noise / signal_per_scale, defaults.scale_log_sd)
        if isinstance(prior, SparsePrior):
            scale = prior.default_scale(defaults, noise * len(unit) ** 0.5 / signal_per_scale, len(unit), data.count)
    if isinstance(prior, SparsePrior):
        prior = prior.settled(defaults, len(unit), noise_unit=1.0 if relative else data.mean_precision**-0.5)
    if relative:  # To the noise of a row of mean weight.
        unit = unit / np.sqrt(data.mean_precision)

    mean = _by_column(prior.mean, "mean", features, penalised, default=0.0)
    whole = _unit(columns, unit, prior)
    names = columns.names[: len(whole.forward)]
    block = Block(WEIGHTS, penalised, prior, PRIOR_SCALE, relative, standardised, names)
    return WeightsPrior(block, np.pad(mean, (0, len(names) - len(mean))), whole, scale)


def _unit(columns: Columns, factors: Array, prior: WeightPrior) -> Unit:
    """From the factor of each of the prior's columns. Under a Gaussian prior, the baselines' weights integrate out."""
    if columns.combination is None:
        return Unit.of(factors)
    features, width = columns.combination.shape
    if features < width and isinstance(prior, Gaussian):
        return Unit.of(square_root(columns.combination * factors))
    return Unit.of(np.vstack([columns.combination, np.eye(width)[features:]]) * factors, factors)


def _sizes(columns: Columns) -> Array:
    """What standardising divides by. A constant column has no spread, so its own value stands in, or else 1."""
    return np.select([columns.spread > 0, columns.mean != 0], [columns.spread, np.abs(columns.mean)], default=1.0)


def _spread_of_y(arguments: Arguments, data: Summary) -> float:
    """On the scale of a link, 1 stands in."""
    if likelihood_of(arguments).link:
        return 1.0
    return float(data.spread(centred=bool(arguments.fit_intercept))[-1]) or 1.0


def _noise(given: Any, default: ScalePrior) -> Scale:
    if given is None:
        return default
    if isinstance(given, str) and given != EVIDENCE:
        raise ValueError(f"noise cannot be {given!r}. Pass a known sd, a scale prior, 'evidence' or None.")
    return given if isinstance(given, ScalePrior | str) else positive_number(given, "noise")


def _intercept_prior(arguments: Arguments) -> InterceptPrior | None:
    prior = arguments.intercept_prior
    if prior is None:
        return None
    remedy = "Pass Gaussian(mean, scale) with two numbers in the units of y, or None for a flat prior."
    if type(prior) is not Gaussian:
        raise ValueError(f"intercept_prior cannot be {prior!r}. {remedy}")
    if not isinstance(prior.scale, float):
        given = "a covariance" if prior.cov is not None else repr(prior.scale)
        raise ValueError(f"The scale of intercept_prior must be one known number, and not {given}. {remedy}")
    if not isinstance(prior.mean, float):
        raise ValueError(f"The mean of intercept_prior must be one number, and not {prior.mean!r}. {remedy}")
    if prior.relative_to_noise:
        raise ValueError(f"intercept_prior cannot be relative to the noise. {remedy}")
    if not arguments.fit_intercept:
        raise ValueError(
            "intercept_prior was given, but the model has no intercept. Leave the prior out, or restore the intercept "
            "that fit_intercept=False, --no-intercept, or a formula's 0 or -1 removed."
        )
    return InterceptPrior(prior.mean, prior.scale)


def _chosen_columns(chosen: Any, features: tuple[str, ...]) -> Array:
    """A mask of the columns that are given by name or position."""
    if chosen is None:
        chosen = []
    elif isinstance(chosen, str | Integral):
        chosen = [chosen]
    mask = np.zeros(len(features), dtype=bool)
    for item in chosen:
        if isinstance(item, str) and item in features:
            mask[features.index(item)] = True
        elif isinstance(item, Integral) and not isinstance(item, bool) and -len(mask) <= int(item) < len(mask):
            mask[int(item)] = True
        else:
            raise ValueError(
                f"unpenalized names {item!r}, which is not a column. "
                f"Use positions below {len(features)}, or names among {listed(features)}."
            )
    return mask


def _by_column(value: PerColumn, name: str, features: tuple[str, ...], used: Array, default: float) -> Array:
    if isinstance(value, dict):
        if unknown := sorted(set(value) - set(features)):
            raise ValueError(f"The prior's {name} names {listed(unknown)}. Use names among {listed(features)}.")
        value = tuple(value.get(feature, default) for feature in features)
    if isinstance(value, tuple) and len(value) != len(features):
        raise ValueError(
            f"The prior's {name} has {len(value)} values but X has {len(features)} columns. "
            "Pass one number, or one per column."
        )
    values = np.broadcast_to(value, len(features))
    if (missing := np.isnan(values) & used).any():
        raise ValueError(f"The prior's {name} leaves out {listed(np.array(features)[missing])}. Give each a value.")
    return np.asarray(values[used])
