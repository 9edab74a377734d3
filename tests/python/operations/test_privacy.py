"""What a token learns of other collections, and what logs and the disk give away: nothing."""

import json
import stat
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pytest
from pyarrow import flight

from checks import refused
from operations.protobuf import EVENTS, fields, sql_command
from operations.service import bearer

ROWS = pa.table({"id": [1]})
HIDDEN = pa.table({"id": [7], "wage": [90210]})


@pytest.fixture(scope="module")
def token(secure):
    secure.put(ROWS, resultset="crm/people", mode="upsert", key=["id"])
    secure.put(HIDDEN, resultset="hr/salaries", mode="upsert", key=["id"])
    secure.act("set_procedure", collection="hr", name="payday", sql="SELECT 1")
    for path in ("crm/a.arrow", "hr/a.arrow", "a.arrow"):
        secure.put(HIDDEN, file=path, add_to_result="nightly")
    return secure.grant("crm", {"crm": "admin"})


@pytest.fixture
def crm(secure, token):
    """A client that may do anything in `crm`, and nothing elsewhere."""
    return secure.client(token)


def complaint(call):
    with pytest.raises(pa.ArrowException) as caught:
        call()
    return type(caught.value), str(caught.value).split(". gRPC client")[0]


def test_listings_hold_only_its_own_tables(secure, token, crm):
    assert {info.descriptor.path[0] for info in crm.flight.list_flights()} == {b"crm"}
    with suppress(flight.FlightUnauthorizedError):
        assert list(crm.flight.list_flights(b"hr")) == []
    listed = secure.cli("ls", token=token).stdout
    assert "people" in listed and "salaries" not in listed and "marketing" not in listed


@pytest.mark.parametrize("kind", ["CommandGetDbSchemas", "CommandGetTables"])
def test_flight_sql_catalogs_hold_only_its_own(crm, kind):
    info = crm.flight.get_flight_info(flight.FlightDescriptor.for_command(sql_command(kind)))
    listed = crm.flight.do_get(info.endpoints[0].ticket).read_all()
    assert set(listed["db_schema_name"].to_pylist()) == {"crm"}


def test_a_ticket_is_no_pass(secure, crm):
    info = secure.flight.get_flight_info(flight.FlightDescriptor.for_path("hr", "salaries"))
    with pytest.raises(flight.FlightUnauthorizedError):
        crm.flight.do_get(info.endpoints[0].ticket).read_all()


def save_to_both(secure):
    for table in ("hr/news", "crm/news", "hr/news", "crm/news"):
        secure.put(ROWS, dataset=table, mode="append")


@pytest.mark.parametrize("request_", [{}, {"tables": ["*"]}], ids=str)
def test_live_events_are_only_its_own(secure, crm, request_):
    with crm.subscribe(**request_) as events:
        save_to_both(secure)
        assert [event["table"] for event in islice(events, 2)] == ["crm/news"] * 2


def test_the_events_service_sends_only_its_own(secure, token):
    with secure.channel() as channel:
        replies = channel.unary_stream(EVENTS)(b"", metadata=bearer(token), timeout=60)
        next(replies)
        save_to_both(secure)
        tables = (event[2] for event in map(fields, replies) if event[1] != b"heartbeat")
        assert list(islice(tables, 2)) == [b"crm/news"] * 2


def test_events_replayed_from_journals_are_only_its_own(start):
    daemon = start("--secure")
    token = daemon.grant("crm", {"crm": "read"})
    cursor = daemon.get(table="samples/marketing").schema.metadata[b"tabledock.cursor"].decode()
    save_to_both(daemon)
    daemon.kill()
    daemon.start("--secure")
    with daemon.client(token).subscribe(cursor=cursor) as events:
        assert [event["table"] for event in islice(events, 2)] == ["crm/news"] * 2


ELSEWHERE = {
    "get": lambda c, name: c.get(table=f"hr/{name}"),
    "describe": lambda c, name: c.describe(f"hr/{name}"),
    "drop": lambda c, name: c.act("drop", table=f"hr/{name}"),
    "save": lambda c, name: c.put(ROWS, dataset=f"hr/{name}"),
    "select": lambda c, name: c.get(sql=f"SELECT * FROM {name}", collection="hr"),
    "execute": lambda c, name: c.act("execute", sql=f"DELETE FROM {name}", collection="hr"),
}


@pytest.mark.parametrize("call", ELSEWHERE)
def test_a_table_elsewhere_is_denied_alike_whether_it_exists_or_not(crm, call):
    kind, real = complaint(lambda: ELSEWHERE[call](crm, "salaries"))
    _, invented = complaint(lambda: ELSEWHERE[call](crm, "salariez"))
    assert kind is flight.FlightUnauthorizedError
    assert invented == real.replace("salaries", "salariez")


HINTED = {
    "get": lambda c, name: c.get(table=f"crm/{name}"),
    "describe": lambda c, name: c.describe(f"crm/{name}"),
    "schema": lambda c, name: c.flight.get_schema(flight.FlightDescriptor.for_path("crm", name)),
    "drop": lambda c, name: c.act("drop", table=f"crm/{name}"),
    "notes": lambda c, name: c.act("set_notes", table=f"crm/{name}", notes=""),
    "alter": lambda c, name: c.act("alter_resultset", resultset=f"crm/{name}", drop=["id"]),
    "save": lambda c, name: c.put(ROWS, dataset=f"crm/{name}", mode="append", must_exist=True),
    "delete": lambda c, name: c.put(ROWS, resultset=f"crm/{name}", mode="delete"),
    "commit": lambda c, name: c.act("commit", dataset=f"crm/{name}", mode="append", parts=[]),
    "select": lambda c, name: c.get(sql=f"SELECT * FROM {name}", collection="crm"),
    "execute": lambda c, name: c.act("execute", sql=f"DELETE FROM {name}", collection="crm"),
}


