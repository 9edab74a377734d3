"""The daemon as a process, and the few lines of pyarrow that a user would write to reach it."""

import json
import os
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyarrow import flight

PROGRAMS = Path(os.environ.get("TABLEDOCK_BIN") or Path(__file__).parents[2] / "target/debug")
# Turns a hang into a failure.
PATIENT = flight.FlightCallOptions(timeout=180)


@dataclass(frozen=True)
class Target:
    """A place for rows: a dataset in one format, a resultset without a key, or a file."""

    kind: str
    format: str | None = None

    def __str__(self):
        return self.format or self.kind

    def replace(self, name):
        """The request that makes or overwrites it."""
        request = {self.kind: name, "mode": "replace"}
        return request | {"format": self.format} if self.format else request

    def ticket(self, name):
        return {"file" if self.kind == "file" else "table": name}


FORMATS = ["parquet", "csv", "sqlite"]
TARGETS = [*(Target("dataset", each) for each in FORMATS), Target("resultset"), Target("file")]


def encode(value):
    return json.dumps(value).encode()


def read_receipt(replies):
    reply = replies.read()
    return None if reply is None else json.loads(reply.to_pybytes())


def commit(writer, replies, **extra):
    """Sends a commit message that holds no batch, and returns its receipt."""
    writer.write_metadata(encode({"commit": True, **extra}))
    return read_receipt(replies)


class Client:
    def __init__(self, url, **options):
        self.url = url
        self.flight = flight.connect(url, **options)

    def open(self, request, schema, options=PATIENT):
        """Starts a save from a JSON request or a descriptor. Returns its writer and replies."""
        if isinstance(request, dict):
            request = flight.FlightDescriptor.for_command(encode(request))
        return self.flight.do_put(request, schema, options)

    def send(self, request, table, options=PATIENT):
        """Streams a table with the request as it stands, and returns the receipt."""
        writer, replies = self.open(request, table.schema, options)
        # A refusal may only show when the writer closes.
        with writer:
            writer.write_table(table)
            writer.done_writing()
            return read_receipt(replies)

    def put(self, table, **request):
        """Saves a table, vouching for it with `rows`."""
        return self.send({"rows": table.num_rows, **request}, table)

    def read(self, **ticket):
        return self.flight.do_get(flight.Ticket(encode(ticket)), PATIENT)

    def get(self, **ticket):
        return self.read(**ticket).read_all()

    def act(self, action, **body):
        (reply,) = self.flight.do_action((action, encode(body)), PATIENT)
        return json.loads(reply.body.to_pybytes())

    def describe(self, name):
        return self.act("describe", table=name)

    @contextmanager
    def subscribe(self, **request):
        """Yields the events, without heartbeats, once the subscription is live."""
        with closing(self.flight.do_action(("subscribe", encode(request)), PATIENT)) as replies:
            events = (json.loads(reply.body.to_pybytes()) for reply in replies)
            assert next(events)["type"] == "heartbeat"
            yield (event for event in events if event["type"] != "heartbeat")


class Daemon(Client):
    """`tabledock-server` on a free port, and a client of it."""

    def __init__(self, data_dir, *flags):
        self.data_dir = data_dir
        self.start(flags)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, flags):
        self.flags = flags
        place = ["--data-dir", self.data_dir, "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(
            [PROGRAMS / "tabledock-server", *place, *flags],
            stdout=subprocess.PIPE,
            text=True,
            env={"TABLEDOCK_LOG": "warn", **os.environ},
        )
        line = self.process.stdout.readline()
        assert line.startswith("listening on grpc://"), "the daemon didn't start"
        super().__init__(line.split()[-1])

    def kill(self):
        self.process.kill()
        self.process.communicate()
        self.flight.close()

    def restart(self, *flags):
        """`kill -9`, then a start on the same folder, with these flags or else the same ones."""
        self.kill()
        self.start(flags or self.flags)

    def files_on_disk(self):
        """All but SQLite's side files, which come and go with its connections."""
        return {
            Path(folder, file)
            for folder, _, files in os.walk(self.data_dir)
            for file in files
            if not file.endswith(("-wal", "-shm"))
        }
