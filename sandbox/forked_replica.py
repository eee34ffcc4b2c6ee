"""A replica that starts quickly, for a trial that starts a thousand of them.

Most of a start goes on imports. So one process makes those, and each replica is a fork of it that then runs
the ordinary command. Nothing else is shared: the fork reads its settings and connects by itself.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from sandbox.replica import Process, Replica
from sandbox.tether import wait_until

_SLOW_IMPORTS = [
    "airflow_client.client",
    "dagcue.app",
    "dagcue.cli.main",
    "dagcue.cli.server",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
]


class ForkedReplica(Replica):
    def _spawn(self) -> Process:
        return _Fork(self._module, self._arguments, self.folder, self._env, self.log)


class _Fork:
    """A child of multiprocessing's fork server, with as much of `Popen`'s interface as `Replica` uses."""

    def __init__(
        self, module: str, arguments: Sequence[str], folder: Path, env: Mapping[str, str], log: Path
    ) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_SLOW_IMPORTS)
        self._child = context.Process(target=_run, args=(module, arguments, folder, env, log))
        self._child.start()
        assert self._child.pid is not None
        self.pid = self._child.pid
        # A signal to its process group would be lost until it has one.
        wait_until(lambda: self.poll() is not None or os.getpgid(self.pid) == self.pid, "a fork", 60, 0.005)

    def poll(self) -> int | None:
        return self._child.exitcode

    def wait(self, timeout: float | None = None) -> int:
        self._child.join(timeout)
        if self._child.exitcode is None:
            raise subprocess.TimeoutExpired("dagcue", timeout or 0)
        return self._child.exitcode

    def terminate(self) -> None:
        self._child.terminate()


def _run(module: str, arguments: Sequence[str], folder: Path, env: Mapping[str, str], log: Path) -> None:
    """Does in the fork what `python -m MODULE` would do in a new session."""
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__")
