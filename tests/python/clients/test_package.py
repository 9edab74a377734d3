"""The Python package: sources, reads, the streaming writer, errors and tokens."""

import pickle
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tabledock

from checks import assert_same
from harness import Daemon
from outcomes import events_since, ids, stored_ids

ROWS = pa.table(
    {
        "id": [1, 2, 3],
        "city": ["Oslo", "", None],
        "price": pa.array([Decimal("1.10"), None, Decimal("-3.00")], pa.decimal128(10, 2)),
        "seen": pa.array([datetime(2026, 1, 2, tzinfo=UTC)] * 3, pa.timestamp("us", "UTC")),
    }
)


def failing_source(error):
    def batches():
        yield from ids(7, 8).to_batches()
        raise error

    return pa.RecordBatchReader.from_batches(ids().schema, batches())


SOURCES = {
    "table": lambda rows: rows,
    "batch": lambda rows: rows.to_batches()[0],
    "reader": lambda rows: rows.to_reader(1),
    "pandas": lambda rows: rows.to_pandas(),
    "polars": pl.from_arrow,
    "duckdb": lambda rows: duckdb.connect().from_arrow(rows),
}


@pytest.mark.parametrize("source", SOURCES)
def test_saves_anything_with_the_arrow_stream_interface(dock, name, source):
    receipt = dock.save(SOURCES[source](ROWS), resultset=name, mode="upsert", key=["id"])
    assert (receipt.table, receipt.version, receipt.inserted) == (name, 1, 3)
    assert dock.read(name).to_pylist() == ROWS.to_pylist()


def test_saves_to_each_target_with_or_without_rows(dock, name, target):
    for rows in ROWS.slice(0, 0), ROWS:
        assert dock.save(rows, **target.replace(name)).received == rows.num_rows
        assert_same(dock.read(**target.ticket(name)), rows)


def test_a_pandas_index_is_saved_only_if_it_has_a_name(dock, name):
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "n": [5, 0, 6, 7]})
    dock.save(frame[frame.n > 0], dataset=name)
    dock.save(frame.set_index("id")[:1], dataset=name, mode="append")
    assert dock.read(name).to_pydict() == {"id": [1, 3, 4, 1], "n": [5, 6, 7, 5]}


def test_polars_nested_and_categorical_columns(dock, name):
    rows = {"tags": [["a"], []], "place": [{"city": "Oslo"}, None], "kind": ["x", "y"]}
    dock.save(pl.DataFrame(rows, schema_overrides={"kind": pl.Categorical}), dataset=name)
    assert dock.read(name).to_pydict() == rows


def test_a_map_of_views(dock, name):
    maps = pa.array([[("a", "b")], None], pa.map_(pa.string_view(), pa.string_view()))
    dock.save(pa.table({"labels": maps}), dataset=name)
    assert dock.read(name)["labels"].to_pylist() == maps.to_pylist()


def test_a_batch_over_the_daemons_message_limit_is_split(tmp_path):
    rows = pa.table({"id": range(12_000), "text": ["x" * 1000] * 12_000})
    with Daemon(tmp_path, "--max-message", "4MiB") as daemon, tabledock.Client(daemon.url) as dock:
        dock.save(rows, file="large.arrow")
        assert_same(dock.read(file="large.arrow"), rows)
        with pytest.raises(tabledock.Exhausted):
            dock.save(pa.table({"text": ["x" * (5 << 20)]}), file="one-row.arrow")


def test_splitting_a_polars_frame_sends_its_text_once(relay, name):
    text = [f"{n:01000}" for n in range(6000)]
    with tabledock.Client(relay.url) as dock:
        dock.save(pl.DataFrame({"flat": text, "nested": [[each] for each in text]}), file=name)
    assert 12e6 < relay.bytes_passed < 13e6


def test_a_source_that_raises_half_way_stores_nothing(dock, name):
    dock.save(ids(1), dataset=name)
    before = dock.read(name)
    with pytest.raises(ZeroDivisionError):
        dock.save(failing_source(ZeroDivisionError()), dataset=name, mode="replace")
    assert stored_ids(dock, name) == [1]
    assert events_since(dock, name, before) == []


def test_a_refusal_early_in_a_long_upload_keeps_its_reason(dock, name):
    dock.save(ids(1), dataset=name)
    rows = pa.table({"other": ["x" * 1000] * 40_000})
    with pytest.raises(tabledock.Invalid, match="apend"):
        dock.save(rows, dataset=name, mode="apend")


def test_reads(dock, name):
    dock.save(ROWS, resultset=name, mode="upsert", key=["id"])
    dock.save(ids(2), resultset=name, mode="delete")
    collection, bare = name.split("/")

    assert dock.read(name, columns=["city"], limit=1).to_pydict() == {"city": ["Oslo"]}
    assert dock.read(name, changes_since=1)["_change"].to_pylist() == ["delete"]
    assert dock.read(name, sample={"method": "random", "rows": 1}).num_rows == 1
    assert dock.read(sql=f"SELECT sum(id) FROM {bare}", collection=collection)[0][0].as_py() == 4
    assert tabledock.version_of(dock.stream(name)) == 2
    assert pl.DataFrame(dock.stream(name))["id"].to_list() == [1, 3]
    assert dock.save(dock.stream(name), dataset=f"{name} copy").total_rows == 2


