"""Finds the changes in behaviour that come from moving a task or a schedule, whatever its kind."""

import re
from collections.abc import Collection, Iterator
from datetime import timedelta

from dagcue.advisor.importer.drafts import waits
from dagcue.advisor.importer.drafts.timeouts import WaitSettings
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.translation import Difference, Translation
from dagcue.advisor.importer.values import FIX_BY_LOADING, INCOMPLETE, Dag, Task, flatten
from dagcue.core.text import join_names, pluralise
from dagcue.core.time.duration import format_duration

_READS_INTERVAL = re.compile(r"data_interval_(start|end)|next_ds|next_execution_date")


def of_translation(task: Task, translation: Translation, timeout: timedelta) -> Iterator[Difference]:
    """Yields the differences of a task that a rule or a gate replaces, given how long that waits."""
    yield from translation.differences
    if translation.least_wait >= timeout:
        message = (
            f"This cannot work: what it waits for comes up to {format_duration(translation.least_wait)} "
            f"after the tick, and it gives up after {format_duration(timeout)}."
        )
        yield Difference(True, message, "Check --airflow-version and the sensor's dates, or wait longer.")
    if task.args.get("on_success_callback") is not None:
        message = "Its on_success_callback goes with it."
        yield Difference(False, message, "If that is still needed, give it to a task that stays.")
    retries = task.get("retries", 0)
    can_fail = any("fail_on" in each or each.get("otherwise") == "fail" for each in translation.conditions)
    if can_fail and type(retries) is int and retries > 0:
        message = (
            f"After a failure Airflow tried it {pluralise(retries, 'more time')}. The rule fails at once."
        )
        yield Difference(False, message, "Retry the decision once its input is fixed.")


def of_moving(task: Task) -> Iterator[Difference]:
    """Yields the differences that come from waiting or checking before the run, and not in it."""
    if waits.requirement_of(task) != "waived":
        if task.is_sensor and task.get("soft_fail") is True:
            message = "With soft_fail, a timeout skipped the tasks. Now the decision expires, with no run."
            yield Difference(
                False, message, "To get no alert for that, leave expired out of the kinds to notify."
            )
        if later := waits.run_after_failure(task):
            message = f"When it failed, {join_names(later)} could still run. Now there is no run."
            yield Difference(True, message, "If they only report the failure, give the rule notify.")
    if any(task.get(name) is not None for name in ("on_failure_callback", "sla")):
        message = "Its on_failure_callback or sla will not fire for a wait that happens before the run."
        yield Difference(False, message, "Give the rule notify, or a deadline.")


def of_wait(settings: WaitSettings) -> Iterator[Difference]:
    """Yields a difference for the values that were assumed, and for the timeouts that are now longer."""
    if settings.assumed:
        message = (
            f"Only running the file would give the {join_names(settings.assumed)}. Airflow's default is used."
        )
        yield Difference(True, message, "Set wait.every and wait.timeout.")
    if settings.lengthened:
        message = (
            f"A rule has one timeout, so it waits {format_duration(settings.timeout)} "
            f"for {join_names(settings.lengthened)} too, which gave up sooner."
        )
        yield Difference(False, message, "To hear of it sooner, shorten wait.timeout or add a deadline.")


def of_run_timeout(dag: Dag, timeout: timedelta) -> Iterator[Difference]:
    """Yields a difference if the DAG's `dagrun_timeout` ended the wait sooner than the rule will."""
    limit = dag.args.get("dagrun_timeout")
    if isinstance(limit, timedelta) and timedelta() < limit < timeout:
        message = (
            f"Its dagrun_timeout ended the wait after {format_duration(limit)}. "
            f"The rule waits before the run, for {format_duration(timeout)}."
        )
        yield Difference(False, message, "To give up as soon, shorten wait.timeout.")


def of_unseen_tasks(dag: Dag) -> Iterator[Difference]:
    """Yields a difference if the DAG may have tasks that import did not see, which a rule would hold back."""
    if dag.handed_over:
        message = f"Code that was not read gets the DAG on {dag.handed_over}. Any task it adds will wait too."
        yield Difference(True, message, f"Give that code's folder with --path. {FIX_BY_LOADING}")


def of_dag(dag: Dag) -> Iterator[Difference]:
    """Yields the differences that come from launching the DAG from outside."""
    if INCOMPLETE in dag.default_args:
        message = "Its default_args come from elsewhere, so the draft does not reflect them."
        yield Difference(True, message, "Look there for end_date, timeout, soft_fail and depends_on_past.")
    if latest_only := [task.id for task in dag.tasks if task.kind == "LatestOnlyOperator"]:
        message = f"{join_names(latest_only)} skips nothing in a run that is launched from outside."
        yield Difference(True, message, "If the whole DAG needs it, set catch_up and when_busy to latest.")


def of_interval(layout: Layout, is_read: bool) -> Iterator[Difference]:
    """Yields a difference if the data interval changes. `is_read` says that a task is seen to use it."""
    if layout.keeps_interval:
        return
    run, _ = layout.runs[0]
    is_empty = run.logical == run.interval_end
    span = "began and ended at the tick" if is_empty else "ran from the previous tick to the tick"
    shorter = f", which is only one {layout.timeline.grain}" if layout.shrinks_interval else ""
    message = f"Its data interval {span}. It will be the partition's span{shorter}."
    fix = "Check whatever reads data_interval_start or data_interval_end, SQL files included."
    yield Difference(is_read or layout.shrinks_interval, message, fix)


def reads_interval(dag: Dag, text: str, replaced: Collection[Task]) -> bool:
    """Returns whether the DAG's file or one of the tasks that stay is seen to use the data interval."""

    def mentions(tasks: Collection[Task]) -> int:
        texts = (each for task in tasks for each in flatten(task.args) if isinstance(each, str))
        return sum(len(_READS_INTERVAL.findall(each)) for each in texts)

    staying = [task for task in dag.tasks if task not in replaced]
    if mentions(staying) or any(task.kind.startswith("TimeDeltaSensor") for task in staying):
        return True
    return len(_READS_INTERVAL.findall(text)) > mentions(replaced)
