"""The test's end of `shim.c`: arming a fault, filling the disk, and reading the log of calls."""

import ctypes
import fcntl
import mmap
import os
import subprocess
import time
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path, PurePath
from typing import NamedTuple

PLENTY = 1 << 50


class Fault(IntEnum):
    NONE = 0
    CRASH = 1
    ERROR = 2
    EVERY_SYNC = 3


class Control(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int64)
        for name in ["calls", "fault", "fault_at", "fired", "free_bytes", "seconds_ahead"]
    ]


class Call(NamedTuple):
    name: str
    failed: bool
    path: PurePath  # Within the data folder.
    offset: int
    data: bytes

    def __repr__(self):
        return f"{'failed ' * self.failed}{self.name} {self.path}"


def compile_shim(folder):
    library = folder / "shim.so"
    source = Path(__file__).with_name("shim.c")
    flags = ["-shared", "-fPIC", "-O1", "-pthread", "-U_FORTIFY_SOURCE", "-Wall"]
    subprocess.run(["cc", *flags, "-o", library, source], check=True)
    return library


class Shim:
    """Watches one data folder, through any number of starts of the daemon."""

    def __init__(self, library, data_dir):
        page, log = data_dir.with_suffix(".control"), data_dir.with_suffix(".calls")
        page.write_bytes(Control(free_bytes=PLENTY))
        log.write_bytes(b"")
        with page.open("r+b") as file:
            self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))
        self.log, self.logged, self.read_to = log, [], 0
        self.environment = {
            "LD_PRELOAD": os.fspath(library),
            "FAULTS_ROOT": os.fspath(data_dir.resolve()),
            "FAULTS_CONTROL": os.fspath(page),
            "FAULTS_LOG": os.fspath(log),
        }

    @contextmanager
    def between_calls(self):
        """Holds the daemon's calls back. Yields the log, which then matches the disk."""
        with self.log.open("rb") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            yield log

    def arm(self, fault, at=0):
        """Makes call number `at` fail, counting from 1 and from now."""
        with self.between_calls():
            self.control.calls, self.control.fired = 0, 0
            self.control.fault, self.control.fault_at = fault, at

    def disarm(self):
        """Says whether the fault struck."""
        with self.between_calls():
            self.control.fault = Fault.NONE
            return bool(self.control.fired)

    def leave_free(self, size):
        with self.between_calls():
            self.control.free_bytes = size

    def wait_for_quiet(self):
        """Gives the deletes that follow a reply a moment to happen."""
        seen = None
        while seen != self.control.calls:
            seen = self.control.calls
            time.sleep(0.01)

    def calls(self):
        """All so far, in the order in which they took effect."""
        with self.between_calls() as log:
            log.seek(self.read_to)
            while head := log.readline():
                name, error, offset, length, path = head.decode().rstrip("\n").split(" ", 4)
                data = log.read(int(length))
                self.logged.append(Call(name, error != "0", PurePath(path), int(offset), data))
            self.read_to = log.tell()
        return list(self.logged)
