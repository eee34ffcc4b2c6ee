"""Answers the reads that need only dagcue's own database, for many decisions at a time."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

from dagcue.core.access import Catalog
from dagcue.core.conditions.event import Matches
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.rule import ReadAttempts, UpstreamAttempts
from dagcue.core.decisions.evaluate import EarlierValues, LastSuccess
from dagcue.core.time.partition import PartitionError
from dagcue.services.decisions.pending_reruns import PendingReruns
from dagcue.store import earlier_decisions, matches, rules
from dagcue.store.database import Transaction


class NotGranted(Unreadable):
    """The answer to a read that this process's dagcue.toml does not allow the team."""


def answer_locally(tx: Transaction, catalog: Catalog, reads: Collection[Hashable]) -> dict[Hashable, Any]:
    """Returns the answer to each read of events or of decisions. Reads of sources are left out.

    So are some reads of attempts, if looking ahead for all of them would take too long. At least one is
    answered.
    """
    answers: dict[Any, Any] = {}
    answers |= matches.tallies(tx, [read for read in reads if isinstance(read, Matches)])
    answers |= _read_attempts(tx, catalog, [read for read in reads if isinstance(read, ReadAttempts)])
    for read in reads:
        if isinstance(read, EarlierValues):
            answers[read] = earlier_decisions.earlier_values(tx, read)
        elif isinstance(read, LastSuccess):
            answers[read] = earlier_decisions.last_success(tx, read.rule)
    return answers


def _read_attempts(tx: Transaction, catalog: Catalog, reads: list[ReadAttempts]) -> dict[ReadAttempts, Any]:
    """Answers reads of upstream rules' attempts, with one query for each upstream rule."""
    upstreams = rules.named(tx, (read.rule for read in reads))
    answers: dict[ReadAttempts, Any] = {}
    keys_by_read: dict[ReadAttempts, tuple[tuple[str, ...], bool]] = {}
    keys_by_rule: dict[str, set[str]] = defaultdict(set)
    for read in reads:
        upstream = upstreams.get(read.rule)
        # The cause is the same for a rule that is not granted, so that a team cannot learn what others have.
        cause = f"there is no rule {read.rule} that team {read.team} may wait on"
        if not upstream or upstream.deleted_at:
            answers[read] = Unreadable(cause)
            continue
        if not catalog.may_wait_on(read.team, read.rule, upstream.team):
            answers[read] = NotGranted(cause)
            continue
        try:
            keys_by_read[read] = read.keys(upstream.rule.timeline)
        except PartitionError as error:
            answers[read] = Unreadable(str(error))
        else:
            keys_by_rule[read.rule].update(keys_by_read[read][0])
    attempts = {rule: earlier_decisions.attempts(tx, rule, wanted) for rule, wanted in keys_by_rule.items()}
    reruns = PendingReruns(tx)
    for read, (wanted, roll_up) in keys_by_read.items():
        found = {key: attempts[read.rule].get(key) for key in wanted}
        if read.look_ahead:
            if reruns.is_spent:
                continue
            for key, attempt in found.items():
                if attempt and attempt.succeeded and reruns.will_rerun(read.rule, key, attempt):
                    found[key] = replace(attempt, rerun_pending=True)
        answers[read] = UpstreamAttempts(found, roll_up)
    return answers
