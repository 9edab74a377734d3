"""Flight SQL, through the stock ADBC driver, pandas and polars."""

import itertools
import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from adbc_driver_flightsql import DatabaseOptions, dbapi
from adbc_driver_manager import Error
from pyarrow import flight

from checks import assert_missing, assert_same
from operations.protobuf import field, fields
from operations.service import Service

# The driver warns that it can't turn autocommit off, which is as it should be.
pytestmark = pytest.mark.filterwarnings("ignore:Cannot disable autocommit")

HEADER = DatabaseOptions.RPC_CALL_HEADER_PREFIX.value
COLLECTIONS = itertools.count()


def people(*rows):
    schema = pa.schema({"id": pa.int64(), "name": pa.string()})
    return pa.Table.from_pylist([{"id": id, "name": name} for id, name in rows], schema)


def pairs(table):
    return [tuple(row.values()) for row in table.to_pylist()]


class Place:
    """A collection of one test's own, and a connection whose bare names are in it."""

    def __init__(self, daemon, connection, collection):
        self.daemon, self.connection, self.collection = daemon, connection, collection

    def put(self, name, table, kind="resultset", **request):
        request = {"mode": "upsert", "key": ["id"]} | request if kind == "resultset" else request
        return self.daemon.put(table, **{kind: f"{self.collection}/{name}"}, **request)

    def stored(self, name):
        return pairs(self.daemon.get(table=f"{self.collection}/{name}"))

    def describe(self, name):
        return self.daemon.describe(f"{self.collection}/{name}")

    def ingest(self, name, rows, mode, /, **save):
        options = {HEADER + "tabledock-save": json.dumps(save)} if save else {}
        with self.connection.cursor(adbc_stmt_kwargs=options) as cursor:
            return cursor.adbc_ingest(name, rows, mode)

    def query(self, sql, parameters=None):
        with self.connection.cursor() as cursor:
            return cursor.execute(sql, parameters).fetch_arrow_table()

    def update(self, sql, rows=None):
        with self.connection.cursor() as cursor:
            cursor.executemany(sql, rows)
            return cursor.rowcount


@pytest.fixture
def place(daemon):
    collection = f"c{next(COLLECTIONS)}"
    options = {HEADER + "tabledock-collection": collection}
    with dbapi.connect(daemon.url, db_kwargs=options, autocommit=True) as connection:
        yield Place(daemon, connection, collection)


def test_ingest_modes_on_a_dataset(place):
    with pytest.raises(Error, match="NOT_FOUND"):
        place.ingest("t", people((1, "a")), "append")
    assert place.ingest("t", people((1, "a")), "create") == 1
    with pytest.raises(Error, match="ALREADY_EXISTS"):
        place.ingest("t", people((9, "z")), "create")
    assert place.ingest("t", people((2, "b"), (3, "c")), "append") == 2
    assert place.ingest("t", people((4, "d")), "create_append") == 1
    with pytest.raises(Error, match="colour"):
        place.ingest("t", pa.table({"colour": ["red"]}), "append")
    assert place.stored("t") == [(1, "a"), (2, "b"), (3, "c"), (4, "d")]
    assert place.ingest("t", pa.table({"colour": ["red"]}), "replace") == 1
    assert place.stored("t") == [("red",)]
    assert (place.describe("t")["format"], place.describe("t")["version"]) == ("parquet", 4)


def test_a_header_carries_the_rest_of_a_save(place):
    upsert = {"mode": "upsert", "key": ["id"], "origin": "adbc"}
    with place.daemon.subscribe(tables=[f"{place.collection}/t"]) as events:
        assert place.ingest("t", people((1, "a"), (2, "b")), "create_append", **upsert) == 2
        assert next(events)["origin"] == "adbc"
    assert place.ingest("t", people((2, "x"), (3, "c")), "create_append", **upsert) == 2
    assert place.ingest("t", people((1, "a"), (7, "g")), "append", mode="delete") == 1
    for bad, words in [({"rows": 5}, "rows is 5"), ({"kye": []}, "kye"), ({"file": "f"}, "file")]:
        with pytest.raises(Error, match=words):
            place.ingest("t", people((8, "h")), "append", **bad)
    assert place.stored("t") == [(2, "x"), (3, "c")]


