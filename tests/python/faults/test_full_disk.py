"""A full disk refuses saves, and is no reason for anything else to fail."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from checks import assert_refusal, eventually, refused
from faults import sample, seeded
from faults.audit import assert_tidy, pass_minutes, table_names
from faults.process import FAILURE
from faults.scenarios import COMMITS, FIRST, SMALL, STILL, UPKEEP, UPSERTED, describe
from faults.shim import PLENTY
from faults.trial import carry_on, noting, present_cursor, put_fence
from harness import TARGETS

BLOCK = 4096
MEGABYTE = pa.table({"noise": [seeded("noise", row).randbytes(1024) for row in range(1024)]})


def is_saved(save):
    try:
        save()
    except FAILURE as error:
        assert_refusal(error, "RESOURCE_EXHAUSTED")
        return False
    return True


@pytest.mark.parametrize(
    "scenario", COMMITS + [each for each in UPKEEP if each.step is describe], ids=str
)
def test_space_may_run_out_at_any_point(stage_of, scenario):
    for blocks in sample([0, 1, 2, 4, 8, 9, 12, 16, 20, 32, 64, 300], 1, scenario):
        with noting(f"{blocks} free blocks"), stage_of(scenario).trial() as trial:
            daemon = trial.daemon
            daemon.shim.leave_free(blocks * BLOCK)
            acknowledged = is_saved(lambda daemon=daemon: scenario.step(daemon))
            daemon.shim.leave_free(PLENTY)
            carry_on(trial, acknowledged)


def store_tables(daemon):
    """Returns a cursor from before them."""
    put_fence(daemon)
    cursor = present_cursor(daemon)
    for target in TARGETS:
        daemon.put(FIRST, **target.replace(f"kept/{target}"))
    for table in [FIRST, SMALL]:
        daemon.put(table, resultset="kept/keyed", mode="upsert", key=["id"])
    return cursor


def fill(daemon):
    """With large saves, then with small ones, as a busy pipeline would. Returns their rows."""
    daemon.shim.leave_free(6 << 20)
    total = 0
    for table in [MEGABYTE, MEGABYTE.slice(0, 1)]:
        while is_saved(lambda table=table: daemon.put(table, dataset="hog", mode="append")):
            total += table.num_rows
            assert total < 100_000, "the disk never filled"
    return total


def assert_readable(daemon, cursor):
    for target in TARGETS:
        assert daemon.get(**target.ticket(f"kept/{target}")) == FIRST
    assert daemon.get(table="kept/keyed") == UPSERTED
    assert daemon.get(table="kept/keyed", changes_since=1).num_rows == SMALL.num_rows
    assert daemon.get(sql="SELECT id FROM keyed", collection="kept").num_rows == UPSERTED.num_rows
    assert "kept/keyed" in table_names(daemon)
    with daemon.subscribe(tables=["kept/keyed"], cursor=cursor) as events:
        assert [next(events)["version"] for _ in range(4)] == [1, 1, 2, 2]


@pytest.mark.parametrize("memory", ["1GiB", "1KiB"])
@pytest.mark.parametrize("tables_are", ["in use", "not yet opened"])
def test_reads_and_drop_work_and_saves_resume_without_a_restart(shimmed, memory, tables_are):
    with shimmed(*STILL, "--memory", memory) as daemon:
        cursor = store_tables(daemon)
        if tables_are == "not yet opened":
            daemon.stop()
            daemon.restart()
        total = fill(daemon)
        for target in TARGETS:
            with refused("RESOURCE_EXHAUSTED"):
                daemon.put(pa.concat_tables([MEGABYTE] * 8), **target.replace(f"new/{target}"))
        assert_readable(daemon, cursor)
        assert daemon.get(table="hog").num_rows == total

        daemon.act("drop", table="hog")
        for target in TARGETS:
            request = target.replace(f"new/{target}")
            assert eventually(
                lambda request=request: is_saved(lambda: daemon.put(SMALL, **request))
            )
            assert daemon.get(**target.ticket(f"new/{target}")) == SMALL
        daemon.shim.leave_free(PLENTY)
        assert_tidy(daemon)


def test_a_repeat_gets_its_receipt_though_the_disk_is_full(shimmed):
    once = {"dataset": "once", "mode": "append", "idempotency_key": "first"}
    with shimmed(*STILL) as daemon:
        daemon.put(SMALL, **once)
        fill(daemon)
        daemon.restart()
        assert daemon.put(SMALL, **once)["replayed"]


def test_a_daemon_starts_on_a_full_disk_so_that_a_table_can_be_dropped(shimmed):
    with shimmed(*STILL) as daemon:
        cursor = store_tables(daemon)
        fill(daemon)
        daemon.restart()
        assert_readable(daemon, cursor)
        daemon.act("drop", table="hog")
        assert "default/hog" not in table_names(daemon)


def test_listed_files_outlast_a_drop_by_ten_minutes_and_then_go(shimmed):
    with shimmed() as daemon:
        daemon.put(MEGABYTE, dataset="hog")
        (path,) = daemon.describe("hog")["files"]
        daemon.act("drop", table="hog")
        daemon.shim.wait_for_quiet()
        pass_minutes(daemon, 10)
        daemon.shim.wait_for_quiet()
        assert pq.read_table(path) == MEGABYTE
        assert_tidy(daemon)
