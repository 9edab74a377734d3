"""SQL where SQLite alone would give another answer than a person means, and `ON CONFLICT`."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from checks import UNFIT, assert_same, refused
from columns import NESTED

ROWS = pa.table(
    {
        "id": [1, 2],
        "start": [datetime(2026, 1, 1), datetime(2026, 1, 1, 10, 30)],
        "end": [None, datetime(2026, 1, 2)],
        "price": pa.array([Decimal("0.10"), Decimal("9999999999999.99")], pa.decimal128(20, 2)),
        "wide": pa.array([Decimal("1.000000000000000001"), None], pa.decimal128(38, 18)),
        "ratio": pa.array([0.5, None], pa.float32()),
    }
)


@pytest.fixture
def table(daemon, name):
    """The bare name of a resultset that holds ROWS."""
    daemon.put(ROWS, resultset=name, mode="upsert", key=["id"])
    return name.removeprefix("tests/")


def select(daemon, sql):
    return [tuple(row.values()) for row in daemon.get(sql=sql, collection="tests").to_pylist()]


def execute(daemon, sql):
    return daemon.act("execute", sql=sql, collection="tests")


@pytest.mark.parametrize(
    ("clause", "ids"),
    [
        ("WHERE coalesce(end, start) <= '2026-01-01'", [1]),
        ("WHERE datetime(start, '+1 day') <= '2026-01-02'", [1]),
        ("WHERE date(start) >= '2026-01-01 00:00:00'", [1, 2]),
        ("WHERE CASE WHEN end IS NULL THEN start ELSE end END = '2026-01-02'", [2]),
        ("GROUP BY id HAVING max(start) > '2026-01-01T09:00:00'", [2]),
    ],
)
def test_a_time_is_still_a_time_after_a_function(daemon, table, clause, ids):
    assert select(daemon, f"SELECT id FROM {table} {clause}") == [(id,) for id in ids]


def test_a_table_may_be_named_like_a_function(daemon):
    assert select(daemon, "WITH date(d) AS (SELECT 1) SELECT d AS date FROM date") == [(1,)]


@pytest.mark.parametrize(
    ("sql", "status", "word"),
    [
        ("DELETE FROM {} WHERE start > CAST('2026-06-01' AS DATE)", "INVALID_ARGUMENT", "date()"),
        ("INSERT INTO {} (id) VALUES (3) RETURNING id", "INVALID_ARGUMENT", "RETURNING"),
        ("UPDATE {} SET wide = wide + 1", "FAILED_PRECONDITION", "wide"),
        ("UPDATE {} SET price = price + 0.02", "FAILED_PRECONDITION", "price"),
        ("UPDATE {} SET ratio = 1e300", "FAILED_PRECONDITION", "ratio"),
        (
            "INSERT INTO {} (id) VALUES (1) ON CONFLICT (price) DO NOTHING",
            "FAILED_PRECONDITION",
            "id",
        ),
        (
            "INSERT INTO {} (id) VALUES (1) ON CONFLICT DO UPDATE SET id = 7",
            "INVALID_ARGUMENT",
            "excluded",
        ),
    ],
)
def test_a_write_that_would_go_wrong_unseen_is_refused(daemon, table, sql, status, word):
    with refused(status, word):
        execute(daemon, sql.format(table))
    assert daemon.describe(f"tests/{table}")["version"] == 1


def test_arithmetic_on_short_decimals_is_exact(daemon, table):
    execute(daemon, f"UPDATE {table} SET price = price + 0.2 WHERE id = 1")
    assert select(daemon, f"SELECT price FROM {table} WHERE id = 1") == [(Decimal("0.30"),)]


@pytest.mark.parametrize("column", NESTED)
def test_nested_values_pass_through_a_query_unchanged(daemon, name, column):
    rows = pa.table({"v": NESTED[column]})
    daemon.put(rows, dataset=name)
    assert_same(daemon.get(sql=f"SELECT v FROM {name.replace('/', '.')}", collection="tests"), rows)


def test_on_conflict(daemon, name):
    rows = pa.table({"id": [1, 2], "first": ["a", "b"], "last": ["a", "b"]})
    daemon.put(rows, resultset=name, mode="upsert", key=["id"])
    table = name.removeprefix("tests/")
    counts = ("inserted", "updated", "unchanged", "ignored")

    insert = f"INSERT INTO {table} VALUES (1, 'x', 'x'), (2, 'x', 'b'), (3, 'c', 'c')"
    receipt = execute(daemon, f"{insert} ON CONFLICT (id) DO UPDATE SET last = excluded.last")
    assert [receipt[each] for each in counts] == [1, 1, 1, 0]
    changes = daemon.get(table=name, changes_since=1)
    assert changes["_change"].to_pylist() == ["update", "insert"]

    receipt = execute(daemon, f"{insert}, (4, 'd', 'd') ON CONFLICT DO NOTHING")
    assert [receipt[each] for each in counts] == [1, 0, 0, 3]

    twice = f"INSERT INTO {table} VALUES (5, 'e', 'e'), (5, 'f', 'f')"
    execute(daemon, f"{twice} ON CONFLICT DO UPDATE SET last = excluded.last")
    expected = [(1, "a", "x"), (2, "b", "b"), (3, "c", "c"), (4, "d", "d"), (5, "e", "f")]
    assert select(daemon, f"SELECT * FROM {table}") == expected


def test_a_time_joins_text_that_spells_it_in_another_way(daemon, table):
    days = pa.table({"day": ["2026-01-01T10:30:00Z", "never"]})
    daemon.put(days, resultset=f"tests/{table}_days", mode="upsert", key=["day"])
    join = f"SELECT id FROM {table} CROSS JOIN {table}_days ON start = day"
    assert select(daemon, join) == [(2,)]


def test_a_union_with_narrow_floats_rounds_no_double(daemon, table):
    union = f"SELECT ratio FROM {table} WHERE id = 1 UNION ALL VALUES (16777217.0), (1e300)"
    assert select(daemon, union) == [(0.5,), (16777217.0,), (1e300,)]


def test_a_write_neither_overflows_a_half_float_nor_respells_a_number(daemon, name):
    schema = pa.schema({"id": pa.int64(), "half": pa.float16(), "word": pa.string()})
    daemon.put(schema.empty_table(), resultset=name, mode="upsert", key=["id"])
    table = name.removeprefix("tests/")
    with refused(UNFIT, '"half"'):
        execute(daemon, f"INSERT INTO {table} (id, half) VALUES (1, 100000.0)")
    execute(daemon, f"INSERT INTO {table} (id, word) VALUES (1, 7), (2, 2.5), (3, NULL)")
    assert select(daemon, f"SELECT word FROM {table}") == [("7",), ("2.5",), (None,)]
