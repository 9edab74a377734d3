"""The Python package when connections break: each row once, and each event once."""

import threading

import pyarrow as pa
import pytest
import tabledock

from links import Relay
from outcomes import events_since, ids, stored_ids, take

RECEIPT = b'"received"'


@pytest.fixture
def far(relay):
    with tabledock.Client(relay.url) as client:
        yield client


def long_stream():
    """It can be read only once, and says "half way" in the middle."""
    notes = ["half way" if n == 5000 else "x" * 500 for n in range(10_000)]
    return pa.table({"id": range(10_000), "note": notes}).to_reader(1000)


def test_a_save_whose_receipt_is_lost_happens_once(dock, far, relay, name):
    dock.save(ids(1), dataset=name)
    before = dock.read(name)
    relay.cue = RECEIPT
    assert far.save(ids(2), dataset=name, mode="append").replayed
    assert stored_ids(dock, name) == [1, 2]
    assert events_since(dock, name, before) == [("dataset_saved", 2)]


def test_a_commit_of_parts_whose_receipt_is_lost_happens_once(dock, far, relay, name):
    part = far.stage(ids(1), dataset=name)
    relay.cue = RECEIPT
    assert far.commit([part], dataset=name, mode="append").replayed
    assert stored_ids(dock, name) == [1]


def test_a_stream_that_breaks_half_way_starts_over(dock, far, relay, name):
    relay.cue = b"half way"
    assert not far.save(long_stream(), dataset=name).replayed
    assert relay.cue is None
    assert stored_ids(dock, name) == list(range(10_000))


def test_a_stream_too_long_to_keep_is_not_saved_short(dock, far, relay, name, monkeypatch):
    monkeypatch.setattr("tabledock.rows.KEPT_BYTES", 1 << 20)
    relay.cue = b"half way"
    with pytest.raises(tabledock.Unavailable):
        far.save(long_stream(), dataset=name)
    with pytest.raises(tabledock.NotFound):
        dock.read(name)


def test_a_source_whose_own_daemon_goes_away_is_not_saved_short(dock, far, relay, name):
    dock.save(long_stream(), dataset=name)
    relay.cue = b"half way"
    with pytest.raises(tabledock.Unavailable):
        dock.save(far.stream(name), dataset=f"{name} copy")
    with pytest.raises(tabledock.NotFound):
        dock.read(f"{name} copy")


def test_a_read_that_breaks_starts_over(dock, far, relay, name):
    dock.save(long_stream(), dataset=name)
    relay.cue = b"half way"
    assert stored_ids(far, name) == list(range(10_000))
    assert relay.cue is None


def test_a_writer_reports_a_lost_receipt(far, relay, name):
    relay.cue = RECEIPT
    with pytest.raises(tabledock.Unavailable), far.writer(dataset=name) as writer:
        writer.write(ids(1))


def test_retries_end(own_daemon):
    own_daemon.process.kill()
    own_daemon.process.wait()
    with pytest.raises(tabledock.Unavailable):
        tabledock.Client(own_daemon.url, retry_seconds=0.2).save(ids(1), dataset="t")


def test_events_resume_across_a_restart(own_daemon):
    with Relay(own_daemon.url) as relay, tabledock.Client(relay.url) as dock:
        events = dock.events("t", heartbeats=True)
        own_daemon.put(ids(1), dataset="t")
        seen = take(events, 1)
        own_daemon.put(ids(2), dataset="t", mode="append")
        own_daemon.restart()
        own_daemon.put(ids(3), dataset="t", mode="append")
        relay.daemon_url = own_daemon.url
        dock.save(ids(4), dataset="t", mode="append")
        assert [event.version for event in seen + take(events, 3)] == [1, 2, 3, 4]


def test_events_outlast_their_calls_deadline(dock, name, monkeypatch):
    monkeypatch.setattr("tabledock.events._CALL_SECONDS", 0.2)
    with dock.events(name) as events:
        threading.Timer(0.7, lambda: dock.save(ids(1), dataset=name, origin="late")).start()
        event = next(events)
    assert (event.type, event.origin, event.cursor) == ("dataset_saved", "late", events.cursor)
    assert list(events) == []


def test_events_are_filtered(dock, name):
    wanted = {"types": ["resultset_changed"], "ignore_origin": "me", "heartbeats": True}
    with dock.events(name, **wanted) as events:
        for origin, rows in ("me", ids(1)), ("same rows", ids(1)), ("other", ids(2)):
            dock.save(rows, resultset=name, mode="upsert", key=["id"], origin=origin)
        assert take(events, 1)[0].origin == "other"


def test_revoking_the_token_ends_the_events(secure):
    events = secure.dock(token=secure.grant("watcher", {"*": "read"})).events(heartbeats=True)
    secure.dock().action("revoke_token", name="watcher")
    with pytest.raises(tabledock.Unauthenticated):
        take(events, 1)
