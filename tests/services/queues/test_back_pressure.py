from dagcue.core.access import Team
from dagcue.services.queues.back_pressure import is_routing_behind
from dagcue.store import backlog
from dagcue.store.backlog import Chunk, Origin, Queue
from tests.support.service import on_sqlite


@on_sqlite
def test_a_teams_backlog_slows_a_queue_only_if_no_other_team_is_keeping_up_with_it(start, clock):
    dagcue = start(teams=[Team(name, dags=("*",), events=("q.*",)) for name in ("slow", "quick")])
    waits = [{"name": "e", "type": "event", "event": "q.loaded"}]
    dagcue.save("slow", team="slow", conditions=waits)
    with dagcue.rt.db.write() as tx:
        backlog.add(tx, [(Queue("slow"), Chunk("slow", Origin("event", "q.loaded"), [1], tx.now, tx.now))])

    def is_behind(queue):
        with dagcue.rt.db.read() as tx:
            return is_routing_behind(dagcue.rt, tx, queue)

    assert not is_behind("q")
    clock.advance("11s")
    assert (is_behind("q"), is_behind("another")) == (True, False)
    dagcue.save("quick", team="quick", conditions=waits)
    assert not is_behind("q")
