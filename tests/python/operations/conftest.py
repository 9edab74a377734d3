"""Daemons that are started with a test's own flags, and stopped after it."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("operations.scale", "operations.service")

from operations.service import Service  # noqa: E402


@pytest.fixture
def start(tmp_path):
    """Starts a daemon on the test's data folder, or on another."""
    with ExitStack() as running:
        yield lambda *flags, folder=tmp_path / "data", **options: running.enter_context(
            Service(folder, *flags, **options)
        )


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """One daemon with TLS and tokens for a file's tests. As a client, it is the admin."""
    with Service(tmp_path_factory.mktemp("secure") / "data", "--secure") as shared:
        yield shared
