"""Checks that import loses nothing in silence when a sensor does more than wait, or shares its code."""

import pytest


def messages(result):
    return " ".join(each["message"] for each in result.findings)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("wait('ready', outlets=[Dataset('orders')]) >> work('load')", "dependencies"),
        ("wait('ready', pre_execute=print) >> work('load')", "unsupported_argument"),
        ("wait('ready') >> work('load', env={'A': '{{ ti.xcom_pull(\"ready\") }}'})", "dependencies"),
        ("wait('ready') >> work('load', f=lambda ti: ti.xcom_pull(task_ids='ready'))", "dependencies"),
        (
            "S3KeySensor(task_id='ready', bucket_name='raw-{{ ds }}', bucket_key='a') >> work('load')",
            "unsupported_argument",
        ),
    ],
)
def test_a_sensor_stays_if_no_rule_can_do_all_that_it_does(importer, body, cause):
    assert importer.dag(body).causes == {"ready": cause}


@pytest.mark.parametrize(
    "body",
    [
        "for dc in ('eu', 'us'):\n    wait('ready') >> work(dc)",
        "if unknown():\n"
        "    ExternalTaskSensor(task_id='ready', external_dag_id='eu') >> work('a')\n"
        "else:\n"
        "    ExternalTaskSensor(task_id='ready', external_dag_id='us') >> work('b')",
    ],
)
def test_sensors_that_share_an_id_stay_because_one_gate_would_replace_the_other(importer, body):
    result = importer.dag(body)
    assert (result.gates, result.causes) == ({}, {"ready": "dependencies"})
    assert "the same id" in messages(result)


def test_what_a_moved_sensor_no_longer_causes_is_reported(importer):
    result = importer.dag(
        """
        ready = wait('ready', soft_fail=True, on_success_callback=print)
        ready >> work('load') >> work('tidy', trigger_rule='none_failed')
        """,
        more="dagrun_timeout=timedelta(hours=1)",
    )
    assert "tidy could still run" in result.warnings
    assert "on_success_callback" in messages(result)
    assert "dagrun_timeout ended the wait after 1h" in messages(result)


def test_an_edit_names_the_dags_own_argument_and_says_when_its_code_is_shared(importer):
    result = importer.file("""
        for name in ('eu', 'us'):
            with DAG(name, schedule_interval='@daily', start_date=START):
                wait('ready') >> work('load')
        with DAG('alone', schedule='@daily', start_date=START):
            FileSensor(task_id='ready', filepath='/in/a.csv') >> work('load')
    """)
    assert "set schedule_interval=None" in result.edit("eu")["fix"]
    assert "The code that builds ready also builds other tasks" in result.edit("eu")["message"]
    assert "also builds" not in result.edit("alone")["message"]


def test_a_dag_that_unread_code_may_add_tasks_to_gets_a_warning(importer):
    result = importer.file("""
        import company
        with DAG('etl', schedule='@daily', start_date=START) as etl:
            wait('ready') >> work('load')
        company.add_monitoring(etl)
    """)
    assert "Any task it adds will wait too" in result.warnings


def test_short_names_of_secrets_stay_out_of_a_draft(importer):
    result = importer.sensor("HttpSensor", "endpoint='ok?code=s3cr3t&jwt=s3cr3t&pass=s3cr3t&passes=2'")
    assert result.conditions[0]["path"] == "/ok?passes=2"
    assert "s3cr3t" not in repr(result)


def test_a_subdag_gets_no_rule_of_its_own(importer):
    result = importer.file("""
        from airflow.operators.subdag import SubDagOperator
        inner = DAG('etl.inner', schedule='@daily', start_date=START)
        with DAG('etl', schedule='@daily', start_date=START):
            SubDagOperator(task_id='inner', subdag=inner)
    """)
    assert result.rule["name"] == "etl"
    assert "It is a SubDAG" in messages(result)
