"""Sizes, rows and figures for the tests of bounds. TABLEDOCK_FULL=1 runs them at full size.

A row is a function of its id, so a table of any size is made and checked a batch at a time.
"""

import os
import time
from contextlib import contextmanager
from functools import cache

import numpy as np
import pyarrow as pa
from pyarrow import flight

from harness import encode, read_receipt

FULL = os.environ.get("TABLEDOCK_FULL") == "1"
BATCH_BYTES = 4_000_000
# Turns a hang into a failure, even at full size.
VERY_PATIENT = flight.FlightCallOptions(timeout=3600 if FULL else 180)


def size(*, small, full):
    return full if FULL else small


def report(what, **figures):
    """Prints figures, which `pytest -s` shows."""
    print(f"\n{what}:", ", ".join(f"{name} {value}" for name, value in figures.items()))


@contextmanager
def timed(figures, name):
    start = time.monotonic()
    yield
    figures[name] = f"{time.monotonic() - start:.2f} s"


@cache
def texts(width):
    """Random text, in too many values for a dictionary or a compressor to find the repeats."""
    count = 16_000_000 // width
    letters = np.random.default_rng(width).integers(48, 123, count * width, dtype=np.uint8)
    offsets = np.arange(count + 1, dtype=np.int32) * width
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(letters))


class Rows:
    """Rows that each take `width` bytes in Arrow."""

    schema = pa.schema({"id": pa.int64(), "edition": pa.int64(), "text": pa.string()})

    def __init__(self, width):
        self.width = width
        self.texts = texts(width - 20)

    def batch(self, ids, editions=0):
        """Rows of different editions differ in their text too."""
        ids = np.asarray(ids, dtype=np.int64)
        editions = np.zeros_like(ids) + editions
        text = self.texts.take((ids * 7919 + editions) % len(self.texts))
        return pa.record_batch([ids, editions, text], schema=self.schema)

    def table(self, ids, editions=0):
        return pa.table(self.batch(ids, editions))

    def save(self, client, ids, edition=0, **request):
        """Streams the rows as one commit, and returns its receipt."""
        writer, replies = client.open({"rows": len(ids), **request}, self.schema, VERY_PATIENT)
        with writer:
            self.write(writer, ids, edition)
            writer.done_writing()
            return read_receipt(replies)

    def write(self, writer, ids, edition=0):
        step = BATCH_BYTES // self.width
        for start in range(0, len(ids), step):
            part = ids[start : start + step]
            part = np.arange(part.start, part.stop) if isinstance(part, range) else part
            writer.write_batch(self.batch(part, edition))

    def check(self, reader, count, edition_of=lambda ids: 0):
        """The reader gives exactly the ids below `count`, in order, each with its own values."""
        seen = 0
        for chunk in reader:
            ids = np.arange(seen, seen + chunk.data.num_rows)
            assert chunk.data.equals(self.batch(ids, edition_of(ids))), f"from row {seen}"
            seen += len(ids)
        assert seen == count


def shuffled(count):
    return np.random.default_rng(count).permutation(count)


def long_read(client, **ticket):
    return client.flight.do_get(flight.Ticket(encode(ticket)), VERY_PATIENT)
