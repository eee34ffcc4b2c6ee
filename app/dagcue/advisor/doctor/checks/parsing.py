"""Import errors, slow DAG files, and whether the DAG processor keeps up."""

import math
from collections.abc import Iterator

from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.settings import Reading
from dagcue.advisor.doctor.wording import some, span, unchecked
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

# A file that only declares a DAG takes a fraction of a second.
_SLOW_SECONDS = 2.0
_NEAR_TIMEOUT = 0.8
_MOST_NAMED = 10
_LINT = "Run `dagcue lint` on it, and move IO and heavy imports into tasks."


def check(facts: Facts) -> Iterator[Finding]:
    for part in (_imports, _slow_files, _cycle, _stale, _timeouts):
        yield from part(facts)


def _imports(facts: Facts) -> Iterator[Finding]:
    failures = facts.import_failures
    if isinstance(failures, Unread):
        yield unchecked("import errors", failures.cause)
        return
    for it in failures.items:
        fix = (
            _LINT if "Timeout" in it.kind else "Read the whole error with `airflow dags list-import-errors`."
        )
        message = f"It fails to import with {it.kind}, so its DAGs cannot be launched."
        yield Finding("import_error", Severity.ERROR, message, fix, {"file": it.file, "line": it.line})
    if failures.partial:
        cause = f"there are {failures.total:,}"
        yield unchecked("the rest of the import errors", cause, "Run `airflow dags list-import-errors`.")


def _slow_files(facts: Facts) -> Iterator[Finding]:
    if not facts.parse_times and (facts.live_dags or isinstance(facts.dags, Unread)):
        cause = (
            facts.dags.cause
            if isinstance(facts.dags, Unread)
            else f"the API of Airflow {facts.version} has none"
        )
        fix = "Run `airflow dags report -o json > report.json` beside the scheduler, and pass --parse-report."
        yield unchecked("the parse times of DAG files", cause, fix)
    slow = [(file, seconds) for file, seconds in facts.parse_times.items() if seconds >= _SLOW_SECONDS]
    interval, timeout = facts.config.get("min_file_process_interval"), _first_timeout(facts)
    for number, (file, seconds) in enumerate(slow[:_MOST_NAMED], 1):
        message = f"It takes {span(seconds)} to parse, and each of its tasks parses it again before starting."
        if interval and seconds >= interval.number / 100:
            share = seconds / (seconds + max(interval.number, 0))
            message += f" With {interval}, it keeps a parsing process busy {share:.0%} of the time."
        near = timeout is not None and seconds >= _NEAR_TIMEOUT * timeout.number
        message += f" Airflow gives up on a file at {timeout}." * near
        if number == _MOST_NAMED < len(slow):
            message += f" {pluralise(len(slow) - number, 'more file')} took {span(_SLOW_SECONDS)} or more."
        severity = Severity.ERROR if near else Severity.WARNING
        yield Finding("slow_parse", severity, message, _LINT, {"file": file, "seconds": round(seconds, 3)})


def _first_timeout(facts: Facts) -> Reading | None:
    timeouts = map(facts.config.get, ("dagbag_import_timeout", "dag_file_processor_timeout"))
    return min((it for it in timeouts if it and it.number > 0), key=lambda it: it.number, default=None)


def _cycle(facts: Facts) -> Iterator[Finding]:
    interval, processes = map(facts.config.get, ("min_file_process_interval", "parsing_processes"))
    times = facts.parse_times
    if not (times and interval and processes and processes.number > 0):
        return
    total = sum(times.values())
    cycle = total / min(processes.number, len(times))
    if cycle > interval.number:
        message = (
            f"Parsing {pluralise(len(times), 'file')} takes {span(total)}, or {span(cycle)} a round with "
            f"{processes}. That is longer than {interval}, so the processor never rests."
        )
        fix = f"Mend the slowest files, or raise {interval.label} to {max(math.ceil(2 * cycle), 30)}."
        if interval.number > 0 and (needed := math.ceil(total / interval.number)) <= len(times):
            fix += f" With cores to spare, raise {processes.label} to {needed}."
        yield Finding("parse_backlog", Severity.WARNING, message, fix, {"seconds": round(cycle, 3)})


def _stale(facts: Facts) -> Iterator[Finding]:
    interval = facts.config.get("min_file_process_interval")
    if not interval:
        return
    ages = {dag.file: (facts.now - dag.parsed_at).total_seconds() for dag in facts.live_dags if dag.parsed_at}
    # Generous, because Airflow records a parse only now and then, and clocks differ.
    late = sorted((file for file in ages if ages[file] > 3 * interval.number + 300), key=lambda it: -ages[it])
    if late:
        message = f"{some(late)} went unparsed for up to {span(ages[late[0]])}, against {interval}."
        fix = f"See that the DAG processor runs. If so, raise {facts.config.label('parsing_processes')}."
        yield Finding("parse_stale", Severity.WARNING, message, fix, {"files": late})


def _timeouts(facts: Facts) -> Iterator[Finding]:
    inner, outer = map(facts.config.get, ("dagbag_import_timeout", "dag_file_processor_timeout"))
    if inner and outer and outer.number > 0 and not 0 < inner.number < outer.number:
        relation = "turns that time-out off, which leaves" if inner.number <= 0 else "is not below"
        message = (
            f"{inner} {relation} {outer}. A slow file's process is killed before "
            "it can report an import error."
        )
        fix = f"Keep {inner.label} above 0 and about 20 s below {outer.label}."
        yield Finding("parse_timeouts", Severity.WARNING, message, fix)