def test_an_ingest_follows_a_resultsets_rules(place):
    place.put("t", people((1, "a")))
    assert place.ingest("t", people((1, "x"), (2, "b")), "append") == 1
    assert place.stored("t") == [(1, "a"), (2, "b")]
    with pytest.raises(Error, match="id = 3"):
        place.ingest("t", people((3, "c"), (3, "d")), "replace")
    place.ingest("t", people((5, "e"), (4, "d")), "replace")
    assert (place.stored("t"), place.describe("t")["key"]) == ([(4, "d"), (5, "e")], ["id"])


def failing_source():
    def batches():
        for start in (0, 50_000):
            ids = pa.array(range(start, start + 50_000))
            yield pa.record_batch({"id": ids, "name": ids.cast("string")})
        raise RuntimeError("the source broke")

    return pa.RecordBatchReader.from_batches(people().schema, batches())


def test_a_source_that_raises_half_way_stores_nothing(own_daemon):
    own_daemon.put(people((-1, "a")), dataset="kept", format="sqlite")
    with dbapi.connect(own_daemon.url, autocommit=True) as connection:
        place = Place(own_daemon, connection, "default")
        for name, mode in [("new", "create"), ("kept", "append"), ("kept", "replace")]:
            with pytest.raises(Error, match="the source broke"):
                place.ingest(name, failing_source(), mode)
        with pytest.raises(Error, match="the source broke"):
            place.update("INSERT INTO kept VALUES (?, ?)", failing_source())
    # A commit of the broken rows would have come before this one.
    assert own_daemon.put(people((-2, "b")), dataset="kept", mode="append")["version"] == 2
    assert place.stored("kept") == [(-1, "a"), (-2, "b")]
    assert_missing(own_daemon, table="new")


def test_an_ingest_of_no_batches_is_an_error_and_changes_nothing(place):
    place.ingest("t", people((1, "a")), "create")
    with pytest.raises(Error, match="no batches"):
        place.ingest("t", pa.Table.from_batches([], people().schema), "replace")
    assert place.stored("t") == [(1, "a")]


TYPED = pa.table(
    {
        "id": pa.array([1, 2], pa.int32()),
        "big": pa.array([2**64 - 1, 9], pa.uint64()),
        "ratio": pa.array([0.1, None], pa.float32()),
        "price": pa.array([Decimal("1.10"), Decimal("100.00")], pa.decimal128(9, 2)),
        "wide": pa.array([Decimal("12345678901234567890.12"), None], pa.decimal128(38, 2)),
        "day": [date(2026, 1, 1), date(2026, 2, 1)],
        "ts": [datetime(2026, 1, 1), datetime(2026, 1, 1, 10, 30, 0, 500)],
        "at": pa.array([1_767_225_600_000_000_001, 0], pa.timestamp("ns", "Europe/Oslo")),
        "paid": [True, False],
        "raw": [b"\0\xff", b""],
        "note": ["'); DROP TABLE t; --", ""],
    }
)


@pytest.mark.parametrize("sql", ["SELECT * FROM t", "SELECT * FROM t WHERE id > 0 ORDER BY id"])
def test_results_keep_their_types(place, sql):
    place.ingest("t", TYPED, "create")
    assert_same(place.query(sql), TYPED)
    with place.connection.cursor() as cursor:
        assert cursor.adbc_execute_schema(sql) == TYPED.schema


def test_computed_columns_have_the_types_that_can_be_known(place):
    place.ingest("t", TYPED, "create")
    sql = "SELECT max(ts) AS ts, min(t.price) price, max(big) AS big, count(*) AS n FROM t"
    types = [TYPED[name].type for name in ("ts", "price", "big")] + [pa.int64()]
    assert pairs(place.query(sql)) == [(TYPED["ts"][1].as_py(), Decimal("1.10"), 2**64 - 1, 2)]
    assert place.query(sql).schema.types == types
    assert place.query(f"{sql} WHERE id = 9 GROUP BY id").schema.types == types
    with place.connection.cursor() as cursor:
        assert cursor.adbc_execute_schema(sql).types == types


