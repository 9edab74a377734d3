"""Other programs' ways of opening the files that `describe` lists."""

import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb


def query(description, sql, by_name=False):
    """Runs `sql`, in which `{}` is the table: with sqlite3 if it is SQLite, or else with DuckDB."""
    files = description["files"]
    if description["format"] == "sqlite":
        (file,) = files
        quoted = description["table"].split("/")[1].replace('"', '""')
        with closing(sqlite3.connect(f"{Path(file).as_uri()}?mode=ro", uri=True)) as database:
            assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            return database.execute(sql.format(f'"{quoted}"')).fetchall()
    source = {
        "parquet": "read_parquet($files, union_by_name = $by_name)",
        "csv": "read_csv($files, union_by_name = $by_name, allow_quoted_nulls = false)",
    }[description["format"]]
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        values = {"files": files, "by_name": by_name}
        return database.execute(sql.format(source), values).fetchall()
