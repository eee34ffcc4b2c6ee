"""Turns DAG files into draft rules, the sources that those need, and the edit that each DAG needs."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.drafts import differences, edits
from dagcue.advisor.importer.drafts.conditions import ConditionNames
from dagcue.advisor.importer.drafts.documents import Heads, launch_field, require_valid
from dagcue.advisor.importer.drafts.draft import Draft
from dagcue.advisor.importer.drafts.findings import dag_finding, difference_finding, no_rule_finding
from dagcue.advisor.importer.estate import Entry, Estate
from dagcue.advisor.importer.ledger import Ledger, unread_outcomes
from dagcue.advisor.importer.links.assets import AssetRule
from dagcue.advisor.importer.links.triggers import Link
from dagcue.advisor.importer.schedules.layout import find_layouts
from dagcue.advisor.importer.schedules.timing import Installation, Timing, VersionNeeded, version_of
from dagcue.advisor.importer.summary import Outcome
from dagcue.advisor.importer.translation import Difference, Source
from dagcue.advisor.importer.values import Dag, LimitExceeded, Reading, Task, Untranslatable, require_known
from dagcue.advisor.importer.variables import Variables
from dagcue.core.text import join_names


@dataclass
class Import:
    """One run of `dagcue import`, which collects the rules, sources and findings."""

    airflow: Installation
    team: str | None
    now: datetime
    variables: Variables = field(default_factory=Variables)
    rules: list[dict[str, Any]] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # What became of each sensor, check and trigger.
    outcomes: list[Outcome] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._estate = Estate(self.now, self.variables)
        self._heads, self._ledger = Heads(self.team), Ledger()
        self._watched: set[Task] = set()
        self._lines: dict[edits.Line, set[Task]] = {}

    def draft_rules(self, reading: Reading) -> "Import":
        """Drafts the rules for each DAG in the files.

        All the schedules are read first, because a sensor, a trigger or an asset needs those of other DAGs.
        """
        self.findings += reading.files.findings + reading.findings
        self._read_schedules(reading)
        self._lines = edits.tasks_by_line(dag for _, dag in reading.dags)
        for entry in self._estate.entries.values():
            try:
                self._draft_dag(entry)
            except Untranslatable as why:
                self.findings.append(no_rule_finding(entry.dag, why))
        for _, dag in reading.dags:
            self.findings += self._ledger.findings(dag)
            self.outcomes += self._ledger.outcomes(dag)
        self.outcomes += unread_outcomes(reading.findings)
        self.findings.sort(key=lambda finding: (finding.details["file"], finding.details["line"]))
        self.findings += self.variables.findings()
        return self

    def _read_schedules(self, reading: Reading) -> None:
        subdags = _subdag_ids(dag for _, dag in reading.dags)
        for module, dag in reading.dags:
            airflow = replace(self.airflow, version=self.airflow.version or version_of(module, dag))
            try:
                name = require_known(dag.args.get("dag_id"), str, "dag_id")
                if name in subdags:
                    message = "It is a SubDAG, which only its parent runs, so it gets no rule."
                    self.findings.append(dag_finding(dag, "nothing_to_import", Severity.ADVICE, message, ""))
                    continue
                self._estate.add(Entry(name, module, dag, reading.files.dag_folders[module.path], airflow))
            except Untranslatable as why:
                self.findings.append(no_rule_finding(dag, why))
        self._estate.follow_links()
        self._watched = self._estate.watched()
        self._ledger.left |= self._estate.unlinked
        # Naming the DAGs' rules first keeps a gate from taking the name of one.
        for entry in self._estate.entries.values():
            if entry.timing or entry.links or entry.assets:
                self._heads.of_dag(entry.name)

    def _draft_dag(self, entry: Entry) -> None:
        """Drafts the DAG's rules, or reports why it has none. It may raise `Untranslatable` for that."""
        if isinstance(entry.problem, VersionNeeded):
            message = (
                f"No rule was drafted. The file does not show which Airflow runs it, and {entry.problem}."
            )
            fix = "Say which with --airflow-version 2 or --airflow-version 3."
            self.findings.append(dag_finding(entry.dag, "version_needed", Severity.ERROR, message, fix))
        elif entry.problem:
            raise entry.problem
        elif entry.timing:
            self._add_draft(
                entry, self._best_draft(entry, entry.timing, self._heads.of_dag(entry.name), None)
            )
        elif entry.assets:
            self._add_asset_rule(entry, entry.assets)
        elif entry.links:
            for link in entry.links:
                self._add_link(entry, link)
        elif any(task.is_sensor for task in entry.dag.tasks):
            raise Untranslatable("it has sensors but no schedule to say when they begin to wait")
        else:
            message = "It has no schedule and no sensor, so there is nothing to import."
            self.findings.append(dag_finding(entry.dag, "nothing_to_import", Severity.ADVICE, message, ""))

    def _best_draft(self, entry: Entry, timing: Timing, head: dict[str, Any], link: Link | None) -> Draft:
        """Drafts the rules under each layout until there are no warnings, and returns the best draft."""
        drafts, problems = [], []
        for layout in find_layouts(timing, self.now):
            draft = Draft(
                self._estate.context(entry, layout), timing, entry.module.text, self._heads, self.now, link
            )
            try:
                drafts.append(draft.build(head))
            except Untranslatable as problem:
                problems.append(problem)
            except (LimitExceeded, RecursionError):
                raise Untranslatable("its functions are too much work to follow") from None
            if drafts and not drafts[-1].warnings:
                break
        if not drafts:
            raise problems[0]
        return min(drafts, key=lambda draft: draft.rank)

    def _add_link(self, entry: Entry, link: Link) -> None:
        more = (link.source, link.trigger.id) if len(entry.links) > 1 else ()
        try:
            draft = self._best_draft(entry, link.timing, self._heads.of_dag(entry.name, *more), link)
        except Untranslatable as why:
            self._ledger.left[link.trigger] = why
        else:
            self._add_draft(entry, draft)
            self._ledger.rules[link.trigger] = draft.document["name"]
            self._report(entry.dag, link.differences())

    def _add_asset_rule(self, entry: Entry, assets: AssetRule) -> None:
        names = ConditionNames()
        document: dict[str, Any] = self._heads.of_dag(entry.name) | {
            "partition": {"grain": assets.grain.value},
            "conditions": [names.named("assets", each) for each in assets.conditions],
            **assets.fields,
            "launch": launch_field(entry.dag, "none"),
        }
        self.rules.append(require_valid(document, self.now))
        self.findings.append(edits.asset_edit(entry.dag, document["name"], entry.airflow.version))
        self._report(entry.dag, [*assets.differences, *differences.of_dag(entry.dag)])
        why = Untranslatable("its DAG runs on assets, so no partition gives its run's date", Cause.SCHEDULE)
        self._ledger.left |= {task: why for task in entry.dag.tasks if task.is_sensor}

    def _add_draft(self, entry: Entry, draft: Draft) -> None:
        """Adds a draft's rules, findings and sources to the result."""
        version = entry.airflow.version
        self.rules += [draft.document, *(gate.document for gate in draft.gates)]
        changes = [(edits.launching_edit(draft, version, self._watched), list(draft.moved))]
        changes += [(edits.gate_edit(entry.dag, gate, version), [gate.sensor]) for gate in draft.gates]
        self.findings += [edits.with_shared_line_note(edit, tasks, self._lines) for edit, tasks in changes]
        self._report(entry.dag, entry.assumptions)
        self.findings += draft.findings
        self._ledger.record(draft)
        for source in draft.sources:
            self._add_source(entry.dag, source)
        triggers = self._estate.triggers()
        others = [each.name for each, trigger in triggers if trigger.get("trigger_dag_id") == entry.name]
        if entry.timing and draft.moved and others:
            message = (
                f"The runs that {join_names(others)} triggers will not wait for what the rule takes over."
            )
            self._report(entry.dag, [Difference(True, message, "If they must, keep those tasks in the DAG.")])

    def _add_source(self, dag: Dag, source: Source) -> None:
        """Adds a source, and warns if another has its name."""
        other = self.sources.setdefault(source.name, source)
        self.sources[source.name] = replace(other, headers={**other.headers, **source.headers})
        if (other.type, other.url) != (source.type, source.url):
            message = (
                f"It needs the source {source.name} to be {source.url}, but another sensor needs {other.url}."
            )
            fix = "Add both under two names, and change the name in this rule."
            self._report(dag, [Difference(True, message, fix)])

    def _report(self, dag: Dag, found: Iterable[Difference]) -> None:
        self.findings += [difference_finding(dag, each) for each in found]


def _subdag_ids(dags: Iterable[Dag]) -> set[str]:
    """Returns the ids of the DAGs that a `SubDagOperator` runs. Airflow names each after that task."""
    return {
        f"{dag.args.get('dag_id')}.{task.args.get('task_id')}"
        for dag in dags
        for task in dag.tasks
        if task.kind == "SubDagOperator"
    }
