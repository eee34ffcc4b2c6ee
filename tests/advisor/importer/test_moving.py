"""Runs drafted rules, first beside the Airflow scheduler that they replace and then in its place."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from dagcue.config.settings import SourceSettings
from dagcue.core.rules.run_settings import logical_date
from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.instant import parse_instant
from sandbox.tether import wait_until
from tests.support.service import on_sqlite

IMPORTS = """\
import datetime
import pendulum
try:
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.sdk import DAG, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task
    from airflow.operators.empty import EmptyOperator
    from airflow.sensors.external_task import ExternalTaskSensor
"""
# These runs span a weekend, a month's end, and the start of summer time in Europe on 30 March.
SCHEDULES = """
for suffix, schedule, zone, last in [
    ("", "0 2 * * *", "Asia/Shanghai", 2),
    ("_weekdays", "0 22 * * 1-5", "America/New_York", 2),
    ("_summer", "30 0 * * *", "Europe/London", 2),
    ("_monthly", "@monthly", "UTC", 30),
    ("_delta", datetime.timedelta(days=1), "Europe/London", 2),
]:
    with DAG(
        NAME + suffix,
        schedule=schedule,
        start_date=pendulum.datetime(2025, 3, 28, 5, 30).in_timezone(zone),
        end_date=pendulum.datetime(2025, 4, last, tz=zone),
        catchup=True,
    ) as dag:
        EmptyOperator(task_id="work")
    globals()[NAME + suffix] = dag
"""
SENSOR_DAG = """
with DAG(
    NAME,
    schedule={schedule!r},
    start_date=pendulum.datetime(2025, 3, 1, tz="Asia/Shanghai"),
    end_date={end},
    catchup=True,
):
    @task
    def work(ds=None):
        return ds

    {sensor}work()
"""
SENSOR = "ExternalTaskSensor(task_id='loaded', external_dag_id=NAME + '_up', poke_interval=1) >> "


@pytest.fixture
def name(real_airflow):
    made = f"imported_{uuid.uuid4().hex[:8]}"
    yield made
    for dag in (made, f"{made}_up", f"{made}_assets"):
        real_airflow.remove_dag(dag, wait=False)


def tick_and_logical_date(run):
    """Returns the tick at which the scheduler made the run, and the run's logical date."""
    return tuple(datetime.fromisoformat(run[field]) for field in ("data_interval_end", "logical_date"))


def test_each_draft_has_the_ticks_and_logical_dates_of_the_real_scheduler(real_airflow, importer, name):
    source = f"{IMPORTS}NAME = {name!r}\n{SCHEDULES}"
    real_airflow.add_dag_file(name, source)
    result = importer.file(source, version=real_airflow.major, head="")
    assert (len(result.rules), result.warnings) == (5, "")
    for document in result.rules:
        rule, dag = parse_rule(document), document["launch"]["dag"]
        ticks = rule.timeline.ticks(parse_instant("2025-03-20"))
        sent = [(it.at, logical_date(rule.logical_date, rule.timeline, it.partition, it.at)) for it in ticks]
        expected = [pair for pair in sent if pair[1] >= parse_instant("2025-03-28T05:30:00Z")]
        assert expected

        def scheduled_all(dag=dag, expected=expected):
            status, record = real_airflow.request("GET", f"/dags/{dag}")
            done = status == 200 and not (record.get("next_dagrun") or record.get("next_dagrun_logical_date"))
            return done and len(real_airflow.runs(dag)) >= len(expected)

        wait_until(scheduled_all, f"the runs of {dag}", 120)
        assert sorted(map(tick_and_logical_date, real_airflow.runs(dag))) == expected, dag


@on_sqlite
def test_an_imported_sensor_dag_launches_for_the_same_date_once_out_of_shadow(
    real_airflow, importer, replicas, clock, name
):
    head = f"{IMPORTS}NAME = {name!r}\n"
    real_airflow.add_dag(f"{name}_up")
    # The first logical date: 02:00 on 1 March in Shanghai, which {{ ds }} shows as 28 February.
    real_airflow.add_run(f"{name}_up", "first", parse_instant("2025-02-28T18:00:00Z"))
    once = SENSOR_DAG.format(schedule="0 2 * * *", end="pendulum.datetime(2025, 3, 1)", sensor=SENSOR)
    real_airflow.add_dag_file(name, head + once)
    [original] = wait_until(lambda: real_airflow.runs(name), "the scheduler's run", 120)
    assert real_airflow.wait_for_run(name, original["dag_run_id"], timeout=240)["state"] == "success"
    ds = real_airflow.xcom(name, original["dag_run_id"], "work")
    assert ds == "2025-02-28"

    lasting = SENSOR_DAG.format(schedule="0 2 * * *", end=None, sensor=SENSOR)
    draft = importer.file(lasting, version=real_airflow.major, head=head).rule
    rule, (tick, _) = draft["name"], tick_and_logical_date(original)
    clock.now = tick - timedelta(minutes=1)
    dagcue = replicas(clock, airflow={"default": real_airflow.settings()})
    dagcue.send("PUT", f"/v1/rules/{rule}", draft).ok()
    assert dagcue.jump("61s").standing(ds, rule) == "skipped/shadow"

    real_airflow.add_dag_file(name, head + SENSOR_DAG.format(schedule=None, end=None, sensor=""))
    dagcue.patch(rule, shadow=False)
    assert dagcue.jump("1d").standing("2025-03-01", rule) == "waiting/condition_unmet"
    real_airflow.add_run(f"{name}_up", "second", parse_instant("2025-03-01T18:00:00Z"))
    real_airflow.wait_for_run(f"{name}_up", "second")
    run_id = dagcue.jump("1m").decision("2025-03-01", rule)["run"]["run_id"]
    run = real_airflow.wait_for_run(name, run_id, timeout=240)
    assert run["state"] == "success"
    assert real_airflow.xcom(name, run_id, "work") == "2025-03-01"
    assert datetime.fromisoformat(run["logical_date"]) == parse_instant("2025-03-01T18:00:00Z")
    assert len(real_airflow.runs(name)) == 2


