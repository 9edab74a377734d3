"""Trials of small commits and their events."""

from __future__ import annotations

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv

import data
from measure import Metrics, Trial, peak, percentiles, reset_peak, timed, verify
from peers.base import Commit, Peer

COMMITS = 1_000
CAP_SECONDS = 10  # no small commit starts after this long


def commits(n: int, size: int, count: int = COMMITS) -> list[pa.Table]:
    """Small tables. No two share a key, so their order does not change the result."""
    count = min(count, 2 * n // size)
    new = data.changes(n, count * size).combine_chunks()
    return [new.take(np.arange(i * size, (i + 1) * size)) for i in range(count)]


def drive(
    writers: Sequence[Commit],
    work: Sequence[pa.Table],
    cap: float = CAP_SECONDS,
    is_over: Callable[[], bool] = lambda: False,
) -> tuple[Metrics, list[pa.Table]]:
    """Share `work` among one thread for each writer. Also returns what was acknowledged."""
    queue = deque(work)
    done: list[tuple[float, pa.Table]] = []
    failures: list[Exception] = []

    def loop(commit: Commit, deadline: float) -> None:
        while (start := time.perf_counter()) < deadline and not is_over():
            try:
                rows = queue.popleft()
            except IndexError:
                return
            try:
                commit(rows)
                done.append((time.perf_counter() - start, rows))
            except Exception as error:  # counted, and not retried beyond what the library does
                failures.append(error)

    def run() -> None:
        with ThreadPoolExecutor(len(writers)) as pool:
            list(pool.map(partial(loop, deadline=time.perf_counter() + cap), writers))

    seconds, _ = timed(run)
    if not done:
        raise failures[0]
    if failures:
        print(f"  first failure: {failures[0]!r:.200}", file=sys.stderr)
    latency = percentiles([took for took, _ in done])
    metrics = {
        "commits/s": len(done) / seconds,
        **latency,
        "worst ms": max(took for took, _ in done) * 1e3,
        "failed": len(failures),
    }
    return metrics, [rows for _, rows in done]


def verify_commits(peer: Peer, before: pa.Table, done: Sequence[pa.Table]) -> None:
    peer.settle()
    after = data.upserted(before, pa.concat_tables(done).combine_chunks())
    verify(peer.read(), before.schema, data.checksum(after))


def upserts(n: int, threads: int, count: int = COMMITS, cap: float = CAP_SECONDS) -> Trial:
    rows, work = data.base(n), commits(n, 10, count)

    def trial(peer: Peer) -> Metrics:
        peer.prepare(rows)
        reset_peak(peer)
        with ExitStack() as stack:
            writers = [stack.enter_context(peer.writer()) for _ in range(threads)]
            metrics, done = drive(writers, work, cap)
            metrics |= peak(peer)
        verify_commits(peer, rows, done)
        return metrics

    return trial


def beside_load(n: int) -> Trial:
    """One writer, while another table of 2n rows is replaced three times."""
    rows, other, work = data.base(n), data.base(2 * n), commits(n, 10, 30 * COMMITS)

    def trial(peer: Peer) -> Metrics:
        peer.prepare(rows)
        os.sync()
        with peer.writer() as commit, ThreadPoolExecutor(1) as pool:
            loads = pool.submit(lambda: [peer.load_another(other) for _ in range(3)])
            metrics, done = drive([commit], work, 60, loads.done)
            loads.result()
        verify_commits(peer, rows, done)
        peer.load_another(other[:1])  # leaves no background work for the next peer's turn
        return metrics

    return trial


def notify(n: int, subscribers: int = 1) -> Trial:
    """From the start of a one-row commit until the last subscriber has its event."""
    rows, work = data.base(n), commits(n, 1, max(200, COMMITS // subscribers))

    def trial(peer: Peer) -> Metrics:
        peer.prepare(rows)
        os.sync()
        delays = []
        with ExitStack() as stack:
            waits = [stack.enter_context(peer.subscriber()) for _ in range(subscribers)]
            commit, pool = stack.enter_context(peer.writer()), ThreadPoolExecutor(1)
            stack.enter_context(pool)

            def arrival() -> float:
                for wait in waits:
                    wait()
                return time.perf_counter()

            for row in work:
                arrived = pool.submit(arrival)
                time.sleep(0.001)  # lets the subscriber start waiting
                start = time.perf_counter()
                commit(row)
                delays.append(arrived.result() - start)
        verify_commits(peer, rows, work)
        return percentiles(delays)

    return trial
