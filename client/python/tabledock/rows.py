"""From anything with the Arrow stream interface to batches of a good size for the wire."""

import math
import sys
from collections.abc import Iterator
from typing import Any, Protocol

import pyarrow as pa

MESSAGE_BYTES = 2 << 20
KEPT_BYTES = 256 << 20


class ArrowStream(Protocol):
    """A pyarrow table, batch or reader, a pandas or polars frame, a DuckDB relation, and so on."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Rows:
    """Reads its source once, and keeps what it read so that a broken upload can start over."""

    def __init__(self, data: ArrowStream, *, keep: bool) -> None:
        data = _with_named_index(data)
        self._reader = _reader(data)
        given = self._reader.schema
        self.schema: pa.Schema = pa.schema(map(_without_views, given), given.metadata)
        self._is_plain = self.schema.equals(given)
        self._kept: list[pa.RecordBatch] | None = [] if keep else None
        self._room = math.inf if isinstance(data, pa.Table) else KEPT_BYTES

    @property
    def can_start_over(self) -> bool:
        return self._kept is not None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for batch in self._kept or ():
            yield from _split(batch)
        while (batch := self._pull()) is not None:
            yield from _split(batch)

    def _pull(self) -> pa.RecordBatch | None:
        # A source that has failed may look finished afterwards, so its failure ends all retries.
        kept, self._kept = self._kept, None
        batch = next(self._reader, None)
        if batch is None:
            self._kept = kept
            return None
        if not self._is_plain:
            batch = batch.cast(self.schema)
        if kept is not None and self._room > 0:
            self._room -= batch.nbytes
            kept.append(batch)
            self._kept = kept
        return batch


def _with_named_index(data: ArrowStream) -> Any:
    """pandas' own stream drops an index of consecutive numbers, and makes a column of any other."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.DataFrame):
        return data
    return pa.Table.from_pandas(data, preserve_index=any(data.index.names))


def _reader(data: ArrowStream) -> pa.RecordBatchReader:
    # A reader is used as it is, because the C interface turns its exceptions into text.
    if isinstance(data, pa.RecordBatchReader):
        return data
    return pa.RecordBatchReader.from_stream(data)


def _split(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    rows = max(1, batch.num_rows * MESSAGE_BYTES // max(1, batch.nbytes))
    for start in range(0, batch.num_rows, rows):
        yield batch.slice(start, rows)


def _without_views(column: pa.Field) -> pa.Field:
    """Each slice of a view column would carry the whole column's text over the wire."""
    kind = column.type
    if pa.types.is_string_view(kind):
        kind = pa.large_string()
    elif pa.types.is_binary_view(kind):
        kind = pa.large_binary()
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_without_views, kind))
    elif pa.types.is_list(kind):
        kind = pa.list_(_without_views(kind.value_field))
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_without_views(kind.value_field), kind.list_size)
    elif pa.types.is_map(kind):
        kind = pa.map_(_without_views(kind.key_field), _without_views(kind.item_field))
    elif pa.types.is_dictionary(kind):
        values = _without_views(column.with_type(kind.value_type)).type
        kind = pa.dictionary(kind.index_type, values, kind.ordered)
    return column.with_type(kind)
