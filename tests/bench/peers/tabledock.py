"""Tabledock, through stock pyarrow."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import flight

from data import STAMPS, key_of
from peers.base import Commit, Peer, Rows, as_table, is_stamped


class Tabledock(Peer):
    """The `tabledock-server` on PATH, with default settings, through a stock pyarrow client."""

    name = "tabledock"
    served = True

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._start()

    def _start(self) -> None:
        folder = str(self.root / "data")
        command = ["tabledock-server", "--data-dir", folder, "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env={"TABLEDOCK_LOG": "warn", **os.environ}
        )
        assert self.process.stdout
        self.uri = next(w for line in self.process.stdout for w in line.split() if "grpc://" in w)
        self.client = flight.connect(self.uri)
        self.client.list_actions()  # opens the connection

    def restart(self) -> None:
        self.client.close()
        self.process.terminate()
        self.process.wait()
        self._start()

    def processes(self) -> list[int]:
        return [self.process.pid]

    def version(self) -> str:
        return subprocess.check_output(["tabledock-server", "--version"], text=True).strip()

    def save(self, rows: Rows, **request: Any) -> Any:
        """Returns the receipt."""
        rows = as_table(rows)
        command = flight.FlightDescriptor.for_command(json.dumps({**request, "rows": len(rows)}))
        writer, replies = self.client.do_put(command, rows.schema)
        with writer:  # a refusal may only show when it closes
            writer.write_table(rows)
            writer.done_writing()
            receipt = replies.read()
        return json.loads(receipt.to_pybytes())

    def act(self, name: str, **body: Any) -> list[Any]:
        results = self.client.do_action((name, json.dumps(body).encode()))
        return [json.loads(result.body.to_pybytes()) for result in results]

    def write_parquet(self, rows: Rows, codec: str) -> Path:
        self.save(rows, dataset="out", format="parquet", compression=codec)
        return Path("out")

    def write_csv(self, rows: Rows) -> Path:
        self.save(rows, dataset="out", format="csv")
        return Path("out")

    def write_ipc(self, rows: Rows) -> Path:
        self.save(rows, file="orders.arrow")
        return self.root / "data/files/orders.arrow"

    @contextmanager
    def written(self, result: Path) -> Iterator[list[Path]]:
        if result.is_absolute():
            with super().written(result) as paths:
                yield paths
        else:
            yield [Path(path) for path in self.act("describe", table=result.name)[0]["files"]]
            self.act("drop", table=result.name)

    def settle(self) -> None:
        if self.schema:
            self.act("describe", table="orders")  # answers once the SQLite file is up to date

    def prepare(self, rows: pa.Table) -> None:
        self.load(rows)
        self.settle()

    def load(self, rows: Rows) -> None:
        self.schema = rows.schema
        stamps = {name: name for name in STAMPS if is_stamped(rows.schema)}
        self.save(rows, resultset="orders", mode="replace", key=key_of(rows.schema), **stamps)

    def load_another(self, rows: pa.Table) -> None:
        self.save(rows, resultset="another", mode="replace", key=key_of(rows.schema))

    def upsert(self, rows: pa.Table) -> None:
        self.save(rows, resultset="orders", mode="upsert")

    def resync(self, rows: pa.Table) -> None:
        self.upsert(rows)

    def delete(self, keys: pa.Table) -> None:
        self.save(keys, resultset="orders", mode="delete")

    def keep(self, keys: pa.Table) -> None:
        self.save(keys, resultset="orders", mode="except")

    def read(self) -> pa.Table:
        return self.client.do_get(flight.Ticket(b'{"table": "orders"}')).read_all()

    @contextmanager
    def writer(self) -> Iterator[Commit]:
        request = flight.FlightDescriptor.for_command(b'{"resultset": "orders", "mode": "upsert"}')
        with flight.connect(self.uri) as client:
            stream, receipts = client.do_put(request, self.schema)

            def commit(rows: pa.Table) -> None:
                (batch,) = rows.to_batches()
                stream.write_with_metadata(batch, b'{"commit": true}')
                if receipts.read() is None:
                    stream.close()  # raises the daemon's error
                    raise EOFError("no receipt")

            with stream:
                yield commit

    @contextmanager
    def subscriber(self) -> Iterator[Callable[[], None]]:
        request = b'{"tables": ["orders"], "types": ["resultset_changed"]}'
        with flight.connect(self.uri) as client:
            events = client.do_action(("subscribe", request))
            next(events)  # the opening heartbeat

            def wait() -> None:
                while json.loads(next(events).body.to_pybytes())["type"] == "heartbeat":
                    pass

            yield wait

    def close(self) -> None:
        self.client.close()
        self.process.kill()
        self.process.wait()
