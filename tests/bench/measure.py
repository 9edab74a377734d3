"""What every trial needs: a clock, a gauge of memory, and a check of the result."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import data
from peers.base import Peer

Metrics = dict[str, float]
Trial = Callable[[Peer], Metrics]


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    os.sync()  # so that nobody pays for the set-up's dirty pages
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def reset_peak(peer: Peer) -> None:
    for process in peer.processes():
        with suppress(FileNotFoundError, ProcessLookupError):
            Path(f"/proc/{process}/clear_refs").write_text("5")


def peak(peer: Peer) -> Metrics:
    """The resident size of a served peer's largest process, at its highest since reset_peak."""
    sizes = []
    for process in peer.processes():
        with suppress(FileNotFoundError, ProcessLookupError):
            sizes += re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return {"peak MB": max(map(int, sizes)) * 1024 / 1e6} if sizes else {}


def measured(peer: Peer, action: Callable[[], Any]) -> tuple[Metrics, Any]:
    """Times `action`, and then the background work that it leaves."""
    reset_peak(peer)
    seconds, result = timed(action)
    start = time.perf_counter()
    peer.settle()
    settled = seconds + time.perf_counter() - start
    return {"s": seconds, "settled s": settled, **peak(peer)}, result


def percentiles(seconds: Sequence[float]) -> Metrics:
    return {f"p{p} ms": float(np.percentile(seconds, p)) * 1e3 for p in (50, 99)}


def verify(rows: pa.Table, schema: pa.Schema, expected: tuple[int, int]) -> None:
    found = data.checksum(rows.select(schema.names).cast(schema))
    if found != expected:
        raise AssertionError(f"wrong (rows, checksum): found {found}, expected {expected}")
