"""SQLite, in this process."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
from adbc_driver_sqlite import dbapi

from data import BATCH_ROWS, KEY, STAMPS, key_of
from peers.base import (
    Commit,
    Peer,
    Rows,
    as_table,
    is_stamped,
    key_list,
    on_conflict,
    values_of,
)


class SQLite(Peer):
    """Rows are sorted by key in Arrow first (timed), timestamps are integers, decimals text."""

    name = "sqlite"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.db = dbapi.connect(str(root / "orders.sqlite"), autocommit=True)
        self.control, self.cursor = self.db.cursor(), self.db.cursor()
        self.lock = threading.Lock()  # one writer at a time, without SQLite's sleeping retries
        for pragma in [
            "journal_mode=WAL",
            "synchronous=FULL",
            "cache_size=-2000000",
            "temp_store=2",
        ]:
            self.control.execute(f"PRAGMA {pragma}").fetchall()

    def version(self) -> str:
        (number,) = self.control.execute("SELECT sqlite_version()").fetchall()[0]
        return f"SQLite {number}, ADBC {version('adbc-driver-sqlite')}"

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self.lock:
            self.control.executescript("BEGIN IMMEDIATE")
            try:
                yield self.cursor
            except BaseException:
                self.control.executescript("ROLLBACK")
                raise
            self.control.executescript("COMMIT")

    @staticmethod
    def _encode(rows: pa.Table) -> pa.Table:
        for at, field in enumerate(rows.schema):
            if pa.types.is_timestamp(field.type) or pa.types.is_decimal(field.type):
                stored = pa.string() if pa.types.is_decimal(field.type) else pa.int64()
                rows = rows.set_column(at, field.name, rows.column(at).cast(stored))
        if len(rows) <= 1_000:
            return rows
        return rows.combine_chunks().sort_by([(name, "ascending") for name in key_of(rows.schema)])

    @staticmethod
    def _declare(field: pa.Field) -> str:
        if pa.types.is_string(field.type):
            return f"{field.name} TEXT"
        return f"{field.name} {'REAL' if pa.types.is_floating(field.type) else 'INTEGER'}"

    def prepare(self, rows: pa.Table) -> None:
        self.load(rows)
        self.control.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()

    def load(self, rows: Rows) -> None:
        self.schema, rows = rows.schema, self._encode(as_table(rows))
        key, columns = key_list(rows.schema), ", ".join(map(self._declare, rows.schema))
        kind = "" if key == KEY and pa.types.is_integer(rows[KEY].type) else "WITHOUT ROWID"
        with self._transaction() as cursor:
            cursor.executescript("DROP TABLE IF EXISTS orders")
            cursor.executescript(f"CREATE TABLE orders ({columns}, PRIMARY KEY ({key})) {kind}")
            cursor.adbc_ingest("orders", rows, mode="append")

    def _upsert(self, incoming: pa.Schema) -> str:
        stamps = STAMPS if is_stamped(self.schema) else []
        values = ["?"] * len(incoming) + [str(time.time_ns() // 1_000)] * len(stamps)
        return (
            f"INSERT INTO orders ({', '.join(incoming.names + stamps)}) "
            f"VALUES ({', '.join(values)}) {on_conflict(incoming, bool(stamps))}"
        )

    def upsert(self, rows: pa.Table) -> None:
        rows = self._encode(rows)
        with self._transaction() as cursor:
            cursor.executemany(self._upsert(rows.schema), rows)

    def resync(self, rows: pa.Table) -> None:
        differs = " OR ".join(f"{name} IS NOT excluded.{name}" for name in values_of(rows.schema))
        with self._transaction() as cursor:
            cursor.executemany(f"{self._upsert(rows.schema)} WHERE {differs}", self._encode(rows))

    def delete(self, keys: pa.Table) -> None:
        with self._transaction() as cursor:
            cursor.executemany("DELETE FROM orders WHERE id = ?", keys.sort_by(KEY))

    def keep(self, keys: pa.Table) -> None:
        with self._transaction() as cursor:
            cursor.executescript("CREATE TEMP TABLE kept (id INTEGER PRIMARY KEY)")
            cursor.executemany("INSERT INTO kept VALUES (?)", keys.sort_by(KEY))
            cursor.executescript("DELETE FROM orders WHERE id NOT IN kept")
            cursor.executescript("DROP TABLE kept")

    def read(self) -> pa.Table:
        with self.lock, self.db.cursor() as cursor:
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            return cursor.execute("SELECT * FROM orders").fetch_arrow_table().cast(self.schema)

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        yield self.upsert

    def close(self) -> None:
        self.cursor.close()
        self.control.close()
        self.db.close()


class LazySQLite(SQLite):
    """Lets the log grow to 1 GB, like LazyDuckDB."""

    name = "sqlite-lazy"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.control.execute("PRAGMA wal_autocheckpoint=250000").fetchall()
