"""Rules whose DAG will not run, or will run twice."""

from collections import defaultdict
from collections.abc import Iterator

from dagcue.advisor.doctor import ledger
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.ledger import Target
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.records import Dag
from dagcue.advisor.doctor.wording import some, unchecked, unchecked_among
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.airflow import DagError
from dagcue.core.errors import suggest


def check(facts: Facts) -> Iterator[Finding]:
    if isinstance(facts.targets, Unread):
        yield unchecked("the DAGs of dagcue's rules", facts.targets.cause, ledger.FIX)
        return
    by_dag = defaultdict(list)
    for target in facts.targets:
        by_dag[target.dag].append(target)
    unread = {}
    for name, targets in sorted(by_dag.items()):
        dag = facts.target_dags[name]
        if isinstance(dag, Dag):
            yield from _of_dag(dag, targets)
        elif dag.absent:
            hint = suggest(name, [it.id for it in facts.live_dags])
            fix = "Deploy the DAG, or correct launch.dag." + f" {hint}" * hint.startswith("Did")
            yield _finding("rule_dag_missing", Severity.ERROR, targets, "is not in Airflow", fix)
        else:
            unread[name] = dag
    yield from unchecked_among("the rules that launch", unread)


def _of_dag(dag: Dag, targets: list[Target]) -> Iterator[Finding]:
    if dag.error:
        code = "rule_dag_broken" if dag.error is DagError.IMPORT_ERROR else "rule_dag_missing"
        yield _finding(code, Severity.ERROR, targets, dag.error, f"Mend or restore {dag.file or 'its file'}.")
        return
    if dag.paused:
        fix = "Unpause it in Airflow. dagcue never does, and holds its launches until then."
        yield _finding("rule_dag_paused", Severity.WARNING, targets, "is paused", fix)
    # A rule in shadow is meant to run beside the DAG's own schedule.
    if dag.schedule and (live := [target for target in targets if not target.shadow]):
        state = f"still has its own schedule ({dag.schedule}), so it runs twice"
        yield _finding(
            "rule_dag_scheduled", Severity.WARNING, live, state, "Set schedule=None in the DAG's file."
        )


def _finding(code: str, severity: Severity, targets: list[Target], state: str, fix: str) -> Finding:
    names = sorted(target.rule for target in targets)
    message = (
        f"DAG {targets[0].dag}, which {'rules' if names[1:] else 'rule'} {some(names)} would launch, {state}."
    )
    if all(target.paused or target.shadow for target in targets):
        severity, message = (
            Severity.ADVICE,
            f"{message} No harm yet: paused or in shadow, a rule launches nothing.",
        )
    return Finding(code, severity, message, fix, {"dag": targets[0].dag, "rules": names})
