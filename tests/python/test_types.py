"""Every value comes back exactly as it went in, or the save is refused with the column's name."""

import random

import pyarrow as pa
import pytest

import columns
from checks import UNFIT, assert_missing, assert_refusal, assert_same, refused
from harness import TARGETS

KEPT = [(target, label) for target in TARGETS for label in columns.kept_by(target)]
NOT_KEPT = [(t, label) for t in TARGETS for label in columns.ALL if label not in columns.kept_by(t)]


def numbered(specimen):
    return pa.table({"id": range(len(specimen)), "specimen": specimen})


def side_by_side(arrays):
    """One table of all `arrays`, the shorter ones repeated."""
    rows = max(map(len, arrays.values()))
    repeated = {label: pa.concat_arrays([array] * rows)[:rows] for label, array in arrays.items()}
    return pa.table({"id": range(rows), **repeated})


def shuffled(table):
    return table.take(random.Random(1).sample(range(table.num_rows), table.num_rows))


@pytest.mark.parametrize(("target", "label"), KEPT, ids=str)
def test_values_come_back_exactly(daemon, name, target, label):
    table = numbered(columns.ALL[label])
    daemon.put(table, **target.replace(name))
    assert_same(daemon.get(**target.ticket(name)), table)


@pytest.mark.parametrize(("target", "label"), NOT_KEPT, ids=str)
def test_what_a_format_cannot_hold_is_refused(daemon, name, target, label):
    with refused(UNFIT, "specimen"):
        daemon.put(numbered(columns.ALL[label]), **target.replace(name))
    assert_missing(daemon, **target.ticket(name))


@pytest.mark.parametrize("label", columns.RARE)
def test_rare_values_are_never_altered(daemon, name, target, label):
    table = numbered(columns.RARE[label])
    try:
        daemon.put(table, **target.replace(name))
    except pa.ArrowException as error:
        assert_refusal(error, UNFIT, "specimen")
        assert_missing(daemon, **target.ticket(name))
    else:
        assert_same(daemon.get(**target.ticket(name)), table)


def test_all_types_survive_a_restart(own_daemon, name, target):
    table = side_by_side(columns.kept_by(target))
    own_daemon.put(table, **target.replace(name))
    own_daemon.restart()
    assert_same(own_daemon.get(**target.ticket(name)), table)
    own_daemon.restart("--memory", "1KiB")
    assert_same(own_daemon.get(**target.ticket(name)), table)


def test_a_schema_without_rows_keeps_its_types(daemon, name, target):
    table = side_by_side(columns.kept_by(target))
    empty = pa.Table.from_batches([], table.schema)
    assert daemon.put(empty, **target.replace(name))["total_rows"] == 0
    assert_same(daemon.get(**target.ticket(name)), empty)


def test_one_column_keeps_null_apart_from_empty_text(daemon, name, target):
    table = pa.table({"only": [None, "", None, "a", None, None]})
    daemon.put(table, **target.replace(name))
    assert_same(daemon.get(**target.ticket(name)), table)


def test_awkward_column_names_come_back(daemon, name, target):
    names = ["\ufeffmark", "a,b", 'say "hi"', "a.b", "select", "rowid", "true", "oid", "名", "1"]
    table = pa.table({each: [9 - index, 0, 5] for index, each in enumerate(names)})
    daemon.put(table, **target.replace(name))
    assert_same(daemon.get(**target.ticket(name)), table)


def test_saving_the_same_values_again_changes_nothing(own_daemon, name):
    table = side_by_side(columns.FLAT)
    request = {"resultset": name, "mode": "upsert", "key": ["id"]}
    own_daemon.put(table, **request)
    from_memory = own_daemon.put(table, **request)
    own_daemon.describe(name)
    own_daemon.restart("--memory", "1KiB")
    from_disk = own_daemon.put(table, **request)
    for receipt in (from_memory, from_disk):
        assert (receipt["changed"], receipt["unchanged"]) == (False, table.num_rows)
    assert_same(own_daemon.get(table=name), table)


def test_the_sign_of_zero_is_a_change(daemon, name):
    request = {"resultset": name, "mode": "sync", "key": ["id"]}
    daemon.put(numbered([0.0]), **request)
    assert daemon.put(numbered([-0.0]), **request)["changed"]
    assert_same(daemon.get(table=name), numbered([-0.0]))


@pytest.mark.parametrize("label", columns.KEYS)
def test_keys_are_exact_and_in_order(own_daemon, name, label):
    keys = columns.KEYS[label]
    table = pa.table({"specimen": keys, "rank": range(len(keys))})
    request = {"resultset": name, "mode": "upsert", "key": ["specimen"]}
    half = len(keys) // 2
    for part in (shuffled(table)[:half], shuffled(table)[half:]):
        assert own_daemon.put(part, **request)["inserted"] == part.num_rows
    assert_same(own_daemon.get(table=name), table)

    # `describe` brings the SQLite file up to date, and then SQLite does the ordering and finding.
    own_daemon.describe(name)
    own_daemon.restart("--memory", "1KiB")
    assert_same(own_daemon.get(table=name), table)
    assert own_daemon.put(shuffled(table), **request)["unchanged"] == len(keys)
    assert own_daemon.put(table[-1:], resultset=name, mode="delete")["deleted"] == 1
    own_daemon.describe(name)
    assert_same(own_daemon.get(table=name), table[:-1])


def test_a_composite_key_orders_by_each_column_in_turn(own_daemon, name):
    pairs = [(text, n) for text in ("", "a", "a\0", "ab") for n in (0, 9, 10, 2**63, 2**64 - 1)]
    texts, numbers = zip(*pairs, strict=True)
    table = pa.table({"second": pa.array(numbers, pa.uint64()), "first": pa.array(texts)})
    own_daemon.put(shuffled(table), resultset=name, mode="insert", key=["first", "second"])
    assert_same(own_daemon.get(table=name), table)
    own_daemon.describe(name)
    own_daemon.restart("--memory", "1KiB")
    assert_same(own_daemon.get(table=name), table)


@pytest.mark.parametrize("label", columns.FLOATS)
def test_a_float_is_no_key(daemon, name, label):
    table = numbered(pa.array([1.0, 2.0]).cast(columns.FLOATS[label].type))
    with refused(UNFIT, "specimen"):
        daemon.put(table, resultset=name, mode="upsert", key=["specimen"])
    assert_missing(daemon, table=name)


def test_nested_nulls_take_the_type_that_they_meet(daemon, name):
    for values in [[[]], [[1]], [[]], [[None]]]:
        receipt = daemon.put(pa.table({"n": values}), dataset=name, mode="append")
        assert receipt["warnings"] == []
    assert_same(daemon.get(table=name), pa.table({"n": [[], [1], [], [None]]}))
