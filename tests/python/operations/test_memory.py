"""`--memory` holds for the whole daemon, however much larger a save is."""

import shutil

import numpy as np
import pytest

from operations.scale import Rows, long_read, report, shuffled, size, timed

MEMORY = size(small="16MiB", full="256MiB")
# The small run has fewer but wider rows: 400 MB. A debug build takes about 160 MB even for few.
MOST_MEGABYTES = size(small=250, full=512)
ROWS = Rows(size(small=4000, full=100))
MANY = size(small=100_000, full=10_000_000)


@pytest.fixture
def daemon(start):
    daemon = start("--memory", MEMORY)
    yield daemon
    daemon.kill()
    shutil.rmtree(daemon.data_dir)


@pytest.mark.parametrize("count", [MANY // 10, MANY])
def test_a_shuffled_replace_and_an_upsert_into_it(daemon, count):
    figures, people = {}, {"resultset": "big/people", "key": ["id"]}
    with timed(figures, "replace"):
        receipt = ROWS.save(daemon, shuffled(count), mode="replace", **people)
    assert (receipt["inserted"], receipt["total_rows"]) == (count, count)
    with timed(figures, "its apply"):
        daemon.describe("big/people")
    figures["peak so far"] = f"{daemon.peak_megabytes()} MB"

    # Every tenth stored row, and a hundredth as many new ones.
    added = count // 100
    ids = np.concatenate([shuffled(count // 10) * 10, np.arange(count, count + added)])
    with timed(figures, "upsert"):
        receipt = ROWS.save(daemon, ids, edition=1, mode="upsert", **people)
    assert (receipt["updated"], receipt["inserted"]) == (count // 10, added)
    with timed(figures, "the upsert's apply"):
        assert daemon.describe("big/people")["total_rows"] == count + added
    with timed(figures, "read"):
        reader = long_read(daemon, table="big/people")
        ROWS.check(reader, count + added, lambda ids: (ids % 10 == 0) | (ids >= count))

    report(f"{count:,} shuffled rows", **figures, peak=f"{daemon.peak_megabytes()} MB")
    assert daemon.peak_megabytes() < MOST_MEGABYTES


def test_a_sync_that_changes_little_holds_little(daemon):
    """The few rows that it keeps must not keep the batches that they came in."""
    count, people = size(small=MANY, full=MANY // 2), {"resultset": "big/people", "key": ["id"]}
    ROWS.save(daemon, range(count), mode="replace", **people)
    daemon.describe("big/people")
    daemon.reset_peak()
    # One row in a hundred goes, and another is new.
    ids = np.arange(count)
    ids[::100] += count
    receipt = ROWS.save(daemon, ids, mode="sync", **people)
    assert (receipt["inserted"], receipt["deleted"]) == (count // 100, count // 100)
    report(f"a sync of {count:,} rows", peak=f"{daemon.peak_megabytes()} MB")
    assert daemon.peak_megabytes() < MOST_MEGABYTES


def test_a_dataset_far_larger_than_memory(daemon):
    figures, count = {}, size(small=MANY, full=5 * MANY)
    with timed(figures, "save"):
        assert ROWS.save(daemon, range(count), dataset="big/log")["total_rows"] == count
    figures["peak so far"] = f"{daemon.peak_megabytes()} MB"
    figures["on disk"] = f"{daemon.describe('big/log')['bytes'] // 10**6} MB"
    with timed(figures, "read"):
        ROWS.check(long_read(daemon, table="big/log"), count)

    megabytes = count * ROWS.width // 10**6
    report(f"a dataset of {megabytes:,} MB", **figures, peak=f"{daemon.peak_megabytes()} MB")
    assert daemon.peak_megabytes() < MOST_MEGABYTES


def test_one_large_message_passes_by_default(start):
    daemon, figures, count = start(), {}, size(small=MANY // 10, full=MANY // 2)
    table = ROWS.table(np.arange(count))
    assert len(table.to_batches()) == 1 and table.nbytes >= count * ROWS.width
    with timed(figures, "save"):
        assert daemon.put(table, dataset="big/one")["total_rows"] == count
    ROWS.check(long_read(daemon, table="big/one"), count)
    megabytes = table.nbytes // 10**6
    report(f"one message of {megabytes} MB", **figures, peak=f"{daemon.peak_megabytes()} MB")
