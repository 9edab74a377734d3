"""Tables of other shapes than "orders", each with an upsert of a tenth of its rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import data


@dataclass(frozen=True)
class Upsert:
    before: pa.Table
    incoming: pa.Table
    after: pa.Table  # without stamps


def plain(n: int, uuid: bool = False) -> Upsert:
    before, incoming = data.base(n, uuid), data.changes(n, n // 10, uuid)
    return Upsert(before, incoming, data.upserted(before, incoming))


def reshaped(n: int, reshape: Callable[[pa.Table], pa.Table]) -> Upsert:
    """`reshape` must depend on each row's values alone."""
    rows = plain(n)
    return Upsert(*(data.batched(reshape(t)) for t in (rows.before, rows.incoming, rows.after)))


def with_column(rows: pa.Table, name: str, values: pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.schema.get_field_index(name), name, values)


def composite_key(rows: pa.Table) -> pa.Table:
    """A region's name, a day and a number."""
    ids = rows[data.KEY].to_numpy()
    regions = pa.array([f"region-{number}" for number in range(20)]).take(ids % 20)
    rows = with_column(rows, data.KEY, pa.array(ids // (20 * 365)))
    days = pa.array((19_723 + ids // 20 % 365).astype(np.int32))
    return rows.add_column(0, "id_day", days).add_column(0, "id_region", regions)


def wide(rows: pa.Table) -> pa.Table:
    """200 columns."""
    for number in range(200 - rows.num_columns):
        source = ["amount", "qty", "amount", "status"][number % 4]
        values = rows[source] if source == "status" else pc.add(rows[source], number)
        rows = rows.append_column(f"c{number}", values)
    return rows


def sparse(rows: pa.Table) -> pa.Table:
    """Four values in five are NULL."""
    noise = rows["ts"].cast(pa.int64()).to_numpy()
    for number, name in enumerate(rows.column_names[1:]):
        rows = with_column(rows, name, pc.if_else((noise >> number) % 5 == 0, rows[name], None))
    return rows


def decimals(rows: pa.Table) -> pa.Table:
    amount = rows["amount"].cast(pa.decimal128(18, 2))
    rows = with_column(rows, "amount", amount)
    return rows.append_column("price", amount.cast(pa.decimal128(38, 10)))


def long_text(rows: pa.Table) -> pa.Table:
    """About 2 kB a row."""
    return with_column(rows, "note", pc.binary_repeat(rows["note"], 50))


def stamped(n: int) -> Upsert:
    rows = plain(n)
    before, then = rows.before, pa.scalar(data.YEAR_START_US, rows.before["ts"].type)
    for name in data.STAMPS:
        before = before.append_column(name, pa.repeat(then, n))
    return Upsert(data.batched(before), rows.incoming, rows.after)


def partial(n: int) -> Upsert:
    """Only the key and two columns come in."""
    rows = plain(n)
    incoming = rows.incoming.select([data.KEY, "status", "amount"])
    others = rows.before.drop_columns(["status", "amount"])
    whole = incoming.join(others, data.KEY).select(rows.before.column_names)
    return Upsert(rows.before, incoming, data.upserted(rows.before, whole))


def in_batches(n: int, size: int) -> Upsert:
    """As many rows come in as are stored, in batches of `size`."""
    before, incoming = data.base(n), data.changes(n, n).combine_chunks()
    batches = pa.Table.from_batches(incoming.to_batches(size))
    return Upsert(before, batches, data.upserted(before, incoming))


SHAPES: dict[str, Callable[[int], Upsert]] = {
    "1k": lambda n: plain(1_000),
    "100k": lambda n: plain(n // 10),
    "10M": lambda n: plain(n * 10),
    "composite": lambda n: reshaped(n, composite_key),
    "wide": lambda n: reshaped(n // 10, wide),
    "nulls": lambda n: reshaped(n, sparse),
    "decimals": lambda n: reshaped(n, decimals),
    "long-text": lambda n: reshaped(n // 10, long_text),
    "stamped": stamped,
    "partial": partial,
    "one-batch": lambda n: in_batches(n, n),
    "tiny-batches": lambda n: in_batches(n // 10, 10),
}
