"""The decisions table, and the conversions between its rows and `Decision`."""

from collections.abc import Callable
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from dagcue.core.conditions.evidence import Evidence, Verdict
from dagcue.core.decisions.barriers import ORDER_PREFIX
from dagcue.core.decisions.decision import Decision, DecisionRun, HistoryEntry, Series
from dagcue.core.member import NO_MEMBER, Member
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.partition import Partition
from dagcue.store.columns import Instant, Json, Serial, metadata, partial_index, required

# The states of a decision that later partitions must wait for under `order: sequential`. It is SQL text
# because a query must repeat the condition of a partial index in order to use it.
UNSETTLED = "state IN ('waiting', 'ready', 'launched', 'failed', 'expired')"
# A waiting decision that has a due time. If it named the state, SQLite would prefer an index on that.
CHECK_SCHEDULED = "ended_at IS NULL AND run_id IS NULL AND due_at IS NOT NULL"
AT_ORDER_BARRIER = f"substr(gate, 1, {len(ORDER_PREFIX)}) = '{ORDER_PREFIX}'"
# The next two do not name a state, because a planner would then prefer an index on `state`, and read every
# ready decision. This holds for a ready decision with a due time.
ADMISSION_SCHEDULED = "run_id IS NOT NULL AND ended_at IS NULL AND due_at IS NOT NULL"
# This holds for an unsent decision that only a change to its rule would wake.
ASLEEP = "ended_at IS NULL AND slot IS NULL AND gate IS NULL AND due_at IS NULL"
HAS_MEMBER = "member <> ''"
# When the state last changed. `reason_since` also moves when only the reason does.
STATE_SINCE = (
    "coalesce(ended_at, CASE WHEN state = 'launched' THEN coalesce(run_queued_at, sent_at) END, "
    "decided_at, opened_at)"
)
# The key of `barriers.queue_order`, for an index.
_QUEUE_ORDER = (sa.text("(backfill_id IS NOT NULL)"), sa.text("(-priority)"), "sequence_at", "id")

