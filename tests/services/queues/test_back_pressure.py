import pytest

from dagcue.core.access import Team
from dagcue.services.queues.back_pressure import is_routing_behind
from dagcue.store import backlog
from dagcue.store.backlog import Chunk, Origin, Queue
from tests.support.service import on_sqlite


@pytest.fixture
def dagcue(start):
    """Has one event of the queue q in the backlog of team slow."""
    grants = {"slow": "q.*", "quick": "*"}
    dagcue = start(teams=[Team(name, dags=("*",), events=(glob,)) for name, glob in grants.items()])
    wait_on(dagcue, "slow", "q.loaded")
    with dagcue.rt.db.write() as tx:
        backlog.add(tx, [(Queue("slow"), Chunk("slow", Origin("event", "q.loaded"), [1], tx.now, tx.now))])
    return dagcue


def wait_on(dagcue, team, event):
    dagcue.save(team, team=team, conditions=[{"name": "e", "type": "event", "event": event}])


def is_behind(dagcue, queue="q"):
    with dagcue.rt.db.read() as tx:
        return is_routing_behind(dagcue.rt, tx, queue)


@on_sqlite
def test_an_old_backlog_slows_its_own_queue(dagcue, clock):
    assert not is_behind(dagcue)
    clock.advance("11s")
    assert (is_behind(dagcue), is_behind(dagcue, "another")) == (True, False)


def test_it_does_not_while_another_team_is_keeping_up_with_the_queue(dagcue, clock):
    clock.advance("11s")
    slowed = {}
    unrelated = ["qq.*", "orders.*", "orders*", "billing-?.done"]
    for event in ("q.loaded", "q.*", "*.loaded", "q*", "?.loaded", *unrelated):
        wait_on(dagcue, "quick", event)
        slowed[event] = is_behind(dagcue)
    assert [event for event, is_slowed in slowed.items() if is_slowed] == unrelated


@on_sqlite
def test_a_rule_whose_team_has_lost_the_queue_is_not_keeping_up(dagcue, start, clock):
    wait_on(dagcue, "quick", "q.loaded")
    clock.advance("11s")
    revoked = start(teams=[Team("slow", events=("q.*",)), Team("quick", events=("other.*",))])
    assert (is_behind(dagcue), is_behind(revoked)) == (False, True)
