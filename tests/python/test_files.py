"""Write-once Arrow files, as parallel worker processes use them."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

from checks import assert_missing, assert_refusal, assert_same, refused
from harness import Client, commit

COPIES = range(4)


def rows_of(copy):
    return pa.table({"copy": [copy] * 5000, "n": range(5000)})


def write_with_the_others(url, request, copy, barrier):
    """Returns the receipt, or the refusal. All uploads are open before any of them commits."""
    client, table = Client(url), rows_of(copy)
    writer, replies = client.open(request, table.schema)
    try:
        with writer:
            writer.write_table(table)
            barrier.wait(60)
            return commit(writer, replies)
    except pa.ArrowException as error:
        return error


@pytest.fixture(scope="module")
def write_at_once(daemon):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(COPIES), context) as pool:

        def write(requests):
            barrier = manager.Barrier(len(COPIES))
            jobs = [
                pool.submit(write_with_the_others, daemon.url, request, copy, barrier)
                for copy, request in enumerate(requests)
            ]
            return [job.result() for job in jobs]

        yield write


def test_four_processes_write_four_copies_and_one_read_returns_all(daemon, write_at_once):
    file = {"file": "${DAY}/data.arrow", "variables": {"DAY": "mon"}, "include_copy_number": True}
    receipts = write_at_once([file | {"copy": copy, "add_to_result": "nightly"} for copy in COPIES])

    assert_same(daemon.get(**file, copies=4), pa.concat_tables(map(rows_of, COPIES)))
    paths = [(daemon.data_dir / f"files/mon/data_{copy}.arrow").resolve() for copy in COPIES]
    for copy, (path, receipt) in enumerate(zip(paths, receipts, strict=True)):
        assert [Path(each).resolve() for each in receipt["files"]] == [path]
        assert_same(pa.ipc.open_file(path).read_all(), rows_of(copy))
    of_run = daemon.act("result_files", run="nightly")["files"]
    assert sorted(Path(each).resolve() for each in of_run) == paths
    with refused("NOT_FOUND", "data_4.arrow"):
        daemon.get(**file, copies=5)


def test_of_four_processes_that_share_a_name_one_wins(daemon, write_at_once, name):
    outcomes = write_at_once([{"file": name}] * 4)
    (winner,) = (copy for copy in COPIES if isinstance(outcomes[copy], dict))
    for copy in set(COPIES) - {winner}:
        assert_refusal(outcomes[copy], "ALREADY_EXISTS", name)
    assert_same(daemon.get(file=name), rows_of(winner))


def test_four_processes_that_replace_one_file_leave_a_whole_one(daemon, write_at_once, name):
    receipts = write_at_once([{"file": name, "mode": "replace"}] * 4)
    assert [receipt["received"] for receipt in receipts] == [5000] * 4
    table = daemon.get(file=name)
    assert_same(table, rows_of(table["copy"][0].as_py()))


def test_a_file_appears_only_at_its_commit(daemon, name):
    writer, replies = daemon.open({"file": name}, rows_of(0).schema)
    with writer:
        writer.write_table(rows_of(0))
        assert_missing(daemon, file=name)
        commit(writer, replies)
    assert_same(pa.ipc.open_file(daemon.data_dir / "files" / name).read_all(), rows_of(0))


def test_an_empty_stream_makes_no_file_when_it_waits_for_a_row(daemon, name):
    assert daemon.put(rows_of(0)[:0], file=name, wait_for_first_row=True)["received"] == 0
    assert_missing(daemon, file=name)
