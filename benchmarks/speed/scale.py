"""Benchmarks of size: many rules, many waiting decisions, and a long history."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg

from benchmarks.speed.bench import LIFTED, Bench, Result, Service, cpu_seconds, ms, on_event, p50, timed
from dagcue.store.decision_rows import decisions
from dagcue.store.events import events
from dagcue.store.matches import matches
from sandbox.fake_airflow import FakeAirflow
from sandbox.tether import wait_until

_RULES = 10_000
_IDLE_SECONDS = 60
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


def tick(bench: Bench) -> Iterator[Result]:
    """Times 10,000 rules that are due at once, in a new process that has parsed none of them yet."""
    passed = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=2)
    fields: dict[str, Any] = {"schedule": {"cron": f"{passed.minute} {passed.hour} * * *"}}
    launch = {"launch": {"dag": "etl", "conf": {"day": "{{ partition.key }}"}}}
    with bench.fake_airflow() as airflow, bench.dagcue(airflow.settings()) as dagcue:
        dagcue.save(
            [on_event(f"rule-{n}", f"type.{n}", grain="day", **fields) | launch for n in range(_RULES)]
        )
        dagcue.send([{"type": f"type.{n}", "time": passed.isoformat()} for n in range(_RULES)])
        wait_until(lambda: not dagcue.count("events WHERE routed_at IS NULL"), "routing", 300)
        dagcue.stop()
        dagcue.start()
        time.sleep(3)
        # Saving them takes longer than a tick can be aimed at, so the tick just passed is made due.
        dagcue.sql(f"UPDATE rules SET next_tick_at = '{passed.isoformat()}'")
        began = time.perf_counter()
        wait_until(
            lambda: dagcue.count("decisions WHERE decided_at IS NOT NULL") == _RULES, "the tick", 300, 0.25
        )
        took = time.perf_counter() - began
        dagcue.stop()
        floor = _bare_inserts(dagcue)
    ours, bare = (
        f"all decided in {took:.1f} s ({took / floor:.1f}x)",
        f"10,000 durable inserts: {floor:.1f} s",
    )
    yield Result("10,000 rules due at one tick", ours, bare, "20 s", took <= 20)


def _bare_inserts(dagcue: Service) -> float:
    with psycopg.connect(dagcue.database, autocommit=True) as db:
        db.execute("CREATE TABLE bare (id int PRIMARY KEY)")
        began = time.perf_counter()
        for n in range(_RULES):
            db.execute("INSERT INTO bare VALUES (%s)", [n])
        return time.perf_counter() - began


def checks(bench: Bench) -> Iterator[Result]:
    """Measures all of dagcue's CPU for each check, while 200 conditions each query PostgreSQL every 2 s."""
    url = bench.postgres.create_database()
    query = "SELECT count(*) FROM orders WHERE n = {}"
    with psycopg.connect(url, autocommit=True) as warehouse:
        warehouse.execute("CREATE TABLE orders (n int)")
        began = time.process_time()
        for n in range(2000):
            warehouse.execute(query.format(n).encode()).fetchall()
        floor = (time.process_time() - began) / 2000
    source = f'[sources.warehouse]\ntype = "sql"\nurl = "{url}"\n'
    with bench.fake_airflow() as airflow, bench.dagcue(airflow.settings(), source) as dagcue:
        for n in range(200):
            condition = {"name": "q", "type": "sql", "source": "warehouse", "query": query.format(n)}
            dagcue.save(
                [on_event(f"rule-{n}", grain="day", wait={"every": "2s"}) | {"conditions": [condition]}]
            )
            dagcue.api("POST", f"/v1/rules/rule-{n}/decisions", {"partition": "2026-01-01"})
        time.sleep(6)
        # A check raises the revision twice: when it is claimed, and when it is stored.
        made = "SELECT sum(revision) / 2.0 FROM decisions"
        before = cpu_seconds(dagcue.processes()), dagcue.sql(made)[0][0]
        time.sleep(20)
        each = (cpu_seconds(dagcue.processes()) - before[0]) / float(dagcue.sql(made)[0][0] - before[1])
    yield Result(
        "200 waiting SQL conditions",
        f"{ms(each)} of CPU a check",
        f"the bare query: {floor * 1000:.2f} ms",
        "5 ms",
        each < 0.005,
    )


