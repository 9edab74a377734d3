"""An open page follows saves that come over Flight."""

import pyarrow as pa
from playwright.sync_api import expect

from console.browsing import address, expect_row, open_tab, press
from operations.service import Service


def people(*rows):
    return pa.table(dict(zip(["id", "name"], zip(*rows, strict=True), strict=True)))


def test_rows_history_and_changes_follow_saves(page, service, name):
    def sync(*rows):
        service.put(people(*rows), resultset=name, mode="sync", key=["id"], origin="crm-sync")

    page.goto(f"/tables/{name}")
    expect(page.get_by_text("No such table")).to_be_visible()
    sync((1, "Ada"), (2, "Bo"))
    expect_row(page, 1, ["2", "Bo"])
    sync((1, "Ada"), (2, "Bob"))
    expect_row(page, 1, ["2", "Bob"])

    open_tab(page, "History")
    expect(page.locator("tbody tr")).to_have_count(2)
    sync((2, "Bob"), (3, "Cy"), (4, "Di"))
    newest = page.locator("tbody tr").first.locator("td:nth-child(n+3):nth-child(-n+7)")
    expect(newest).to_have_text(["sync", "crm-sync", "2", "0", "1"])
    expect(page.locator(".legend")).to_have_text(["4 inserted", "1 updated", "1 deleted"])

    page.get_by_role("link", name="Changes since").nth(1).click()
    expect_row(page, 0, ["delete", "1", "NULL"])
    sync((2, "Rob"), (3, "Cy"), (4, "Di"))
    expect_row(page, 1, ["update", "2", "Rob"])

    service.act("drop", table=name)
    expect(page.get_by_text("No such table")).to_be_visible()


def test_a_new_column_appears_and_its_warning_is_in_the_history(page, service, name):
    service.put(pa.table({"a": [1]}), dataset=name)
    page.goto(f"/tables/{name}")
    expect_row(page, 0, ["1"])
    wider = pa.table({"a": [2], "b": ["new"]})
    (warning,) = service.put(wider, dataset=name, mode="append", enforce_schema=False)["warnings"]
    expect_row(page, 1, ["2", "new"])
    open_tab(page, "History")
    expect(page.get_by_text(warning)).to_be_visible()


def test_a_long_history_is_paged(page, service, name):
    for number in range(201):
        service.put(pa.table({"a": [number]}), dataset=name, mode="append")
    page.goto(f"/tables/{name}?tab=history")
    versions = page.locator("tbody td:first-child")
    expect(versions).to_have_text([str(version) for version in range(201, 1, -1)])
    press(page, "Older commits")
    expect(versions).to_have_text(["1"])
    expect(page.get_by_role("button", name="Older commits")).to_be_hidden()


def test_it_resumes_after_a_restart(page, tmp_path):
    with Service(tmp_path / "data") as own:
        own.put(people((1, "Ada")), dataset="crm/people")
        page.goto(address(own, "/tables/crm/people"))
        expect_row(page, 0, ["1", "Ada"])
        expect(page.locator(".live")).to_have_text("Live")

        own.kill()
        expect(page.locator(".live")).to_have_text("Reconnecting")
        expect_row(page, 0, ["1", "Ada"])
        # On another port, so that the page can't hear of this save.
        with Service(own.data_dir) as elsewhere:
            elsewhere.put(people((2, "Bo")), dataset="crm/people", mode="append")

        own.start(listen=f"127.0.0.1:{own.port}")
        expect_row(page, 1, ["2", "Bo"])
        own.put(people((3, "Cy")), dataset="crm/people", mode="append")
        expect_row(page, 2, ["3", "Cy"])
