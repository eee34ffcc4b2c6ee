"""Runs a real Airflow on loopback.

`python -m sandbox.airflow [--version V]` keeps one running until Ctrl-C or SIGTERM. Test runs in this
checkout find it and use it, which saves each of them from starting its own.
"""

import argparse
import contextlib
import json
import os
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from sandbox import airflow_config
from sandbox.airflow_admin import AirflowAdmin
from sandbox.airflow_install import DEFAULT_VERSION, NEWEST_PYTHON, STATE, install
from sandbox.postgres import Postgres, find_binaries
from sandbox.tether import SandboxError, Tethered, free_port, wait_until

SAMPLE_DAGS = Path(__file__).resolve().parent / "dags"
START_SECONDS = 240


class RealAirflow(AirflowAdmin):
    """A private Airflow in a temporary directory. Use it as a context manager, or call `start` and `stop`.

    It runs on a copy of `dags`, and on SQLite unless `database_url` names an empty PostgreSQL database.
    `config` overrides Airflow's settings, keyed `section.key`. Its logs are in `home` until it stops.
    With `triggerer`, tasks can defer.
    """

    def __init__(
        self,
        version: str = DEFAULT_VERSION,
        *,
        dags: Path = SAMPLE_DAGS,
        database_url: str | None = None,
        port: int | None = None,
        config: Mapping[str, str] | None = None,
        triggerer: bool = False,
    ) -> None:
        self._binaries = install(version)
        port = port or free_port()
        home = Path(tempfile.mkdtemp(prefix="dagcue-airflow-"))
        super().__init__(
            version, f"http://127.0.0.1:{port}", secrets.token_hex(8), home, 4 if database_url else 1
        )
        self._dags, self._triggerer = dags, triggerer
        config = dict(config or {})
        # On SQLite, a trigger's audit entry can block the API server while a task's call to that same server
        # holds the write lock, until the trigger fails with a 500. So tasks get a server of their own.
        self._task_port = free_port() if self.major > 2 and database_url is None else None
        if self._task_port:
            config["core.execution_api_server_url"] = f"http://127.0.0.1:{self._task_port}/execution/"
        self._env = airflow_config.environment(self.major, self._binaries, home, port, database_url, config)
        self._processes: list[Tethered] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Starts Airflow, and returns once the scheduler is healthy and every DAG is parsed."""
        try:
            self.copy_dags(self._dags)
            self._spawn("db", "migrate").finish(START_SECONDS)
            if self.major == 2:
                self._start_airflow_2()
            else:
                self._start_airflow_3()
            wait_until(lambda: self.check() and self.has_dags_of(self._dags), "the DAGs", START_SECONDS, 0.5)
        except BaseException:
            self.stop()
            raise
        return self

    def check(self) -> bool:
        """Returns True if all of Airflow's processes are running.

        Otherwise raises with the dead one's log.
        """
        for process in self._processes:
            process.check()
        return True

    def stop(self) -> None:
        while self._processes:
            self._processes.pop().stop()
        shutil.rmtree(self.home, ignore_errors=True)

    def _start_airflow_3(self) -> None:
        passwords = dict.fromkeys(("admin", "user", "viewer"), self.password)
        (self.home / "passwords.json").write_text(json.dumps(passwords))
        if self._task_port:
            self._processes.append(
                self._spawn("api-server", "--apps", "execution", "--port", str(self._task_port))
            )
        self._serve(("api-server",), ("dag-processor",), ("scheduler", "--skip-serve-logs"))

    def _start_airflow_2(self) -> None:
        admin = f"-u admin -r Admin -f admin -l sandbox -e admin@example.invalid -p {self.password}"
        self._spawn("users", "create", *admin.split()).finish(START_SECONDS)
        self._serve(("webserver",), ("scheduler", "--skip-serve-logs"))
        for name in ("user", "viewer"):
            account = {
                "username": name,
                "first_name": name,
                "last_name": "sandbox",
                "password": self.password,
            }
            roles = [{"name": name.title()}]
            self.api("POST", "/users", {**account, "email": f"{name}@example.invalid", "roles": roles})

    def _serve(self, *commands: tuple[str, ...]) -> None:
        """Starts each Airflow command as a server, and waits until Airflow is healthy."""
        # `airflow standalone` is avoided because it opens log servers on every interface.
        if self._triggerer:
            commands += (("triggerer", "--skip-serve-logs"),)
        for command in commands:
            self._processes.append(self._spawn(*command))
        wait_until(lambda: self.check() and self.healthy(), "Airflow to start", START_SECONDS, 0.5)

    def _spawn(self, *command: str) -> Tethered:
        argv = [str(self._binaries / "airflow"), *command]
        return Tethered(argv, self.home / f"{command[0]}.log", env=self._env, temp_dir=self.home)


def _record_file(version: str) -> Path:
    """Returns the path of the file that tells test runs how to reach the shared Airflow."""
    return STATE / f"shared-{version}.json"


def find_shared(version: str = DEFAULT_VERSION) -> AirflowAdmin | None:
    """Returns the Airflow that `python -m sandbox.airflow` is running, or None if none answers.

    Its sample DAGs are brought up to date first.
    """
    try:
        record = json.loads(_record_file(version).read_text())
    except (OSError, ValueError):
        return None
    shared = AirflowAdmin(version, record["url"], record["password"], Path(record["home"]), record["calls"])
    if not (shared.home.exists() and shared.healthy()):
        return None
    shared.copy_dags(SAMPLE_DAGS)
    wait_until(lambda: shared.has_dags_of(SAMPLE_DAGS), "the sample DAGs", START_SECONDS)
    return shared


def _run_shared(version: str) -> None:
    """Runs a shared Airflow until this process is interrupted or one of Airflow's processes ends."""
    if running := find_shared(version):
        raise SandboxError(f"Airflow {version} is already running at {running.url}.")
    with contextlib.ExitStack() as stack:
        database_url = stack.enter_context(Postgres()).create_database() if find_binaries() else None
        airflow = stack.enter_context(RealAirflow(version, database_url=database_url))
        record = {"pid": os.getpid(), "url": airflow.url, "password": airflow.password}
        _record_file(version).touch(mode=0o600)
        stack.callback(_record_file(version).unlink, missing_ok=True)
        _record_file(version).write_text(
            json.dumps({**record, "home": str(airflow.home), "calls": airflow.max_concurrent})
        )
        print(f"Airflow {version} is at {airflow.url}, with its logs in {airflow.home}.")
        print(
            f"The password of admin is in {_record_file(version)}. To stop it: kill {os.getpid()}", flush=True
        )
        while airflow.check():
            time.sleep(2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sandbox.airflow", description=__doc__)
    parser.add_argument("--version", choices=list(NEWEST_PYTHON), default=DEFAULT_VERSION)
    version = parser.parse_args().version
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run_shared(version)
    except KeyboardInterrupt:
        pass
    except SandboxError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
