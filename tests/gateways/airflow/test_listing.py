"""Listings stay complete while Airflow's data changes, and cost one call for each page."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dagcue.gateways.airflow.paging import Page, UnstableListing, read_ordered

THEN = datetime(2020, 1, 1, tzinfo=UTC)
every_version = pytest.mark.parametrize("fake_airflow", ["3.3.2", "3.0.6", "2.11.2"], indirect=True)
blocks = st.builds(
    lambda first, count: set(range(first, first + count)), st.integers(0, 400), st.integers(0, 150)
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, 500), st.sampled_from([10, 50, 100]), st.lists(st.tuples(blocks, blocks), max_size=6))
def test_a_row_that_stays_is_never_skipped_as_others_come_and_go(count, cap, changes):
    present, stayed = set(range(count)), set(range(count))

    def fetch(offset, limit):
        page = Page([{"id": n} for n in sorted(present)[offset : offset + min(limit, cap)]], len(present))
        gone, come = changes.pop() if changes else (set(), set())
        present.difference_update(gone)
        stayed.difference_update(gone)
        present.update(come)
        return page

    found = [row["id"] for row in read_ordered(fetch, lambda row: row["id"], 100)]
    assert stayed <= set(found)
    assert len(found) == len(set(found))


def test_a_server_that_ignores_the_offset_is_not_read_for_ever():
    with pytest.raises(UnstableListing):
        read_ordered(lambda *_: Page([{"id": n} for n in range(100)], 500), lambda row: row["id"], 100)


@every_version
def test_a_thousand_runs_cost_a_call_a_page(fake_airflow, connect):
    for n in range(1000):
        fake_airflow.add_run(
            "etl", f"dagcue__{n}", THEN + timedelta(days=n), tasks=[f"t{i}" for i in range(11)]
        )
    gateway = connect(fake_airflow.settings())
    gateway.warm()
    fake_airflow.calls.clear()
    runs = gateway.changed_runs(THEN, "dagcue__").runs
    assert (len(runs), len(fake_airflow.calls)) == (1000, 11)
    assert len(gateway.tasks([(run.dag, run.run_id) for run in runs[:200]])) == 2200
    assert len(fake_airflow.calls) == 11 + 4


@every_version
def test_every_dag_and_pool_is_listed(fake_airflow, connect):
    for n in range(250):
        fake_airflow.add_dag(f"dag{n}")
        fake_airflow.set_pool(f"pool{n}", 5, open_slots=n % 5)
    gateway = connect(fake_airflow.settings())
    assert {dag.dag for dag in gateway.dags()} == {f"dag{n}" for n in range(250)}
    assert gateway.pools() == {"default_pool": 128} | {f"pool{n}": n % 5 for n in range(250)}


@pytest.mark.parametrize("fake_airflow", ["3.0.6", "2.11.2"], indirect=True)
def test_an_unlimited_pool_hides_no_other_and_an_outage_is_not_taken_for_one(fake_airflow, connect):
    for name, slots in (("default_pool", -1), ("small", 2), ("last", -1)):
        fake_airflow.set_pool(name, slots)
    gateway = connect(fake_airflow.settings())
    assert gateway.pools() == {"small": 2}
    outage = fake_airflow.inject("error_before", "GET", "/pools", times=None)
    assert "HTTP 500" in gateway.pools().cause
    assert outage.hits < 10


def test_a_page_that_fails_fails_the_whole_listing(fake_airflow, connect):
    for n in range(150):
        fake_airflow.add_run("etl", f"r{n}")
    first_page = fake_airflow.inject("hang", "GET")
    fake_airflow.inject("proxy_502", "GET")
    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(connect(fake_airflow.settings()).active_runs)
        assert first_page.reached.wait(30)
        first_page.release()
    assert "HTTP 502" in listing.result().cause


def test_runs_that_end_between_pages_hide_no_active_run(fake_airflow, connect):
    for n in range(250):
        fake_airflow.add_run("etl", f"r{n}")
    first_page = fake_airflow.inject("hang_after", "GET")
    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(connect(fake_airflow.settings()).active_runs)
        assert first_page.reached.wait(30)
        for n in range(60):
            fake_airflow.set_state("etl", f"r{n}", "success")
        first_page.release()
    assert {run.run_id for run in listing.result()} >= {f"r{n}" for n in range(60, 250)}


def test_changes_are_as_of_airflows_clock_not_ours(fake_airflow, connect):
    fake_airflow.clock = lambda: THEN + timedelta(milliseconds=900)
    fake_airflow.add_run("etl", "r1")
    gateway = connect(fake_airflow.settings())
    changes = gateway.changed_runs(THEN, None)
    assert (len(changes.runs), changes.as_of) == (1, THEN)
    assert gateway.changed_runs(THEN + timedelta(seconds=1), None).runs == []
