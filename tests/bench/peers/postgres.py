"""PostgreSQL."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from peers.base import (
    CHANGED,
    ON_CONFLICT,
    Commit,
    Peer,
    Rows,
)


class Postgres(Peer):
    """A private cluster on loopback TCP. Binaries come from $PG_BIN, or else from PATH."""

    name = "postgres"
    served = True
    SETTINGS = (
        "listen_addresses=127.0.0.1 unix_socket_directories= fsync=on synchronous_commit=on "
        "shared_buffers=2GB max_wal_size=8GB min_wal_size=2GB work_mem=256MB temp_buffers=1GB "
        "maintenance_work_mem=1GB random_page_cost=1.1 jit=off "
        # No background work while another peer is timed; prepare() does both.
        "autovacuum=off checkpoint_timeout=1h"
    )
    UPSERT = f"INSERT INTO orders SELECT * FROM incoming ORDER BY id {ON_CONFLICT}"
    SMALL = (
        "INSERT INTO orders SELECT * FROM unnest(%b::int8[], %b::text[], %b::text[], "
        f"%b::float8[], %b::int4[], %b::timestamptz[], %b::bool[], %b::text[]) {ON_CONFLICT}"
    )

    def __init__(self, root: Path) -> None:
        from adbc_driver_postgresql import dbapi

        super().__init__(root)
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(root, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._tool("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        options = " ".join(f"-c {s}" for s in [f"port={port}", *self.SETTINGS.split()])
        self._tool("pg_ctl", "start", "-l", str(root / "log"), "-o", options)
        self.uri = f"postgresql://bench@127.0.0.1:{port}/postgres"
        self.db = dbapi.connect(self.uri)

    def _tool(self, tool: str, *args: str) -> None:
        command = [os.path.join(os.environ.get("PG_BIN", ""), tool), "-D", "data", *args]
        subprocess.run(
            command, check=True, cwd=self.root, user=self.user, stdout=subprocess.DEVNULL
        )

    def _connect(self) -> Any:
        import psycopg

        return psycopg.connect(self.uri, autocommit=True)

    def version(self) -> str:
        with self._connect() as db:
            number = db.execute("SHOW server_version").fetchone()[0]
        return (
            f"PostgreSQL {number}, ADBC {version('adbc-driver-postgresql')}, "
            f"psycopg {version('psycopg')}"
        )

    def _staged(self, sql: str, rows: pa.Table) -> None:
        with self.db.cursor() as cursor:
            cursor.adbc_ingest("incoming", rows, temporary=True)
            cursor.executescript("ANALYZE incoming (id)")
            cursor.executescript(sql)
            cursor.executescript("DROP TABLE incoming")
        self.db.commit()

    def prepare(self, rows: pa.Table) -> None:
        with self._connect() as db:
            db.execute("DROP TABLE IF EXISTS orders")
            db.execute("CHECKPOINT")  # first, so the timed step pays for no full-page images
            self.load(rows)
            db.execute("VACUUM ANALYZE orders")

    def load(self, rows: Rows) -> None:
        with self.db.cursor() as cursor:
            cursor.adbc_ingest("orders", rows, mode="replace")
            cursor.executescript("ALTER TABLE orders ADD PRIMARY KEY (id)")
        self.db.commit()

    def upsert(self, rows: pa.Table) -> None:
        self._staged(self.UPSERT, rows)

    def resync(self, rows: pa.Table) -> None:
        self._staged(f"INSERT INTO orders {CHANGED} {ON_CONFLICT}", rows)  # beats MERGE

    def delete(self, keys: pa.Table) -> None:
        self._staged("DELETE FROM orders t USING incoming s WHERE s.id = t.id", keys)

    def keep(self, keys: pa.Table) -> None:
        self._staged(
            "DELETE FROM orders t WHERE NOT EXISTS (SELECT FROM incoming s WHERE s.id = t.id)", keys
        )

    def read(self) -> pa.Table:
        with self.db.cursor() as cursor:
            rows = cursor.execute("SELECT * FROM orders").fetch_arrow_table()
        self.db.commit()
        return rows

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        with self._connect() as db, db.cursor() as cursor:
            yield lambda rows: cursor.execute(
                self.SMALL, [column.to_pylist() for column in rows.columns], prepare=True
            )

    @contextmanager
    def subscriber(self) -> Iterator[Callable[[], None]]:
        with self._connect() as db:
            db.execute(
                "CREATE OR REPLACE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS "
                "$$ BEGIN NOTIFY orders; RETURN NULL; END $$;"
                "CREATE TRIGGER announce AFTER INSERT OR UPDATE ON orders "
                "EXECUTE FUNCTION announce(); LISTEN orders"
            )

            def wait() -> None:
                if not list(db.notifies(timeout=10, stop_after=1)):
                    raise TimeoutError("no notification")

            yield wait

    def close(self) -> None:
        try:
            self.db.close()
        finally:
            self._tool("pg_ctl", "stop", "-m", "immediate")
