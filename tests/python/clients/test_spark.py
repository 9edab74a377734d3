"""Local Spark. Its workers can't import this file, so what they run is defined inside the tests."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from checks import assert_same
from engines import local_spark
from outcomes import events_since, ids, stored_ids


@pytest.fixture(scope="module")
def spark():
    with local_spark() as session:
        yield session


@pytest.fixture
def write(daemon):
    return lambda frame: frame.write.format("tabledock").option("server", daemon.url)


def register_flaky_source(spark, marker):
    """The format `flaky`, whose task 3 fails once, after its upload. It notes its lost part."""
    from pyspark import TaskContext
    from tabledock.spark import TabledockDataSource

    class Flaky(TabledockDataSource):
        @classmethod
        def name(cls):
            return "flaky"

        def writer(self, schema, overwrite):
            writer = super().writer(schema, overwrite)
            upload = type(writer)(writer.job, writer.schema).write

            def upload_and_fail(batches):
                staged, task = upload(batches), TaskContext.get()
                if (task.partitionId(), task.attemptNumber()) == (3, 0):
                    marker.write_text(*staged.parts)
                    raise OSError("the worker went away")
                return staged

            writer.write = upload_and_fail
            return writer

    spark.dataSource.register(Flaky)


def test_32_tasks_replace_a_dataset_while_one_is_retried(spark, daemon, dock, name, tmp_path):
    dock.save(ids(-1), dataset=name)
    before = dock.read(name)
    register_flaky_source(spark, tmp_path / "lost")

    frame = spark.range(3200, numPartitions=32)
    frame.write.format("flaky").option("server", daemon.url).mode("overwrite").save(name)

    assert stored_ids(dock, name) == list(range(3200))
    assert events_since(dock, name, before) == [("dataset_saved", 2)]
    assert dock.abort([(tmp_path / "lost").read_text()]) == 1


def test_a_failed_job_leaves_the_old_rows(spark, write, dock, name):
    dock.save(ids(-1), dataset=name)
    before = dock.read(name)
    frame = spark.range(40, numPartitions=4).selectExpr("if(id < 39, id, raise_error('bad')) id")
    with pytest.raises(Exception, match="USER_RAISED_EXCEPTION"):
        write(frame).mode("overwrite").save(name)
    assert stored_ids(dock, name) == [-1]
    assert events_since(dock, name, before) == []


def test_options_are_the_keys_of_a_save(spark, write, dock, name):
    dock.save(ids(1, 9), resultset=name, mode="upsert", key=["id"])
    options = {"resultset": name, "mode": "sync", "key": "id", "mapping": '{"id": "n"}'}
    frame = spark.range(3, numPartitions=2).toDF("n")
    write(frame).options(**options, if_version=1, only_changed=True).mode("append").save()
    assert stored_ids(dock, name) == [0, 1, 2]

    with pytest.raises(Exception, match="only_chnaged"):
        write(frame).options(**options, only_chnaged=True).mode("append").save()


def test_a_frame_without_rows_makes_a_table_but_empties_none(spark, write, dock, name):
    empty = write(spark.range(0)).mode("overwrite")
    empty.save(name)
    assert_same(dock.read(name), ids())
    dock.save(ids(1), dataset=name, mode="append")
    with pytest.raises(Exception, match="allow_empty"):
        empty.save(name)


def test_types_go_through_spark_and_back_over_tls(spark, secure, name):
    rows = pa.table(
        {
            "text": ["a", None],
            "price": pa.array([Decimal("1.10"), None], pa.decimal128(10, 2)),
            "day": [date(2026, 1, 2), None],
            "moment": pa.array([datetime(2026, 1, 2, tzinfo=UTC), None], pa.timestamp("us", "UTC")),
            "wall": [datetime(2026, 1, 2, 3), None],
            "tags": [["x"], []],
            "place": [{"city": "Oslo"}, None],
            "large": pa.array([2**64 - 1, 0], pa.uint64()),
        }
    )
    dock = secure.dock()
    dock.save(rows, dataset=name)
    frame = spark.read.format("tabledock").options(**secure.settings).load(name)
    frame.write.format("tabledock").options(**secure.settings).mode("append").save(f"{name} copy")
    copy = dock.read(f"{name} copy")
    assert copy.to_pylist() == rows.to_pylist()
    assert copy["moment"].type == rows["moment"].type


def test_a_large_table_is_read_in_parallel(spark, daemon, dock, name):
    dock.save(pa.table({"other": range(300_000), "id": range(300_000)}), dataset=name)
    frame = spark.read.format("tabledock").options(server=daemon.url, columns="id").load(name)
    assert frame.columns == ["id"]
    summary = "count(distinct id)", "count(*)", "count(distinct task)"
    counts = frame.selectExpr("id", "spark_partition_id() task").selectExpr(*summary).first()
    assert tuple(counts) == (300_000, 300_000, len(dock.split(name).pieces))

    dock.save(pa.table({"other": [1], "id": [1]}), dataset=name, mode="replace")
    assert frame.count() == 300_000


def test_a_value_that_spark_would_round_is_refused(spark, daemon, dock, name):
    dock.save(pa.table({"moment": pa.array([1], pa.timestamp("ns"))}), dataset=name)
    with pytest.raises(Exception, match="can't hold 'moment'"):
        spark.read.format("tabledock").option("server", daemon.url).load(name).collect()


def test_a_repeated_epoch_adds_nothing(spark, daemon, dock, name, tmp_path):
    incoming = tmp_path / "incoming"
    incoming.mkdir()

    def run(checkpoint):
        stream = spark.readStream.schema("id long").csv(str(incoming)).writeStream
        stream = stream.format("tabledock").option("server", daemon.url).queryName("feed")
        stream = stream.option("checkpointLocation", str(tmp_path / checkpoint))
        query = stream.trigger(availableNow=True).start(name)
        assert query.awaitTermination(120)
        return [(each.batchId, each.numInputRows) for each in query.recentProgress]

    (incoming / "a.csv").write_text("1\n2\n")
    assert run("first") == [(0, 2)]
    before = dock.read(name)

    # As if Spark had died between the daemon's commit and its own record of it.
    for record in (tmp_path / "first/commits").iterdir():
        record.unlink()
    (incoming / "b.csv").write_text("3\n")
    repeated = run("first")
    assert repeated[0] == (0, 2)
    if len(repeated) == 1:
        run("first")
    assert stored_ids(dock, name) == [1, 2, 3]
    assert events_since(dock, name, before) == [("dataset_saved", 2)]

    # Another checkpoint is another query, whose epoch 0 is no repeat.
    run("second")
    assert sorted(stored_ids(dock, name)) == [1, 1, 2, 2, 3, 3]


def test_a_complete_stream_replaces(spark, daemon, dock, name, tmp_path):
    dock.save(ids(-1), dataset=name)
    (tmp_path / "a.csv").write_text("1\n1\n")
    totals = spark.readStream.schema("n long").csv(f"{tmp_path}/*.csv").selectExpr("sum(n) id")
    stream = totals.writeStream.format("tabledock").outputMode("complete")
    stream = stream.options(server=daemon.url, checkpointLocation=str(tmp_path / "checkpoint"))
    assert stream.trigger(availableNow=True).start(name).awaitTermination(120)
    assert stored_ids(dock, name) == [2]
