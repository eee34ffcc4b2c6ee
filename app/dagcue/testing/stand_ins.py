"""Builds a runtime for some rules, with stand-ins in place of everything that dagcue.toml would name."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import Any, NoReturn, ParamSpec, TypeVar

from dagcue.config.channels import ChannelSettings
from dagcue.config.settings import AirflowSettings, Settings, SourceSettings
from dagcue.core.access import DEFAULT, EVERYTHING
from dagcue.core.alerts.messages import AlertText
from dagcue.core.alerts.pages import PagerEvent
from dagcue.core.conditions.dag import Dag
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.sql import ListRows, Rows
from dagcue.core.rules.rule import Rule
from dagcue.gateways.protocols import Gateways
from dagcue.services.operations.startup import build_runtime
from dagcue.services.runtime.runtime import Runtime
from dagcue.testing.airflow import AirflowStandIn
from dagcue.testing.clock import VirtualClock
from dagcue.testing.member_queries import MemberQueries
from dagcue.testing.observations import Observations

P = ParamSpec("P")
T = TypeVar("T")

# Only dagcue.toml knows the operator's limits, so a test has none.
_UNLIMITED = 1_000_000


class _Inline(Executor):
    """Makes each call at once on the caller's thread, so that a test always goes the same way."""

    def __init__(self, name: str, threads: int | None = None) -> None:
        """Takes the arguments of `NewExecutor`, and needs neither."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


class _ListingSource:
    """A `Source` that only lists members. No check reaches it, because `Observations` answers first."""

    def __init__(self, member_queries: MemberQueries) -> None:
        self._member_queries = member_queries

    def read(self, read: Hashable) -> Rows | Unreadable:
        return self._member_queries.read(read) if isinstance(read, ListRows) else self.probe()

    def probe(self) -> Unreadable:
        return Unreadable("a test has no sources")

    def settings_error(self) -> None:
        """Finds no error, since it uses no setting."""

    def close(self) -> None:
        """Does nothing, since it has no connection."""


class _SilentChannel:
    """A `Channel` that takes every message. Tests look at the stored alerts."""

    is_pager = False

    def send_json(self, alert: Mapping[str, Any], message_id: str) -> None:
        """Drops the message, and reports no failure."""

    def send_text(self, text: AlertText) -> None:
        """Drops the message, and reports no failure."""

    def send_event(self, event: PagerEvent) -> None:
        """Drops the event, and reports no failure."""


class StandIns:
    """The outside world of some rules, in which each of their teams is granted everything."""

    def __init__(self, rules: Sequence[Rule], clock: VirtualClock) -> None:
        self.rules, self.clock = rules, clock
        self._uses = [use for rule in rules for use in rule.uses]
        tasks: dict[str, set[str]] = defaultdict(set)
        for condition in (each for rule in rules for each in rule.named.values()):
            if isinstance(condition, Dag) and (task := condition.task or condition.task_group):
                tasks[condition.dag].add(task)
        pools = {rule.launch.pool for rule in rules if rule.launch and rule.launch.pool}
        names = {use.name for use in self._uses if use.kind == "airflow"}
        self.airflows = {name: AirflowStandIn(clock, tasks, pools) for name in sorted(names)}
        self.observations = Observations(rules, self.airflows)
        self.member_queries = MemberQueries()

    def build_runtime(self, database: str, admin_token: str) -> Runtime:
        gateways = Gateways(
            airflow=lambda settings, _: self.airflows[settings.name],
            source=lambda _: _ListingSource(self.member_queries),
            channel=lambda _: _SilentChannel(),
            queue=_no_queue,
            executor=_Inline,
            observer=self.observations,
        )
        return build_runtime(self._settings(database, admin_token), self.clock, gateways)

    def _settings(self, database: str, admin_token: str) -> Settings:
        channels = {name for rule in self.rules for each in rule.notify for name in each.channels}
        channels |= {name for rule in self.rules for each in rule.deadlines for name in each.channels}
        return Settings(
            database,
            admin_token=admin_token,
            airflow={
                name: AirflowSettings(name, "", max_per_second=_UNLIMITED, max_queued=_UNLIMITED)
                for name in self.airflows
            },
            sources={
                use.name: SourceSettings(use.name, use.source_types[0], "")
                for use in self._uses
                if use.kind == "source"
            },
            channels={name: ChannelSettings(name) for name in channels},
            teams={name: replace(EVERYTHING, name=name) for name in {DEFAULT, *(r.team for r in self.rules)}},
        )


def _no_queue(_: object) -> NoReturn:
    raise ValueError("A simulation reads no queue. Emit its events instead.")
