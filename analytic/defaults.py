"""From the arguments that the user gave, and the data, to a model with nothing left open.

models/plain.py works all of this out again, on purpose, so that the check can see a mistake here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .arguments import AUTO, Arguments, Defaults
from .arrays import EPSILON, Array, sum_of_squares
from .data.summary import Summary
from .errors import listed
from .group_scales import with_groups_and_smooths
from .likelihoods.base import LIKELIHOODS
from .model import NOISE_SD, PRIOR_SCALE, WEIGHTS, Block, Choice, Model, Scale, Unit
from .priors.base import PRIORS, PerColumn, WeightPrior
from .priors.flat import Flat
from .priors.gaussian import Gaussian
from .priors.scales import EVIDENCE, FlooredJeffreys, Jeffreys, LogNormal, ScalePrior, positive_number
from .priors.sparse import SparsePrior
from .priors.spike_and_slab import SpikeAndSlab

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
    symmetric_levels=True,
    centred_slopes=True,
    geometric_mean_weight=True,
)

_NOTHING_LEFT = 1e3 * EPSILON
"""A product with less than this share of its spread left, once its lower terms are out, is one of those terms."""


class Columns(NamedTuple):
    """The penalised columns, as the prior sees them."""

    spread: Array
    """The sd of each, or its root mean square where there is no intercept."""
    combination: Array | None
    """Column j of this matrix makes the prior's column j from the data's. ``None`` where they are the same."""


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
    if not features and not arguments.fit_intercept:
        raise ValueError("The model has no columns and no intercept. Give it one or the other.")
    is_auto = isinstance(arguments.prior, str) and arguments.prior == AUTO
    prior = Gaussian() if is_auto else PRIORS.instance(arguments.prior)
    curved = [name for names in arguments.terms.smooths.values() for name in names]
    penalised = ~_chosen_columns(arguments.unpenalized, features) & ~_chosen_columns(curved, features)

    choice = None
    if is_auto and penalised.any():
        defaults = arguments.defaults or DEFAULTS
        columns = len(features) - len(curved)
        choice = Choice(data.count >= defaults.rows_per_column * columns, data.count, columns, defaults.rows_per_column)
        if choice.weak:
            prior = Gaussian(scale=defaults.weak_scale * _spread_of_y(arguments, data))
            arguments = replace(arguments, standardize=True)
    if isinstance(prior, Flat) or not penalised.any():
        weights = _flat_prior(features)
        default_noise: ScalePrior = Jeffreys()
    else:
        weights = _proper_prior(prior, penalised, arguments, data, features)
        noise_like_y = _spread_of_y(arguments, data) * np.sqrt(data.mean_precision)
        default_noise = FlooredJeffreys((arguments.defaults or DEFAULTS).noise_floor * noise_like_y)
    model = Model(
        features=features,
        intercept=bool(arguments.fit_intercept),
        blocks=(weights.block,),
        mean=weights.mean,
        unit=weights.unit,
        likelihood=LIKELIHOODS.instance(arguments.likelihood),
        scales={NOISE_SD: _noise(arguments.noise, default_noise), PRIOR_SCALE: weights.scale},
        choice=choice,
    )
    shapes = model.likelihood.shapes(arguments.defaults or DEFAULTS, by_name=isinstance(arguments.likelihood, str))
    model = replace(model, scales={**model.scales, **shapes})
    return with_groups_and_smooths(model, arguments.terms, data, arguments.defaults or DEFAULTS)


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

    # A spike must be at 0 of the formula's own weight, so that prior lies on each product as it stands.
    lower_terms = arguments.terms.lower if learned and standardised and not isinstance(prior, SpikeAndSlab) else {}
    columns = _columns(data, bool(arguments.fit_intercept), features, penalised, lower_terms)
    unit = np.ones(len(columns.spread))
    if standardised:
        unit /= _sizes(columns.spread, data.mean[:-1][penalised])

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
    if columns.combination is not None:
        unit = columns.combination * unit

    block = Block(WEIGHTS, penalised, prior, PRIOR_SCALE, relative, standardised)
    return WeightsPrior(block, _by_column(prior.mean, "mean", features, penalised, default=0.0), Unit.of(unit), scale)


def _columns(
    data: Summary, intercept: bool, features: tuple[str, ...], penalised: Array, lower: Mapping[str, Sequence[str]]
) -> Columns:
    """Take out of each product or power the lower terms that it is made of, so that origins do not matter.

    Without this, year:g is almost 2010 times the column g, and shrinking the two alike erases the interaction.
    """
    spread = data.spread(centred=intercept)[:-1]
    place = {name: j for j, name in enumerate(features)}
    products = {place[name]: [place[term] for term in terms] for name, terms in lower.items()}
    products = {j: [k for k in terms if spread[k] > 0] for j, terms in products.items() if penalised[j]}
    if not any(products.values()):
        return Columns(spread[penalised], None)

    root = data.root(centred=intercept)
    combination = np.eye(len(features))
    left_over = spread.copy()
    for j, terms in products.items():
        slopes = np.linalg.lstsq(root[:, terms] / spread[terms], root[:, j])[0] / spread[terms]
        residual_spread = np.sqrt(sum_of_squares(root[:, j] - root[:, terms] @ slopes) / data.weight)
        if residual_spread > _NOTHING_LEFT * spread[j]:
            combination[terms, j] = -slopes
            left_over[j] = residual_spread
    return Columns(left_over[penalised], combination[np.ix_(penalised, penalised)])


def _sizes(spread: Array, mean: Array) -> Array:
    """What standardising divides by. A constant column has no spread, so its own value stands in, or else 1."""
    return np.select([spread > 0, mean != 0], [spread, np.abs(mean)], default=1.0)


def _spread_of_y(arguments: Arguments, data: Summary) -> float:
    return float(data.spread(centred=bool(arguments.fit_intercept))[-1]) or 1.0


def _noise(given: Any, default: ScalePrior) -> Scale:
    if given is None:
        return default
    if isinstance(given, str) and given != EVIDENCE:
        raise ValueError(f"noise cannot be {given!r}. Pass a known sd, a scale prior, 'evidence' or None.")
    return given if isinstance(given, ScalePrior | str) else positive_number(given, "noise")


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
