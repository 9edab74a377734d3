"""One run of a scenario on a fresh copy of its data folder, and the judging of what came of it."""

import shutil
from contextlib import contextmanager

import pyarrow as pa

from checks import assert_refusal, refused
from faults.audit import age_staged_parts, assert_tidy
from faults.disk import Disk, Survives, restore
from faults.process import FAILURE, Victim
from faults.scenarios import COMMITS, FILE, STILL, TABLE
from faults.shim import Fault, Shim

FENCE = "faults/fence"
USED_UP = ("NOT_FOUND", "INVALID_ARGUMENT", "FAILED_PRECONDITION")


def put_fence(daemon):
    """A commit to another table. Once its event has come, all earlier ones have."""
    return daemon.put(pa.table({"post": [1]}), dataset=FENCE, mode="append")["version"]


def present_cursor(daemon):
    return daemon.get(table=FENCE).schema.metadata[b"tabledock.cursor"].decode()


def events_since(daemon, cursor):
    """All events but the fence's, and a cursor that has moved on past them."""
    fence, found = put_fence(daemon), []
    with daemon.subscribe(cursor=cursor) as events:
        for event in events:
            if event["table"] != FENCE:
                found.append(event)
            elif event["version"] == fence:
                return found, event["cursor"]
    raise AssertionError("the subscription ended")


def look(daemon, **ticket):
    """The rows and their version, or None for both."""
    try:
        table = daemon.get(**ticket)
    except FAILURE as error:
        assert_refusal(error, "NOT_FOUND")
        return None, None
    return table, None if "file" in ticket else int(table.schema.metadata[b"tabledock.version"])


class Stage:
    """A scenario's stored tables, from which any number of trials start."""

    def __init__(self, scenario, library, folder):
        self.scenario, self.library, self.folder = scenario, library, folder
        self.template = folder / "template"
        with Victim(self.template, *STILL) as daemon:
            daemon.act("drop", table="samples/marketing")
            put_fence(daemon)
            for step in scenario.stored:
                step(daemon)
            daemon.stop()

    @contextmanager
    def trial(self):
        data_dir = self.folder / "data"
        shutil.rmtree(data_dir, ignore_errors=True)
        shutil.copytree(self.template, data_dir)
        shim = Shim(self.library, data_dir)
        with Victim(data_dir, *self.scenario.flags, shim=shim) as daemon:
            yield Trial(self, daemon)


class Trial:
    def __init__(self, stage, daemon):
        self.stage, self.scenario, self.daemon = stage, stage.scenario, daemon
        self.ticket = {"file": FILE} if self.scenario.is_file else {"table": TABLE}
        # Listing recovers every table now, rather than in the background during the step.
        list(daemon.flight.list_flights())
        daemon.oldest_cursor, daemon.parts = present_cursor(daemon), []
        for step in self.scenario.lead_up:
            step(daemon)
        self.old_version = look(daemon, **self.ticket)[1] or 0
        self.cursor, self.heard = present_cursor(daemon), []
        daemon.shim.wait_for_quiet()
        self.first_call = len(daemon.shim.calls())

    def run(self, fault=Fault.NONE, at=0):
        """Runs the step. Says whether it was acknowledged, and whether the fault struck."""
        shim = self.daemon.shim
        shim.arm(fault, at)
        try:
            self.scenario.step(self.daemon)
            acknowledged = True
        except FAILURE:
            if not shim.control.fired:
                raise
            acknowledged = False
        shim.wait_for_quiet()
        return acknowledged, shim.disarm()

    def judge(self, daemon, must_be_new):
        """The old version or the new, whole, with its events if and only if it is the new one.

        Says whether it is the new one. Also gives all events so far, and a cursor after them.
        """
        scenario = self.scenario
        table, version = look(daemon, **self.ticket)
        is_new = table == scenario.after
        assert is_new or table == scenario.before, "neither the old rows nor the new"
        assert is_new or not must_be_new, "a commit that was acknowledged or shown is lost"
        expected = [(type, self.old_version + 1) for type in scenario.events if is_new]
        assert version in (None, self.old_version + bool(expected))
        if is_new and (parts := self.daemon.parts):
            with noting("its parts must be used up"), refused(USED_UP):
                daemon.act("commit", dataset=TABLE, mode="append", parts=parts[-1:], dry_run=True)
        news, cursor = events_since(daemon, self.cursor)
        heard = self.heard + [(event["type"], event["version"]) for event in news]
        assert heard == expected, "the events don't match the commits"
        return is_new, expected, cursor

    def follow(self, must_be_new):
        """Judges the trial's own daemon, as a subscriber who remembers what it has heard."""
        is_new, self.heard, self.cursor = self.judge(self.daemon, must_be_new)
        return is_new

    def judge_image(self, image, must_be_new):
        with Victim(restore(image, self.stage.folder / "image"), *STILL) as daemon:
            self.judge(daemon, must_be_new)

    def disk(self):
        return Disk(self.stage.template, self.daemon.shim.calls())


def carry_on(trial, acknowledged):
    """What a writer and a subscriber do after the fault, with a power cut tried at each stage."""
    daemon, scenario = trial.daemon, trial.scenario
    is_new = trial.follow(acknowledged)
    # A file has no version or event, so only its receipt promises that it lasts.
    is_promised = acknowledged or (is_new and not scenario.is_file)
    disk = trial.disk()
    for survives in [Survives.EVERYTHING, Survives.REMOVALS]:
        with noting(f"then a stop that {survives.value} unsynced survived"):
            trial.judge_image(disk.image(survives), is_promised)

    with noting("then a retry"):
        if scenario in COMMITS and (scenario.repeatable or not is_new):
            receipt, is_promised = scenario.step(daemon), True
            assert receipt["replayed"] == (is_new and not scenario.is_file)
        if not scenario.is_file and scenario.after is not None:
            daemon.describe(TABLE)
        trial.follow(must_be_new=True)
    with noting("then a retry, an apply and a power cut"):
        daemon.shim.wait_for_quiet()
        trial.judge_image(trial.disk().image(Survives.REMOVALS), is_promised)
    with noting("then a retry and a restart"):
        daemon.kill()
        age_staged_parts(daemon.data_dir)
        daemon.start(scenario.flags)
        trial.follow(must_be_new=True)
        assert_tidy(daemon)


@contextmanager
def noting(note):
    """Says, in a failure's report, which of many cases it was."""
    try:
        yield
    except BaseException as error:
        error.add_note(note)
        raise
