"""Flight's own calls find tables, their schemas and the daemon's actions."""

import pyarrow as pa
import pytest
from pyarrow import flight

from checks import assert_same, refused
from harness import FORMATS, PATIENT

ROWS = pa.table({"id": [1, 2, 3], "at": pa.array([0, 1, None], pa.timestamp("ns", "Asia/Tokyo"))})


def path(name):
    return flight.FlightDescriptor.for_path(*name.split("/"))


def listed(daemon):
    infos = daemon.flight.list_flights(options=PATIENT)
    return {b"/".join(info.descriptor.path).decode(): info for info in infos}


def follow(daemon, info):
    (endpoint,) = info.endpoints
    return daemon.flight.do_get(endpoint.ticket, PATIENT).read_all()


def test_a_new_folder_lists_the_sample_dataset(own_daemon):
    infos = listed(own_daemon)
    assert list(infos) == ["samples/marketing"]
    sample = follow(own_daemon, infos["samples/marketing"])
    assert sample.shape == (1000, 17)
    assert len(sample["id"].unique()) == 1000


def test_the_list_follows_saves_drops_and_restarts(own_daemon):
    own_daemon.put(ROWS, dataset="Ventes d'été/注文 2026")
    own_daemon.put(ROWS, resultset="people", mode="insert", key=["id"])
    own_daemon.put(ROWS, dataset="gone")
    own_daemon.act("drop", table="gone")
    own_daemon.put(ROWS, dataset="rehearsed", dry_run=True)
    for _ in range(2):
        infos = listed(own_daemon)
        del infos["samples/marketing"]
        assert set(infos) == {"Ventes d'été/注文 2026", "default/people"}
        for info in infos.values():
            assert (info.schema, info.total_records) == (ROWS.schema, 3)
            assert_same(follow(own_daemon, info), ROWS)
        own_daemon.restart()


@pytest.mark.parametrize("format", FORMATS)
def test_a_path_gives_the_schema_and_a_ticket(daemon, name, format):
    daemon.put(ROWS, dataset=name, format=format)
    assert daemon.flight.get_schema(path(name), PATIENT).schema == ROWS.schema
    info = daemon.flight.get_flight_info(path(name.upper()), PATIENT)
    assert (info.schema, info.total_records) == (ROWS.schema, 3)
    assert_same(follow(daemon, info), ROWS)


@pytest.mark.parametrize("call", ["get_schema", "get_flight_info"])
def test_a_path_to_no_table_is_not_found(daemon, name, call):
    with refused("NOT_FOUND", name):
        getattr(daemon.flight, call)(path(name), PATIENT)


def test_every_action_is_listed_and_explained(daemon):
    actions = {action.type: action.description for action in daemon.flight.list_actions(PATIENT)}
    assert set(actions) >= {
        *("describe", "drop", "subscribe", "set_notes", "result_files"),
        *("create_resultset", "alter_resultset", "execute", "set_procedure"),
    }
    assert all(actions.values())


def test_describe_gives_columns_and_roles(daemon, name):
    daemon.put(ROWS, resultset=name, mode="upsert", key=["id"], updated="touched")
    daemon.act("set_notes", table=name, notes="Ünïcode\nand lines")
    about = daemon.describe(name)
    assert (about["kind"], about["format"], about["total_rows"]) == ("resultset", "sqlite", 3)
    assert about["notes"] == "Ünïcode\nand lines"
    roles = [(column["name"], column["role"]) for column in about["columns"]]
    assert roles == [("id", "key"), ("at", None), ("touched", "updated")]
    assert about["columns"][1]["type"] == "timestamp[ns, Asia/Tokyo]"


def test_a_read_says_its_version_and_takes_columns_and_a_limit(daemon, name):
    for _ in range(2):
        daemon.put(ROWS, dataset=name, mode="append")
    table = daemon.get(table=name, columns=["at", "id"], limit=4)
    assert table.schema.metadata[b"tabledock.version"] == b"2"
    assert_same(table, pa.concat_tables([ROWS, ROWS[:1]]).select(["at", "id"]))
    assert_same(daemon.get(table=name, limit=0), ROWS[:0])


def test_rows_that_were_read_and_saved_again_show_their_new_version(daemon, name):
    for _ in range(3):
        daemon.put(ROWS, dataset=name, mode="append")
    daemon.put(daemon.get(table=name), dataset=f"{name} copy")
    metadata = daemon.get(table=f"{name} copy").schema.metadata
    assert metadata[b"tabledock.version"] == b"1"
