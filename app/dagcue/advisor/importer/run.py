"""Turns DAG files into draft rules, the sources that those need, and the edit that each DAG needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.drafts.draft import Draft, dag_finding, difference_finding
from dagcue.advisor.importer.schedules.layout import find_layouts
from dagcue.advisor.importer.schedules.timing import (
    Installation,
    Timing,
    VersionNeeded,
    timing_of,
    version_of,
)
from dagcue.advisor.importer.translation import DagContext, Difference, Source
from dagcue.advisor.importer.values import Dag, LimitExceeded, Reading, Untranslatable, require_known
from dagcue.advisor.lint.module import Module
from dagcue.core.documents.read import digest

_FIX_BY_HAND = "Write its rule by hand: see docs/migrating.md."


@dataclass(frozen=True)
class _Scheduled:
    """A DAG with a schedule that a rule can take over, and what was assumed in reading that schedule."""

    module: Module
    dag: Dag
    timing: Timing
    version: int | None
    assumptions: list[Difference]


@dataclass
class Import:
    """One run of `dagcue import`, which collects the rules, sources and findings."""

    airflow: Installation
    team: str | None
    now: datetime
    rules: list[dict[str, Any]] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def draft_rules(self, reading: Reading) -> "Import":
        """Drafts a rule for each scheduled DAG in the files.

        All the schedules are read first, because translating an `ExternalTaskSensor` needs the timing of the
        DAG that it waits for.
        """
        files = reading.files
        self.findings += files.findings + reading.findings
        scheduled: dict[str, _Scheduled] = {}
        for module, dag in reading.dags:
            self._read_schedule(module, dag, scheduled)
        timings = {name: each.timing for name, each in scheduled.items()}
        for name, each in scheduled.items():
            try:
                choices = find_layouts(each.timing, self.now)
                contexts = (
                    DagContext(each.dag, layout, files.dag_folders[each.module.path], timings)
                    for layout in choices
                )
                self._add_draft(self._best_draft(each, contexts, self._opening_fields(name)), each)
            except Untranslatable as cause:
                self._report_no_rule(each.dag, cause)
            except (LimitExceeded, RecursionError):
                self._report_no_rule(each.dag, Untranslatable("its functions are too much work to follow"))
        self.findings.sort(key=lambda finding: (finding.details["file"], finding.details["line"]))
        return self

    def _read_schedule(self, module: Module, dag: Dag, scheduled: dict[str, _Scheduled]) -> None:
        """Adds the DAG to `scheduled`, or else adds a finding that says why it gets no rule."""
        airflow = replace(self.airflow, version=self.airflow.version or version_of(module, dag))
        assumptions: list[Difference] = []
        try:
            name = require_known(dag.args.get("dag_id"), str, "dag_id")
            timing = timing_of(dag, airflow, lambda *fields: assumptions.append(Difference(*fields)))
            if timing and name in scheduled:
                first = scheduled[name].dag
                raise Untranslatable(
                    f"{first.file}:{first.line} has a DAG of the same id, whose rule was drafted"
                )
        except Untranslatable as cause:
            self._report_no_rule(dag, cause)
        except VersionNeeded as why:
            message = f"No rule was drafted. The file does not show which Airflow runs it, and {why}."
            fix = "Say which with --airflow-version 2 or --airflow-version 3."
            self.findings.append(dag_finding(dag, "version_needed", Severity.ERROR, message, fix))
        else:
            if timing:
                scheduled[name] = _Scheduled(module, dag, timing, airflow.version, assumptions)
            elif any(task.is_sensor for task in dag.tasks):
                self._report_no_rule(
                    dag, Untranslatable("it has sensors but no schedule to say when they begin to wait")
                )
            else:
                message = "It has no schedule and no sensor, so there is nothing to import."
                self.findings.append(dag_finding(dag, "nothing_to_import", Severity.ADVICE, message, ""))

    def _report_no_rule(self, dag: Dag, cause: Untranslatable) -> None:
        message = f"No rule was drafted, because {cause}."
        self.findings.append(dag_finding(dag, "not_translated", Severity.WARNING, message, _FIX_BY_HAND))

    def _opening_fields(self, dag: str) -> dict[str, Any]:
        """Returns a rule's opening fields.

        Its name gets a hash if the DAG's id gives no valid, unique one.
        """
        name = re.sub(r"[^a-z0-9]+", "-", dag.lower()).strip("-")
        is_taken = any(rule["name"] == name for rule in self.rules)
        if is_taken or not name or len(name) > 63 or not dag.isascii():
            name = f"{name[:54] or 'dag'}-{digest(dag)[:8]}"
        team = {"team": self.team} if self.team else {}
        return {"name": name, **team, "description": f"Imported from the DAG {dag}.", "shadow": True}

    def _best_draft(
        self, scheduled: _Scheduled, contexts: Iterator[DagContext], head: dict[str, Any]
    ) -> Draft:
        """Drafts the rule under each layout, until a draft has no warnings.

        Returns the draft that moves the most sensors, and among those the one with the fewest warnings.
        """
        drafts = []
        for context in contexts:
            drafts.append(Draft(context, scheduled.timing, scheduled.module.text, self.now).build(head))
            if not drafts[-1].warnings:
                break
        return min(drafts, key=lambda draft: (-len(draft.moved), draft.warnings))

    def _add_draft(self, draft: Draft, scheduled: _Scheduled) -> None:
        """Adds a draft's rule, findings and sources to the result, and warns if two sources share a name."""
        self.rules.append(draft.document)
        self.findings += [
            _edit_finding(draft, scheduled),
            *(difference_finding(scheduled.dag, assumption) for assumption in scheduled.assumptions),
            *draft.findings,
        ]
        for source in draft.sources:
            other = self.sources.setdefault(source.name, source)
            self.sources[source.name] = replace(other, headers={**other.headers, **source.headers})
            if (other.type, other.url) != (source.type, source.url):
                message = (
                    f"It needs the source {source.name} to be {source.url}, "
                    f"but another sensor needs {other.url}."
                )
                fix = "Add both under two names, and change the name in this rule."
                self.findings.append(difference_finding(scheduled.dag, Difference(True, message, fix)))


def _edit_finding(draft: Draft, scheduled: _Scheduled) -> Finding:
    """Returns the finding that announces a draft and says how to edit its DAG."""
    run, partition = draft.context.layout.runs[0]
    local = run.tick.astimezone(scheduled.timing.zone)
    scheduler_note = (
        f"as Airflow {scheduled.version}'s scheduler does" if scheduled.version else "as its timetable does"
    )
    message = (
        f"Drafted the rule {draft.document['name']}. At {local:%Y-%m-%d %H:%M} ({scheduled.timing.zone}) "
        f"it opens the partition {partition.key} "
        f"and gives {{{{ ds }}}} = {run.logical:%Y-%m-%d}, {scheduler_note}."
    )
    sensors = [f"{sensor.id} (line {sensor.line})" for sensor in draft.moved]
    removal = f", and remove {', '.join(sensors)}" if sensors else ""
    fix = f"Once the rule is right in shadow, set schedule=None{removal}. Then take it out of shadow."
    finding = dag_finding(scheduled.dag, "edit_dag", Severity.ADVICE, message, fix)
    details = {"rule": draft.document["name"], "remove": [sensor.id for sensor in draft.moved]}
    return replace(finding, details={**finding.details, **details, "airflow_version": scheduled.version})
