"""Benchmarks of a rule with many held decisions: launching them, and deleting the rule.

They are one row because they share the backlog, which takes longer to build than to measure.
"""

import time
from collections.abc import Iterator

from benchmarks.speed.bench import Bench, in_parallel, in_turns
from benchmarks.speed.cpu import Cpu
from benchmarks.speed.neighbours import busy_rule
from benchmarks.speed.probe import Probe, two_teams
from benchmarks.speed.results import Result, at_most
from benchmarks.speed.service import SEEDING_SECONDS, Json, event
from sandbox.tether import wait_until

_ROUNDS = 3
_LAUNCHES_A_TURN = 50
_LONGEST_TURN_SECONDS = 10
# Both launch one run at a time. The second has no `max_running`, which would hold its decisions before
# `order` was looked at.
_ANY = {"max_running": 1}
_SEQUENTIAL = {"order": "sequential"}


def backlog(bench: Bench) -> Iterator[Result]:
    """Compares the CPU for a launch from three backlogs, and then deletes the rule of the largest."""
    few, many = bench.size(5000), bench.size(50_000, 20)
    launches = bench.size(_LAUNCHES_A_TURN, 5)
    with two_teams(bench) as large:
        with two_teams(bench) as small, two_teams(bench) as sequential:
            sides = [small, large, sequential]
            # These are launched during the measurement, so that the backlog never falls below its size.
            spare = _ROUNDS * launches
            in_parallel(_fill, sides, [few + spare, many + spare, few + spare], [_ANY, _ANY, _SEQUENTIAL])
            cpu, launched = dict.fromkeys(sides, Cpu()), dict.fromkeys(sides, 0)
            for side in in_turns(sides, _ROUNDS):
                used, count = _drain(side, launches)
                cpu[side] += used
                launched[side] += count
        each = {side: cpu[side] / launched[side] for side in sides}
        for side, work, baseline in (
            (large, f"CPU for a launch, {many:,} held", f"{few:,} held"),
            (sequential, f"CPU for a launch, {few:,} held, `order: sequential`", "`any`"),
        ):
            ratio = each[side].total / each[small].total
            ours = f"{each[side]}, {launched[side]} launches"
            yield at_most(2, work, ratio, ours, f"{baseline}: {each[small]}")
        yield _delete(large, many)


def _fill(probe: Probe, size: int, launch: Json) -> None:
    """Holds that many decisions behind one unfinished run."""
    dagcue = probe.dagcue
    probe.airflow.auto_finish = False
    dagcue.save([busy_rule("held", event("busy"), launch=launch)])
    dagcue.send([{"type": "busy", "id": f"k{n:06}"} for n in range(size + 1)])
    wait_until(lambda: dagcue.database.decisions("ready") == size, "the backlog", SEEDING_SECONDS, 1)
    dagcue.settle()


def _drain(probe: Probe, launches: int) -> tuple[Cpu, int]:
    """Ends runs until that many more have launched, or time is up. Returns the CPU used, and the number."""
    before, until, count = probe.dagcue.cpu(), time.monotonic() + _LONGEST_TURN_SECONDS, 0
    while count < launches and time.monotonic() < until:
        probe.finish_run()
        count += 1
    wait_until(lambda: probe.dagcue.database.launched_run("etl"), "the last launch", 300, 0.005)
    # Whatever the launches left to do belongs to them too.
    probe.dagcue.wait_until_at_rest()
    return probe.dagcue.cpu() - before, count


def _delete(probe: Probe, size: int) -> Result:
    dagcue = probe.dagcue
    # A new process has not grown by building the backlog, so its peak memory is the delete's.
    dagcue.restart()

    def work(_: int) -> None:
        dagcue.api("DELETE", "/v1/rules/held")
        probe.wait_for(lambda: not dagcue.api("GET", "/v1/decisions?rule=held&state=ready&limit=1")["items"])

    return probe.beside(f"deleting a rule with {size:,} ready decisions", work, repeat=False, seconds=20)
