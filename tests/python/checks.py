"""Assertions that are stricter than pyarrow's own: on values, and on gRPC statuses."""

import re
import time
from contextlib import contextmanager

import pyarrow as pa
import pytest

# pyarrow folds several statuses into one exception class, and tells them apart only in words.
STATUSES = {
    "invalid argument": "INVALID_ARGUMENT",
    "not found": "NOT_FOUND",
    "already exists": "ALREADY_EXISTS",
    "precondition failed": "FAILED_PRECONDITION",
    "aborted": "ABORTED",
    "out-of-range": "OUT_OF_RANGE",
    "resource exhausted": "RESOURCE_EXHAUSTED",
}
ERROR = re.compile(r"returned ([a-z -]+) error, with message: (.*?)(?:\. gRPC client|\Z)", re.S)

# For values that a table can't hold, which are both bad rows and a bad fit.
UNFIT = ("INVALID_ARGUMENT", "FAILED_PRECONDITION")


def assert_refusal(error, status, *words):
    """`error` has the status (or one in a tuple), and a short message that holds all `words`."""
    found = ERROR.search(str(error))
    assert found, f"not a refusal: {error}"
    wording, message = found.groups()
    allowed = (status,) if isinstance(status, str) else status
    assert STATUSES.get(wording, wording) in allowed, message
    assert 0 < len(message.encode()) < 2048
    for word in words:
        assert word in message


@contextmanager
def refused(status, *words):
    with pytest.raises(pa.ArrowException) as caught:
        yield
    assert_refusal(caught.value, status, *words)


def assert_missing(client, **ticket):
    with refused("NOT_FOUND"):
        client.get(**ticket)


def assert_same(actual, expected):
    """The same columns, types and values. NaN equals NaN, and -0.0 differs from 0.0."""
    actual.validate(full=True)
    assert actual.column_names == expected.column_names
    assert actual.num_rows == expected.num_rows
    for name, got, wanted in zip(
        actual.column_names, actual.columns, expected.columns, strict=True
    ):
        assert got.type == wanted.type, name
        if re.search("float|double", str(wanted.type)):
            assert repr(got.to_pylist()) == repr(wanted.to_pylist()), name
        else:
            assert got.equals(wanted), name


def eventually(condition):
    """Waits for something that the daemon does in the background."""
    give_up = time.monotonic() + 20
    while not condition() and time.monotonic() < give_up:
        time.sleep(0.02)
    return condition()
