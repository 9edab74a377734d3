"""Fixtures for the tests of other clients. `.ci/install-clients` installs the ones pip can't."""

import pytest

pytest.register_assert_rewrite("outcomes")

import tabledock  # noqa: E402

from links import Relay, SecureDaemon  # noqa: E402


@pytest.fixture
def dock(daemon):
    with tabledock.Client(daemon.url) as client:
        yield client


@pytest.fixture(scope="session")
def secure(tmp_path_factory):
    with SecureDaemon(tmp_path_factory.mktemp("secure") / "data") as daemon:
        yield daemon


@pytest.fixture
def relay(daemon):
    with Relay(daemon.url) as relay:
        yield relay
