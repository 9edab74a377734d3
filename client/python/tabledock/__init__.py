"""A thin client of the Tabledock daemon, over pyarrow's Flight.

    with tabledock.Client() as dock:
        dock.save(frame, resultset="crm/people", mode="upsert", key=["id"])
        people = dock.read("crm/people")

`tabledock.spark` and `tabledock.ray` connect those engines.
"""

from .client import Client, Split
from .errors import (
    AlreadyExists,
    Conflict,
    Error,
    Exhausted,
    Internal,
    Invalid,
    Mismatch,
    NotFound,
    OutOfRange,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
)
from .events import Events
from .replies import Column, Description, Event, Receipt, cursor_of, version_of
from .requests import PreAction, ReadOptions, Sample, SaveRequest
from .rows import ArrowStream
from .writer import Writer

__all__ = [
    "AlreadyExists",
    "ArrowStream",
    "Client",
    "Column",
    "Conflict",
    "Description",
    "Error",
    "Event",
    "Events",
    "Exhausted",
    "Internal",
    "Invalid",
    "Mismatch",
    "NotFound",
    "OutOfRange",
    "PermissionDenied",
    "PreAction",
    "ReadOptions",
    "Receipt",
    "Sample",
    "SaveRequest",
    "Split",
    "Unauthenticated",
    "Unavailable",
    "Writer",
    "cursor_of",
    "version_of",
]
