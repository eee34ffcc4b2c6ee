"""A replica refuses work for what its dagcue.toml lacks only once every replica has that file."""

from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from dagcue.core.access import Team
from dagcue.services.runtime.configurations import may_refuse
from tests.support.service import on_sqlite

SALES, FINANCE = Team("sales", dags=("etl",)), Team("finance", dags=("etl",))
OLD, NEW = (SALES,), (SALES, FINANCE)


def refusing(*replicas):
    """Has each replica beat, and then says of each whether it may refuse."""
    for each in replicas:
        each.rt.presence.beat()
    with replicas[0].rt.db.read() as tx:
        return [may_refuse(each.rt, tx) for each in replicas]


def test_nobody_refuses_during_a_rollout_and_a_graceful_stop_ends_it_at_once(start):
    old = start(teams=OLD)
    assert refusing(old) == [True]
    new = start(teams=NEW)
    assert refusing(old, new) == [False, False]
    old.close()
    assert refusing(new) == [True]


@on_sqlite
def test_an_old_replica_that_was_killed_counts_until_it_has_been_silent_for_a_while(start, clock):
    start(teams=OLD)
    new = start(teams=NEW)
    assert refusing(new) == [False]
    clock.advance("30s")
    assert refusing(new) == [True]


@pytest.mark.parametrize("graceful", [True, False])
def test_an_old_replica_waits_for_a_new_one_that_is_down(start, clock, graceful):
    old, new = start(teams=OLD), start(teams=NEW)
    if graceful:
        new.close()
    clock.advance("2d")
    assert refusing(old) == [False]


@on_sqlite
def test_a_restart_with_the_old_file_counts_as_a_rollback_only_after_an_hour(start, clock):
    old, new = start(teams=OLD), start(teams=NEW)
    old.close()
    restarted = start(teams=OLD)
    assert refusing(restarted, new) == [False, False]
    new.close()
    clock.advance("59m")
    assert refusing(restarted) == [False]
    clock.advance("1m")
    assert refusing(restarted) == [True]


@on_sqlite
def test_limits_addresses_and_the_order_of_grants_make_no_difference(start, airflow):
    team = replace(SALES, dags=("a", "b"))
    one = start(teams=[team])
    moved = {"default": replace(airflow.settings(), web_url="http://127.0.0.1:1")}
    other = start(teams=[replace(team, dags=("b", "a"), max_running=3)], airflow=moved)
    assert refusing(one, other) == [True, True]


@on_sqlite
def test_a_lasting_difference_is_logged(start, clock):
    old, new = start(teams=OLD), start(teams=NEW)
    with capture_logs() as logged:
        refusing(old)
        assert logged == []
        clock.advance("10m")
        refusing(old)
        refusing(old)
    assert [(each["event"], each["others"]) for each in logged] == [
        ("configurations_differ", [new.rt.presence.digest])
    ]
