"""Drives each rule in rules/ to its launch, with the demo's sources and the fake Airflow."""

import json
import re
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from dagcue.cli.main import main
from dagcue.core.rules.schema import parse_rule
from dagcue.rule_files.read import read_rules
from demo.company import DAGS, ROOT, RULES
from tests.support.service import NO_LIMITS, Dagcue

WRITTEN = read_rules([RULES]).rules
DOCUMENTS = {each.name: each.document for each in WRITTEN}
DEMO_DAGS = [
    next(filter(None, names))
    for file in DAGS.glob("*.py")
    for names in re.findall(r'DAG\(\s*"(\w+)"|^\)\ndef (\w+)', file.read_text(), re.MULTILINE)
]
# The clock starts at noon, UTC, on this Monday.
MONDAY = date(2027, 3, 1)


@pytest.fixture
def using(company, airflow, clock):
    """A function that applies the named rules and returns the dagcue. Its Airflow has the demo's DAGs."""
    for dag in DEMO_DAGS:
        airflow.add_dag(dag)
    settings = replace(company.settings, airflow={"default": airflow.settings(**NO_LIMITS)})
    with closing(Dagcue(settings, clock)) as dagcue:
        # Otherwise loading Airflow's client could take longer than saving a rule waits for it.
        dagcue.rt.airflows["default"].client.warm()

        def apply(*names):
            applied = dagcue.post("/v1/apply", {"rules": [DOCUMENTS[name] for name in names]})
            assert [warning for each in applied["items"] for warning in each["warnings"]] == []
            return dagcue

        yield apply


@pytest.fixture
def confs(airflow):
    return lambda dag: [run["conf"] for run in airflow.runs(dag)]


@pytest.fixture
def schema():
    document = json.loads(CliRunner().invoke(main, ["schema"]).stdout)
    Draft202012Validator.check_schema(document)
    return Draft202012Validator(document)


def clean(dagcue, company, day, rows=100_000):
    company.load_orders(day, rows)
    dagcue.emit("orders.loaded", str(day))
    dagcue.jump(f"{day}T18:00:00Z").wait("5s")


def test_all_apply_together_with_no_warning_and_no_dag_missing(using):
    assert len(using(*DOCUMENTS).get("/v1/rules")["items"]) == len(DOCUMENTS)
    launched = {dag for each in DOCUMENTS.values() for dag in parse_rule(each).dags.values()}
    assert launched | {"ingest_customers"} == set(DEMO_DAGS)


def test_all_validate_offline_with_nothing_to_note():
    assert json.loads(CliRunner().invoke(main, ["validate", "--json", str(RULES)]).stdout)["findings"] == []


def test_each_is_in_the_index_and_has_a_test_here():
    index = (ROOT / "docs" / "first-rule.md").read_text()
    for name in {Path(each.file).stem for each in WRITTEN}:
        assert f"{name}.yaml)" in index
        assert any(test.startswith(f"test_{name.replace('-', '_')}_") for test in globals())


def test_the_schema_accepts_each_rule_and_a_list_of_them(schema):
    for document in [*DOCUMENTS.values(), list(DOCUMENTS.values())]:
        schema.validate(document)


def test_the_schema_gives_one_error_for_one_typo(schema):
    member = {"name": "a", "type": "event", "event": "x", "otherwize": "skip"}
    rule = {
        "name": "r",
        "launch": {"dag": "d"},
        "conditions": [{"name": "g", "type": "group", "of": [member]}],
    }
    [error] = schema.iter_errors([rule])
    assert (error.json_path, "otherwize" in error.message) == ("$[0].conditions[0].of[0]", True)


def test_the_demos_dags_pass_lint():
    assert "No findings" in CliRunner().invoke(main, ["lint", str(DAGS)]).output


