"""Covers the DAGs that another DAG starts, by a trigger or through assets."""

import pytest

AFTER_GO = {"name": "go", "type": "dag", "dag": "up", "task": "go"}
ASSETS = "from airflow.sdk import Asset\n"


def triggered(importer, arguments, schedule="0 2 * * *", version=2, body="work('w')", own=None):
    return importer.file(
        f"""
        with DAG('up', schedule={schedule!r}, start_date=START):
            work('a') >> TriggerDagRunOperator(task_id='go', trigger_dag_id='down', {arguments}) >> work('b')
        with DAG('down', schedule={own!r}, start_date=START):
            {body}
        """,
        version=version,
    )


def test_a_trigger_becomes_a_rule_that_waits_for_its_task(importer):
    conf = "{'day': '{{ ds }}', 'until': 'd={{ tomorrow_ds }}', 'shops': [1, None]}"
    result = triggered(importer, f"logical_date='{{{{ ds }}}}', reset_dag_run=True, conf={conf}")
    rule = result.named("down")
    assert ("schedule" in rule, rule["conditions"], rule["corrections"]) == (
        False,
        [AFTER_GO],
        {"action": "rerun"},
    )
    assert rule["launch"] == {
        "dag": "down",
        "logical_date": "date",
        "conf": {
            "day": "{{ partition.key }}",
            "until": "d={{ add_days(partition.key, 1) }}",
            "shops": [1, None],
        },
    }
    edit = result.edit("down")
    assert (edit["trigger"], result.warnings) == ({"dag": "up", "task": "go"}, "")
    assert "an EmptyOperator with the same id" in edit["fix"]
    assert "only when that is deployed" in edit["fix"]


@pytest.mark.parametrize(
    ("arguments", "schedule", "version", "logical_date", "has_schedule", "shift"),
    [
        ("", "0 2 * * *", 2, "none", False, None),
        ("", "0 2 * * *", 3, "date", False, None),
        ("", "*/15 * * * *", 3, "tick", True, 1),
        ("execution_date='{{ execution_date }}'", "0 2 * * *", 2, "previous_tick", True, None),
        ("logical_date='{{ logical_date }}'", "@daily", 3, "date", False, None),
        ("logical_date='{{ next_ds }}'", "0 2 * * *", 2, "date", False, -1),
    ],
)
def test_the_started_dag_keeps_its_logical_date(
    importer, arguments, schedule, version, logical_date, has_schedule, shift
):
    rule = triggered(importer, arguments, schedule, version).named("down")
    assert (rule["launch"]["logical_date"], "schedule" in rule) == (logical_date, has_schedule)
    assert rule["conditions"][0].get("shift") == shift


@pytest.mark.parametrize(
    ("arguments", "more", "why"),
    [
        ("wait_for_completion=True", {}, "waits for the run that it starts"),
        ("conf={'n': '{{ ti.xcom_pull() }}'}", {}, "no equivalent"),
        ("conf={'db': {'password': 'hunter2'}}", {}, "named like a secret"),
        ("logical_date='{{ macros.ds_add(ds, -7) }}'", {}, "no launch.logical_date"),
        ("", {"own": "@daily"}, "a schedule of its own"),
        ("", {"schedule": None}, "not known when up runs"),
    ],
)
def test_a_trigger_that_a_rule_would_change_stays(importer, arguments, more, why):
    result = triggered(importer, arguments, **more)
    assert (list(result.causes), why in result.warnings) == (["go"], True)
    assert not any("conditions" in rule for rule in result.rules)
    assert "hunter2" not in str(result)


@pytest.mark.parametrize(("arguments", "names"), [("logical_date='{{ ds }}'", ["go", "f"]), ("", ["go"])])
def test_the_started_dags_sensors_move_only_if_its_date_is_known(importer, arguments, names):
    result = triggered(importer, arguments, body="wait('f') >> work('w')")
    assert [each["name"] for each in result.named("down")["conditions"]] == names


def test_only_the_trigger_can_start_a_dag_that_also_waits_for_another(importer):
    body = "ExternalTaskSensor(task_id='other', external_dag_id='other') >> work('w')"
    result = triggered(importer, "logical_date='{{ ds }}', reset_dag_run=True", body=body)
    assert (result.named("down")["conditions"], list(result.gates)) == ([AFTER_GO], ["other"])


def test_each_of_several_triggers_gets_a_rule_and_the_sensors_stay(importer):
    result = importer.file("""
        for name in ('eu', 'us'):
            with DAG(name, schedule='@daily', start_date=START):
                TriggerDagRunOperator(task_id='go', trigger_dag_id='down', logical_date='{{ ds }}')
        with DAG('down', schedule=None):
            wait('f') >> work('w')
    """)
    assert [rule["name"] for rule in result.rules] == ["eu", "us", "down-eu-go", "down-us-go"]
    assert result.causes == {"f": "schedule"}


def test_a_chain_of_triggers_is_followed_and_a_circle_is_reported(importer):
    result = importer.file("""
        for name, after in [('c', None), ('b', 'c'), ('a', 'b'), ('x', 'x')]:
            with DAG(name, schedule='@daily' if name == 'a' else None, start_date=START):
                if after:
                    TriggerDagRunOperator(task_id=after, trigger_dag_id=after, logical_date='{{ ds }}')
    """)
    assert [result.named(name)["conditions"][0]["dag"] for name in "bc"] == ["a", "b"]
    assert result.causes == {"x": "schedule"}


def on_assets(importer, schedule, second="0 3 * * *"):
    return importer.file(
        ASSETS
        + f"""if True:
            A, B = Asset('s3://lake/a'), Asset(name='b', uri='s3://lake/b')
            with DAG('one', schedule='0 2 * * *', start_date=START):
                work('load', outlets=[A])
            with DAG('two', schedule={second!r}, start_date=START):
                work('load', outlets=[Asset('s3://lake/b/')])
            DAG('down', schedule={schedule}, start_date=START)
        """,
        version=3,
    )


ONE, TWO = ({"name": f"{dag}_load", "type": "dag", "dag": dag, "task": "load"} for dag in ("one", "two"))


@pytest.mark.parametrize(
    ("schedule", "conditions", "reruns"),
    [
        ("[A]", [ONE], True),
        ("[A, Asset.ref(uri='s3://lake/a')]", [ONE], True),
        ("[A, B]", [ONE, TWO], False),
        ("A & B", [ONE, TWO], False),
        ("A | B", [{"name": "assets", "type": "group", "of": [ONE, TWO]}], True),
    ],
)
def test_an_asset_schedule_waits_for_the_tasks_that_update_it(importer, schedule, conditions, reruns):
    result = on_assets(importer, schedule)
    rule = result.named("down")
    assert (rule["conditions"], "corrections" in rule) == (conditions, reruns)
    assert (rule["launch"]["logical_date"], "schedule" in rule, result.warnings) == ("none", False, "")


@pytest.mark.parametrize("second", ["@weekly", "@hourly", None])
def test_assets_that_are_updated_at_different_rates_are_not_joined_by_date(importer, second):
    result = on_assets(importer, "[A, B]", second)
    assert "down" not in [rule["name"] for rule in result.rules]
    assert "not known to run once each on the same days" in result.warnings
