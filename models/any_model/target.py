"""A PyMC model as a function of one flat vector: its value variables, end to end."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.logprob import transforms
from pymc.logprob.utils import CheckParameterValue
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.tensor.random.type import RandomType

from ...analytic.interface import Array, Target, Variable, listed
from .batched import INTERPRETED, Batched, batched, interpreted

_LOGS = (transforms.LogTransform, transforms.LogOddsTransform, transforms.IntervalTransform)
_DIFFERENCE = 1e-6
"""Relative, for the gradient of a density that has none of its own."""


class ModelTarget(Target):
    """The model's data are copied, so a later ``pm.set_data`` changes nothing here."""

    def __init__(self, model: Any) -> None:
        if not model.free_RVs:
            raise ValueError("The model has no free variables, so it has no posterior.")
        if discrete := [model.values_to_rvs[value].name for value in model.discrete_value_vars]:
            raise ValueError(
                f"{listed(discrete)} are discrete, and only continuous variables can be verified. Sum them out, as "
                "pm.Mixture or pymc_extras.marginalize does, and pass that model with the same draws."
            )
        self.model = model
        self._free = {rv.name: rv for rv in model.free_RVs}
        values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        initial = _initial_values(model)
        self.start = np.concatenate([np.ravel(value) for value in initial]).astype(float)
        self._point = pt.vector("point", shape=self.start.shape, dtype="float64")
        self._values = dict(zip(values, _cut(self._point, values, [value.shape for value in initial]), strict=True))

        expressions = self._expressions()
        graphs = dict(zip(expressions, model.replace_rvs_by_values(list(expressions.values())), strict=True))
        graphs = {name: graph for name, graph in graphs.items() if not _is_random(graph)}
        self.sources = {
            name: {model.values_to_rvs[leaf].name for leaf in graph_inputs([graph]) if leaf in self._values}
            for name, graph in graphs.items()
        }
        self._graphs = dict(zip(graphs, self._of_the_point(list(graphs.values())), strict=True))
        self.is_single_precision = any(value.dtype == "float32" for value in values)
        self._logps = _frozen([_without_zero_sums(model.logp(jacobian=jacobian)) for jacobian in (True, False)])
        self._densities = self._of_the_point(self._logps)
        if _is_random(self._logps[0]):
            raise ValueError("The model's density is random, as with pm.Minibatch. Pass the model with all its data.")
        examples = self.quantities_at_a_few(list(graphs), self.start[None])
        self.shapes = {name: example.shape[1:] for name, example in zip(graphs, examples, strict=True)}
        self.dims = {name: list(model.named_vars_to_dims.get(name) or []) for name in self.shapes}
        self.coords = {
            dim: [str(label) if isinstance(label, tuple) else label for label in labels]
            for dim, labels in model.coords.items()
            if labels is not None
        }
        self.labels = {name: self._labels(name, name, shape) for name, shape in self.shapes.items()}

        self.variables = []
        self.coordinate_labels: list[str] = []
        for rv, value, example in zip(model.free_RVs, values, initial, strict=True):
            transform = model.rvs_to_transforms[rv]
            places = len(self.coordinate_labels) + np.arange(example.size)
            is_reported = transform is None and expressions.get(rv.name) is rv
            if example.size:
                self.variables.append(Variable(rv.name, places, isinstance(transform, _LOGS), is_reported))
            is_monotone = transform is None or isinstance(transform, _LOGS)
            self.coordinate_labels += self._labels(rv.name if is_monotone else value.name, rv.name, example.shape)
        angles = [isinstance(model.rvs_to_transforms[rv], transforms.CircularTransform) for rv in model.free_RVs]
        self._is_angle = np.repeat(angles, [example.size for example in initial])
        self._function = cache(self._function_of)

    def _expressions(self) -> dict[str, Any]:
        """The quantities that users read, as functions of the model's random variables."""
        return {variable.name: variable for variable in [*self.model.free_RVs, *self.model.deterministics]}

    @property
    def needed(self) -> list[str]:
        """The quantities from which a draw's point follows."""
        return [name for name in self._free if self.labels.get(name) != []]

    def free_values(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        """The random variables' values, from those quantities."""
        return arrays

    def _labels(self, shown: str, name: str, shape: tuple[int, ...]) -> list[str]:
        """As ArviZ writes them."""
        dims = [*(self.model.named_vars_to_dims.get(name) or []), *[None] * len(shape)]
        axes = [
            self.coords[dim] if dim in self.coords and len(self.coords[dim]) == length else range(length)
            for dim, length in zip(dims, shape, strict=False)
        ]
        return [f"{shown}[{', '.join(map(str, index))}]" if shape else shown for index in product(*axes)]

    def _of_the_point(self, graphs: Sequence[Any]) -> list[Any]:
        return _frozen(clone_replace(list(graphs), self._values, rebuild_strict=False))

    def _function_of(self, names: tuple[str, ...]) -> Batched:
        return batched(self._point, [self._graphs[name] for name in names], self.start)

    def quantities(self, names: Sequence[str], points: Array) -> list[Array]:
        return self._function(tuple(names)).function(points)

    def quantities_at_a_few(self, names: Sequence[str], points: Array) -> list[Array]:
        return self._at_a_few([self._graphs[name] for name in names], points)

    def densities_at_a_few(self, points: Array) -> list[Array]:
        """The log density with the transforms' Jacobians, and without."""
        return self._at_a_few(self._densities, points)

    def _at_a_few(self, graphs: Sequence[Any], points: Array) -> list[Array]:
        with np.errstate(all="ignore"):
            return interpreted([self._point], graphs)(points)

    @cached_property
    def _log_density(self) -> Batched:
        return batched(self._point, self._densities[:1], self.start)

    def log_density(self, points: Array) -> Array:
        (values,) = self._log_density.function(points)
        within_a_turn = (np.abs(points[:, self._is_angle]) <= np.pi).all(axis=1)
        return np.where(np.isfinite(values) & within_a_turn, values, -np.inf)

    @cached_property
    def _gradient(self) -> Batched:
        try:
            parts = pt.grad(rewrite_pregrad(self._logps[0]), list(self._values), disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return Batched(self._differences)
        gradient = self._of_the_point([pt.concatenate([part.ravel() for part in parts])])
        return batched(self._point, gradient, self.start, is_dear=self._log_density.is_compiled)

    def _differences(self, points: Array) -> list[Array]:
        steps = _DIFFERENCE * np.diag(np.ones(points.shape[1]))[:, None] * np.maximum(np.abs(points), _DIFFERENCE**0.5)
        rises = [self.log_density(points + step) - self.log_density(points - step) for step in steps]
        return [np.column_stack(rises) / (2 * steps.sum(axis=0))]

    def gradient(self, points: Array) -> Array:
        return self._gradient.function(points)[0]

    def points(self, arrays: Mapping[str, Array]) -> Array:
        """From draws of the ``needed`` quantities, a draw to a row. A draw outside the support is not finite."""
        count = len(arrays[self.needed[0]])
        empty = {name: np.zeros((count, *shape)) for name, shape in self.shapes.items() if 0 in shape}
        values = {**self.free_values(arrays), **empty}
        rows = np.column_stack([values[name].reshape(count, values[name][0].size) for name in self._free]).astype(float)
        if not any(self.model.rvs_to_transforms.values()):
            return rows
        row = pt.vector(shape=rows.shape[1:], dtype="float64")
        rvs = self.model.free_RVs
        given = dict(zip(rvs, _cut(row, rvs, [values[rv.name].shape[1:] for rv in rvs]), strict=True))
        forward = [
            transform.forward(rv, *rv.owner.inputs) if (transform := self.model.rvs_to_transforms[rv]) else rv
            for rv in rvs
        ]
        point = clone_replace(pt.concatenate([value.ravel() for value in forward]), given, rebuild_strict=False)
        return batched(row, _frozen([point]), rows[0]).function(rows)[0]


def _initial_values(model: Any) -> list[Array]:
    """``model.initial_point()``, without compiling."""
    expressions = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    function = pm.compile([], expressions, mode=INTERPRETED, random_seed=0)
    return [np.asarray(value) for value in function()]


def _cut(vector: Any, variables: Sequence[Any], shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    """Consecutive pieces of the vector, of the variables' types."""
    ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
    return [
        (vector[end - math.prod(shape) : end].reshape(shape) if shape else vector[end - 1]).astype(variable.dtype)
        for variable, shape, end in zip(variables, shapes, ends, strict=True)
    ]


def _without_zero_sums(density: Any) -> Any:
    """``ZeroSumNormal`` asserts a sum under 1e-9. Its transform ensures that, but for rounding in large values."""
    for variable in ancestors([density]):
        op = variable.owner and variable.owner.op
        if isinstance(op, CheckParameterValue) and "zerosum" in op.msg:
            return _without_zero_sums(graph_replace(density, {variable: variable.owner.inputs[0]}))
    return density


def _is_random(graph: Any) -> bool:
    return any(isinstance(leaf.type, RandomType) for leaf in graph_inputs([graph]))


def _frozen(graphs: list[Any]) -> list[Any]:
    """With constants in place of the model's data."""
    data = [leaf for leaf in graph_inputs(graphs) if isinstance(leaf, SharedVariable) and hasattr(leaf.type, "shape")]
    constants = {leaf: leaf.type.make_constant(leaf.get_value()) for leaf in data}
    return list(clone_replace(graphs, constants))
