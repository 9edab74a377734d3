"""Every call, under every level of token, under another collection's, and under none."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import grpc
import pyarrow as pa
import pytest
from pyarrow import flight

from harness import PATIENT
from operations.protobuf import EVENTS, FLIGHT, field, sql_command
from operations.service import bearer

ROWS, MORE = pa.table({"id": [1, 2], "v": [10, 20]}), pa.table({"id": [3], "v": [30]})
# pyarrow has its own exceptions for most calls, but not for all.
REFUSAL = (flight.FlightError, OSError)
NUMBERS = itertools.count()
READ, WRITE, ADMIN, OPERATOR = range(1, 5)
# What each token is granted, and how much that lets it do in `crm`.
TOKENS = {
    "read": ({"crm": "read"}, READ),
    "write": ({"crm": "write"}, WRITE),
    "admin": ({"crm": "admin"}, ADMIN),
    "read everywhere": ({"*": "read"}, READ),
    "write everywhere": ({"*": "write"}, WRITE),
    "admin everywhere": ({"*": "admin"}, OPERATOR),
    "write and read everywhere": ({"CRM": "write", "*": "read"}, WRITE),
    "admin elsewhere": ({"hr": "admin", "default": "admin", "cr": "admin", "crm2": "admin"}, 0),
}


@dataclass
class Scene:
    """A resultset in `crm`, and a file, a staged part and a token that go with it."""

    name: str
    table: str
    part: str
    folder: Path

    @property
    def path(self):
        return flight.FlightDescriptor.for_path("crm", self.name)

    @property
    def wipe(self):
        return f"DELETE FROM {self.name}"


def first_event(client, **request):
    with client.subscribe(**request):
        pass


def save(mode, **extra):
    return lambda c, s: c.put(MORE, resultset=s.table, mode=mode, **extra)


def command(kind, content):
    return flight.FlightDescriptor.for_command(sql_command(kind, content))


def statement(kind, sql):
    return command(f"CommandStatement{kind}", field(1, sql.encode()))


def query(client, descriptor):
    for endpoint in client.flight.get_flight_info(descriptor, PATIENT).endpoints:
        client.flight.do_get(endpoint.ticket, PATIENT).read_all()


def send(client, descriptor, rows=None):
    writer, replies = client.open(descriptor, rows.schema if rows else pa.schema([]))
    with writer:
        if rows:
            writer.write_table(rows)
        writer.done_writing()
        replies.read()


def ingest(client, scene):
    create_or_append = field(1, b"\x08\x01\x10\x02")
    target = create_or_append + field(2, scene.name.encode()) + field(3, b"crm")
    send(client, command("CommandStatementIngest", target), MORE)


def prepare(client, scene):
    sql = field(1, f"SELECT v FROM crm.{scene.name}".encode())
    request = sql_command("ActionCreatePreparedStatementRequest", sql)
    return list(client.flight.do_action(("CreatePreparedStatement", request), PATIENT))


def in_sql(run, kind, sql):
    return lambda c, s: run(c, statement(kind, sql.format(f"crm.{s.name}")))


CALLS = {
    # First, while there are few tables to copy.
    "backup": (OPERATOR, lambda c, s: c.act("backup", to=str(s.folder / "backup"))),
    "get": (READ, lambda c, s: c.get(table=s.table)),
    "get in capitals": (READ, lambda c, s: c.get(table=s.table.upper())),
    "get a version": (READ, lambda c, s: c.get(table=s.table, version=1, offset=1)),
    "sample": (READ, lambda c, s: c.get(table=s.table, sample={})),
    "changes": (READ, lambda c, s: c.get(table=s.table, changes_since=1)),
    "get a file": (READ, lambda c, s: c.get(file="crm/kept.arrow")),
    "select": (READ, lambda c, s: c.get(sql=f"SELECT * FROM {s.name}", collection="crm")),
    "flight info": (READ, lambda c, s: c.flight.get_flight_info(s.path, PATIENT)),
    "schema": (READ, lambda c, s: c.flight.get_schema(s.path, PATIENT)),
    "describe": (READ, lambda c, s: c.describe(s.table)),
    "subscribe": (READ, lambda c, s: first_event(c, tables=[s.table])),
    "subscribe to the collection": (READ, lambda c, s: first_event(c, tables=["crm/*"])),
    **{mode: (WRITE, save(mode)) for mode in ("replace", "upsert", "delete", "sync")},
    "dry run": (WRITE, save("upsert", dry_run=True)),
    "stage": (WRITE, save("upsert", stage=True)),
    "commit": (WRITE, lambda c, s: c.act("commit", resultset=s.table, mode="sync", parts=[s.part])),
    "save a dataset": (WRITE, lambda c, s: c.put(MORE, dataset=f"{s.table}new")),
    "save to a path": (
        WRITE,
        lambda c, s: c.send(flight.FlightDescriptor.for_path("crm", f"{s.name}new"), MORE),
    ),
    "save a file": (WRITE, lambda c, s: c.put(MORE, file=f"{s.table}.arrow")),
    "execute": (WRITE, lambda c, s: c.act("execute", sql=s.wipe, collection="crm")),
    "pre-actions of a read": (
        WRITE,
        lambda c, s: c.get(table=s.table, pre_actions=[{"sql": s.wipe}]),
    ),
    "pre-actions of a select": (
        WRITE,
        lambda c, s: c.get(
            sql="SELECT 1", collection="crm", pre_actions=[{"sql": s.wipe, "ignore_error": True}]
        ),
    ),
    "a procedure before a read": (
        WRITE,
        lambda c, s: c.get(table=s.table, pre_actions=[{"procedure": "kept"}]),
    ),
    "set_notes": (WRITE, lambda c, s: c.act("set_notes", table=s.table, notes="new")),
    "create_resultset": (
        WRITE,
        lambda c, s: c.act(
            "create_resultset", resultset=f"{s.table}new", columns=[{"name": "a", "type": "int64"}]
        ),
    ),
    "drop": (ADMIN, lambda c, s: c.act("drop", table=s.table)),
    "alter_resultset": (
        ADMIN,
        lambda c, s: c.act("alter_resultset", resultset=s.table, drop=["v"]),
    ),
    "set_procedure": (
        ADMIN,
        lambda c, s: c.act("set_procedure", collection="crm", name=s.name, sql=s.wipe),
    ),
    "Flight SQL scan": (READ, in_sql(query, "Query", "SELECT * FROM {}")),
    "Flight SQL query": (READ, in_sql(query, "Query", "SELECT v + 1 FROM {}")),
    "CreatePreparedStatement": (READ, prepare),
    "Flight SQL ingest": (WRITE, ingest),
    "Flight SQL update": (WRITE, in_sql(send, "Update", "DELETE FROM {}")),
    "Flight SQL write as a query": (WRITE, in_sql(query, "Query", "UPDATE {} SET v = 0")),
    "Flight SQL drop": (ADMIN, in_sql(send, "Update", "DROP TABLE IF EXISTS {}")),
    "create_token": (
        OPERATOR,
        lambda c, s: c.act("create_token", name=f"{s.name}new", grants={"crm": "read"}),
    ),
    "revoke_token": (OPERATOR, lambda c, s: c.act("revoke_token", name=s.name)),
    "list_tokens": (OPERATOR, lambda c, s: c.act("list_tokens")),
}
# These answer any token, with only what it may see. test_privacy.py has them.
FILTERED = {
    "list": lambda c, s: list(c.flight.list_flights(options=PATIENT)),
    "list actions": lambda c, s: c.flight.list_actions(PATIENT),
    "subscribe to all": lambda c, s: first_event(c),
    "result_files": lambda c, s: c.act("result_files", run="any"),
    "Flight SQL tables": lambda c, s: query(c, command("CommandGetTables", b"")),
    "ClosePreparedStatement": lambda c, s: list(c.flight.do_action("ClosePreparedStatement")),
    "abort": lambda c, s: c.act("abort", parts=[s.part]),
}


@pytest.fixture(scope="module")
def tokens(secure):
    secure.put(ROWS, file="crm/kept.arrow")
    secure.act("set_procedure", collection="crm", name="kept", sql="SELECT 1")
    return {name: secure.grant(f"to {name}", grants) for name, (grants, _) in TOKENS.items()}


@pytest.fixture(scope="module")
def clients(secure, tokens):
    return {name: secure.client(token) for name, token in tokens.items()}


@pytest.fixture
def scene(secure, tmp_path):
    return set_scene(secure, tmp_path)


def set_scene(secure, folder):
    name = f"t{next(NUMBERS)}"
    request = {"resultset": f"crm/{name}", "mode": "upsert", "key": ["id"]}
    secure.put(ROWS, **request)
    secure.grant(name, {"crm": "read"})
    return Scene(name, f"crm/{name}", secure.put(MORE, stage=True, **request)["part"], folder)


def assert_untouched(admin, scene):
    table = admin.describe(scene.table)
    assert (table["version"], table["total_rows"], table["notes"]) == (1, 2, "")
    names = {token["name"] for token in admin.act("list_tokens")["tokens"]}
    assert scene.name in names and f"{scene.name}new" not in names
    with pytest.raises(pa.ArrowKeyError):
        admin.describe(f"{scene.table}new")
    with pytest.raises(pa.ArrowKeyError):
        admin.get(file=f"{scene.table}.arrow")
    with pytest.raises(pa.ArrowKeyError):
        admin.get(table=scene.table, pre_actions=[{"procedure": scene.name}])
    assert not list(scene.folder.iterdir())
    assert admin.act("abort", parts=[scene.part]) == {"aborted": 1}


@pytest.mark.parametrize("call", CALLS)
def test_weaker_tokens_are_denied_and_change_nothing(secure, clients, scene, call):
    needed, make = CALLS[call]
    for name in (name for name, (_, level) in TOKENS.items() if level < needed):
        with pytest.raises(REFUSAL, match="returned unauthorized error"):
            make(clients[name], scene)
            pytest.fail(f"the token {name!r} was let through")
    assert_untouched(secure, scene)


@pytest.mark.parametrize("call", CALLS)
def test_tokens_that_are_strong_enough_are_served(secure, clients, tmp_path, call):
    needed, make = CALLS[call]
    for name in (name for name, (_, level) in TOKENS.items() if level >= needed):
        try:
            make(clients[name], set_scene(secure, tmp_path))
        except REFUSAL as refusal:
            pytest.fail(f"the token {name!r} was refused: {refusal}")


@pytest.mark.parametrize("stranger", ["none", "unknown", "cut short", "revoked", "other scheme"])
def test_strangers_get_nothing(secure, scene, stranger):
    revoked = secure.grant(f"{scene.name}old", {"*": "admin"})
    secure.act("revoke_token", name=f"{scene.name}old")
    headers = {
        "none": None,
        "unknown": "Bearer not-a-token",
        "cut short": f"Bearer {secure.token[:-1]}",
        "revoked": f"Bearer {revoked}",
        "other scheme": f"Digest {secure.token}",
    }
    client = secure.client(header=headers[stranger])
    for name, make in (FILTERED | {name: make for name, (_, make) in CALLS.items()}).items():
        with pytest.raises(REFUSAL, match="returned unauthenticated error"):
            make(client, scene)
            pytest.fail(f"{name} was served")
    assert_untouched(secure, scene)


def test_only_a_writer_of_its_table_can_abort_a_part(secure, clients, scene):
    for name in (name for name, (_, level) in TOKENS.items() if level < WRITE):
        try:
            assert clients[name].act("abort", parts=[scene.part]) == {"aborted": 0}
        except flight.FlightUnauthorizedError:
            continue
    assert clients["write"].act("abort", parts=[scene.part]) == {"aborted": 1}


def test_every_action_is_tested_here(secure):
    assert {action.type for action in secure.flight.list_actions()} <= {*CALLS, *FILTERED}


def status_of(secure, method, message, token=None):
    """The status of a call's first reply."""
    with secure.channel() as channel:
        replies = channel.unary_stream(method)(message, metadata=bearer(token), timeout=60)
        try:
            next(replies)
        except grpc.RpcError as error:
            return error.code().name
        return "OK"


