"""Covers SQL checks, and the account that import gives of all that it found."""

from pathlib import Path

import pytest

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.sensors import TRANSLATORS

COUNT = "conn_id='dwh', sql='select count(*) from t'"


@pytest.mark.parametrize(
    ("kind", "arguments", "test"),
    [
        ("SQLCheckOperator", "", {"if_null": 0, "expect": "value"}),
        ("SQLValueCheckOperator", "pass_value=0", {"if_null": -1, "min": 0, "max": 0}),
        ("SQLValueCheckOperator", "pass_value='7', tolerance=0.1", {"if_null": 5, "min": 6.3, "max": 7.7}),
        ("SQLThresholdCheckOperator", "min_threshold=1, max_threshold=9", {"if_null": 0, "min": 1, "max": 9}),
    ],
)
def test_a_check_at_the_start_becomes_a_guard(importer, kind, arguments, test):
    result = importer.sensor(kind, f"{COUNT}, {arguments}")
    query = {"type": "sql", "source": "dwh", "query": "select count(*) from t"}
    assert result.conditions == [query | test | {"otherwise": "fail"}]
    assert (result.warnings, result.edit("etl")["remove"]) == ("", ["ready"])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("SQLCheckOperator(task_id='c', conn_id='d', sql='select a, b from t') >> w", "unsupported_argument"),
        ("SQLCheckOperator(task_id='c', conn_id='d', sql='select * from t') >> w", "unsupported_argument"),
        (f"SQLValueCheckOperator(task_id='c', {COUNT}, pass_value='nan') >> w", "unsupported_argument"),
        ("SQLColumnCheckOperator(task_id='c') >> w", "unsupported_type"),
        (f"SQLCheckOperator(task_id='c', {COUNT}) >> work('v')", "dependencies"),
        (
            f"SQLCheckOperator(task_id='c', {COUNT}) >> work('v', trigger_rule='all_done') >> w",
            "dependencies",
        ),
        (f"w >> SQLCheckOperator(task_id='c', {COUNT}) >> work('v')", "mid_dag"),
    ],
)
def test_a_check_that_a_guard_would_change_stays_and_is_reported(importer, body, cause):
    result = importer.dag(f"w = work('w')\n{body}")
    assert (result.conditions, result.causes) == ([], {"c": cause})
    assert [it["cause"] for it in result.findings if it["code"] == "not_translated"] == [cause]


def test_the_checks_of_a_dag_that_only_checks_are_its_work(importer):
    result = importer.dag(f"wait('a') >> SQLCheckOperator(task_id='c', {COUNT})")
    assert (result.edit("etl")["remove"], result.exit_code) == (["a"], 0)


def test_tasks_that_skip_or_clean_up_are_reported(importer):
    result = importer.dag("""
        tidy = work('tidy', trigger_rule='all_done')
        wait('a') >> LatestOnlyOperator(task_id='latest') >> work('v') >> tidy
    """)
    assert "latest skips nothing" in result.warnings
    assert "tidy could still run" in result.warnings


@pytest.mark.parametrize("decorator", ["short_circuit", "branch"])
def test_a_task_that_decides_at_the_start_is_reported(importer, decorator):
    result = importer.dag(f"@task.{decorator}\ndef choose(): pass\nchoose() >> work('w')")
    assert [it["task"] for it in result.findings if it["code"] == "not_translated"] == ["choose"]


def test_the_summary_counts_every_sensor_by_what_became_of_it(importer):
    result = importer.file("""
        with DAG('etl', schedule='@daily', start_date=START):
            first = wait('all')
            first >> [wait('some'), KafkaSensor(task_id='k')] >> work('v')
            first >> work('w') >> wait('late') >> TriggerDagRunOperator(task_id='t', trigger_dag_id='far')
        with DAG('by_hand', schedule=None):
            wait('never')
    """)
    causes = {"unsupported_type": 1, "mid_dag": 1, "schedule": 1}
    counts = {"found": 5, "into_rules": 1, "into_gates": 1, "left": 3, "left_by_cause": causes}
    assert result.summary["sensors"] == counts
    assert (result.summary["sensors_at_start"]["found"], result.causes["t"]) == (4, "not_read")
    assert importer.command("--airflow-version=2").stdout.splitlines()[-4:-1] == [
        "Sensors: 5 found, 1 translated into rules, 1 into gates, 3 left "
        "(1 unsupported_type, 1 mid_dag, 1 schedule).",
        "Sensors at start: 4 found, 1 translated into rules, 1 into gates, 2 left "
        "(1 unsupported_type, 1 schedule).",
        "Triggers: 1 found, 0 translated into rules, 1 left (1 not_read).",
    ]


def test_the_manual_names_every_cause_and_every_class_that_is_translated():
    manual = (Path(__file__).parents[3] / "docs/importing.md").read_text()
    assert [name for name in (*Cause, *TRANSLATORS) if f"`{name}`" not in manual] == []
