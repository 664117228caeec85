"""Saved models: one netCDF file that ArviZ opens, holding numbers and JSON. The format is in docs/reference.md."""

import os
from pathlib import Path
from typing import Any

from .. import files
from . import container, format_1, format_2, format_3

_READERS = {1: format_1.read, 2: format_2.read, 3: format_3.read}
"""A released format keeps its reader for good."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. An earlier file at ``path`` stays whole until the new one is complete."""
    files.write(Path(path), to_bytes(model))


def to_bytes(model: Any) -> bytes:
    """The content of a model's file."""
    return container.packed(format_3.VERSION, *format_3.contents(model))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` or ``bayestwin fit --out`` wrote. No code in the file is run."""
    version, description, tree = container.opened(Path(path), known=_READERS)
    try:
        return _READERS[version](description, tree)
    except format_3.UnknownFamilyError:
        raise
    except (KeyError, TypeError, AttributeError, IndexError, ValueError) as error:
        raise ValueError(f"{container.damaged(Path(path))} ({error})") from error
