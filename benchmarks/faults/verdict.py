"""The verdict on a trial, from dagcue's decisions and the runs that Airflow ended up with."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from benchmarks.faults.workload import Key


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
    """Finds the doubled, lost and stuck decisions. It keeps no decision or run, so both may be streamed.

    Runs are counted by their conf, so that one made under another run id still counts.
    `unlaunched` holds the decisions whose cancel was answered with "cancelled, and no run".
    """
    states: dict[Key, str] = {}
    runless = set(unlaunched)
    for each in decisions:
        key = each["rule"], each["partition"]
        states[key] = each["state"]
        if each["state"] == "cancelled" and each["run"] is None:
            runless.add(key)
    made = Counter((run["conf"]["rule"], run["conf"]["partition"]) for run in runs)
    cancelled = sum(states.get(key) == "cancelled" for key in expected)
    stuck = {key for key in expected if states.get(key) in ("waiting", "ready", "launched")}
    lost = [
        key
        for key in expected - runless - stuck
        if not made[key] or states.get(key) not in ("succeeded", "cancelled")
    ]
    doubled = [key for key, count in made.items() if count > (key in expected and key not in runless)]
    return Verdict(len(expected), made.total(), cancelled, sorted(doubled), sorted(lost), sorted(stuck))
