"""A client that stops half way holds up nobody, and costs a bounded amount of memory and disk."""

from itertools import islice
from pathlib import Path

import pyarrow as pa

from checks import assert_missing, eventually, refused
from harness import commit
from operations.scale import VERY_PATIENT, Rows, report, size

ROWS = Rows(4000)
PEOPLE = {"resultset": "people", "mode": "upsert", "key": ["id"]}


def test_stalled_readers_hold_little_memory_and_keep_their_version(start):
    daemon, count = start("--memory", "16MiB"), size(small=25_000, full=250_000)
    ROWS.save(daemon, range(count), **PEOPLE)
    daemon.describe("people")
    before = daemon.reset_peak()
    readers = [daemon.client(buffers=False).read(table="people") for _ in range(4)]
    for edition in range(1, 11):
        assert ROWS.save(daemon, range(count - 100, count), edition, **PEOPLE)["updated"] == 100
    daemon.describe("people")
    # By the time one has read everything, the daemon could have read ahead for the others too.
    ROWS.check(readers.pop(), count)
    growth = daemon.peak_megabytes() - before
    report(f"4 stalled readers of {count * ROWS.width // 10**6} MB", growth=f"{growth} MB")
    assert growth < 150
    ROWS.check(readers.pop(), count)


def test_a_stalled_reader_is_ended_so_that_the_wal_stops_growing(start):
    daemon = start("--memory", "1KiB", "--idle-timeout", "1s")
    ROWS.save(daemon, range(5000), **PEOPLE)
    (file,) = daemon.describe("people")["files"]
    reader, wal = daemon.client(buffers=False).read(table="people"), Path(f"{file}-wal")
    assert file in daemon.open_files()
    assert eventually(lambda: file not in daemon.open_files())

    # 40 MB of changes, which would all stay in the WAL under an open read.
    for edition in range(1, 21):
        ROWS.save(daemon, range(500), edition, **PEOPLE)
        daemon.describe("people")
    assert not wal.exists() or wal.stat().st_size < 20_000_000
    with refused("RESOURCE_EXHAUSTED", "--idle-timeout"):
        reader.read_all()


def test_stalled_writers_spill_hold_no_lock_and_leave_nothing(start):
    daemon, count = start("--memory", "16MiB"), size(small=10_000, full=100_000)
    before = daemon.reset_peak()
    uploads = [daemon.client().open(PEOPLE, ROWS.schema, VERY_PATIENT) for _ in range(6)]
    for writer, _ in uploads:
        ROWS.write(writer, range(count))
    assert_missing(daemon, table="people")
    assert ROWS.save(daemon, range(1), **PEOPLE)["version"] == 1

    def spills():
        return [file for file in daemon.open_files() if file.startswith(f"{daemon.data_dir}/tmp/")]

    assert spills()
    for writer, _ in uploads:
        with refused("INVALID_ARGUMENT", "nobody vouched"):
            writer.close()
    growth = daemon.peak_megabytes() - before
    report(f"6 stalled writers of {count * ROWS.width // 10**6} MB", growth=f"{growth} MB")
    assert growth < 150
    assert eventually(lambda: not spills())
    assert daemon.describe("people")["total_rows"] == 1


def test_stalled_subscribers_hold_little_memory_and_then_catch_up(start):
    """Long names make the events far outgrow what the network buffers."""
    daemon, commits = start(), size(small=1500, full=50_000)
    name, row = f"{'c' * 1000}/{'t' * 1000}", pa.table({"id": [1]})
    request = {"resultset": name, "mode": "replace", "origin": "o" * 1000}
    daemon.put(row, **request, key=["id"])
    stalled = [daemon.client(buffers=False).subscribe() for _ in range(40)]
    streams = [each.__enter__() for each in stalled]
    before = daemon.reset_peak()

    writer, replies = daemon.open(request | {"mode": "insert"}, row.schema, VERY_PATIENT)
    with writer:
        for number in range(2, commits + 2):
            writer.write_table(pa.table({"id": [number]}))
            commit(writer, replies)
    growth = daemon.peak_megabytes() - before
    report(f"40 stalled subscribers, {commits:,} commits", growth=f"{growth} MB")
    assert growth < size(small=100, full=250)

    versions = [event["version"] for event in islice(streams[0], 2 * commits)]
    assert versions[::2] == versions[1::2] == list(range(2, commits + 2))
