"""Fixtures for tests that drive the real daemon with stock pyarrow.

Build the daemon first. It is taken from the folder in $TABLEDOCK_BIN, or from `target/debug`.
"""

import itertools

import pytest

pytest.register_assert_rewrite("checks", "harness")

from harness import TARGETS, Daemon  # noqa: E402

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """One daemon for a file's tests, which stay apart by using `name`."""
    with Daemon(tmp_path_factory.mktemp("daemon") / "data") as shared:
        yield shared


@pytest.fixture
def own_daemon(tmp_path):
    """A daemon that the test may restart, or whose whole folder it looks at."""
    with Daemon(tmp_path / "data") as own:
        yield own


@pytest.fixture
def spilling_daemon(tmp_path):
    """A daemon with so little memory that uploads go to disk, and tables stay there."""
    with Daemon(tmp_path / "data", "--memory", "1KiB") as own:
        yield own


@pytest.fixture
def name():
    """A table name that no other test uses."""
    return f"tests/t{next(NUMBERS)}"


@pytest.fixture(params=TARGETS, ids=str)
def target(request):
    """Each place that rows can be saved to."""
    return request.param
