"""The wheel holds all that dagcue needs, and runs away from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from sandbox.replica import Replica
from tests.support.paths import ROOT

UV = [sys.executable, "-m", "uv"]


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=280, check=False, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The wheel, built from the source distribution so that both are tested."""
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--quiet", "--out-dir", str(folder), str(ROOT))
    [built] = folder.glob("*.whl")
    return built


def test_every_file_of_the_package_and_its_migrations_is_in_the_wheel(wheel):
    roots = {ROOT / "app" / "dagcue": "dagcue", ROOT / "migrations": "dagcue/migrations"}
    wanted = {
        f"{name}/{file.relative_to(root).as_posix()}"
        for root, name in roots.items()
        for file in root.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_the_wheel_with_only_its_own_dependencies_serves_outside_the_checkout(wheel, tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    run(*UV, "venv", "--quiet", "--python", sys.executable, str(tmp_path / "venv"))
    run(
        *UV,
        "pip",
        "install",
        "--quiet",
        "--python",
        str(python),
        "-c",
        str(ROOT / "constraints.txt"),
        str(wheel),
    )
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    assert run(str(python.with_name("dagcue")), "--version", env=clean).startswith("dagcue, version")
    with Replica(tmp_path, python=python) as replica:
        for path in (
            "/readyz",
            "/v1/rules",
            "/openapi.json",
            "/docs/assets/swagger-ui-bundle.js",
            "/sign-in",
            "/metrics",
        ):
            assert replica.request("GET", path)[0] == 200, path
        assert replica.api("POST", "/v1/events", {"type": "a"})["items"][0]["duplicate"] is False
