"""Answers the reads that need only dagcue's own database, for many decisions at a time."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from more_itertools import map_reduce

from dagcue.core.access import Catalog
from dagcue.core.conditions.attempts import ReadAttempts
from dagcue.core.conditions.event import Matches
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.rule import UpstreamAttempts
from dagcue.core.decisions.decision import Key, Series
from dagcue.core.decisions.evaluate import EarlierValues, LastSuccess
from dagcue.core.decisions.member_list import ListState
from dagcue.core.decisions.retries import RetryAhead, may_run_again
from dagcue.core.member import NO_MEMBER, selected_id
from dagcue.core.rules.stored import StoredRule
from dagcue.core.time.partition import PartitionError
from dagcue.services.decisions.pending_reruns import PendingReruns
from dagcue.services.decisions.roll_ups import read_roll_up
from dagcue.store import decisions, earlier_decisions, launches, matches, member_lists, rules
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
            answers[read] = earlier_decisions.last_success(tx, Series(read.rule, read.member))
        elif isinstance(read, RetryAhead):
            answers[read] = _is_retry_ahead(tx, read)
    return answers


def _is_retry_ahead(tx: Transaction, read: RetryAhead) -> bool:
    launchers = launches.of_runs(tx, read.airflow, read.run_ids)
    keys = {each.key for each in launchers if each.planned_run.dag == read.dag}
    if not keys:
        return False
    latest, stored = decisions.latest(tx, keys), rules.named(tx, (key.rule for key in keys))
    live = (key for key in keys if not stored[key.rule].deleted_at)
    return any(may_run_again(read, latest[key], stored[key.rule].rule.retries) for key in live)


def _read_attempts(tx: Transaction, catalog: Catalog, reads: list[ReadAttempts]) -> dict[ReadAttempts, Any]:
    """Answers reads of upstream rules' attempts. All but roll-ups of members share their queries."""
    upstreams = rules.named(tx, (read.rule for read in reads))
    answers: dict[ReadAttempts, Any] = {}
    keys_by_read: dict[ReadAttempts, tuple[list[Key], bool]] = {}
    # Members that have the same values for the upstream's keys have the same roll-up.
    roll_up = cache(lambda read: read_roll_up(tx, read, upstreams[read.rule].rule))
    for read in reads:
        if refusal := _refusal(catalog, read, upstreams.get(read.rule)):
            answers[read] = refusal
            continue
        upstream = upstreams[read.rule].rule
        member = selected_id(read.selector(upstream.keys))
        try:
            if member is None:
                shared = tuple(pair for pair in read.member if pair[0] in upstream.keys)
                answers[read] = roll_up(replace(read, member=shared))
            else:
                partitions, is_finer = read.keys(upstream.timeline)
                keys_by_read[read] = [Key(read.rule, each, member) for each in partitions], is_finer
        except PartitionError as error:
            answers[read] = Unreadable(str(error))
    return answers | _find_attempts(tx, keys_by_read)


def _refusal(catalog: Catalog, read: ReadAttempts, upstream: StoredRule | None) -> Unreadable | None:
    # The cause is the same for a rule that is not granted, so that a team cannot learn what others have.
    cause = f"there is no rule {read.rule} that team {read.team} may wait on"
    if not upstream or upstream.deleted_at:
        return Unreadable(cause)
    return None if catalog.may_wait_on(read.team, read.rule, upstream.team) else NotGranted(cause)


def _find_attempts(
    tx: Transaction, keys_by_read: Mapping[ReadAttempts, tuple[list[Key], bool]]
) -> dict[ReadAttempts, UpstreamAttempts]:
    wanted = {key for keys, _ in keys_by_read.values() for key in keys}
    # The lists are read first. A list that is open then has all its decisions among the attempts.
    opened = _open_lists(tx, [key for key in wanted if key.member])
    attempts = earlier_decisions.attempts(tx, wanted)
    reruns = PendingReruns(tx)
    answers = {}
    for read, (keys, is_finer) in keys_by_read.items():
        found = {key: attempts.get(key) for key in keys}
        if read.look_ahead:
            if reruns.is_spent:
                continue
            for key, attempt in found.items():
                if attempt and attempt.succeeded and reruns.will_rerun(key, attempt):
                    found[key] = replace(attempt, rerun_pending=True)
        by_partition = {key.partition: attempt for key, attempt in found.items()}
        lacking = (key for key, attempt in by_partition.items() if attempt is None)
        unlisted = frozenset(key for key in lacking if (read.rule, key) in opened)
        member = keys[0].member if keys else NO_MEMBER
        answers[read] = UpstreamAttempts(by_partition, is_finer, member, unlisted)
    return answers


def _open_lists(tx: Transaction, keys: Collection[Key]) -> set[tuple[str, str]]:
    """Returns the rule and partition of each of those keys whose list has opened all its members."""
    by_rule = map_reduce(keys, lambda key: key.rule, lambda key: key.partition, set)
    return {
        (rule, partition)
        for rule, partitions in by_rule.items()
        for partition, listed in member_lists.of_partitions(tx, rule, partitions).items()
        if listed.state is ListState.OPEN
    }
