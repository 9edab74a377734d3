"""DuckDB and SQLite, in this process."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from data import BATCH_ROWS, KEY
from peers.base import (
    CHANGED,
    ON_CONFLICT,
    VALUES,
    Commit,
    Peer,
    Rows,
    as_table,
    fsync,
    has_text_key,
)


class DuckDB(Peer):
    name = "duckdb"
    LOAD = (
        "BEGIN; CREATE OR REPLACE TABLE orders AS FROM incoming;"
        "ALTER TABLE orders ADD PRIMARY KEY (id); COMMIT"
    )
    # Measured 2-4x faster than MERGE or ON CONFLICT, which update each column in place.
    UPSERT = (
        "BEGIN; DELETE FROM orders WHERE id IN (SELECT id FROM incoming);"
        "INSERT INTO orders FROM incoming; COMMIT"
    )
    RESYNC = (
        f"BEGIN; CREATE TEMP TABLE changed AS {CHANGED};"
        "DELETE FROM orders WHERE id IN (SELECT id FROM changed);"
        "INSERT INTO orders FROM changed; DROP TABLE changed; COMMIT"
    )

    def __init__(self, root: Path) -> None:
        import duckdb

        super().__init__(root)
        config = {"preserve_insertion_order": False, "autoinstall_known_extensions": False}
        self.db = duckdb.connect(root / "orders.duckdb", config={**config})

    def version(self) -> str:
        return f"DuckDB {version('duckdb')}"

    def _run(self, sql: str, rows: Rows) -> None:
        with self.db.cursor() as cursor:
            cursor.register("incoming", rows).execute(sql)

    def _copy(self, rows: Rows, name: str, options: str) -> Path:
        path = self.root / name
        self._run(f"COPY incoming TO '{path}' ({options})", rows)
        fsync(path, self.root)
        return path

    def write_parquet(self, rows: Rows, codec: str) -> Path:
        level = ", COMPRESSION_LEVEL 1" if codec == "zstd" else ""
        return self._copy(rows, "orders.parquet", f"FORMAT parquet, COMPRESSION {codec}{level}")

    def write_csv(self, rows: Rows) -> Path:
        return self._copy(rows, "orders.csv", "FORMAT csv")

    def prepare(self, rows: pa.Table) -> None:
        self.load(rows)
        self.db.execute("CHECKPOINT")

    def load(self, rows: Rows) -> None:
        self._run(self.LOAD, rows)

    def upsert(self, rows: pa.Table) -> None:
        self._run(self.UPSERT, rows)

    def resync(self, rows: pa.Table) -> None:
        self._run(self.RESYNC, rows)

    def delete(self, keys: pa.Table) -> None:
        self._run("DELETE FROM orders WHERE id IN (FROM incoming)", keys)

    def keep(self, keys: pa.Table) -> None:
        self._run("DELETE FROM orders t WHERE NOT EXISTS (FROM incoming s WHERE s.id = t.id)", keys)

    def read(self) -> pa.Table:
        with self.db.cursor() as cursor:
            return cursor.sql("FROM orders").to_arrow_table(BATCH_ROWS)

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        with self.db.cursor() as cursor:

            def commit(rows: pa.Table) -> None:
                cursor.register("incoming", rows).execute(self.UPSERT)

            yield commit

    def close(self) -> None:
        self.db.close()


class SQLite(Peer):
    """Rows are sorted by key in Arrow first (timed), and timestamps are stored as integers."""

    name = "sqlite"
    UPSERT = f"INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?) {ON_CONFLICT}"
    RESYNC = f"{UPSERT} WHERE " + " OR ".join(f"{c} IS NOT excluded.{c}" for c in VALUES)

    def __init__(self, root: Path) -> None:
        from adbc_driver_sqlite import dbapi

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
        rows = rows.set_column(5, "ts", rows["ts"].cast(pa.int64()))
        return rows.combine_chunks().sort_by(KEY) if len(rows) > 1_000 else rows

    def prepare(self, rows: pa.Table) -> None:
        self.load(rows)
        self.control.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()

    def load(self, rows: Rows) -> None:
        self.schema = rows.schema
        key, kind = ("TEXT", "WITHOUT ROWID") if has_text_key(rows) else ("INTEGER", "")
        with self._transaction() as cursor:
            cursor.executescript("DROP TABLE IF EXISTS orders")
            cursor.executescript(
                f"CREATE TABLE orders (id {key} PRIMARY KEY, customer TEXT, status TEXT, "
                f"amount REAL, qty INTEGER, ts INTEGER, flag INTEGER, note TEXT) {kind}"
            )
            cursor.adbc_ingest("orders", self._encode(as_table(rows)), mode="append")

    def upsert(self, rows: pa.Table) -> None:
        rows = self._encode(rows)
        with self._transaction() as cursor:
            cursor.executemany(self.UPSERT, rows)

    def resync(self, rows: pa.Table) -> None:
        with self._transaction() as cursor:
            cursor.executemany(self.RESYNC, self._encode(rows))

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


class LazyDuckDB(DuckDB):
    """Lets the log grow to 1 GB, so that, as in PostgreSQL, no timed step includes a checkpoint."""

    name = "duckdb-lazy"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.db.execute("SET checkpoint_threshold = '1GB'")


class LazySQLite(SQLite):
    """Lets the log grow to 1 GB, like LazyDuckDB."""

    name = "sqlite-lazy"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.control.execute("PRAGMA wal_autocheckpoint=250000").fetchall()
