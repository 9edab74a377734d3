"""Columns match by name, and a difference is either refused or absorbed without losing a value."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from checks import UNFIT, assert_missing, assert_same, refused
from harness import FORMATS

STORED = pa.table({"alpha": [1], "beta": ["x"]})


@pytest.fixture(params=FORMATS)
def append(request, daemon, name):
    def save(table, **extra):
        return daemon.put(table, dataset=name, mode="append", format=request.param, **extra)

    return save


@pytest.fixture
def upsert(daemon, name):
    def save(table, **extra):
        return daemon.put(table, resultset=name, mode="upsert", key=["id"], **extra)

    return save


def warns_of(receipt, column):
    return any(column in warning for warning in receipt["warnings"])


def test_order_case_and_nullability_do_not_matter(daemon, name, append):
    strict = pa.schema([field.with_nullable(False) for field in STORED.schema])
    append(STORED.cast(strict))
    assert append(pa.table({"BETA": ["y", None], "Alpha": [None, 3]}))["warnings"] == []
    expected = pa.table({"alpha": [1, None, 3], "beta": ["x", "y", None]})
    assert_same(daemon.get(table=name), expected)


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_refusal_lists_every_difference(daemon, name, append, mode):
    append(STORED)
    other = pa.table({"alpha": pa.array([2], pa.int32()), "gamma": [True]})
    with refused("FAILED_PRECONDITION", name, "alpha", "beta", "gamma", "enforce_schema"):
        daemon.put(other, dataset=name, mode=mode)
    assert_same(daemon.get(table=name), STORED)
    assert daemon.describe(name)["version"] == 1


def test_a_lenient_append_adds_and_fills_columns(daemon, name, append):
    append(STORED)
    receipt = append(pa.table({"gamma": [True], "alpha": [2]}), enforce_schema=False)
    assert warns_of(receipt, "beta") and warns_of(receipt, "gamma")
    expected = pa.table({"alpha": [1, 2], "beta": ["x", None], "gamma": [None, True]})
    assert_same(daemon.get(table=name), expected)
    assert_same(daemon.get(table=name, columns=["gamma"]), expected.select(["gamma"]))


def test_a_lenient_replace_takes_the_new_schema(daemon, name, append):
    append(STORED)
    other = pa.table({"gamma": [True], "alpha": ["one"]})
    receipt = daemon.put(other, dataset=name, mode="replace", enforce_schema=False)
    assert all(warns_of(receipt, column) for column in ("alpha", "beta", "gamma"))
    assert_same(daemon.get(table=name), other)


def stamps(unit, *ticks):
    return pa.array(ticks, pa.timestamp(unit))


def cents(*texts, precision=5, scale=2):
    return pa.array(map(Decimal, texts), pa.decimal128(precision, scale))


# The stored column, the incoming one, and the two together.
EXACT = {
    "whole float": ([1], [3.0, None], [1, 3, None]),
    "digits": ([1], ["42"], [1, 42]),
    "small integer": (pa.array([1], "int8"), [127], pa.array([1, 127], "int8")),
    "integer as float": ([0.5], [2**53], [0.5, 2.0**53]),
    "integer as text": (["a"], [7], ["a", "7"]),
    "whole seconds": (stamps("s", 1), stamps("ns", 2 * 10**9), stamps("s", 1, 2)),
    "trailing zeros": (cents("1.25"), cents("2.500", scale=3), cents("1.25", "2.50")),
}
WIDENED = {
    "larger integer": (pa.array([1], "int32"), [2**40], [1, 2**40]),
    "fraction": ([1], [1.5], [1.0, 1.5]),
    "finer float": (pa.array([0.5], "float32"), [0.1], [0.5, 0.1]),
    "leading zeros": ([1], ["007"], ["1", "007"]),
    "word": ([1], ["42", "many"], ["1", "42", "many"]),
    "nanoseconds": (stamps("us", 1), stamps("ns", 1001, 1002), stamps("ns", 1000, 1001, 1002)),
    "time of day": (
        [date(2026, 1, 1)],
        [datetime(2026, 1, 2, 3)],
        [datetime(2026, 1, 1), datetime(2026, 1, 2, 3)],
    ),
}
# Several types could hold both sides, so only the values are fixed.
NUMBERS = {
    "integer beyond a float": ([2**53 + 1], [0.5]),
    "float beside a large integer": ([0.5], [2**53 + 1]),
    "negative beside unsigned": ([-1], pa.array([2**64 - 1], "uint64")),
    "finer decimal": (cents("999.99"), cents("0.0001", scale=4)),
    "larger decimal": (cents("0.01"), cents("9" * 38, precision=38, scale=0)),
}


@pytest.mark.parametrize("label", EXACT | WIDENED)
def test_a_lenient_append_widens_only_when_it_must(daemon, name, append, label):
    stored, incoming, both = (pa.table({"amount": each}) for each in (EXACT | WIDENED)[label])
    append(stored)
    assert warns_of(append(incoming, enforce_schema=False), "amount")
    assert_same(daemon.get(table=name), both)


@pytest.mark.parametrize("label", NUMBERS)
def test_widening_loses_no_digit(daemon, name, append, label):
    def digits(table):
        return [Decimal(value) for value in table["amount"].to_pylist()]

    stored, incoming = (pa.table({"amount": each}) for each in NUMBERS[label])
    append(stored)
    append(incoming, enforce_schema=False)
    assert digits(daemon.get(table=name)) == digits(stored) + digits(incoming)


def test_a_late_batch_can_widen_the_column(daemon, name, append):
    append(pa.table({"amount": [1]}))
    append(pa.table({"amount": pa.chunked_array([[2.0], [3.0], [4.5]])}), enforce_schema=False)
    assert_same(daemon.get(table=name), pa.table({"amount": [1.0, 2.0, 3.0, 4.5]}))


@pytest.mark.parametrize("format", FORMATS)
def test_a_column_widened_twice_survives_a_restart(own_daemon, name, format):
    request = {"dataset": name, "mode": "append", "format": format, "enforce_schema": False}
    for values in (pa.array([1], "int8"), [2**40], ["many"]):
        own_daemon.put(pa.table({"amount": values}), **request)
    own_daemon.restart()
    assert_same(own_daemon.get(table=name), pa.table({"amount": ["1", str(2**40), "many"]}))


def test_null_columns_fit_and_take_the_first_real_type(daemon, name, append):
    for values in (pa.nulls(1), [7], pa.nulls(1)):
        append(pa.table({"amount": values}))
    assert_same(daemon.get(table=name), pa.table({"amount": [None, 7, None]}))


def test_null_columns_do_the_same_in_a_resultset(daemon, name, upsert):
    for key, values in enumerate((pa.nulls(1), [7], pa.nulls(1))):
        upsert(pa.table({"id": [key], "amount": values}))
    assert_same(daemon.get(table=name), pa.table({"id": [0, 1, 2], "amount": [None, 7, None]}))


@pytest.mark.parametrize("label", EXACT)
def test_a_resultset_converts_what_is_exact(daemon, name, upsert, label):
    stored, incoming, both = EXACT[label]
    upsert(pa.table({"id": [0], "amount": stored}))
    upsert(pa.table({"id": range(1, len(both)), "amount": incoming}))
    assert_same(daemon.get(table=name), pa.table({"id": range(len(both)), "amount": both}))


INEXACT = WIDENED | NUMBERS | {"float beyond 2^53": ([1], [2.0**60]), "NaN": ([1], [float("nan")])}


@pytest.mark.parametrize("label", INEXACT)
def test_a_resultset_refuses_what_is_not_exact(daemon, name, upsert, label):
    stored, incoming = (pa.table({"id": range(len(v)), "amount": v}) for v in INEXACT[label][:2])
    upsert(stored)
    with refused(UNFIT, "amount"):
        upsert(incoming, enforce_schema=False)
    assert_same(daemon.get(table=name), stored)


def test_a_resultset_gains_a_column_only_when_lenient(daemon, name, upsert):
    upsert(pa.table({"id": [1]}))
    wider = pa.table({"id": [2], "gamma": ["new"]})
    with refused("FAILED_PRECONDITION", "gamma"):
        upsert(wider)
    assert warns_of(upsert(wider, enforce_schema=False), "gamma")
    assert_same(daemon.get(table=name), pa.table({"id": [1, 2], "gamma": [None, "new"]}))


@pytest.mark.parametrize("twin", ["amount", "AMOUNT"])
def test_two_columns_of_one_name_are_refused(daemon, name, target, twin):
    with refused("INVALID_ARGUMENT", twin):
        daemon.put(pa.table([[1], [2]], names=["amount", twin]), **target.replace(name))
    assert_missing(daemon, **target.ticket(name))


@pytest.mark.parametrize(
    ("choice", "saved"),
    [({"columns": ["beta"]}, "beta"), ({"mapping": {"label": "beta"}}, "label")],
    ids=["columns", "mapping"],
)
def test_columns_that_are_left_out_may_have_any_type(daemon, name, target, choice, saved):
    table = STORED.append_column("odd", pa.array([{}], pa.struct([])))
    daemon.put(table, **target.replace(name), **choice)
    assert_same(daemon.get(**target.ticket(name)), pa.table({saved: ["x"]}))
