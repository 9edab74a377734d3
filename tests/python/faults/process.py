"""A daemon that may die at any moment, with its log kept and, if wanted, the shim in it."""

import os
import subprocess
from contextlib import nullcontext

import pyarrow as pa

from harness import PROGRAMS, Client, Daemon

# What pyarrow raises for a refusal or a lost connection.
FAILURE = (pa.ArrowException, OSError)


class NotStarted(OSError):
    pass


class Victim(Daemon):
    def __init__(self, data_dir, *flags, shim=None):
        self.shim, self.log = shim, data_dir.with_suffix(".log")
        self.log.write_text("")
        self.process = self.flight = None
        super().__init__(data_dir, *flags)

    def __exit__(self, *_):
        self.kill()
        log = self.log.read_text(errors="replace")
        assert "panicked" not in log, log[log.find("panicked") :][:2000]

    def start(self, flags):
        self.flags = flags
        place = ["--data-dir", self.data_dir, "--listen", "127.0.0.1:0"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [PROGRAMS / "tabledock-server", *place, *flags],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env={"TABLEDOCK_LOG": "warn", **os.environ}
                | (self.shim.environment if self.shim else {}),
            )
        line = self.process.stdout.readline()
        if not line.startswith("listening on grpc://"):
            self.kill()
            raise NotStarted(self.log.read_text()[-2000:])
        # Otherwise gRPC remembers that this port refused it, from when an earlier daemon had it.
        own_connection = [("grpc.use_local_subchannel_pool", 1)]
        Client.__init__(self, line.split()[-1], generic_options=own_connection)

    def kill(self):
        with self.shim.between_calls() if self.shim else nullcontext():
            self.process.kill()
            self.process.wait()
        self.process.stdout.close()
        if self.flight:
            self.flight.close()

    def stop(self):
        """SIGTERM, which brings the data files up to date."""
        self.flight.close()
        self.process.terminate()
        assert self.process.wait(timeout=180) == 0

    def is_running(self):
        return self.process.poll() is None
