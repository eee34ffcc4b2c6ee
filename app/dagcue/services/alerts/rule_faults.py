"""Reports a fault of a rule that has no decision to show it, as a warning on the rule and as an alert."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from dagcue.core.alerts.alert import AlertDraft
from dagcue.core.alerts.messages import clean_message
from dagcue.core.notify import AlertKind
from dagcue.core.rules.stored import StoredRule
from dagcue.core.time.instant import format_instant
from dagcue.core.time.partition import Partition
from dagcue.services.alerts.create import alert_team, raise_alerts
from dagcue.services.runtime.batches import try_alone
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rule_faults, rules
from dagcue.store.database import Transaction
from dagcue.store.rule_faults import RuleFault

# The end of a message about work that raised an exception.
WILL_RETRY = "dagcue keeps trying, and its log has the cause."

_RETRY_ITEM_AFTER = timedelta(minutes=1)
_ITEM_FAULT_LASTS = 5 * _RETRY_ITEM_AFTER


def report_fault(rt: Runtime, tx: Transaction, stored_rule: StoredRule, step: str, message: str) -> RuleFault:
    """Records that a step, such as `tick`, has failed for a rule. Its first failure raises `blocked`.

    The rule's team sees `message`, so write whole sentences, with no exception's text. The fault lasts
    until `clear_faults`, or until the rule is edited. Its `failures` can set the caller's back-off.
    """
    return _report(rt, tx, stored_rule, step, message, None)


def report_item_fault(rt: Runtime, tx: Transaction, rule: str, step: str, message: str) -> datetime:
    """Reports that a step has failed for one item of a rule, such as a timer. Returns when to try it again.

    The rule's other items may work meanwhile, so nothing clears this fault. It ends once it stops recurring.
    """
    _report(rt, tx, rules.named(tx, [rule])[rule], step, message, tx.now + _ITEM_FAULT_LASTS)
    return tx.now + _RETRY_ITEM_AFTER


def _report(
    rt: Runtime, tx: Transaction, stored_rule: StoredRule, step: str, message: str, lapses_at: datetime | None
) -> RuleFault:
    fault = rule_faults.record(tx, stored_rule, step, clean_message(message), lapses_at)
    if fault.failures == 1:
        draft = AlertDraft(
            kind=AlertKind.BLOCKED,
            dedup_key=f"{step}/{fault.version}/{fault.since.isoformat()}",
            rule=stored_rule.name,
            partition=Partition(""),
            decision=None,
            message=f"{stored_rule.name} has a fault. {message}",
        )
        # The fault may be that the rule cannot be read, or that its own `notify` raises.
        if not try_alone(tx, "alert", partial(raise_alerts, rt, tx, [draft], {draft.rule: stored_rule})):
            try_alone(tx, "alert", partial(alert_team, rt, tx, draft, stored_rule.team))
    return fault


def clear_faults(tx: Transaction, rule_names: Iterable[str], step: str) -> None:
    """Ends those rules' faults of that step, which has now worked for them. It costs one statement."""
    if names := list(rule_names):
        rule_faults.remove(tx, names, step)


def fault_warnings(rt: Runtime, stored: Sequence[StoredRule]) -> dict[str, list[str]]:
    """Returns the warnings that describe each rule's faults, by the rule's name."""
    with rt.db.read() as tx:
        faults = rule_faults.of_rules(tx, stored)
    return {each.name: list(map(_warning, faults[each.name])) for each in stored}


def _warning(fault: RuleFault) -> str:
    return f"{fault.message} This began at {format_instant(fault.since.replace(microsecond=0))}."
