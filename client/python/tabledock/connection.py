"""The Flight calls, with a token, JSON bodies and retries. Pickled, it connects anew."""

import json
import logging
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

from pyarrow import flight

from .errors import Unavailable, translated

T = TypeVar("T")
log = logging.getLogger("tabledock")

_LONGEST_PAUSE_SECONDS = 2
_GRPC_OPTIONS = [
    # By default gRPC waits up to two minutes to reconnect, and never notices a silent peer.
    ("grpc.max_reconnect_backoff_ms", _LONGEST_PAUSE_SECONDS * 1000),
    ("grpc.keepalive_time_ms", 60_000),
]


def encode(body: Mapping[str, object]) -> bytes:
    return json.dumps(body).encode()


def pauses() -> Iterator[float]:
    """How long to wait before each further attempt."""
    pause = 0.05
    while True:
        yield pause
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Connection:
    server: str
    token: str | None = field(repr=False)
    ca_pem: bytes | None = field(repr=False)
    retry_seconds: float

    def __reduce__(self) -> tuple[object, ...]:
        return Connection, tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def flight(self) -> Any:
        return flight.connect(
            self.server, tls_root_certs=self.ca_pem, generic_options=_GRPC_OPTIONS
        )

    def close(self) -> None:
        if opened := vars(self).pop("flight", None):
            opened.close()

    def options(self, timeout: float | None = None) -> Any:
        headers = [(b"authorization", f"Bearer {self.token}".encode())] if self.token else []
        return flight.FlightCallOptions(timeout=timeout, headers=headers)

    def replies(
        self, action: str, body: Mapping[str, object], timeout: float | None = None
    ) -> Generator[dict[str, Any], None, None]:
        with translated():
            for reply in self.flight.do_action((action, encode(body)), self.options(timeout)):
                yield json.loads(reply.body.to_pybytes())

    def ask(self, question: Callable[[Any, Any], T], *, is_safe: bool = True) -> T:
        """Hands pyarrow's client and call options to a call that only reads."""

        def attempt() -> T:
            with translated():
                return question(self.flight, self.options())

        return self.retry(attempt, lambda: is_safe)

    def retry(self, call: Callable[[], T], is_safe: Callable[[], bool] = lambda: True) -> T:
        """Repeats a call while the daemon is away, for `retry_seconds` from its first failure."""
        waits, give_up = pauses(), None
        while True:
            try:
                return call()
            except Unavailable as error:
                give_up = give_up or time.monotonic() + self.retry_seconds
                if time.monotonic() >= give_up or not is_safe():
                    raise
                log.info("trying %s again: %s", self.server, error)
            time.sleep(next(waits))
