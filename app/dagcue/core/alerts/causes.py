"""Which changes to a decision are worth telling, and which end a trouble."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import timedelta
from typing import Any

from dagcue.core.airflow import Task
from dagcue.core.alerts.alert import Ending, Notice
from dagcue.core.conditions.evidence import Evidence, Verdict
from dagcue.core.decisions.decision import Decision
from dagcue.core.notify import Kind
from dagcue.core.rules.rule import Rule
from dagcue.core.states import FAULTS, Reason, State
from dagcue.core.text import counted

BLOCKED_AFTER = timedelta(minutes=5)
# The names of troubles. An outcome's ends when its partition succeeds.
OUTCOME = "outcome"
BLOCKED = "blocked"

_ENDS = {
    State.SUCCEEDED: Kind.SUCCEEDED,
    State.FAILED: Kind.FAILED,
    State.SKIPPED: Kind.SKIPPED,
    State.EXPIRED: Kind.EXPIRED,
}
_NAMED_TASKS = 5

Change = tuple[Decision | None, Decision]


def about(decision: Decision) -> str:
    attempt = f" (attempt {decision.attempt})" if decision.attempt > 1 else ""
    return f"{decision.rule} for {decision.partition.key}{attempt}"


def notice(kind: Kind, decision: Decision, words: str, cause: object = "", **more: Any) -> Notice:
    """`words` follow the decision's name. `cause` tells apart several of one kind for one decision."""
    return Notice(
        kind=kind,
        cause=f"{decision.id}/{cause}",
        rule=decision.rule,
        partition=decision.partition,
        decision=decision,
        message=f"{about(decision)} {words}",
        **more,
    )


def is_faulted(decision: Decision | None) -> bool:
    return decision is not None and decision.reason in FAULTS


def has_just_ended(before: Decision | None, after: Decision) -> bool:
    """Also where a run was cleared and ended the same way again between two reads."""
    return after.ended and (
        before is None or (before.state, before.ended_at) != (after.state, after.ended_at)
    )


def happened(before: Decision | None, after: Decision, approvals: Collection[str]) -> list[Kind]:
    kinds = []
    if after.run_state and not (before and before.run_state):
        kinds.append(Kind.LAUNCHED)
    if after.state in _ENDS and has_just_ended(before, after):
        kinds.append(Kind.MISSED if after.reason is Reason.MISSED else _ENDS[after.state])
    if after.corrected_at and not (before and before.corrected_at):
        kinds.append(Kind.CORRECTION)
    if approvals and _unapproved(after, approvals) and not (before and _unapproved(before, approvals)):
        kinds.append(Kind.APPROVAL_NEEDED)
    return kinds


def approval_names(rule: Rule) -> frozenset[str]:
    """The conditions that may hold a decision until a person approves: approvals, and groups with one."""
    inside = {path.split(".")[1] for path, each in rule.placed.items() if each in rule.approvals}
    chosen = (rule.conditions[int(index)] for index in inside)
    return frozenset(each.name for each in chosen if not each.optional)


def _unapproved(decision: Decision, approvals: Collection[str]) -> list[Evidence]:
    waiting = decision.evidence if decision.state is State.WAITING else ()
    return [seen for seen in waiting if seen.name in approvals and seen.verdict is Verdict.UNMET]


def told(kind: Kind, decision: Decision, rule: Rule, detail: str = "") -> Notice:
    """Builds the alert of that kind for a decision.

    `detail` is what the decision itself does not record: the tasks of a failed run, or the input that
    made a correction.
    """
    match kind:
        case Kind.LAUNCHED:
            without = f", without {', '.join(decision.missing)}" if decision.missing else ""
            return notice(kind, decision, f"launched {decision.dag}{without}.")
        case Kind.CORRECTION:
            words = f"has a correction: {detail} came after the decision. To run it again, retry."
            return notice(kind, decision, words)
        case Kind.APPROVAL_NEEDED:
            wanted = "; ".join(
                f"{it.name}: {it.detail}" for it in _unapproved(decision, approval_names(rule))
            )
            return notice(kind, decision, f"is waiting for a person. {wanted}")
        case Kind.SUCCEEDED:
            return notice(kind, decision, "succeeded.", decision.revision)
    verb = {Kind.SKIPPED: "was skipped", Kind.MISSED: "was missed"}.get(kind, str(kind))
    trouble = OUTCOME if kind in (Kind.FAILED, Kind.EXPIRED) else None
    return notice(kind, decision, f"{verb}. {decision.message}{detail}", decision.revision, trouble=trouble)


def missed_together(missed: Sequence[Decision]) -> Notice:
    """One for all that a rule passed over at once, oldest first."""
    first, last = missed[0], missed[-1]
    if first is last:
        return notice(Kind.MISSED, last, f"was missed. {last.message}")
    earlier = f"{counted(len(missed) - 1, 'earlier partition')}, from {first.partition.key}"
    return notice(Kind.MISSED, last, f"was missed, with {earlier}. {first.message}")


def failed_tasks(tasks: Sequence[Task] | None, link: Callable[[Task], str]) -> str:
    """To follow a failed run's message. None where Airflow could not be asked."""
    if tasks is None:
        return " Its tasks could not be read."
    failed = {each.task: each for each in sorted(tasks, key=lambda it: it.task) if each.state == "failed"}
    if not failed:
        return " No task failed, so the run was marked failed or timed out."
    lines = [f"Failed task {name}: {link(each)}" for name, each in list(failed.items())[:_NAMED_TASKS]]
    more = [f"And {len(failed) - _NAMED_TASKS:,} more."] if len(failed) > _NAMED_TASKS else []
    return "".join(f"\n{line}" for line in lines + more)


def outcome_endings(before: Decision | None, after: Decision) -> Iterator[Ending]:
    """Nothing for a first attempt that never failed, so that the usual success looks nothing up."""
    if after.state is State.SUCCEEDED and has_just_ended(before, after):
        failed = any(entry.state is State.FAILED for entry in after.history)
        if failed or after.attempt > 1:
            yield Ending(after, OUTCOME, True)


def unblocked(decision: Decision) -> Ending:
    """A pause, a cancel or a failure ends the block, but is no recovery."""
    gave_up = decision.state in (State.FAILED, State.EXPIRED, State.CANCELLED)
    return Ending(decision, BLOCKED, not gave_up and decision.reason is not Reason.RULE_PAUSED)


def recovered(decision: Decision, kinds: Sequence[Kind], cause: int, channels: Collection[str]) -> Notice:
    was = ", ".join(dict.fromkeys(kind.replace("_", " ") for kind in kinds))
    words = f"has recovered (it was: {was}). {decision.message}"
    return notice(Kind.RECOVERED, decision, words, cause, channels=tuple(channels))
