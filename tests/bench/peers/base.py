"""What every adapter does, and the SQL that several share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, TypeAlias

import pyarrow as pa

from data import STAMPS, key_of

# Workloads always pass a Table. serve.py passes the incoming stream to load and write_file.
Rows: TypeAlias = pa.Table | pa.RecordBatchReader
Commit = Callable[[pa.Table], None]


def values_of(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if name not in key_of(schema)]


def key_list(schema: pa.Schema) -> str:
    return ", ".join(key_of(schema))


def on_conflict(schema: pa.Schema, stamped: bool = False) -> str:
    changed = values_of(schema) + ["updated"] * stamped
    updates = ", ".join(f"{name} = excluded.{name}" for name in changed)
    return f"ON CONFLICT ({key_list(schema)}) DO UPDATE SET {updates}"


def changed_rows(schema: pa.Schema) -> str:
    differs = " OR ".join(f"t.{name} IS DISTINCT FROM s.{name}" for name in values_of(schema))
    return (
        f"SELECT s.* FROM incoming s LEFT JOIN orders t USING (id) WHERE t.id IS NULL OR {differs}"
    )


def is_stamped(schema: pa.Schema) -> bool:
    return STAMPS[0] in schema.names


class Peer:
    """A system under test, holding one keyed table in the scratch folder `root`.

    Every write returns only once it is durable. A peer takes part in the workloads
    whose methods it overrides.
    """

    name: ClassVar[str]
    served: ClassVar[bool] = False  # True if the data crosses a socket to another process

    def __init__(self, root: Path) -> None:
        self.root = root
        self.schema = pa.schema([])  # of the keyed table, once it is loaded

    @classmethod
    def supports(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(Peer, method)

    def version(self) -> str:
        raise NotImplementedError

    def processes(self) -> list[int]:
        """The ids of a served peer's processes."""
        return []

    def restart(self) -> None:
        """Not timed: stop cleanly, and start again on the same files."""
        raise NotImplementedError

    def write_parquet(self, rows: Rows, codec: str) -> Path:
        """Create a Parquet file with "zstd" (level 1) or "snappy"."""
        raise NotImplementedError

    def write_csv(self, rows: Rows) -> Path:
        raise NotImplementedError

    def write_ipc(self, rows: Rows) -> Path:
        raise NotImplementedError

    @contextmanager
    def written(self, result: Path) -> Iterator[list[Path]]:
        """Not timed: the files of what a write_* method returned. They are removed afterwards."""
        yield [result]
        result.unlink()

    def settle(self) -> None:
        """Wait for any work that continues after an acknowledgement."""

    def prepare(self, rows: pa.Table) -> None:
        """Not timed: make the table hold `rows`, with any upkeep done."""
        self.load(rows)

    def load(self, rows: Rows) -> None:
        """Replace the table's contents."""
        raise NotImplementedError

    def load_another(self, rows: pa.Table) -> None:
        """Replace the contents of a second keyed table."""
        raise NotImplementedError

    def upsert(self, rows: pa.Table) -> None:
        """Stored columns that `rows` lack keep their values, but for the stamps."""
        raise NotImplementedError

    def resync(self, rows: pa.Table) -> None:
        """Upsert rows of which few have changed."""
        raise NotImplementedError

    def delete(self, keys: pa.Table) -> None:
        raise NotImplementedError

    def keep(self, keys: pa.Table) -> None:
        """Delete every row except those with these keys."""
        raise NotImplementedError

    def read(self) -> pa.Table:
        raise NotImplementedError

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        """A connection for one thread. Each call of the function commits one small upsert."""
        raise NotImplementedError

    @contextmanager
    def subscriber(self) -> Iterator[Callable[[], None]]:
        """A separate connection. Each call of the function waits for the next change."""
        raise NotImplementedError

    def close(self) -> None:
        pass


def fsync(*paths: Path) -> None:
    for path in paths:
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


def as_table(rows: Rows) -> pa.Table:
    return rows if isinstance(rows, pa.Table) else rows.read_all()


def as_stream(rows: Rows) -> pa.RecordBatchReader:
    return rows.to_reader() if isinstance(rows, pa.Table) else rows
