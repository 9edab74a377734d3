"""Finding a table, and looking at it."""

import json
import subprocess
import sys
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
import pytest
from playwright.sync_api import expect
from pyarrow import parquet

from console.browsing import cell, expect_row, open_tab, press, request
from harness import PROGRAMS


def test_a_first_visit_opens_the_sample_and_a_later_one_lists_tables(page, service):
    page.goto("/")
    expect(page).to_have_url("/tables/samples/marketing")
    first = service.get(table="samples/marketing", limit=1).to_pylist()[0]
    expect(cell(page, 0, 1)).to_have_text(first["campaign"])
    expect(page.get_by_role("img", name="Histogram from 1 to 1000")).to_be_visible()

    page.goto("/")
    listed = page.get_by_role("row").filter(has_text="marketing")
    expect(listed).to_contain_text("datasetCSV1,000")


@pytest.mark.parametrize("odd", ["Köln & co+ 50%?#", ".."])
def test_search_finds_a_table_whose_address_survives_a_reload(page, service, odd):
    service.put(pa.table({"a": [odd]}), dataset=f"odd names/{odd}")
    page.goto("/tables")
    page.get_by_label("Find a table").fill(f"ODD {odd}")
    page.keyboard.press("Enter")
    expect_row(page, 0, [odd])
    page.reload()
    expect_row(page, 0, [odd])


def test_values_show_exactly_and_null_is_not_empty_text(page, service, name):
    money = Decimal("12345678901234567890.10")
    rows = {
        "big": pa.array([2**64 - 1, None], pa.uint64()),
        "money": pa.array([money, None], pa.decimal128(38, 2)),
        "text": ["", "NULL"],
    }
    service.put(pa.table(rows), dataset=name)
    page.goto(f"/tables/{name}")
    expect_row(page, 0, [str(2**64 - 1), str(money), ""])
    expect(cell(page, 0, 2).get_by_title("Empty text")).to_be_visible()
    expect(cell(page, 1, 0).locator(".null")).to_be_visible()
    expect(cell(page, 1, 2).locator(".null")).to_have_count(0)
    expect(page.get_by_role("columnheader").filter(has_text="money")).to_contain_text("50% NULL")


def test_the_keyboard_reaches_every_row_of_a_table_taller_than_any_element(page, service, name):
    service.put(pa.table({"n": range(2_000_000)}), dataset=name)
    page.goto(f"/tables/{name}")
    expect(page.get_by_role("columnheader").last).to_contain_text("≈ 0% NULL")
    cell(page, 0, 0).click()
    page.keyboard.press("Control+End")
    expect_row(page, 1_999_999, ["1999999"])
    page.get_by_label("Go to row").fill("1234568")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowUp")
    expect_row(page, 1_234_566, ["1234566"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").locator("pre")).to_have_text("1234566")


def test_a_wide_table_draws_only_the_columns_in_sight(page, service, name):
    service.put(pa.table({f"c{at}": [at] for at in range(200)}), dataset=name)
    page.goto(f"/tables/{name}")
    cell(page, 0, 0).click()
    page.keyboard.press("End")
    expect(cell(page, 0, 199)).to_have_text("199")
    assert page.get_by_role("gridcell").count() < 20


def test_a_long_value_opens_whole(page, service, name):
    value = "a" * 200_000 + "middle" + "z" * 200_000
    service.put(pa.table({"text": [value]}), dataset=name)
    page.goto(f"/tables/{name}")
    cell(page, 0, 0).dblclick()
    expect(page.get_by_role("dialog").locator("pre")).to_contain_text("amiddlez")


def test_profiles_count_values_of_every_shape(service, name):
    columns = {
        "few": [1, 1, 3, None],
        "extreme": [-1.7e308, float("nan"), float("inf"), 1.7e308],
        "same": [7, 7, 7, 7],
        "word": ["b", "a", "a", None],
        "nothing": pa.nulls(4),
    }
    service.put(pa.table(columns), dataset=name)
    _, text = request(service, "/api/profile", {"table": name})
    few, extreme, same, word, nothing = json.loads(text)
    assert (few["min"], few["max"], few["bins"], few["nulls"]) == ("1", "3", [2, 0, 1], 1)
    assert extreme["bins"] == [1, *[0] * 18, 1]
    assert same["common"] == [["7", 4]]
    assert (word["common"], word["distinct"]) == ([["a", 2], ["b", 1]], 2)
    assert (nothing["nulls"], nothing["common"]) == (4, [])


def test_a_sample_downloads_as_it_is_shown(page):
    page.goto("/tables/samples/marketing")
    open_tab(page, "Sample")
    page.get_by_label("Size").select_option("10")
    expect(page.locator(".framed footer")).to_have_text("10 rows")
    shown = page.locator("[data-column='0']").all_inner_texts()
    assert shown != [str(row) for row in range(1, 11)]

    page.get_by_role("button", name="Download").last.click()
    page.get_by_label("Parquet").check()
    with page.expect_download() as download:
        press(page.get_by_role("dialog"), "Download")
    assert download.value.suggested_filename == "marketing-sample.parquet"
    assert [str(row) for row in parquet.read_table(download.value.path())["id"]] == shown


def test_notes_are_saved(page, service, name):
    service.put(pa.table({"a": [1]}), dataset=name)
    page.goto(f"/tables/{name}")
    press(page, "Add notes")
    page.get_by_role("textbox", name="Notes").fill("From the nightly export")
    press(page, "Save notes")
    expect(page.locator(".notes p")).to_have_text("From the nightly export")
    assert service.describe(name)["notes"] == "From the nightly export"


def test_the_code_that_it_shows_writes_to_the_table(page, service, tmp_path):
    name, rows = """-it's "$(odd)"/`a\\b`""", pa.table({"a": [1]})
    service.put(rows, dataset=name)
    parquet.write_table(rows, tmp_path / "rows.parquet")
    (tmp_path / "rows.csv").write_text("a\n2\n")
    page.goto(f"/tables/{quote(name)}?tab=code")

    python, shell = (page.get_by_label(each).inner_text() for each in ["Python", "Command line"])
    subprocess.run([sys.executable, "-c", python], cwd=tmp_path, check=True)
    subprocess.run(["/bin/sh", "-c", shell], cwd=tmp_path, check=True, env={"PATH": str(PROGRAMS)})
    assert service.get(table=name)["a"].to_pylist() == [1, 1, 2]


def test_written_files_are_listed_and_open(page, service):
    service.put(pa.table({"a": ["kept"]}), file="runs/monday/out.arrow")
    page.goto("/files")
    page.get_by_role("link", name="runs/monday/out.arrow").click()
    expect_row(page, 0, ["kept"])
