"""Checks for rules whose DAG cannot run, or would run twice."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from dagcue.advisor.doctor import dagcue_reader
from dagcue.advisor.doctor.dagcue_reader import Target
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.formatting import format_names, unchecked, unchecked_among
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Dag
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.airflow import DagError


def check(facts: Facts) -> Iterator[Finding]:
    """Reports each DAG that a rule launches and that is missing, broken, paused or on its own schedule."""
    if isinstance(facts.targets, Unread):
        yield unchecked("the DAGs of dagcue's rules", facts.targets.cause, dagcue_reader.ACCESS_FIX)
        return
    by_dag = defaultdict(list)
    for target in facts.targets:
        by_dag[target.dag].append(target)
    unread = {}
    for name, targets in sorted(by_dag.items()):
        dag = facts.target_dags[name]
        if isinstance(dag, Dag):
            yield from _check_dag(dag, targets)
        elif dag.absent:
            fix = "Deploy the DAG, or correct launch.dag."
            if similar := get_close_matches(name[:100].lower(), [live.id for live in facts.live_dags], n=1):
                fix += f" Did you mean '{similar[0]}'?"
            yield _finding("rule_dag_missing", Severity.ERROR, targets, "is not in Airflow", fix)
        else:
            unread[name] = dag
    yield from unchecked_among("the rules that launch", unread)


def _check_dag(dag: Dag, targets: list[Target]) -> Iterator[Finding]:
    if dag.error:
        code = "rule_dag_broken" if dag.error is DagError.IMPORT_ERROR else "rule_dag_missing"
        yield _finding(code, Severity.ERROR, targets, dag.error, f"Fix or restore {dag.file or 'its file'}.")
        return
    if dag.paused:
        fix = "Unpause it in Airflow. dagcue never unpauses a DAG, and holds its launches until you do."
        yield _finding("rule_dag_paused", Severity.WARNING, targets, "is paused", fix)
    # A rule in shadow mode is meant to run alongside the DAG's own schedule.
    live = [target for target in targets if not target.shadow]
    if dag.schedule and live:
        state = f"still has its own schedule ({dag.schedule}), so it runs twice"
        yield _finding(
            "rule_dag_scheduled", Severity.WARNING, live, state, "Set schedule=None in the DAG's file."
        )


def _finding(code: str, severity: Severity, targets: list[Target], state: str, fix: str) -> Finding:
    """Returns a finding about the targets' DAG. It is only advice if none of their rules can launch."""
    names = sorted(target.rule for target in targets)
    noun = "rules" if len(names) > 1 else "rule"
    message = f"DAG {targets[0].dag}, which {noun} {format_names(names)} would launch, {state}."
    if all(target.paused or target.shadow for target in targets):
        severity = Severity.ADVICE
        message += " This does no harm yet, because a rule that is paused or in shadow launches nothing."
    return Finding(code, severity, message, fix, {"dag": targets[0].dag, "rules": names})
