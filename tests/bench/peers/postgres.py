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

import psycopg
import pyarrow as pa
from adbc_driver_postgresql import dbapi

from data import STAMPS
from peers.base import Commit, Peer, Rows, changed_rows, is_stamped, key_list, on_conflict


class Postgres(Peer):
    """A private cluster on loopback TCP. Binaries come from $PG_BIN, or else from PATH."""

    name = "postgres"
    served = True
    SETTINGS = (
        "listen_addresses=127.0.0.1 unix_socket_directories= fsync=on synchronous_commit=on "
        "shared_buffers=2GB max_wal_size=8GB min_wal_size=2GB work_mem=256MB temp_buffers=1GB "
        "maintenance_work_mem=1GB random_page_cost=1.1 jit=off max_connections=120 "
        # No background work while another peer is timed; prepare() does both.
        "autovacuum=off checkpoint_timeout=1h"
    )
    SMALL = (
        "INSERT INTO orders SELECT * FROM unnest(%b::int8[], %b::text[], %b::text[], "
        "%b::float8[], %b::int4[], %b::timestamptz[], %b::bool[], %b::text[])"
    )

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(root, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._tool("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.options = " ".join(f"-c {s}" for s in [f"port={port}", *self.SETTINGS.split()])
        self.uri = f"postgresql://bench@127.0.0.1:{port}/postgres"
        self._start()

    def _start(self) -> None:
        self._tool("pg_ctl", "start", "-l", str(self.root / "log"), "-o", self.options)
        self.db = dbapi.connect(self.uri)

    def restart(self) -> None:
        self.db.close()
        self._tool("pg_ctl", "stop")
        self._start()

    def processes(self) -> list[int]:
        first = (self.root / "data/postmaster.pid").read_text().split()[0]
        children = Path(f"/proc/{first}/task/{first}/children").read_text().split()
        return [int(process) for process in [first, *children]]

    def _tool(self, tool: str, *args: str) -> None:
        command = [os.path.join(os.environ.get("PG_BIN", ""), tool), "-D", "data", *args]
        subprocess.run(
            command, check=True, cwd=self.root, user=self.user, stdout=subprocess.DEVNULL
        )

    def _connect(self) -> Any:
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
            cursor.executescript(f"ANALYZE incoming ({key_list(rows.schema)})")
            cursor.executescript(sql)
            cursor.executescript("DROP TABLE incoming")
        self.db.commit()

    def prepare(self, rows: pa.Table) -> None:
        with self._connect() as db:
            db.execute("DROP TABLE IF EXISTS orders")
            db.execute("CHECKPOINT")  # first, so the timed step pays for no full-page images
            self.load(rows)
            db.execute("VACUUM ANALYZE orders")

    def _load(self, table: str, rows: Rows) -> None:
        with self.db.cursor() as cursor:
            cursor.adbc_ingest(table, rows, mode="replace")
            cursor.executescript(f"ALTER TABLE {table} ADD PRIMARY KEY ({key_list(rows.schema)})")
        self.db.commit()

    def load(self, rows: Rows) -> None:
        self.schema = rows.schema
        self._load("orders", rows)

    def load_another(self, rows: pa.Table) -> None:
        self._load("another", rows)

    def upsert(self, rows: pa.Table) -> None:
        stamps = STAMPS if is_stamped(self.schema) else []
        self._staged(
            f"INSERT INTO orders ({', '.join(rows.column_names + stamps)}) "
            f"SELECT *{', now()' * len(stamps)} FROM incoming ORDER BY {key_list(rows.schema)} "
            + on_conflict(rows.schema, bool(stamps)),
            rows,
        )

    def resync(self, rows: pa.Table) -> None:
        insert = f"INSERT INTO orders {changed_rows(rows.schema)} {on_conflict(rows.schema)}"
        self._staged(insert, rows)  # beats MERGE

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
        sql = f"{self.SMALL} {on_conflict(self.schema)}"
        with self._connect() as db, db.cursor() as cursor:
            yield lambda rows: cursor.execute(
                sql, [column.to_pylist() for column in rows.columns], prepare=True
            )

    @contextmanager
    def subscriber(self) -> Iterator[Callable[[], None]]:
        with self._connect() as db:
            db.execute(
                "CREATE OR REPLACE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS "
                "$$ BEGIN NOTIFY orders; RETURN NULL; END $$;"
                "CREATE OR REPLACE TRIGGER announce AFTER INSERT OR UPDATE ON orders "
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
