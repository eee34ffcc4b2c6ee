"""Lets tests act on a real Airflow as a person would. The methods have the same names as `FakeAirflow`'s.

It shares no code with dagcue's gateway, so that tests can use it to verify what the gateway did.
"""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from dagcue.config.settings import AirflowSettings
from sandbox.tether import SandboxError, wait_until

_DAG_FILE = """\
from datetime import datetime

try:
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, Param
except ImportError:
    from airflow import DAG
    from airflow.models.param import Param
    from airflow.operators.empty import EmptyOperator

with DAG(
    {dag!r},
    schedule={schedule!r},
    start_date={start},
    catchup=False,
    is_paused_upon_creation={paused!r},
    max_active_runs={max_active_runs!r},
    params={{name: Param(p.get("value"), **p.get("schema", {{}})) for name, p in {params!r}.items()}},
):
    for name in {tasks!r}:
        EmptyOperator(task_id=name)
"""


@dataclass
class AirflowAdmin:
    """A client for a running Airflow. Its accounts `admin`, `user` and `viewer` all share `password`."""

    version: str
    url: str
    password: str = field(repr=False)
    home: Path
    # How many calls it can take at once. Airflow 3 on SQLite fails under concurrent triggers.
    max_concurrent: int

    def __post_init__(self) -> None:
        self.major = int(self.version.partition(".")[0])
        self.dag_folder = self.home / "dags"
        self._http = urllib3.PoolManager(retries=False, timeout=60)
        self._token: str | None = None

    def settings(self, **changes: Any) -> AirflowSettings:
        """Returns the settings that connect dagcue to this Airflow as `admin`, with any changes."""
        admin = AirflowSettings("default", self.url, "admin", self.password)
        return replace(admin, **{"max_concurrent": self.max_concurrent, **changes})

    def request(self, method: str, path: str, body: Any = None, **query: Any) -> tuple[int, Any]:
        """Calls a path under the API's root as `admin`, and returns the status and the JSON or text."""
        path = f"/api/v{self.major - 1}{path}?{urlencode(query, doseq=True)}"
        status, reply = self.send(method, path, body, self._authorization())
        if status == 401 and self._token:
            self._token = None
            return self.send(method, path, body, self._authorization())
        return status, reply

    def api(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        """Calls the API as `request` does, but returns only the JSON and raises unless the status is 2xx."""
        status, reply = self.request(method, path, body, **query)
        if status >= 300:
            raise SandboxError(f"{method} {path} gave {status}: {reply}")
        return reply

    def send(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> tuple[int, Any]:
        """Calls any path, with only the credentials that are in `headers`."""
        headers = {**(headers or {}), "Connection": "close"}
        reply = self._http.request(method, self.url + path, json=body, headers=headers)
        try:
            return reply.status, json.loads(reply.data)
        except ValueError:
            return reply.status, reply.data.decode(errors="replace")

    def token(self) -> str:
        """Returns a new bearer token for `admin`. Only Airflow 3 has them."""
        status, reply = self.send("POST", "/auth/token", {"username": "admin", "password": self.password})
        if status != 201:
            raise SandboxError(f"Signing in gave {status}: {reply}")
        return str(reply["access_token"])

    def healthy(self) -> bool:
        try:
            status, parts = self.send(
                "GET", "/api/v1/health" if self.major == 2 else "/api/v2/monitor/health"
            )
        except urllib3.exceptions.HTTPError:
            return False
        return status == 200 and isinstance(parts, dict) and parts["scheduler"]["status"] == "healthy"

    def pause(self, dag: str) -> None:
        self.api("PATCH", f"/dags/{dag}", {"is_paused": True}, update_mask="is_paused")

    def unpause(self, dag: str) -> None:
        self.api("PATCH", f"/dags/{dag}", {"is_paused": False}, update_mask="is_paused")

    def add_run(self, dag: str, run_id: str, logical_date: datetime | None = None, conf: Any = None) -> None:
        body = {"dag_run_id": run_id, "conf": conf or {}}
        if logical_date or self.major > 2:
            body["logical_date"] = logical_date and logical_date.isoformat()
        self.api("POST", f"/dags/{dag}/dagRuns", body)

    def set_state(self, dag: str, run_id: str, state: str) -> None:
        """Marks a run `success`, `failed` or `queued`."""
        self.api("PATCH", _run_path(dag, run_id), {"state": state})

    def clear(self, dag: str, run_id: str) -> None:
        self.api("POST", _run_path(dag, run_id) + "/clear", {"dry_run": False})

    def delete_run(self, dag: str, run_id: str) -> None:
        self.api("DELETE", _run_path(dag, run_id))

    def set_pool(self, name: str, slots: int) -> None:
        """Creates or replaces a pool. A size of -1 means no limit."""
        self.request("DELETE", f"/pools/{name}")
        status, reply = self.request(
            "POST", "/pools", {"name": name, "slots": slots, "include_deferred": False}
        )
        # Airflow 2 and 3.0 fail to show a pool with no limit, even in this reply.
        if status >= 300 and not (status == 500 and slots == -1):
            raise SandboxError(f"Making pool {name} gave {status}: {reply}")

    def runs(self, dag: str | None = None) -> list[dict[str, Any]]:
        """Returns the runs as Airflow's API gives them, oldest first."""
        return self._list(f"/dags/{dag or '~'}/dagRuns", "dag_runs")

    def xcom(self, dag: str, run_id: str, task: str) -> Any:
        """Returns the value that a task returned."""
        path = f"{_run_path(dag, run_id)}/taskInstances/{task}/xcomEntries/return_value"
        return self.api("GET", path, stringify="false")["value"]

    def wait_for_run(
        self, dag: str, run_id: str, states: Sequence[str] = ("success", "failed"), timeout: float = 120
    ) -> dict[str, Any]:
        def poll() -> dict[str, Any] | None:
            status, run = self.request("GET", _run_path(dag, run_id))
            return run if status == 200 and run["state"] in states else None

        return wait_until(poll, f"run {run_id} of {dag} to be {' or '.join(states)}", timeout)

    def add_dag(
        self,
        dag: str,
        paused: bool = False,
        max_active_runs: int = 16,
        params: Mapping[str, Any] | None = None,
        start_date: datetime | None = None,
        schedule: str | None = None,
        tasks: Sequence[str] = ("work",),
    ) -> None:
        """Adds a DAG of empty tasks, which the scheduler finishes itself.

        `params` has the form {name: {value, schema}}.
        """
        if schedule and self.major == 2:
            start_date = start_date or datetime(2000, 1, 1, tzinfo=UTC)
        source = _DAG_FILE.format(
            dag=dag,
            paused=paused,
            max_active_runs=max_active_runs,
            params=dict(params or {}),
            start=start_date and f"datetime.fromisoformat({start_date.isoformat()!r})",
            schedule=schedule,
            tasks=tuple(tasks),
        )
        self.add_dag_file(dag, source)

    def add_dag_file(self, dag: str, source: str) -> None:
        """Writes or replaces `{dag}.py`, and waits until Airflow has parsed that DAG from it."""
        before = self._dag(dag).get("last_parsed_time")
        self._write(f"{dag}.py", source)

        def parsed() -> bool:
            record = self._dag(dag)
            return (
                record.get("last_parsed_time") != before
                and not record["has_import_errors"]
                and not _is_removed(record)
            )

        self._await_parse(dag, parsed, f"Airflow to parse {dag}")

    def _await_parse(self, dag: str, done: Callable[[], object], what: str) -> None:
        """Waits until `done` is true, and touches the DAG's file whenever that takes too long.

        Airflow misses a change that is made while it is still parsing the file.
        """
        file = self.dag_folder / f"{dag}.py"

        def poll() -> object:
            if not (found := done()) and time.time() - file.stat().st_mtime > 10:
                file.touch()
            return found

        wait_until(poll, what, 90)

    def break_dag(self, dag: str) -> None:
        """Replaces a DAG's file with one that raises, and waits until Airflow reports the import error."""
        self._write(f"{dag}.py", "raise RuntimeError('This airflow DAG is broken on purpose')\n")
        self._await_parse(dag, lambda: self._dag(dag)["has_import_errors"], f"the import error of {dag}")

    def remove_dag(self, dag: str, wait: bool = True) -> None:
        """Removes a DAG's file. Airflow keeps the DAG's record and its runs."""
        (self.dag_folder / f"{dag}.py").unlink(missing_ok=True)
        if wait:
            wait_until(lambda: _is_removed(self._dag(dag)), f"Airflow to miss {dag}", 90)

    def copy_dags(self, folder: Path) -> None:
        """Copies the new and changed files of a DAG folder into Airflow's."""
        for file in folder.rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                name, content = file.relative_to(folder), file.read_bytes()
                copy = self.dag_folder / name
                if not copy.exists() or copy.read_bytes() != content:
                    self._write(str(name), content)

    def has_dags_of(self, folder: Path) -> bool:
        """Tells whether every DAG file of that folder has been parsed. Raises on an import error in one."""
        waiting = {f.name for f in folder.rglob("*.py") if re.search(rb"@dag\b|\bDAG\(", f.read_bytes())}
        waiting -= {Path(dag["fileloc"]).name for dag in self._list("/dags", "dags")}
        for error in self._list("/importErrors", "import_errors") if waiting else ():
            if Path(error["filename"]).name in waiting:
                raise SandboxError(f"{error['filename']} does not import:\n{error['stack_trace']}")
        return not waiting

    def _dag(self, dag: str) -> dict[str, Any]:
        status, record = self.request("GET", f"/dags/{dag}")
        return record if status == 200 else {}

    def _list(self, path: str, key: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        while True:
            page = self.api("GET", path, limit=100, offset=len(rows))
            rows += page[key]
            if not page[key] or len(rows) >= page["total_entries"]:
                return rows

    def _write(self, name: str, content: str | bytes) -> None:
        # The file is renamed into place, so that Airflow never parses half of it.
        file = self.dag_folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(file.name + ".draft")
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(file)

    def _authorization(self) -> dict[str, str]:
        if self.major == 2:
            return urllib3.make_headers(basic_auth=f"admin:{self.password}")
        self._token = self._token or self.token()
        return {"Authorization": f"Bearer {self._token}"}


def _run_path(dag: str, run_id: str) -> str:
    return f"/dags/{dag}/dagRuns/{quote(run_id, safe='')}"


def _is_removed(dag: Mapping[str, Any]) -> bool:
    return bool(dag.get("is_stale") or dag.get("is_active") is False)
