"""Each kind of work that touches the disk, with the rows that must be there before and after it."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from checks import eventually

TABLE = "faults/table"
FILE = "run/day/rows.arrow"
# Keeps the apply step from starting by itself, so that a scenario's calls come in one order.
STILL = ("--apply-delay", "1h")
SPILLING = (*STILL, "--memory", "1KiB")
TRIMMING = ("--apply-delay", "0s", "--journal-size", "1B")


def rows(numbers, tag, key_width=4):
    """1,100 of these are too large for a journal's row, yet few pages of a SQLite file."""
    return pa.table(
        {
            "id": [f"{number:0{key_width}}" for number in numbers],
            "tag": [tag] * len(numbers),
            "padding": pa.nulls(len(numbers), pa.binary(1024)),
        }
    )


def joined(*tables):
    return pa.concat_tables(tables)


FIRST, SMALL, MORE = rows(range(6), "first"), rows(range(3, 9), "small"), rows([9], "more")
LARGE = rows(range(3, 1103), "large")
# So long that the journal's list of changed keys needs a file too.
LONG_KEYS = rows(range(1100), "long", key_width=1000)
KEPT = FIRST.slice(0, 3)


def save(table, mode, **request):
    """Under an idempotency key, so that the step can be repeated."""
    if "file" not in request:
        request["idempotency_key"] = f"{mode} {table['tag'][0]}"
    return lambda daemon: daemon.put(table, mode=mode, **request)


def keyed(table, mode="upsert"):
    return save(table, mode, resultset=TABLE, key=["id"])


def dataset(table, format, mode="append"):
    return save(table, mode, dataset=TABLE, format=format)


def action(name, **body):
    return lambda daemon: daemon.act(name, **body)


describe = action("describe", table=TABLE)
drop = action("drop", table=TABLE)


def recover(daemon):
    daemon.restart()
    daemon.get(table=TABLE)


def trim(daemon):
    """A start with no room for old commits: they are applied, then trimmed."""
    daemon.restart(*TRIMMING)

    def is_trimmed():
        try:
            with daemon.subscribe(tables=[TABLE], cursor=daemon.oldest_cursor):
                return False
        except pa.ArrowException as error:
            if "no longer kept" not in str(error):
                raise
            return True

    assert eventually(lambda: daemon.shim.control.fired or is_trimmed())


def stage(table):
    def step(daemon):
        daemon.parts.append(daemon.put(table, dataset=TABLE, stage=True)["part"])

    return step


def commit_parts(daemon):
    request = {"dataset": TABLE, "mode": "append", "idempotency_key": "parts"}
    return daemon.act("commit", parts=daemon.parts, **request)


@dataclass(frozen=True)
class Scenario:
    name: str
    # Run by an earlier daemon, which then stopped cleanly.
    stored: list[Callable]
    # Run just before the faults begin. These commits are in the journal only.
    lead_up: list[Callable]
    step: Callable
    # None: there is no such table or file.
    before: pa.Table | None
    after: pa.Table | None
    # The types of its events. Work that makes no commit has none.
    events: tuple[str, ...] = ()
    flags: tuple[str, ...] = STILL
    is_file: bool = False
    # Whether the step may be run again after it has taken effect.
    repeatable: bool = True

    def __str__(self):
        return self.name


def upkeep(name, stored, lead_up, step, table):
    return Scenario(name, stored, lead_up, step, table, table)


CHANGED, SAVED = ("resultset_saved", "resultset_changed"), ("dataset_saved",)
KEYED, PARQUET, CSV = [keyed(FIRST)], [dataset(FIRST, "parquet")], [dataset(FIRST, "csv")]
UPSERTED, APPENDED = joined(KEPT, SMALL), joined(FIRST, SMALL)

# fmt: off
COMMITS = [
    Scenario("first-commit", [], [], keyed(FIRST), None, FIRST, CHANGED),
    Scenario("small-upsert", KEYED, [], keyed(SMALL), FIRST, UPSERTED, CHANGED),
    Scenario("small-append", CSV, [dataset(SMALL, "csv")], dataset(MORE, "csv"),
             APPENDED, joined(APPENDED, MORE), SAVED),
    Scenario("large-upsert", KEYED, [], keyed(LONG_KEYS),
             FIRST, joined(FIRST, LONG_KEYS).sort_by("id"), CHANGED),
    Scenario("large-append", PARQUET, [], dataset(LARGE, "parquet"),
             FIRST, joined(FIRST, LARGE), SAVED),
    Scenario("spilled-replace", KEYED, [], keyed(LARGE, "replace"),
             FIRST, LARGE, CHANGED, SPILLING),
    Scenario("new-format", PARQUET, [], dataset(LARGE, "csv", "replace"), FIRST, LARGE, SAVED),
    Scenario("alter", KEYED, [keyed(SMALL)],
             action("alter_resultset", resultset=TABLE, drop=["padding"]),
             UPSERTED, UPSERTED.drop_columns("padding"), CHANGED, repeatable=False),
    Scenario("drop", KEYED, [keyed(LARGE)], drop,
             joined(KEPT, LARGE), None, ("table_dropped",), repeatable=False),
    Scenario("staged-commit", PARQUET, [stage(SMALL), stage(LARGE)], commit_parts,
             FIRST, joined(APPENDED, LARGE), SAVED),
    Scenario("new-file", [], [], save(FIRST, "create", file=FILE),
             None, FIRST, is_file=True, repeatable=False),
    Scenario("replaced-file", [save(FIRST, "create", file=FILE)], [],
             save(SMALL, "replace", file=FILE), FIRST, SMALL, is_file=True),
]
UPKEEP = [
    upkeep("apply-in-place", KEYED, [keyed(LARGE)], describe, joined(KEPT, LARGE)),
    upkeep("apply-anew", KEYED, [keyed(LARGE, "replace")], describe, LARGE),
    upkeep("merge", PARQUET, [dataset(SMALL, "parquet"), dataset(LARGE, "parquet")], describe,
           joined(APPENDED, LARGE)),
    upkeep("trim", [keyed(LONG_KEYS), keyed(FIRST, "replace")], [keyed(SMALL), keyed(MORE)], trim,
           joined(UPSERTED, MORE)),
    upkeep("trim-dataset", CSV, [dataset(SMALL, "csv"), dataset(MORE, "csv")], trim,
           joined(APPENDED, MORE)),
    upkeep("recovery", KEYED, [keyed(LARGE, "replace"), keyed(rows(range(3), "late"))], recover,
           joined(rows(range(3), "late"), LARGE)),
]
# fmt: on
SCENARIOS = COMMITS + UPKEEP
NAMED = {scenario.name: scenario for scenario in SCENARIOS}
