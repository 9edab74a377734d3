"""Measures the time from opening a table's address to its first rows being on the page.

Run it in `tests/python`, against a release build: `python -m console.first_rows`.
"""

import statistics
import tempfile
from pathlib import Path

import pyarrow as pa
from playwright.sync_api import sync_playwright

from console.browsing import address, launch
from harness import TARGETS
from operations.service import Service

SMALL, LARGE = 1_000, 10_000_000
RUNS = 9
# Stops the page's own clock at the first frame that has a value.
STOPWATCH = """
window.firstRows = new Promise((resolve) => {
  const look = () => document.querySelector("[role=gridcell]:not(.pending)")
    ? resolve(performance.now()) : requestAnimationFrame(look);
  look();
});
"""


def milliseconds(browser, service: Service, name: str) -> float:
    with browser.new_context() as context:
        context.add_init_script(STOPWATCH)
        page = context.new_page()
        page.goto(address(service, f"/tables/{name}"))
        time = page.evaluate("window.firstRows")
        # The charts come after the rows, and must not slow the next run.
        page.locator(".distribution").first.wait_for(timeout=180_000)
        return time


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
        for target in (target for target in TARGETS if target.kind != "file"):
            key = {"key": ["id"]} if target.kind == "resultset" else {}
            times = {f"bench/{rows}": [] for rows in (SMALL, LARGE)}
            for name, rows in zip(times, (large.slice(0, SMALL), large), strict=True):
                service.put(rows, **target.replace(name), **key)
                service.describe(name)
            for _ in range(RUNS):
                for name, seen in times.items():
                    seen.append(milliseconds(browser, service, name))
            few, many = map(statistics.median, times.values())
            print(f"{target!s:10} {few:5.0f} ms {many:5.0f} ms {many / few:5.2f}x", flush=True)
            for name in times:
                service.act("drop", table=name)


if __name__ == "__main__":
    main()
