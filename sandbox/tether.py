"""Runs a server that cannot outlive the process that started it, however that owner ends.

This file is also run as a supervisor process between the two. The supervisor reads a pipe whose other end
only the owner holds, so it sees the end of the pipe even if the owner gets SIGKILL, and then stops the
server.
"""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
GRACE_SECONDS = 15


class SandboxError(RuntimeError):
    """A local server could not be installed or started, or did not do as it was asked."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(poll: Callable[[], T | None], what: str, timeout: float, every: float = 0.2) -> T:
    """Polls until `poll` returns a true value, and returns that.

    `what` names the wait in a timeout's error.
    """
    deadline = time.monotonic() + timeout
    while not (found := poll()):
        if time.monotonic() > deadline:
            raise SandboxError(f"Waited {timeout:g} s for {what}.")
        time.sleep(every)
    return found


class Tethered:
    """A supervised process and all its descendants. `temp_dir` is removed if the owner dies."""

    def __init__(
        self,
        argv: Sequence[str],
        log: Path,
        *,
        env: Mapping[str, str] | None = None,
        user: tuple[int, int] | None = None,
        stop_signal: signal.Signals = signal.SIGKILL,
        temp_dir: Path | None = None,
    ) -> None:
        self._log = log
        plan = {
            "argv": list(argv),
            "user": user,
            "signal": stop_signal,
            "temp_dir": temp_dir and str(temp_dir),
        }
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, json.dumps(plan)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                cwd=log.parent,
                # In its own session it does not get Ctrl-C, so the owner can stop its servers in order.
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        """The id of the supervisor, from which all of the server's processes descend."""
        return self._process.pid

    def check(self) -> None:
        """Raises an error with the end of the log if the process has ended."""
        if self._process.poll() is not None:
            raise self._failure()

    def finish(self, timeout: float) -> None:
        """Waits for a command to end, and raises unless it succeeds."""
        try:
            if self._process.wait(timeout) != 0:
                raise self._failure()
        finally:
            self.stop()

    def stop(self) -> None:
        if self._process.stdin and not self._process.stdin.closed:
            self._process.communicate(b"stop")

    def _failure(self) -> SandboxError:
        tail = self._log.read_text(errors="replace")[-3000:]
        return SandboxError(f"{self._log.stem} ended with status {self._process.returncode}:\n{tail}")


def _process_tree(root: int) -> set[int]:
    """Returns the ids of a process and its descendants.

    They are found by parent and by session, because Airflow and PostgreSQL move theirs to other process
    groups.
    """
    parent_and_session = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = stat.read_bytes().rpartition(b")")[2].split()
            parent_and_session[int(stat.parent.name)] = {int(fields[1]), int(fields[3])}
    tree = {root}
    while more := {pid for pid, related in parent_and_session.items() if related & tree} - tree:
        tree |= more
    return tree


def _stop_tree(child: "subprocess.Popen[bytes]", stop_signal: int) -> None:
    """Stops the server, gracefully at first unless `stop_signal` is SIGKILL, and kills its descendants."""
    if stop_signal != signal.SIGKILL:
        child.send_signal(stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
    # The group is frozen first, so that nothing forks between listing the processes and killing them.
    with contextlib.suppress(OSError):
        os.killpg(child.pid, signal.SIGSTOP)
    for pid in _process_tree(child.pid) - {child.pid}:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _supervise(plan: Mapping[str, Any]) -> int:
    """Runs the server until it ends, the owner asks for a stop, or the owner dies.

    Returns its exit status.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    uid, gid = plan["user"] or (None, None)
    child = subprocess.Popen(
        plan["argv"],
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        user=uid,
        group=gid,
        extra_groups=None if uid is None else [],
    )
    orphaned = False
    try:
        while child.poll() is None:
            if select.select([0], [], [], 0.2)[0]:
                orphaned = not os.read(0, 16)
                break
    finally:
        _stop_tree(child, plan["signal"])
    if orphaned and plan["temp_dir"]:
        shutil.rmtree(plan["temp_dir"], ignore_errors=True)
    return child.returncode


if __name__ == "__main__":
    sys.exit(_supervise(json.loads(sys.argv[1])))
