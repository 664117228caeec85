"""Parquet and Stata files, whose columns come with names and types."""

import struct
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from .sources import Advance, Source, require_few_columns, rows_per_chunk

_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")
"""How the names begin under which pandas and Dask store an index that has none."""
_BUFFER_BYTES = 2**20
"""Without a buffer, Arrow holds a whole row group, which may be the whole file."""


class Parquet(Source):
    def _open(self, expected: Collection[str]) -> None:
        with self._file() as file:
            schema = file.schema_arrow
        self.names = [name for name in schema.names if not name.startswith(_UNNAMED_INDEXES)]
        require_few_columns(len(self.names))
        if not self.names:
            raise ValueError("there are no columns. Save the table again")
        metadata = schema.pandas_metadata or {}
        self.indexes = [name for name in metadata.get("index_columns", []) if name in self.names]
        # Arrow itself restores only categories of text.
        categorical = [item for item in metadata.get("columns", []) if item.get("pandas_type") == "categorical"]
        self._categories = {item.get("field_name") for item in categorical} & set(self.names)

    def _file(self) -> Any:
        from pyarrow import parquet

        return parquet.ParquetFile(self.path, buffer_size=_BUFFER_BYTES, pre_buffer=False)

    def chunks(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        start = 1
        with self._file() as file:
            for batch in file.iter_batches(rows_per_chunk(len(self.names)), use_threads=False):
                chunk = batch.to_pandas(ignore_metadata=True, date_as_object=False)
                chunk = chunk.loc[:, chunk.columns.isin(self.names)].astype(dict.fromkeys(self._categories, "category"))
                advance(self.size * len(chunk) / file.metadata.num_rows)
                yield _numbered(chunk, start)
                start += len(chunk)


class Stata(Source):
    def _open(self, expected: Collection[str]) -> None:
        try:
            table = pd.read_stata(self.path)
        except (ValueError, struct.error, LookupError) as error:
            raise ValueError(f"it cannot be read as a Stata file ({error}). Save it again, or as CSV") from None
        require_few_columns(table.shape[1])
        self.names = list(table.columns)
        # Numbers of which only a few have a label, such as 99 for "refused", are not categories.
        partly_labelled = [
            name for name in table.select_dtypes("category") if table[name].cat.categories.dtype != "str"
        ]
        self._body = _numbered(table.astype(dict.fromkeys(partly_labelled, object)), 1)

    def chunks(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        advance(self.size)
        yield self._body


def _numbered(table: pd.DataFrame, start: int) -> pd.DataFrame:
    return table.set_axis(range(table.shape[1]), axis=1).set_axis(range(start, start + len(table)))
