"""Chromium, and the few moves that a user makes in the console."""

import http.client
import json
import os
import shutil
from contextlib import closing

from playwright.sync_api import expect

expect.set_options(timeout=30_000)

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def launch(playwright):
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install chromium, or name a browser in $CHROMIUM"
    return playwright.chromium.launch(executable_path=program, args=OFFLINE)


def address(service, path=""):
    return f"{'https' if service.certificate else 'http'}://127.0.0.1:{service.port}{path}"


def cell(page, row, column):
    return page.locator(f"[role=gridcell][data-row='{row}'][data-column='{column}']")


def expect_row(page, row, texts):
    expect(page.locator(f"[role=gridcell][data-row='{row}']")).to_have_text(texts)


def press(scope, label):
    scope.get_by_role("button", name=label).click()


def open_tab(page, label):
    page.get_by_role("navigation", name="Table").get_by_role("link", name=label).click()


def expect_counts(scope, **counts):
    for label, rows in counts.items():
        figure = scope.locator(".figures > div").filter(has_text=label)
        expect(figure.locator("dd")).to_have_text(f"{rows:,}")


def choose_file(page, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(page.get_by_text("Read as ")).to_be_visible()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def connect(service):
    """A plain HTTP connection, for requests that the page would never make."""
    return closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=180))


def request(service, path, body=None, **headers):
    """The status and the text. A body makes it a POST."""
    if isinstance(body, dict):
        body = json.dumps(body)
    with connect(service) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
