"""`FakeAirflow`, through which a test starts, inspects and changes the fake."""

import ssl
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import Any, Self

from dagcue.config.settings import AirflowSettings
from sandbox.fake_airflow import wire
from sandbox.fake_airflow.api import Api
from sandbox.fake_airflow.faults import Fault, Kind, Network
from sandbox.fake_airflow.server import Server
from sandbox.fake_airflow.wire import Answer, Call
from sandbox.fake_airflow.world import DagRecord, World

TRIGGER = r"/dagRuns$"


class FakeAirflow:
    """A fake Airflow on loopback. Use it as a context manager, or call `start` and `stop`.

    A run stays queued until a test changes its state. These attributes may be set at any time:

    - `version` is the version to imitate. Changing it simulates an upgrade.
    - `clock` returns an aware datetime, which is used for every timestamp and for the Date header.
    - `auto_finish` makes runs succeed at once, unless their DAG is paused or their date is in the future.
    - `on_trigger(dag, body)` is called for each authorised trigger, before the fake acts on it.
    - `calls_per_second` is a rate limit. Calls over it are answered 429.
    """

    def __init__(
        self, version: str = "3.3.2", *, prefix: str = "", port: int = 0, tls: ssl.SSLContext | None = None
    ) -> None:
        self.port = port
        self.on_trigger: Callable[[str, dict[str, Any]], object] | None = None
        self.clock: Callable[[], datetime] = lambda: datetime.now(UTC)
        self._world = World(version, lambda: self.clock())
        self._api = Api(self._world, prefix.rstrip("/"), self._triggered)
        self._network = Network()
        self._tls = tls
        self._server: Server | None = None
        # The method and path of every call, including refused ones. A path has its prefix but not its query.
        self.calls: list[tuple[str, str]] = self._network.calls
        # How often each (dag, run id) was created. Deleting a run does not lower it.
        self.created: Counter[tuple[str, str]] = self._world.created
        # The passwords of `admin`, `user` and `viewer`. The last may only read.
        self.passwords: dict[str, str] = self._api.passwords
        # Every call about one of these DAGs is answered 403.
        self.denied_dags: set[str] = self._api.denied_dags

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Starts serving. After `stop`, it comes back on the same port with the same data."""
        self._server = self._server or Server(self.port, self._respond, self._tls)
        self.port = self._server.port
        return self

    def stop(self) -> None:
        if self._server:
            self._server.stop()
            self._server = None
        self.clear_faults()

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}{self._api.prefix}"

    def settings(self, **changes: Any) -> AirflowSettings:
        """Returns the settings that connect dagcue to this fake as `admin`, with any changes."""
        return replace(AirflowSettings("default", self.url, "admin", self.passwords["admin"]), **changes)

    @property
    def version(self) -> str:
        return self._world.version

    @version.setter
    def version(self, version: str) -> None:
        self._world.version = version

    @property
    def major(self) -> int:
        return self._world.major

    @property
    def auto_finish(self) -> bool:
        return self._world.auto_finish

    @auto_finish.setter
    def auto_finish(self, on: bool) -> None:
        with self._world.lock:
            self._world.auto_finish = on
            self._world.schedule()

    @property
    def calls_per_second(self) -> int | None:
        return self._network.calls_per_second

    @calls_per_second.setter
    def calls_per_second(self, limit: int | None) -> None:
        self._network.calls_per_second = limit

    @property
    def throttled(self) -> int:
        """The number of calls that were answered 429."""
        return self._network.throttled

    @property
    def most_in_flight(self) -> int:
        return self._network.most_in_flight

    def add_dag(
        self,
        dag: str,
        paused: bool = False,
        max_active_runs: int = 16,
        params: Mapping[str, Any] | None = None,
        start_date: datetime | None = None,
        schedule: str | None = None,
        tasks: Sequence[str] = ("work",),
        groups: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Adds or replaces a DAG, even a broken or removed one. `params` is {name: {value, schema}}."""
        record = DagRecord(dag, paused, max_active_runs, params or {}, start_date, schedule, tuple(tasks))
        record.groups = groups or {}
        with self._world.lock:
            self._world.dags[dag] = record

    def set_graph(self, dag: str, graph: Mapping[str, tuple[str, Sequence[str]]]) -> None:
        """Replaces a DAG's tasks. `graph` has the operator and the downstream tasks of each."""
        self._world.dags[dag].tasks, self._world.dags[dag].graph = tuple(graph), graph

    def pause(self, dag: str) -> None:
        self._world.dags[dag].paused = True

    def unpause(self, dag: str) -> None:
        with self._world.lock:
            self._world.dags[dag].paused = False
            self._world.schedule()

    def break_dag(self, dag: str) -> None:
        self._world.dags[dag].broken = True

    def remove_dag(self, dag: str) -> None:
        """Acts as if a DAG's file were deleted. The DAG's record and its runs stay."""
        self._world.dags[dag].removed, self._world.dags[dag].broken = True, False

    def add_run(
        self,
        dag: str,
        run_id: str,
        logical_date: datetime | None = None,
        state: str = "queued",
        tasks: Sequence[str] | Mapping[str, str | None] | None = None,
        run_after: datetime | None = None,
        conf: Mapping[str, Any] | None = None,
    ) -> None:
        """Adds a run that dagcue did not launch, and its DAG if that is missing.

        `tasks` is a list of names, whose states follow the run's, or a mapping of names to states. By default
        the run has the DAG's tasks.
        """
        with self._world.lock:
            if dag not in self._world.dags:
                self.add_dag(dag)
            date = logical_date
            if date is None and self.major == 2:
                date = run_after or self.clock()
            names = self._world.dags[dag].tasks if tasks is None else tasks
            run = self._world.create(dag, run_id, date and date.astimezone(UTC), names)
            run.run_after, run.conf = run_after or run.run_after, conf or {}
            self._world.set_state(run, state)
            if isinstance(tasks, Mapping):
                for task, task_state in tasks.items():
                    self.set_task(dag, run_id, task, task_state)

    def set_state(self, dag: str, run_id: str, state: str) -> None:
        """Sets the state of a run and of its unfinished tasks."""
        with self._world.lock:
            self._world.set_state(self._world.runs[dag, run_id], state)

    def set_task(
        self,
        dag: str,
        run_id: str,
        task: str,
        state: str | None,
        try_number: int | None = None,
        map_index: int = -1,
    ) -> None:
        """Sets a task's state, adding the task if the run lacks it. Each new start counts as a try."""
        with self._world.lock:
            record = self._world.task(self._world.runs[dag, run_id], task, map_index)
            self._world.set_task(record, state)
            record.try_number = record.try_number if try_number is None else try_number

    def clear(self, dag: str, run_id: str) -> None:
        with self._world.lock:
            self._world.clear(self._world.runs[dag, run_id])

    def delete_run(self, dag: str, run_id: str) -> None:
        with self._world.lock:
            self._world.delete(self._world.runs[dag, run_id])

    def runs(self, dag: str | None = None) -> list[dict[str, Any]]:
        """Returns the runs as the API gives them, oldest first."""
        with self._world.lock:
            self._world.schedule()
            return [wire.run(run, self.major) for run in self._world.runs.values() if dag in (None, run.dag)]

    def set_pool(self, name: str, slots: int, open_slots: int | None = None) -> None:
        """Creates or replaces a pool. A size of -1 means no limit. By default every pool slot is open."""
        with self._world.lock:
            self._world.pools[name] = (slots, slots if open_slots is None else open_slots)

    def set_health(self, part: str, status: str | None) -> None:
        self._world.health[part] = status

    def token(self, account: str = "admin") -> str:
        """Returns a new bearer token. It is accepted as Airflow 2 too, as a managed Airflow's would be."""
        return self._api.issue_token(account)

    def expire_tokens(self) -> None:
        """Expires the tokens issued so far, so that calls with them are answered 401."""
        self._api.tokens = dict.fromkeys(list(self._api.tokens))

    def rotate_key(self) -> None:
        """Simulates a new signing key, so that calls with the tokens issued so far are answered 403."""
        self._api.tokens = {}

    def guard_everything(self) -> None:
        """Requires credentials on every path, even the version's, as a managed Airflow's gateway does."""
        self._api.guard_everything = True

    def inject(
        self, kind: Kind | Answer, method: str | None = "POST", path: str = TRIGGER, times: int | None = 1
    ) -> Fault:
        """Injects a fault into the next calls that match. By default that is one trigger.

        `path` is a regular expression to search for. A `method` of None matches any, and a `times` of None
        affects every call until the fault is released. If `kind` is an `Answer`, it is sent in place of
        Airflow's.
        """
        fault = Fault(kind, method, path, times)
        self._network.faults.append(fault)
        return fault

    def clear_faults(self) -> None:
        for fault in self._network.faults:
            fault.release()
        self._network.faults = []

    def drop_connections(self) -> None:
        """Closes the keep-alive connections, as a server does when they are idle."""
        if self._server:
            self._server.drop_connections()

    def _triggered(self, dag: str, body: dict[str, Any]) -> None:
        if self.on_trigger:
            self.on_trigger(dag, body)

    def _respond(self, call: Call) -> Answer | None:
        date = format_datetime(self._world.now(), usegmt=True)
        answer = self._network.deliver(call, lambda: self._api.answer(call))
        return answer and replace(answer, headers={"Date": date, **answer.headers})
