"""The benchmark of a long history: launches and list pages, with many past decisions and events."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.speed.bench import LIFTED, Bench, fake_airflow, in_parallel, in_turns
from benchmarks.speed.database import SEEDS
from benchmarks.speed.results import Result, at_most, cost_against_release, ms, p50
from benchmarks.speed.service import Service, event, rule
from sandbox.fake_airflow import FakeAirflow
from sandbox.tether import wait_until

_LAUNCH = "event to POST"
_LISTS = (
    "decisions",
    "decisions?rule=rule-3",
    "decisions?state=succeeded",
    "decisions?state=failed",
    "decisions?team=default",
    "decisions?partition=seed-3",
    "events",
    "events?type=type.3",
)


def past(bench: Bench) -> Iterator[Result]:
    """Asks three installations in turns: a short history, a long one, and the release with a short one."""
    short, long = bench.size(200_000, SEEDS), bench.size(2_000_000, SEEDS)
    with ExitStack() as stack:
        airflows = {}
        for is_release in (False, False, True):
            airflow = stack.enter_context(fake_airflow())
            dagcue = stack.enter_context(bench.dagcue(airflow.settings(), released=is_release, **LIFTED))
            airflows[dagcue] = airflow
        small, large, released = sides = list(airflows)
        in_parallel(_fill, sides, [short, long, short])
        took: dict[tuple[Service, str], list[float]] = defaultdict(list)
        for dagcue in in_turns(sides, bench.size(80, 5)):
            took[dagcue, _LAUNCH].append(_time_launch(dagcue, airflows[dagcue]))
            time.sleep(0.05)
            for path in _LISTS:
                began = time.perf_counter()
                dagcue.api("GET", f"/v1/{path}")
                took[dagcue, path].append(time.perf_counter() - began)
    median = {key: p50(times) for key, times in took.items()}

    def compare(ours: Service, base: Service) -> Iterator[tuple[str, float, str, str]]:
        """Yields the name, the ratio and both times, for a launch and for the page that compares worst."""
        worst = max(_LISTS, key=lambda path: median[ours, path] / median[base, path])
        for what, name in ((_LAUNCH, _LAUNCH), (worst, f"the worst of {len(_LISTS)} list pages (`{worst}`)")):
            yield (
                name,
                median[ours, what] / median[base, what],
                ms(median[ours, what]),
                ms(median[base, what]),
            )

    for name, ratio, ours, base in compare(large, small):
        yield at_most(
            1.2, f"{long:,} past decisions and events: {name}", ratio, ours, f"at {short:,}: {base}"
        )
    for name, ratio, ours, base in compare(small, released):
        yield cost_against_release(f"{short:,} past decisions and events: {name}", ratio, ours, base)


def _time_launch(dagcue: Service, airflow: FakeAirflow) -> float:
    arrived: list[float] = []
    airflow.on_trigger = lambda dag, body: arrived.append(time.perf_counter())
    began = time.perf_counter()
    dagcue.sender.api("POST", "/v1/events", {"type": "type.0"})
    return wait_until(lambda: arrived, "a launch", 60, 0.005)[0] - began


def _fill(dagcue: Service, size: int) -> None:
    """Gives dagcue a history of that size, by copying decisions and events that it wrote itself."""
    dagcue.save([rule(f"rule-{n}", event(f"type.{n}")) for n in range(SEEDS)])
    dagcue.send([{"type": f"type.{n}", "id": f"seed-{n}", "data": {"rows": n}} for n in range(SEEDS)])
    wait_until(lambda: dagcue.database.decisions("succeeded") == SEEDS, "the seeds", 60)
    dagcue.stop()
    dagcue.database.multiply_history(size)
    dagcue.start()
    dagcue.settle()
