"""Runs `dagcue_probe` in the user's Python, and collects its reports."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

START_TIMEOUT = 120.0
MAX_REPORT_BYTES = 64 * 1024 * 1024

# The probe's folder leaves the import path again, so that it hides none of the user's modules.
_BOOTSTRAP = """\
import sys
sys.path[:] = [sys.argv[1], *filter(None, sys.path)]
from dagcue_probe.main import Path, main
del sys.path[0]
main(Path(sys.argv[2]))
"""
_ENVIRONMENT = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    # The probe has a time-out of its own, which a file cannot catch.
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
    # Without this, Airflow 3 looks for no Variable or connection in its database outside a task.
    "_AIRFLOW_PROCESS_CONTEXT": "server",
}


class CannotLoad(Exception):
    """Raised when the user's Python cannot load any DAG. Its message is a whole sentence."""


@dataclass(frozen=True)
class Reports:
    """What the probe said of Airflow, and of each file in the order asked."""

    setup: dict[str, Any]
    files: list[dict[str, Any]]


def run_probe(python: str, files: list[Path], roots: list[Path], timeout: float) -> Reports:
    """Loads each file with that Python, allowing `timeout` seconds for each. Raises `CannotLoad`."""
    with TemporaryDirectory(prefix="dagcue-") as name:
        folder = Path(name)
        paths = {"files": list(map(os.path.abspath, files)), "roots": list(map(os.path.abspath, roots))}
        (folder / "request.json").write_text(json.dumps({**paths, "timeout": timeout}))
        process = _start(python, folder)
        try:
            if not _has_ended(process, START_TIMEOUT) and (folder / "setup.json").exists():
                _has_ended(process, len(files) * (timeout + 1))
        finally:
            _stop(process)
        setup = _read(folder / "setup.json")
        if "error" in setup:
            raise CannotLoad(_explain(python, setup["error"]))
        return Reports(setup, [_read(folder / f"{index}.json") for index in range(len(files))])


def _start(python: str, folder: Path) -> subprocess.Popen[bytes]:
    """Starts the probe. Its output is discarded, since DAG files and tracebacks may print secrets."""
    try:
        return subprocess.Popen(
            [python, "-B", "-c", _BOOTSTRAP, str(Path(__file__).parent), str(folder)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,
        )
    except OSError as error:
        cause = str(error.strerror).lower()
        raise CannotLoad(
            f"{python} cannot be run: {cause}. Give the python of Airflow's environment."
        ) from None


def _has_ended(process: subprocess.Popen[bytes], timeout: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout)
    return process.returncode is not None


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ends the probe and its process group. It is asked first, so that it can end the file it is loading."""
    process.terminate()
    _has_ended(process, 5)
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _read(report: Path) -> dict[str, Any]:
    if not report.exists():
        return {"error": {"kind": "stopped"}}
    if report.stat().st_size > MAX_REPORT_BYTES:
        return {"error": {"kind": "too_large"}}
    content: dict[str, Any] = json.loads(report.read_bytes())
    return content


def _explain(python: str, error: dict[str, Any]) -> str:
    if error.get("module") == "airflow":
        return f"{python} has no Airflow installed. Give the python of Airflow's environment."
    cause = (
        f"raised {error['type']}" if "type" in error else f"ended, or took over {START_TIMEOUT:g} seconds,"
    )
    return f"{python} {cause} while importing Airflow. To see why, run: {python} -c 'import airflow.models'"
