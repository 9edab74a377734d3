"""Spark and Ray on this machine alone: on loopback, with no dashboard and nothing sent out."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


@contextmanager
def local_spark():
    from pyspark.sql import SparkSession
    from tabledock.spark import TabledockDataSource

    variables = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, variables):
        settings = {
            "spark.master": "local[2,2]",  # Two tasks at a time, and two attempts at each.
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.sql.shuffle.partitions": 2,
            "spark.sql.session.timeZone": "Asia/Tokyo",
            "spark.sql.warehouse.dir": folder,
        }
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            session.dataSource.register(TabledockDataSource)
            yield session


@contextmanager
def local_ray():
    # Ray's socket paths must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the clouds' metadata addresses where it runs, even when usage
        # reporting is off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback.
        }
        with mock.patch.dict(os.environ, variables):
            import ray
            from ray._private import ray_constants

            # Ray read the variable already if a test module imported it.
            ray_constants.ENABLE_RAY_CLUSTER = False
            with ray.init(
                address="local",
                num_cpus=2,
                num_gpus=0,
                resources={"TPU": 0},  # Ray would ask a metadata address about any that it finds.
                include_dashboard=False,
                object_store_memory=1 << 30,
                log_to_driver=False,
                _temp_dir=home,
            ):
                ray.data.DataContext.get_current().enable_progress_bars = False
                yield
