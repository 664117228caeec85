"""The data file beside a model file: finding it, and replacing the two so that a kill at any point loses nothing.

A model file names its data by their checksum. To replace a pair:

1. The new data are written under a name of their own, which holds that checksum.
2. The model file is replaced. This one step changes which pair counts.
3. The new data take their usual name, and any others are removed.

A reader looks under both names.
"""

import glob
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from ...analytic.interface import warn
from .. import files
from . import container

_OWNER_ONLY = 0o600
_DIGITS = 12
"""Of the checksum, in a name."""


class Saved(NamedTuple):
    """A model, ready to be written."""

    model: bytes
    checksum: str | None = None
    """Of its data file, if it has one."""
    data: bytes | None = None
    """That file, unless the model was loaded without it."""


def data_file(model: Path, tag: str = "") -> Path:
    """``model.data.nc`` for ``model.nc``."""
    return model.with_name(f"{model.stem}.data{tag}{model.suffix}")


def _staged(model: Path, checksum: str) -> Path:
    return data_file(model, f"-{checksum[:_DIGITS]}")


def find(model: Path, checksum: str) -> xr.DataTree | str:
    """The model's data; or else a message that says why there are none, and what to do."""
    usual = data_file(model.resolve())
    # The staged name comes first, since a save that is under way may move the file from there to the usual one.
    for path in (_staged(model.resolve(), checksum), usual, data_file(model)):
        if (tree := container.data_in(path, checksum)) is not None:
            return tree
    if not usual.exists():
        problem = "is missing"
    elif not os.access(usual, os.R_OK):
        problem = "may not be read by you"
    elif container.checksum_of_data(usual) in (checksum, None):
        problem = "is damaged or cut short"
    else:
        problem = "belongs to another model, or to another version of this one"
    if usual.exists():
        warn(f"{usual} {problem}. {model.name} is loaded without it, so it cannot be updated or checked.")
    return (
        f"This needs the model's data, and {usual} {problem}. Put the data file that was saved with {model.name} "
        "there and load the model again, or fit again from the rows."
    )


def write(path: Path, saved: Saved, along_with: Mapping[Path, bytes]) -> None:
    """Replace the model at ``path``, its data and these other files. After an error, the earlier model counts."""
    if path.exists() and not path.is_file():  # A pipe has no place beside it.
        files.write_together({**along_with, path: saved.model})
        if saved.data:
            warn(f"{path} is not a file, so the model's data were not saved. To update it later, save it to a file.")
        return

    model = path.resolve()
    usual = data_file(model)
    with _one_at_a_time(model.parent):
        if saved.data and usual.exists() and not container.checksum_of_data(usual):
            raise FileExistsError(f"{usual} is in the way, and cannot be read as a model's data. Move or delete it.")
        # A model that was loaded without its data, and goes back to its own place, leaves what is there alone.
        is_put_back = saved.checksum and not saved.data and container.data_named_by(model) == saved.checksum
        data = {_staged(model, saved.checksum): saved.data} if saved.checksum and saved.data else {}
        modes = dict.fromkeys(data, stat.S_IMODE(usual.stat().st_mode) if usual.exists() else _OWNER_ONLY)
        try:
            files.write_together({**data, **along_with, model: saved.model}, modes)
        except BaseException:
            if data and container.data_named_by(model) != saved.checksum:
                next(iter(data)).unlink(missing_ok=True)
            raise
        try:
            if not is_put_back:
                _settle(model, saved.checksum)
        except OSError as error:  # The model has been saved, and trying again could count a batch twice.
            warn(f"{path} is saved, but the files {data_file(model, '*').name} beside it need tidying: {error}.")


def _settle(model: Path, checksum: str | None) -> None:
    """Leave the model's own data under their usual name, and none from earlier saves, finished or not."""
    usual = data_file(model).resolve()
    if checksum and _staged(model, checksum).exists():
        os.replace(_staged(model, checksum), usual)
    elif container.checksum_of_data(usual) not in (checksum, None):
        usual.unlink()
    staged = data_file(Path(glob.escape(model.name)), "-" + "[0-9a-f]" * _DIGITS).name
    for left_over in (*model.parent.glob(staged), *model.parent.glob(f".{staged}.*.tmp")):
        left_over.unlink()


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    """Two saves at once could remove each other's data. The lock is on the folder, where the system allows that."""
    descriptor = None
    with suppress(ImportError, OSError):
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)
