"""What every format shares: a netCDF file with a version, a JSON description, groups of numbers and a checksum."""

import hashlib
import io
import json
from collections.abc import Collection
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

SUMMARY = "data_summary"
CHAINS = ("posterior", "sample_stats")


def packed(version: int, description: dict[str, Any], groups: dict[str, xr.Dataset]) -> bytes:
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "bayestwin_format": version,
        "bayestwin_version": installed_version("bayestwin"),
        "model": json.dumps(description, default=lambda value: value.tolist()),
    }
    tree.attrs["sha256"] = digest(tree)
    buffer = io.BytesIO()
    tree.to_netcdf(buffer, engine="h5netcdf")
    return buffer.getvalue()


def opened(path: Path, known: Collection[int]) -> tuple[int, dict[str, Any], xr.DataTree]:
    """The version, the description and the groups of a file that is whole."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {path}. Pass the model.nc that save or --out wrote.")
    content = io.BytesIO(path.read_bytes())
    try:
        with xr.open_datatree(content, engine="h5netcdf", phony_dims="access") as tree:
            version = tree.attrs.get("bayestwin_format")
            whole = version in known and digest(tree.load()) == tree.attrs["sha256"]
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
    return int(version), json.loads(tree.attrs["model"]), tree


def damaged(path: Path) -> str:
    return f"{path} is damaged or cut short, or is not a bayestwin model. Copy it again, or fit again."


def digest(tree: xr.DataTree) -> str:
    """Of the description and of what ``load`` reads. Groups that users add do not count."""
    checksum = hashlib.sha256(tree.attrs["model"].encode())
    for group in (SUMMARY, *CHAINS):
        if group in tree.children:
            for name in sorted(map(str, tree[group].data_vars)):
                checksum.update(f"{group}/{name}".encode() + np.asarray(tree[group][name], dtype="<f8").tobytes())
    return checksum.hexdigest()