def test_parameters_of_each_type_are_stored_and_found(place):
    place.put("t", TYPED.schema.empty_table())
    marks = ", ".join("?" * TYPED.num_columns)
    assert place.update(f"INSERT INTO t VALUES ({marks})", TYPED) == 2
    assert_same(place.query("SELECT * FROM t"), TYPED)
    for name in TYPED.column_names:
        found = place.query(f"SELECT id FROM t WHERE {name} = ?", TYPED.select([name]).slice(0, 1))
        assert pairs(found) == [(1,)], name
    two_o_clock = datetime(2026, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))
    assert pairs(place.query("SELECT id FROM t WHERE ts = ?", [two_o_clock])) == [(1,)]
    later = datetime(2026, 1, 15, tzinfo=UTC)
    assert pairs(place.query("SELECT id FROM t WHERE day > ?", [later])) == [(2,)]
    assert pairs(place.query("SELECT id FROM t WHERE ratio IS ?", [None])) == [(2,)]


def test_a_prepared_query_runs_with_other_values(place):
    place.put("t", people((1, "a"), (2, "b"), (3, "c")))
    sql = "SELECT name FROM t WHERE id = ?"
    with place.connection.cursor() as cursor:
        assert len(cursor.adbc_prepare(sql)) == 1
        assert [cursor.execute(sql, [id]).fetchall() for id in (2, 9, 1)] == [
            [("b",)],
            [],
            [("a",)],
        ]
    assert pairs(place.query(sql, pa.table({"id": [3, 1]}))) == [("c",), ("a",)]
    assert pairs(place.query("SELECT $2, $1, $2", ["one", "two"]).rename_columns(list("abc"))) == [
        ("two", "one", "two")
    ]
    assert pairs(place.query("SELECT :b, :a", pa.table({"a": [1], "b": [2]}))) == [(2, 1)]
    for values, words in [(None, "no values"), ([1, 2], "2 were given")]:
        with pytest.raises(Error, match=words):
            place.query(sql, values)


def test_many_rows_of_parameters_are_one_commit_and_run_in_order(place):
    place.put("t", pa.table({"id": [1, 2], "n": [0, 0]}))
    steps = [
        ("INSERT INTO t VALUES (?, ?)", [(3, 0), (4, 0)], [(1, 0), (2, 0), (3, 0), (4, 0)]),
        ("DELETE FROM t WHERE id = ?", [(3,), (4,), (4,)], [(1, 0), (2, 0)]),
        ("UPDATE t SET n = ? WHERE id = ?", [(5, 1), (6, 1)], [(1, 6), (2, 0)]),
        ("UPDATE t SET n = n + ? WHERE id = ?", [(1, 2), (10, 2)], [(1, 6), (2, 11)]),
        ("UPDATE t SET n = ? WHERE n = ?", [(7, 6), (8, 7)], [(1, 8), (2, 11)]),
        ("UPDATE t SET id = ? WHERE id = ?", [(5, 2), (6, 5)], [(1, 8), (6, 11)]),
        (
            "INSERT INTO t SELECT max(id) + 1, ? FROM t",
            [(0,), (1,)],
            [(1, 8), (6, 11), (7, 0), (8, 1)],
        ),
    ]
    for version, (sql, rows, expected) in enumerate(steps, 2):
        place.update(sql, rows)
        assert (place.stored("t"), place.describe("t")["version"]) == (expected, version), sql
    with pytest.raises(Error, match="id = 1 is stored"):
        place.update("INSERT INTO t VALUES (?, ?)", [(20, 0), (1, 0)])
    assert place.stored("t") == expected


def test_a_write_sent_as_a_query_runs_once_though_it_is_never_fetched(place):
    place.put("t", pa.table({"id": [1, 2], "n": [0, 0]}))
    with place.connection.cursor() as cursor:
        cursor.adbc_execute_schema("UPDATE t SET n = n + 100")
        assert cursor.execute("UPDATE t SET n = n + ?", [1]).rowcount == 2
    assert place.update("UPDATE t SET n = n + 1 WHERE id = 2") == 1
    assert place.stored("t") == [(1, 1), (2, 2)]


def test_drop_table(place):
    place.put('a "b".c', people((1, "a")))
    for bad in ['DROP TABLE "a ""b"".cx', 'DROP TABLE "a ""b"".c"; SELECT 1', "DROP VIEW v"]:
        with pytest.raises(Error, match="one table"):
            place.query(bad)
    with place.daemon.subscribe(tables=[f"{place.collection}/*"]) as events:
        place.query(f'drop table {place.collection}."a ""b"".c";')
        assert next(events)["type"] == "table_dropped"
    place.update('DROP TABLE IF EXISTS "a ""b"".c"')
    with pytest.raises(Error, match="NOT_FOUND"):
        place.query('DROP TABLE "a ""b"".c"')


