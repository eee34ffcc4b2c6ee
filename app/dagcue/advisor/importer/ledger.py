"""Keeps track of each task that waits, checks or triggers, so that none is passed over in silence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.drafts.draft import Draft
from dagcue.advisor.importer.drafts.findings import dag_finding, left_finding
from dagcue.advisor.importer.roles import is_at_start, is_check, is_decider, is_guard, role_of
from dagcue.advisor.importer.summary import Outcome
from dagcue.advisor.importer.values import Dag, Task, Untranslatable
from dagcue.advisor.lint.module import location
from dagcue.core.text import join_names

_NO_RULE = Untranslatable("its DAG gets no rule", Cause.SCHEDULE)


@dataclass
class Ledger:
    """The name of the rule or the gate that replaces each task, or else why the task stays."""

    rules: dict[Task, str] = field(default_factory=dict)
    gates: dict[Task, str] = field(default_factory=dict)
    left: dict[Task, Untranslatable] = field(default_factory=dict)

    def record(self, draft: Draft) -> None:
        self.rules |= dict.fromkeys(draft.moved, draft.document["name"])
        self.gates |= {gate.sensor: gate.document["name"] for gate in draft.gates}
        self.left |= draft.left

    def findings(self, dag: Dag) -> Iterator[Finding]:
        """Yields a finding for each of the DAG's tasks that stays."""
        for task in filter(_could_move, dag.tasks):
            if task not in self.rules and task not in self.gates:
                finding = left_finding(dag, task, self.left.get(task, _NO_RULE))
                # Where the whole DAG has no rule, that is the warning.
                yield finding if task in self.left else replace(finding, severity=Severity.ADVICE)
        if checks := [task.id for task in dag.tasks if is_check(task) and not is_guard(task)]:
            message = (
                f"These checks stay in the DAG, because they are part of its work: {join_names(checks)}."
            )
            yield dag_finding(dag, "not_translated", Severity.ADVICE, message, "", cause=Cause.MID_DAG.value)
        for task in (each for each in dag.tasks if is_decider(each) and is_at_start(each)):
            message = f"{task.id} stays in the DAG, and goes on deciding which tasks run."
            fix = "To skip the whole run before it starts, write a condition with otherwise: skip."
            cause = Cause.UNSUPPORTED_TYPE.value
            yield dag_finding(dag, "not_translated", Severity.ADVICE, message, fix, task, cause=cause)

    def outcomes(self, dag: Dag) -> Iterator[Outcome]:
        name = dag.args.get("dag_id")
        for task in dag.tasks:
            if role := role_of(task):
                place = location(task.file or dag.file, task.line)
                outcome = Outcome(
                    role,
                    "left",
                    place["file"],
                    task.line,
                    dag=name if isinstance(name, str) else None,
                    task=task.id,
                    operator=task.kind,
                    at_start=is_at_start(task),
                )
                yield self._settled(outcome, task)

    def _settled(self, outcome: Outcome, task: Task) -> Outcome:
        if task in self.rules:
            return replace(outcome, outcome="rule", rule=self.rules[task])
        if task in self.gates:
            return replace(outcome, outcome="gate", rule=self.gates[task])
        return replace(
            outcome, cause=self.left.get(task, _NO_RULE).cause if _could_move(task) else Cause.MID_DAG
        )


def unread_outcomes(findings: Iterable[Finding]) -> Iterator[Outcome]:
    """Yields an outcome for each task that was seen in a file, but is in no DAG that could be read."""
    for details in (each.details for each in findings if "role" in each.details):
        yield Outcome(details["role"], "left", details["file"], details["line"], cause=Cause.NOT_READ)


def _could_move(task: Task) -> bool:
    return is_guard(task) if is_check(task) else role_of(task) is not None
