"""Adapters behind a Flight server."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from pyarrow import flight

from peers.arrow import PyArrow
from peers.base import (
    Commit,
    Peer,
    Rows,
)
from peers.duck import DuckDB, LazyDuckDB
from peers.sqlite import LazySQLite, SQLite


class Served(Peer):
    """Another adapter, `inner`, behind serve.py's Flight server in a process of its own."""

    served = True
    inner: ClassVar[type[Peer]]

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._start()

    def _start(self) -> None:
        script = str(Path(__file__).parents[1] / "serve.py")
        command = [sys.executable, script, self.inner.name, str(self.root)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout
        self.uri = f"grpc://127.0.0.1:{int(self.process.stdout.readline())}"
        self.client = self.connect()

    @classmethod
    def supports(cls, method: str) -> bool:
        return cls.inner.supports("read" if method == "restart" else method)

    def restart(self) -> None:
        self.close()
        self._start()
        self.put(self.client, self.schema.empty_table(), "remember")

    def processes(self) -> list[int]:
        return [self.process.pid]

    def connect(self) -> flight.FlightClient:
        client = flight.connect(self.uri)
        list(client.do_action("version"))  # opens the connection
        return client

    @staticmethod
    def put(client: flight.FlightClient, rows: Rows, *call: str) -> str:
        descriptor = flight.FlightDescriptor.for_command(json.dumps(call))
        writer, replies = client.do_put(descriptor, rows.schema)
        with writer:
            writer.write_table(rows)
            writer.done_writing()
            reply = replies.read()
        return str(reply.to_pybytes().decode())

    def version(self) -> str:
        return str(next(self.client.do_action("version")).body.to_pybytes().decode())

    def write_parquet(self, rows: Rows, codec: str) -> Path:
        return Path(self.put(self.client, rows, "write_parquet", codec))

    def write_csv(self, rows: Rows) -> Path:
        return Path(self.put(self.client, rows, "write_csv"))

    def write_ipc(self, rows: Rows) -> Path:
        return Path(self.put(self.client, rows, "write_ipc"))

    def prepare(self, rows: pa.Table) -> None:
        self.schema = rows.schema
        self.put(self.client, rows, "prepare")

    def load(self, rows: Rows) -> None:
        self.put(self.client, rows, "load")

    def upsert(self, rows: pa.Table) -> None:
        self.put(self.client, rows, "upsert")

    def resync(self, rows: pa.Table) -> None:
        self.put(self.client, rows, "resync")

    def delete(self, keys: pa.Table) -> None:
        self.put(self.client, keys, "delete")

    def keep(self, keys: pa.Table) -> None:
        self.put(self.client, keys, "keep")

    def read(self) -> pa.Table:
        return self.client.do_get(flight.Ticket(b"")).read_all()

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        with self.connect() as client:

            def commit(rows: pa.Table) -> None:
                self.put(client, rows, "commit")

            yield commit

    def close(self) -> None:
        self.client.close()
        try:
            self.process.communicate(timeout=30)  # it exits when its stdin closes
        finally:
            self.process.kill()


class ServedPyArrow(Served):
    name, inner = "pyarrow-served", PyArrow


class ServedDuckDB(Served):
    name, inner = "duckdb-served", DuckDB


class ServedSQLite(Served):
    name, inner = "sqlite-served", SQLite


class ServedLazyDuckDB(Served):
    name, inner = "duckdb-lazy-served", LazyDuckDB


class ServedLazySQLite(Served):
    name, inner = "sqlite-lazy-served", LazySQLite
