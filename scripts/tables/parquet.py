"""Parquet files, whose columns come with names and types."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .sources import Advance, Source, numbered, require_few_columns, rows_per_chunk

_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")
"""How the names begin under which pandas and Dask store an index that has none."""
_BUFFER_BYTES = 2**20
"""Without a buffer, Arrow holds a whole row group, which may be the whole file."""
_LONG_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
"""Beside a null, Arrow would make floats of them, in which long ids merge."""
_BYTES = (pa.binary(), pa.large_binary())
"""Some programs store text so."""


class Parquet(Source):
    def _open(self, expected: Collection[str]) -> None:
        with self._file() as file:
            schema = file.schema_arrow
        self.names = list(filter(_is_named, schema.names))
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
                arrays = [batch.column(k) for k, name in enumerate(batch.schema.names) if _is_named(name)]
                chunk = pd.DataFrame({j: self._column(j, array) for j, array in enumerate(arrays)})
                advance(self.size * len(chunk) / file.metadata.num_rows)
                yield numbered(chunk, start)
                start += len(chunk)

    def _column(self, j: int, array: pa.Array) -> pd.Series:
        """One that cannot be read is empty, and an error only if it is used."""
        with suppress(pa.ArrowException, ValueError):
            cells = array.cast(pa.large_string()) if array.type in _BYTES else array
            column = cells.to_pandas(date_as_object=False, types_mapper=_LONG_INTEGERS.get)
            if column.dtype != object or not column.dropna().head(1).map(pd.api.types.is_list_like).any():
                return column.astype("category") if self.names[j] in self._categories else column
        self.faults[j] = f"holds {array.type}, and not numbers, text or dates. Convert it, or leave it out with --drop"
        return pd.Series(np.nan, range(len(array)))


def _is_named(name: str) -> bool:
    return not name.startswith(_UNNAMED_INDEXES)
