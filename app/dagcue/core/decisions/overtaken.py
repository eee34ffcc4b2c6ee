"""Decides what becomes of a check that was overtaken: input came while it was reading its sources.

The sources' answers may be older than that input. Reading them again is the safe course, but under a steady
stream of input every check is overtaken, so that course alone would never launch.
"""

from datetime import datetime

from dagcue.core.conditions.evidence import Verdict
from dagcue.core.decisions.decide import Needs
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.evaluate import CheckInput
from dagcue.core.decisions.opening import apply_late_input
from dagcue.core.states import Reason, State


def settle_overtaken(
    check: CheckInput,
    without_input: Decision,
    with_input: Decision | Needs,
    now: datetime,
    *,
    overtaken_before: bool,
    may_read_now: bool,
) -> Decision:
    """Returns the decision to store after an overtaken check.

    `without_input` and `with_input` are what `decide` makes of the sources' answers, without and with the new
    input. `overtaken_before` says whether the previous check was overtaken too, and `may_read_now` whether
    `min_every` allows another read at once.
    """
    if isinstance(with_input, Needs):
        # The input has changed what must be read. If that keeps happening, the decision goes as it would have
        # if the sources had answered at once, and the input counts as late.
        if check.timed_out or (overtaken_before and _may_stand(check, without_input)):
            return apply_late_input(without_input, check.rule, "input during its last check", now)
        return _read_again(check, without_input, now)
    if with_input.state is State.WAITING:
        return with_input.check_at(now)
    cannot_wait = overtaken_before or not may_read_now
    if check.timed_out or (cannot_wait and _may_stand(check, with_input)):
        return with_input
    return _read_again(check, with_input, now)


def _may_stand(check: CheckInput, outcome: Decision) -> bool:
    """Says whether the outcome ends the wait, and owes nothing to a guard that a source left unmet.

    Such a guard may have seen half a load, if the new input is what says that the load is done. Nor may
    it owe anything to a failed run, since the new input may be that of a run that succeeded.
    """
    guards = {each.name for each in check.rule.conditions if each.is_guard} & check.rule.polled
    guards_met = all(seen.verdict is Verdict.MET for seen in outcome.evidence if seen.name in guards)
    saw_failure = any(seen.failed_at for seen in outcome.evidence if seen.name in check.rule.polled)
    return outcome.state is not State.WAITING and guards_met and not saw_failure


def _read_again(check: CheckInput, outcome: Decision, now: datetime) -> Decision:
    """Keeps the decision waiting with the evidence of that outcome, and makes it due."""
    if outcome.state is State.WAITING:
        return outcome.check_at(now)
    seen = check.decision.but(evidence=outcome.evidence, rule_version=check.version, failures=0)
    message = "Input came while its sources were being read, so they will be read again."
    return seen.move_to(State.WAITING, Reason.CONDITION_UNMET, message, now).check_at(now)
