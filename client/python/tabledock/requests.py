"""The keys of requests, for type checkers and editors. They go to the daemon as they are."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

Mode = Literal[
    "create", "append", "replace", "insert", "update", "upsert", "delete", "except", "sync"
]
EventType = Literal[
    "resultset_saved", "resultset_changed", "dataset_saved", "table_dropped", "heartbeat"
]


class PreAction(TypedDict, total=False):
    sql: str
    procedure: str
    ignore_error: bool
    enabled: bool


class SaveRequest(TypedDict, total=False):
    """Names exactly one of `dataset`, `resultset` and `file`."""

    dataset: str
    resultset: str
    file: str
    mode: Mode
    columns: list[str]
    mapping: dict[str, str]
    allow_empty: bool
    dry_run: bool
    origin: str
    # Datasets and resultsets
    enforce_schema: bool
    must_exist: bool
    if_version: int
    idempotency_key: str
    pre_actions: Sequence[PreAction]
    # Datasets
    format: Literal["parquet", "csv", "sqlite"]
    compression: Literal["zstd", "snappy", "none"]
    content_length: bool
    # Resultsets
    key: list[str]
    created: str
    updated: str
    on_duplicate: Literal["first", "last"]
    only_changed: bool
    # Files
    variables: Mapping[str, str | float | bool]
    copy: int
    include_copy_number: bool
    create_parent_folders: bool
    wait_for_first_row: bool
    add_to_result: str


class Sample(TypedDict, total=False):
    method: Literal["top", "random"]
    rows: int
    seed: int
    wait_seconds: float


class ReadOptions(TypedDict, total=False):
    """A ticket's keys, but for `table`. `file` or `sql` may take the table's place."""

    columns: list[str]
    limit: int
    # Tables
    offset: int
    version: int
    changes_since: int
    sample: Sample
    # SQL
    sql: str
    collection: str
    # Tables and SQL
    pre_actions: Sequence[PreAction]
    origin: str
    # Files
    file: str
    variables: Mapping[str, str | float | bool]
    include_copy_number: bool
    copy: int
    copies: int
