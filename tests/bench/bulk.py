"""Trials of large saves and reads."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

import data
import shapes
from measure import Metrics, Trial, measured, verify
from peers.base import Peer, is_stamped


def read_file(path: Path, method: str, schema: pa.Schema) -> pa.Table:
    if method == "write_csv":
        options = pyarrow.csv.ConvertOptions(column_types=schema)
        return pyarrow.csv.read_csv(path, convert_options=options)
    if method == "write_ipc":
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    return pq.read_table(path)


def file(method: str, rows: pa.Table, *args: str) -> Trial:
    expected = data.checksum(rows)

    def trial(peer: Peer) -> Metrics:
        metrics, result = measured(peer, lambda: getattr(peer, method)(rows, *args))
        with peer.written(result) as paths:
            size = sum(path.stat().st_size for path in paths)
            found = pa.concat_tables(read_file(path, method, rows.schema) for path in paths)
            verify(found, rows.schema, expected)
        return {**metrics, "MB": size / 1e6}

    return trial


def prepare(peer: Peer, rows: pa.Table, restart: bool) -> None:
    """After a restart, the page cache is still warm."""
    peer.prepare(rows)
    if restart:
        peer.restart()


def change(
    method: str, before: pa.Table, argument: pa.Table, after: pa.Table, restart: bool = False
) -> Trial:
    expected = data.checksum(after)

    def trial(peer: Peer) -> Metrics:
        prepare(peer, before, restart)
        metrics, _ = measured(peer, lambda: getattr(peer, method)(argument))
        found = peer.read()
        verify(found, after.schema, expected)
        if is_stamped(before.schema):
            moved = pc.sum(pc.greater(found["updated"], found["created"])).as_py()
            if moved != len(before) + len(argument) - len(after):
                raise AssertionError(f"{moved} rows have a new stamp")
        return metrics

    return trial


def upserts_then_read(n: int, count: int) -> Trial:
    """`count` upserts back to back, each of half stored and half new keys, then a full read."""
    rows, half = data.base(n), n // 20
    work, after = [], rows
    for i in range(count):
        ids = np.concatenate([data.shuffled(n, 100 + i)[:half], n + i * half + np.arange(half)])
        work.append(data.orders(ids[data.shuffled(2 * half, i)], seed=200 + i))
        after = data.upserted(after, work[-1])
    expected = data.checksum(after)

    def trial(peer: Peer) -> Metrics:
        def run() -> pa.Table:
            for new in work:
                peer.upsert(new)
            return peer.read()

        peer.prepare(rows)
        metrics, found = measured(peer, run)
        verify(found, rows.schema, expected)
        return metrics

    return trial


def load(n: int) -> Trial:
    return change("load", data.orders(data.shuffled(n), seed=9), data.base(n), data.base(n))


def upsert(rows: shapes.Upsert, restart: bool = False) -> Trial:
    return change("upsert", rows.before, rows.incoming, rows.after, restart)


def resync(n: int) -> Trial:
    new = data.drifted(n)
    return change("resync", data.base(n), new, new)


def delete(n: int) -> Trial:
    rows, keys = data.base(n), data.keys(n, n // 10)
    return change("delete", rows, keys, rows.filter(pc.invert(data.matching(rows, keys))))


def keep(n: int) -> Trial:
    rows, keys = data.base(n), data.keys(n, n - n // 10)
    return change("keep", rows, keys, rows.filter(data.matching(rows, keys)))


def read(n: int, restart: bool = False) -> Trial:
    rows = data.base(n)
    expected = data.checksum(rows)

    def trial(peer: Peer) -> Metrics:
        prepare(peer, rows, restart)
        metrics, found = measured(peer, peer.read)
        verify(found, rows.schema, expected)
        return metrics

    return trial
