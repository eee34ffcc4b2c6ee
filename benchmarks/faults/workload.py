"""The rules and events of a trial, and the verdict on what Airflow ended up with."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

Key = tuple[str, str]

_FIRST_HOUR = datetime(2020, 1, 1, tzinfo=UTC)
_CONF = {"rule": "{{ rule }}", "partition": "{{ partition.key }}"}


def _event(name: str) -> dict[str, str]:
    return {"name": name.replace(".", "_"), "type": "event", "event": name}


def rules(dag: str) -> list[dict[str, Any]]:
    """Returns four rules: a join, a source read under a limit, and two whose logical dates collide."""
    query = {"name": "q", "type": "sql", "source": "warehouse", "query": "SELECT 1", "otherwise": "skip"}
    shapes: dict[str, tuple[str, list[Any], dict[str, Any]]] = {
        "joined": ("key", [_event("key.a"), _event("key.b")], {}),
        "limited": ("key", [_event("key.a"), query], {"max_running": 25}),
        "hourly-1": ("hour", [_event("hour.a")], {}),
        "hourly-2": ("hour", [_event("hour.a")], {}),
    }
    return [
        {
            "name": name,
            "partition": {"grain": grain},
            "conditions": conditions,
            "wait": {"every": "1s"},
            "launch": {"dag": dag, "conf": _CONF, **launch},
        }
        for name, (grain, conditions, launch) in shapes.items()
    ]


def events(decisions: int, chance: random.Random) -> tuple[list[dict[str, str]], set[Key]]:
    """Returns shuffled events, a third of them repeated, and the decisions that they should open."""
    sent, expected = [], set()
    for number in range(-(-decisions // 4)):
        key, hour = f"k{number}", f"{_FIRST_HOUR + timedelta(hours=number):%Y-%m-%dT%H:%M:%SZ}"
        sent += [{"type": kind, "id": key, "partition": key} for kind in ("key.a", "key.b")]
        sent.append({"type": "hour.a", "id": hour, "partition": hour})
        expected |= {("joined", key), ("limited", key), ("hourly-1", hour), ("hourly-2", hour)}
    sent += chance.sample(sent, len(sent) // 3)
    chance.shuffle(sent)
    return sent, expected


@dataclass(frozen=True)
class Verdict:
    decisions: int
    runs: int
    cancelled: int
    # Those with two runs, or with one after a cancel that was acknowledged as having no run.
    doubled: list[Key]
    lost: list[Key]
    stuck: list[Key]

    @property
    def holds(self) -> bool:
        return not (self.doubled or self.lost or self.stuck)


def judge(
    expected: set[Key],
    decisions: Iterable[Mapping[str, Any]],
    runs: Iterable[Mapping[str, Any]],
    unlaunched: set[Key],
) -> Verdict:
    """Finds the doubled, lost and stuck decisions.

    Runs are counted by their conf, so that one made under another run id still counts.
    `unlaunched` holds the decisions whose cancel was answered with "cancelled, and no run".
    """
    made = Counter((run["conf"]["rule"], run["conf"]["partition"]) for run in runs)
    stored = {(each["rule"], each["partition"]): each for each in decisions}
    states = {key: stored[key]["state"] if key in stored else None for key in expected}
    cancelled = {key for key in expected if states[key] == "cancelled"}
    runless = unlaunched | {key for key in cancelled if stored[key]["run"] is None}
    stuck = {key for key in expected if states[key] in ("waiting", "ready", "launched")}
    lost = [
        key
        for key in expected - runless - stuck
        if not made[key] or states[key] not in ("succeeded", "cancelled")
    ]
    doubled = [key for key, count in made.items() if count > (key in expected and key not in runless)]
    return Verdict(len(expected), made.total(), len(cancelled), sorted(doubled), sorted(lost), sorted(stuck))
