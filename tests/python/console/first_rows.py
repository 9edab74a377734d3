"""Measures the time from opening a table's address to its first rows being on the page.

Run it in `tests/python`, against a release build: `python -m console.first_rows`.
Name some of parquet, csv, sqlite and resultset to measure only those.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from playwright.sync_api import sync_playwright

from console.browsing import address, launch
from harness import TARGETS
from operations.service import Service

SMALL, LARGE = 1_000, 10_000_000
TABLES = {str(target): target for target in TARGETS if target.kind != "file"}
RUNS = 7
# Stops the page's own clock at the first frame that has a value.
STOPWATCH = """
window.firstRows = new Promise((resolve) => {
  const look = () => document.querySelector("[role=gridcell]:not(.pending)")
    ? resolve(performance.now()) : requestAnimationFrame(look);
  look();
});
"""


def milliseconds(browser, service: Service, name: str) -> tuple[float, float]:
    """For the whole page, and for its request for rows alone."""
    with browser.new_context() as context:
        context.add_init_script(STOPWATCH)
        page = context.new_page()
        # The charts are asked for after the rows are drawn, and would only slow the next run.
        network = context.new_cdp_session(page)
        network.send("Network.enable")
        network.send("Network.setBlockedURLs", {"urls": ["*/api/profile"]})
        page.goto(address(service, f"/tables/{name}"))
        whole = page.evaluate("window.firstRows")
        request = "(url) => performance.getEntriesByName(url)[0].duration"
        return whole, page.evaluate(request, address(service, "/api/rows"))


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder, "data")) as service,
        sync_playwright() as playwright,
    ):
        browser = launch(playwright)
        sample = service.get(table="samples/marketing")
        block = pa.concat_tables([sample] * 100).combine_chunks()
        large = pa.concat_tables([block] * (LARGE // len(block)))
        large = large.set_column(0, "id", pa.arange(1, LARGE + 1))
        for target in (TABLES[word] for word in sys.argv[1:] or TABLES):
            key = {"key": ["id"]} if target.kind == "resultset" else {}
            times = {f"bench/{rows}": [] for rows in (SMALL, LARGE)}
            for name, rows in zip(times, (large.slice(0, SMALL), large), strict=True):
                service.put(rows, **target.replace(name), **key)
                service.describe(name)
            for _ in range(RUNS):
                for name, seen in times.items():
                    seen.append(milliseconds(browser, service, name))
            for at, what in enumerate(["page", "request"]):
                few, many = (statistics.median(run[at] for run in seen) for seen in times.values())
                print(f"{target!s:10}{what:8}{few:6.0f} ms{many:6.0f} ms{many / few:6.2f}x")
            for name in times:
                service.act("drop", table=name)


if __name__ == "__main__":
    main()
