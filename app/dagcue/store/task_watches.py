"""The runs whose tasks someone has asked to be told of."""

from collections.abc import Collection

import sqlalchemy as sa

from dagcue.core.decisions.decision import Decision
from dagcue.store.bulk import among
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import decisions
from dagcue.store.decisions import fetch
from dagcue.store.rules import subscriptions

# The subscription of a rule whose own `notify` has a task kind.
KIND = "tasks"

c = decisions.c
_ASKING = sa.select(subscriptions.c.rule).where(subscriptions.c.kind == KIND)
_RUNNING = sa.select(decisions).where(
    c.slot.is_not(None),
    c.airflow == sa.bindparam("airflow"),
    c.run_state == "running",
    among(c.team, "teams") | c.rule.in_(_ASKING),
)


def running(tx: Transaction, airflow: str, teams: Collection[str]) -> list[Decision]:
    return fetch(tx, _RUNNING, airflow=airflow, teams=list(teams))
