"""Runs dagcue in a process of its own, as an operator would, and provides a small client for its API."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self

import urllib3

from dagcue.config.settings import AirflowSettings
from sandbox.tether import SandboxError, free_port, wait_until


def airflow_table(settings: AirflowSettings, **more: object) -> str:
    """Returns the TOML table that connects dagcue to that Airflow."""
    fields = {"url": settings.url, "username": settings.username, "password": settings.password}
    lines = [
        f"{key} = {json.dumps(value)}"
        for key, value in (fields | {"max_concurrent": settings.max_concurrent} | more).items()
    ]
    return "\n".join([f"[airflow.{settings.name}]", *lines, ""])


class Client:
    """A client for dagcue's API, which signs in with one token."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url, token
        self._http = urllib3.PoolManager(retries=False, timeout=60, maxsize=32)

    def request(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        """Returns the status and the JSON or text of a call. Raises urllib3's errors if there is no reply."""
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = self._http.request(method, self.url + path, json=body, headers=headers)
        is_json = "json" in reply.headers.get("Content-Type", "")
        return reply.status, reply.json() if is_json else reply.data.decode()

    def api(self, method: str, path: str, body: Any = None) -> Any:
        """Returns the JSON or text of a call, and raises if its status is an error."""
        status, reply = self.request(method, path, body)
        if status >= 400:
            raise SandboxError(f"{method} {path} gave {status}: {reply}")
        return reply


class Process(Protocol):
    """What `Replica` needs of a process. `Popen` has it."""

    pid: int

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...
    def terminate(self) -> None: ...


class Replica(Client):
    """A dagcue command, by default `serve`, that runs in `folder`, where its dagcue.toml and its log are."""

    def __init__(
        self,
        folder: Path,
        command: Sequence[str] = ("serve",),
        *,
        token: str = "the-admin-token",
        port: int | None = None,
        env: Mapping[str, str] | None = None,
        module: str = "dagcue",
        python: Path = Path(sys.executable),
    ) -> None:
        self.port = port or free_port()
        super().__init__(f"http://127.0.0.1:{self.port}", token)
        self.folder, self.log = folder, folder / f"dagcue-{self.port}.log"
        self._serves = command[0] == "serve"
        self._python, self._module, self._arguments = python, module, list(command)
        if self._serves:
            self._arguments += ["--port", str(self.port)]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DAGCUE_")}
        self._env = {**inherited, "DAGCUE_ADMIN_TOKEN": token, **(env or {})}
        if module != "dagcue":
            self._env["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        self.process: Process | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, wait: bool = True) -> Self:
        """Starts the process and, with `wait`, waits until it is ready."""
        self.log.touch()
        self._logged_before, self._has_started = self.log.stat().st_size, False
        self.process = self._spawn()
        if wait:
            wait_until(self.is_ready, f"dagcue to start (see {self.log})", 120, every=0.05)
        return self

    def _spawn(self) -> Process:
        with self.log.open("ab") as output:
            return subprocess.Popen(
                [str(self._python), "-m", self._module, *self._arguments],
                cwd=self.folder,
                env=self._env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def is_ready(self) -> bool:
        """Tells whether the log shows that it has started. Raises if the process has exited."""
        assert self.process is not None
        if (status := self.process.poll()) is not None:
            raise SandboxError(f"dagcue exited with {status}: {self._logged()[-2000:]}")
        # The log of a busy process grows long, so it is not read again once it has shown the start.
        if not self._has_started:
            self._has_started = ("serving" if self._serves else "worker_started") in self._logged()
        return self._has_started

    def _logged(self) -> str:
        """Returns what it has logged since it last started."""
        with self.log.open("rb") as log:
            log.seek(self._logged_before)
            return log.read().decode(errors="replace")

    def signal_all(self, number: signal.Signals) -> None:
        """Sends a signal to all of its processes, to simulate a lost or frozen machine."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def kill(self) -> None:
        self.signal_all(signal.SIGKILL)
        if self.process:
            self.process.wait()
            self.process = None

    def stop(self) -> int | None:
        """Sends SIGTERM and returns the exit code, or None if it had to be killed or was not running."""
        code = None
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                code = self.process.wait(30)
        self.kill()
        return code
