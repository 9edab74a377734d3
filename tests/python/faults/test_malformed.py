"""Spoiled requests, tickets, cursors and Arrow messages: a refusal, never a panic or an abort.

A spoiled message may happen to be well formed, so success is allowed too.
"""

import resource
from collections import Counter
from decimal import Decimal

import grpc
import pyarrow as pa
import pytest

from checks import STATUSES
from faults import FULL, seeded
from faults.mutations import EDGES, spoil_bytes, spoil_json
from faults.process import Victim
from faults.raw import FLIGHT, SUBSCRIBE, call, command, field, flight_data, path
from harness import TARGETS, encode

CASES = 10_000 if FULL else 500
ROWS = pa.table({"id": [1, 2, 3], "tag": ["a", None, "c"]})
SCRIPT = [{"sql": "DELETE FROM keyed WHERE id = 0", "ignore_error": True, "enabled": True}]
# fmt: off
SAVES = [
    {"resultset": "fuzz/keyed", "mode": "upsert", "key": ["id"], "rows": 3, "on_duplicate": "last",
     "only_changed": True, "origin": "fuzz", "pre_actions": SCRIPT},
    {"resultset": "fuzz/stamped", "mode": "sync", "key": ["id"], "created": "c", "updated": "u",
     "rows": 3, "mapping": {"id": "id", "label": "tag"}, "dry_run": True, "if_version": 0},
    {"dataset": "fuzz/plain", "mode": "append", "format": "parquet", "compression": "zstd",
     "columns": ["id", "tag"], "enforce_schema": False, "content_length": True, "rows": 3},
    {"dataset": "fuzz/once", "mode": "replace", "idempotency_key": "k", "allow_empty": True,
     "commit_on_close": True, "must_exist": False},
    {"dataset": "fuzz/plain", "stage": True, "rows": 3},
    {"file": "${day}/rows.arrow", "mode": "replace", "variables": {"day": "1"}, "copy": 0,
     "include_copy_number": True, "add_to_result": "run", "wait_for_first_row": True, "rows": 3},
]
TICKETS = [
    {"table": "fuzz/keyed", "columns": ["tag"], "limit": 2, "pre_actions": SCRIPT},
    {"table": "fuzz/keyed", "changes_since": 1},
    {"table": "fuzz/plain", "offset": 1, "limit": 5, "version": 1},
    {"table": "fuzz/plain", "sample": {"method": "random", "rows": 2, "seed": 1}},
    {"table": "fuzz/keyed", "sample": {"method": "top", "rows": 2}},
    {"file": "${d}/rows.arrow", "variables": {"d": "1"}, "include_copy_number": True, "copies": 1},
    {"sql": "SELECT id, tag FROM keyed WHERE id > 1", "collection": "fuzz", "limit": 1},
]
ACTIONS = {
    "describe": {"table": "fuzz/keyed"},
    "drop": {"table": "fuzz/keyed", "dry_run": True, "origin": "fuzz"},
    "set_notes": {"table": "fuzz/plain", "notes": "text"},
    "create_resultset": {"resultset": "fuzz/made", "key": ["id"], "created": "at", "dry_run": True,
                         "columns": [{"name": "id", "type": "int64"},
                                     {"name": "at", "type": "date32"}]},
    "alter_resultset": {"resultset": "fuzz/keyed", "rename": {"tag": "label"}, "drop": [],
                        "retype": {"id": "string"}, "add": [{"name": "n", "type": "int8"}],
                        "key": ["id"], "dry_run": True},
    "execute": {"sql": "UPDATE keyed SET tag = 'x' WHERE id = 1", "collection": "fuzz"},
    "set_procedure": {"collection": "fuzz", "name": "tidy", "sql": "DELETE FROM keyed WHERE 0"},
    "result_files": {"run": "run"},
    "commit": {"dataset": "fuzz/plain", "mode": "append", "parts": ["0123456789abcdef"]},
    "abort": {"parts": ["0123456789abcdef"]},
    "subscribe": {"tables": ["fuzz/*"], "types": ["dataset_saved"], "ignore_origin": "fuzz"},
}
COLUMNS = [
    pa.array([1, None, 3]), pa.array([True, None, False]), pa.nulls(3),
    pa.array(["a", None, "long enough to lie outside a view"]),
    pa.array(["a", None, "long enough to lie outside a view"], pa.string_view()),
    pa.array([b"a", None, b"bc"], pa.large_binary()), pa.array([b"ab", None, b"cd"], pa.binary(2)),
    pa.array(["a", "b", "a"]).dictionary_encode(),
    pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"]),
    pa.array([Decimal("1.50"), None, Decimal("-2.25")]),
    pa.array([1, None, 3], pa.timestamp("us", "Europe/Paris")), pa.array([1, 2, 3], pa.time32("s")),
    pa.array([[1], None, [2, 3]]), pa.array([[1], None, [2, 3]], pa.list_view(pa.int8())),
    pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)),
    pa.array([{"a": 1, "b": "x"}, None, {"a": 2, "b": None}]),
    pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    pa.UnionArray.from_dense(pa.array([0, 1, 0], pa.int8()), pa.array([0, 0, 1], pa.int32()),
                             [pa.array([1, 2]), pa.array(["a"])]),
]
# fmt: on


