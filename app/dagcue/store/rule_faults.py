"""The faults of rules that have no decision to show them, such as a tick that cannot be opened."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from dagcue.core.rules.stored import StoredRule
from dagcue.store.bulk import among
from dagcue.store.columns import Instant, metadata, required
from dagcue.store.database import Transaction

# A row says that one step of the worker keeps failing for one rule.
rule_faults = sa.Table(
    "rule_faults",
    metadata,
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    # The version of the rule that failed. An edit may be the cure, so the fault lapses with it.
    required("version", sa.Integer),
    required("message", sa.Text),
    required("since", Instant),
    # How many times in a row the step has failed.
    required("failures", sa.Integer),
    # If this is set, the fault is over at that time unless it has been reported again.
    sa.Column("lapses_at", Instant),
)
c = rule_faults.c

_OF_RULES = sa.select(rule_faults).where(among(c.rule, "rules")).order_by(c.since, c.step)
_REMOVE = rule_faults.delete().where(among(c.rule, "rules"), c.step == sa.bindparam("of"))


@dataclass(frozen=True)
class RuleFault:
    """A row of `rule_faults`."""

    rule: str
    step: str
    version: int
    message: str
    since: datetime
    failures: int
    lapses_at: datetime | None


def record(
    tx: Transaction, stored: StoredRule, step: str, message: str, lapses_at: datetime | None
) -> RuleFault:
    """Starts a fault, or counts one more failure of it, and returns the fault."""
    goes_on = (c.version == stored.version) & (c.lapses_at.is_(None) | (c.lapses_at > tx.now))
    changes = {
        "version": stored.version,
        "message": message,
        "lapses_at": lapses_at,
        "since": sa.case((goes_on, c.since), else_=sa.literal(tx.now, Instant)),
        "failures": sa.case((goes_on, c.failures + 1), else_=1),
    }
    first = RuleFault(stored.name, step, stored.version, message, tx.now, 1, lapses_at)
    insert = tx.insert(rule_faults).values(vars(first))
    upsert = insert.on_conflict_do_update(index_elements=[c.rule, c.step], set_=changes)
    return RuleFault(*tx.execute(upsert.returning(rule_faults)).one())


def remove(tx: Transaction, rules: Collection[str], step: str) -> None:
    tx.execute(_REMOVE, {"rules": rules, "of": step})


def of_rules(tx: Transaction, stored: Iterable[StoredRule]) -> dict[str, list[RuleFault]]:
    """Returns the present faults of those rules by rule, oldest first."""
    versions = {each.name: each.version for each in stored}
    found: dict[str, list[RuleFault]] = defaultdict(list)
    for row in tx.execute(_OF_RULES, {"rules": list(versions)}):
        if row.version == versions[row.rule] and (row.lapses_at is None or row.lapses_at > tx.now):
            found[row.rule].append(RuleFault(*row))
    return found
