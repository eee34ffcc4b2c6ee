"""Tests the demo's parts. `make demo ARGS=--once` tests the whole of it, on a real Airflow."""

import socket
from contextlib import closing
from dataclasses import replace
from datetime import date

import pytest

from demo.__main__ import usable_port
from demo.history import make_history
from demo.story import NIGHTS, RULE, UnexpectedOutcome, check_runs, check_warning
from tests.support.service import Dagcue

DAY = date(2027, 3, 1)
RUN = {
    "dag_run_id": "dagcue__daily-cleaning__2027-03-01__1",
    "state": "success",
    "logical_date": "2027-03-01T00:00:00Z",
    "conf": {"day": "2027-03-01", "rows": 5},
}


@pytest.mark.heavy
def test_the_live_service_takes_over_the_sample_history_quietly(company, clock, airflow):
    # The history ends on a tick that launches, which is when a run is most easily left unfinished.
    clock.set("2027-03-03T08:00:00Z")
    make_history(company.settings, company, clock.now, days=7)
    clock.advance("1m")
    with closing(Dagcue(replace(company.settings, airflow={"default": airflow.settings()}), clock)) as dagcue:

        def everything():
            decisions = dagcue.get("/v1/decisions", limit=1000)["items"]
            return {each["id"]: each["state"] for each in decisions}, dagcue.get("/v1/alerts")["items"]

        states, alerts = everything()
        assert set(states.values()) == {"succeeded", "skipped", "failed", "waiting"}
        [unusual] = dagcue.decisions("approve-if-unusual", state="waiting")
        assert "needs the approval" in unusual["reason"]["message"]
        assert "later than ever" in check_warning(dagcue.get("/v1/alerts", rule="price-report")["items"])
        dagcue.wait("6m")
        assert everything() == (states, alerts)
        assert airflow.runs() == []

        dagcue.post(f"/v1/rules/{RULE}/resume")
        nights = dagcue.settle().decisions(RULE, state="waiting")
        assert [each["partition"] for each in nights] == ["2027-02-28", "2027-03-01", "2027-03-02"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "start",
    [
        "2026-12-31T09:31:10Z",  # The nightly runs leave the late file a close call.
        "2026-12-31T23:58:30Z",  # The year ends during the story.
        "2027-01-01T00:20:00Z",  # The late file is yesterday's.
        "2027-03-28T17:58:30Z",  # A fourth night's tick comes during the story.
    ],
)
def test_the_story_finds_its_nights_and_its_warning_whenever_it_starts(company, clock, airflow, start):
    clock.set(start)
    make_history(company.settings, company, clock.now, days=7)
    clock.advance("2m")
    with closing(Dagcue(replace(company.settings, airflow={"default": airflow.settings()}), clock)) as dagcue:
        warned = dagcue.get("/v1/alerts", rule="price-report")["items"]
        assert "later than ever" in check_warning(warned)
        dagcue.post(f"/v1/rules/{RULE}/resume")
        dagcue.wait("10m")
        assert len(dagcue.decisions(RULE, state="waiting")) >= NIGHTS
        assert [each["kind"] for each in dagcue.get("/v1/alerts", rule="price-report")["items"]] == [
            "at_risk"
        ]


def test_the_story_passes_only_with_exactly_the_expected_runs():
    assert check_runs([RUN], {DAY: 5}) == [RUN]
    again = RUN | {"dag_run_id": RUN["dag_run_id"][:-1] + "2"}
    for runs in ([], [RUN, again], [RUN | {"state": "failed"}], [RUN | {"conf": {}}]):
        with pytest.raises(UnexpectedOutcome):
            check_runs(runs, {DAY: 5})


def test_a_port_in_use_gives_way_to_a_free_one():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert usable_port(port) != port
    assert usable_port(port) == port