def test_daily_cleaning_skips_a_thin_day(using, company, confs):
    dagcue = using("daily-cleaning")
    clean(dagcue, company, MONDAY)
    clean(dagcue, company, date(2027, 3, 2), 99_999)
    assert confs("etl_cleaning") == [{"day": "2027-03-01", "rows": 100_000}]
    assert dagcue.standing(rule="daily-cleaning") == "skipped/condition_unmet"


def test_after_upstream_task_does_not_wait_for_the_rest_of_the_run(using, airflow, confs):
    dagcue = using("after-upstream-task").wait("5s")
    tasks = {"load": "success", "archive": "running"}
    airflow.add_run("ingest_customers", "theirs", datetime(2027, 2, 28, tzinfo=UTC), "running", tasks)
    dagcue.wait("10s")
    assert confs("build_customer_mart") == [{"day": "2027-02-28"}]


def test_shared_gate_lets_its_rule_launch_once_both_inputs_are_in(using, airflow, confs):
    dagcue = using("shared-gate", "after-shared-gate").wait("5s")
    airflow.add_run("ingest_customers", "theirs", datetime(2027, 2, 28, tzinfo=UTC), "success")
    assert dagcue.wait("10s").standing(rule="shared-gate") == "waiting/condition_unmet"
    dagcue.emit("stock.counted", "2027-02-28")
    assert dagcue.wait("10s").standing(rule="shared-gate") == "succeeded/conditions_met"
    assert confs("score_customers") == [{"day": "2027-02-28"}]


def test_month_end_close_waits_for_the_third_working_day_and_the_controller(using, confs):
    dagcue = using("month-end-close")
    assert dagcue.get("/v1/rules/month-end-close")["next_tick_at"] == "2027-03-03T14:00:00Z"
    waiting = dagcue.jump("2027-03-03T14:00:00Z").decision(rule="month-end-close")
    assert confs("close_books") == []
    dagcue.member("analyst", name="controller").act(waiting, "approve").ok()
    dagcue.settle()
    assert confs("close_books") == [{"month": "2027-02"}]


def test_burst_of_files_launches_once_when_they_stop(using, company, confs):
    dagcue = using("burst-of-files").jump("2027-03-02T05:00:00Z")
    files = [f"partner/2027-03-01/{name}.csv" for name in "abc"]
    for file in files:
        company.upload(file)
        dagcue.wait("3m")
    assert confs("import_files") == []
    dagcue.wait("4m")
    assert confs("import_files") == [{"files": files}]


def test_rows_or_two_hours_takes_whichever_comes_first(using, company, airflow, confs):
    airflow.auto_finish = True
    dagcue = using("rows-or-two-hours")

    def quarters(count, rows):
        company.process_clicks()
        company.add_clicks(rows)
        for _ in range(count):
            dagcue.jump("15m").wait("3s")
        return [conf["rows"] for conf in confs("process_clicks")]

    assert quarters(1, 5) == [5]
    assert quarters(1, 10_000) == [5, 10_000]
    assert quarters(7, 9_999) == [5, 10_000]
    assert quarters(2, 7) == [5, 10_000, 7]


def test_ledger_equals_bank_fails_on_a_difference_and_passes_over_the_weekend(using, company, clock, confs):
    clock.set("2027-03-05T00:00:00Z")
    dagcue = using("ledger-equals-bank")
    company.book(date(2027, 3, 4), 100.10, 100.11)
    company.book(date(2027, 3, 5), 0.1 + 0.2, 0.3)
    assert (
        dagcue.jump("2027-03-05T12:00:00Z").standing(rule="ledger-equals-bank") == "failed/condition_failed"
    )
    dagcue.jump("2027-03-08T12:00:00Z")
    assert confs("post_ledger") == [{"day": "2027-03-05"}]


