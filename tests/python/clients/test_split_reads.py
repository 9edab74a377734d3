"""`GetFlightInfo` cuts a large table into endpoints that all show one version."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import tabledock
from pyarrow import flight

from checks import assert_same, refused
from harness import PATIENT
from outcomes import ids

LARGE = pa.table({"id": range(300_001)})
TABLES = {
    "parquet": {"dataset": None},
    "csv": {"dataset": None, "format": "csv"},
    "sqlite": {"dataset": None, "format": "sqlite"},
    "resultset": {"resultset": None, "key": ["id"]},
}


def replace(daemon, name, kind, rows):
    request = {key: value or name for key, value in TABLES[kind].items()}
    daemon.put(rows, mode="replace", **request)


def tickets(daemon, name):
    path = flight.FlightDescriptor.for_path(*name.split("/"))
    return [
        json.loads(e.ticket.ticket) for e in daemon.flight.get_flight_info(path, PATIENT).endpoints
    ]


@pytest.mark.parametrize(
    "kind, served_by",
    [*((kind, "daemon") for kind in TABLES), ("resultset", "spilling_daemon")],
)
def test_endpoints_hold_each_row_once_whatever_is_committed_meanwhile(
    request, name, kind, served_by
):
    daemon = request.getfixturevalue(served_by)
    replace(daemon, name, kind, LARGE)
    pinned = tickets(daemon, name)
    assert len(pinned) > 1

    replace(daemon, name, kind, ids(-1))
    daemon.describe(name)
    with ThreadPoolExecutor() as pool:
        pieces = list(pool.map(lambda ticket: daemon.get(**ticket), pinned))
    assert {tabledock.version_of(piece) for piece in pieces} == {1}
    assert_same(pa.concat_tables(pieces), LARGE)
    assert_same(daemon.get(table=name), ids(-1))


def test_a_small_table_is_one_endpoint(daemon, name):
    daemon.put(ids(1, 2), dataset=name)
    (ticket,) = tickets(daemon, name)
    assert_same(daemon.get(**ticket), ids(1, 2))


def test_a_reader_may_add_columns_to_an_endpoints_ticket(daemon, name):
    daemon.put(LARGE.append_column("copy", LARGE["id"]), dataset=name)
    pieces = [daemon.get(**ticket, columns=["id"]) for ticket in tickets(daemon, name)]
    assert_same(pa.concat_tables(pieces), LARGE)


def test_offsets_count_across_commits(daemon, name):
    for rows in ids(1, 2), ids(3), ids(4, 5):
        daemon.put(rows, dataset=name, mode="append")
    assert_same(daemon.get(table=name, offset=1, limit=3, version=3), ids(2, 3, 4))
    assert_same(daemon.get(table=name, offset=9), ids())


def test_a_version_that_is_not_pinned_is_out_of_range(own_daemon, name):
    own_daemon.put(LARGE, dataset=name)
    pinned = tickets(own_daemon, name)
    own_daemon.put(ids(1), dataset=name, mode="append")
    own_daemon.restart()
    for ticket in pinned[0], {"table": name, "version": 3}:
        with refused("OUT_OF_RANGE", name):
            own_daemon.get(**ticket)