def test_the_events_service_asks_for_the_same_token(secure, tokens):
    crm = field(1, b"crm/*")
    assert status_of(secure, EVENTS, crm) == "UNAUTHENTICATED"
    assert status_of(secure, EVENTS, crm, tokens["admin elsewhere"]) == "PERMISSION_DENIED"
    assert status_of(secure, EVENTS, crm, tokens["read"]) == "OK"


@pytest.mark.parametrize(
    "method",
    [
        *(FLIGHT + name for name in ("Handshake", "PollFlightInfo", "DoExchange")),
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    ],
)
def test_the_remaining_methods_need_a_token_too(secure, method):
    assert status_of(secure, method, b"") == "UNAUTHENTICATED"


def test_metrics_need_read_on_every_collection(secure, tokens):
    assert secure.http_get("/metrics")[0] == 401
    assert secure.http_get("/metrics", "not-a-token")[0] == 401
    for name, (grants, _) in TOKENS.items():
        assert secure.http_get("/metrics", tokens[name])[0] == (200 if "*" in grants else 403)


def test_a_denial_says_which_level_is_needed_where(clients, scene):
    with pytest.raises(flight.FlightUnauthorizedError, match="write.*crm"):
        clients["read"].put(MORE, resultset=scene.table, mode="upsert")
