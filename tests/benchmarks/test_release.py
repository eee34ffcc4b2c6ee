"""The benchmarks run the released code from the project's own history."""

import os
import subprocess
import sys

import pytest

from benchmarks.speed import release
from sandbox.tether import SandboxError


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_the_exported_code_and_its_migrations_are_imported_in_place_of_the_installed(tmp_path, monkeypatch):
    for package in ("app/dagcue", "migrations"):
        (tmp_path / package).mkdir(parents=True)
        (tmp_path / package / "__init__.py").write_text("print('released')")
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "Release")
    monkeypatch.setattr(release, "COMMIT", git(tmp_path, "rev-parse", "HEAD"))
    env = os.environ | {"PYTHONPATH": str(release.export(tmp_path, tmp_path / ".sandbox"))}
    printed = subprocess.check_output([sys.executable, "-c", "import dagcue.migrations"], env=env, text=True)
    assert printed.split() == ["released", "released"]


def test_a_clone_without_the_release_is_told_how_to_get_it(tmp_path):
    git(tmp_path, "init")
    with pytest.raises(SandboxError, match=r"cannot find its commit, 1d403be.*git fetch --unshallow"):
        release.export(tmp_path, tmp_path / ".sandbox")
