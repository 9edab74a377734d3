"""Designing a resultset, running SQL, and dropping a table."""

import pyarrow as pa
from playwright.sync_api import expect

from console.browsing import expect_counts, expect_row, press


def test_a_resultset_is_designed_and_then_altered(page, service):
    page.goto("/design")
    page.get_by_label("Name", exact=True).fill("people")
    press(page, "Add a column")
    page.keyboard.type("score")
    page.get_by_label("Column 5 type").fill("floaty")
    press(page, "Create the resultset")
    expect(page.get_by_role("alert")).to_contain_text('"floaty" is not a type')
    page.get_by_label("Column 5 type").fill("int32")
    press(page, "Create the resultset")
    expect(page.get_by_text("No rows yet")).to_be_visible()
    made = service.describe("people")
    assert (made["key"], made["created"], made["updated"]) == (["id"], "created_at", "updated_at")

    page.get_by_role("link", name="Design", exact=True).click()
    page.get_by_label("Column 1 name").fill("person")
    page.get_by_label("Column 5 type").fill("float64")
    press(page, "Remove column 3")
    press(page, "Apply the changes")
    press(page.get_by_role("dialog", name="Drop 1 column?"), "Drop and apply")
    expect(page.get_by_text("version 2")).to_be_visible()
    assert [tuple(column.values()) for column in service.describe("people")["columns"]] == [
        ("person", "int64", "key"),
        ("name", "string", None),
        ("updated_at", "timestamp[us, UTC]", "updated"),
        ("score", "float64", None),
    ]


def test_a_query_shows_its_rows_or_its_error(page):
    page.goto("/sql?collection=samples")
    editor = page.get_by_role("textbox", name="SQL")
    editor.fill("SELECT count(*), max(id) FROM marketing")
    editor.press("Control+Enter")
    expect_row(page, 0, ["1000", "1000"])
    editor.fill("SELECT nonsense FROM marketing")
    press(page, "Run query")
    expect(page.get_by_role("alert")).to_contain_text("nonsense")


def test_a_write_shows_its_counts_and_asks_first(page, service):
    service.put(pa.table({"id": [1, 2, 3]}), resultset="shop/stock", mode="upsert", key=["id"])
    page.goto("/sql?collection=shop&sql=DELETE FROM stock WHERE id > 1")
    press(page, "Run query")
    expect(page.get_by_role("alert")).to_be_visible()
    press(page, "Run as a write")
    expect_counts(page.get_by_role("dialog"), deleted=2)
    assert service.describe("shop/stock")["total_rows"] == 3
    press(page, "Commit")
    expect(page.get_by_text("is now at version 2")).to_be_visible()
    assert service.describe("shop/stock")["total_rows"] == 1


def test_a_drop_asks_first(page, service):
    service.put(pa.table({"id": [1, 2]}), dataset="shop/doomed")
    page.goto("/tables/shop/doomed")
    press(page, "Drop the table")
    expect(page.get_by_role("dialog")).to_contain_text("its 2 rows")
    assert service.describe("shop/doomed")["total_rows"] == 2
    press(page.get_by_role("dialog"), "Drop the table")
    expect(page).to_have_url("/tables")
    expect(page.get_by_role("link", name="doomed")).to_have_count(0)
