"""Asks Airflow about the DAGs that were imported, and gives each draft and each of its sensors a verdict."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.dates.arguments import describe_dag
from benchmarks.dates.reads import Reads, Unchecked, Wider, Wrong
from dagcue.advisor.importer.run import Import
from dagcue.advisor.importer.values import Reading
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.run_settings import logical_date
from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.timeline import Tick

# The versions whose internals `in_airflow.py` knows.
VERSIONS = ("2.11.2", "3.3.2")
# Airflow lists runs from the present. The compared days begin later, so that earlier runs are known.
_MARGIN = timedelta(days=62)
_BEST_FIRST = ("exact", "wider", "unchecked", "wrong")


@dataclass(frozen=True)
class Verdict:
    """How one `schedule`, `sensor` or gate's `template` compares with Airflow in its worst run."""

    what: str
    rule: str
    task: str | None
    result: str
    why: str = ""
    runs: int = 0
    # For a wider one, the severity of import's finding that says so.
    told: str | None = None


def ask_airflow(
    python: Path, reading: Reading, imported: Import, days: int, variables: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns Airflow's answers by DAG id, with the `start` of the compared days."""
    dags: dict[str, Any] = {}
    for _, dag in reading.dags:
        if isinstance(name := dag.args.get("dag_id"), str) and name not in dags:
            moved = {str(each.task) for each in imported.outcomes if each.dag == name and each.rule}
            dags[name] = describe_dag(dag, moved) | {"gates": dict(_gate_templates(imported, name))}
    start = imported.now + _MARGIN
    end = start + timedelta(days=days)
    times = {"start": start.timestamp(), "end": end.timestamp()}
    with TemporaryDirectory() as home:
        question, answer = Path(home, "question.json"), Path(home, "answer.json")
        question.write_text(json.dumps({"dags": dags, "variables": variables, **times}))
        subprocess.run(
            [python, "-P", "-W", "ignore", Path(__file__).with_name("in_airflow.py"), question, answer],
            env={"PATH": os.defpath, "HOME": home, "AIRFLOW_HOME": home},
            cwd=home,
            check=True,
        )
        return {"start": start, "dags": json.loads(answer.read_text())}


def _gate_templates(imported: Import, dag: str) -> Iterator[tuple[str, str]]:
    """Yields each gate's name, with the `partition` of the `DagcueSensor` that import printed."""
    for details in (each.details for each in imported.findings if each.details.get("dag") == dag):
        if found := re.search(r'partition=("[^"]*")', details.get("replace", "")):
            yield details["rule"], json.loads(found[1])


def verdicts(imported: Import, airflow: dict[str, Any]) -> Iterator[Verdict]:
    """Yields the verdicts on every draft."""
    dag_of = {it.details["rule"]: it.details["dag"] for it in imported.findings if it.code == "edit_dag"}
    upstreams = {name: each.get("logical_dates", []) for name, each in airflow["dags"].items()}
    for rule in map(parse_rule, imported.rules):
        dag = dag_of[rule.name]
        answers = airflow["dags"][dag]
        moved = [each for each in imported.outcomes if each.rule == rule.name and each.role != "trigger"]
        ticks = _ticks(rule, airflow["start"], answers.get("end", 0))
        schedule = _check_schedule(rule, ticks, answers)
        if schedule.result != "exact":
            yield schedule
            yield from (Verdict("sensor", rule.name, each.task, "unchecked", schedule.why) for each in moved)
            continue
        reads = [Reads(rule, tick, upstreams) for tick in ticks]
        sensors = []
        for each in moved:
            result, why = _check_sensor(reads, str(each.operator), answers["sensors"][each.task])
            told = _told(imported, dag, each.task) if result == "wider" else None
            sensors.append(Verdict("sensor", rule.name, each.task, result, why, len(ticks), told))
        extra = next((each.unclaimed for each in reads if each.unclaimed), None)
        if extra and all(each.result in ("exact", "wider") for each in sensors):
            schedule = Verdict("schedule", rule.name, None, "wrong", f"no sensor waited for {extra}")
        yield from (schedule, *sensors)
        if rule.is_gate:
            yield _check_template(rule, ticks, answers["gates"][rule.name])


def _ticks(rule: Rule, start: datetime, end: float) -> list[Tick]:
    return list(takewhile(lambda tick: tick.at.timestamp() <= end, rule.timeline.ticks(start)))


def _check_schedule(rule: Rule, ticks: list[Tick], answers: dict[str, Any]) -> Verdict:
    """Compares the ticks and, for a rule that launches, the logical dates."""
    if not answers.get("runs") and not (ticks and answers.get("logical_dates")):
        why = answers.get("error", "no timetable runs the DAG in these days")
        return Verdict("schedule", rule.name, None, "unchecked", why)
    ours = {tick.at.timestamp(): _logical_date(rule, tick) for tick in ticks}
    theirs = {tick: None if rule.is_gate else logical for tick, logical in answers["runs"]}
    if differing := ours.items() ^ theirs.items():
        first = datetime.fromtimestamp(min(tick for tick, _ in differing), rule.timeline.zone)
        why = f"{len(dict(differing))} ticks or logical dates differ, first at {first}"
        return Verdict("schedule", rule.name, None, "wrong", why)
    return Verdict("schedule", rule.name, None, "exact", runs=len(ticks))


def _logical_date(rule: Rule, tick: Tick) -> float | None:
    sent = None if rule.is_gate else logical_date(rule.logical_date, rule.timeline, tick.partition, tick.at)
    return sent.timestamp() if sent else None


def _check_sensor(reads: list[Reads], kind: str, asked: list[dict[str, Any]] | str) -> tuple[str, str]:
    """Returns the sensor's worst result over all the runs, and the reason."""
    if isinstance(asked, str):
        return "unchecked", asked
    results = [("exact", "")]
    for read, each in zip(reads, asked, strict=True):
        try:
            read.compare(kind, each)
        except (Wrong, Wider, Unchecked) as difference:
            results.append((type(difference).__name__.lower(), str(difference)))
    return max(results, key=lambda each: _BEST_FIRST.index(each[0]))


def _check_template(rule: Rule, ticks: list[Tick], rendered: list[str]) -> Verdict:
    for tick, text in zip(ticks, rendered, strict=True):
        if rule.timeline.parse(text) != tick.partition:
            return Verdict("template", rule.name, None, "wrong", f"{text} is not {tick.partition.key}")
    return Verdict("template", rule.name, None, "exact", runs=len(ticks))


def _told(imported: Import, dag: str, task: str | None) -> str:
    severities = {
        each.severity.value
        for each in imported.findings
        if (each.details.get("dag"), each.details.get("task")) == (dag, task) and "any run" in each.message
    }
    return next((each for each in ("warning", "advice") if each in severities), "nothing")
