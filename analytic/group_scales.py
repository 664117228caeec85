"""From a formula's group terms and smooths to their scales and priors.

models/statement.py works this out again, on purpose, so that the check can see a mistake here.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .arguments import Defaults, Terms
from .arrays import Array
from .data.summary import Summary
from .errors import listed
from .model import Block, Model, Scale, Unit
from .priors.gaussian import Gaussian
from .priors.groups import LKJ
from .priors.scales import EVIDENCE, LogNormal, ScalePrior, positive_number


def with_groups_and_smooths(model: Model, terms: Terms, data: Summary, defaults: Defaults) -> Model:
    owners = {sd: grouping.name for grouping in terms.groupings for sd in grouping.sd_names}
    owners |= {f"sd({smooth})": smooth for smooth in terms.smooths}
    given = _given_scales(terms.group_scale, owners)
    if not owners:
        return model

    sizes = _root_mean_squares(data) + [1.0] * len(terms.smooths)
    noise = _typical_noise(data, defaults)
    ratios = {name: noise / size for name, size in zip(owners, sizes, strict=True)}
    per_noise = tuple(name for name, scale in given.items() if scale is None)
    sds = given | {name: LogNormal(defaults.group_ratio * ratios[name], defaults.group_log_sd) for name in per_noise}

    scales = dict(model.scales)
    for grouping in terms.groupings:
        own = dict(zip(grouping.terms, (sds[name] for name in grouping.sd_names), strict=True))
        scales |= zip(grouping.sd_names, own.values(), strict=True)
        for correlated in grouping.sets:
            by_evidence = any(own[term] == EVIDENCE for term in correlated)
            prior: Scale = EVIDENCE if by_evidence else LKJ(defaults.lkj_shape)
            scales |= dict.fromkeys(grouping.correlation_names(correlated), prior)
    scales |= {f"sd({smooth})": sds[f"sd({smooth})"] for smooth in terms.smooths}

    model = replace(model, scales=scales, groupings=terms.groupings, typical_ratios=ratios, per_noise=per_noise)
    for smooth, names in terms.smooths.items():
        model = _with_smooth(model, smooth, np.isin(model.features, names), data)
    return model


def _typical_noise(data: Summary, defaults: Defaults) -> float:
    """The noise sd, over σ, of the row that default sds refer to.

    One precise row would dominate the mean precision, and draw every sd toward its own standard error. The root of the
    mean variance is what is wanted. The summary lacks that, but if precisions are log-normal it lies as far above the
    geometric mean of the sds as the sd at the mean precision lies below. That step is held to one sd of the prior.
    """
    at_the_mean = data.mean_precision**-0.5
    if not defaults.geometric_mean_weight:
        return float(at_the_mean)
    geometric = np.exp(-data.log_precision / data.count / 2)
    return float(geometric * min(geometric / at_the_mean, np.exp(defaults.group_log_sd)))


def _given_scales(group_scale: Any, owners: Mapping[str, str]) -> dict[str, Any]:
    """What the user said of each sd. A dict may name the sd itself, or its grouping or smooth."""
    if not owners and group_scale is not None:
        raise ValueError("group_scale is for group terms such as (1 | g), and smooths. The formula has none.")
    if not isinstance(group_scale, Mapping):
        return dict.fromkeys(owners, _checked(group_scale))
    known = list(dict.fromkeys([*owners.values(), *owners]))
    if unknown := [name for name in group_scale if name not in known]:
        raise ValueError(f"group_scale names {listed(unknown)}. Use names among {listed(known)}.")
    return {name: _checked(group_scale.get(name, group_scale.get(owner))) for name, owner in owners.items()}


def _checked(scale: Any) -> Any:
    if isinstance(scale, ScalePrior) and not scale.proper:
        raise ValueError(f"group_scale needs a proper prior, such as HalfNormal, and {scale!r} is improper.")
    if isinstance(scale, str) and scale != EVIDENCE:
        raise ValueError(f"group_scale cannot be {scale!r}. Pass a known sd, a scale prior, 'evidence' or None.")
    return scale if scale is None or isinstance(scale, ScalePrior | str) else positive_number(scale, "group_scale")


def _root_mean_squares(data: Summary) -> list[float]:
    """Of each group term's column. One that is 0 throughout has no size, so 1 stands in."""
    if data.cells is None:
        return []
    columns = np.hstack([member.values for member in data.cells.members])
    return [float(length / np.sqrt(data.weight)) or 1.0 for length in np.linalg.norm(columns, axis=0)]


def _with_smooth(model: Model, name: str, columns: Array, data: Summary) -> Model:
    """Its unit makes the scale the sd that the curved part has over the rows."""
    size = float(np.linalg.norm(data.spread(centred=model.intercept)[:-1][columns])) or 1.0
    block = Block(name, columns, Gaussian(), f"sd({name})", relative=False, standardised=False)
    earlier = np.append(model.penalised[model.penalised | columns], np.ones(len(model.baselines), dtype=bool))

    mean = np.zeros(len(earlier))
    mean[earlier] = model.mean
    factors = np.full(len(earlier), 1 / size)
    if model.unit.diagonal:
        factors[earlier] = model.unit.forward
        unit = Unit.of(factors)
    else:
        factors[earlier] = np.exp(model.unit.log_factors)
        forward = np.diag(factors)
        forward[np.ix_(earlier, earlier)] = model.unit.forward
        unit = Unit.of(forward, factors)
    return replace(model, blocks=(*model.blocks, block), mean=mean, unit=unit)