def test_the_catalog(dock):
    dock.save(ROWS, resultset="shop/cities", mode="upsert", key=["id"])
    assert dock.execute("DELETE FROM cities WHERE id > 1", collection="shop").deleted == 2
    dock.action("set_notes", table="shop/cities", notes="where we sell")

    described = dock.describe("shop/cities")
    assert (described.kind, described.total_rows) == ("resultset", 1)
    assert described.notes == "where we sell"
    assert described.columns[0] == tabledock.Column("id", "int64", "key")
    assert [each.table for each in dock.tables("shop")] == ["shop/cities"]
    assert dock.drop("shop/cities").version == 3
    assert dock.tables("shop") == []


def test_a_writer_commits_when_told_and_at_its_end(dock, name):
    with dock.writer(dataset=name, mode="append") as writer:
        writer.write(ids(1))
        writer.write(ids(2))
        assert writer.commit("first").received == 2
        writer.write(ids(1, 2))
        assert writer.commit("first").replayed
        writer.write(ids(3))
        assert stored_ids(dock, name) == [1, 2]
    assert writer.receipt.version == 2
    assert stored_ids(dock, name) == [1, 2, 3]


def test_a_writer_keeps_only_its_commits_when_its_block_raises(dock, name):
    with pytest.raises(KeyError), dock.writer(dataset=name, mode="append") as writer:
        writer.write(ids(1))
        writer.commit()
        writer.write(ids(2))
        raise KeyError
    assert stored_ids(dock, name) == [1]


@pytest.mark.parametrize(
    "bad, error",
    [(lambda: failing_source(KeyError()), KeyError), (lambda: ROWS, tabledock.Invalid)],
)
def test_a_failed_write_closes_the_writer_even_if_it_is_caught(dock, name, bad, error):
    with pytest.raises(tabledock.Invalid, match="closed"), dock.writer(dataset=name) as writer:
        writer.write(ids(1))
        with pytest.raises(error):
            writer.write(bad())
    with pytest.raises(tabledock.NotFound):
        dock.read(name)


def test_each_kind_of_error_has_its_exception_and_only_the_daemons_words(dock, name):
    dock.save(ids(1), resultset=name, mode="upsert", key=["id"])
    dock.save(ids(1), dataset=f"{name}d")
    refusals = {
        tabledock.Invalid: lambda: dock.save(ids(1, 1), resultset=name, mode="upsert"),
        tabledock.NotFound: lambda: dock.describe(f"{name}x"),
        tabledock.AlreadyExists: lambda: dock.save(ids(1), dataset=f"{name}d"),
        tabledock.Mismatch: lambda: dock.save(ids(), resultset=name, mode="sync"),
        tabledock.Conflict: lambda: dock.save(ids(1), resultset=name, mode="sync", if_version=9),
        tabledock.OutOfRange: lambda: dock.read(name, changes_since=9),
    }
    for kind, call in refusals.items():
        with pytest.raises(kind, match=name) as caught:
            call()
        assert not any(noise in str(caught.value) for noise in ("gRPC", "Flight", "Detail"))


@pytest.mark.parametrize("settings", [{"server": "127.0.0.1:1"}, {"token": "two\nlines"}])
def test_bad_settings_are_refused_before_any_call(settings):
    with pytest.raises(tabledock.Invalid):
        tabledock.Client(**settings)


def test_tls_and_a_token_from_the_environment(secure, name, monkeypatch):
    for variable, value in secure.exports().items():
        monkeypatch.setenv(variable, value)
    with tabledock.Client() as dock:
        dock.save(ids(1), dataset=name)
        before = dock.read(name)
        monkeypatch.undo()
        with pickle.loads(pickle.dumps(dock)) as copy:
            copy.save(ids(2), dataset=name, mode="append")
        assert events_since(dock, name, before) == [("dataset_saved", 2)]


def test_tokens_and_certificates_are_checked(secure, name):
    reader = secure.dock(token=secure.grant("package-reader", {"*": "read"}))
    assert reader.read("samples/marketing").num_rows == 1000
    with pytest.raises(tabledock.PermissionDenied):
        reader.save(ids(1), dataset=name)
    for token in None, "wrong":
        with pytest.raises(tabledock.Unauthenticated):
            secure.dock(token=token).save(ids(1), dataset=name)
        with pytest.raises(tabledock.Unauthenticated):
            secure.dock(token=token).events()
    with pytest.raises(tabledock.Unavailable, match="(?i)handshake|certificate"):
        secure.dock(ca_cert=None, retry_seconds=0).tables()
