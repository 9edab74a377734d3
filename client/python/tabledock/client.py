"""The client. It adds retries and types to the daemon's requests, and knows nothing of modes."""

import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, Unpack

import pyarrow as pa
from pyarrow import flight

from .connection import Connection, encode
from .errors import Invalid, translated
from .events import Events
from .replies import Description, Receipt
from .requests import EventType, ReadOptions, SaveRequest
from .rows import ArrowStream, Rows
from .upload import Upload
from .writer import Writer


@dataclass(frozen=True)
class Split:
    """A table cut up for parallel readers. Several pieces all show one version, for 10 minutes."""

    description: Description
    schema: pa.Schema
    pieces: list[ReadOptions]
    """In row order. Each is read with `read(table, **piece)`."""


class Client:
    """A daemon's client. Threads may share it, and it can be pickled for other processes.

    `server`, `token` and `ca_cert` (a PEM file) default to `TABLEDOCK_SERVER`, `TABLEDOCK_TOKEN`
    and `TABLEDOCK_CA_CERT`. Calls that are safe to repeat wait `retry_seconds` for a daemon that
    is away.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        ca_cert: str | os.PathLike[str] | None = None,
        retry_seconds: float = 10,
    ) -> None:
        server = server or os.environ.get("TABLEDOCK_SERVER") or "grpc://127.0.0.1:8815"
        token = (token or os.environ.get("TABLEDOCK_TOKEN", "")).strip()
        ca_cert = ca_cert or os.environ.get("TABLEDOCK_CA_CERT")
        if not server.startswith(("grpc://", "grpc+tls://")):
            raise Invalid(f"the server is grpc://HOST:PORT or grpc+tls://HOST:PORT, not {server!r}")
        # gRPC ends the whole process over a header that it can't send.
        if not (token.isascii() and token.isprintable()):
            raise Invalid("the token has characters that no token has")
        ca_pem = Path(ca_cert).read_bytes() if ca_cert else None
        self._connection = Connection(server, token, ca_pem, retry_seconds)

    def __repr__(self) -> str:
        return f"Client({self._connection.server!r})"

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def save(self, data: ArrowStream, /, **request: Unpack[SaveRequest]) -> Receipt:
        """Saves all rows as one commit, or none if their source raises."""
        if "file" in request:
            # A file has no idempotency keys, so a second attempt could undo another writer's.
            return Receipt.from_json(self._upload(Rows(data, keep=False), request))
        return Receipt.from_json(self._upload(Rows(data, keep=True), _with_key(request)))

    def writer(self, **request: Unpack[SaveRequest]) -> Writer:
        """Opens a stream for many writes and commits."""
        return Writer(self._connection, request)

    def stage(self, data: ArrowStream, /, **request: Unpack[SaveRequest]) -> str:
        """Stores rows as a part that nobody sees until `commit` names it. Returns its id."""
        return str(self._upload(Rows(data, keep=True), {**request, "stage": True})["part"])

    def commit(self, parts: Sequence[str], /, **request: Unpack[SaveRequest]) -> Receipt:
        """Saves exactly these parts, in this order, as one commit."""
        body = {**_with_key(request), "parts": parts}
        return Receipt.from_json(self._connection.retry(lambda: self.action("commit", **body)))

    def abort(self, parts: Sequence[str], /) -> int:
        """Discards those of the parts that no commit has used, and says how many they were."""
        return int(self._connection.retry(lambda: self.action("abort", parts=parts))["aborted"])

    def read(self, table: str | None = None, **options: Unpack[ReadOptions]) -> pa.Table:
        """Reads a table, or else `file=` or `sql=`, into memory."""
        return self._get(table, options, lambda reader: reader.read_all())

    def stream(
        self, table: str | None = None, **options: Unpack[ReadOptions]
    ) -> pa.RecordBatchReader:
        """Like `read`, a batch at a time."""
        reader = self._get(table, options, lambda reader: reader)

        def batches() -> Iterator[pa.RecordBatch]:
            with translated():
                yield from (chunk.data for chunk in reader)

        return pa.RecordBatchReader.from_batches(reader.schema, batches())

    def split(self, table: str) -> Split:
        """Cuts a large table into pieces, pinned to its present version."""
        path = flight.FlightDescriptor.for_path(table)
        info = self._connection.ask(lambda daemon, call: daemon.get_flight_info(path, call))
        tickets = [json.loads(endpoint.ticket.ticket) for endpoint in info.endpoints]
        for ticket in tickets:
            del ticket["table"]
        return Split(_description(info), info.schema, tickets)

    def events(
        self,
        *tables: str,
        types: Sequence[EventType] = (),
        cursor: str | None = None,
        ignore_origin: str | None = None,
        heartbeats: bool = False,
    ) -> Events:
        """Follows `collection/name`s, `collection/*`s or all tables, from `cursor` or from now."""
        request = dict(tables=tables, types=types, cursor=cursor, ignore_origin=ignore_origin)
        return Events(self._connection, request, heartbeats=heartbeats)

    def tables(self, collection: str = "") -> list[Description]:
        """Lists all tables, or one collection's. Only `describe` gives their `files`."""
        criteria = collection.encode()
        return self._connection.ask(
            lambda daemon, call: [*map(_description, daemon.list_flights(criteria, call))]
        )

    def describe(self, table: str) -> Description:
        reply = self._connection.retry(lambda: self.action("describe", table=table))
        return Description.from_json(reply)

    def drop(self, table: str) -> Receipt:
        return Receipt.from_json(self.action("drop", table=table))

    def execute(self, sql: str, *, collection: str | None = None, **terms: object) -> Receipt:
        """Runs `INSERT`, `UPDATE` and `DELETE` statements on one table, as one commit."""
        body = {**_with_key(terms), "sql": sql, "collection": collection}
        return Receipt.from_json(self._connection.retry(lambda: self.action("execute", **body)))

    def action(self, name: str, /, **body: object) -> dict[str, Any]:
        """Calls any Flight action, once, and returns its reply."""
        with closing(self._connection.replies(name, body)) as replies:
            return next(replies)

    def _upload(self, rows: Rows, request: Mapping[str, object]) -> dict[str, Any]:
        def attempt() -> dict[str, Any]:
            with closing(Upload(self._connection, request, rows.schema)) as upload:
                upload.write(rows)
                return upload.commit()

        return self._connection.retry(attempt, lambda: rows.can_start_over)

    def _get(self, table: str | None, options: ReadOptions, take: Callable[[Any], Any]) -> Any:
        ticket = flight.Ticket(encode({"table": table, **options}))
        return self._connection.ask(
            lambda daemon, call: take(daemon.do_get(ticket, call)),
            is_safe=not options.get("pre_actions"),
        )


def _with_key(request: Mapping[str, object]) -> dict[str, object]:
    """Under an idempotency key, a commit whose receipt was lost is safe to repeat."""
    given = request.get("idempotency_key")
    return {**request, "idempotency_key": uuid.uuid4().hex if given is None else given}


def _description(info: Any) -> Description:
    return Description.from_json(json.loads(info.app_metadata))