def test_a_collection_is_a_schema(place):
    place.put("t", people((1, "a")))
    count = "SELECT count(*) FROM samples.marketing m WHERE m.id IS NOT NULL"
    assert pairs(place.query(count)) == [(1000,)]
    assert place.query("SELECT * FROM samples.marketing LIMIT 3").num_rows == 3
    with pytest.raises(Error, match="one collection"):
        place.query("DELETE FROM t WHERE id IN (SELECT id FROM samples.marketing)")
    for sql in ["PRAGMA database_list", "CREATE TABLE u (id)", "SELECT name FROM sqlite_master"]:
        with pytest.raises(Error, match="not allowed"):
            place.query(sql)


def listed(connection, **filters):
    (catalog,) = connection.adbc_get_objects(**filters).read_all().to_pylist()
    return {
        (schema["db_schema_name"], table["table_name"]): [
            column["column_name"] for column in table["table_columns"] or []
        ]
        for schema in catalog["catalog_db_schemas"]
        for table in schema["db_schema_tables"]
    }


def test_catalog_calls(place):
    connection, here = place.connection, place.collection
    place.put("marketing", people((1, "a")))
    place.ingest("typed", TYPED, "create")
    assert connection.adbc_get_info()["vendor_name"] == "Tabledock"
    assert connection.adbc_get_table_types() == ["TABLE"]
    assert {("samples", "marketing"), (here, "typed")} <= listed(connection).keys()
    assert listed(connection, db_schema_filter=here, table_name_filter="mark%") == {
        (here, "marketing"): ["id", "name"]
    }
    assert connection.adbc_get_table_schema("typed") == TYPED.schema
    assert connection.adbc_get_table_schema("marketing") == people().schema
    assert len(connection.adbc_get_table_schema("marketing", db_schema_filter="samples")) == 17


def command(name, *texts):
    """A Flight SQL message with these fields, from number 1 on, as a protobuf `Any`."""
    body = b"".join(field(number, text.encode()) for number, text in enumerate(texts, 1))
    return field(1, f"type.googleapis.com/arrow.flight.protocol.sql.{name}".encode()) + field(
        2, body
    )


def test_calls_that_adbc_does_not_make(place):
    client, here = place.daemon.flight, place.collection
    place.put("t", people((1, "a")), key=["name", "id"])

    def fetch(*message):
        info = client.get_flight_info(flight.FlightDescriptor.for_command(command(*message)))
        (endpoint,) = info.endpoints
        return client.do_get(endpoint.ticket).read_all()

    def prepared_columns(sql):
        request = command("ActionCreatePreparedStatementRequest", sql)
        (reply,) = client.do_action(("CreatePreparedStatement", request))
        prepared = fields(fields(reply.body.to_pybytes())[2])
        return pa.ipc.read_schema(pa.py_buffer(prepared[2])).names

    key = fetch("CommandGetPrimaryKeys", "", here, "t").select(["column_name", "key_sequence"])
    assert pairs(key) == [("name", 1), ("id", 2)]
    assert fetch("CommandGetImportedKeys", "", here, "t").shape == (0, 13)
    assert "TEXT" in fetch("CommandGetXdbcTypeInfo")["type_name"].to_pylist()
    assert pairs(fetch("CommandStatementQuery", f"SELECT name FROM {here}.t")) == [("a",)]
    assert prepared_columns(f"SELECT id, 1 AS one FROM {here}.t") == ["id", "one"]
    assert prepared_columns(f"UPDATE {here}.t SET id = ?") == []

    update = command("CommandStatementUpdate", f"INSERT INTO {here}.t VALUES (2, 'b'), (3, 'c')")
    writer, replies = client.do_put(flight.FlightDescriptor.for_command(update), pa.schema([]))
    with writer:
        writer.done_writing()
        assert fields(replies.read().to_pybytes()) == {1: 2}


def test_transactions_are_not_offered(daemon):
    with pytest.warns(Warning, match="Cannot disable autocommit"):
        dbapi.connect(daemon.url).close()


