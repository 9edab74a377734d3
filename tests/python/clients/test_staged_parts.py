"""Many workers, one commit, with stock pyarrow."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from checks import UNFIT, assert_missing, assert_same, refused
from harness import TARGETS, commit
from outcomes import ids

TABLES = [each for each in TARGETS if each.kind != "file"]
BAD_PART = ("NOT_FOUND", "INVALID_ARGUMENT")


def stage(daemon, rows, **request):
    receipt = daemon.put(rows, stage=True, **request)
    assert receipt == {"part": receipt["part"], "received": rows.num_rows}
    return receipt["part"]


def stored(daemon, name):
    return daemon.get(table=name)["id"].to_pylist()


@pytest.mark.parametrize("target", TABLES, ids=str)
def test_parts_are_invisible_until_one_commit_applies_them_in_its_order(daemon, name, target):
    with daemon.subscribe(tables=[name], types=["dataset_saved", "resultset_saved"]) as events:
        with ThreadPoolExecutor(8) as pool:
            place = {target.kind: name}
            parts = list(pool.map(lambda n: stage(daemon, ids(n, n + 100), **place), range(32)))
        assert_missing(daemon, table=name)

        receipt = daemon.act("commit", parts=parts[::-1], origin="job", **target.replace(name))
        assert (receipt["version"], receipt["received"], receipt["created"]) == (1, 64, True)
        assert stored(daemon, name) == [each for n in range(31, -1, -1) for each in (n, n + 100)]

        daemon.put(ids(1), **target.replace(name))
        first, second = next(events), next(events)
        assert (first["origin"], first["inserted"], second["version"]) == ("job", 64, 2)


def test_of_a_task_that_staged_twice_only_the_named_part_counts(daemon, name):
    lost, kept = (stage(daemon, ids(3), dataset=name) for _ in range(2))
    daemon.act("commit", dataset=name, parts=[kept])
    assert daemon.act("abort", parts=[lost, kept]) == {"aborted": 1}
    assert stored(daemon, name) == [3]


@pytest.mark.parametrize("mode, left", [("sync", [1, 3, 4]), ("except", [1, 3])])
def test_whole_table_modes_see_all_parts_together(daemon, name, mode, left):
    daemon.put(ids(1, 2, 3), resultset=name, mode="upsert", key=["id"])
    parts = [stage(daemon, rows, resultset=name) for rows in (ids(3, 4), ids(1))]
    assert daemon.act("commit", resultset=name, mode=mode, parts=parts)["deleted"] == 1
    assert stored(daemon, name) == left


def test_a_key_in_two_parts_is_a_duplicate_and_the_refusal_uses_up_no_part(daemon, name):
    parts = [stage(daemon, pa.table({"id": [1], "v": [v]}), resultset=name) for v in "ab"]
    request = {"resultset": name, "mode": "upsert", "key": ["id"], "parts": parts}
    with refused("INVALID_ARGUMENT", "on_duplicate"):
        daemon.act("commit", **request)
    daemon.act("commit", on_duplicate="last", **request)
    assert daemon.get(table=name)["v"].to_pylist() == ["b"]


@pytest.mark.parametrize("target", TABLES, ids=str)
def test_the_schemas_of_parts_are_reconciled_like_appends(daemon, name, target):
    tables = [{"id": [1], "v": [None]}, {"v": ["b"], "id": [2]}, {"id": [3], "w": [True]}]
    parts = [stage(daemon, pa.table(each), **{target.kind: name}) for each in tables]
    with refused(UNFIT, '"w"'):
        daemon.act("commit", parts=parts, **target.replace(name))
    daemon.act("commit", parts=parts[:2], dry_run=True, **target.replace(name))
    lenient = {"parts": parts, "enforce_schema": False, "idempotency_key": "once"}
    first, repeat = (daemon.act("commit", **lenient, **target.replace(name)) for _ in range(2))
    assert first["warnings"] and repeat["warnings"] == first["warnings"]
    expected = {"id": [1, 2, 3], "v": [None, "b", None], "w": [None, None, True]}
    assert_same(daemon.get(table=name), pa.table(expected))


def test_a_mapping_applies_when_staging(daemon, name):
    part = stage(daemon, pa.table({"n": [1], "other": [2]}), dataset=name, mapping={"id": "n"})
    daemon.act("commit", dataset=name, parts=[part])
    assert_same(daemon.get(table=name), ids(1))


@pytest.mark.parametrize("fault", ["unknown", "a path", "repeated", "used", "aborted", "foreign"])
def test_one_bad_part_fails_the_whole_commit(daemon, name, fault):
    good, used, aborted = (stage(daemon, ids(n), dataset=name) for n in (1, 2, 3))
    daemon.act("commit", dataset=name, parts=[used])
    daemon.act("abort", parts=[aborted])
    bad = {
        "unknown": "0" * len(good),
        "a path": f"./{good}",
        "repeated": good,
        "used": used,
        "aborted": aborted,
        "foreign": stage(daemon, ids(4), dataset=f"{name} other"),
    }[fault]
    with refused((*BAD_PART, "FAILED_PRECONDITION"), bad):
        daemon.act("commit", dataset=name, mode="append", parts=[good, bad])
    daemon.act("commit", dataset=name, mode="append", parts=[good])
    assert stored(daemon, name) == [2, 1]


def test_racing_commits_use_a_part_once(daemon, name):
    request = {"dataset": name, "mode": "append", "parts": [stage(daemon, ids(1), dataset=name)]}
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(daemon.act, "commit", **request) for _ in range(8)]
    assert sum(attempt.exception() is None for attempt in attempts) == 1
    assert stored(daemon, name) == [1]


def test_a_repeated_key_is_replayed_whatever_parts_it_names(daemon, name):
    first, again = stage(daemon, ids(1), dataset=name), stage(daemon, ids(1, 2), dataset=name)
    request = {"dataset": name, "mode": "append", "idempotency_key": "epoch 1"}
    receipt = daemon.act("commit", parts=[first], **request)
    for parts in [first], [again], []:
        assert daemon.act("commit", parts=parts, **request) == receipt | {"replayed": True}
    assert stored(daemon, name) == [1]


def test_no_parts_mean_zero_rows(daemon, name):
    daemon.put(ids(1), dataset=name)
    with refused("FAILED_PRECONDITION", "allow_empty"):
        daemon.act("commit", dataset=name, mode="replace", parts=[])
    daemon.act("commit", dataset=name, mode="replace", parts=[], allow_empty=True)
    assert_same(daemon.get(table=name), ids())


def test_a_part_is_vouched_for_like_any_save(daemon, name):
    request = {"dataset": name, "stage": True}
    for wrong in request, request | {"rows": 2}, request | {"rows": 1, "idempotency_key": "k"}:
        with refused("INVALID_ARGUMENT"):
            daemon.send(wrong, ids(1))
    writer, replies = daemon.open(request, ids().schema)
    with writer:
        writer.write_table(ids(1))
        part = commit(writer, replies)["part"]
    assert daemon.act("commit", dataset=name, parts=[part])["total_rows"] == 1


def test_a_part_survives_a_restart_and_a_used_one_stays_used(own_daemon, name):
    used, waiting = (stage(own_daemon, ids(n), dataset=name) for n in (1, 2))
    own_daemon.act("commit", dataset=name, parts=[used])
    own_daemon.restart()
    with refused(BAD_PART, used):
        own_daemon.act("commit", dataset=name, mode="append", parts=[used])
    own_daemon.act("commit", dataset=name, mode="append", parts=[waiting])
    assert stored(own_daemon, name) == [1, 2]


def test_abort_frees_the_disk(own_daemon, name):
    before = own_daemon.files_on_disk()
    part = stage(own_daemon, ids(1), dataset=name)
    assert own_daemon.files_on_disk() > before
    own_daemon.act("abort", parts=[part])
    assert own_daemon.files_on_disk() <= before


def test_parts_may_hold_what_their_table_can_and_parquet_cannot(daemon, name):
    hundreds = pa.table({"n": pa.array([1200], pa.decimal128(5, -2))})
    part = stage(daemon, hundreds, resultset=name)
    daemon.act("commit", parts=[part], resultset=name, mode="replace")
    assert_same(daemon.get(table=name), hundreds)
