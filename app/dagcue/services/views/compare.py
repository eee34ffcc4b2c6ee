"""Compares a rule's decisions in shadow with its DAG's real runs. It only reads."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from dagcue.core.access import Actor, Use
from dagcue.core.compare.comparison import Comparison, judge
from dagcue.core.compare.pairing import Decided, Placed, place_runs
from dagcue.core.compare.query import DEFAULT_PARTITIONS, MAX_DECISIONS, NARROW, CompareRequest
from dagcue.core.compare.real_runs import RealRun, read_run
from dagcue.core.compare.selection import Scope, select_pairs
from dagcue.core.compare.sensors import Sensors
from dagcue.core.compare.window import Window, span_of_runs
from dagcue.core.decisions.decision import Series
from dagcue.core.errors import Invalid, quoted, suggest
from dagcue.core.member import NO_MEMBER
from dagcue.core.report.expected import Tenure, tenures_of
from dagcue.core.rules.schema import stored_rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.text import pluralise
from dagcue.core.time.instant import MICROSECOND
from dagcue.services.actions.members import named_member
from dagcue.services.decisions.rule_versions import rules_as_decided
from dagcue.services.rules.edit import visible_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.services.views.compared_dags import DagFinder, airflow_of, notes_on, require_grant
from dagcue.services.views.real_runs import RealRunReader
from dagcue.store import first_attempts, report, rules
from dagcue.store.database import Transaction

_VERSIONS_SEARCHED = 200


def compare(rt: Runtime, actor: Actor, name: str, wanted: CompareRequest) -> Comparison:
    """Sets the rule's decisions beside the real runs. Raises ServiceUnavailable if Airflow cannot be read."""
    with rt.db.read() as tx:
        stored, now = visible_rule(tx, actor, name), tx.now
        scope = _scope(tx, stored, wanted)
        decided = _decided(tx, stored, scope) if scope.shadow else []
    airflow = airflow_of(stored, wanted)
    if not scope.shadow:
        return Comparison(name, airflow, notes=["The rule has not been in shadow. Set `shadow: true` first."])
    require_grant(rt.catalog, stored, Use("airflow", "airflow", airflow))
    reader = RealRunReader(rt.airflows[airflow])
    sensors = DagFinder(rt.catalog, stored, wanted, reader).sensors_by_dag()
    known = [at for each in decided if each.rule.shadow for at in (each.logical_date, *each.times) if at]
    span = span_of_runs(scope.window, stored.rule.timeline, scope.shadow, known)
    runs = place_runs(stored.rule, [run for dag in sensors for run in reader.runs(dag, *span)])
    pairs, left_out = select_pairs(scope, decided, runs)
    real = _read_runs(reader, sensors, {placed for _, placed in pairs if placed}, now)
    notes = notes_on(stored, wanted, sensors)
    if pairs and not real:
        notes.append("Airflow has no run for any of these decisions, so nothing confirms the rule yet.")
    if reader.tries_unread:
        notes.append(f"Only the last try of {pluralise(reader.tries_unread, 'task')} is counted. {NARROW}")
    return Comparison(name, airflow, sensors, judge(pairs, real, sensors.keys(), now), left_out, notes)


def _scope(tx: Transaction, stored: StoredRule, wanted: CompareRequest) -> Scope:
    member = named_member(stored.rule, wanted.member).id if wanted.member else None
    window, shadow = Window.asked(wanted, stored.rule.timeline.zone), _times_in_shadow(tx, stored)
    if not shadow:
        return Scope(window, shadow, member)
    series, versions = Series(stored.name, member or NO_MEMBER), [each.version for each in shadow]
    sizes = first_attempts.newest_sizes(tx, series, window, versions, DEFAULT_PARTITIONS + 1)
    if not stored.rule.shadow and window.end is None:
        window = replace(window, end=sizes[0][0] + MICROSECOND if sizes else shadow[-1].end)
    return Scope(window if window.start else window.newest(sizes), shadow, member)


def _times_in_shadow(tx: Transaction, stored: StoredRule) -> list[Tenure]:
    """Returns the tenures of those of the rule's newest versions that were in shadow, oldest first."""
    name = stored.name
    tenures = tenures_of(report.saves(tx, [name])[name], report.deletions(tx, [name]).get(name, []), tx.now)
    versions = [(each, rules.version(tx, name, each.version)) for each in tenures[-_VERSIONS_SEARCHED:]]
    return [each for each, saved in versions if saved and stored_rule(saved.document, saved.calendar).shadow]


def _decided(tx: Transaction, stored: StoredRule, scope: Scope) -> list[Decided]:
    series = Series(stored.name, scope.member or NO_MEMBER)
    found = first_attempts.in_window(tx, series, scope.window, MAX_DECISIONS + 1)
    if len(found) > MAX_DECISIONS:
        advice = "Name a member, or ask for a shorter range." if stored.rule.keys else NARROW
        raise Invalid({"from": f"A comparison covers at most {MAX_DECISIONS:,} decisions. {advice}"})
    versions = rules_as_decided(tx, found, {stored.name: stored})
    return [Decided(each, versions[each.id]) for each in found]


def _read_runs(
    reader: RealRunReader, sensors: Mapping[str, Sensors], runs: Collection[Placed], now: datetime
) -> dict[Placed, RealRun]:
    newest_first = sorted(runs, key=lambda each: each.due_at, reverse=True)
    real: dict[Placed, RealRun] = {}
    for dag, of_dag in sensors.items():
        own = [each for each in newest_first if each.run.dag == dag]
        tries = reader.tries(dag, [each.run.run_id for each in own], of_dag.watched)
        _require_known(dag, of_dag, [each.task for found in tries.values() for each in found])
        real |= {each: read_run(each.run, of_dag, tries.get(each.run.run_id, ()), now) for each in own}
    return real


def _require_known(dag: str, sensors: Sensors, seen: Sequence[str]) -> None:
    """Raises Invalid if a named sensor is neither in the DAG nor in any of the runs that were read."""
    for name in sensors.names:
        if name not in sensors.graph.tasks and name not in seen:
            raise Invalid({"task": f"{dag} has no task {quoted(name)}. {suggest(name, sensors.graph.tasks)}"})
