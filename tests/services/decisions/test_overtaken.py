"""Events that come faster than a source answers."""

from datetime import timedelta

import pytest

from tests.services.decisions.test_source_reads import DAY, A, http
from tests.support.service import on_sqlite

SLOWLY = {"min_every": timedelta(minutes=1)}
CONF = {"conf": {"events": "{{ a.value }}", "n": "{{ n.value }}"}}


def work(dagcue):
    for _ in range(3):
        dagcue.step()
    return dagcue


def event(dagcue, number):
    dagcue.clock.advance("1s")
    dagcue.emit("a", DAY, id=str(number), batch=number)
    return work(dagcue)


def confs(airflow):
    return [run["conf"] for run in airflow.runs()]


def test_a_stream_of_events_launches_on_one_read_if_min_every_forbids_another(start_held, reads, airflow):
    dagcue = start_held(SLOWLY)
    dagcue.save(conditions=[A, http("n")], launch=CONF)
    for number in range(5):
        event(dagcue, number)
    reads.answer(7)
    dagcue.settle()
    assert (reads.asked, confs(airflow)) == (["n"], [{"events": 5, "n": 7}])


@on_sqlite
def test_otherwise_the_source_is_read_once_more_and_no_more(start_held, reads, airflow):
    dagcue = start_held()
    dagcue.save(conditions=[A, http("n")], launch=CONF)
    event(event(dagcue, 1), 2)
    reads.answer(7)
    event(work(dagcue), 3)
    reads.answer(8)
    dagcue.settle()
    assert (reads.asked, confs(airflow)) == (["n", "n"], [{"events": 3, "n": 8}])


@on_sqlite
@pytest.mark.parametrize("otherwise", ["wait", "skip", "fail"])
def test_an_unmet_answer_from_before_the_last_event_ends_nothing_and_is_read_again(
    start_held, reads, otherwise
):
    dagcue = start_held(SLOWLY)
    dagcue.save(conditions=[A, http("n", min=5, otherwise=otherwise)], wait={"every": "1h"})
    for turn in (1, 2):
        event(event(dagcue, 2 * turn), 2 * turn + 1)
        reads.answer(1)
        work(dagcue).clock.advance("50s")
        assert (work(dagcue).standing(), len(reads.asked)) == ("waiting/condition_unmet", turn)
        dagcue.clock.advance("11s")
        work(dagcue)
        assert len(reads.asked) == turn + 1
    reads.answer(5)
    assert dagcue.settle().standing() == "launched/run_queued"


@on_sqlite
def test_an_event_that_breaks_a_condition_during_the_read_counts(start_held, reads):
    dagcue = start_held(SLOWLY)
    dagcue.save(conditions=[A, http("n"), A | {"name": "once", "max": 1, "otherwise": "skip"}])
    event(event(dagcue, 1), 2)
    reads.answer()
    assert dagcue.settle().standing() == "skipped/condition_unmet"


@on_sqlite
def test_a_read_that_each_event_changes_launches_with_the_event_that_it_was_made_for(
    start_held, reads, airflow
):
    dagcue = start_held()
    conf = {"batch": "{{ a.data.batch }}", "n": "{{ n.value }}"}
    conditions = [A, http("{{ a.data.batch }}")]
    dagcue.save(conditions=conditions, launch={"conf": conf}, corrections={"action": "alert"})
    event(event(dagcue, 1), 2)
    reads.answer(10)
    event(work(dagcue), 3)
    reads.answer(20)
    dagcue.settle()
    assert (reads.asked, confs(airflow)) == (["1", "2"], [{"batch": 2, "n": 20}])
    assert any("Correction" in entry["message"] for entry in dagcue.decision()["history"])


def test_a_second_replica_leaves_a_long_read_alone_whatever_events_come(start_held, reads, airflow):
    first, second = start_held(SLOWLY), start_held()
    first.save(conditions=[A, http("n")], launch=CONF)
    event(first, 0)
    for number in range(1, 5):
        first.clock.advance("6s")
        first.worker._renew()
        event(second, number)
    reads.answer()
    first.settle()
    assert (reads.asked, confs(airflow)) == (["n"], [{"events": 5, "n": 1}])


def test_a_replica_that_was_taken_over_stores_nothing(start_held, reads, airflow):
    frozen, other = start_held(), start_held()
    frozen.save(conditions=[A, http("n")], launch=CONF)
    event(frozen, 0).clock.advance("16s")
    work(other)
    reads.answer(1, only_first=True)
    assert work(frozen).decision()["state"] == "waiting"
    reads.answer(2)
    other.settle()
    assert confs(airflow) == [{"events": 1, "n": 2}]


@on_sqlite
def test_min_every_holds_after_an_edit_has_voided_a_read(start_held, reads):
    dagcue = start_held(SLOWLY)
    dagcue.save(conditions=[A, http("n")])
    event(dagcue, 0).patch(description="Edited.")
    reads.answer()
    work(dagcue).clock.advance("50s")
    assert (work(dagcue).decision()["state"], reads.asked) == ("waiting", ["n"])
    dagcue.clock.advance("11s")
    work(dagcue)
    assert reads.asked == ["n", "n"]
