"""Checks for import errors, slow DAG files, and a DAG processor that cannot keep up."""

import math
from collections.abc import Iterator

from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.formatting import format_duration, format_names, unchecked
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.settings import Reading
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

# A file that only declares a DAG parses in a fraction of a second.
_SLOW_SECONDS = 2.0
# A slow file is an error once it takes this share of the timeout.
_NEAR_TIMEOUT = 0.8
_MAX_NAMED = 10
_LINT_FIX = "Run `dagcue lint` on it, and move IO and heavy imports into tasks."


def check(facts: Facts) -> Iterator[Finding]:
    for run_check in (_check_imports, _check_slow_files, _check_backlog, _check_stale_files, _check_timeouts):
        yield from run_check(facts)


def _check_imports(facts: Facts) -> Iterator[Finding]:
    """Reports each DAG file that fails to import."""
    failures = facts.import_failures
    if isinstance(failures, Unread):
        yield unchecked("import errors", failures.cause)
        return
    for failure in failures.items:
        fix = (
            _LINT_FIX
            if "Timeout" in failure.kind
            else "Read the whole error with `airflow dags list-import-errors`."
        )
        message = f"It fails to import with {failure.kind}, so its DAGs cannot be launched."
        yield Finding(
            "import_error", Severity.ERROR, message, fix, {"file": failure.file, "line": failure.line}
        )
    if failures.partial:
        cause = f"there are {failures.total:,}"
        yield unchecked("the rest of the import errors", cause, "Run `airflow dags list-import-errors`.")


def _check_slow_files(facts: Facts) -> Iterator[Finding]:
    """Reports the slowest files to parse, or that no parse times are available."""
    if not facts.parse_times and (facts.live_dags or isinstance(facts.dags, Unread)):
        cause = (
            facts.dags.cause
            if isinstance(facts.dags, Unread)
            else f"the API of Airflow {facts.version} does not report them"
        )
        fix = "Run `airflow dags report -o json > report.json` beside the scheduler, and pass --parse-report."
        yield unchecked("the parse times of DAG files", cause, fix)
    slow = [(file, seconds) for file, seconds in facts.parse_times.items() if seconds >= _SLOW_SECONDS]
    interval, timeout = facts.config.get("min_file_process_interval"), _shortest_timeout(facts)
    for number, (file, seconds) in enumerate(slow[:_MAX_NAMED], 1):
        message = (
            f"It takes {format_duration(seconds)} to parse, "
            "and each of its tasks parses it again before starting."
        )
        if interval and seconds >= interval.number / 100:
            share = seconds / (seconds + max(interval.number, 0))
            message += f" With {interval}, it keeps a parsing process busy {share:.0%} of the time."
        near_timeout = timeout is not None and seconds >= _NEAR_TIMEOUT * timeout.number
        if near_timeout:
            message += f" Airflow gives up on a file at {timeout}."
        if number == _MAX_NAMED and len(slow) > _MAX_NAMED:
            others = pluralise(len(slow) - number, "more file")
            message += f" {others} took {format_duration(_SLOW_SECONDS)} or more."
        severity = Severity.ERROR if near_timeout else Severity.WARNING
        yield Finding(
            "slow_parse", severity, message, _LINT_FIX, {"file": file, "seconds": round(seconds, 3)}
        )


def _shortest_timeout(facts: Facts) -> Reading | None:
    """Returns the shorter of Airflow's two parsing timeouts, ignoring one that is turned off."""
    timeouts = map(facts.config.get, ("dagbag_import_timeout", "dag_file_processor_timeout"))
    return min(
        (timeout for timeout in timeouts if timeout and timeout.number > 0),
        key=lambda timeout: timeout.number,
        default=None,
    )


def _check_backlog(facts: Facts) -> Iterator[Finding]:
    """Reports if parsing every file once takes longer than the interval between parses."""
    interval, processes = map(facts.config.get, ("min_file_process_interval", "parsing_processes"))
    times = facts.parse_times
    if not (times and interval and processes and processes.number > 0):
        return
    total = sum(times.values())
    cycle = total / min(processes.number, len(times))
    if cycle > interval.number:
        message = (
            f"Parsing {pluralise(len(times), 'file')} takes {format_duration(total)}, "
            f"or {format_duration(cycle)} a round with {processes}. "
            f"That is longer than {interval}, so the processor is never idle."
        )
        fix = f"Speed up the slowest files, or raise {interval.label} to {max(math.ceil(2 * cycle), 30)}."
        if interval.number > 0 and (needed := math.ceil(total / interval.number)) <= len(times):
            fix += f" With cores to spare, raise {processes.label} to {needed}."
        yield Finding("parse_backlog", Severity.WARNING, message, fix, {"seconds": round(cycle, 3)})


def _check_stale_files(facts: Facts) -> Iterator[Finding]:
    """Reports files that have not been parsed for much longer than the interval between parses."""
    interval = facts.config.get("min_file_process_interval")
    if not interval:
        return
    ages = {dag.file: (facts.now - dag.parsed_at).total_seconds() for dag in facts.live_dags if dag.parsed_at}
    # The margin is generous because Airflow does not record every parse, and clocks differ.
    max_age = 3 * interval.number + 300
    late = sorted((file for file in ages if ages[file] > max_age), key=lambda file: -ages[file])
    if late:
        longest = format_duration(ages[late[0]])
        message = f"{format_names(late)} went unparsed for up to {longest}, despite {interval}."
        fix = f"Check that the DAG processor runs. If so, raise {facts.config.label('parsing_processes')}."
        yield Finding("parse_stale", Severity.WARNING, message, fix, {"files": late})


def _check_timeouts(facts: Facts) -> Iterator[Finding]:
    """Reports an import timeout that cannot expire before the file's whole process is killed."""
    import_timeout, process_timeout = map(
        facts.config.get, ("dagbag_import_timeout", "dag_file_processor_timeout")
    )
    if (
        import_timeout
        and process_timeout
        and process_timeout.number > 0
        and not 0 < import_timeout.number < process_timeout.number
    ):
        relation = "turns that timeout off, which leaves" if import_timeout.number <= 0 else "is not below"
        message = (
            f"{import_timeout} {relation} {process_timeout}. A slow file's process is killed before "
            "it can report an import error."
        )
        fix = f"Keep {import_timeout.label} above 0 and about 20 s below {process_timeout.label}."
        yield Finding("parse_timeouts", Severity.WARNING, message, fix)
