"""Each kind of mistake reaches pyarrow with its own status, and a short message that names it."""

import pyarrow as pa
import pytest
from pyarrow import flight

from checks import UNFIT, assert_same, refused
from harness import PATIENT

ROWS = pa.table({"id": [1, 2], "amount": [10, 20]})
DATASET, KEYED, KEYLESS, MISSING = "errors/plain", "errors/keyed", "errors/loose", "errors/missing"


@pytest.fixture(scope="module", autouse=True)
def tables(daemon):
    daemon.put(ROWS, dataset=DATASET)
    daemon.put(ROWS, resultset=KEYED, mode="insert", key=["id"])
    daemon.put(ROWS, resultset=KEYLESS, mode="replace")


@pytest.fixture(autouse=True)
def nothing_changes(daemon):
    yield
    for name in (DATASET, KEYED, KEYLESS):
        table = daemon.get(table=name)
        assert_same(table, ROWS)
        assert table.schema.metadata[b"tabledock.version"] == b"1"
    with refused("NOT_FOUND", MISSING):
        daemon.describe(MISSING)


@pytest.mark.parametrize(
    ("save", "status", "word"),
    [
        ({}, "INVALID_ARGUMENT", "dataset"),
        ({"dataset": MISSING, "resultset": MISSING}, "INVALID_ARGUMENT", "resultset"),
        ({"dataset": MISSING, "mdoe": "append"}, "INVALID_ARGUMENT", "mdoe"),
        ({"dataset": MISSING, "mode": "upsert"}, "INVALID_ARGUMENT", "upsert"),
        ({"dataset": MISSING, "format": "orc"}, "INVALID_ARGUMENT", "orc"),
        ({"dataset": MISSING, "key": ["id"]}, "INVALID_ARGUMENT", "key"),
        ({"dataset": MISSING, "rows": -1}, "INVALID_ARGUMENT", "rows"),
        ({"dataset": MISSING, "columns": ["absent"]}, UNFIT, "absent"),
        ({"dataset": "a/b/c"}, "INVALID_ARGUMENT", "b/c"),
        ({"resultset": KEYED}, "INVALID_ARGUMENT", "mode"),
        ({"file": "log.arrow", "mode": "append"}, "INVALID_ARGUMENT", "append"),
        ({"dataset": MISSING, "mode": "append", "must_exist": True}, "NOT_FOUND", MISSING),
        ({"resultset": MISSING, "mode": "delete"}, "NOT_FOUND", MISSING),
        ({"dataset": DATASET}, "ALREADY_EXISTS", DATASET),
        ({"dataset": DATASET, "mode": "append", "format": "csv"}, "FAILED_PRECONDITION", "csv"),
        ({"resultset": KEYLESS, "mode": "upsert"}, "FAILED_PRECONDITION", "key"),
        ({"resultset": KEYED, "mode": "sync", "key": ["amount"]}, "FAILED_PRECONDITION", "amount"),
        ({"dataset": DATASET, "mode": "append", "if_version": 77}, "ABORTED", "77"),
        ({"dataset": "n" * 5000}, ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"), "1024"),
    ],
    ids=lambda value: str(value)[:70],
)
def test_a_bad_save(daemon, save, status, word):
    with refused(status, word):
        daemon.put(ROWS, **save)


@pytest.mark.parametrize(
    ("ticket", "status", "word"),
    [
        ({}, "INVALID_ARGUMENT", "table"),
        ({"table": KEYED, "limt": 1}, "INVALID_ARGUMENT", "limt"),
        ({"table": KEYED, "file": "a.arrow"}, "INVALID_ARGUMENT", "file"),
        ({"table": KEYED, "columns": ["absent"]}, (*UNFIT, "NOT_FOUND"), "absent"),
        ({"table": MISSING}, "NOT_FOUND", MISSING),
        ({"file": "absent.arrow"}, "NOT_FOUND", "absent.arrow"),
        ({"table": KEYED, "changes_since": 77}, "OUT_OF_RANGE", "77"),
    ],
    ids=str,
)
def test_a_bad_ticket(daemon, ticket, status, word):
    with refused(status, word):
        daemon.get(**ticket)


@pytest.mark.parametrize("text", [b"", b"{", b"[]", b"errors/plain", b'{"table": "\xff"}'])
def test_a_request_that_is_no_json_object(daemon, text):
    with refused("INVALID_ARGUMENT"):
        daemon.send(flight.FlightDescriptor.for_command(text), ROWS)
    with refused("INVALID_ARGUMENT"):
        daemon.flight.do_get(flight.Ticket(text), PATIENT).read_all()
    with refused("INVALID_ARGUMENT"):
        list(daemon.flight.do_action(("describe", text), PATIENT))


def test_an_unknown_action(daemon):
    with pytest.raises(pa.ArrowException, match="descirbe"):
        daemon.act("descirbe", table=DATASET)


@pytest.mark.parametrize("save", [{"dataset": DATASET}, {"resultset": KEYED}], ids=str)
def test_no_rows_do_not_empty_a_table_by_accident(daemon, save):
    with refused("FAILED_PRECONDITION", "allow_empty"):
        daemon.put(ROWS[:0], mode="replace", **save)


def test_a_bad_value_is_named_with_its_table_and_column(daemon):
    table = pa.table({"id": [3, 4], "amount": pa.chunked_array([["30"], ["forty"]])})
    with refused(UNFIT, KEYED, "amount", "forty", "row"):
        daemon.put(table, resultset=KEYED, mode="upsert")


def test_a_repeated_key_is_named(daemon):
    table = pa.table({"id": pa.chunked_array([[4711], [4711]]), "amount": [1, 2]})
    with refused("INVALID_ARGUMENT", "4711", "on_duplicate"):
        daemon.put(table, resultset=KEYED, mode="upsert")


def test_text_that_is_not_utf8_is_refused(daemon):
    with refused("INVALID_ARGUMENT"):
        daemon.put(pa.table({"text": pa.array([b"\xff"]).view(pa.string())}), dataset=MISSING)


def test_an_early_refusal_reaches_a_writer_that_is_still_sending(daemon):
    batch = pa.table({"id": pa.repeat(1, 500_000), "amount": pa.repeat(1, 500_000)})
    with refused("ALREADY_EXISTS", DATASET):
        daemon.put(pa.concat_tables([batch] * 4), dataset=DATASET)


# `refused` checks the 2 KiB bound. Other scripts take three times the room in a header.
@pytest.mark.parametrize("letter", ["x", "語", "%"])
def test_a_message_stays_short_whatever_it_quotes(daemon, letter):
    wide = pa.table({f"{letter * 40}{n}": [1] for n in range(500)})
    with refused("FAILED_PRECONDITION", DATASET, letter):
        daemon.put(wide, dataset=DATASET, mode="append")
    with refused(UNFIT, "amount", letter):
        daemon.put(pa.table({"id": [1], "amount": [letter * 50_000]}), resultset=KEYED, mode="sync")
    with refused("INVALID_ARGUMENT", letter):
        daemon.put(ROWS, dataset=MISSING, **{letter * 50_000: True})


def test_text_after_a_request_is_refused(daemon):
    command = f'{{"dataset": "{MISSING}", "rows": 2}}{{"dry_run": true}}'
    with refused("INVALID_ARGUMENT", "trailing"):
        daemon.send(flight.FlightDescriptor.for_command(command), ROWS)
