"""``twin_of``: the posterior of anyone's model, with no Markov chain."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import from_dict
from pymc.backends.arviz import find_constants, find_observations

from ...analytic.interface import Array, DensityTwin, Seed, generator, listed, warn
from .. import reading
from .bambi import BambiTarget
from .target import ModelTarget


class ModelTwin(DensityTwin):
    """What ``twin_of`` returns."""

    target: ModelTarget

    def __init__(self, target: ModelTarget, draws: Array | None = None) -> None:
        super().__init__(target, draws)
        self._data = {"observed_data": find_observations(target.model), "constant_data": find_constants(target.model)}

    def sample(self, draws: int = 1000, chains: int = 4, random_state: Seed = None) -> xr.DataTree:
        """Independent draws, laid out as ``pm.sample`` lays out its own."""
        if not all(isinstance(count, Integral) and count > 0 for count in (draws, chains)):
            raise ValueError(f"draws and chains must be positive whole numbers, but they are {draws!r} and {chains!r}.")
        if self.integral.is_approximate:
            warn("This twin is approximate, and so are its draws. Use pm.sample, and check_draws.")
        points = self.points(chains * draws, generator(random_state))
        target = self.target
        quantities = zip(target.shapes.items(), target.quantities(list(target.shapes), points), strict=True)
        groups = {
            "posterior": {name: values.reshape(chains, draws, *shape) for (name, shape), values in quantities},
            "sample_stats": {
                "lp": target.log_density(points).reshape(chains, draws),
                "diverging": np.zeros((chains, draws), dtype=bool),
            },
        }
        groups |= {name: data for name, data in self._data.items() if data}
        dims = {name: list(dims) for name, dims in target.model.named_vars_to_dims.items() if dims and all(dims)}
        tree: xr.DataTree = from_dict(groups, coords=target.coords, dims=dims, check_conventions=False)
        return tree

    def __repr__(self) -> str:
        return f"<Twin of {listed(variable.name for variable in self.target.variables)}: {self.method}>"


def target_of(model: Any) -> ModelTarget | None:
    """None if it is neither PyMC's nor Bambi's."""
    if isinstance(model, pm.Model):
        return ModelTarget(model)
    bambi = sys.modules.get("bambi")  # Whoever has such a model has imported it.
    return BambiTarget(model) if bambi and isinstance(model, bambi.Model) else None


def read_arrays(
    target: ModelTarget,
    posterior: Mapping[str, Any],
    names: Sequence[str],
    var_names: Mapping[str, Any],
    leading: tuple[int, ...] = (),
) -> dict[str, Array]:
    """These quantities' draws, of shape (chain, draw, …). The first two are ``leading``, or those of the first."""
    if missing := [name for name in names if var_names.get(name, name) not in posterior]:
        raise ValueError(
            f"The draws lack the model's {listed(missing)}. They have {listed(posterior) or 'nothing'}. Keep every "
            "free variable when sampling, or say in var_names what each is called."
        )
    arrays = {}
    for name in names:
        variable = posterior[var_names.get(name, name)]
        labels = [target.coords.get(dim) for dim in target.dims[name]]
        variable = reading.aligned(variable, target.dims[name], labels)
        arrays[name] = reading.checked(name, variable) if name in target.needed else np.asarray(variable, dtype=float)
        expected = (*(leading or arrays[names[0]].shape[:2]), *target.shapes[name])
        if arrays[name].shape != expected:
            raise ValueError(
                f"{name!r} has shape {arrays[name].shape}, where the model needs (chain, draw, …): {expected}. "
                "Pass the model, with the data, that was sampled."
            )
    return arrays


def twin_of(model: Any, draws: Any = None) -> ModelTwin:
    """The posterior of a ``pm.Model`` or a ``bambi.Model``, by integration.

    The variables that are Gaussian given the rest are integrated exactly, and up to 40 other numbers by Sobol points.
    The result has ``summary``, ``marginal``, ``log_evidence``, ``accuracy`` and ``sample``.

    Parameters
    ----------
    draws : DataTree, InferenceData, or dict of arrays of shape (chain, draw, …), optional
        They show where to look for modes. The answer does not rest on their being right.

    Raises
    ------
    NoTwinError, ImproperPosteriorError
        Both are kinds of ``ValueError``, and name the variables in the way.
    """
    target = target_of(model)
    if target is None:
        raise ValueError(f"model must be a pm.Model or a bambi.Model, not a {type(model).__name__}.")
    points = None
    if draws is not None:
        arrays = read_arrays(target, reading.groups(draws).posterior, target.needed, {})
        points = target.points({name: np.concatenate(array) for name, array in arrays.items()})
    twin = ModelTwin(target, points)
    if twin.integral.is_approximate:
        warn(
            f"The twin is approximate, with no bound on its error: {twin.integral.domain.names} are not Gaussian "
            "given the rest, and too far from it to integrate. check_draws needs no twin."
        )
    return twin
