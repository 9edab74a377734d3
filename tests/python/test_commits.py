"""A save commits only when its writer vouches for it, in one of three ways."""

import pyarrow as pa
import pytest
from pyarrow import flight

from checks import assert_missing, assert_same, refused
from harness import FORMATS, commit, encode, read_receipt

THREE_WAYS = ("rows", '"commit"', "commit_on_close")


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


SCHEMA = ids().schema


def stored(daemon, name):
    return daemon.get(table=name)["id"].to_pylist()


def test_rows_vouches_and_gets_a_whole_receipt(daemon, name):
    receipt = daemon.put(ids(1, 2, 3), resultset=name, mode="upsert", key=["id"])
    expected = {
        **{"table": name, "version": 1, "created": True, "changed": True, "replayed": False},
        **{"received": 3, "inserted": 3, "updated": 0, "unchanged": 0, "ignored": 0, "deleted": 0},
        **{"total_rows": 3, "warnings": []},
    }
    assert {key: receipt[key] for key in expected} == expected


def test_commit_on_close_vouches(daemon, name, target):
    assert daemon.send(target.replace(name) | {"commit_on_close": True}, ids(1, 2))["received"] == 2
    assert_same(daemon.get(**target.ticket(name)), ids(1, 2))


def test_a_commit_message_without_a_batch_vouches(daemon, name, target):
    writer, replies = daemon.open(target.replace(name), SCHEMA)
    with writer:
        writer.write_table(ids(1))
        writer.write_table(ids(2))
        assert commit(writer, replies, rows=2)["received"] == 2
        assert_same(daemon.get(**target.ticket(name)), ids(1, 2))


def test_a_commit_message_includes_its_own_batch(daemon, name, target):
    writer, replies = daemon.open(target.replace(name), SCHEMA)
    with writer:
        writer.write_table(ids(1))
        writer.write_with_metadata(ids(2).to_batches()[0], encode({"commit": True}))
        assert read_receipt(replies)["received"] == 2
    assert_same(daemon.get(**target.ticket(name)), ids(1, 2))


def test_a_commit_message_alone_makes_an_empty_table(daemon, name, target):
    writer, replies = daemon.open(target.replace(name), SCHEMA)
    with writer:
        assert commit(writer, replies)["received"] == 0
    assert_same(daemon.get(**target.ticket(name)), ids())


@pytest.mark.parametrize("extra", [{}, {"commit_on_close": False}], ids=str)
def test_rows_that_nobody_vouched_for_are_discarded(daemon, name, target, extra):
    with refused("INVALID_ARGUMENT", *THREE_WAYS):
        daemon.send(target.replace(name) | extra, ids(1))
    assert_missing(daemon, **target.ticket(name))


@pytest.mark.parametrize("promised", [0, 2, 4])
def test_a_wrong_count_in_the_request_is_refused(daemon, name, target, promised):
    with refused("INVALID_ARGUMENT", "rows", str(promised)):
        daemon.send(target.replace(name) | {"rows": promised}, ids(1, 2, 3))
    assert_missing(daemon, **target.ticket(name))


def test_rows_after_the_promised_count_spoil_the_save(daemon, name):
    with refused("INVALID_ARGUMENT", "rows"):
        daemon.send({"dataset": name, "rows": 2}, pa.concat_tables([ids(1, 2), ids(3)]))
    assert_missing(daemon, table=name)


@pytest.mark.parametrize(
    ("metadata", "word"),
    [
        (b'{"commit": true, "rows": 77}', "77"),
        (b'{"commit": true, "rosw": 1}', "rosw"),
        (b'{"commit": "yes"}', "commit"),
        (b'{"commit": false}', "commit"),
    ],
)
def test_a_bad_commit_message_commits_nothing(daemon, name, metadata, word):
    writer, _ = daemon.open({"dataset": name, "mode": "append"}, SCHEMA)
    with refused("INVALID_ARGUMENT", word), writer:
        writer.write_table(ids(1))
        writer.write_metadata(metadata)
    assert_missing(daemon, table=name)


def test_rows_and_commit_on_close_together_are_refused(daemon, name):
    with refused("INVALID_ARGUMENT", "rows", "commit_on_close"):
        daemon.put(ids(1), dataset=name, commit_on_close=True)
    assert_missing(daemon, table=name)


@pytest.mark.parametrize(("key", "value"), [("rows", 1), ("commit_on_close", True)])
def test_a_commit_message_beside_another_way_is_refused(daemon, name, key, value):
    writer, replies = daemon.open({"dataset": name, "mode": "append", key: value}, SCHEMA)
    with refused("INVALID_ARGUMENT", key), writer:
        writer.write_table(ids(1))
        commit(writer, replies)
    assert_missing(daemon, table=name)


