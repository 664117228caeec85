"""Saved models: a netCDF file that ArviZ opens, and a second for data that give rows away. See docs/saving.md."""

import os
from pathlib import Path
from typing import Any

from . import container, format_1, format_2, format_3, pair

_UPGRADES = {1: format_1.upgraded, 2: format_2.upgraded}
"""Each restates a file's description, and its groups in place, in format 3. A released format keeps it for good."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. Data that would give a row away go beside it: for ``model.nc``, in ``model.data.nc``.

    An earlier model at ``path`` stays whole, with its data, until the new one is complete.
    """
    pair.write(Path(path), format_3.packed(model), along_with={})


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` or ``bayestwin fit --out`` wrote. No code in the file is run.

    One that has a data file predicts and summarises without it, but cannot be updated or checked.
    """
    path = Path(path)
    version, description, tree = container.opened(path, known=[*_UPGRADES, format_3.VERSION])
    checksum = description.get("data")
    data = pair.find(path, checksum) if checksum else tree
    try:
        if version in _UPGRADES:
            description = _UPGRADES[version](description, tree)
        return format_3.read(description, tree, data)
    except format_3.UnknownFamilyError:
        raise
    except (KeyError, TypeError, AttributeError, IndexError, ValueError) as error:
        raise ValueError(f"{container.damaged(path)} ({error})") from error
