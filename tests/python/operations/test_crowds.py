"""Many tables, and many clients at once."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import grpc.aio
import pyarrow as pa

from harness import commit
from operations.protobuf import FLIGHT, action, fields
from operations.scale import VERY_PATIENT, report, size, timed

KINDS = [
    {"resultset": None, "mode": "upsert", "key": ["id"]},
    *({"dataset": None, "mode": "append", "format": each} for each in ("parquet", "csv", "sqlite")),
]


def save_to(number):
    """The request that adds rows to the table of this number. Tables take the kinds in turn."""
    kind = KINDS[number % len(KINDS)]
    return {key: value or f"many/t{number}" for key, value in kind.items()}


def test_far_more_tables_than_file_descriptors(start):
    count, descriptors = size(small=(400, 320), full=(10_000, 1024))
    daemon, figures = start(descriptors=descriptors), {}

    def add(row):
        def save(number):
            return daemon.put(pa.table({"id": [row], "table": [number]}), **save_to(number))

        with ThreadPoolExecutor(8) as workers:
            assert {each["version"] for each in workers.map(save, range(count))} == {row}

    with timed(figures, "making them"):
        add(1)
    with timed(figures, "SIGTERM"):
        assert daemon.stop() == 0
    assert "ERROR" not in daemon.log()
    with timed(figures, "start"):
        daemon.start(descriptors=descriptors)
    with timed(figures, "a save to each"):
        add(2)
    assert "ERROR" not in daemon.log()
    daemon.kill()
    with timed(figures, "start after kill -9"):
        daemon.start(descriptors=descriptors)
    with timed(figures, "first listing"):
        assert [info.total_records for info in daemon.flight.list_flights(b"many")] == [2] * count
    with timed(figures, "a read of each"):
        for number in range(count):
            rows = daemon.get(table=f"many/t{number}").to_pydict()
            assert rows == {"id": [1, 2], "table": [number] * 2}
    assert "ERROR" not in daemon.log()

    figures |= {"open files": len(daemon.open_files()), "peak": f"{daemon.peak_megabytes()} MB"}
    report(f"{count:,} tables under {descriptors:,} descriptors", **figures)
    assert daemon.peak_megabytes() < size(small=200, full=512)
    daemon.kill()
    shutil.rmtree(daemon.data_dir)


def test_many_writers_and_subscribers_at_once(start):
    """Each client has a connection of its own. Four writers share each table."""
    writers, subscribers, commits = size(small=(20, 100, 5), full=(200, 1000, 50))
    daemon, tables, figures = start(), writers // 4, {}
    versions, all_open = list(range(1, 4 * commits + 1)), Barrier(writers, timeout=180)

    def write(number):
        client, schema = daemon.client(), pa.schema({"id": pa.int64()})
        writer, replies = client.open(save_to(number % tables), schema, VERY_PATIENT)
        with writer:
            all_open.wait()
            for row in range(number * commits, (number + 1) * commits):
                writer.write_table(pa.table({"id": [row]}))
                assert commit(writer, replies)["inserted"] == 1

    async def follow(number, live):
        """One in fifty watches every table, and the others one each."""
        watched = range(tables) if number % 50 == 0 else [number % tables]
        seen = {f"many/t{table}": [] for table in watched}
        request = action("subscribe", tables=list(seen), types=["resultset_saved", "dataset_saved"])
        async with daemon.channel(grpc.aio) as channel:
            call = channel.unary_stream(FLIGHT + "DoAction")
            replies, left = call(request, timeout=900), len(seen) * len(versions)
            await replies.read()
            await live.wait()
            while left:
                event = json.loads(fields(await replies.read())[1])
                if event["type"] != "heartbeat":
                    seen[event["table"]].append(event["version"])
                    left -= 1
        assert all(each == versions for each in seen.values())
        return len(seen) * len(versions)

    async def everyone():
        live, loop = asyncio.Barrier(subscribers + 1), asyncio.get_running_loop()
        with ThreadPoolExecutor(writers) as threads:
            async with asyncio.TaskGroup() as tasks:
                following = [tasks.create_task(follow(n, live)) for n in range(subscribers)]
                await live.wait()
                with timed(figures, f"{writers * commits:,} commits"):
                    writing = (loop.run_in_executor(threads, write, n) for n in range(writers))
                    await asyncio.gather(*writing)
        return sum(task.result() for task in following)

    with timed(figures, "in all"):
        figures["events received"] = asyncio.run(everyone())
    stored = pa.concat_tables(daemon.get(table=f"many/t{table}") for table in range(tables))
    assert sorted(stored["id"].to_pylist()) == list(range(writers * commits))
    figures["peak"] = f"{daemon.peak_megabytes()} MB"
    report(f"{writers} writers and {subscribers:,} subscribers", **figures)
    assert daemon.peak_megabytes() < size(small=200, full=1024)
