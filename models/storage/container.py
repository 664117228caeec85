"""What every format shares: a netCDF file with a version, a JSON description, groups of numbers and a checksum."""

import hashlib
import io
import json
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

SUMMARY = "data_summary"
CHAINS = ("posterior", "sample_stats")
MEANS = "exact_posterior_means"
DATA = {"holds": "data"}
"""The whole description of a data file."""


class Contents(NamedTuple):
    description: dict[str, Any]
    groups: dict[str, xr.Dataset]


def packed(version: int, contents: Contents) -> tuple[bytes, str]:
    """The file, and its checksum."""
    tree = xr.DataTree.from_dict(contents.groups)
    tree.attrs = {
        "bayestwin_format": version,
        "bayestwin_version": installed_version("bayestwin"),
        "model": json.dumps(contents.description, default=lambda value: value.tolist()),
    }
    tree.attrs["sha256"] = digest(tree)
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    return buffer.getvalue(), tree.attrs["sha256"]


def opened(path: Path, known: Collection[int]) -> tuple[int, dict[str, Any], xr.DataTree]:
    """The version, the description and the groups of a file that is whole."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {path}. Pass the model.nc that save or --out wrote.")
    return parsed(path.read_bytes(), path, known)


def parsed(content: bytes, path: Path, known: Collection[int]) -> tuple[int, dict[str, Any], xr.DataTree]:
    """The same from its bytes. ``path`` is for messages."""
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf", phony_dims="access") as tree:
            version = tree.attrs.get("bayestwin_format")
            whole = version in known and digest(tree.load()) == tree.attrs["sha256"]
    except MemoryError:
        raise
    except Exception as error:  # HDF5 reports damage through many kinds of exception.
        raise ValueError(damaged(path)) from error
    if version is None:
        raise ValueError(f"{path} is a netCDF file but not a bayestwin model. Pass one that save or --out wrote.")
    if version not in known:
        raise ValueError(
            f"{path} has format version {version}, from a newer bayestwin; this one "
            f"reads up to version {max(known)}. Upgrade bayestwin."
        )
    if not whole:
        raise ValueError(damaged(path))
    description = json.loads(tree.attrs["model"])
    if description == DATA:
        raise ValueError(f"{path} holds a model's data, and not the model. Pass the model file that is beside it.")
    return int(version), description, tree


def data_in(path: Path, checksum: str) -> xr.DataTree | None:
    """The groups of a data file, if it is whole and has this checksum."""
    with suppress(OSError):
        return data_from(path.read_bytes(), checksum)
    return None


def data_from(content: bytes, checksum: str) -> xr.DataTree | None:
    try:
        tree = xr.load_datatree(io.BytesIO(content), engine="h5netcdf")
        return tree if digest(tree) == checksum else None
    except MemoryError:
        raise
    except Exception:
        return None


def checksum_of_data(path: Path) -> str | None:
    """As a data file states it. Anything else at ``path`` has none."""
    description, checksum = _heading(path)
    return checksum if description == DATA else None


def data_named_by(path: Path) -> str | None:
    """The checksum that a model file states for its data."""
    return _heading(path)[0].get("data")


def _heading(path: Path) -> tuple[dict[str, Any], str | None]:
    if path.is_file():
        with suppress(Exception), xr.open_dataset(path, engine="h5netcdf") as root:
            return json.loads(root.attrs["model"]), root.attrs["sha256"]
    return {}, None


def damaged(path: Path) -> str:
    return f"{path} is damaged or cut short, or is not a bayestwin model. Copy it again, or fit again."


def digest(tree: xr.DataTree) -> str:
    """Of the description and of what ``load`` reads. Groups that users add do not count."""
    checksum = hashlib.sha256(tree.attrs["model"].encode())
    for group in (SUMMARY, *CHAINS, MEANS):
        if group in tree.children:
            for name in sorted(map(str, tree[group].data_vars)):
                checksum.update(f"{group}/{name}".encode())
                checksum.update(np.asarray(tree[group][name], dtype="<f8").ravel().data)
    return checksum.hexdigest()
