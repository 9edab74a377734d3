"""Times each feature on one table, through stock pyarrow: `python features.py ROWS`."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from pyarrow import flight

import data
from measure import timed
from peers.tabledock import Tabledock


def steps(dock: Tabledock, rows: pa.Table) -> dict[str, Callable[[], Any]]:
    """In order: later steps use the tables that earlier ones made."""

    def save(rows: pa.Table, **request: Any) -> Callable[[], Any]:
        return lambda: dock.save(rows, **request)

    def act(name: str, **body: Any) -> Callable[[], Any]:
        return lambda: dock.act(name, **body)

    def read(**ticket: Any) -> Callable[[], int]:
        encoded = flight.Ticket(json.dumps(ticket))
        return lambda: sum(chunk.data.num_rows for chunk in dock.client.do_get(encoded))

    def command(*words: str) -> Callable[[], Any]:
        return lambda: subprocess.check_output(["tabledock", "--server", dock.uri, *words])

    def staged() -> None:
        step = len(rows) // 4
        pieces = (rows[start : start + step] for start in range(0, len(rows), step))
        parts = [dock.save(piece, dataset="parts", stage=True)["part"] for piece in pieces]
        dock.act("commit", dataset="parts", parts=parts)

    local = str(dock.root / "local.arrow")
    random = {"method": "random"}
    statuses = pa.table({"status": data.STATUSES, "rank": range(len(data.STATUSES))})
    delete = [{"sql": "DELETE FROM keyed WHERE id = 9"}]
    return {
        "file: write": save(rows, file="a.arrow"),
        "file: read": read(file="a.arrow"),
        "Parquet: write": save(rows, dataset="orders"),
        "Parquet: read": read(table="orders"),
        "Parquet: top 100": read(table="orders", sample={}),
        "Parquet: random 100": read(table="orders", sample=random),
        "Parquet: first content length": save(
            rows[:10], dataset="orders", mode="append", content_length=True
        ),
        "Parquet: append 1,000 rows": save(rows[:1_000], dataset="orders", mode="append"),
        "Parquet: stage 4 parts, and commit": staged,
        "command line: get into an Arrow file": command("get", "parts", "--output", local),
        "command line: put it": command("put", local, "--dataset", "again"),
        "CSV: write": save(rows, dataset="text", format="csv"),
        "CSV: read": read(table="text"),
        "CSV: random 100": read(table="text", sample=random),
        "CSV: append 1,000 rows": save(rows[:1_000], dataset="text", mode="append"),
        "SQLite dataset: write": save(rows, dataset="lite", format="sqlite"),
        "SQLite dataset: write its file": act("describe", table="lite"),
        "SQLite dataset: read": read(table="lite"),
        "SQLite dataset: append 1,000 rows": save(rows[:1_000], dataset="lite", mode="append"),
        "resultset: replace": save(rows, resultset="keyed", mode="replace", key=["id"]),
        "resultset: write its SQLite file": act("describe", table="keyed"),
        "resultset: read": read(table="keyed"),
        "resultset: random 100": read(table="keyed", sample=random),
        "notes": act("set_notes", table="keyed", notes="Orders by id"),
        "SQL: look-up by key": read(sql="SELECT * FROM keyed WHERE id = 77"),
        "SQL: filter on a timestamp": read(sql="SELECT id FROM orders WHERE ts < '2024-01-03'"),
        "SQL: group": read(sql="SELECT status, sum(amount) FROM orders GROUP BY 1"),
        "CSV: write 5 rows": save(statuses, dataset="statuses", format="csv"),
        "SQL: join with them": read(
            sql="SELECT sum(rank) FROM orders JOIN statuses USING (status)"
        ),
        "SQL: update by key": act("execute", sql="UPDATE keyed SET qty = 1 WHERE id = 5"),
        "SQL: delete 1%": act("execute", sql="DELETE FROM keyed WHERE qty = 7"),
        "upsert 100 rows with a pre-action": save(
            rows[:100], resultset="keyed", mode="upsert", pre_actions=delete
        ),
        "those changes, by changes_since": read(table="keyed", changes_since=1),
        "alter: add a column": act(
            "alter_resultset", resultset="keyed", add=[{"name": "z", "type": "int64"}]
        ),
    }


def main(count: int) -> None:
    rows = data.base(count)
    with TemporaryDirectory(prefix="bench-") as root, closing(Tabledock(Path(root))) as dock:
        for name, step in steps(dock, rows).items():
            print(f"| {name} | {timed(step)[0]:.3f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