def ipc_messages(table, compression=None):
    """Each message's header and body."""
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    messages = pa.ipc.MessageReader.open_stream(sink.getvalue())
    return [[each.metadata.to_pybytes(), bytes(each.body or b"")] for each in messages]


def do_put(request, messages, metadata=b""):
    sent = [flight_data(descriptor=command(request))]
    sent += [flight_data(header=header, body=body) for header, body in messages]
    return FLIGHT + "DoPut", sent + [flight_data(metadata=metadata)]


def do_action(name, body):
    return FLIGHT + "DoAction", [field(1, name.encode()) + field(2, body)], name == "subscribe"


def save_requests(random, _):
    if random.random() < 0.15:
        vouch = {"commit": True, "rows": 3, "idempotency_key": str(random.random())}
        request = encode({"dataset": "fuzz/plain", "mode": "append"})
        return do_put(request, ipc_messages(ROWS), spoil_json(random, vouch, SAVES))
    return do_put(spoil_json(random, random.choice(SAVES), SAVES), ipc_messages(ROWS))


def tickets(random, _):
    return FLIGHT + "DoGet", [field(1, spoil_json(random, random.choice(TICKETS), TICKETS))]


def actions(random, _):
    name = random.choice(list(ACTIONS))
    return do_action(name, spoil_json(random, ACTIONS[name], [ACTIONS[name], *SAVES]))


def descriptors(random, _):
    method = random.choice(["GetFlightInfo", "GetSchema", "DoPut"])
    good = random.choice([path(b"fuzz", b"keyed"), command(encode(TICKETS[0]))])
    names = [spoil_bytes(random, name).decode(errors="replace") for name in [b"fuzz", b"keyed"]]
    spoiled = [command(spoil_bytes(random, good)), path(*map(str.encode, names * 2)), path()]
    descriptor = random.choice([*spoiled, path(*map(str.encode, names))])
    return FLIGHT + method, [flight_data(descriptor) if method == "DoPut" else descriptor]


def cursors(random, cursor):
    at, edge = random.randrange(len(cursor)), random.choice(EDGES) % 2**64
    spoiled = random.choice(
        [
            spoil_bytes(random, cursor.encode()).decode(errors="replace"),
            cursor[:at] + random.choice("0123456789abcdef+-é") + cursor[at + 1 :],
            f"{cursor[:-16]}{edge:016x}",
        ]
    )
    if random.random() < 0.5:
        return SUBSCRIBE, [field(3, spoiled.encode())], True
    return do_action("subscribe", encode({"cursor": spoiled}))


def arrow_messages(random, _):
    columns = {f"c{at}": column for at, column in enumerate(random.sample(COLUMNS, 2))}
    messages = ipc_messages(pa.table(columns), random.choice([None, None, "lz4", "zstd"]))
    match random.randrange(12):
        case 0:
            random.shuffle(messages)
        case 1:
            del messages[random.randrange(len(messages))]
        case 2:
            messages[0] = ipc_messages(pa.table(random.sample(COLUMNS, 2), ["c0", "c1"]))[0]
        case _:
            message = random.choice(messages)
            part = random.randrange(2) if message[1] else 0
            message[part] = spoil_bytes(random, message[part])
    request = random.choice(TARGETS)
    return do_put(encode(request.replace(f"arrow/{random.random()}") | {"rows": 3}), messages)


def fence_in(daemon):
    """A message that asks for terabytes must not get them from the machine that runs the tests."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (8 << 30, 8 << 30))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (256 << 20, 256 << 20))
    return grpc.insecure_channel(daemon.url.removeprefix("grpc://"))


@pytest.mark.parametrize(
    "draw", [save_requests, tickets, actions, descriptors, cursors, arrow_messages]
)
def test_malformed_input_is_refused_calmly(tmp_path, draw):
    statuses, faults = Counter(), []
    with Victim(tmp_path / "data") as daemon:
        for save in [SAVES[0] | {"pre_actions": []}, SAVES[2], SAVES[5]]:
            daemon.send(save, ROWS)
        daemon.put(ROWS, dataset="untouched")
        cursor = daemon.get(table="untouched").schema.metadata[b"tabledock.cursor"].decode()
        channel = fence_in(daemon)

        for case in range(CASES):
            logged = daemon.log.stat().st_size
            method, messages, *is_endless = draw(seeded(draw.__name__, case), cursor)
            status, message = call(channel, method, messages, *is_endless)
            statuses[status] += 1
            with daemon.log.open(errors="replace") as log:
                log.seek(logged)
                complaint = log.read()
            is_calm = status == "OK" or status in STATUSES.values()
            if not is_calm or "panicked" in complaint or len(message.encode()) >= 2048:
                faults.append(f"{case} {status} {message[:200]!r} {complaint[:300]!r}")
                faults[-1] += f" for {messages[0][:200]}"
            if status in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
                channel.close()
                daemon.restart()
                channel = fence_in(daemon)

        channel.close()
        print(f"\n{draw.__name__}: {dict(statuses)}")
        assert not faults, "\n".join(faults)
        assert statuses["INVALID_ARGUMENT"] > CASES / 10
        assert daemon.get(table="untouched") == ROWS
