"""A save that breaks half way leaves the table as it was, and nothing on disk."""

import multiprocessing
import time

import pyarrow as pa
import pytest
from pyarrow import flight

from checks import assert_missing, assert_same, eventually, refused
from harness import Client, commit

STORED = pa.table({"id": [-1], "text": ["stored"]})
HALF = pa.table({"id": range(5000), "text": [f"{n:0200}" for n in range(5000)]})


def producer_raises(daemon, request):
    writer, _ = daemon.open(request, HALF.schema)
    # pyarrow ends the stream cleanly here, just as if the producer had finished.
    with refused("INVALID_ARGUMENT"), writer:
        writer.write_table(HALF)
        raise OSError("the source went away")


def too_few_rows(daemon, request):
    producer_raises(daemon, request | {"rows": 2 * HALF.num_rows})


def deadline_passes(daemon, request):
    options = flight.FlightCallOptions(timeout=0.3)
    writer, replies = daemon.open(request | {"commit_on_close": True}, HALF.schema, options)
    # Either side may be the first to notice.
    with pytest.raises((flight.FlightTimedOutError, flight.FlightCancelledError)), writer:
        writer.write_table(HALF)
        replies.read()


def write_and_hang(url, request, commits, written):
    client = Client(url)
    writer, replies = client.open(request, HALF.schema)
    for _ in range(commits):
        writer.write_table(STORED)
        commit(writer, replies)
    writer.write_table(HALF)
    # A call that follows on the same connection shows that the rows have left.
    client.flight.list_actions()
    written.set()
    replies.read()


def kill_a_writer(daemon, request, commits=0):
    """pyarrow has no call that cancels an upload, but a worker's death does."""
    context = multiprocessing.get_context("spawn")
    written = context.Event()
    worker = context.Process(target=write_and_hang, args=(daemon.url, request, commits, written))
    worker.start()
    try:
        assert written.wait(60)
    finally:
        worker.kill()
        worker.join()


def worker_dies(daemon, request):
    kill_a_writer(daemon, request | {"commit_on_close": True})


def worker_dies_after_its_last_row(daemon, request):
    kill_a_writer(daemon, request | {"rows": HALF.num_rows})


def assert_no_new_files(daemon, before):
    # Gives a wrong commit the chance to land: no reply says that a cancel was handled.
    time.sleep(0.1)
    eventually(lambda: daemon.files_on_disk() <= before)
    assert daemon.files_on_disk() - before == set()


@pytest.mark.parametrize("mishap", [producer_raises, too_few_rows, deadline_passes, worker_dies])
def test_a_broken_replace_leaves_the_stored_rows(spilling_daemon, name, target, mishap):
    daemon = spilling_daemon
    daemon.put(STORED, **target.replace(name))
    if target.kind != "file":
        daemon.describe(name)
    before = daemon.files_on_disk()

    mishap(daemon, target.replace(name))

    assert_no_new_files(daemon, before)
    assert_same(daemon.get(**target.ticket(name)), STORED)
    receipt = daemon.put(STORED, **target.replace(name))
    assert target.kind == "file" or receipt["version"] == 2


def test_a_broken_first_save_makes_nothing(spilling_daemon, name, target):
    before = spilling_daemon.files_on_disk()
    producer_raises(spilling_daemon, target.replace(name))
    assert_no_new_files(spilling_daemon, before)
    assert_missing(spilling_daemon, **target.ticket(name))


def test_the_right_count_is_not_enough_without_the_end_of_the_stream(spilling_daemon, name):
    before = spilling_daemon.files_on_disk()
    worker_dies_after_its_last_row(spilling_daemon, {"dataset": name})
    assert_no_new_files(spilling_daemon, before)
    assert_missing(spilling_daemon, table=name)


def test_a_dead_worker_keeps_what_it_committed(daemon, name):
    kill_a_writer(daemon, {"dataset": name, "mode": "append"}, commits=2)
    assert daemon.put(STORED, dataset=name, mode="append")["version"] == 3
    assert_same(daemon.get(table=name), pa.concat_tables([STORED] * 3))


def test_a_restart_clears_an_upload_that_was_under_way(spilling_daemon, name, target):
    daemon = spilling_daemon
    before = daemon.files_on_disk()
    writer, replies = daemon.open(target.replace(name) | {"commit_on_close": True}, HALF.schema)
    with pytest.raises(flight.FlightError), writer:
        for _ in range(10):
            writer.write_table(HALF)
        daemon.process.kill()
        replies.read()
    daemon.restart()
    assert_no_new_files(daemon, before)
    assert_missing(daemon, **target.ticket(name))
