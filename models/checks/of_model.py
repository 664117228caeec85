"""The check of draws against anyone's PyMC or Bambi model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...analytic import ImproperPosteriorError, NoTwinError
from ...analytic.interface import Array, DensityTwin, listed, one_thread, spaced
from .. import reading
from ..any_model.target import ModelTarget
from ..any_model.twin import read_arrays
from ..diagnostics import Diagnostics
from . import causes, recorded
from .identities import general
from .order import Order
from .report import DENSITY, IDENTITIES, POSTERIOR, RECORDED_DENSITY, SUPPORT, CheckReport, Exact
from .statistics import normal_scores, standard_normal
from .verdict import Basis, Case, weigh

_MOST_TERMS = 2**19
"""Components times coordinates, of the Gaussian mixtures whose cdfs are read."""
_REMEDY = "Reparameterise, raise target_accept, or draw from twin_of(model).sample()"
_WITH_TWIN = "The twin carries the verdict. It cannot see a mode that neither its search nor any chain found."
_WITHOUT_TWIN = (
    "Identities of the model's own density carry the verdict. They cannot see a mode that no chain visited, or the "
    "modes' shares, and they are weak on a funnel's neck."
)


class _Run(NamedTuple):
    """Draws in unconstrained coordinates, chain after chain, and what was recorded with them."""

    points: Array
    number: int
    stats: dict[str, Array]
    deterministics: dict[str, Array]
    foreign: list[str]
    """Variables that the model does not have."""


class _Reference(NamedTuple):
    twin: DensityTwin | None
    words: str
    doubts: list[str]


def check(
    draws: Any,
    target: ModelTarget,
    twin: DensityTwin | None,
    var_names: Mapping[str, Any],
    weights: Any,
    tolerance: float | None,
) -> CheckReport:
    run = _read(draws, target, var_names, weights)
    ranked = _ranked(target, len(run.points))
    names = [target.coordinate_labels[place] for place in ranked]
    size = general.in_full(len(names), len(run.points))
    series = np.nan_to_num(run.points[:, ranked[:size]])
    diagnostics = Diagnostics.of_series(names[:size], series, run.number, run.stats, _REMEDY)

    with np.errstate(all="ignore"), one_thread():
        if unusable := _outside_the_support(target, run, diagnostics):
            return weigh(unusable)
        score = np.nan_to_num(target.gradient(run.points), posinf=0.0, neginf=0.0)
        exact, skipped, same_density = _recorded(target, run, score, tolerance)
        reference = _reference(target, run, twin)
        tables = _against(reference.twin, run, ranked[:size], target.coordinate_labels) if reference.twin else []
        back = np.argsort(ranked)
        scored = general.Scored(names, run.points[:, ranked], score[:, ranked])
        tables += general.compare(scored, run, lambda x: target.log_density(x[:, back]), tolerance or 0.0)

    spreads = "any one" if size == len(names) else f"any of the {size} that were tested for that"
    basis = Basis(reference.words, (POSTERIOR, IDENTITIES), spreads, _WITH_TWIN if reference.twin else _WITHOUT_TWIN)

    def cause(failed: pd.DataFrame) -> str:
        return causes.in_any_model(failed, same_density, _REMEDY)

    return weigh(Case(exact, tables, diagnostics, basis, skipped, cause, lambda: reference.doubts), tolerance)


def _read(draws: Any, target: ModelTarget, var_names: Mapping[str, Any], weights: Any) -> _Run:
    if unknown := set(var_names) - set(target.shapes):
        raise ValueError(f"var_names has the keys {listed(sorted(unknown))}. It maps {listed(target.shapes)} to yours.")
    groups = reading.groups(draws)
    arrays = read_arrays(target, groups.posterior, target.needed, var_names)
    shape = arrays[target.needed[0]].shape[:2]
    order = Order.of(arrays, weights)

    def pooled(arrays: Mapping[str, Array]) -> dict[str, Array]:
        return {name: np.concatenate(array) for name, array in order.applied(arrays).items()}

    others = [name for name, labels in target.labels.items() if labels and name not in arrays]
    others = [name for name in others if var_names.get(name, name) in groups.posterior]
    deterministics = read_arrays(target, groups.posterior, others, var_names, shape)
    stats = {name: array for name, array in groups.sample_stats.items() if array.shape == shape}
    known = {*target.model.named_vars, *(value.name for value in target.model.value_vars), *stats}
    foreign = [name for name in groups.posterior if name not in known and name not in var_names.values()]
    return _Run(target.points(pooled(arrays)), len(order.places), order.applied(stats), pooled(deterministics), foreign)


def _ranked(target: ModelTarget, draws: int) -> Array:
    """All coordinates, with those to be tested in full first: small variables whole, and large ones evenly."""
    left = general.in_full(len(target.start), draws)
    chosen = []
    variables = sorted(target.variables, key=lambda variable: len(variable.places))
    for k, variable in enumerate(variables):
        chosen.append(variable.places[spaced(len(variable.places), -(-left // (len(variables) - k)))])
        left -= len(chosen[-1])
    first = np.concatenate(chosen)
    return np.append(first, np.setdiff1d(np.arange(len(target.start)), first))


def _outside_the_support(target: ModelTarget, run: _Run, diagnostics: Diagnostics) -> Case | None:
    """Then nothing else can be compared."""
    is_finite = np.isfinite(run.points)
    on_a_bound = np.isinf(run.points).any(axis=1)
    outside = (target.log_density(run.points) == -np.inf) & ~on_a_bound
    if not outside.any() and is_finite.all():
        return None
    names = listed(variable.name for variable in target.variables if not is_finite[:, variable.places].all())
    doubt = (
        f"{on_a_bound.sum():,} draws of {names} lie exactly on a bound, where the density cannot be computed. "
        "If they were rounded or clipped, pass them as they were drawn."
    )
    cause = f"draws of {names} are out of bounds: pass them on the model's own scale" if names else causes.ANOTHER_MODEL
    row = Exact(DENSITY, SUPPORT, "draws outside", outside.sum(), 0.5)
    return Case([row], [], diagnostics, Basis("none", ()), ["all else."], lambda _: cause, lambda: [doubt])


def _recorded(
    target: ModelTarget, run: _Run, score: Array, tolerance: float | None
) -> tuple[list[Exact], list[str], bool | None]:
    """The exact comparisons, those that were skipped, and whether the sampler had this density, if that is known."""
    exact = recorded.deterministics(target, run.points, run.deterministics)
    row = recorded.density(target, run.points, score, run.stats)
    if row is None:
        return exact, [f"{RECORDED_DENSITY}, as the draws have none."], None
    if row.passed or not (run.foreign or tolerance):
        return [row, *exact], [], row.passed
    why = f"with {listed(run.foreign)}, which may be this one reparameterised" if run.foreign else "which may be near"
    return exact, [f"{RECORDED_DENSITY}, as it is that of another model, {why}."], False


def _reference(target: ModelTarget, run: _Run, twin: DensityTwin | None) -> _Reference:
    try:
        twin = twin or DensityTwin(target, run.points, for_a_check=True)
    except ImproperPosteriorError as error:
        return _Reference(None, "none: the posterior may be improper", [str(error)])
    except NoTwinError as error:
        return _Reference(None, f"none: {error.reason}", [])
    integral = twin.integral
    if not integral.is_approximate:
        return _Reference(twin, f"its twin, to {max(integral.error, 1e-15):.1g} posterior sd: {twin.method}", [])
    doubt = (
        "The posterior has several modes, and it could not be integrated, so their shares are not verified. "
        "If they are relabellings, order the components."
    )
    words = f"none: {integral.domain.names} are too far from Gaussian to integrate"
    return _Reference(None, words, [doubt] * (len(integral.domain.peaks) > 1))


def _against(twin: DensityTwin, run: _Run, chosen: Array, labels: list[str]) -> list[pd.DataFrame]:
    tables = []
    most = _MOST_TERMS // len(twin.integral.points), len(chosen)
    for marginals, places, count in zip((twin.gaussian, twin.others), twin.places, most, strict=True):
        tested = chosen[np.isin(chosen, places)][:count]
        if len(tested):
            rows = np.argsort(places)[np.searchsorted(np.sort(places), tested)]
            scores = normal_scores(run.points[:, tested], marginals.take(rows))
            tables.append(standard_normal(POSTERIOR, [labels[place] for place in tested], scores, run, twin.precision))
    return tables
