"""Finds the runs whose tasks must be polled, because a rule or a team wants alerts about them."""

from collections.abc import Collection

import sqlalchemy as sa

from dagcue.core.decisions.decision import Decision
from dagcue.store.bulk import among
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import decisions
from dagcue.store.decisions import fetch
from dagcue.store.subscriptions import subscriptions

# The kind of subscription that a rule has if its own `notify` asks for alerts about tasks.
KIND = "tasks"

c = decisions.c
_SUBSCRIBED_RULES = sa.select(subscriptions.c.rule).where(subscriptions.c.kind == KIND)
_RUNNING = sa.select(decisions).where(
    c.slot.is_not(None),
    c.airflow == sa.bindparam("airflow"),
    c.run_state == "running",
    among(c.team, "teams") | c.rule.in_(_SUBSCRIBED_RULES),
)


def running(tx: Transaction, airflow: str, teams: Collection[str]) -> list[Decision]:
    """Returns the decisions with a running run on that Airflow, of those teams or of a subscribed rule."""
    return fetch(tx, _RUNNING, airflow=airflow, teams=list(teams))
