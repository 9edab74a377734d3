"""`kill -9` again and again, under writers and subscribers that carry on after each restart.

Each commit has a name, which is its idempotency key and its origin, and is in each of its rows. So
the events say which commits exist and in what order, and that says what each table must hold.
"""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from pyarrow import flight

from faults import FULL, seeded
from faults.audit import assert_tidy
from faults.process import Victim
from faults.scenarios import rows
from faults.shim import Shim
from faults.trial import FENCE, events_since, look, noting, present_cursor, put_fence

KILLS = 1000 if FULL else 40
KILLS_PER_AUDIT = 20
TARGETS = {
    "kills/keyed": {"resultset": "kills/keyed", "key": ["id"]},
    **{f"kills/{f}": {"dataset": f"kills/{f}", "format": f} for f in ["parquet", "csv", "sqlite"]},
}
# Some share a table, so that their commits share an fsync.
WRITERS = [*TARGETS, "kills/keyed", "kills/parquet"]
# How the end of the daemon shows. A refusal is not among them.
GONE = (flight.FlightUnavailableError,)


@dataclass
class Commit:
    name: str
    table: str
    mode: str
    numbers: range
    receipt: dict | None = None

    def send(self, daemon):
        request = {"mode": self.mode, "origin": self.name, "idempotency_key": self.name}
        self.receipt = daemon.put(rows(self.numbers, self.name), **TARGETS[self.table], **request)

    def applied_to(self, stored):
        incoming = [(f"{number:04}", self.name) for number in self.numbers]
        match self.mode:
            case "replace":
                return incoming
            case "append":
                return stored + incoming
            case "upsert":
                return sorted((dict(stored) | dict(incoming)).items())


class Ledger:
    """Every commit that was tried, and what the events say came of them."""

    def __init__(self, cursor):
        self.commits, self.unsettled, self.numbers = {}, [], itertools.count()
        self.cursor, self.events, self.versions = cursor, [], {}
        self.tables = {table: (0, []) for table in TARGETS}
        self.figures = Counter()

    def draw(self, random, table):
        start, size = random.randrange(60), random.choices([1, 30, 1100], [10, 10, 1])[0]
        adding = "upsert" if table == "kills/keyed" else "append"
        mode = "replace" if random.random() < 0.1 else adding
        commit = Commit(f"c{next(self.numbers)}", table, mode, range(start, start + size))
        self.commits[commit.name] = commit
        self.unsettled.append(commit)
        return commit

    def hear(self, daemon):
        news, self.cursor = events_since(daemon, self.cursor)
        self.events += news
        for event, following in itertools.pairwise([*news, None]):
            if event["type"] == "resultset_saved":
                pair = [following[key] for key in ["type", "origin"]]
                assert pair == ["resultset_changed", event["origin"]]
                continue
            commit, (version, stored) = self.commits[event["origin"]], self.tables[event["table"]]
            assert event["version"] == version + 1, "an event is missing or repeated"
            assert commit.name not in self.versions, "a commit was made twice"
            self.versions[commit.name] = event["version"]
            self.tables[commit.table] = (version + 1, commit.applied_to(stored))

    def check(self, daemon):
        self.hear(daemon)
        for name, (version, stored) in self.tables.items():
            table, found = look(daemon, table=name, columns=["id", "tag"])
            assert (found or 0) == version, name
            assert not found or list(zip(*table.to_pydict().values(), strict=True)) == stored, name

        unsettled, self.unsettled = self.unsettled, []
        for commit in unsettled:
            if commit.receipt:
                self.figures["acknowledged"] += 1
                assert self.versions.get(commit.name) == commit.receipt["version"], "it is lost"
                continue
            was_made = commit.name in self.versions
            self.figures["made without a receipt" if was_made else "cut off"] += 1
            commit.send(daemon)
            assert commit.receipt["replayed"] == was_made
            self.unsettled.append(commit)


def write(daemon, ledger, table, random):
    with suppress(*GONE):
        while True:
            ledger.draw(random, table).send(daemon)


def listen(daemon, heard, start):
    cursor = heard[-1]["cursor"] if heard else start
    with suppress(*GONE), daemon.subscribe(cursor=cursor) as events:
        for event in events:
            heard.append(event)


def hurry_apply(daemon, random):
    """The daemon lives too briefly for much background work, and `describe` does the same work."""
    with suppress(*GONE):
        while True:
            time.sleep(random.uniform(0, 0.04))
            daemon.describe(random.choice(list(TARGETS)))


def test_kills_lose_and_double_nothing(library, tmp_path):
    random, audiences = seeded("kills"), [[], []]
    with ThreadPoolExecutor(16) as pool, Victim(tmp_path / "data") as daemon:
        put_fence(daemon)
        start = present_cursor(daemon)
        ledger = Ledger(start)
        for table in TARGETS:
            ledger.draw(random, table).send(daemon)

        for kill in range(1, KILLS + 1):
            work = [pool.submit(listen, daemon, heard, start) for heard in audiences]
            work.append(pool.submit(hurry_apply, daemon, seeded(kill)))
            for number, table in enumerate(WRITERS):
                work.append(pool.submit(write, daemon, ledger, table, seeded(kill, number)))
            time.sleep(random.uniform(0.01, 0.15))
            daemon.process.kill()
            with noting(f"kill {kill}"):
                for each in work:
                    each.result()
                is_audit = kill % KILLS_PER_AUDIT == 0
                daemon.kill()
                daemon.shim = Shim(library, daemon.data_dir) if is_audit else None
                daemon.start(("--apply-delay", "0s", "--memory", random.choice(["1KiB", "1GiB"])))
                if random.random() < 0.1:
                    daemon.restart()  # While it recovers its tables.
                ledger.check(daemon)
                if is_audit:
                    assert_tidy(daemon)
                    daemon.kill()
                    daemon.shim = None
                    daemon.start(daemon.flags)

        ledger.check(daemon)
        for heard in audiences:
            rest, _ = events_since(daemon, heard[-1]["cursor"])
            assert [event for event in heard if event["table"] != FENCE] + rest == ledger.events
    print(f"\n{KILLS} kills, {len(ledger.events)} events, commits: {dict(ledger.figures)}")
    assert ledger.figures["acknowledged"] > KILLS
