"""Times `tabledock put` of a 1 GB CSV into Parquet, beside DuckDB's COPY of it."""

from __future__ import annotations

import os
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import data
from measure import timed
from peers.base import fsync
from peers.tabledock import Tabledock

ROWS = 8_400_000
OPTIONS = {
    "snappy": "FORMAT parquet",
    "zstd": "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1",
}


def main() -> None:
    with TemporaryDirectory(prefix="bench-") as root, closing(Tabledock(Path(root))) as dock:
        source, copy = Path(root, "orders.csv"), Path(root, "orders.parquet")
        duckdb.execute("SET enable_progress_bar = false")
        duckdb.from_arrow(data.base(ROWS)).write_csv(str(source))
        print(f"{source.stat().st_size / 1e9:.2f} GB")

        def duck(options: str) -> None:
            duckdb.execute(f"COPY (FROM '{source}') TO '{copy}' ({options})")
            fsync(copy)

        for _ in range(3):
            command = ["tabledock", "--server", dock.uri, "put", str(source), "--mode", "replace"]
            seconds, _ = timed(partial(subprocess.check_output, command))
            assert dock.act("describe", table="orders")[0]["total_rows"] == ROWS
            print(f"tabledock put: {seconds:.2f} s")
            for codec, options in OPTIONS.items():
                print(f"DuckDB, {codec}: {timed(partial(duck, options))[0]:.2f} s")
                os.remove(copy)


if __name__ == "__main__":
    main()
