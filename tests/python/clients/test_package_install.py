"""The Python package as its users get it: from a wheel or a git URL, and with its types."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[3] / "client/python"
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=170, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, PACKAGE)
    (built,) = folder.glob("tabledock-*-py3-none-any.whl")
    return built


def git_url(folder):
    shutil.copytree(PACKAGE, folder / "client/python", ignore=shutil.ignore_patterns(".*", "__py*"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ["init"], ["add", "."], ["commit", "--message", "Add the package"]:
        run(*git, *step)
    return f"git+{folder.as_uri()}#subdirectory=client/python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installs_and_needs_neither_spark_nor_ray(daemon, tmp_path, source):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, source(tmp_path / "in"))
    program = f"""
import sys, tabledock
rows = tabledock.Client({daemon.url!r}).read("samples/marketing").num_rows
print(tabledock.__path__[0], rows, "pyspark" in sys.modules or "ray" in sys.modules)
"""
    assert run(sys.executable, "-c", program, cwd=site) == f"{site / 'tabledock'} 1000 False\n"
    assert (site / "tabledock/py.typed").exists()
