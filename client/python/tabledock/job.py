"""What Spark and Ray share: tasks stage parts, and the driver commits them all at once.

A task that is retried stages again, and only the attempt that the engine reports is committed.
"""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import pyarrow as pa

from .client import Client
from .connection import log
from .errors import Error
from .replies import Receipt
from .requests import SaveRequest

_ONLY_WHEN_STAGING = {"columns", "mapping"}
_ONLY_WHEN_COMMITTING = {"idempotency_key", "if_version", "dry_run", "pre_actions"}


@dataclass(frozen=True)
class Job:
    client: Client
    request: SaveRequest

    def stage(self, batches: Iterable[pa.RecordBatch]) -> list[str]:
        """A task's rows: one part, or none without rows, or more if their schema changes."""
        filled = (batch for batch in batches if batch.num_rows)
        runs = itertools.groupby(filled, lambda batch: batch.schema)
        return [self._stage(schema, run) for schema, run in runs]

    def commit(self, parts: Sequence[str], schema: pa.Schema | None) -> Receipt:
        """`schema` gives the table its columns if no task had rows."""
        if not parts and schema:
            parts = [self._stage(schema, [])]
        try:
            receipt = self.client.commit(parts, **self._request_without(_ONLY_WHEN_STAGING))
        finally:
            # A refusal, a replay and a dry run all leave the parts behind.
            self.abort(parts)
        for warning in receipt.warnings:
            log.warning("%s: %s", receipt.table, warning)
        return receipt

    def abort(self, parts: Sequence[str]) -> None:
        # Parts expire by themselves, so a failure here must not hide the job's own outcome.
        with suppress(Error):
            self.client.abort(parts)

    def _stage(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> str:
        rows = pa.RecordBatchReader.from_batches(schema, batches)
        return self.client.stage(rows, **self._request_without(_ONLY_WHEN_COMMITTING))

    def _request_without(self, keys: set[str]) -> SaveRequest:
        return cast(SaveRequest, {key: v for key, v in self.request.items() if key not in keys})
