"""Each stated limit: what is just inside passes, and what is outside is refused by name."""

import time
from contextlib import ExitStack

import grpc
import pyarrow as pa
import pytest
from pyarrow import flight

from checks import assert_missing, assert_same, eventually, refused
from harness import commit, encode
from operations.protobuf import FLIGHT, field
from operations.scale import Rows
from operations.service import Service

MIB = 1 << 20
ROWS = pa.table({"id": [1]})
OVER = "RESOURCE_EXHAUSTED"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A daemon that takes messages of up to 1 MiB."""
    with Service(tmp_path_factory.mktemp("small") / "data", "--max-message", "1MiB") as shared:
        yield shared


def zeros(size):
    return pa.table({"blob": [bytes(size)]})


def test_message_size(small, name):
    with refused(OVER, str(MIB), "smaller"):
        small.put(zeros(MIB + 1), dataset=name)
    assert_missing(small, table=name)
    assert small.put(pa.concat_tables([zeros(MIB - 1000)] * 3), dataset=name)["total_rows"] == 3


@pytest.mark.parametrize("codec", ["lz4", "zstd"])
@pytest.mark.parametrize("shape", ["one column", "many columns", "a dictionary"])
def test_size_after_arrow_decompression(small, name, codec, shape):
    def table(size):
        return {
            "one column": zeros(size),
            "many columns": pa.table({f"c{at}": [bytes(size // 16)] for at in range(16)}),
            "a dictionary": pa.table({"blob": pa.array([bytes(size)]).dictionary_encode()}),
        }[shape]

    options = flight.FlightCallOptions(write_options=pa.ipc.IpcWriteOptions(compression=codec))
    with refused(OVER, str(MIB)):
        small.send({"dataset": name, "rows": 1}, table(8 * MIB), options)
    assert small.send({"dataset": name, "rows": 1}, table(MIB // 2), options)["version"] == 1


def test_other_requests_have_a_smaller_limit(daemon):
    with refused(OVER, str(32 * MIB)):
        daemon.act("execute", sql=" " * 32 * MIB)


def test_size_after_grpc_decompression(small):
    def read(padding):
        ticket = encode({"table": "samples/marketing"}) + b" " * padding
        with small.channel() as channel:
            call = channel.unary_stream(FLIGHT + "DoGet")
            return list(call(field(1, ticket), compression=grpc.Compression.Gzip, timeout=60))

    assert read(MIB // 2)
    with pytest.raises(grpc.RpcError, match=str(MIB)) as caught:
        read(8 * MIB)
    assert caught.value.code().name == OVER


def test_columns(daemon, name, target):
    def wide(count):
        return pa.table({f"c{at}": [at] for at in range(count)})

    with refused(OVER, "1901", "1900"):
        daemon.put(wide(1901), **target.replace(name))
    daemon.put(wide(1900), **target.replace(name))
    assert_same(daemon.get(**target.ticket(name)), wide(1900))


@pytest.mark.parametrize("save", [{"dataset": "append"}, {"resultset": "upsert"}], ids=str)
def test_columns_added_later_count_too(daemon, name, save):
    ((kind, mode),) = save.items()
    request = {kind: name, "mode": mode, "enforce_schema": False}
    request |= {"key": ["c0"]} if kind == "resultset" else {}
    daemon.put(pa.table({f"c{at}": [at] for at in range(1900)}), **request)
    with refused(OVER, "1900"):
        daemon.put(pa.table({"c0": [1], "more": [1]}), **request)
    assert len(daemon.describe(name)["columns"]) == 1900


@pytest.mark.parametrize(("kind", "source"), [("dataset", "table"), ("file", "file")])
@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: {"in": v}], ids=["lists", "structs"])
def test_nesting(start, kind, source, wrap):
    def nested(depth):
        value = 1
        for _ in range(depth):
            value = wrap(value)
        return pa.table({"deep": [value]})

    daemon = start()
    with refused(OVER, "deep", "32"):
        daemon.put(nested(33), **{kind: "nested"})
    daemon.put(nested(32), **{kind: "nested"})
    daemon.stop()
    daemon.start()
    assert_same(daemon.get(**{source: "nested"}), nested(32))


NAMED = {
    "table": lambda d, name, text: d.put(ROWS, dataset=f"long/{text}"),
    "collection": lambda d, name, text: d.put(ROWS, dataset=f"{text}/long"),
    "column": lambda d, name, text: d.put(pa.table({text: [1]}), dataset=name),
    "origin": lambda d, name, text: d.put(ROWS, dataset=name, origin=text),
    "idempotency key": lambda d, name, text: d.put(ROWS, dataset=name, idempotency_key=text),
    "procedure": lambda d, name, text: d.act("set_procedure", name=text, sql="SELECT 1"),
}


@pytest.mark.parametrize("what", NAMED)
def test_names_are_measured_in_bytes(daemon, name, what):
    # No table can have such a name, so a request with one is malformed.
    with refused("INVALID_ARGUMENT" if what in ("table", "collection") else OVER, "1024"):
        NAMED[what](daemon, name, "é" * 512 + "x")
    NAMED[what](daemon, name, "é" * 512)


def test_notes_file_names_and_sql_text(daemon, name):
    daemon.put(ROWS, dataset=name)
    daemon.act("set_notes", table=name, notes="n" * 65536)
    with refused(OVER, "65536"):
        daemon.act("set_notes", table=name, notes="n" * 65537)
    daemon.put(ROWS, file="f" * 255)
    with refused(OVER, "255"):
        daemon.put(ROWS, file="f" * 256)
    with refused(OVER, str(16 * MIB)):
        daemon.get(sql="SELECT 1" + " " * 16 * MIB)


def test_sql_time_and_memory(start):
    daemon = start("--sql-timeout", "500ms", "--memory", "16MiB")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    with refused(OVER, "time limit"):
        daemon.get(sql=endless)
    with refused(OVER, "memory limit"):
        daemon.get(sql="SELECT length(randomblob(100000000))")
    assert daemon.get(sql="SELECT 1 AS one").to_pylist() == [{"one": 1}]


def test_open_streams_over_all_connections(start):
    daemon = start("--max-streams", "4")

    def is_served():
        try:
            return daemon.get(table="samples/marketing").num_rows == 1000
        except pa.ArrowException:
            return False

    with ExitStack() as streams:
        for _ in range(4):
            streams.enter_context(daemon.client().subscribe())
        with refused(OVER, "4", "--max-streams"):
            daemon.get(table="samples/marketing")
        # A busy daemon is not a dead one, and must not be restarted as one.
        assert daemon.is_healthy()
    assert eventually(is_served)
    for _ in range(20):
        assert_missing(daemon, table="calls/that end give their place back")


def test_idle_time_ends_an_upload_with_uncommitted_rows_only(start):
    daemon = start("--idle-timeout", "1s")
    resting, its_replies = daemon.open({"dataset": "resting", "mode": "append"}, ROWS.schema)
    resting.write_table(ROWS)
    commit(resting, its_replies)
    with resting, daemon.subscribe(tables=["resting"]) as events:
        stalled, replies = daemon.open({"dataset": "stalled"}, ROWS.schema)
        with refused(OVER, "--idle-timeout"), stalled:
            stalled.write_table(ROWS)
            replies.read()
        assert_missing(daemon, table="stalled")
        resting.write_table(ROWS)
        assert commit(resting, its_replies)["version"] == next(events)["version"] == 2


def test_idle_time_spares_a_slow_upload(start):
    daemon = start("--idle-timeout", "2s")
    writer, replies = daemon.open({"dataset": "slow"}, ROWS.schema)
    with writer:
        for _ in range(12):
            writer.write_table(ROWS)
            time.sleep(0.2)
        assert commit(writer, replies)["total_rows"] == 12


@pytest.mark.parametrize("flag", [("--journal-size", "1MiB"), ("--retention", "1s")], ids=str)
def test_journals_are_trimmed_by_size_and_by_age(start, flag):
    daemon, rows = start(*flag, "--apply-delay", "10ms"), Rows(1000)
    request = {"resultset": "busy", "mode": "upsert", "key": ["id"]}
    for edition in range(20):
        rows.save(daemon, range(300), edition, **request)

    def is_trimmed():
        try:
            return not daemon.get(table="busy", changes_since=1)
        except pa.ArrowInvalid:
            return True

    assert eventually(is_trimmed)
    with refused("OUT_OF_RANGE"):
        daemon.get(table="busy", changes_since=1)
    assert daemon.get(table="busy", changes_since=19).num_rows == 300
    rows.check(daemon.read(table="busy"), 300, lambda _: 19)
