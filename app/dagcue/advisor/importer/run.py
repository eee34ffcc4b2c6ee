"""From DAG files to drafts, the sources they need, and the edit that each DAG needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.draft import Draft, about, differs
from dagcue.advisor.importer.graph import TooMuch
from dagcue.advisor.importer.layout import layouts
from dagcue.advisor.importer.reader import read_dags
from dagcue.advisor.importer.timing import Installation, Timing, VersionNeeded, timing_of, version_of
from dagcue.advisor.importer.translation import Difference, Setting, Source
from dagcue.advisor.importer.values import Dag, Untranslatable, known
from dagcue.advisor.lint.check import Subject
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import NOT_READ, Module, not_read, place, too_deep
from dagcue.core.documents.read import digest

_BY_HAND = "Write its rule by hand: see docs/migrating.md."


@dataclass(frozen=True)
class _Scheduled:
    module: Module
    dag: Dag
    timing: Timing
    version: int | None
    remarks: list[Difference]


@dataclass
class Import:
    airflow: Installation
    team: str | None
    now: datetime
    rules: list[dict[str, Any]] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def of(self, files: DagFiles) -> "Import":
        self.findings += files.problems
        scheduled: dict[str, _Scheduled] = {}
        for module in files.modules:
            for dag in self._dags(module):
                self._read_schedule(module, dag, scheduled)
        timings = {name: each.timing for name, each in scheduled.items()}
        for name, each in scheduled.items():
            try:
                choices = layouts(each.timing, self.now)
                settings = (Setting(each.dag, it, files.homes[each.module.path], timings) for it in choices)
                self._keep(self._best(each, settings, self._head(name)), each)
            except Untranslatable as cause:
                self._give_up(each.dag, cause)
            except (TooMuch, RecursionError):
                self._give_up(each.dag, Untranslatable("its functions are too much work to follow"))
        self.findings.sort(key=lambda finding: (finding.details["file"], finding.details["line"]))
        return self

    def _dags(self, module: Module) -> list[Dag]:
        try:
            dags, subject = read_dags(module), Subject(module)
        except RecursionError:
            self.findings.append(too_deep(module.path))
            return []
        except TooMuch:
            self.findings.append(not_read(module.path, "its loops build too much to follow", _BY_HAND))
            return []
        self.findings += _unreached(subject, dags)
        if not (dags or subject.dags):
            message = "No DAG is plainly built here. One that another file's code builds for it is not seen."
            fix = "Nothing, if it is only a helper. Else write the rule by hand: see docs/migrating.md."
            self.findings.append(Finding(NOT_READ, Severity.UNCHECKED, message, fix, place(module.path)))
        return dags

    def _read_schedule(self, module: Module, dag: Dag, scheduled: dict[str, _Scheduled]) -> None:
        airflow = replace(self.airflow, version=self.airflow.version or version_of(module, dag))
        remarks: list[Difference] = []
        try:
            name = known(dag.args.get("dag_id"), str, "dag_id")
            timing = timing_of(dag, airflow, lambda *remark: remarks.append(Difference(*remark)))
            if timing and name in scheduled:
                first = scheduled[name].dag
                raise Untranslatable(
                    f"{first.file}:{first.line} has a DAG of the same id, whose rule was drafted"
                )
        except Untranslatable as cause:
            self._give_up(dag, cause)
        except VersionNeeded as why:
            message = f"No rule was drafted. The file does not show which Airflow runs it, and {why}."
            fix = "Say which with --airflow-version 2 or --airflow-version 3."
            self.findings.append(about(dag, "version_needed", Severity.ERROR, message, fix))
        else:
            if timing:
                scheduled[name] = _Scheduled(module, dag, timing, airflow.version, remarks)
            elif any(task.is_sensor for task in dag.tasks):
                self._give_up(
                    dag, Untranslatable("it has sensors but no schedule to say when they begin to wait")
                )
            else:
                message = "It has no schedule and no sensor, so there is nothing to import."
                self.findings.append(about(dag, "nothing_to_import", Severity.ADVICE, message, ""))

    def _give_up(self, dag: Dag, cause: Untranslatable) -> None:
        message = f"No rule was drafted, because {cause}."
        self.findings.append(about(dag, "not_translated", Severity.WARNING, message, _BY_HAND))

    def _head(self, dag: str) -> dict[str, Any]:
        name = re.sub(r"[^a-z0-9]+", "-", dag.lower()).strip("-")
        if (
            len(name) > 63
            or not name
            or not dag.isascii()
            or any(rule["name"] == name for rule in self.rules)
        ):
            name = f"{name[:54] or 'dag'}-{digest(dag)[:8]}"
        team = {"team": self.team} if self.team else {}
        return {"name": name, **team, "description": f"Imported from the DAG {dag}.", "shadow": True}

    def _best(self, each: _Scheduled, settings: Iterator[Setting], head: dict[str, Any]) -> Draft:
        drafts = []
        for setting in settings:
            drafts.append(Draft(setting, each.timing, each.module.text, self.now).write(head))
            if not drafts[-1].warnings:
                break
        return min(drafts, key=lambda draft: (-len(draft.moved), draft.warnings))

    def _keep(self, draft: Draft, each: _Scheduled) -> None:
        self.rules.append(draft.document)
        self.findings += [
            _edit(draft, each),
            *(differs(each.dag, it) for it in each.remarks),
            *draft.findings,
        ]
        for source in draft.sources:
            other = self.sources.setdefault(source.name, source)
            self.sources[source.name] = replace(other, headers={**other.headers, **source.headers})
            if (other.type, other.url) != (source.type, source.url):
                message = (
                    f"It needs the source {source.name} to be {source.url}, and another sensor, {other.url}."
                )
                fix = "Add both under two names, and change the name in this rule."
                self.findings.append(differs(each.dag, Difference(True, message, fix)))


def _edit(draft: Draft, each: _Scheduled) -> Finding:
    run, partition = draft.setting.layout.runs[0]
    local = run.tick.astimezone(each.timing.zone)
    ran_on = f"as Airflow {each.version}'s scheduler does" if each.version else "as its timetable does"
    message = (
        f"Drafted the rule {draft.document['name']}. At {local:%Y-%m-%d %H:%M} ({each.timing.zone}) it opens "
        f"the partition {partition.key} and gives {{{{ ds }}}} = {run.logical:%Y-%m-%d}, {ran_on}."
    )
    sensors = [f"{sensor.id} (line {sensor.line})" for sensor in draft.moved]
    removal = f", and remove {', '.join(sensors)}" if sensors else ""
    fix = f"Once the rule decides well in shadow, set schedule=None{removal}. Then drop its shadow."
    finding = about(each.dag, "edit_dag", Severity.ADVICE, message, fix)
    more = {"rule": draft.document["name"], "remove": [sensor.id for sensor in draft.moved]}
    return replace(finding, details={**finding.details, **more, "airflow_version": each.version})


def _unreached(subject: Subject, dags: list[Dag]) -> Iterator[Finding]:
    """What only the linter's looser reading sees, so that nothing is dropped unsaid."""
    seen = {dag.line for dag in dags} | {task.line for dag in dags for task in dag.tasks}
    sensors = [step for name, step in subject.operators if "Sensor" in name]
    for what, steps in (("DAG", subject.dags), ("sensor", sensors)):
        for line in sorted({step.node.lineno for step in steps} - seen):
            message = f"This {what} was not imported: the file's own statements do not plainly build it."
            yield Finding(
                "not_translated", Severity.WARNING, message, _BY_HAND, place(subject.module.path, line)
            )
