from datetime import UTC, timedelta
from itertools import islice
from types import SimpleNamespace

import jinja2
import pytest

from dagcue.core.rules.run_settings import logical_date
from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.instant import parse_instant

UP = "ExternalTaskSensor(task_id='a', external_dag_id='up')"


def test_a_sensor_that_only_some_tasks_wait_for_gets_a_gate(importer):
    result = importer.dag("""
        first = wait('orders', timeout=3600)
        with TaskGroup('eu'):
            first >> wait('rates', timeout=7200, soft_fail=True) >> work('convert')
        first >> work('count')
    """)
    rule, gate = result.rule, result.gates["eu.rates"]
    assert [each["name"] for each in rule["conditions"]] == ["orders"]
    assert (gate["name"], gate["conditions"][0]["name"]) == ("etl-eu-rates", "eu_rates")
    assert (gate["schedule"], gate["partition"]) == (rule["schedule"], rule["partition"])
    assert (rule["labels"], gate["labels"]["imported/dag"]) == ({"imported/dag": "etl"}, "etl")
    assert gate["wait"]["timeout"] == "3h"
    edit = result.edit("etl-eu-rates")
    arguments = 'task_id="rates", rule="etl-eu-rates", partition="{{ ds }}", timeout=7200, soft_fail=True'
    call = f"DagcueSensor({arguments})"
    assert edit["replace"] == call
    assert edit["fix"].endswith(f"from airflow_provider_dagcue.sensors import DagcueSensor\n{call}")
    assert (result.exit_code, result.edit("etl")["remove"]) == (0, ["orders"])


def test_the_edit_names_the_file_of_a_sensor_that_is_built_elsewhere(importer):
    shared = importer.dags / "shared.py"
    shared.write_text(f"from airflow.sensors.external_task import ExternalTaskSensor\nup = lambda: {UP}\n")
    result = importer.dag("from shared import up\nup() >> work('w')")
    assert f"remove a (line 2 of {shared})" in result.edit("etl")["fix"]


@pytest.mark.parametrize(
    "body",
    [
        "wait('a')\nwork('w')",
        "wait('a') >> work('w', trigger_rule='one_failed')",
        "wait('a') >> work('v') >> work('w', trigger_rule='always')",
        "KafkaSensor(task_id='k') >> wait('a') >> work('w')",
        f"work('v') >> {UP} >> work('w')",
        "work('v') >> TimeDeltaSensor(task_id='a', delta=timedelta(hours=1)) >> work('w')",
        "ExternalTaskSensor(task_id='a', external_dag_id='up', failed_states=['failed'])"
        " >> work('w', trigger_rule='all_done')",
    ],
)
def test_a_gate_is_offered_where_the_launching_rule_would_change_the_dag(importer, body):
    result = importer.dag(body)
    assert (result.conditions, list(result.gates)) == ([], ["a"])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("work('v') >> wait('a') >> work('w')", "mid_dag"),
        (f"TriggerDagRunOperator(task_id='t', trigger_dag_id='up') >> {UP} >> work('w')", "mid_dag"),
        ("work('w', env={'A': wait('a').output})", "dependencies"),
        (
            "ExternalTaskSensor.partial(task_id='a', external_dag_id='up').expand(external_task_id=['x'])",
            "dependencies",
        ),
    ],
)
def test_no_gate_is_offered_for_what_the_dag_itself_may_affect(importer, body, cause):
    result = importer.dag(body)
    assert (result.gates, result.causes["a"]) == ({}, cause)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("cron", "zone"),
    [("0 2 * * *", "Asia/Shanghai"), ("0 * * * *", "Asia/Kolkata"), ("30 0,12 * * *", "Europe/London")],
)
def test_the_sensors_template_names_the_partition_of_its_run(importer, version, cron, zone):
    start = f"pendulum.datetime(2025, 1, 1, tz={zone!r})"
    result = importer.dag(
        "wait('a') >> work('v')\nwork('w')", version=version, schedule=repr(cron), start=start
    )
    template = jinja2.Template(result.edit("etl-a")["replace"].split('partition="')[1].split('"')[0])
    rule, gate = parse_rule(result.rule), parse_rule(result.gates["a"])
    # These ticks span the start of summer time in London.
    for tick in islice(rule.timeline.ticks(parse_instant("2027-03-26")), 10):
        sent = logical_date(rule.logical_date, rule.timeline, tick.partition, tick.at).astimezone(UTC)
        for date in (sent, sent + timedelta(microseconds=2)):
            macros = SimpleNamespace(timedelta=timedelta)
            text = template.render(ds=str(date.date()), logical_date=date, macros=macros)
            assert gate.timeline.parse(text) == tick.partition


def test_gates_have_valid_names_of_their_own_whatever_else_is_imported(importer):
    long = "x" * 120
    source = f"""
        with DAG('etl', schedule='@daily', start_date=START):
            [wait(name) for name in ['a_b', 'a.b', '{long}', '{long}y', 'daily']] >> work('v')
            work('w')
        DAG('etl_daily', schedule='@daily', start_date=START)
    """
    result = importer.file(source)
    names = [rule["name"] for rule in result.rules]
    assert len(set(names)) == 7
    assert result.named("etl-daily")["launch"]["dag"] == "etl_daily"
    more = importer.file(f"\n        DAG('other', schedule='@daily', start_date=START){source}")
    assert [rule["name"] for rule in more.rules] == ["other", *names]


def test_a_sensor_that_another_dag_refers_to_leaves_its_id_behind(importer):
    result = importer.file("""
        with DAG('etl', schedule='@daily', start_date=START):
            wait('a') >> work('w')
        with DAG('other', schedule='@daily', start_date=START):
            ExternalTaskMarker(task_id='m', external_dag_id='etl', external_task_id='a')
    """)
    assert result.edit("etl")["keep_empty"] == ["a"]
    assert "leave an EmptyOperator" in result.edit("etl")["fix"]
