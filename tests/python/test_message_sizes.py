"""The daemon takes messages of any size, and sends ones that any gRPC client accepts."""

import pyarrow as pa
import pytest

from checks import assert_same
from harness import Client

MIB = 1 << 20


@pytest.fixture
def strict(daemon):
    """A client with gRPC's usual limit, which pyarrow lifts by default."""
    return Client(daemon.url, generic_options=[("grpc.max_receive_message_length", 4 * MIB)])


def texts(rows, size):
    return pa.array([f"{row:010}" * (size // 10) for row in range(rows)])


def test_a_large_message_comes_back_in_small_ones(daemon, strict, name, target):
    table = pa.table({"id": range(2000), "text": texts(2000, 10_000)})
    assert len(table.to_batches()) == 1
    daemon.put(table, **target.replace(name))
    assert_same(strict.get(**target.ticket(name)), table)


def test_one_message_may_hold_hundreds_of_megabytes(daemon, strict, name):
    blob = pa.scalar(bytes(range(256)) * 1024)
    table = pa.table({"blob": pa.repeat(blob, 1100)})
    assert len(table.to_batches()) == 1 and table.nbytes > 256 * MIB
    assert daemon.put(table, file=name)["received"] == 1100
    assert_same(strict.get(file=name), table)


SHAPES = {
    "large rows among many small": lambda: pa.concat_arrays([texts(5000, 10), texts(4, 3 * MIB)]),
    "lists": lambda: pa.ListArray.from_arrays(range(0, 1001, 10), texts(1000, 10_000)),
    "structs": lambda: pa.StructArray.from_arrays([texts(1000, 10_000)], ["inner"]),
    "views": lambda: texts(1000, 10_000).cast(pa.string_view()),
    "a small dictionary, often used": lambda: texts(1, 10_000).dictionary_encode().take([0] * 1000),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("kind", "source"), [("dataset", "table"), ("file", "file")])
def test_the_limit_holds_for_any_shape(daemon, strict, name, shape, kind, source):
    column = SHAPES[shape]()
    daemon.put(pa.table({"v": column}), **{kind: name})
    plain = pa.table({"v": pa.array(column.to_pylist())})
    assert_same(strict.get(**{source: name}), plain)


def test_the_limit_holds_for_every_kind_of_read(daemon, strict, name):
    table = pa.table({"id": range(600), "text": texts(600, 10_000)})
    daemon.put(table[:0], resultset=name, mode="upsert", key=["id"])
    daemon.put(table, resultset=name, mode="upsert")
    collection, own_name = name.split("/")
    for ticket in (
        {"table": name, "changes_since": 1},
        {"table": name, "sample": {"method": "random", "rows": 600}},
        {"sql": f"SELECT * FROM {own_name}", "collection": collection},
    ):
        assert_same(strict.get(**ticket).select(["id", "text"]).sort_by("id"), table)


def test_a_row_over_the_limit_still_arrives(daemon, strict, name, target):
    table = pa.table({"text": ["before", "x" * (5 * MIB), "after"]})
    daemon.put(table, **target.replace(name))
    assert_same(daemon.get(**target.ticket(name)), table)
    with pytest.raises(pa.ArrowException, match="larger than max"):
        strict.get(**target.ticket(name))


def test_a_read_left_open_holds_up_nobody_and_keeps_its_version(daemon, name, target):
    old, new = pa.table({"text": texts(1500, 10_000)}), pa.table({"text": ["new"]})
    daemon.put(old, **target.replace(name))
    slow, abandoned = (daemon.read(**target.ticket(name)) for _ in range(2))
    first = slow.read_chunk().data
    abandoned.read_chunk()
    abandoned.cancel()
    daemon.put(new, **target.replace(name))
    assert_same(daemon.get(**target.ticket(name)), new)
    assert_same(pa.Table.from_batches([first, *slow.read_all().to_batches()]), old)
