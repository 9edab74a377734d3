"""One `DoPut` stream. Only `commit` vouches for rows, so any other way out discards them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from pyarrow import flight

from .connection import Connection, encode
from .errors import Unavailable, translated


class Upload:
    def __init__(
        self, connection: Connection, request: Mapping[str, object], schema: pa.Schema
    ) -> None:
        descriptor = flight.FlightDescriptor.for_command(encode(request))
        with translated():
            self._writer, self._replies = connection.flight.do_put(
                descriptor, schema, connection.options()
            )
        self.schema = schema
        self._rows = 0

    def write(self, batches: Iterable[pa.RecordBatch]) -> None:
        # The source's own errors pass through as they are.
        for batch in batches:
            with self._explained():
                self._writer.write_batch(batch)
            self._rows += batch.num_rows

    def commit(self, idempotency_key: str | None = None) -> dict[str, Any]:
        message = {"commit": True, "rows": self._rows, "idempotency_key": idempotency_key}
        with self._explained():
            self._writer.write_metadata(encode(message))
            reply = self._replies.read()
            if reply is None:
                self._writer.close()
                raise Unavailable("the stream ended without a receipt")
        self._rows = 0
        return dict(json.loads(reply.to_pybytes()))

    def close(self) -> None:
        # The daemon objects to rows that are left over. Receipts have said all that matters.
        with suppress(pa.ArrowException, OSError):
            self._writer.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """A write may only learn that the stream is over. Closing it tells why."""
        with translated():
            try:
                yield
            except (pa.ArrowException, OSError):
                self._writer.close()
                raise
