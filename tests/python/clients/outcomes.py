"""What a table's readers and subscribers saw."""

import itertools
import time
import uuid

import pyarrow as pa
import tabledock


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


def stored_ids(dock, name):
    return dock.read(name)["id"].to_pylist()


def take(events, count):
    """The next events of a subscription with heartbeats, which turn a hang into a failure."""
    give_up = time.monotonic() + 30
    in_time = itertools.takewhile(lambda _: time.monotonic() < give_up, events)
    return list(itertools.islice((each for each in in_time if each.type != "heartbeat"), count))


def events_since(dock, name, read):
    """All of a table's events after a read. A later commit to another table marks their end."""
    marker = f"markers/{uuid.uuid4().hex}"
    found = []
    with dock.events(name, marker, cursor=tabledock.cursor_of(read), heartbeats=True) as events:
        dock.save(ids(0), dataset=marker)
        while (event := take(events, 1)[0]).table != marker:
            found.append((event.type, event.version))
    return found
