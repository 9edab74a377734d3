import sys

import pytest

pytest.register_assert_rewrite("faults.audit", "faults.process", "faults.trial")

from faults.process import Victim  # noqa: E402
from faults.shim import Shim, compile_shim  # noqa: E402
from faults.trial import Stage  # noqa: E402

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return compile_shim(tmp_path_factory.mktemp("shim"))


@pytest.fixture(scope="session")
def stage_of(library, tmp_path_factory):
    stages = {}

    def stage(scenario):
        if scenario.name not in stages:
            folder = tmp_path_factory.mktemp(scenario.name)
            stages[scenario.name] = Stage(scenario, library, folder)
        return stages[scenario.name]

    return stage


@pytest.fixture
def shimmed(library, tmp_path):
    """Starts a daemon with these flags, and the shim in it."""
    data_dir = tmp_path / "data"
    return lambda *flags: Victim(data_dir, *flags, shim=Shim(library, data_dir))
