"""DuckDB, in this process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import duckdb
import pyarrow as pa

from data import BATCH_ROWS
from peers.base import (
    Commit,
    Peer,
    Rows,
    changed_rows,
    fsync,
    key_list,
)


class DuckDB(Peer):
    name = "duckdb"

    def __init__(self, root: Path) -> None:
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
        self.schema = rows.schema
        self._run(
            "BEGIN; CREATE OR REPLACE TABLE orders AS FROM incoming;"
            f"ALTER TABLE orders ADD PRIMARY KEY ({key_list(rows.schema)}); COMMIT",
            rows,
        )

    def _put(self, source: str) -> str:
        """Measured 2-4x faster than MERGE or ON CONFLICT, which update each column in place."""
        key = key_list(self.schema)
        return (
            f"DELETE FROM orders WHERE ({key}) IN (SELECT {key} FROM {source});"
            f"INSERT INTO orders FROM {source}"
        )

    def _put_query(self, query: str) -> str:
        return (
            f"BEGIN; CREATE TEMP TABLE changed AS {query}; {self._put('changed')};"
            "DROP TABLE changed; COMMIT"
        )

    def _upsert(self, incoming: pa.Schema) -> str:
        if len(incoming) == len(self.schema):
            return f"BEGIN; {self._put('incoming')}; COMMIT"
        given = {name: f"s.{name}" for name in incoming.names}
        given |= {"created": "coalesce(t.created, now())", "updated": "now()"}
        columns = ", ".join(f"{given.get(n, f't.{n}')} AS {n}" for n in self.schema.names)
        return self._put_query(f"SELECT {columns} FROM incoming s LEFT JOIN orders t USING (id)")

    def upsert(self, rows: pa.Table) -> None:
        self._run(self._upsert(rows.schema), rows)

    def resync(self, rows: pa.Table) -> None:
        self._run(self._put_query(changed_rows(rows.schema)), rows)

    def delete(self, keys: pa.Table) -> None:
        self._run("DELETE FROM orders WHERE id IN (FROM incoming)", keys)

    def keep(self, keys: pa.Table) -> None:
        self._run("DELETE FROM orders t WHERE NOT EXISTS (FROM incoming s WHERE s.id = t.id)", keys)

    def read(self) -> pa.Table:
        with self.db.cursor() as cursor:
            return cursor.sql("FROM orders").to_arrow_table(BATCH_ROWS)

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        sql = self._upsert(self.schema)
        with self.db.cursor() as cursor:

            def commit(rows: pa.Table) -> None:
                cursor.register("incoming", rows).execute(sql)

            yield commit

    def close(self) -> None:
        self.db.close()


class LazyDuckDB(DuckDB):
    """Lets the log grow to 1 GB, so that, as in PostgreSQL, no timed step includes a checkpoint."""

    name = "duckdb-lazy"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.db.execute("SET checkpoint_threshold = '1GB'")