@pytest.mark.parametrize("call", HINTED)
@pytest.mark.parametrize("name", ["salaries", "salariez"])
def test_hints_name_no_table_elsewhere(crm, call, name):
    _, message = complaint(lambda: HINTED[call](crm, name))
    assert name in message and "hr/" not in message


def test_hints_still_name_tables_of_the_same_collection(crm):
    with refused("NOT_FOUND", "crm/people"):
        crm.get(table="crm/peeple")


@pytest.mark.parametrize("source", ["salaries", "hr.salaries", '"hr/salaries"', "main.salaries"])
def test_sql_reaches_no_other_collection(crm, source):
    copy = f"INSERT INTO people SELECT wage FROM {source}"
    for call in (
        lambda: crm.get(sql=f"SELECT * FROM {source}", collection="crm"),
        lambda: crm.act("execute", sql=copy, collection="crm"),
        lambda: crm.put(ROWS, resultset="crm/people", mode="upsert", pre_actions=[{"sql": copy}]),
    ):
        with refused(("NOT_FOUND", "INVALID_ARGUMENT"), "salaries"):
            call()
    assert crm.get(table="crm/people")["id"].to_pylist() == [1]


def test_procedures_stay_in_their_collection(crm):
    with refused("NOT_FOUND"):
        crm.get(table="crm/people", pre_actions=[{"procedure": "payday"}])
    _, hint = complaint(lambda: crm.get(table="crm/people", pre_actions=[{"procedure": "paydai"}]))
    assert "payday" not in hint


@pytest.mark.parametrize(
    "place",
    [
        {"file": "hr/a.arrow"},
        {"file": "hr/missing.arrow"},
        {"file": "a.arrow"},
        {"file": "crm"},
        {"file": "./hr//a.arrow"},
        {"file": "${WHERE}/a.arrow", "variables": {"WHERE": "hr"}},
        {"file": "crm${COPY}/a.arrow", "copy": 1},
    ],
    ids=str,
)
def test_a_file_belongs_to_its_first_folder(crm, place):
    assert crm.get(file="crm/a.arrow").num_rows == 1
    with pytest.raises(flight.FlightUnauthorizedError):
        crm.get(**place)
    with pytest.raises(flight.FlightUnauthorizedError):
        crm.put(ROWS, mode="replace", **place)


def test_each_copy_of_a_file_is_checked(secure):
    for copy in range(2):
        secure.put(ROWS, file=f"shard{copy}/a.arrow")
    first = secure.client(secure.grant("first", {"shard0": "read"}))
    assert first.get(file="shard${COPY}/a.arrow", copies=1).num_rows == 1
    with pytest.raises(flight.FlightUnauthorizedError):
        first.get(file="shard${COPY}/a.arrow", copies=2)


def test_a_run_lists_only_its_own_files(secure, crm):
    assert len(secure.act("result_files", run="nightly")["files"]) == 3
    (only,) = crm.act("result_files", run="nightly")["files"]
    assert only.endswith("/files/crm/a.arrow")


def test_a_part_staged_elsewhere_cannot_be_committed_here(secure, crm):
    part = secure.put(HIDDEN, dataset="hr/bonuses", mode="append", stage=True)["part"]
    _, message = complaint(lambda: crm.act("commit", dataset="crm/mine", parts=[part]))
    assert "bonuses" not in message
    assert secure.act("commit", dataset="hr/bonuses", parts=[part])["total_rows"] == 1


@pytest.mark.parametrize(("level", "format_"), [("info", "text"), ("trace", "json")])
def test_logs_hold_no_token_and_no_value_even_from_errors(start, level, format_):
    daemon = start("--secure", "--log-format", format_, TABLEDOCK_LOG=level)
    value, people = "confidential-value", {"resultset": "crm/people", "key": ["id"]}
    token = daemon.grant("worker", {"crm": "write"})
    worker = daemon.client(token)
    daemon.client().flight.authenticate_basic_token("anyone", token)
    worker.put(pa.table({"id": [value], "n": [1]}), mode="upsert", **people)
    worker.get(sql=f"SELECT * FROM people WHERE id = '{value}'", collection="crm")
    for mistake in (
        lambda: worker.put(pa.table({"id": [value] * 2}), mode="upsert", **people),
        lambda: worker.put(pa.table({"id": ["a"], "n": [value]}), mode="upsert", **people),
        lambda: worker.act("execute", sql=f"UPDATE people SET n = '{value}'", collection="crm"),
    ):
        assert value in complaint(mistake)[1]
    complaint(lambda: worker.act("drop", table="crm/people"))
    complaint(lambda: daemon.client(token + "x").get(table="crm/people"))
    metrics = json.dumps(daemon.metrics())
    daemon.act("revoke_token", name="worker")
    assert daemon.stop() == 0

    assert daemon.log()
    for secret in (value, token, daemon.token):
        assert secret not in daemon.log() and secret not in metrics
    for file in filter(lambda path: path.is_file(), daemon.data_dir.rglob("*")):
        assert not any(each.encode() in file.read_bytes() for each in (token, daemon.token)), file


def is_private(path):
    return not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def test_the_data_folder_its_key_and_a_backup_are_private(secure, tmp_path):
    secure.act("backup", to=str(tmp_path / "backup"))
    (key,) = (f for f in (secure.data_dir / "tls").iterdir() if b"PRIVATE KEY" in f.read_bytes())
    assert is_private(secure.data_dir) and is_private(key) and is_private(tmp_path / "backup")


def test_an_empty_folder_made_beforehand_becomes_private(start, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data").chmod(0o755)
    assert is_private(start().data_dir)
