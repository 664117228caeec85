"""The chunks of large text files, kept in a temporary file, since reading that is ten times as fast as parsing them."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import pandas as pd

from ...models import progress
from .delimited import Delimited
from .table import Table

FEWEST_BYTES = 2**23
MOST_BYTES = 2**31
"""Some systems hold temporary files in memory. Beyond this, or on a full disk, the text is parsed again."""


class Spool:
    """The file has no name, so nothing else can change it, and it goes with the process however that ends."""

    def __init__(self, table: Table) -> None:
        self._file: IO[bytes] | None = None
        self._count = 0
        is_text = all(isinstance(source, Delimited) for source in table.sources)
        if is_text and sum(source.size for source in table.sources) >= FEWEST_BYTES:
            with suppress(OSError):
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                self._close = weakref.finalize(self, self._file.close)

    @property
    def is_whole(self) -> bool:
        return self._file is not None

    def add(self, path: Path, chunk: pd.DataFrame) -> None:
        if self._file is None:
            return
        with suppress(OSError):
            pickle.dump((path, chunk), self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
            self._count += 1
            if self._file.tell() <= MOST_BYTES:
                return
        self._file = None
        with suppress(OSError):
            self._close()

    def chunks(self, description: str) -> Iterator[tuple[Path, pd.DataFrame]]:
        assert self._file is not None
        self._file.seek(0)
        with progress.bar(description, self._count, progress.wanted("auto")) as advance:
            for _ in range(self._count):
                yield pickle.load(self._file)
                advance(1)