# A row is one attempt of one rule for one partition and member. `Decision` and `DecisionRun` say what each
# column means.
decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("rule", sa.Text, sa.ForeignKey("rules.name")),
    required("team", sa.Text),
    required("rule_version", sa.Integer),
    required("partition", sa.Text),
    sa.Column("starts_at", Instant),
    sa.Column("ends_at", Instant),
    required("sequence_at", Instant),
    required("attempt", sa.Integer),
    required("latest", sa.Boolean),
    required("opened_by", sa.Text),
    required("opened_at", Instant),
    sa.Column("tick_at", Instant),
    sa.Column("backfill_id", sa.BigInteger),
    required("state", sa.Text),
    required("reason", sa.Text),
    required("message", sa.Text),
    required("reason_since", Instant),
    sa.Column("history", Json),
    sa.Column("decided_at", Instant),
    sa.Column("ended_at", Instant),
    sa.Column("due_at", Instant),
    required("revision", sa.BigInteger),
    required("failures", sa.Integer),
    sa.Column("evidence", Json),
    sa.Column("missing", Json),
    sa.Column("approved_by", Json),
    required("forced", sa.Boolean),
    required("paused_before", sa.Float),
    # The stored name is the released one.
    sa.Column("cued_at", Instant, key="triggered_at"),
    sa.Column("airflow", sa.Text),
    sa.Column("dag", sa.Text),
    sa.Column("run_id", sa.Text),
    sa.Column("conf", Json),
    sa.Column("logical_date", Instant),
    required("priority", sa.Integer),
    sa.Column("gate", sa.Text, key="barrier"),
    sa.Column("logical_offset", sa.Integer),
    sa.Column("partition_key", sa.Text),
    sa.Column("sent_at", Instant),
    # A copy of `Decision.slot`, so that SQL can count the slots in use.
    sa.Column("slot", sa.Text),
    sa.Column("run_state", sa.Text),
    sa.Column("run_queued_at", Instant),
    sa.Column("run_started_at", Instant),
    sa.Column("run_ended_at", Instant),
    sa.Column("run_read_at", Instant),
    sa.Column("cancelled_by", sa.Text),
    # The stored name is the released one.
    sa.Column("sequel", sa.Text, key="next_attempt_by"),
    required("retries_used", sa.Integer),
    sa.Column("first_decided_at", Instant),
    sa.Column("corrected_at", Instant),
    sa.Column("checked_at", Instant),
    sa.Column("late_input_at", Instant),
    sa.Column("due_since", Instant),
    # The member's id, which is empty for a rule without `for_each`, and its keys and attributes.
    sa.Column("member", sa.Text, nullable=False, server_default=NO_MEMBER),
    sa.Column("member_fields", Json),
    # ISO 8601 instants by the name of the condition, and the name of the last to be met. The latter is set
    # when the decision becomes ready, and stays NULL if it waited for nothing or went on without something.
    sa.Column("met_at", Json),
    sa.Column("last_input", sa.Text),
    sa.Column("bulk_request", sa.Text),
    sa.Column("awaits", Json),
    sa.Column("shadow_dag", sa.Text),
    # No attempt is opened twice, and so no run id is made twice. The partition comes first so that this index
    # also serves the listing by partition.
    sa.UniqueConstraint("partition", "rule", "member", "attempt"),
    # Airflow requires each of a DAG's logical dates to be unique.
    partial_index(
        "decisions_logical_date", "airflow", "dag", "logical_date", "logical_offset",
        where="logical_offset IS NOT NULL", unique=True,
    ),
    # These serve the work queues, the queue at each barrier, and the count of slots in use.
    partial_index("decisions_due", "state", "due_at", where="due_at IS NOT NULL"),
    partial_index("decisions_checks", "team", "due_at", where=CHECK_SCHEDULED),
    partial_index("decisions_sequels", "due_at", where="sequel IS NOT NULL"),
    partial_index(
        "decisions_admissions", "airflow", "team", *_QUEUE_ORDER, "due_at", where=ADMISSION_SCHEDULED
    ),
    partial_index("decisions_admission_times", "airflow", "due_at", where=ADMISSION_SCHEDULED),
    partial_index("decisions_queues", "barrier", "team", *_QUEUE_ORDER, where="gate IS NOT NULL"),
    partial_index("decisions_order_queues", "barrier", "team", "sequence_at", "id", where=AT_ORDER_BARRIER),
    partial_index("decisions_heads", "barrier", "due_at", where="gate IS NOT NULL AND due_at IS NOT NULL"),
    partial_index("decisions_asleep", "rule", where=ASLEEP),
    partial_index("decisions_slots", "airflow", where="slot IS NOT NULL"),
    # This finds the decision of a run that Airflow reports.
    partial_index("decisions_runs", "run_id", where="run_id IS NOT NULL"),
    # These serve `usual`, `order: sequential` and the progress of a backfill.
    sa.Index("decisions_sequence", "rule", "sequence_at"),
    partial_index("decisions_unsettled", "rule", "sequence_at", where=UNSETTLED),
    partial_index("decisions_backfill", "backfill_id", "state", where="backfill_id IS NOT NULL"),
    # These do for one member what the first two above do for a rule.
    partial_index("decisions_member_sequence", "rule", "member", "sequence_at", where=HAS_MEMBER),
    partial_index(
        "decisions_member_unsettled", "rule", "member", "sequence_at", where=f"{HAS_MEMBER} AND {UNSETTLED}"
    ),
    # This serves retention, and the test for whether any run is recent enough to be polled for a clear.
    partial_index("decisions_unpruned", "ended_at", where="ended_at IS NOT NULL AND history IS NOT NULL"),
    # These serve the filters of the decision listing.
    sa.Index("decisions_by_rule", "rule", "id"),
    sa.Index("decisions_by_team", "team", "id"),
    sa.Index("decisions_by_state", "state", "id"),
    sa.Index("decisions_by_change", sa.text(STATE_SINCE)),
)  # fmt: skip

# The fields of `Evidence` that JSON holds as ISO 8601 text.
_EVIDENCE_INSTANTS = ("checked_at", "steady_since", "settles_at", "newest_at", "failed_at")
_STATES = {state.value: state for state in State}
_EVIDENCE_DEFAULTS = vars(Evidence(""))
# The columns that hold an attribute of `Decision` under the same name.
_COMPOUND = ("id", "partition", "member", "run")
_OWN = (*(field.name for field in fields(Decision) if field.name not in _COMPOUND), "slot")
_own_values = attrgetter(*_OWN)
# The column for each field of `DecisionRun`. Those that Airflow reports have the prefix `run_`.
_REPORTED = ("state", "queued_at", "started_at", "ended_at", "read_at")
_RUN = {
    field.name: f"run_{field.name}" if field.name in _REPORTED else field.name
    for field in fields(DecisionRun)
}
_NO_RUN = tuple(0 if name == "priority" else None for name in _RUN)
_run_values = attrgetter(*_RUN)
_WRITTEN = (*_OWN, *_RUN.values())
_COLUMNS = tuple(decisions.c.keys())


