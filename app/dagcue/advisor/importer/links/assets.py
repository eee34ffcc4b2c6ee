"""Reads an asset or dataset schedule as `dag` conditions on the tasks that have those assets as outlets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.schedules.timing import Timing
from dagcue.advisor.importer.translation import Difference, non_empty
from dagcue.advisor.importer.values import CallResult, Dag, Task, Untranslatable, flatten, require_known
from dagcue.core.text import join_names
from dagcue.core.time.alignment import bounds
from dagcue.core.time.instant import DAY
from dagcue.core.time.partition import Grain
from dagcue.core.time.timeline import Timeline

_ALL, _ANY = ("AssetAll", "DatasetAll"), ("AssetAny", "DatasetAny")
_SINGLE = ("Asset", "Dataset", "Asset.ref")
_LENGTHS = {Grain.DAY: DAY, Grain.HOUR: timedelta(hours=1)}
_RUNS_COMPARED = 200
_MAX_NESTING = 10


@dataclass(frozen=True)
class Producer:
    dag: str
    task: Task


@dataclass(frozen=True)
class Needs:
    """The tasks that an asset schedule waits for: all of its parts, or any one."""

    needs_all: bool
    parts: tuple["Needs | Producer", ...]

    @property
    def dags(self) -> list[str]:
        """The DAGs that update the assets."""
        found = (dag for each in self.parts for dag in (each.dags if isinstance(each, Needs) else [each.dag]))
        return list(dict.fromkeys(found))

    @property
    def joins(self) -> bool:
        """Whether a run ever needs more than one update."""
        is_join = self.needs_all and len(self.parts) > 1
        return is_join or any(each.joins for each in self.parts if isinstance(each, Needs))


@dataclass(frozen=True)
class AssetRule:
    """What stands for an asset schedule in a rule. The conditions' names are not unique yet."""

    grain: Grain
    conditions: list[dict[str, Any]]
    # The rule's `wait` and `corrections`.
    fields: dict[str, Any]
    differences: list[Difference]
    # Roughly when the DAG runs, if its producers all run alike.
    timing: Timing | None


def is_asset_schedule(schedule: Any) -> bool:
    if isinstance(schedule, list | tuple):
        return bool(schedule)
    return isinstance(schedule, CallResult) and _kind(schedule) in (*_ALL, *_ANY, *_SINGLE, "AssetAlias")


def _kind(value: CallResult) -> str:
    return ".".join(value.name.split(".")[-2:]) if value.kind == "ref" else value.kind


def _ids(asset: Any) -> set[str]:
    """Returns an asset's name and URI, as far as they are known."""
    if not isinstance(asset, CallResult) or _kind(asset) not in _SINGLE:
        return set()
    given = (*asset.args[:2], asset.kwargs.get("name"), asset.kwargs.get("uri"))
    # Airflow drops a slash at the end of a URI.
    return {each.rstrip("/") for each in given if isinstance(each, str)}


def find_needs(schedule: Any, dags: Mapping[str, Dag]) -> Needs:
    """Returns the tasks of these DAGs that the schedule waits for, or raises `Untranslatable`."""
    outlets = [
        (_ids(asset), Producer(name, task))
        for name, dag in dags.items()
        for task in dag.tasks
        for asset in flatten(task.get("outlets", []))
    ]

    def distinct(values: Iterable[Any], depth: int) -> tuple[Needs, ...]:
        # One task often updates several of the assets.
        return tuple(dict.fromkeys(needs(each, depth) for each in values))

    def needs(value: Any, depth: int) -> Needs:
        if isinstance(value, list | tuple) and depth:
            return Needs(True, distinct(value, depth - 1))
        if isinstance(value, CallResult) and value.kind in (*_ALL, *_ANY) and value.args and depth:
            return Needs(value.kind in _ALL, distinct(value.args, depth - 1))
        if not (ids := _ids(value)):
            message = "one of its assets is an alias, or is known only by running the file"
            raise Untranslatable(message, Cause.UNKNOWN_VALUE)
        if not (producers := dict.fromkeys(producer for known, producer in outlets if known & ids)):
            # A URI is not quoted, since it may hold a password.
            raise Untranslatable("no task in these files has one of its assets as an outlet")
        return Needs(False, tuple(producers))

    return needs(schedule, _MAX_NESTING)