@pytest.mark.parametrize("version", [2, 3])
@on_sqlite
def test_translated_queries_and_paths_read_what_the_sensors_read(
    importer, start, warehouse, tmp_path, version
):
    landing = tmp_path / "landing"
    landing.mkdir()
    query = "select count(*) from orders where replace(order_date, '-', '') = '{{ yesterday_ds_nodash }}'"
    local = "{{ logical_date.in_timezone('Asia/Shanghai').format('YYYY-MM-DD') }}"
    body = f"""
        rows = SqlSensor(task_id='rows', conn_id='warehouse', sql={query!r})
        rows >> FileSensor(task_id='file', filepath="{landing}/{local}_{{{{ ts_nodash }}}}.csv") >> work('w')
    """
    result = importer.dag(body, version=version, start="pendulum.datetime(2025, 1, 1, tz='Asia/Shanghai')")
    dagcue = start(sources=[SourceSettings(result.sources[1]["name"], "files", result.sources[1]["url"])])
    dagcue.send("PUT", "/v1/rules/etl", result.rule).ok()
    dagcue.jump("2027-03-01T18:00:01Z")
    yesterday, file = {
        2: ("2027-02-27", "2027-03-01_20270228T180000.csv"),
        3: ("2027-02-28", "2027-03-02_20270301T180000.csv"),
    }[version]
    (landing / file).touch()
    assert dagcue.jump("1m").standing(rule="etl") == "waiting/condition_unmet"
    warehouse.load(yesterday, 1)
    assert dagcue.jump("1m").standing(rule="etl") == "skipped/shadow"


LINKED_DAGS = """
try:
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import Asset
except ImportError:
    from airflow.datasets import Dataset as Asset
    from airflow.operators.trigger_dagrun import TriggerDagRunOperator

ORDERS, START = Asset(NAME), pendulum.datetime(2025, 1, 1)
with DAG(NAME + "_up", schedule={cron!r}, start_date=START) as up:
    @task(outlets=[ORDERS])
    def load():
        pass

    load() >> {trigger} >> EmptyOperator(task_id="tidy")
with DAG(NAME + "_assets", schedule={assets}, start_date=START) as consumer:
    EmptyOperator(task_id="work")
with DAG(NAME, schedule=None, start_date=START) as started:
    EmptyOperator(task_id="work")
"""
TRIGGER = """TriggerDagRunOperator(
        task_id="go", trigger_dag_id=NAME, logical_date="{{ ds }}", conf={"d": "{{ ds }}"}
    )"""


@pytest.mark.heavy
@on_sqlite
def test_a_trigger_and_an_asset_start_their_dags_once_before_the_switch_and_once_after(
    real_airflow, importer, replicas, clock, name
):
    head, up, consumer = f"{IMPORTS}NAME = {name!r}\n", f"{name}_up", f"{name}_assets"
    scheduled = LINKED_DAGS.format(cron="0 2 * * *", trigger=TRIGGER, assets="[ORDERS]")
    result = importer.file(scheduled, version=real_airflow.major, head=head)
    rules = [each for each in result.rules if each["launch"]["dag"] != up]
    clock.now = datetime.now(UTC)
    dagcue = replicas(clock, airflow={"default": real_airflow.settings()})
    for rule in rules:
        dagcue.send("PUT", f"/v1/rules/{rule['name']}", rule).ok()

    def run_upstream(day, states):
        real_airflow.add_run(up, day, parse_instant(f"{day}T02:00:00Z"))
        assert real_airflow.wait_for_run(up, day, timeout=240)["state"] == "success"

        def are_decided():
            clock.now = datetime.now(UTC)
            found = dagcue.settle().send("GET", "/v1/decisions").ok()["items"]
            return [each["partition"] for each in found if each["state"] in states].count(day) == 2

        wait_until(are_decided, f"the decisions for {day}", 120)

    real_airflow.add_dag_file(name, head + LINKED_DAGS.format(cron=None, trigger=TRIGGER, assets="[ORDERS]"))
    dagcue.settle()
    run_upstream("2025-03-01", ["skipped"])
    wait_until(lambda: real_airflow.runs(consumer), "the run that the asset starts", 120)

    edited = LINKED_DAGS.format(cron=None, trigger="EmptyOperator(task_id='go')", assets=None)
    real_airflow.add_dag_file(name, head + edited)
    for rule in rules:
        dagcue.patch(rule["name"], shadow=False)
    run_upstream("2025-03-02", ["launched", "succeeded"])
    runs = [
        (datetime.fromisoformat(run["logical_date"]), run["conf"]["d"]) for run in real_airflow.runs(name)
    ]
    assert sorted(runs) == [(parse_instant(day), day) for day in ("2025-03-01", "2025-03-02")]
    assert len(real_airflow.runs(consumer)) == 2
