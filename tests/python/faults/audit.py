"""Looks over a running daemon's data folder: for damage, and for files that nothing needs."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pyarrow as pa

# The only names in the data folder's root, side files apart.
FIXTURES = {
    "FORMAT",
    "LOCK",
    "RESERVE",
    "catalog.sqlite",
    "tables",
    "files",
    "staged",
    "tls",
    "tmp",
}


def select(database, sql):
    with closing(sqlite3.connect(f"{Path(database).as_uri()}?mode=ro", uri=True)) as connection:
        return [row[0] for row in connection.execute(sql)]


def table_folders(data_dir):
    catalog = data_dir / "catalog.sqlite"
    pairs = select(catalog, "SELECT folder || ' ' || name FROM tables")
    return {name: data_dir / "tables" / home for home, name in (p.split(" ", 1) for p in pairs)}


def table_names(daemon):
    return [b"/".join(info.descriptor.path).decode() for info in daemon.flight.list_flights()]


def needed_paths(daemon):
    needed = {daemon.data_dir / name for name in FIXTURES}
    for name in table_names(daemon):
        needed.update(map(Path, daemon.describe(name)["files"]))
    for folder in table_folders(daemon.data_dir).values():
        journal = folder / "journal.sqlite"
        logs = select(journal, "SELECT keys FROM commits WHERE typeof(keys) = 'text'")
        needed.update([folder, journal, *(folder / log for log in logs)])
    return needed


def orphans(data_dir, needed):
    """What is under `files/` is the users' own."""
    found = set()
    for folder, folders, files in os.walk(data_dir):
        if not Path(folder).is_relative_to(data_dir / "files"):
            found.update(Path(folder, name) for name in folders + files)
    side_files = {Path(f"{path}{end}") for path in needed for end in ["-wal", "-shm"]}
    return sorted(str(path.relative_to(data_dir)) for path in found - needed - side_files)


def pass_minutes(daemon, minutes):
    """Moves the daemon's clock on. Saving a file then wakes the thread that deletes."""
    daemon.shim.control.seconds_ahead += minutes * 60
    daemon.put(pa.table({"minutes": [minutes]}), file=f"clock/{os.urandom(8).hex()}.arrow")


def age_staged_parts(data_dir):
    """A used part that a fault left behind goes like any other, once it is 24 hours old."""
    yesterday = time.time() - 25 * 60 * 60
    for part in (data_dir / "staged").iterdir():
        os.utime(part, (yesterday, yesterday))


def assert_intact(needed):
    for path in needed:
        if path.suffix == ".sqlite":
            assert select(path, "PRAGMA integrity_check") == ["ok"], path


def assert_tidy(daemon):
    """Every SQLite file is sound, and nothing is left over.

    A superseded data file may stay 11 minutes, for other programs that are reading it. No name is
    excused for that: the clock is moved past those minutes, and then the file must be gone too.
    """
    needed = needed_paths(daemon)
    assert_intact(needed)
    # Again and again, since a file that was still on its way to be deleted starts its minutes late.
    for attempt in range(20):
        if not (left := orphans(daemon.data_dir, needed)):
            return
        pass_minutes(daemon, 12)
        time.sleep(0.01 * attempt)
    raise AssertionError(f"orphans: {left}")
