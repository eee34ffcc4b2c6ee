"""A replica with an older dagcue.toml loses no alert for a team, a channel or a grant that it lacks."""

from dataclasses import replace

import pytest

from dagcue.core.access import Team
from dagcue.core.expressions.template import compile_template
from dagcue.core.notify import AlertKind, Notify
from dagcue.core.states import Reason, State
from dagcue.services.alerts.deliver import abandon_unconfigured_channels
from dagcue.services.auth.tokens import ADMIN
from dagcue.services.decisions.transitions import save_one
from dagcue.services.operations.health import check_connections
from dagcue.store import decisions
from tests.support.scrapes import scraped
from tests.support.service import on_sqlite

SALES = Team("sales", dags=("etl",))
SKIPS = Notify(("hook",), frozenset({AlertKind.SKIPPED}), message=compile_template("No {{ rule }} today."))
NOTIFIED = replace(SALES, channels=("hook",), notify=(SKIPS,))


def skip(replica, decision):
    """Has that replica make the change which raises an alert."""
    with replica.rt.db.write() as tx:
        before = decisions.by_id(tx, [decision["id"]], lock=True)[decision["id"]]
        save_one(replica.rt, tx, before, before.move_to(State.SKIPPED, Reason.CONDITION_UNMET, "No.", tx.now))


def states(replica):
    return [each["state"] for alert in replica.get("/v1/alerts")["items"] for each in alert["deliveries"]]


@pytest.mark.parametrize("lacks", ["team", "grant", "channel"])
def test_the_newer_replica_delivers_what_the_older_raised(start, hook, lacks):
    channels = {"hook": hook.channel("hook")}
    old = start(
        teams=[Team("other") if lacks == "team" else SALES], channels={} if lacks == "channel" else channels
    )
    new = start(teams=[NOTIFIED], channels=channels)
    if lacks != "team":
        old.rt.presence.beat()
    new.save(team="sales")
    skip(old, new.open("2027-03-01"))
    assert states(old.settle()) == ["pending"]
    abandon_unconfigured_channels(old.jump("8d").rt)
    assert states(new.jump("5s")) == ["delivered"]
    assert [each["message"] for each in hook.alerts] == ["No r today."]


@on_sqlite
def test_operators_see_that_the_replicas_differ(start):
    old, new = start(teams=[SALES]), start(teams=[SALES, Team("finance")])
    assert scraped(new)["configurations"] == 2
    assert f"1 running with {old.rt.presence.digest}" in check_connections(new.rt, ADMIN)[0].detail
    old.close()
    assert scraped(new)["configurations"] == 1
