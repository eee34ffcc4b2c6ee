"""Imports Airflow once, and then loads each DAG file in a process of its own, as Airflow does."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from .loading import dag_bag_class, describe_error, load


def main(folder: Path) -> None:
    """Does what `request.json` asks. It writes `setup.json`, and then `N.json` for the Nth file."""
    request = json.loads((folder / "request.json").read_text())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # They go before the folders that Airflow adds, which may be those of another checkout.
    sys.path += request["roots"]
    try:
        setup = _setup()
    except Exception as error:
        _write(folder / "setup.json", {"error": describe_error(error, [])})
        return
    _write(folder / "setup.json", setup)
    for index, file in enumerate(request["files"]):
        _load_apart(file, request["roots"], folder / f"{index}.json", request["timeout"])


def _setup() -> dict[str, Any]:
    """Returns Airflow's version, and the settings that decide when it runs a DAG."""
    version = import_module("airflow").__version__
    conf = import_module("airflow.configuration").conf
    dag_bag_class()
    return {
        "version": version,
        "data_intervals": conf.getboolean("scheduler", "create_cron_data_intervals", fallback=True),
        "zone": import_module("airflow.settings").TIMEZONE.name,
    }


def _load_apart(file: str, roots: list[str], report: Path, timeout: float) -> None:
    """Loads a file in a child process, and then ends that process and any that it started."""
    child = os.fork()
    if not child:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _write(report, load(file, roots))
        finally:
            os._exit(0)
    try:
        # Both processes set the group, so that it exists whichever runs first.
        with suppress(OSError):
            os.setpgid(child, child)
        has_ended = _wait(child, timeout)
    finally:
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)
        with suppress(OSError):
            os.waitpid(child, 0)
    if not report.exists():
        _write(report, {"error": {"kind": "exit" if has_ended else "timeout"}})


def _wait(child: int, timeout: float) -> bool:
    """Returns whether the child ended within the time-out."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        if os.waitpid(child, os.WNOHANG)[0]:
            return True
        time.sleep(0.01)
    return False


def _write(file: Path, content: dict[str, Any]) -> None:
    """Writes a file whole or not at all, since the process may be ended at any time."""
    partial = file.with_suffix(".part")
    partial.write_text(json.dumps(content))
    partial.replace(file)