def idle(bench: Bench) -> Iterator[Result]:
    """Measures a process at rest. It saved the rules and opened the decisions, so its caches are full."""
    with bench.fake_airflow() as airflow, bench.dagcue(airflow.settings()) as dagcue:
        dagcue.save([on_event(f"rule-{n}", f"type.{n}", "never") for n in range(_RULES)])
        for key in range(10):
            dagcue.send([{"type": f"type.{n}", "id": f"k{key}"} for n in range(_RULES)])
        checked = "decisions WHERE due_at > now() + interval '1 hour'"
        wait_until(lambda: dagcue.count(checked) == 10 * _RULES, "100,000 waiting decisions", 900, 2)
        with bench.dagcue(airflow.settings()) as empty:
            time.sleep(5)
            airflow.calls.clear()
            before = {each: cpu_seconds(each.processes()) for each in (dagcue, empty)}
            time.sleep(_IDLE_SECONDS)
            (share, memory), (its_share, its_memory) = (_at_rest(*each) for each in before.items())
            calls = len(airflow.calls)
    ours = f"{share:.1%} of a core, {memory:.0f} MB (PSS), {calls} Airflow calls"
    floor = f"with none: {its_share:.1%}, {its_memory:.0f} MB"
    met = share < 0.02 and memory < 300 and not calls
    yield Result("10,000 rules and 100,000 decisions waiting", ours, floor, "2%, 300 MB, no call", met)


def _at_rest(dagcue: Service, cpu_before: float) -> tuple[float, float]:
    """Returns the share of a core that it has used since `cpu_before`, and its memory in megabytes."""
    memory = sum(each.memory_full_info().pss for each in dagcue.processes())
    return (cpu_seconds(dagcue.processes()) - cpu_before) / _IDLE_SECONDS, memory / 1e6


def past(bench: Bench) -> Iterator[Result]:
    """Compares two installations, one with ten times the history of the other, by asking them in turns."""
    with ExitStack() as stack:
        airflow = stack.enter_context(bench.fake_airflow())
        sizes = {
            size: stack.enter_context(bench.dagcue(airflow.settings(), **LIFTED))
            for size in (200_000, 2_000_000)
        }
        for size, dagcue in sizes.items():
            _fill(dagcue, size)
        took: dict[tuple[str, int], list[float]] = defaultdict(list)
        chance = random.Random(1)
        for _ in range(100):
            for size, dagcue in chance.sample(list(sizes.items()), 2):
                took["launch", size].append(_launch(dagcue, airflow))
                time.sleep(0.05)
                for path in _LISTS:
                    with timed(took[path, size]):
                        dagcue.api("GET", f"/v1/{path}")
    ratios = {what: p50(took[what, 2_000_000]) / p50(took[what, 200_000]) for what in ("launch", *_LISTS)}
    worst = max(_LISTS, key=ratios.__getitem__)
    for what, work in (
        ("launch", "event to POST"),
        (worst, f"the worst of {len(_LISTS)} list pages (`{worst}`)"),
    ):
        ours, floor = (
            f"{ms(p50(took[what, 2_000_000]))} ({ratios[what]:.2f}x)",
            f"at 200,000: {ms(p50(took[what, 200_000]))}",
        )
        yield Result(f"2 million past decisions and events: {work}", ours, floor, "1.2x", ratios[what] <= 1.2)


def _launch(dagcue: Service, airflow: FakeAirflow) -> float:
    arrived: list[float] = []
    airflow.on_trigger = lambda dag, body: arrived.append(time.perf_counter())
    began = time.perf_counter()
    dagcue.sender.api("POST", "/v1/events", {"type": "type.0"})
    return wait_until(lambda: arrived, "a launch", 60, 0.005)[0] - began


def _fill(dagcue: Service, size: int) -> None:
    """Gives dagcue a history of that size, by copying ten decisions and events that it wrote itself."""
    dagcue.save([on_event(f"rule-{n}", f"type.{n}") for n in range(10)])
    dagcue.send([{"type": f"type.{n}", "id": f"seed-{n}", "data": {"rows": n}} for n in range(10)])
    wait_until(lambda: dagcue.count("decisions WHERE state = 'succeeded'") == 10, "the seeds", 60)
    # The copies are one second apart, and the newest is an hour old.
    ago = f"- interval '1 hour' - interval '1 second' * ({size} - 10 * n)"
    copies = {
        decisions: {"id": "id + 10 * n", "partition": "partition || '-' || n", "run_id": "run_id || n"},
        events: {"serial": "serial + 10 * n", "id": "id || '-' || n"},
        matches: {"event": "event + 10 * n", "slot": "slot || '-' || n", "feeds": "feeds || '-' || n"},
    }
    for table, changed in copies.items():
        columns = [column.name for column in table.c]
        dated = {name: f'"{name}" {ago}' for name in columns if name.endswith("_at")}
        values = ", ".join((dated | changed).get(name, f'"{name}"') for name in columns)
        names = ", ".join(f'"{name}"' for name in columns)
        rows = f"generate_series(1, {size // 10}) n, {table.name}"
        dagcue.sql(f"INSERT INTO {table.name} ({names}) SELECT {values} FROM {rows}")
    dagcue.sql(f"SELECT setval('decisions_id_seq', {size + 100}), setval('events_serial_seq', {size + 100})")
    dagcue.sql("VACUUM ANALYZE")
    dagcue.sql("CHECKPOINT")
