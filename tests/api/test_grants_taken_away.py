"""After the operator narrows a grant and restarts, rules saved under the old grant lose its access."""

from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from tests.api.company import DAY, FINANCE, ORDERS, ROWS, SALES
from tests.support.service import on_sqlite

INGESTED = {"name": "ingested", "type": "dag", "dag": "ingest_orders"}


@on_sqlite
@pytest.mark.parametrize("grant", ["dags", "upstreams", "airflow", "sources", "events"])
def test_a_waiting_decision_fails_at_its_next_check(company, airflow, grant):
    company.sales.save(conditions=[ROWS, ORDERS, INGESTED])
    company.sales.open(DAY)
    company.admin.settle()
    company.restart(replace(SALES, **{grant: ()}), FINANCE)
    company.admin.emit("orders.loaded", DAY)
    company.admin.settle().jump("1d")
    assert company.sales.standing() == "failed/not_allowed"
    assert company.sales.message() in company.sales.get("/v1/rules/r")["warnings"]
    assert airflow.runs("etl") == []


@pytest.mark.parametrize("grant", ["dags", "airflow"])
def test_a_ready_decision_fails_in_place_of_launching(company, airflow, grant):
    company.admin.post("/v1/airflow/default/hold")
    company.sales.save()
    company.sales.open(DAY)
    company.admin.settle()
    assert company.sales.standing() == "ready/airflow_held"
    company.restart(replace(SALES, **{grant: ()}), FINANCE).admin.post("/v1/airflow/default/release")
    company.admin.wait("1m")
    assert (company.sales.standing(), airflow.runs("etl")) == ("failed/not_allowed", [])


@on_sqlite
def test_force_retry_backfill_and_restore_do_not_get_round_it(company, airflow):
    company.sales.save(conditions=[ORDERS])
    decision = company.sales.open(DAY)
    company.restart(replace(SALES, dags=()), FINANCE)
    company.sales.act(decision, "force").ok()
    company.admin.settle()
    company.sales.act(decision, "retry").ok()
    company.sales.post("/v1/backfills", {"rule": "r", "from": "2027-01-01", "to": "2027-01-01"})
    company.admin.wait("1m")
    assert [each["reason"]["code"] for each in company.sales.decisions()] == ["not_allowed"] * 3
    assert list(company.sales.send("POST", "/v1/rules/r/versions/1/restore").errors) == ["launch.dag"]
    assert airflow.runs("etl") == []


def test_events_are_no_longer_listed_or_routed(company):
    company.sales.save(conditions=[ORDERS])
    company.restart(replace(SALES, events=()), FINANCE).admin.emit("orders.loaded", DAY)
    company.admin.settle()
    assert (company.sales.get("/v1/events")["items"], company.sales.decisions()) == ([], [])


@on_sqlite
def test_an_upstream_rule_reads_as_one_that_is_gone(company, airflow):
    airflow.auto_finish = True
    company.finance.save("fx-rates", "hush_payroll")
    company.sales.save(conditions=[{"name": "fx", "type": "rule", "rule": "fx-rates"}])
    company.sales.open(DAY)
    company.restart(replace(SALES, upstreams=()), FINANCE)
    for day in (DAY, "2027-02-27"):
        company.finance.open(day, "fx-rates")
    company.admin.wait("2m")
    [decision] = company.sales.decisions()
    assert decision["reason"]["code"] == "condition_unknown"
    assert "no rule fx-rates that team sales may wait on" in decision["reason"]["message"]


@on_sqlite
def test_not_while_stops_telling_of_a_dag(company, airflow):
    company.admin.post("/v1/airflow/default/hold")
    company.sales.save(launch={"not_while": ["ingest_*"]})
    company.sales.open(DAY)
    company.admin.settle()
    airflow.add_run("ingest_orders", "manual", state="running")
    company.restart(replace(SALES, upstreams=()), FINANCE).admin.post("/v1/airflow/default/release")
    company.admin.wait("1m")
    assert company.sales.standing() == "failed/not_allowed"


@on_sqlite
def test_a_team_that_left_the_file_keeps_its_rules_and_may_do_nothing_with_them(company, airflow):
    company.sales.save()
    company.restart(FINANCE)
    company.sales.open(DAY)
    company.admin.settle()
    assert company.sales.standing() == "failed/not_allowed"
    refused = company.sales.send("PATCH", "/v1/rules/r", {"description": "still here"})
    assert list(refused.errors) == ["team"]
    assert "finance" not in refused.text
    company.sales.send("DELETE", "/v1/rules/r").ok()


def test_rules_of_a_team_that_has_gone_are_told_of_at_the_start_and_at_a_save(company):
    company.sales.save()
    with capture_logs() as logged:
        company.restart(FINANCE)
    assert [(each["team"], each["rules_that_cannot_launch"]) for each in logged] == [("sales", 1)]
    refused = company.admin.send("PUT", "/v1/rules/r", {"launch": {"dag": "etl"}})
    assert "The saved rule belongs to it, so name another in `team`." in refused.errors["team"]
