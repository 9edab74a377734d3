"""What the daemon answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

import pyarrow as pa

from .requests import EventType


@dataclass(frozen=True)
class _Reply:
    @classmethod
    def from_json(cls, reply: Mapping[str, Any]) -> Self:
        """Passes over keys that a newer daemon may add."""
        return cls(**{each.name: reply[each.name] for each in fields(cls) if each.name in reply})


@dataclass(frozen=True)
class Receipt(_Reply):
    """What one commit did."""

    table: str
    version: int
    created: bool
    changed: bool
    replayed: bool
    received: int
    inserted: int
    updated: int
    unchanged: int
    ignored: int
    deleted: int
    total_rows: int
    warnings: list[str]
    content_length: int | None = None
    files: list[str] = field(default_factory=list)
    dry_run: bool = False


@dataclass(frozen=True)
class Event(_Reply):
    """A commit. In a heartbeat, only `time` and `cursor` mean anything."""

    type: EventType
    table: str
    version: int
    mode: str
    origin: str
    inserted: int
    updated: int
    deleted: int
    time: str
    cursor: str


@dataclass(frozen=True)
class Column(_Reply):
    name: str
    type: str
    role: Literal["key", "created", "updated"] | None


@dataclass(frozen=True)
class Description(_Reply):
    """A table at one version."""

    table: str
    kind: Literal["dataset", "resultset"]
    format: str
    compression: str | None
    columns: list[Column]
    key: list[str]
    created: str | None
    updated: str | None
    version: int
    total_rows: int
    bytes: int
    content_length: int | None
    notes: str
    saved: str
    files: list[str]

    @classmethod
    def from_json(cls, reply: Mapping[str, Any]) -> Self:
        return super().from_json({**reply, "columns": [*map(Column.from_json, reply["columns"])]})


def version_of(rows: pa.Table | pa.RecordBatchReader) -> int:
    """The version of the table that a read shows."""
    return int(rows.schema.metadata[b"tabledock.version"])


def cursor_of(rows: pa.Table | pa.RecordBatchReader) -> str:
    """The cursor from which `Client.events` continues a read with no gap."""
    return str(rows.schema.metadata[b"tabledock.cursor"], "utf-8")
