"""Health, metrics and logs."""

import json
from itertools import islice

import grpc
import pyarrow as pa
import pytest

from checks import eventually, refused
from harness import commit
from operations.protobuf import field
from operations.scale import Rows
from operations.service import HEALTH, MANUAL, SERVING

ROWS = pa.table({"id": [1, 2, 3]})
PEOPLE = {"resultset": "crm/people", "mode": "upsert", "key": ["id"]}


@pytest.mark.parametrize(
    "service", [b"", b"arrow.flight.protocol.FlightService", b"tabledock.v1.Events"]
)
def test_health_needs_no_token(secure, service):
    with secure.channel() as channel:
        assert channel.unary_unary(HEALTH)(field(1, service), timeout=60) == SERVING
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")
        assert next(watch(field(1, service), timeout=60)) == SERVING


def test_health_knows_no_other_service(secure):
    with secure.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary(HEALTH)(field(1, b"other"), timeout=60)
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND


def values(daemon, *names):
    metrics = daemon.metrics()
    return [metrics[f"tabledock_{name}"] for name in names]


def test_commits_are_counted_and_timed(start):
    daemon = start()
    names = ["commits_total", "commit_seconds_count", "received_rows_total"]
    names += ["refused_commits_total", "tables"]
    before = values(daemon, *names)
    for _ in range(2):
        daemon.put(ROWS, **PEOPLE, idempotency_key="once")
    daemon.put(ROWS, **PEOPLE, dry_run=True)
    daemon.put(ROWS, **PEOPLE)
    with refused("ABORTED"):
        daemon.put(ROWS, **PEOPLE, if_version=77)
    after = values(daemon, *names)
    assert [now - then for now, then in zip(after, before, strict=True)] == [2, 2, 6, 1, 1]
    assert values(daemon, "commit_seconds_sum")[0] > 0
    daemon.act("drop", table="crm/people")
    assert values(daemon, "tables") == before[-1:]


def test_the_apply_backlog_and_memory_are_shown(start):
    daemon, rows = start("--apply-delay", "1h", "--memory", "64MiB"), Rows(1000)
    daemon.describe("samples/marketing")
    rows.save(daemon, range(1000), **PEOPLE)
    daemon.describe("crm/people")
    for edition in range(1, 4):
        rows.save(daemon, range(100), edition, **PEOPLE)
    commits, waiting, in_flight = values(
        daemon, "apply_backlog_commits", "apply_backlog_bytes", "memory_in_flight_bytes"
    )
    assert commits == 3 and waiting >= 100_000 and in_flight >= 100_000
    daemon.describe("crm/people")
    assert values(daemon, "apply_backlog_commits", "apply_backlog_bytes") == [0, 0]
    assert eventually(lambda: values(daemon, "memory_in_flight_bytes") == [0])
    budget, copies = values(daemon, "memory_budget_bytes", "memory_copies_bytes")
    assert budget == 64 << 20 and 1_000_000 <= copies < 2_000_000


def test_a_stalled_subscriber_shows_as_lag(start):
    daemon, commits = start(), 400
    request = {"dataset": f"{'c' * 1000}/{'t' * 1000}", "mode": "append", "origin": "o" * 1000}
    with daemon.client(buffers=False).subscribe() as events:
        assert values(daemon, "subscribers", "subscriber_lag_commits") == [1, 0]
        writer, replies = daemon.open(request, ROWS.schema)
        with writer:
            for _ in range(commits):
                writer.write_table(ROWS)
                commit(writer, replies)
        assert 0 < values(daemon, "subscriber_lag_commits")[0] <= commits
        assert len(list(islice(events, commits))) == commits
        assert eventually(lambda: values(daemon, "subscriber_lag_commits") == [0])
    assert eventually(lambda: values(daemon, "subscribers") == [0])


def test_every_metric_is_explained_and_in_the_manual(secure):
    _, text = secure.http_get("/metrics", secure.token)
    lines = [line.split() for line in text.splitlines()]
    typed, explained = ({w[2] for w in lines if w[:2] == ["#", kind]} for kind in ("TYPE", "HELP"))
    assert typed and typed == explained and text.endswith("# EOF\n")
    assert [name for name in typed if f"`{name}" not in MANUAL.read_text()] == []


def test_json_logs_are_one_object_a_line(start):
    daemon = start("--log-format", "json", TABLEDOCK_LOG="info,tabledock_server=debug")
    daemon.put(ROWS, dataset='crm/"quoted"')
    assert daemon.stop() == 0
    records = [json.loads(line) for line in daemon.log().splitlines()]
    assert all({"timestamp", "level", "fields"} <= set(record) for record in records)
    wanted = {"message": "committed", "table": 'crm/"quoted"', "version": 1, "rows": 3}
    assert any(wanted.items() <= record["fields"].items() for record in records)


def test_text_logs_have_no_colour_in_a_file_and_follow_the_filter(start):
    daemon = start()
    daemon.put(ROWS, **PEOPLE)
    daemon.stop()
    assert "INFO" in daemon.log() and "DEBUG" not in daemon.log() and "\x1b" not in daemon.log()
    daemon.start(TABLEDOCK_LOG="warn")
    daemon.stop()
    assert daemon.log() == ""
