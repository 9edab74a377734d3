"""From a file in the browser to rows in a table, or else to nothing at all."""

import io
import json

import pyarrow as pa
import pytest
from playwright.sync_api import expect
from pyarrow import parquet

from checks import eventually
from console.browsing import choose_file, connect, expect_counts, expect_row, press, request


@pytest.fixture
def stored(service, name):
    rows = pa.table({"id": [1, 2, 3], "full_name": ["Ada", "Bo", "Cy"]})
    service.put(rows, resultset=name, mode="upsert", key=["id"])
    return name


def spooled(service):
    return list((service.data_dir / "tmp").glob(".tmp*"))


def test_an_upload_with_corrections_reaches_its_rows(page, service):
    page.goto("/upload")
    choose_file(page, "shops.csv", b"id;zip;price;junk\n1;12345;9,50;x\n2;54321;12,25;y\n")
    expect(page.get_by_label("Type of zip")).to_have_attribute("placeholder", "int64")
    page.get_by_label("Kind").select_option("resultset")
    page.get_by_label("id is in the key").check()
    page.get_by_label("Type of zip").fill("string")
    page.get_by_label("Type of price").fill("decimal(6,2)")
    page.get_by_label("Save zip as").fill("postcode")
    page.get_by_label("Save junk", exact=True).uncheck()

    press(page, "Check with a dry run")
    expect_counts(page, inserted=2, deleted=0)
    with pytest.raises(pa.ArrowKeyError):
        service.describe("shops")

    press(page, "Save to default/shops")
    page.get_by_role("link", name="Open the table").click()
    expect_row(page, 1, ["2", "54321", "12.25"])
    assert service.describe("shops")["columns"] == [
        {"name": "id", "type": "int64", "role": "key"},
        {"name": "postcode", "type": "string", "role": None},
        {"name": "price", "type": "decimal(6,2)", "role": None},
    ]


def test_it_asks_before_deleting_rows(page, service, stored):
    page.goto(f"/upload?table={stored}")
    choose_file(page, "people.csv", b"ID,Full Name\n1,007\n")
    expect(page.get_by_text("exists: 3 rows")).to_be_visible()
    page.get_by_label("Mode").select_option("sync")
    press(page, "Check with a dry run")
    expect_counts(page, updated=1, deleted=2)

    press(page, "Save to")
    press(page.get_by_role("dialog", name="Delete 2 rows?"), "Cancel")
    assert service.describe(stored)["version"] == 1
    press(page, "Save to")
    press(page, "Delete and save")
    expect(page.get_by_text("as version 2")).to_be_visible()
    assert service.get(table=stored).to_pylist() == [{"id": 1, "full_name": "007"}]


def test_rows_that_came_after_the_dry_run_are_not_deleted_unasked(page, service, stored):
    page.goto(f"/upload?table={stored}")
    choose_file(page, "people.csv", b"id,full_name\n1,Ada\n2,Bo\n3,Cy\n")
    expect(page.get_by_text("exists: 3 rows")).to_be_visible()
    page.get_by_label("Mode").select_option("sync")
    press(page, "Check with a dry run")
    expect_counts(page, deleted=0)
    service.put(pa.table({"id": [4]}), resultset=stored, mode="insert")
    press(page, "Save to")
    expect(page.get_by_role("alert")).to_contain_text("has changed since the dry run")
    assert service.describe(stored)["total_rows"] == 4


def test_a_changed_choice_needs_a_new_dry_run(page):
    page.goto("/upload")
    choose_file(page, "twice.csv", b"a\n1\n")
    press(page, "Check with a dry run")
    expect_counts(page, inserted=1)
    page.get_by_label("Table", exact=True).fill("elsewhere")
    expect(page.get_by_role("button", name="Save to")).to_have_count(0)


def test_content_outranks_a_wrong_extension(page):
    file = io.BytesIO()
    parquet.write_table(pa.table({"a": [1]}), file)
    page.goto("/upload")
    choose_file(page, "misnamed.csv", file.getvalue())
    expect(page.get_by_text("Read as Parquet")).to_be_visible()


def save(service, text, **save_request):
    """Skips the dry run, and returns the last line of the reply."""
    upload = json.loads(request(service, "/api/uploads", text.encode())[1])["id"]
    order = {"options": {}, "request": save_request}
    _, lines = request(service, f"/api/uploads/{upload}/save", order)
    with connect(service) as connection:
        connection.request("DELETE", f"/api/uploads/{upload}")
        assert connection.getresponse().status == 200
    return json.loads(lines.splitlines()[-1])


LATE_WORD = "id,full_name\n" + "".join(f"{n},{'x' * 100}\n" for n in range(100_000)) + "oops,x\n"


def test_a_bad_last_row_stores_nothing(service, stored):
    assert "oops" in save(service, LATE_WORD, resultset=stored, mode="upsert")["error"]
    assert service.describe(stored)["version"] == 1


def test_a_late_row_widens_a_guessed_type(service, name):
    assert save(service, LATE_WORD, dataset=name)["receipt"]["inserted"] == 100_001
    assert service.describe(name)["columns"][0]["type"] == "string"


def test_leaving_the_page_discards_the_file(page, service):
    before = set(spooled(service))
    page.goto("/upload")
    choose_file(page, "abandoned.csv", b"a\n1\n")
    (file,) = set(spooled(service)) - before
    page.goto("about:blank")
    assert eventually(lambda: not file.exists())


def test_a_broken_upload_leaves_no_file(service):
    before = set(spooled(service))
    with connect(service) as connection:
        connection.request("POST", "/api/uploads", b"a\n1\n", {"content-length": "1000"})
        assert eventually(lambda: set(spooled(service)) - before)
    assert eventually(lambda: not set(spooled(service)) - before)