def asset_rule(needs: Needs, timings: Mapping[str, Timing], now: datetime) -> AssetRule:
    """Returns the conditions for the tasks, or raises `Untranslatable` if no partition can join them."""
    grain, shifts = _line_up(needs.dags, timings, now)
    if needs.joins and shifts is None:
        raise Untranslatable(
            f"it needs updates from {join_names(needs.dags)}, which are not known to run once each "
            "on the same days or hours, and a rule joins its inputs by date"
        )
    whole = _condition(needs, shifts if needs.joins and shifts else {})
    is_plain_list = whole["type"] == "group" and whole.get("at_least") == len(whole["of"])
    message = f"Only the tasks of {join_names(needs.dags)} start it, and it gets no triggering events."
    differences = [
        Difference(False, message, "If anything else updates its assets, add a condition for that.")
    ]
    if needs.joins:
        message = f"Airflow took each asset's next update, of any date. The rule takes those of one {grain}."
        differences.append(Difference(False, message, "Nothing, unless it must run when a date is missing."))
    # Without a join each update starts a run, so a second one for a partition must launch again.
    fields = {"wait": {"timeout": "7d"}} if needs.joins else {"corrections": {"action": "rerun"}}
    runs_once = shifts is not None and (len(needs.dags) == 1 or is_plain_list)
    timing = replace(timings[needs.dags[0]], intervals=False, at_midnight=False) if runs_once else None
    return AssetRule(grain, whole["of"] if is_plain_list else [whole], fields, differences, timing)


def _line_up(
    dags: list[str], timings: Mapping[str, Timing], now: datetime
) -> tuple[Grain, dict[str, int] | None]:
    """Returns the grain that suits the DAGs, and the shift of each if they all run in the same partitions."""
    known = {dag: timings[dag] for dag in dags if dag in timings}
    days = ([tick for tick, _ in _starts(each, Grain.DAY, now)] for each in known.values())
    grain = Grain.DAY if all(len(set(each)) == len(each) for each in days) else Grain.HOUR
    starts = {dag: list(_starts(each, grain, now)) for dag, each in known.items()}
    ticks = {tuple(tick for tick, _ in each) for each in starts.values()}
    lags = {
        dag: {(logical - tick) // _LENGTHS[grain] for tick, logical in each} for dag, each in starts.items()
    }
    if (
        len(known) < len(dags)
        or len(ticks) > 1
        or any(len(set(each)) < len(each) for each in starts.values())
    ):
        return grain, None
    if len({tuple(each) for each in starts.values()}) == 1:
        return grain, dict.fromkeys(dags, 0)
    if any(len(each) != 1 for each in lags.values()):
        return grain, None
    return grain, {dag: min(lags[dag]) - min(lags[dags[0]]) for dag in dags}


def _starts(timing: Timing, grain: Grain, now: datetime) -> Iterator[tuple[datetime, datetime]]:
    """Yields the start of the UTC day or hour of each coming run's tick, and that of its logical date."""
    timeline = Timeline(UTC, grain)
    since = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(seconds=1)
    for firing in islice(timing.firings.after(since), _RUNS_COMPARED):
        run = timing.run_at(firing.at)
        yield bounds(timeline.containing(run.tick))[0], bounds(timeline.containing(run.logical))[0]


def _condition(part: Needs | Producer, shifts: Mapping[str, int]) -> dict[str, Any]:
    if isinstance(part, Producer):
        require_known(part.task.args.get("task_id"), str, "producer's task_id")
        fields = {"name": f"{part.dag}_{part.task.id}", "type": "dag", "dag": part.dag, "task": part.task.id}
        return fields | non_empty(shift=shifts.get(part.dag))
    members = [_condition(each, shifts) for each in part.parts]
    if len(members) == 1:
        return members[0]
    return {"type": "group", **({"at_least": len(members)} if part.needs_all else {}), "of": members}
