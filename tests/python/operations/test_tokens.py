"""A token's life: made, presented, listed and revoked."""

import json
import threading

import grpc
import pyarrow as pa
import pytest
from pyarrow import flight

from checks import refused
from harness import commit
from operations.protobuf import FLIGHT
from operations.scale import Rows

ROWS = pa.table({"id": [1]})
SAMPLE = "samples/marketing"


def test_the_command_line_makes_lists_and_revokes_tokens(secure, tmp_path):
    made = secure.cli("token", "create", "loader", "--write", "crm", "--read", "samples")
    assert made.returncode == 0, made.stderr
    (token,) = made.stdout.split()
    (tmp_path / "rows.csv").write_text("id\n1\n")
    put = ["put", tmp_path / "rows.csv", "--dataset"]
    assert secure.cli(*put, "crm/rows", token=token).returncode == 0
    assert secure.cli("get", SAMPLE, token=token).stdout.count("\n") == 1001
    denied = secure.cli(*put, "samples/rows", token=token)
    assert denied.returncode == 1 and "write" in denied.stderr and "samples" in denied.stderr

    for listing in (secure.cli("token", "ls"), secure.cli("token", "ls", "--json")):
        assert "loader" in listing.stdout and "crm" in listing.stdout
        assert token not in listing.stdout and secure.token not in listing.stdout

    assert secure.cli("token", "revoke", "loader").returncode == 0
    assert "loader" not in secure.cli("token", "ls").stdout
    ended = secure.cli("ls", token=token)
    assert ended.returncode == 1 and "token" in ended.stderr and token not in ended.stderr


def test_help_does_not_show_the_token_in_the_environment(secure):
    shown = secure.cli("--help").stdout
    assert "--token" in shown and secure.token not in shown


def test_the_handshake_takes_the_token_as_a_password(secure):
    client = secure.client().flight
    header = client.authenticate_basic_token("anyone", secure.grant("basic", {"samples": "read"}))
    options = flight.FlightCallOptions(headers=[header])
    assert [info.descriptor.path for info in client.list_flights(options=options)] == [
        [b"samples", b"marketing"]
    ]
    # The connection itself is not logged in.
    with pytest.raises(flight.FlightUnauthenticatedError):
        list(client.list_flights())
    with pytest.raises(flight.FlightUnauthenticatedError):
        client.authenticate_basic_token("basic", "wrong")
    secure.act("revoke_token", name="basic")
    with pytest.raises(flight.FlightUnauthenticatedError):
        list(client.list_flights(options=options))


def test_a_stranger_is_refused_before_sending_a_body(secure):
    answered = threading.Event()

    def silence():
        answered.wait()
        yield from ()

    with secure.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        try:
            next(channel.stream_stream(FLIGHT + "DoPut")(silence(), timeout=20))
        finally:
            answered.set()
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_mistakes_in_managing_tokens(secure):
    first = secure.grant("twice", {"samples": "read"})
    with refused("ALREADY_EXISTS", "twice"):
        secure.grant("twice", {"*": "admin"})
    assert secure.client(first).get(table=SAMPLE).num_rows == 1000
    with refused("NOT_FOUND", "nobody"):
        secure.act("revoke_token", name="nobody")
    with refused("INVALID_ARGUMENT", "owner"):
        secure.grant("bad", {"crm": "owner"})
    with refused("INVALID_ARGUMENT", "crm/people"):
        secure.grant("bad", {"crm/people": "read"})
    with refused("INVALID_ARGUMENT"):
        secure.grant("bad", {})
    assert "bad" not in json.dumps(secure.act("list_tokens"))


def test_revoking_ends_a_subscription(secure):
    with secure.client(secure.grant("watcher", {"*": "read"})).subscribe() as events:
        secure.act("revoke_token", name="watcher")
        secure.put(ROWS, dataset="crm/after")
        with pytest.raises(flight.FlightUnauthenticatedError):
            next(events)


def test_revoking_ends_an_upload_and_keeps_its_earlier_commits(secure):
    client = secure.client(secure.grant("writer", {"crm": "write"}))
    writer, replies = client.open({"dataset": "crm/stream", "mode": "append"}, ROWS.schema)
    with pytest.raises(flight.FlightUnauthenticatedError), writer:
        writer.write_table(ROWS)
        commit(writer, replies)
        writer.write_table(ROWS)
        secure.act("revoke_token", name="writer")
        commit(writer, replies)
    assert secure.describe("crm/stream")["total_rows"] == 1


def test_revoking_ends_a_read(secure):
    Rows(4000).save(secure, range(5000), file="crm/long.arrow")
    client = secure.client(secure.grant("reader", {"crm": "read"}), buffers=False)
    reader = client.read(file="crm/long.arrow")
    reader.read_chunk()
    secure.act("revoke_token", name="reader")
    with pytest.raises(flight.FlightUnauthenticatedError):
        reader.read_all()


def test_tokens_and_revocations_survive_a_kill(start):
    daemon = start("--secure")
    kept, revoked = (daemon.grant(name, {"samples": "read"}) for name in ("kept", "revoked"))
    daemon.act("revoke_token", name="revoked")
    daemon.kill()
    daemon.start("--secure")
    daemon.grant("revoked", {"samples": "read"})
    assert daemon.client(kept).get(table=SAMPLE).num_rows == 1000
    with pytest.raises(flight.FlightUnauthenticatedError):
        daemon.client(revoked).get(table=SAMPLE)


def test_a_lost_admin_token_is_replaced_by_a_flag(start):
    daemon = start("--secure")
    lost, worker = daemon.token, daemon.grant("worker", {"samples": "read"})
    daemon.stop()
    daemon.start("--secure", "--new-admin-token")
    assert daemon.token != lost
    assert "worker" in json.dumps(daemon.act("list_tokens"))
    assert daemon.client(worker).get(table=SAMPLE).num_rows == 1000