@pytest.mark.parametrize(
    ("path", "table"), [(["sales", "orders"], "sales/orders"), (["bare"], "default/bare")]
)
def test_a_path_creates_a_dataset_and_never_harms_one(daemon, path, table):
    descriptor = flight.FlightDescriptor.for_path(*path)
    assert daemon.send(descriptor, ids(1, 2))["table"] == table
    with refused("ALREADY_EXISTS", table):
        daemon.send(descriptor, ids(3))
    assert stored(daemon, table) == [1, 2]
    assert daemon.describe(table)["format"] == "parquet"


@pytest.mark.parametrize("path", [[], ["a", "b", "c"], ["a", ""]], ids=str)
def test_a_path_that_names_no_table_is_refused(daemon, path):
    with refused("INVALID_ARGUMENT"):
        daemon.send(flight.FlightDescriptor.for_path(*path), ids(1))


GROWING = [
    *({"kind": "dataset", "mode": "append", "format": format} for format in FORMATS),
    {"kind": "resultset", "mode": "upsert", "key": ["id"]},
]


@pytest.fixture(params=GROWING, ids=[*FORMATS, "resultset"])
def growing(request, name):
    """A request whose stream may commit again and again."""
    keys = dict(request.param)
    return {keys.pop("kind"): name, **keys}


def test_each_commit_of_a_stream_is_readable_at_its_receipt(daemon, name, growing):
    writer, replies = daemon.open(growing, SCHEMA)
    with writer:
        for version in range(1, 11):
            writer.write_table(ids(version))
            assert version == 1 or stored(daemon, name) == list(range(1, version))
            receipt = commit(writer, replies, rows=1)
            assert (receipt["version"], receipt["total_rows"]) == (version, version)
            assert receipt["created"] == (version == 1)
            assert stored(daemon, name) == list(range(1, version + 1))


def test_commits_sent_without_waiting_get_their_receipts_in_order(daemon, name, growing):
    writer, replies = daemon.open(growing, SCHEMA)
    with writer:
        for value in range(50):
            writer.write_with_metadata(ids(value).to_batches()[0], encode({"commit": True}))
        writer.done_writing()
        receipts = list(iter(lambda: read_receipt(replies), None))
    assert [receipt["version"] for receipt in receipts] == list(range(1, 51))
    assert stored(daemon, name) == list(range(50))


def test_only_the_rows_after_the_last_commit_are_lost(daemon, name, growing):
    writer, replies = daemon.open(growing, SCHEMA)
    with refused("INVALID_ARGUMENT", *THREE_WAYS), writer:
        writer.write_table(ids(1))
        commit(writer, replies)
        writer.write_table(ids(2))
    assert stored(daemon, name) == [1]


@pytest.mark.parametrize("mode", ["create", "replace", "except", "sync"])
def test_a_whole_table_mode_commits_once_a_stream(daemon, name, mode):
    if mode != "create":
        daemon.put(ids(1, 2), resultset=name, mode="insert", key=["id"])
    request = {"dataset" if mode == "create" else "resultset": name, "mode": mode}
    writer, replies = daemon.open(request, SCHEMA)
    with refused("INVALID_ARGUMENT", mode), writer:
        for value in (1, 2):
            writer.write_table(ids(value))
            commit(writer, replies)
    assert stored(daemon, name) == [1]


def test_if_version_guards_only_the_first_commit(daemon, name, growing):
    daemon.put(ids(1), **growing)
    writer, replies = daemon.open(growing | {"if_version": 1}, SCHEMA)
    with writer:
        for version in (2, 3):
            writer.write_table(ids(version))
            assert commit(writer, replies)["version"] == version


def test_keys_in_commit_messages_make_a_stream_safe_to_repeat(own_daemon, name, growing):
    def stream(values):
        writer, replies = own_daemon.open(growing, SCHEMA)
        with writer:
            for value in values:
                writer.write_table(ids(value))
                yield commit(writer, replies, idempotency_key=f"step-{value}")

    first = list(stream([1, 2]))
    own_daemon.restart()
    *repeats, new = stream([1, 2, 3])
    assert repeats == [receipt | {"replayed": True} for receipt in first]
    assert (new["version"], new["replayed"]) == (3, False)
    assert stored(own_daemon, name) == [1, 2, 3]


def test_a_key_in_the_request_covers_one_commit(daemon, name):
    request = {"dataset": name, "mode": "append", "idempotency_key": "once"}
    writer, replies = daemon.open(request, SCHEMA)
    with refused("INVALID_ARGUMENT", "idempotency_key"), writer:
        for value in (1, 2):
            writer.write_table(ids(value))
            commit(writer, replies)
    assert stored(daemon, name) == [1]


def test_an_open_upload_holds_up_nobody(daemon, name, growing):
    writer, replies = daemon.open(growing, SCHEMA)
    with writer:
        writer.write_table(ids(2))
        assert daemon.put(ids(1), **growing)["version"] == 1
        assert stored(daemon, name) == [1]
        assert commit(writer, replies)["version"] == 2
    assert stored(daemon, name) == [1, 2]
