"""Whatever a receipt, an event, a delete or a trim relies on was synced first.

A kill can't show that, since the kernel keeps what was written. So the log of calls is replayed up
to some point, what wasn't synced by then is dropped, and a daemon is started on what is left.
"""

import pytest

from faults import sample
from faults.disk import Disk, Survives, flatten, load
from faults.scenarios import NAMED, SCENARIOS, TABLE
from faults.trial import noting

POWER_CUTS = [Survives.NOTHING, Survives.REMOVALS, Survives.NAMES, Survives.BYTES]


def logged_run(trial):
    """With a subscriber, so that the first reply in the log may as well be an event."""
    with trial.daemon.subscribe(tables=[TABLE]):
        trial.run()
    trial.daemon.kill()
    calls = trial.daemon.shim.calls()
    assert trial.scenario.before is trial.scenario.after or first_reply(trial, calls) < len(calls)
    return calls


def first_reply(trial, calls):
    replies = (at for at in range(trial.first_call, len(calls)) if calls[at].name == "reply")
    return next(replies, len(calls))


def check(trial, calls, chosen):
    """Returns how many different disks it tried."""
    replied, tried = first_reply(trial, calls), set()
    for at, survives in chosen:
        image = Disk(trial.stage.template, calls[: at + 1]).image(survives)
        if (case := (hash(image), at >= replied)) not in tried:
            tried.add(case)
            with noting(f"power cut after {calls[at]}; {survives.value} unsynced survived"):
                trial.judge_image(image, must_be_new=at >= replied)
    return len(tried)


def telling_cuts(trial, calls):
    """As the first reply leaves, and when all deletes and trims are done."""
    last = len(calls) - 1
    return [(min(first_reply(trial, calls), last), Survives.NOTHING), (last, Survives.REMOVALS)]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_a_power_cut_loses_nothing_that_was_acknowledged(stage_of, scenario):
    with stage_of(scenario).trial() as trial:
        calls = logged_run(trial)
        everywhere = [(at, cut) for at in range(trial.first_call, len(calls)) for cut in POWER_CUTS]
        tried = check(trial, calls, telling_cuts(trial, calls) + sample(everywhere, 2, scenario))
        print(f"\n{scenario}: {tried} different disks after a power cut")

        # Otherwise some write got past the shim. SQLite writes its `-shm` files through memory.
        replayed, real = trial.disk().root, load(trial.daemon.data_dir)
        replayed, real = (
            {
                path: hash(data)
                for path, data in flatten(root.image(Survives.EVERYTHING))
                if not path.endswith("-shm")
            }
            for root in (replayed, real)
        )
        assert replayed == real


@pytest.mark.parametrize(
    ("scenario", "forgotten"),
    [
        ("small-upsert", "tables/*/journal.sqlite-wal"),
        ("large-append", "tmp/*"),
        ("large-append", "tables/*"),
        ("first-commit", "tables"),
        ("new-file", "files/run"),
        ("apply-anew", "tmp/*"),
        ("trim", "tables/*/[0-9]*.sqlite*"),
    ],
)
def test_the_check_notices_a_missing_sync(stage_of, scenario, forgotten):
    with stage_of(NAMED[scenario]).trial() as trial:
        calls = logged_run(trial)
        check(trial, calls, telling_cuts(trial, calls))
        careless = calls[: trial.first_call] + [
            call
            for call in calls[trial.first_call :]
            if not (call.name == "sync" and ("/" / call.path).match(f"/{forgotten}"))
        ]
        assert len(careless) < len(calls)
        with pytest.raises(AssertionError):
            check(trial, careless, telling_cuts(trial, careless))
