"""A subscription that resumes from its cursor by itself, for as long as it takes."""

import time
from collections.abc import Generator, Mapping
from typing import Any, Self

from .connection import Connection, log, pauses
from .errors import Unavailable
from .replies import Event

# pyarrow can't interrupt a call that waits, not even for Ctrl-C. So each call has a deadline, and
# the next goes on from the cursor.
_CALL_SECONDS = 3


class Events:
    """Made by `Client.events`. It holds every event from that moment on, with no gap or repeat."""

    def __init__(
        self, connection: Connection, request: Mapping[str, Any], *, heartbeats: bool
    ) -> None:
        self._connection = connection
        self._request = dict(request)
        self._heartbeats = heartbeats
        self._call: Generator[dict[str, Any], None, None] | None = None
        self._is_closed = False
        # The opening heartbeat fixes the start, before the caller does anything else.
        connection.retry(self._receive)

    @property
    def cursor(self) -> str:
        """Where to resume after the last event that was returned."""
        return str(self._request["cursor"])

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        waits = pauses()
        while not self._is_closed:
            was_live = self._call is not None
            try:
                event = self._receive()
            except Unavailable as error:
                if not was_live:
                    log.warning("waiting for %s: %s", self._connection.server, error)
                    time.sleep(next(waits))
                continue
            if self._heartbeats or event.type != "heartbeat":
                return event
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration. Another thread may call it."""
        self._is_closed = True
        self._call = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _receive(self) -> Event:
        call, self._call = self._call, None
        call = call or self._connection.replies("subscribe", self._request, _CALL_SECONDS)
        reply = next(call, None)
        if reply is None:
            raise Unavailable("the daemon ended the subscription")
        self._call = call
        self._request["cursor"] = reply["cursor"]
        return Event.from_json(reply)
