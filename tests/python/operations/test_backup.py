"""A backup of a running daemon, and a daemon started on it."""

import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyarrow import flight

from checks import assert_same, eventually, refused
from harness import FORMATS, TARGETS
from operations.scale import size

ROWS = pa.table({"id": [1, 2], "name": ["Ada", None]})
PEOPLE = {"resultset": "crm/people", "mode": "upsert", "key": ["id"]}


def back_up(daemon, folder):
    ended = daemon.cli("backup", folder)
    assert ended.returncode == 0, ended.stderr
    return folder


@pytest.mark.parametrize("delay", ["0s", "1h"])
def test_a_restore_has_everything_and_needs_nothing_of_the_original(start, tmp_path, delay):
    daemon = start("--secure", "--apply-delay", delay)
    for target in TARGETS:
        daemon.put(ROWS, **target.replace(f"all/{target}"))
    daemon.put(ROWS[:1], **PEOPLE)
    daemon.put(ROWS, **PEOPLE, idempotency_key="once")
    daemon.act("set_notes", table="crm/people", notes="kept")
    daemon.act("set_procedure", collection="crm", name="wipe", sql="DELETE FROM people")
    daemon.put(ROWS, file="runs/a.arrow", add_to_result="nightly")
    daemon.put(ROWS, dataset="gone")
    daemon.act("drop", table="gone")
    reader = daemon.grant("reader", {"crm": "read"})
    cursor = daemon.get(table="crm/people").schema.metadata[b"tabledock.cursor"].decode()

    backup = back_up(daemon, tmp_path / "backup")
    for target in TARGETS:
        daemon.put(ROWS[:1], **target.replace(f"all/{target}"))
    daemon.put(pa.table({"id": [1], "name": ["later"]}), **PEOPLE)
    daemon.stop()
    shutil.rmtree(daemon.data_dir)
    daemon.data_dir = backup.rename(tmp_path / "moved")
    daemon.start("--secure")

    for target in TARGETS:
        assert_same(daemon.get(**target.ticket(f"all/{target}")), ROWS)
    assert_same(daemon.client(reader).get(table="crm/people"), ROWS)
    with pytest.raises(flight.FlightUnauthorizedError):
        daemon.client(reader).get(table="all/csv")
    assert daemon.describe("crm/people")["notes"] == "kept"
    assert daemon.get(table="crm/people", changes_since=1)["id"].to_pylist() == [2]
    assert daemon.put(ROWS, **PEOPLE, idempotency_key="once")["replayed"]
    assert daemon.get(table="crm/people", pre_actions=[{"procedure": "wipe"}]).num_rows == 0
    files = daemon.act("result_files", run="nightly")["files"]
    assert files == [str(tmp_path / "moved/files/runs/a.arrow")]
    assert daemon.put(ROWS, dataset="gone")["version"] == 3
    # A subscriber may have seen commits that the backup lacks, so it must read again.
    with refused("OUT_OF_RANGE"), daemon.subscribe(cursor=cursor):
        pass


def test_two_restores_of_one_backup_refuse_each_others_cursors(start, tmp_path):
    backup = back_up(start(), tmp_path / "backup")
    first, second = (start(folder=shutil.copytree(backup, tmp_path / each)) for each in "ab")
    for each in (first, second, second):
        each.put(ROWS, **PEOPLE)
    cursor = first.get(table="crm/people").schema.metadata[b"tabledock.cursor"].decode()
    with refused("OUT_OF_RANGE"), second.subscribe(cursor=cursor):
        pass


def test_clients_trust_a_restored_daemon_with_the_certificate_they_have(start, tmp_path):
    daemon = start("--secure")
    restored = start("--secure", folder=back_up(daemon, tmp_path / "backup"))
    assert restored.certificate.read_bytes() == daemon.certificate.read_bytes()


def test_a_restored_daemon_and_its_original_do_not_disturb_each_other(start, tmp_path):
    daemon = start()
    daemon.put(ROWS, **PEOPLE)
    daemon.describe("crm/people")
    restored = start(folder=back_up(daemon, tmp_path / "backup"))
    for each, id_ in ((daemon, 3), (restored, 4)):
        each.put(pa.table({"id": [id_]}), **PEOPLE)
        each.stop()
    for each, id_ in ((daemon, 3), (restored, 4)):
        each.start()
        assert each.get(table="crm/people")["id"].to_pylist() == [1, 2, id_]


def rows_of(version):
    """What the commit of this version saves. Every seventh is too large to sit in a journal."""
    padding = "x" * (120_000 if version % 7 == 0 else 1)
    return pa.table({"id": range(10 * version, 10 * version + 10), "padding": [padding] * 10})


@pytest.mark.parametrize("memory", ["1KiB", "1GiB"])
def test_backups_under_load_hold_one_whole_version_of_each_table(start, tmp_path, memory):
    # Files are rewritten, merged and deleted, and journals trimmed, while they are being copied.
    daemon = start("--memory", memory, "--apply-delay", "0s", "--journal-size", "4KiB")
    saves = {each: {"dataset": each, "mode": "append", "format": each} for each in FORMATS}
    saves |= {mode: {"resultset": mode, "mode": mode, "key": ["id"]} for mode in ("upsert", "sync")}
    saves["replace"] = {"dataset": "replace", "mode": "replace"}
    acknowledged, done, backups = dict.fromkeys(saves, 0), threading.Event(), []

    def write(name):
        for version in itertools.takewhile(lambda _: not done.is_set(), itertools.count(1)):
            acknowledged[name] = daemon.put(rows_of(version), **saves[name])["version"]

    with ThreadPoolExecutor(len(saves)) as threads:
        writers = threads.map(write, saves)
        try:
            for number in range(1, size(small=3, full=10)):
                assert eventually(lambda at=number: min(acknowledged.values()) >= 7 * at)
                backups.append((dict(acknowledged), back_up(daemon, tmp_path / f"backup{number}")))
        finally:
            done.set()
        list(writers)

    for before, folder in backups:
        restored = start(folder=folder)
        for name, save in saves.items():
            table = restored.get(table=name)
            version = int(table.schema.metadata[b"tabledock.version"])
            assert before[name] <= version <= acknowledged[name]
            first = version if save["mode"] in ("replace", "sync") else 1
            assert_same(table, pa.concat_tables(map(rows_of, range(first, version + 1))))
            assert restored.put(rows_of(version + 1), **save)["version"] == version + 1
        assert restored.stop() == 0 and "ERROR" not in restored.log()


def test_a_backup_goes_only_into_a_new_folder(start, tmp_path):
    daemon = start()
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/mine.txt").write_text("mine")
    with refused("ALREADY_EXISTS", "taken"):
        daemon.act("backup", to=str(tmp_path / "taken"))
    assert [path.name for path in (tmp_path / "taken").iterdir()] == ["mine.txt"]
    with refused("INVALID_ARGUMENT", "absolute"):
        daemon.act("backup", to="relative")
    with refused("INVALID_ARGUMENT"):
        daemon.act("backup", to=str(daemon.data_dir / "files/inside"))
