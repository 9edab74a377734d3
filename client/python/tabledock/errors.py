"""One exception for each kind of error. The kind tells the caller what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import flight


class Error(Exception):
    """Anything that the daemon refused, or that broke on the way to it."""


class Invalid(Error):
    """A bad request or bad rows. Mend them."""


class NotFound(Error):
    """No such table, file or part."""


class AlreadyExists(Error):
    """The table or file is there already. Choose another name or mode."""


class Mismatch(Error):
    """The request doesn't fit the table as it is. Change one of them."""


class Conflict(Error):
    """`if_version` doesn't hold. Read again, then retry."""


class OutOfRange(Error):
    """A cursor or version that is no longer, or not yet, kept. Read the table again."""


class Exhausted(Error):
    """A limit of the daemon, or a full disk."""


class Unauthenticated(Error):
    """The token is missing, wrong or revoked."""


class PermissionDenied(Error):
    """The token doesn't allow this."""


class Unavailable(Error):
    """The daemon can't be reached, or the call broke. A commit may or may not have happened."""


class Internal(Error):
    """A fault of the daemon or its disk."""


_BY_CLASS: dict[type, type[Error]] = {
    flight.FlightUnauthenticatedError: Unauthenticated,
    flight.FlightUnauthorizedError: PermissionDenied,
    flight.FlightInternalError: Internal,
    flight.FlightUnavailableError: Unavailable,
    flight.FlightCancelledError: Unavailable,
    flight.FlightTimedOutError: Unavailable,
    flight.FlightServerError: Unavailable,
}
# pyarrow folds these statuses into a few classes, and tells them apart only in words.
_BY_WORDING: dict[str, type[Error]] = {
    "invalid argument": Invalid,
    "not found": NotFound,
    "already exists": AlreadyExists,
    "precondition failed": Mismatch,
    "aborted": Conflict,
    "out-of-range": OutOfRange,
    "resource exhausted": Exhausted,
}
_STATUS = re.compile(
    r"returned (?P<wording>[a-z -]+?)(?: error)?, with message: (?P<message>.*?)"
    r"(?:\. gRPC client debug context|\. Detail: \w+\Z|\Z)",
    re.DOTALL,
)


@contextmanager
def translated() -> Iterator[None]:
    """Turns what a Flight call raises into an `Error` that holds the daemon's own message."""
    try:
        yield
    except pa.ArrowException as cause:
        wording, message = found.groups() if (found := _STATUS.search(str(cause))) else ("", cause)
        kind = _BY_WORDING.get(wording) or _BY_CLASS.get(type(cause))
        if kind is None:
            raise
        raise kind(str(message)) from None
