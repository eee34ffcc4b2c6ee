"""Compares what a rule's conditions read for one partition with what a sensor asked for in that run."""

import glob
import re
import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from dagcue.core.conditions.base import Condition, ReadContext
from dagcue.core.conditions.dag import Dag, UpstreamRun
from dagcue.core.conditions.evidence import Observation
from dagcue.core.conditions.file import Files
from dagcue.core.conditions.http import Http
from dagcue.core.conditions.sql import Sql
from dagcue.core.conditions.time_of_day import TimeOfDay
from dagcue.core.rules.rule import Rule
from dagcue.core.time.alignment import bounds
from dagcue.core.time.timeline import Tick

Asked = dict[str, Any]

_DATE = re.compile(r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)(?!\d)")
_METASTORE = """
    CREATE TABLE DBS (DB_ID, NAME); CREATE TABLE TBLS (TBL_ID, DB_ID, TBL_NAME);
    CREATE TABLE PARTITIONS (TBL_ID, PART_NAME);
"""


class Wrong(Exception):
    """Raised when the rule misses something that the sensor waited for."""


class Wider(Exception):
    """Raised when the rule accepts what the sensor did, and may accept something else in its place."""


class Unchecked(Exception):
    """Raised when the check cannot tell."""


@dataclass
class Reads:
    """The reads that a rule makes at one tick. `unclaimed` has those that no sensor has accounted for."""

    rule: Rule
    tick: Tick
    # The logical dates of each DAG that Airflow could schedule, as sorted timestamps.
    upstreams: Mapping[str, list[float]]
    unclaimed: set[tuple[str, str]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._reads = [
            read for each in self.rule.named.values() if not each.members for read in self._of(each)
        ]
        self.unclaimed = {(condition.name, context.partition.key) for condition, context in self._reads}

    def _of(self, condition: Condition) -> Iterator[tuple[Any, ReadContext]]:
        own = self.rule.timeline
        timeline = condition.timeline_of_parts(own)
        for part in condition.parts(own, self.tick.partition):
            start, end = (edge.astimezone(own.zone).isoformat() for edge in bounds(part))
            scope = {"partition": {"key": part.key, "start": start, "end": end}}
            yield (
                condition,
                ReadContext("", "", own, timeline, part, scope, frozenset(), (), False, self.tick.at),
            )

    def compare(self, kind: str, asked: Asked) -> None:
        """Raises `Wrong`, `Wider` or `Unchecked` unless the rule reads just what the sensor asked for."""
        paths = [
            asked[name]
            for name in ("filepath", "bucket_key", "object", "prefix", "blob_name")
            if name in asked
        ]
        if "dates" in asked:
            self._compare_runs(asked)
        elif "time" in asked:
            self._compare_time(_instant(asked["time"]))
        elif kind == "NamedHivePartitionSensor":
            for name in asked["partition_names"]:
                self._claim(Sql, name, _finds_partition)
        elif kind.startswith(("Sql", "SQL", "BigQuery", "Hive", "Metastore")):
            self._claim(Sql, " ".join(map(str, asked.values())), _has_same_dates)
        elif "endpoint" in asked:
            self._claim(Http, asked["endpoint"], _fetches)
        elif paths:
            for path in paths[0] if isinstance(paths[0], list) else paths:
                self._claim(Files, path, _lists)
        else:
            raise Unchecked(f"the check does not know {kind}")

    def _claim(self, kind: type, wanted: Any, test: Callable[[Any, ReadContext, Any], bool]) -> list[Any]:
        """Returns the reads of that kind which pass the test. Raises `Wrong` if there is none."""
        found = [read for read in self._reads if isinstance(read[0], kind) and test(*read, wanted)]
        if not found:
            raise Wrong(f"no condition reads {wanted}")
        self.unclaimed -= {(condition.name, context.partition.key) for condition, context in found}
        return found

    def _compare_runs(self, asked: Asked) -> None:
        dag, group = asked["external_dag_id"], asked.get("external_task_group_id")
        tasks = asked.get("external_task_ids") or [asked.get("external_task_id")]
        claims = [
            (date, self._claim(Dag, (dag, task, group, _instant(date)), _accepts))
            for task in tasks
            for date in asked["dates"]
        ]
        if not (dates := self.upstreams.get(dag)):
            raise Wider("the upstream's schedule is not in the files")
        for date, reads in claims:
            condition, context = reads[0]
            span = condition.ask(context)
            near = dates[
                bisect_left(dates, span.start.timestamp()) : bisect_right(dates, span.end.timestamp())
            ]
            if any(_counts(condition, context, _instant(each)) for each in near if each != date):
                raise Wider("it also takes another scheduled run")

    def _compare_time(self, target: datetime) -> None:
        def is_met_then(condition: TimeOfDay, context: ReadContext, wanted: datetime) -> bool:
            return (condition.observe(None, context).look_again_at or self.tick.at) == wanted

        # A sensor that no run has to wait for needs no condition.
        if target > self.tick.at or any(isinstance(condition, TimeOfDay) for condition, _ in self._reads):
            self._claim(TimeOfDay, max(target, self.tick.at), is_met_then)


def _instant(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)


def _accepts(condition: Dag, context: ReadContext, wanted: tuple[Any, ...]) -> bool:
    is_same_task = (condition.dag, condition.task, condition.task_group) == wanted[:3]
    return is_same_task and _counts(condition, context, wanted[3])


def _counts(condition: Dag, context: ReadContext, logical: datetime) -> bool:
    """Returns whether the condition would ask for and count a run with this logical date."""
    span = condition.ask(context)
    if not span.start <= logical <= span.end:
        return False
    seen = condition.observe((UpstreamRun("run", condition.states[0], logical, logical, logical),), context)
    return isinstance(seen, Observation) and seen.value == 1


def _lists(condition: Files, context: ReadContext, path: str) -> bool:
    """Returns whether the glob is the end of the path, which may begin with the source's own folder."""
    pattern = condition.ask(context).pattern.rstrip("*/")
    return any(f"/{each.rstrip('*/')}".endswith(f"/{pattern}") for each in (path, glob.escape(path)))


def _fetches(condition: Http, context: ReadContext, endpoint: str) -> bool:
    return condition.ask(context).path.partition("?")[0] == "/" + endpoint.partition("?")[0].lstrip("/")


def _has_same_dates(condition: Sql, context: ReadContext, text: str) -> bool:
    query = re.sub(
        r":(partition|start|end)\b",
        lambda bind: context.scope["partition"][bind[1].replace("partition", "key")],
        condition.query,
    )
    return set(_DATE.findall(query)) == set(_DATE.findall(text))


def _finds_partition(condition: Sql, context: ReadContext, name: str) -> bool:
    """Returns whether the query finds anything in a metastore that holds only this partition."""
    table, _, partition = name.partition("/")
    schema, _, table = table.lower().rpartition(".")
    if f"'{table}'" not in condition.query:
        return False
    with closing(sqlite3.connect(":memory:")) as metastore:
        metastore.executescript(_METASTORE)
        metastore.execute("INSERT INTO DBS VALUES (1, ?)", [schema or "default"])
        metastore.execute("INSERT INTO TBLS VALUES (2, 1, ?)", [table])
        metastore.execute("INSERT INTO PARTITIONS VALUES (2, ?)", [partition])
        return bool(metastore.execute(condition.query, {"partition": context.partition.key}).fetchone()[0])
