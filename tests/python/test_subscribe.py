"""The `subscribe` action brings events to a client that has no generated code."""

from datetime import UTC, datetime
from itertools import islice

import pyarrow as pa

from checks import refused


def upsert(daemon, name, value, **extra):
    table = pa.table({"id": [1], "value": [value]})
    return daemon.put(table, resultset=name, mode="upsert", key=["id"], **extra)


def take(events, count):
    return [(event["type"], event["version"]) for event in islice(events, count)]


def test_an_event_describes_its_commit(daemon, name):
    upsert(daemon, name, "a")
    with daemon.subscribe(tables=[name], types=["resultset_changed"]) as events:
        start = datetime.now(UTC)
        upsert(daemon, name, "b", origin="import")
        event = next(events)
    expected = {
        **{"type": "resultset_changed", "table": name, "version": 2, "mode": "upsert"},
        **{"origin": "import", "inserted": 0, "updated": 1, "deleted": 0},
    }
    assert {key: event[key] for key in expected} == expected
    assert start <= datetime.fromisoformat(event["time"]) <= datetime.now(UTC)


def test_only_commits_send_events_and_only_changes_send_two(daemon, name):
    with daemon.subscribe(tables=[name]) as events:
        upsert(daemon, name, "a")
        upsert(daemon, name, "b", dry_run=True)
        with refused("INVALID_ARGUMENT"):
            upsert(daemon, name, "b", rows=2)
        upsert(daemon, name, "a")
        daemon.act("drop", table=name)
        assert take(events, 4) == [
            ("resultset_saved", 1),
            ("resultset_changed", 1),
            ("resultset_saved", 2),
            ("table_dropped", 3),
        ]


def test_a_wildcard_and_an_ignored_origin_narrow_the_events(daemon, name):
    table = pa.table({"id": [1]})
    with daemon.subscribe(tables=["watched/*"], ignore_origin="myself") as events:
        daemon.put(table, dataset=name)
        daemon.put(table, dataset="watched/orders", origin="myself")
        daemon.put(table, dataset="watched/orders", mode="append")
        assert take(events, 1) == [("dataset_saved", 2)]


def test_a_subscription_continues_a_read(daemon, name):
    upsert(daemon, name, "a")
    cursor = daemon.get(table=name).schema.metadata[b"tabledock.cursor"].decode()
    upsert(daemon, name, "b")
    with daemon.subscribe(tables=[name], cursor=cursor) as events:
        assert take(events, 2) == [("resultset_saved", 2), ("resultset_changed", 2)]


def test_a_cursor_resumes_between_two_events_of_a_commit_after_a_restart(own_daemon, name):
    with own_daemon.subscribe(tables=[name]) as events:
        upsert(own_daemon, name, "a")
        cursor = next(events)["cursor"]
    upsert(own_daemon, name, "a")
    own_daemon.restart()
    with own_daemon.subscribe(tables=[name], cursor=cursor) as events:
        assert take(events, 2) == [("resultset_changed", 1), ("resultset_saved", 2)]


def test_a_bad_subscription_is_refused(daemon):
    with refused("INVALID_ARGUMENT", "row_saved"):
        daemon.act("subscribe", types=["row_saved"])
    with refused("INVALID_ARGUMENT", "cursor"):
        daemon.act("subscribe", cursor="not a cursor")
