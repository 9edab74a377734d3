"""Spark's Python data source `tabledock`: atomic writes, streaming writes and parallel reads.

spark.dataSource.register(TabledockDataSource)
frame.write.format("tabledock").mode("overwrite").save("sales/orders")
spark.read.format("tabledock").load("sales/orders")
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast, get_origin, get_type_hints

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceReader,
    DataSourceStreamArrowWriter,
    InputPartition,
    WriterCommitMessage,
)
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from .client import Client
from .errors import Invalid, Mismatch
from .job import Job
from .requests import ReadOptions, SaveRequest

# These are the client's or Spark's own. Every other option belongs to the save request.
_NOT_IN_REQUEST = {"server", "token", "ca_cert", "path", "checkpointlocation", "queryname"}
# Arrow types that Spark lacks, and the ones that hold all their values.
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
}


class TabledockDataSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "tabledock"

    def schema(self) -> StructType:
        with self._client() as client:
            stored = client.read(self._table(), columns=self._columns(), limit=0).schema
        widened = [column.with_type(_WIDER.get(column.type, column.type)) for column in stored]
        return from_arrow_schema(pa.schema(widened))

    def reader(self, schema: StructType) -> DataSourceReader:
        return _Reader(self._client(), self._table(), _arrow(schema))

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        return _BatchWriter(self._job(overwrite), _arrow(schema))

    def streamWriter(self, schema: StructType, overwrite: bool) -> DataSourceStreamArrowWriter:
        if "idempotency_key" in self.options:
            raise Invalid("idempotency_key doesn't apply to a stream: each epoch gets its own")
        return _StreamWriter(self._job(overwrite), _arrow(schema), overwrite)

    def _client(self) -> Client:
        option = self.options.get
        return Client(option("server"), token=option("token"), ca_cert=option("ca_cert"))

    def _table(self) -> str:
        if "path" not in self.options:
            raise Invalid('name the table to read, as in .load("sales/orders")')
        return self.options["path"]

    def _columns(self) -> Any:
        return _typed("columns", self.options["columns"]) if "columns" in self.options else None

    def _job(self, overwrite: bool) -> Job:
        request: dict[str, object] = {"mode": "replace" if overwrite else "append"}
        if "path" in self.options:
            request["dataset"] = self.options["path"]
        for key in self.options.keys() - _NOT_IN_REQUEST:
            request[key] = _typed(key, self.options[key])
        return Job(self._client(), cast(SaveRequest, request))


def _typed(key: str, text: str) -> object:
    """Spark's options are all text: JSON for what isn't, or commas for a list of names."""
    kind = get_type_hints(SaveRequest).get(key)
    if kind == list[str] and not text.startswith("["):
        return [name.strip() for name in text.split(",")]
    if (get_origin(kind) or kind) not in (bool, int, list, dict, Sequence, Mapping):
        return text
    try:
        return json.loads(text.lower() if kind is bool else text)
    except ValueError as error:
        raise Invalid(f"the option {key} takes JSON, and {text!r} is not: {error}") from None


def _arrow(schema: StructType) -> pa.Schema:
    """In UTC, so that a table's types don't depend on the writing session's time zone."""
    return to_arrow_schema(schema, timezone="UTC")


@dataclass
class _Reader(DataSourceReader):
    client: Client
    table: str
    schema: pa.Schema

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(piece) for piece in self.client.split(self.table).pieces]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        piece: ReadOptions = partition.value | {"columns": self.schema.names}
        for batch in self.client.stream(self.table, **piece):
            columns = [*map(self._convert, batch.columns, self.schema)]
            yield pa.record_batch(columns, schema=self.schema)

    def _convert(self, values: pa.Array, column: pa.Field) -> pa.Array:
        try:
            return values.cast(column.type)
        except pa.ArrowException as error:
            raise Mismatch(f"{self.table}: Spark can't hold {column.name!r}: {error}") from None


@dataclass
class _Staged(WriterCommitMessage):
    parts: list[str]
    query: str | None
    """A streaming query's id, which lasts as long as its checkpoint. Only tasks are told it."""


_Messages = list[WriterCommitMessage | None]


def _parts(messages: _Messages) -> list[str]:
    return [part for each in messages if isinstance(each, _Staged) for part in each.parts]


@dataclass
class _Stager:
    job: Job
    schema: pa.Schema

    def write(self, iterator: Iterator[pa.RecordBatch]) -> _Staged:
        task = TaskContext.get()
        query = task.getLocalProperty("sql.streaming.queryId") if task else None
        return _Staged(self.job.stage(batch.cast(self.schema) for batch in iterator), query)


class _BatchWriter(_Stager, DataSourceArrowWriter):
    def commit(self, messages: _Messages) -> None:
        self.job.commit(_parts(messages), self.schema)

    def abort(self, messages: _Messages) -> None:
        self.job.abort(_parts(messages))


@dataclass
class _StreamWriter(_Stager, DataSourceStreamArrowWriter):
    overwrite: bool

    def commit(self, messages: _Messages, batchId: int) -> None:
        parts, request = _parts(messages), self.job.request.copy()
        if not (parts or self.overwrite or request.get("allow_empty")):
            return
        # Spark repeats an epoch whose commit it didn't get to record.
        if messages and isinstance(task := messages[0], _Staged):
            if task.query is None:
                raise Invalid("Spark gave no query id, so a repeated epoch would be saved twice")
            request["idempotency_key"] = f"spark/{task.query}/{batchId}"
        replace(self.job, request=request).commit(parts, self.schema)

    def abort(self, messages: _Messages, batchId: int) -> None:
        self.job.abort(_parts(messages))