@pytest.mark.parametrize("format", ["parquet", "csv", "sqlite"])
@pytest.mark.parametrize(
    ("if_exists", "expected"),
    [("append", [(1, "a"), (2, "b")]), ("replace", [(2, "b")]), ("delete_rows", [(2, "b")])],
)
def test_pandas_writes_a_table_that_exists(place, format, if_exists, expected):
    place.put("t", people((1, "a")), "dataset", format=format)
    frame = people((2, "b")).to_pandas()
    assert frame.to_sql("t", place.connection, if_exists=if_exists, index=False) == 1
    assert place.stored("t") == expected
    assert place.describe("t")["format"] == ("parquet" if if_exists == "replace" else format)


@pytest.mark.parametrize("if_exists", ["fail", "append", "replace", "delete_rows"])
def test_pandas_makes_a_table_whose_name_is_taken_in_another_collection(place, if_exists):
    frame = people((1, "a"), (2, "b")).to_pandas()
    frame.to_sql("marketing", place.connection, if_exists=if_exists, index=False)
    with pytest.raises(ValueError, match="already exists"):
        frame.to_sql("marketing", place.connection, if_exists="fail", index=False)
    for sql in ["marketing", "SELECT id, name FROM marketing"]:
        pd.testing.assert_frame_equal(pd.read_sql(sql, place.connection), frame)


def test_pandas_with_a_schema_and_no_options(daemon):
    frame = people((1, "a")).to_pandas()
    with dbapi.connect(daemon.url) as connection:
        for if_exists in ["fail", "replace", "delete_rows", "append"]:
            frame.to_sql("my t", connection, schema="frames", if_exists=if_exists, index=False)
        assert len(pd.read_sql('SELECT * FROM frames."my t"', connection)) == 2


@pytest.mark.parametrize("qualified", [False, True])
def test_polars(place, qualified):
    name = f"{place.collection}.marketing" if qualified else "marketing"
    frame = pl.DataFrame({"id": [1], "name": ["long enough not to be inlined"], "tags": [["a"]]})

    def write(mode):
        return frame.write_database(name, place.connection, if_table_exists=mode)

    def read():
        return pl.read_database(f"SELECT * FROM {name}", place.connection)

    assert write("append") == write("append") == 1
    assert read().equals(pl.concat([frame, frame]))
    with pytest.raises(Error, match="ALREADY_EXISTS"):
        write("fail")
    write("replace")
    assert read().equals(frame)
    place.query(f"DROP TABLE {name}")
    write("fail")
    sql, options = f"SELECT name FROM {name} WHERE id = ?", {"parameters": [1]}
    found = pl.read_database(sql, place.connection, execute_options=options)
    assert found.equals(frame.select("name"))


def test_tls_with_a_token(tmp_path):
    with Service(tmp_path / "data", "--secure") as service:
        tokens = {
            level: service.act("create_token", name=level, grants={"default": level})["token"]
            for level in ("read", "write")
        }

        def connect(**options):
            certificate = (tmp_path / "data/tls/cert.pem").read_text()
            options[DatabaseOptions.TLS_ROOT_CERTS.value] = certificate
            return dbapi.connect(service.url, db_kwargs=options, autocommit=True)

        bearer = {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {tokens['write']}"}
        with (
            connect(**bearer) as writing,
            connect(username="any", password=tokens["read"]) as reading,
            connect() as nameless,
        ):
            writer, reader, stranger = (
                Place(service, each, "default") for each in (writing, reading, nameless)
            )
            writer.ingest("t", people((1, "a")), "create", key=["id"])
            assert pairs(reader.query("SELECT name FROM t WHERE id = ?", [1])) == [("a",)]
            assert listed(reading).keys() == {("default", "t")}
            with pytest.raises(Error, match="UNAUTHENTICATED"):
                stranger.query("SELECT * FROM t")
            for denied in [
                lambda: reader.ingest("t", people((2, "b")), "append"),
                lambda: reader.query("DELETE FROM t"),
                lambda: reader.update("UPDATE t SET name = ?", [("x",)]),
                lambda: reader.query("SELECT * FROM samples.marketing"),
                lambda: reader.query("SELECT id FROM samples.marketing"),
                lambda: writer.query("DROP TABLE t"),
            ]:
                with pytest.raises(Error, match="UNAUTHORIZED"):
                    denied()
            assert writer.stored("t") == [(1, "a")]
