"""Saved models: one netCDF file that ArviZ opens, holding numbers and JSON. The format is in docs/reference.md."""

import hashlib
import io
import json
import os
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..analytic import AnalyticRegressor, ImproperPosteriorError
from ..analytic.base import BayesianRegressor
from ..analytic.summary import Summary
from . import arguments, files, trace
from .settings import Settings
from .tabular.encoding import Encoding
from .tabular.estimator import TableRegressor, unwrapped
from .tabular.format_1 import upgraded

FORMAT = 1
_SUMMARY = "data_summary"
_ANALYTIC_CELLS = 2_000_000


def save(model: BayesianRegressor[Any] | TableRegressor, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. An earlier file at ``path`` stays whole until the new one is complete."""
    files.write(Path(path), to_bytes(model))


def to_bytes(model: BayesianRegressor[Any] | TableRegressor) -> bytes:
    """The content of a model's file."""
    estimator = unwrapped(model)
    if not isinstance(estimator, BayesianRegressor):
        raise ValueError(f"save takes one of bayestwin's estimators, not a {type(model).__name__}.")
    fitted, analytic = estimator.state_, isinstance(estimator, AnalyticRegressor)
    parameters = estimator.get_params() | vars(fitted.specification)
    if hasattr(parameters.get("random_state"), "uniform"):
        parameters["random_state"] = fitted.settings.seed
    description = {
        "estimator": "analytic" if analytic else "mcmc",
        "parameters": arguments.encode(parameters),
        "features": estimator._features() if hasattr(estimator, "feature_names_in_") else None,
        "settings": None if analytic else asdict(fitted.settings),
        "table": None,
    }
    if isinstance(model, TableRegressor):
        template = (
            None
            if model.estimator is None
            else model.estimator.get_params() | {"random_state": parameters.get("random_state")}
        )
        description["table"] = {"formula": model.formula, "degree": model.degree, "encoding": model.encoding_.to_json()}
        description["table"]["parameters"] = template and arguments.encode(
            {name: template[name] for name in parameters}
        )

    data = fitted.data
    numbers = {"origin": ("column", data.origin), "factor": (("row", "one_and_column"), data.factor)}
    groups = _draws(estimator) | {_SUMMARY: xr.Dataset(numbers | {"count": data.count, "audit": data.audit})}
    text = json.dumps(description, default=lambda value: value.tolist())
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {"bayestwin_format": FORMAT, "bayestwin_version": version("bayestwin"), "model": text}
    tree.attrs["sha256"] = _digest(tree)
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    return buffer.getvalue()


def _draws(estimator: BayesianRegressor[Any]) -> dict[str, xr.Dataset]:
    """The chains; or, so that ArviZ has something to show, independent draws of an analytic posterior."""
    fitted = estimator.state_
    try:
        problem = fitted.problem
    except ImproperPosteriorError:  # A partial fit that still lacks rows keeps its summary.
        return {}
    if not isinstance(estimator, AnalyticRegressor):
        groups = fitted.tree.children.items() if problem.prior.noise != 0.0 else ()
        return {name: node.to_dataset() for name, node in groups if name in ("posterior", "sample_stats")}
    count = 4 * max(1, min(1000, _ANALYTIC_CELLS // (4 * problem.size)))
    draws = fitted.draws(count)
    return {"posterior": trace.parameters(problem, draws, 4).assign_attrs(sampler="independent analytic draws")}


def _digest(tree: xr.DataTree) -> str:
    """Of the description and of what ``load`` reads. Groups that users add do not count."""
    digest = hashlib.sha256(tree.attrs["model"].encode())
    for group in (_SUMMARY, "posterior", "sample_stats"):
        for name in sorted(map(str, tree[group].data_vars)) if group in tree.children else ():
            digest.update(f"{group}/{name}".encode() + np.asarray(tree[group][name], dtype="<f8").tobytes())
    return digest.hexdigest()


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` or ``bayestwin fit --out`` wrote. No code in the file is run."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}. Pass the model.nc that save or --out wrote.")
    damaged = f"{path} is damaged or cut short, or is not a bayestwin model. Copy it again, or fit again."
    content = io.BytesIO(Path(path).read_bytes())
    try:
        with xr.open_datatree(content, engine="h5netcdf", phony_dims="access") as opened:
            stated = opened.attrs.get("bayestwin_format")
            tree = opened.load() if stated == FORMAT else None
    except Exception as error:  # HDF5 reports damage through many kinds of exception.
        raise ValueError(damaged) from error
    if stated is None:
        raise ValueError(f"{path} is a netCDF file but not a bayestwin model. Pass one that save or --out wrote.")
    if tree is None:
        raise ValueError(
            f"{path} has format version {stated}, from a newer bayestwin; this one "
            f"reads version {FORMAT}. Upgrade bayestwin."
        )
    try:
        if _digest(tree) == tree.attrs["sha256"]:
            return _rebuild(json.loads(tree.attrs["model"]), tree)
    except (KeyError, TypeError, AttributeError, IndexError, ValueError) as error:
        raise ValueError(f"{damaged} ({error})") from error
    raise ValueError(damaged)


def _rebuild(description: dict[str, Any], tree: xr.DataTree) -> Any:
    kind: Any = AnalyticRegressor
    if description["estimator"] != "analytic":
        from .estimator import MCMCRegressor as kind
    estimator, stored = kind(**arguments.decode(description["parameters"])), tree[_SUMMARY].to_dataset()
    data = Summary(stored["origin"].values, stored["factor"].values, float(stored["count"]), float(stored["audit"]))
    estimator.n_features_in_ = data.width
    if description["features"] is not None:
        estimator.feature_names_in_ = np.array(description["features"], dtype=object)
    estimator._state = state = estimator._new_state(data, None)
    if description["settings"]:
        state.settings = replace(
            Settings(**description["settings"]), cores=state.settings.cores, progress=state.settings.progress
        )
        if "posterior" in tree.children:
            state.tree = xr.DataTree.from_dict(
                {name: tree[name].to_dataset() for name in ("posterior", "sample_stats")}
            )
    if not (table := description["table"]):
        return estimator
    template = table["parameters"] and kind(**arguments.decode(table["parameters"]))
    model = TableRegressor(template, table["formula"], degree=table["degree"])
    encoding = table["encoding"] if "offsets" in table["encoding"] else upgraded(table["encoding"])
    model.encoding_, model.estimator_ = Encoding.from_json(encoding), estimator
    return model
