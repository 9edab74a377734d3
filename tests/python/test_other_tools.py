"""Stored tables are ordinary files, which DuckDB, pyarrow and sqlite3 open without the daemon."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from checks import assert_same
from harness import FORMATS
from tools import query

ROWS = pa.table(
    {
        "id": [1, 2, 3, 4],
        "label": ['a, "b"\nc', "", None, "日本語"],
        "score": [1.5, None, -2.25, 0.1],
        "price": pa.array([Decimal("9.99"), Decimal("100.50"), None, 0], pa.decimal128(10, 2)),
        "day": [date(2025, 12, 31), date(2026, 1, 1), None, date(1969, 1, 1)],
        "seen": [datetime(2025, 12, 31, 23, 59, 59, 999999), datetime(2026, 1, 1), None, None],
    }
)
PLAIN = "SELECT id, label, score FROM {} ORDER BY id"


def plain(table):
    return [(row["id"], row["label"], row["score"]) for row in table.to_pylist()]


def append_by_row(daemon, name, format):
    for row in range(ROWS.num_rows):
        daemon.put(ROWS[row : row + 1], dataset=name, mode="append", format=format)
    return daemon.describe(name)


@pytest.mark.parametrize("format", FORMATS)
def test_sql_tools_read_a_dataset(daemon, name, format):
    about = append_by_row(daemon, name, format)
    assert (about["version"], about["total_rows"]) == (4, 4)
    assert all(Path(file).is_absolute() for file in about["files"])
    assert query(about, PLAIN) == plain(ROWS)
    assert query(about, "SELECT id FROM {} WHERE seen < '2026-01-01'") == [(1,)]
    assert query(about, "SELECT id FROM {} WHERE day = '2026-01-01'") == [(2,)]
    assert query(about, "SELECT id FROM {} WHERE CAST(price AS DOUBLE) > 100") == [(2,)]


def test_pyarrow_reads_a_parquet_dataset(daemon, name):
    files = append_by_row(daemon, name, "parquet")["files"]
    assert_same(pa.concat_tables(map(pq.read_table, files)), ROWS)


def test_pyarrow_reads_a_csv_dataset(daemon, name):
    options = {
        "parse_options": pyarrow.csv.ParseOptions(newlines_in_values=True),
        "convert_options": pyarrow.csv.ConvertOptions(
            column_types=ROWS.schema, strings_can_be_null=True, quoted_strings_can_be_null=False
        ),
    }
    files = append_by_row(daemon, name, "csv")["files"]
    assert_same(pa.concat_tables(pyarrow.csv.read_csv(file, **options) for file in files), ROWS)


@pytest.mark.parametrize(
    ("choice", "codec"),
    [
        ({}, "ZSTD"),
        ({"compression": "snappy"}, "SNAPPY"),
        ({"compression": "none"}, "UNCOMPRESSED"),
    ],
)
def test_parquet_is_compressed_as_asked(daemon, name, choice, codec):
    daemon.put(ROWS, dataset=name, **choice)
    (file,) = daemon.describe(name)["files"]
    assert pq.read_metadata(file).row_group(0).column(0).compression == codec


def test_other_tools_see_times_in_seconds_as_times(daemon, name):
    moment = datetime(2026, 1, 2, 3, 4, 5)
    daemon.put(pa.table({"seen": pa.array([moment], pa.timestamp("s"))}), dataset=name)
    assert query(daemon.describe(name), "SELECT seen FROM {}") == [(moment,)]


@pytest.mark.parametrize("format", FORMATS)
def test_the_files_of_a_widened_dataset_read_as_one_table(daemon, name, format):
    request = {"dataset": name, "mode": "append", "format": format, "enforce_schema": False}
    daemon.put(pa.table({"id": [1], "score": [1]}), **request)
    daemon.put(pa.table({"label": ["new"], "score": [2.5], "id": [2]}), **request)
    assert query(daemon.describe(name), PLAIN, by_name=True) == [(1, None, 1.0), (2, "new", 2.5)]


@pytest.mark.parametrize("format", FORMATS)
def test_listed_files_outlive_a_replace(daemon, name, format):
    old = append_by_row(daemon, name, format)
    daemon.put(ROWS[:1], dataset=name, mode="replace")
    assert query(daemon.describe(name), PLAIN) == plain(ROWS[:1])
    assert query(old, PLAIN) == plain(ROWS)


def test_describe_brings_a_resultsets_file_up_to_date(own_daemon):
    own_daemon.restart("--apply-delay", "1h")
    name = 'crm/the "best" people'
    own_daemon.put(ROWS[:3], resultset=name, mode="upsert", key=["id"])
    assert query(own_daemon.describe(name), PLAIN) == plain(ROWS[:3])
    own_daemon.put(ROWS[1:], resultset=name, mode="sync")
    assert query(own_daemon.describe(name), PLAIN) == plain(ROWS[1:])
