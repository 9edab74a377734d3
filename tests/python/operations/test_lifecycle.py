"""Starting and stopping: settings, the folder's lock and format, and signals."""

import itertools
import re
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import flight

from checks import assert_missing, eventually, refused
from operations.service import MANUAL, SERVER, failed_start, run

ROWS = pa.table({"id": [1]})


def flags():
    return set(re.findall(r"^ +--([a-z-]+)", run(SERVER, "--help").stdout, re.M))


def test_every_flag_has_a_variable_and_is_in_the_manual():
    usage, manual = run(SERVER, "--help").stdout, MANUAL.read_text()
    assert {"data-dir", "max-message", "log-format"} <= flags()
    for flag in flags():
        assert f"TABLEDOCK_{flag.upper().replace('-', '_')}=" in usage
        assert f"`--{flag}" in manual


def test_variables_stand_for_flags_and_flags_win(start, tmp_path):
    daemon = start(
        *("--max-message", "2MiB"),
        listen=None,
        TABLEDOCK_DATA_DIR=tmp_path / "data",
        TABLEDOCK_LISTEN="127.0.0.1:0",
        TABLEDOCK_SECURE="true",
        TABLEDOCK_LOG_FORMAT="json",
        TABLEDOCK_MAX_MESSAGE="1KiB",
    )
    assert daemon.certificate.is_relative_to(tmp_path) and daemon.log().startswith("{")
    daemon.put(pa.table({"blob": [bytes(1 << 20)]}), dataset="fits")
    with refused("RESOURCE_EXHAUSTED", str(2 << 20)):
        daemon.put(pa.table({"blob": [bytes(3 << 20)]}), dataset="does not")


@pytest.mark.parametrize(
    "flag", ["--memory", "--retention", "--log-format", "--max-streams", "--idle-timeout"]
)
def test_a_bad_value_is_named_and_makes_no_folder(tmp_path, flag):
    assert flag in failed_start(tmp_path / "data", flag, "plenty")
    assert not (tmp_path / "data").exists()


def test_one_daemon_to_a_folder(start, tmp_path):
    first = start()
    (tmp_path / "link").symlink_to(first.data_dir)
    for path in (first.data_dir, tmp_path / "link"):
        assert f"another daemon is using {first.data_dir}" in failed_start(path)
    first.put(ROWS, dataset="kept")
    first.kill()
    assert start().get(table="kept").num_rows == 1


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_newer_format_is_refused_and_left_alone(start):
    daemon = start()
    daemon.stop()
    (daemon.data_dir / "FORMAT").write_text("99\n")
    before = contents(daemon.data_dir)
    assert re.search("format 99.*newer", failed_start(daemon.data_dir))
    assert contents(daemon.data_dir) == before


def test_someone_elses_folder_is_refused_and_left_alone(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/mine.txt").write_text("mine")
    assert "not a Tabledock data folder" in failed_start(tmp_path)
    assert contents(tmp_path) == {tmp_path / "tmp/mine.txt": b"mine"}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_stop_under_load_leaves_every_commit_in_the_plain_files(start, stop):
    daemon, acknowledged = start("--apply-delay", "1h"), {"people": [], "log": []}

    def write(name, request):
        with suppress(pa.ArrowException):
            for number in itertools.count():
                daemon.put(pa.table({"id": [number]}), **request)
                acknowledged[name].append(number)

    with ThreadPoolExecutor() as threads:
        threads.submit(write, "people", {"resultset": "people", "mode": "insert", "key": ["id"]})
        threads.submit(write, "log", {"dataset": "log", "mode": "append"})
        eventually(lambda: all(len(ids) > 20 for ids in acknowledged.values()))
        daemon.process.send_signal(stop)
    assert daemon.process.wait(180) == 0

    (database,) = (daemon.data_dir / "tables").glob("*/[0-9]*.sqlite")
    with closing(sqlite3.connect(f"{database.as_uri()}?immutable=1", uri=True)) as plain:
        in_files = {"people": [id_ for (id_,) in plain.execute("SELECT id FROM people")]}
    in_files["log"] = pq.read_table([*daemon.data_dir.rglob("*.parquet")])["id"].to_pylist()
    daemon.start()
    for name, ids in acknowledged.items():
        # The last commit may have finished without its receipt arriving.
        assert len(ids) > 20 and sorted(in_files[name]) in (ids, [*ids, len(ids)])
        assert daemon.get(table=name)["id"].to_pylist() == sorted(in_files[name])


def test_a_stop_finishes_a_commit_that_is_under_way(start):
    daemon = start()
    daemon.put(ROWS, resultset="slow", mode="insert", key=["id"])
    count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 4000000)"
    sql = f"{count} INSERT INTO slow SELECT max(i) FROM n"

    def ticks():
        """The processor time that it has used."""
        return int(Path(f"/proc/{daemon.process.pid}/stat").read_text().split()[13])

    with ThreadPoolExecutor() as threads:
        idle = ticks()
        receipt = threads.submit(daemon.act, "execute", sql=sql)
        eventually(lambda: ticks() > idle + 10 or receipt.done())
        assert daemon.stop() == 0
    daemon.start()
    assert daemon.get(table="slow")["id"].to_pylist() == [1, 4_000_000]


def test_a_stop_does_not_wait_for_open_streams_nor_commit_them(start):
    daemon = start()
    writer, replies = daemon.open({"dataset": "unfinished", "commit_on_close": True}, ROWS.schema)
    writer.write_table(ROWS)
    with daemon.subscribe() as events:
        assert daemon.stop() == 0
        with pytest.raises(flight.FlightUnavailableError):
            next(events)
    with pytest.raises(flight.FlightUnavailableError), writer:
        replies.read()
    daemon.start()
    assert_missing(daemon, table="unfinished")
