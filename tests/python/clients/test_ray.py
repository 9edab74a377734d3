"""Local Ray. Its workers can't import this file, so what they run is defined inside the tests."""

import os

import pandas as pd
import pyarrow as pa
import pytest
import ray
import tabledock
from tabledock.ray import TabledockDatasink, TabledockDatasource

from checks import assert_same
from engines import local_ray
from outcomes import events_since, ids, stored_ids


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with local_ray():
        yield


def test_32_tasks_replace_a_dataset_while_one_is_retried(dock, name, tmp_path):
    dock.save(ids(-1), dataset=name)
    before, lost = dock.read(name), tmp_path / "lost"

    class Flaky(TabledockDatasink):
        def write(self, blocks, ctx):
            staged = super().write(blocks, ctx)
            if ctx.task_idx == 3 and not lost.exists():
                lost.write_text(*staged.parts)
                os._exit(1)
            return staged

        def on_write_complete(self, write_result):
            assert len(write_result.write_returns) == 32
            super().on_write_complete(write_result)

    sink = Flaky(dock, dataset=name, mode="replace")
    ray.data.range(3200, override_num_blocks=32).write_datasink(sink)

    assert (sink.receipt.version, sink.receipt.received) == (2, 3200)
    assert sorted(stored_ids(dock, name)) == list(range(3200))
    assert events_since(dock, name, before) == [("dataset_saved", 2)]
    assert dock.abort([lost.read_text()]) == 1


def test_a_failed_job_leaves_the_old_rows(dock, name):
    dock.save(ids(-1), dataset=name)
    before = dock.read(name)
    rows = ray.data.range(40, override_num_blocks=4).map(lambda row: {"id": 1 // (39 - row["id"])})
    with pytest.raises(Exception, match="by zero"):
        rows.write_datasink(TabledockDatasink(dock, dataset=name, mode="replace"))
    assert stored_ids(dock, name) == [-1]
    assert events_since(dock, name, before) == []


def test_pandas_blocks_sync_a_resultset_over_tls(secure, name):
    dock = secure.dock()
    dock.save(pa.table({"id": [1, 9], "v": ["a", "z"]}), resultset=name, mode="sync", key=["id"])
    blocks = [pd.DataFrame({"id": [2], "v": ["b"]}), pd.DataFrame({"id": [1], "v": [None]})]
    ray.data.from_pandas(blocks).write_datasink(
        TabledockDatasink(dock, resultset=name, mode="sync")
    )
    rows = ray.data.read_datasource(TabledockDatasource(name, dock)).take_all()
    assert rows == [{"id": 1, "v": None}, {"id": 2, "v": "b"}]


def test_a_sink_may_be_used_again(dock, name):
    sink = TabledockDatasink(dock, dataset=name, mode="append")
    for rows in ids(), ids(1), ids(1):
        ray.data.from_arrow(rows).write_datasink(sink)
    assert_same(dock.read(name), ids(1, 1))
    assert sink.receipt.version == 3


def test_a_refused_commit_raises_the_packages_exception(dock, name):
    dock.save(ids(1), dataset=name)
    with pytest.raises(tabledock.Mismatch, match="allow_empty"):
        ray.data.from_arrow(ids()).write_datasink(
            TabledockDatasink(dock, dataset=name, mode="replace")
        )


def test_parallel_tasks_read_the_version_that_the_source_was_made_at(dock, name):
    dock.save(pa.table({"other": range(300_001), "id": range(300_001)}), dataset=name)
    source = TabledockDatasource(name, dock, columns=["id"])
    dock.save(pa.table({"id": [-1], "other": [-1]}), dataset=name, mode="replace")

    assert len(source.get_read_tasks(2)) > 1
    read = pa.concat_tables(ray.get(ray.data.read_datasource(source).to_arrow_refs()))
    assert_same(read.sort_by("id"), ids(*range(300_001)))


def test_an_empty_table_is_read_with_its_columns(dock, name):
    dock.save(ids(), dataset=name)
    read = ray.data.read_datasource(TabledockDatasource(name, dock))
    assert (read.columns(), read.count()) == (["id"], 0)
