"""Exports the released code from the project's git history, so that it can run beside the current code."""

import compileall
import subprocess
import tempfile
from pathlib import Path

from sandbox.airflow_install import STATE
from sandbox.tether import SandboxError

COMMIT = "1d403be22000a6735127f8262752af330692146b"
NAME = COMMIT[:7]
_PROJECT = Path(__file__).parents[2]


def export(repository: Path = _PROJECT, into: Path = STATE) -> Path:
    """Returns a folder for PYTHONPATH that holds the released `dagcue`, and exports it if it is missing."""
    target = into / f"release-{NAME}"
    if target.exists():
        return target
    archive = _archive(repository)
    into.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=into) as scratch:
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        # This is where an installation puts the migrations.
        Path(scratch, "migrations").rename(Path(scratch, "app", "dagcue", "migrations"))
        Path(scratch, "app").rename(target)
    compileall.compile_dir(target, quiet=1)
    return target


def _archive(repository: Path) -> bytes:
    command = ["git", "-C", str(repository), "archive", COMMIT, "app", "migrations"]
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        raise SandboxError(
            f"Some rows are measured against the release, but git cannot find its commit, {NAME}, in "
            f"{repository}. Use a full clone, or run `git fetch --unshallow` in a shallow one."
        ) from None
