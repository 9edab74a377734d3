"""Delta and Lance, in this process."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa

from data import BATCH_ROWS, KEY
from peers.base import (
    Commit,
    Peer,
    Rows,
    fsync,
)


class Delta(Peer):
    """delta-rs 1.8 fsyncs files and folders itself (seen with strace). Keys are not enforced."""

    name = "delta"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.path = root / "orders"

    def version(self) -> str:
        return f"deltalake {version('deltalake')}"

    def _open(self) -> Any:
        from deltalake import DeltaTable

        return DeltaTable(self.path)

    def _merge(self, rows: pa.Table, table: Any = None) -> Any:
        return (table or self._open()).merge(
            rows, "t.id = s.id", source_alias="s", target_alias="t", streamed_exec=False
        )

    def _upsert(self, rows: pa.Table, table: Any = None) -> None:
        merge = self._merge(rows, table)
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def prepare(self, rows: pa.Table) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.load(rows)

    def load(self, rows: Rows) -> None:
        from deltalake import write_deltalake

        write_deltalake(self.path, rows, mode="overwrite")

    def upsert(self, rows: pa.Table) -> None:
        self._upsert(rows)

    def resync(self, rows: pa.Table) -> None:
        self._upsert(rows)  # an "only if changed" condition measured slower

    def delete(self, keys: pa.Table) -> None:
        self._merge(keys).when_matched_delete().execute()

    def keep(self, keys: pa.Table) -> None:
        self._merge(keys).when_not_matched_by_source_delete().execute()

    def read(self) -> pa.Table:
        return pa.table(self._open().scan())

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        table = self._open()

        def commit(rows: pa.Table) -> None:
            table.update_incremental()
            self._upsert(rows, table)

        yield commit


class Lance(Peer):
    """Lance does not fsync, so _sync does. Keys are not enforced."""

    name = "lance"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.path = root / "orders"
        self.synced: set[str] = set()
        os.environ.setdefault("LANCE_LOG", "error")

    def prepare(self, rows: pa.Table) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.synced.clear()
        self.load(rows)

    def _sync(self) -> None:
        for folder, _, names in os.walk(self.path):
            new = {f"{folder}/{name}" for name in names} - self.synced
            for path in new:
                with suppress(FileNotFoundError):  # another writer's temporary file
                    fsync(Path(path))
            if new:
                fsync(Path(folder))
            self.synced |= new

    def version(self) -> str:
        return f"pylance {version('pylance')}"

    def _open(self) -> Any:
        import lance

        return lance.dataset(self.path)

    def _upsert(self, rows: pa.Table, table: Any = None) -> None:
        merge = (self._open() if table is None else table).merge_insert(KEY)
        merge.when_matched_update_all().when_not_matched_insert_all().execute(rows)
        self._sync()

    def load(self, rows: Rows) -> None:
        import lance

        lance.write_dataset(rows, self.path, mode="overwrite")
        self._sync()

    def upsert(self, rows: pa.Table) -> None:
        self._upsert(rows)

    def resync(self, rows: pa.Table) -> None:
        self._upsert(rows)  # an "only if changed" condition measured 11x slower

    def delete(self, keys: pa.Table) -> None:
        self._open().merge_insert(KEY).when_matched_delete().execute(keys)
        self._sync()

    def keep(self, keys: pa.Table) -> None:
        self._open().merge_insert(KEY).when_not_matched_by_source_delete().execute(keys)
        self._sync()

    def read(self) -> pa.Table:
        return self._open().to_table(batch_size=BATCH_ROWS)

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        table = self._open()
        if not table.has_index:  # not timed; it helps small commits and slows bulk ones
            table.create_scalar_index(KEY, "BTREE")
            self._sync()
        yield lambda rows: self._upsert(rows, table)