def evidence_to_json(evidence: Evidence) -> dict[str, Any]:
    """Converts evidence to its stored form, which leaves out the fields that have their default value."""
    stored = {name: value for name, value in vars(evidence).items() if value != _EVIDENCE_DEFAULTS[name]}
    for name in stored.keys() & _EVIDENCE_INSTANTS:
        stored[name] = stored[name].isoformat()
    if evidence.members:
        stored["members"] = list(map(evidence_to_json, evidence.members))
    return stored


def evidence_from_json(stored: dict[str, Any]) -> Evidence:
    """Builds evidence from its stored form. It modifies `stored` in doing so."""
    for name in stored.keys() & _EVIDENCE_INSTANTS:
        stored[name] = datetime.fromisoformat(stored[name])
    stored["verdict"] = Verdict(stored.get("verdict", Verdict.PENDING))
    stored["members"] = tuple(map(evidence_from_json, stored.get("members", ())))
    for name in stored.keys() & {"seen", "limits", "lacking"}:
        stored[name] = tuple(stored[name])
    return Evidence(**stored)


def met_at_from_json(stored: dict[str, str] | None) -> dict[str, datetime] | None:
    return {name: datetime.fromisoformat(at) for name, at in stored.items()} if stored else None


def member_to_json(member: Member) -> list[Any]:
    return [member.keys, member.attributes]


def member_from_json(stored: list[Any]) -> Member:
    return Member(*stored)


def in_series(series: Series) -> sa.ColumnElement[bool]:
    """Tests whether a decision is of that rule and member, in a way that the indexes above can serve."""
    of_rule = decisions.c.rule == series.rule
    # A rule's keys are fixed once it has decisions, so either all of them have a member or none has.
    return (
        sa.and_(of_rule, decisions.c.member == series.member, sa.text(HAS_MEMBER))
        if series.member
        else of_rule
    )


# How to convert the attributes that are stored as JSON. An empty one is stored as NULL.
_ENCODERS: dict[str, Callable[[Any], Any]] = {
    "history": lambda entries: [[each.at.isoformat(), each.state, each.message] for each in entries] or None,
    "evidence": lambda evidence: list(map(evidence_to_json, evidence)) or None,
    "met_at": lambda times: times and {name: at.isoformat() for name, at in times.items()},
    "missing": lambda names: names or None,
    "awaits": lambda names: names or None,
    "approved_by": lambda names: names or None,
}


def _values(decision: Decision) -> tuple[Any, ...]:
    """Returns the decision's value for each column in `_WRITTEN`."""
    return (*_own_values(decision), *(_run_values(decision.run) if decision.run else _NO_RUN))


def changed_columns(before: Decision | None, after: Decision) -> dict[str, Any]:
    """Returns the stored value of each column in which `after` differs, or of all if `before` is None."""
    if before is None:
        partition = after.partition
        row = dict(zip(_WRITTEN, _values(after), strict=True), partition=partition.key)
        row.update(starts_at=partition.start, ends_at=partition.end)
        row.update(member=after.member_id, member_fields=after.member and member_to_json(after.member))
    else:
        pairs = zip(_WRITTEN, _values(before), _values(after), strict=True)
        row = {name: new for name, old, new in pairs if old is not new and old != new}
    for name in row.keys() & _ENCODERS.keys():
        row[name] = _ENCODERS[name](row[name])
    return row


def decision_from_row(row: Any) -> Decision:
    """Builds a decision from a row that has every column of the table, in order."""
    values = dict(zip(_COLUMNS, row, strict=True))
    del values["slot"]
    run = {name: values.pop(column) for name, column in _RUN.items()}
    history, member = values["history"] or (), values.pop("member_fields")
    values.update(
        member=member and member_from_json(member),
        partition=Partition(values["partition"], values.pop("starts_at"), values.pop("ends_at")),
        run=DecisionRun.of(run) if run["run_id"] else None,
        state=_STATES[values["state"]],
        reason=Reason(values["reason"]),
        opened_by=OpenedBy(values["opened_by"]),
        next_attempt_by=values["next_attempt_by"] and OpenedBy(values["next_attempt_by"]),
        history=tuple(
            HistoryEntry(datetime.fromisoformat(at), _STATES[state], text) for at, state, text in history
        ),
        evidence=tuple(map(evidence_from_json, values["evidence"] or ())),
        met_at=met_at_from_json(values["met_at"]),
        missing=tuple(values["missing"] or ()),
        awaits=tuple(values["awaits"] or ()),
        approved_by=tuple(values["approved_by"] or ()),
    )
    return Decision.of(values)
