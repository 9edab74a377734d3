"""A crash, and an I/O error, at each call that changes the disk."""

import shutil
from contextlib import suppress

import pytest

from faults import sample
from faults.audit import assert_tidy
from faults.disk import Disk, Survives, restore
from faults.process import NotStarted, Victim
from faults.scenarios import COMMITS, SCENARIOS, STILL, recover, trim
from faults.shim import Fault, Shim
from faults.trial import carry_on, look, noting

FAULTS = pytest.mark.parametrize("fault", [Fault.CRASH, Fault.ERROR], ids=["crash", "error"])


def failpoints(calls, *purpose):
    """A sample always has the last sync, which is where a commit comes to exist."""
    numbered = list(enumerate((call for call in calls if call.name != "reply"), 1))
    last_sync = max(number for number, call in numbered if call.name == "sync")
    return sorted({last_sync, *sample(range(1, len(numbered) + 1), 1, *purpose)})


def walk(points, attempt, title):
    """Goes on after a failure, since the set of failing points says much about the cause."""
    struck, failures = 0, []
    for at in points:
        try:
            with noting(f"{title} at call {at}"):
                struck += attempt(at)
        except Exception as error:
            failures.append(error)
    print(
        f"\n{title}: {len(points)} failpoints, {struck} passed, {len(failures)} failed", flush=True
    )
    if failures:
        lines = [f"{'; '.join(e.__notes__[::-1])}: {str(e)[:300]!r}" for e in failures]
        raise AssertionError("\n".join(lines)) from failures[0]
    # Background deletes make the number of calls vary a little.
    assert struck >= len(points) / 2


def struck_call(shim):
    calls = shim.calls()
    crash = next((call for call in calls if call.name == "crash"), None)
    return f"{crash.data.decode()} {crash.path}" if crash else str([c for c in calls if c.failed])


@FAULTS
@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_a_fault_leaves_the_old_version_or_the_new(stage_of, scenario, fault):
    stage = stage_of(scenario)
    with stage.trial() as trial:
        trial.run()
        calls = trial.daemon.shim.calls()[trial.first_call :]

    def attempt(at):
        with stage.trial() as trial:
            daemon = trial.daemon
            acknowledged, struck = trial.run(fault, at)
            with noting(struck_call(daemon.shim)):
                if fault is Fault.ERROR and scenario.step not in (recover, trim):
                    assert daemon.is_running(), "one I/O error ended the daemon"
                # A daemon that goes on trimming would take the events that are to be checked.
                elif not daemon.is_running() or fault is Fault.CRASH or scenario.step is trim:
                    daemon.restart(*scenario.flags)
                carry_on(trial, acknowledged)
            return struck

    walk(failpoints(calls, scenario, fault.name), attempt, f"{scenario}, {fault.name.lower()}")


@FAULTS
def test_a_fault_in_the_very_first_start_does_not_spoil_the_folder(library, tmp_path, fault):
    empty, data_dir = tmp_path / "empty", tmp_path / "data"
    empty.mkdir(mode=0o700)

    def first_start(fault, at):
        shutil.rmtree(data_dir, ignore_errors=True)
        shim = Shim(library, shutil.copytree(empty, data_dir))
        shim.arm(fault, at)
        with suppress(NotStarted), Victim(data_dir, *STILL, shim=shim):
            pass
        return shim, shim.disarm()

    def assert_seeded(daemon):
        table, version = look(daemon, table="samples/marketing")
        assert (table.num_rows, version) == (1000, 1)

    def attempt(at):
        shim, struck = first_start(fault, at)
        with noting(struck_call(shim)):
            with Victim(data_dir, *STILL, shim=shim) as daemon:
                assert_seeded(daemon)
                image = Disk(empty, shim.calls()).image(Survives.NOTHING)
                assert_tidy(daemon)
            with noting("then a power cut"), Victim(restore(image, tmp_path / "image")) as daemon:
                assert_seeded(daemon)
        return struck

    calls = first_start(Fault.NONE, 0)[0].calls()
    walk(failpoints(calls, fault.name), attempt, f"first start, {fault.name.lower()}")


@pytest.mark.parametrize("scenario", sample(COMMITS, 4, "syncs"), ids=str)
def test_nothing_is_acknowledged_while_every_sync_fails(stage_of, scenario):
    with stage_of(scenario).trial() as trial:
        acknowledged, struck = trial.run(Fault.EVERY_SYNC)
        assert struck and not acknowledged
        # A daemon that can't tell what its disk holds may stop, and let recovery find out.
        if not trial.daemon.is_running():
            trial.daemon.restart()
        carry_on(trial, acknowledged)
