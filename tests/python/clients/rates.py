"""Measures the package and ADBC beside raw Flight, and Spark and Ray beside their own writers.

From tests/python: TABLEDOCK_BIN=../../target/release python -m clients.rates package spark ray
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tabledock
from adbc_driver_flightsql import dbapi

from harness import Daemon

from .engines import local_ray, local_spark

ROWS = 1_000_000
TASKS = 4


def table() -> pa.Table:
    ids, noise = pa.array(range(ROWS)), pc.random(ROWS, initializer=1)
    numbers = pc.floor(pc.multiply(noise, 1e9)).cast(pa.int64())
    return pa.table(
        {
            "id": ids,
            "amount": noise,
            "code": numbers.cast(pa.string()),
            "group": pc.bit_wise_and(numbers, 31).cast(pa.string()),
            "moment": numbers.cast(pa.timestamp("us", "UTC")),
        }
    )


def compare(title: str, rounds: int, ways: dict[str, Callable[[], object]]) -> None:
    """Takes turns, so that all ways meet the same noise. The first round only warms up."""
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    for _ in range(rounds + 1):
        for way, call in ways.items():
            start = time.perf_counter()
            call()
            seconds[way].append(time.perf_counter() - start)
    for way, times in seconds.items():
        median = statistics.median(times[1:])
        spread = f"{min(times[1:]):.3f} to {max(times[1:]):.3f}"
        print(f"{title}, {way}: {median:.3f} s ({spread}), {ROWS / median:,.0f} rows/s", flush=True)


def package(daemon: Daemon, _: Iterator[str]) -> None:
    rows, dock = table(), tabledock.Client(daemon.url)
    chunked = pa.Table.from_batches(rows.to_batches(65_536))
    cursor = dbapi.connect(daemon.url, autocommit=True).cursor()
    saves = {
        "raw Flight, one message": lambda: daemon.put(rows, dataset="t", mode="replace"),
        "raw Flight, batches": lambda: daemon.put(chunked, dataset="t", mode="replace"),
        "package": lambda: dock.save(rows, dataset="t", mode="replace"),
        "ADBC": lambda: cursor.adbc_ingest("t", chunked, mode="replace"),
    }
    compare("save", 15, saves)
    reads = {"raw Flight": lambda: daemon.get(table="t"), "package": lambda: dock.read("t")}
    reads["ADBC"] = lambda: cursor.execute("SELECT * FROM t").fetch_arrow_table()
    compare("read", 15, reads)
    cursor.close()
    cursor.connection.close()


def spark(daemon: Daemon, paths: Iterator[str]) -> None:
    pq.write_table(table(), source := next(paths))
    with local_spark() as session:
        frame = session.read.parquet(source).repartition(TASKS).cache()
        ours = frame.write.format("tabledock").option("server", daemon.url).mode("overwrite")
        ways = {
            "own Parquet": lambda: frame.write.parquet(next(paths), compression="zstd"),
            "Tabledock": lambda: ours.save("t"),
        }
        compare("Spark", 3, ways)


def ray(daemon: Daemon, paths: Iterator[str]) -> None:
    with local_ray():
        from ray.data import from_arrow
        from tabledock.ray import TabledockDatasink

        rows = from_arrow(table()).repartition(TASKS).materialize()
        sink = TabledockDatasink(tabledock.Client(daemon.url), dataset="t", mode="replace")
        ways = {
            "own Parquet": lambda: rows.write_parquet(next(paths), compression="zstd"),
            "Tabledock": lambda: rows.write_datasink(sink),
        }
        compare("Ray", 3, ways)


def main() -> None:
    clients = {"package": package, "spark": spark, "ray": ray}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="+", choices=clients)
    for client in parser.parse_args().clients:
        with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder, "data")) as daemon:
            clients[client](daemon, (f"{folder}/{n}.parquet" for n in itertools.count()))


if __name__ == "__main__":
    main()