def test_weekly_roll_up_needs_every_day_decided(using, company, airflow, confs):
    airflow.auto_finish = True
    dagcue = using("daily-cleaning", "weekly-roll-up")
    for days in range(6):
        clean(dagcue, company, MONDAY + timedelta(days), 1 if days else 100_000)
    dagcue.jump("2027-03-07T18:00:00Z").jump("2027-03-07T22:00:00Z")
    assert "2027-03-07 (waiting)" in dagcue.message(rule="weekly-roll-up")
    dagcue.emit("orders.loaded", "2027-03-07")
    dagcue.wait("5s")
    assert confs("weekly_report") == [{"week_of": "2027-03-01"}]


def test_rerun_on_correction_follows_a_second_cleaning(using, company, airflow, confs):
    airflow.auto_finish = True
    dagcue = using("daily-cleaning", "rerun-on-correction")
    clean(dagcue, company, MONDAY)
    dagcue.act(dagcue.decision(rule="daily-cleaning"), "retry").ok()
    dagcue.wait("10s")
    assert confs("sales_report") == [{"day": "2027-03-01", "revision": attempt} for attempt in (1, 2)]


def test_go_without_stragglers_names_them_and_needs_someone(using, confs):
    dagcue = using("go-without-stragglers")
    dagcue.emit("stock.counted", "2027-03-01", region="east")
    dagcue.emit("stock.counted", "2027-03-01", region="west")
    dagcue.jump("2027-03-02T06:00:00Z").jump("179m")
    assert confs("forecast_stock") == []
    dagcue.jump("1m").jump("21h").jump("3h")
    assert confs("forecast_stock") == [{"day": "2027-03-01", "without": ["north"]}]
    assert dagcue.standing(rule="go-without-stragglers") == "failed/condition_failed"


def test_approve_if_unusual_asks_only_on_the_odd_day(using, company, airflow, confs):
    airflow.auto_finish = True
    dagcue = using("approve-if-unusual")
    for days, amount in enumerate([100, 110, 90, 120, 500]):
        company.refund(MONDAY + timedelta(days), amount)
        dagcue.jump(f"{MONDAY + timedelta(days + 1)}T08:00:00Z")
    assert len(confs("pay_refunds")) == 4
    dagcue.act(dagcue.decision(rule="approve-if-unusual"), "approve").ok()
    dagcue.settle()
    assert confs("pay_refunds")[4:] == [{"day": "2027-03-05"}]


def test_one_run_per_batch_goes_one_at_a_time_and_branches(using, airflow, confs):
    dagcue = using("one-run-per-batch")
    dagcue.emit("batch.ready", "a")
    dagcue.emit("batch.ready", "a")
    dagcue.settle().emit("batch.ready", "b", rows=2_000_000)
    assert dagcue.settle().standing("b", "one-run-per-batch") == "ready/busy"
    airflow.auto_finish = True
    dagcue.wait("10s")
    assert (confs("load_batch"), confs("load_batch_in_bulk")) == ([{"batch": "a"}], [{"batch": "b"}])


def test_shadow_a_sensor_launches_only_once_it_is_out_of_shadow(using, company, confs):
    dagcue = using("shadow-a-sensor")
    company.upload("rates/20270302.csv", "rates/20270303.csv")
    assert dagcue.jump("2027-03-02T04:30:00Z").standing(rule="shadow-a-sensor") == "skipped/shadow"
    dagcue.patch("shadow-a-sensor", shadow=None)
    dagcue.jump("1d")
    assert confs("refresh_prices") == [{"day": "2027-03-03"}]


def test_one_run_per_tenant_skips_a_thin_tenant_and_rolls_the_rest_up(using, company, airflow, confs):
    airflow.auto_finish = True
    dagcue = using("one-run-per-tenant", "all-tenants")
    for tenant, min_rows in (("acme", 1), ("bolt", 500)):
        company.add_tenant(tenant, min_rows)
        company.load_tenant(MONDAY, tenant, 10)
        dagcue.emit("tenant.loaded", "2027-03-01", tenant=tenant)
    dagcue.jump("2027-03-02T02:00:00Z").wait("10s")
    assert (confs("load_tenant"), confs("combine_tenants")) == ([{"tenant": "acme"}], [{"without": []}])
