"""Times a read of 100,000 one-row appends beside one of the same rows saved at once."""

from __future__ import annotations

import json
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pyarrow import flight

import data
from peers.tabledock import Tabledock

APPENDS = 100_000


def main() -> None:
    rows = data.base(APPENDS)
    with TemporaryDirectory(prefix="bench-") as root, closing(Tabledock(Path(root))) as dock:
        dock.save(rows, dataset="whole")
        request = flight.FlightDescriptor.for_command('{"dataset": "crumbs", "mode": "append"}')
        writer, receipts = dock.client.do_put(request, rows.schema)
        with writer:
            for row in rows.to_batches(1):
                writer.write_with_metadata(row, b'{"commit": true}')
                receipts.read()
        for name in ["whole", "crumbs"]:
            files, seconds = dock.act("describe", table=name)[0]["files"], []
            for _ in range(9):
                start = time.perf_counter()
                found = dock.client.do_get(flight.Ticket(json.dumps({"table": name}))).read_all()
                seconds.append(time.perf_counter() - start)
                assert found.equals(rows)
            print(f"{name}: {len(files)} files, read in {median(seconds):.4f} s")


if __name__ == "__main__":
    main()
