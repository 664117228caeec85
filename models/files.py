"""Writing files so that a kill, Ctrl-C or a full disk leaves the earlier ones whole."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

_ANYONE = 0o666
"""The permissions of a new file, before the umask."""
FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def naming_if_full(name: object) -> Iterator[None]:
    """The system's own error names no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno not in FULL or error.__cause__:  # One with a cause has been named already.
            raise
        message = f"{error.strerror}, so {name} could not be written. Free some space, or write elsewhere."
        raise OSError(error.errno, message) from error


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield a file beside ``path`` that takes its place only once it is complete and on disk.

    A named pipe or a device holds nothing to protect, and is written to directly. Without a ``mode``, the
    file keeps the permissions that it had.
    """
    if path.exists() and not path.is_file():
        try:
            with naming_if_full(path), path.open("wb") as stream:
                yield stream
        except BrokenPipeError:
            raise OSError(f"{path} was closed before all was written. Let its reader read to the end.") from None
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist. Create it, or choose another path.")
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        opener = partial(os.open, mode=_ANYONE if mode is None else mode)
        with naming_if_full(path), open(temporary, "xb", opener=opener) as file:
            yield file
            _flush_to_disk(file)
        if mode is not None:
            temporary.chmod(mode)
        elif path.is_file():
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def _flush_to_disk(file: BinaryIO) -> None:
    file.flush()
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # A pipe or a device has no disk behind it.
        os.fsync(file.fileno())


def write(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


def write_together(contents: Mapping[Path, bytes], modes: Mapping[Path, int] | None = None) -> None:
    """Complete every file before replacing any, and then replace them in the order given."""
    with ExitStack() as stack:
        for path in reversed(list(contents)):  # The stack unwinds from its last entry.
            file = stack.enter_context(replacing(path, (modes or {}).get(path)))
            file.write(contents[path])
            _flush_to_disk(file)
