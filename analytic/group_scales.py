"""From a formula's group terms and smooths to their scales and priors.

models/statement.py works this out again, on purpose, so that the check can see a mistake here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .arguments import Defaults, Grouping, Terms
from .arrays import Array
from .data.summary import Summary
from .errors import listed
from .group_basis import Basis
from .model import Block, Model, Scale, Unit
from .priors.gaussian import Gaussian
from .priors.groups import LKJ, Shared
from .priors.scales import EVIDENCE, LogNormal, ScalePrior, positive_number


def with_groups_and_smooths(model: Model, terms: Terms, data: Summary, defaults: Defaults) -> Model:
    owners = {sd: grouping.name for grouping in terms.groupings for sd in grouping.sd_names}
    owners |= {f"sd({smooth})": smooth for smooth in terms.smooths}
    given = _given_scales(terms.group_scale, owners)
    if not owners:
        return model

    columns = _columns(data)
    bases = _bases(terms.groupings, columns, given) if defaults.centred_slopes else ()
    # A column that is 0 throughout has no size, so 1 stands in.
    lengths = [float(length) or 1.0 for own in columns for length in np.linalg.norm(own, axis=0)]
    sizes = dict(zip(owners, lengths + [1.0] * len(terms.smooths), strict=True))
    for basis in bases:
        sizes |= zip(basis.grouping.sd_names, basis.sizes.tolist(), strict=True)
    noise = _typical_noise(data, defaults)
    ratios = {name: noise / size for name, size in sizes.items()}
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
    shared = [run for basis in bases for run in _shared(basis.grouping, defaults) if run.names[0] in per_noise]
    model = replace(model, bases=bases, shared=tuple(shared))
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


def _columns(data: Summary) -> list[Array]:
    """For each grouping, a matrix whose cross products are the means of those of its terms' columns."""
    return [] if data.cells is None else [member.values / np.sqrt(data.weight) for member in data.cells.members]


def _bases(groupings: Sequence[Grouping], columns: list[Array], given: Mapping[str, Any]) -> tuple[Basis, ...]:
    """A set is centred unless that would change the meaning of what the user said about one of its sds."""
    bases = []
    for grouping, values in zip(groupings, columns, strict=True):
        for terms in grouping.sets:
            own = grouping.only(terms)
            by_evidence = [given[name] == EVIDENCE for name in own.sd_names]
            by_default = all(given.get(name) is None for name in own.recoded_names) and not any(by_evidence)
            if own.recoded_names and (by_default or all(by_evidence)):
                bases.append(Basis.of(own, values[:, [grouping.terms.index(term) for term in terms]]))
    return tuple(bases)


def _shared(grouping: Grouping, defaults: Defaults) -> list[Shared]:
    sd_names = dict(zip(grouping.terms, grouping.sd_names, strict=True))
    concentration = defaults.lkj_shape + (len(grouping.terms) - 1) / 2
    return [Shared(tuple(sd_names[term] for term in run), concentration) for run in grouping.contrasts if len(run) > 1]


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
