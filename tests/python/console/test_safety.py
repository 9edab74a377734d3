"""Text stays text, other sites stay out, and tokens count."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import quote

import pyarrow as pa
import pytest
from playwright.sync_api import Error, expect

from console.browsing import address, cell, expect_row, open_tab, press, request, sign_in
from operations.service import Service

MARKUP = "<img id=made src=x onerror=alert(1)>"
SAMPLE = {"table": "samples/marketing"}


def test_markup_shows_as_text_everywhere(page, service):
    name = f"{MARKUP}/{MARKUP}"
    service.put(pa.table({MARKUP: [MARKUP]}), dataset=name, origin=MARKUP)
    service.act("set_notes", table=name, notes=MARKUP)
    page.goto(f"/tables/{quote(name)}")

    def expect_text(place):
        expect(place).to_contain_text(MARKUP)
        expect(page.locator("#made")).to_have_count(0)

    for selector in ["[role=gridcell]", ".head .name", "h1", ".notes", ".tree", "rect >> nth=0"]:
        expect_text(page.locator(selector))
    cell(page, 0, 0).dblclick()
    expect_text(page.get_by_role("dialog").locator("pre"))
    press(page, "Close")
    for tab, selector in [("Columns", ".common"), ("History", "tbody"), ("Write", "pre >> nth=0")]:
        open_tab(page, tab)
        expect_text(page.locator(selector))
    page.goto(f"/tables/{quote(name)}2")
    expect_text(page.locator(".empty"))


def test_the_page_can_parse_no_markup_and_loads_only_its_own_files(page, service):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    policy = page.goto("/tables/samples/marketing").headers["content-security-policy"]
    expect(cell(page, 0, 0)).to_have_text("1")
    assert all(url.startswith(address(service, "/")) for url in asked)
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>made</b>'")


class BlankSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()


@pytest.fixture
def other_site():
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankSite) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_another_site_can_neither_write_nor_read(page, service, other_site, name):
    service.put(pa.table({"a": [1]}), dataset=name)
    page.goto(other_site)
    attempt = "([url, options]) => fetch(url, options).then(reply => reply.text(), () => '')"
    drop = {"method": "POST", "mode": "no-cors", "body": json.dumps({"table": name})}
    page.evaluate(attempt, [address(service, "/api/actions/drop"), drop])
    assert service.describe(name)["version"] == 1
    assert page.evaluate(attempt, [address(service, "/api/tables"), {}]) == ""

    page.goto("/tables")
    assert name in page.evaluate(attempt, [address(service, "/api/actions/drop"), drop])


def test_host_and_origin_are_checked_on_loopback(service):
    def status(**headers):
        return request(service, "/api/rows", SAMPLE, **headers)[0]

    assert status(origin=address(service)) == 200
    assert status(host=f"localhost:{service.port}") == 200
    rebound = f"elsewhere.example:{service.port}"
    assert status(host=rebound, origin=f"http://{rebound}") == 403
    assert status(origin="http://elsewhere.example") == 403
    assert status(origin="null") == 403


def test_a_download_address_works_once(service):
    ticket = {**SAMPLE, "columns": ["id"], "limit": 2}
    _, text = request(service, "/api/downloads", {"ticket": ticket, "format": "jsonl"})
    path = json.loads(text)["address"]
    assert request(service, path) == (200, '{"id":1}\n{"id":2}\n')
    assert request(service, path)[0] == 404


def test_signing_in_with_a_token_until_it_is_revoked(page, tmp_path):
    with Service(tmp_path / "data", "--secure") as secure:
        secure.put(pa.table({"name": ["Ada"]}), dataset="crm/people")
        token = secure.grant("reader", {"crm": "read"})
        page.goto(address(secure, "/tables/crm/people"))
        sign_in(page, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("doesn't know that token")
        sign_in(page, token)
        expect_row(page, 0, ["Ada"])
        expect(page.locator(".tree h2")).to_have_text(["crm"])

        press(page, "Sign out")
        page.reload()
        sign_in(page, token)
        expect(page.locator(".live")).to_have_text("Live")
        secure.act("revoke_token", name="reader")
        expect(page.get_by_text("Your token is no longer valid")).to_be_visible()
        expect(page.get_by_text("Ada")).to_have_count(0)


def test_every_call_keeps_to_the_tokens_grants(tmp_path):
    with Service(tmp_path / "data", "--behind-proxy") as guarded:
        for folder in ["crm", "payroll"]:
            guarded.put(pa.table({"a": [1]}), file=f"{folder}/out.arrow")
        reader = {"authorization": f"Bearer {guarded.grant('reader', {'crm': 'read'})}"}
        writer = {"authorization": f"Bearer {guarded.grant('writer', {'crm': 'write'})}"}
        calls = {
            "table": SAMPLE,
            "rows": SAMPLE,
            "profile": SAMPLE,
            "history": SAMPLE,
            "downloads": {"ticket": SAMPLE, "format": "csv"},
            "actions/set_notes": {**SAMPLE, "notes": "mine"},
            "uploads": b"a\n1\n",
        }
        for path, body in calls.items():
            assert request(guarded, f"/api/{path}", body)[0] == 401, path
            assert request(guarded, f"/api/{path}", body, **reader)[0] == 403, path
        assert request(guarded, "/api/tables", **reader) == (200, "[]")
        files = json.loads(request(guarded, "/api/files", **reader)[1])["files"]
        assert [file["path"] for file in files] == ["crm/out.arrow"]

        upload = json.loads(request(guarded, "/api/uploads", b"a\n1\n", **writer)[1])["id"]

        def save(dataset):
            order = {"options": {}, "request": {"dataset": dataset}}
            _, lines = request(guarded, f"/api/uploads/{upload}/save", order, **writer)
            return json.loads(lines.splitlines()[-1])

        assert save("payroll/new")["status"] == 403
        assert save("crm/new")["receipt"]["inserted"] == 1
