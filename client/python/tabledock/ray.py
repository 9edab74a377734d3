"""Ray Data's datasink and datasource: atomic writes and parallel reads.

rows.write_datasink(TabledockDatasink(dataset="sales/orders", mode="replace"))
ray.data.read_datasource(TabledockDatasource("sales/orders"))
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import pyarrow as pa
from ray.data import DataContext, Datasink, Datasource, ReadTask
from ray.data.block import Block, BlockAccessor, BlockMetadata
from ray.data.datasource import WriteResult

from .client import Client
from .job import Job
from .replies import Receipt
from .requests import ReadOptions, SaveRequest


@dataclass(frozen=True, order=True)
class _Staged:
    task: int
    parts: list[str]


class TabledockDatasink(Datasink[_Staged]):
    """Takes the keys of `Client.save`. After the write, `receipt` says what it did."""

    def __init__(self, client: Client | None = None, **request: Unpack[SaveRequest]) -> None:
        self.receipt: Receipt | None = None
        self._job = Job(client or Client(), request)
        self._schema: pa.Schema | None = None

    def on_write_start(self, schema: pa.Schema | None = None) -> None:
        self._schema = schema

    def write(self, blocks: Iterable[Block], ctx: Any) -> _Staged:
        tables = (BlockAccessor.for_block(block).to_arrow() for block in blocks)
        batches = (batch for table in tables for batch in table.to_batches())
        return _Staged(ctx.task_idx, self._job.stage(batches))

    def on_write_complete(self, write_result: WriteResult[_Staged]) -> None:
        parts = [part for staged in sorted(write_result.write_returns) for part in staged.parts]
        self.receipt = self._job.commit(parts, self._schema)


class TabledockDatasource(Datasource):
    """Reads one version of a table, with a task for each piece of `Client.split`."""

    def __init__(
        self, table: str, client: Client | None = None, *, columns: list[str] | None = None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._table = table
        self._client = client or Client()
        self._split = self._client.split(table)
        self._options: ReadOptions = {} if columns is None else {"columns": columns}
        no_rows: ReadOptions = {**self._options, "limit": 0}
        self._schema = self._client.read(table, **no_rows).schema.remove_metadata()

    def estimate_inmemory_data_size(self) -> int:
        return self._split.description.bytes

    def get_read_tasks(
        self,
        parallelism: int,
        per_task_row_limit: int | None = None,
        data_context: DataContext | None = None,
    ) -> list[ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None, input_files=None)
        reads = (
            partial(_read, self._client, self._table, piece | self._options)
            for piece in self._split.pieces
        )
        return [ReadTask(read, unknown, self._schema, per_task_row_limit) for read in reads]


def _read(client: Client, table: str, piece: ReadOptions) -> Iterator[pa.Table]:
    for batch in client.stream(table, **piece):
        # Ray compares the schemas of blocks, and each read's cursor differs.
        yield pa.table(batch).replace_schema_metadata()
