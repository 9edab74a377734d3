"""The programs in examples/, and grpcurl, each in the clear and over TLS with a token."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tabledock

from outcomes import ids

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"


@pytest.fixture(params=["plain", "secure"])
def settings(request, daemon):
    if request.param == "plain":
        return {"server": daemon.url}
    return request.getfixturevalue("secure").settings


@pytest.fixture(scope="module")
def python():
    return [sys.executable, EXAMPLES / "python/save_and_watch.py"]


@pytest.fixture(scope="module")
def node():
    assert (EXAMPLES / "node/node_modules").exists(), "run .ci/install-clients"
    return ["node", EXAMPLES / "node/save-and-watch.js"]


@pytest.fixture(scope="module")
def cpp(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES / "cpp", tmp_path_factory.mktemp("build") / "cpp")
    subprocess.run(["make", "-B", "-C", folder, f"PYTHON={sys.executable}"], check=True)
    return [folder / "save_and_watch"]


@pytest.fixture(params=["python", "node", "cpp"])
def language(request):
    return request.param


def run_example(command, settings):
    variables = {f"TABLEDOCK_{key.upper()}": value for key, value in settings.items()}
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=60
    )


def test_an_example_saves_rows_and_receives_their_event(request, language, settings):
    table = f"examples/{language}"
    for version, inserted in (1, 3), (2, 0):
        done = run_example(request.getfixturevalue(language), settings)
        assert done.returncode == 0, done.stderr
        lines = dict(line.split(" ", 1) for line in done.stdout.splitlines())
        receipt, event = json.loads(lines["receipt"]), json.loads(lines["event"])
        assert event["type"] == "resultset_saved"
        for each in receipt, event:
            assert (each["table"], each["version"], each["inserted"]) == (table, version, inserted)
    stored = tabledock.Client(**settings).read(table)
    assert stored.to_pydict() == {"id": [1, 2, 3], "city": ["Lisbon", "Oslo", "Quito"]}


def test_an_example_fails_with_the_daemons_reason(request, language, own_daemon):
    own_daemon.put(ids(1), dataset=f"examples/{language}")
    done = run_example(request.getfixturevalue(language), {"server": own_daemon.url})
    assert done.returncode == 1
    assert "is a dataset" in done.stderr


def test_grpcurl_receives_events_by_reflection(settings, name):
    program = shutil.which("grpcurl") or ROOT / "target/clients/bin/grpcurl"
    access = ["-plaintext"]
    if "token" in settings:
        bearer = f"authorization: Bearer {settings['token']}"
        access = ["-cacert", settings["ca_cert"], "-H", bearer]
    address, body = settings["server"].split("://")[1], json.dumps({"tables": [name]})
    call = ["-max-time", "60", "-d", body, address, "tabledock.v1.Events/Subscribe"]

    def receive():
        """grpcurl prints each message over several lines."""
        text = ""
        while not text.endswith("\n}\n"):
            line = grpcurl.stdout.readline()
            assert line, "grpcurl ended"
            text += line
        return json.loads(text)

    with subprocess.Popen([program, *access, *call], stdout=subprocess.PIPE, text=True) as grpcurl:
        try:
            assert receive()["type"] == "heartbeat"
            tabledock.Client(**settings).save(ids(1, 2), dataset=name)
            while (event := receive())["type"] == "heartbeat":
                pass
        finally:
            grpcurl.kill()
    assert (event["type"], event["table"], event["inserted"]) == ("dataset_saved", name, "2")
