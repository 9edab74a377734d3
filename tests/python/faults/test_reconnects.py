"""A subscriber that comes and goes gets each event once, or is told that it can't."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from checks import assert_refusal, eventually
from faults import FULL, seeded
from faults.audit import select, table_folders
from faults.process import FAILURE, Victim
from harness import commit

TABLE = "crm/people"
RECONNECTS, COMMITS_EACH = (100, 500) if FULL else (20, 100)
SCHEMA = pa.schema({"id": pa.int64(), "version": pa.int64()})
TYPES = ["resultset_saved", "resultset_changed"]


class Source:
    """Writes the table, and knows what it held at each version. Every commit changes it."""

    def __init__(self):
        self.random, self.rows, self.history = seeded("source"), {}, []

    def stream(self, daemon, mode, batches):
        writer, replies = daemon.open({"resultset": TABLE, "mode": mode, "key": ["id"]}, SCHEMA)
        with writer:
            for ids in batches:
                version = len(self.history) + 1
                self.rows = self.rows | dict.fromkeys(ids, version)
                if mode == "delete":
                    self.rows = {id: value for id, value in self.rows.items() if id not in ids}
                self.history.append(self.rows)
                writer.write_table(pa.table([ids, [version] * len(ids)], SCHEMA))
                assert commit(writer, replies)["version"] == version

    def write(self, daemon, commits):
        self.stream(
            daemon, "upsert", (self.random.sample(range(60), 3) for _ in range(commits - 1))
        )
        doomed = self.random.sample(sorted(self.rows), len(self.rows) // 3)
        self.stream(daemon, "delete", [doomed])


def as_dict(table):
    return dict(zip(table["id"].to_pylist(), table["version"].to_pylist(), strict=True))


def stamp(table, name):
    return table.schema.metadata[f"tabledock.{name}".encode()].decode()


def catch_up(daemon, replica, version):
    """Brings the replica from `version` to the present one, which it returns."""
    changes = daemon.get(table=TABLE, changes_since=version)
    for row in changes.to_pylist():
        assert (row["id"] in replica) == (row["_change"] != "insert")
        replica[row["id"]] = row["version"]
        if row["_change"] == "delete":
            del replica[row["id"]]
    return int(stamp(changes, "version"))


def events_after(version):
    return ((type, later) for later in itertools.count(version + 1) for type in TYPES)


def test_a_replica_follows_over_many_reconnects(tmp_path):
    random, source = seeded("reconnects"), Source()
    with ThreadPoolExecutor(1) as pool, Victim(tmp_path / "data") as daemon:
        source.write(daemon, 2)
        copy = daemon.get(table=TABLE)
        replica, version, cursor = as_dict(copy), 2, stamp(copy, "cursor")
        expected, received = events_after(version), 0

        for reconnect in range(1, RECONNECTS + 1):
            writing = pool.submit(source.write, daemon, COMMITS_EACH)
            # Often behind, and half the time between the two events of one commit.
            lag = random.randrange(2 * COMMITS_EACH) if reconnect < RECONNECTS else 0
            with daemon.subscribe(tables=[TABLE], cursor=cursor) as events:
                while received < 2 * COMMITS_EACH * reconnect - lag:
                    event = next(events)
                    assert (event["type"], event["version"]) == next(expected)
                    cursor, received = event["cursor"], received + 1
            version = catch_up(daemon, replica, version)
            assert version >= event["version"]
            assert replica == source.history[version - 1]
            writing.result()
            if reconnect % 7 == 0:
                daemon.restart()  # What the subscriber lacks is now only in the journal.

        assert replica == as_dict(daemon.get(table=TABLE)) == source.rows
    print(f"\n{received} events over {RECONNECTS} reconnects")


def record(daemon, source, commits):
    """Makes the commits, and returns their events."""
    with daemon.subscribe(tables=[TABLE]) as events, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(source.write, daemon, commits)
        heard = list(itertools.islice(events, 2 * commits))
        writing.result()
    return heard


def is_in_range(attempt):
    try:
        attempt()
    except FAILURE as error:
        assert_refusal(error, "OUT_OF_RANGE")
        return False
    return True


def resumable(daemon, heard):
    """The events whose cursors still work. Any that does must give all the events after it."""

    def resume(at):
        with daemon.subscribe(tables=[TABLE], cursor=heard[at]["cursor"]) as events:
            assert list(itertools.islice(events, len(heard) - at - 1)) == heard[at + 1 :]

    return [at for at in range(len(heard)) if is_in_range(lambda at=at: resume(at))]


def replicable(daemon, source):
    """The versions that `changes_since` still takes. Any that it does must lead to today's rows."""

    def replicate(version):
        replica = dict(source.history[version - 1])
        catch_up(daemon, replica, version)
        assert replica == source.rows

    versions = range(1, len(source.history) + 1)
    return [version for version in versions if is_in_range(lambda v=version: replicate(v))]


def oldest_kept(daemon):
    journal = table_folders(daemon.data_dir)[TABLE] / "journal.sqlite"
    return select(journal, "SELECT min(version) FROM commits")[0]


@pytest.mark.parametrize("limit", [("--retention", "300ms"), ("--journal-size", "16KiB")], ids=str)
def test_the_edge_of_retention_is_exact(tmp_path, limit):
    source = Source()
    with Victim(tmp_path / "data") as daemon:
        heard = record(daemon, source, 40)
        assert resumable(daemon, heard) == list(range(80))

        daemon.restart(*limit, "--apply-delay", "0s")
        # While the trim is under way.
        resumable(daemon, heard)
        replicable(daemon, source)
        assert eventually(lambda: oldest_kept(daemon) > 2)

        daemon.restart("--retention", "7d")
        heard += record(daemon, source, 5)
        edge = oldest_kept(daemon)
        assert 2 < edge <= 40
        # The last event of the last commit that is gone: nothing after it is missing.
        assert resumable(daemon, heard) == list(range(2 * (edge - 1) - 1, len(heard)))
        assert replicable(daemon, source) == list(range(edge - 1, 46))
