import pytest

GET = "requests.get('https://example.com')"
HOOK = "from airflow.providers.postgres.hooks.postgres import PostgresHook\n"
OPERATORS = "from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator\n"


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (GET, "http"),
        ("import requests as r\nr.post('u')", "http"),
        ("from requests import get as fetch\nalias = fetch\nalias('u')", "http"),
        ("try:\n    import httpx as h\nexcept ImportError:\n    h = None\nh.get('u')", "http"),
        ("from urllib import request\nwith request.urlopen('u') as reply:\n    pass", "http"),
        ("import psycopg2\npsycopg2.connect('dsn')", "database"),
        ("import pandas as pd\npd.read_sql('select 1', 'url')", "database"),
        ("import boto3\nboto3.client('s3').list_buckets()", "network"),
        ("with open('tables.txt') as file:\n    tables = file.read()", "file"),
        ("from pathlib import Path\n(Path(__file__).parent / 'a.json').read_text()", "file"),
        ("from time import sleep\nsleep(3)", "sleep"),
        ("import subprocess\nsubprocess.check_output(['git'])", "subprocess"),
        ("x = f\"{Variable.get('bucket')}/in\"", "variable"),
        (HOOK + "PostgresHook('db').get_records('select 1')", "hook"),
        ("from airflow.hooks.base import BaseHook\nBaseHook.get_connection('db')", "connection"),
    ],
)
def test_io_at_the_top_level_is_named_by_kind(linter, source, kind):
    linter.write("etl.py", source)
    assert [(it["code"], it["kind"]) for it in linter.findings()] == [("parse_time_io", kind)]


@pytest.mark.parametrize(
    "source",
    [
        f"@task\ndef load(rates={GET}):\n    pass",
        f"@task(pool={GET})\ndef load():\n    pass",
        f"@dag\ndef etl():\n    {GET}\netl()",
        f"@dag(schedule=None)\ndef called_from_another_file():\n    {GET}",
        f"@task_group\ndef group():\n    {GET}\ngroup.override(group_id='g')()",
        f"{OPERATORS}PythonOperator(task_id='t', op_args=[{GET}])",
        f"def rates():\n    return {GET}\n{OPERATORS}PythonOperator(task_id='t', python_callable=rates())",
        f"def inner():\n    {GET}\ndef outer():\n    inner()\n    outer()\nouter()\nouter()",
        f"from functools import cache\n@cache\ndef rates():\n    {GET}\nrates()",
        f"rates = lambda: {GET}\nrates()",
        f"class Config:\n    rates = {GET}",
        f"class C:\n    def __init__(self):\n        self.load()\n    def load(self):\n        {GET}\nC()",
        f"class A:\n    def load(self):\n        {GET}\nclass B(A):\n    pass\nB().load()",
        f"names = [row for row in {GET}.json()]",
        f"if __name__ == '__main__':\n    pass\nelse:\n    {GET}",
        "def use(library):\n    library.get('u')\nuse(requests)",
    ],
)
def test_io_is_found_wherever_parsing_reaches_it(linter, source):
    assert linter.codes("import requests\n" + source) == ["parse_time_io"]


@pytest.mark.parametrize(
    "source",
    [
        f"@task\ndef load():\n    {GET}\nload()",
        f"@task.virtualenv(requirements=[])\ndef load():\n    {GET}\nload.expand(n=[1])",
        f"@dag\ndef etl():\n    @task\n    def load():\n        {GET}\n    load()\netl()",
        f"d = DAG('d')\n@d.task\ndef load():\n    {GET}\nload()",
        f"from ours import step\n@step\ndef load():\n    {GET}\nload()",
        f"def rates():\n    {GET}\n@task\ndef load():\n    rates()\nload()",
        f"def load():\n    {GET}\n{OPERATORS}PythonOperator(task_id='t', python_callable=load)",
        f"DAG('d', on_failure_callback=lambda context: {GET})",
        f"class MyOperator:\n    def execute(self, context):\n        {GET}\nMyOperator(task_id='t')",
        f"if __name__ == '__main__':\n    {GET}",
        "requests = {'a': 1}\nrequests.get('a')",
        "def pick(requests):\n    return requests.get('a')\npick({})",
        "def open(name):\n    pass\nopen('shop')",
        "import os, logging\nos.environ.get('A')\nos.environ['B']\nlogging.getLogger('a').setLevel(10)",
        "from pathlib import Path\nQUERY = Path(__file__).parent / 'a.sql'",
        "import io, zipfile\nbuffer = io.BytesIO()\nzipfile.ZipFile(buffer, 'w')",
        "command = \"{{ var.value.bucket }} requests.get('u')\"",
        "from airflow.providers.ssh.hooks.ssh import SSHHook\nSSHOperator(ssh_hook=SSHHook('c'))",
    ],
)
def test_what_only_looks_like_io_at_parse_time_passes(linter, source):
    assert linter.codes("import requests\n" + source) == []


def test_a_finding_in_a_function_names_the_call_that_reaches_it(linter):
    file = linter.write("etl.py", f"import requests\ndef rates():\n    {GET}\n\nrates()")
    [finding] = linter.findings()
    assert (finding["file"], finding["line"], finding["called_from"]) == (str(file), 4, 6)
    assert "example.com" not in str(finding)


@pytest.mark.parametrize(
    ("source", "codes"),
    [
        ("import requests\nsession = requests.Session()\nsession.mount('a', None)", ["parse_time_client"]),
        ("import boto3\ns3 = boto3.Session().client('s3')", ["parse_time_client"]),
        ("from sqlalchemy import create_engine\nengine = create_engine('u')", ["parse_time_client"]),
        ("from google.cloud import bigquery\nclient = bigquery.Client()", ["parse_time_client"]),
        (HOOK + "hook = PostgresHook()\nhook.get_first('q')", ["parse_time_client", "parse_time_io"]),
        (
            "import boto3\ns3 = None if TESTING else boto3.client('s3')\ns3.list_buckets()",
            ["parse_time_client", "parse_time_io"],
        ),
        (
            HOOK + "hook = given or PostgresHook()\nhook.get_first('q')",
            ["parse_time_client", "parse_time_io"],
        ),
        ("import logging\nlogging.basicConfig(level=10)", ["global_side_effect"]),
        ("from os import environ\nenviron['TZ'] = 'UTC'\ndel environ['A']", ["global_side_effect"] * 2),
        ("import os\nos.environ.update(A='b')", ["global_side_effect"]),
        ("import os\nos.environ |= {'A': 'b'}", ["global_side_effect"]),
        ("import logging\nlogging.getLogger().setLevel(10)", ["global_side_effect"]),
        ("import logging\nlogging.getLogger(__name__).setLevel(10)", []),
        ("import functools, requests\nfunctools.partial(requests.get, timeout=5)('u')", ["parse_time_io"]),
        ("import sys\nsys.path.insert(0, '..')", ["global_side_effect"]),
        ("import os\n@task\ndef load():\n    os.environ['A'] = 'b'", []),
    ],
)
def test_clients_and_global_changes(linter, source, codes):
    assert linter.codes(source) == codes


@pytest.mark.parametrize(
    ("source", "moves"),
    [
        ("DAG('d', start_date=datetime.now())", True),
        ("DAG('d', start_date=pendulum.today('UTC').add(days=-1))", True),
        (
            "ago = datetime.utcnow() - timedelta(1)\nargs = {'start_date': ago}\nDAG('d', default_args=args)",
            True,
        ),
        ("now = datetime.now()\nDAG('d', start_date=datetime(now.year, now.month, 1))", True),
        (
            "def start():\n    return datetime.today()\nDAG('d', default_args=dict(start_date=start()))",
            True,
        ),
        ("DAG('d', start_date=datetime(2025, 1, 1), params={'start_date': datetime.now()})", False),
        ("base = {'start_date': datetime.now()}\nDAG('d', default_args={**base, 'retries': 1})", True),
        ("base = {'start_date': datetime.now()}\nDAG('d', **base)", True),
        (
            "base = {'start_date': datetime.now()}\nDAG('d', default_args={**base, 'start_date': FIXED})",
            False,
        ),
        ("a = {}\na['start_date'] = datetime.now()\na['retries'] = 1\nDAG('d', default_args=a)", True),
        ("a = dict(start_date=datetime.now())\na['retries'] = 1\nDAG('d', **a)", True),
        ("a = {'start_date': datetime.now()}\na['start_date'] = FIXED\nDAG('d', default_args=a)", False),
        ("a = {}\nDAG('d', default_args=a)\na['start_date'] = datetime.now()", False),
        ("DAG('d', start_date=FIXED if LIVE else datetime.now())", True),
        ("report(start_date=datetime.now())", False),
    ],
)
def test_a_start_date_from_the_current_time(linter, source, moves):
    head = "import pendulum\nfrom datetime import datetime, timedelta\n"
    assert linter.codes(head + source) == (["moving_start_date"] if moves else [])


@pytest.mark.parametrize(
    ("body", "flagged"),
    [
        ("return pd.read_csv('a')", True),
        ("return pd.read_csv('a') if wanted else None", True),
        ("df = pd.DataFrame(rows); df = df.dropna(); return df[df.n > 1]", True),
        ("return {'rows': pd.read_csv('a').to_dict('records')}", True),
        ("return given.fillna(0)", True),
        ("return rows.get_pandas_df('q').to_json()", True),
        ("ti.xcom_push(key='k', value=pd.read_csv('a'))", True),
        ("with open('a') as file: return file.read()", True),
        ("with open('a') as file: return json.load(file)", True),
        ("return Path('a').read_bytes().decode()", True),
        ("return len(pd.read_csv('a'))", False),
        ("return pd.read_csv('a').shape[0]", False),
        ("return pd.read_csv('a')['n'].sum()", False),
        ("return pd.read_csv('a')['n'][0]", False),
        ("return pd.read_csv('a').to_csv('b')", False),
        ("pd.read_csv('a').to_parquet('b'); return 'b'", False),
        ("def inner(): return pd.read_csv('a')\n    inner()", False),
    ],
)
def test_data_that_goes_through_xcom(linter, body, flagged):
    head = "import json, pandas as pd\nfrom pathlib import Path\n"
    head += "@task\ndef load(rows, ti, given: pd.DataFrame):\n    "
    assert linter.codes(head + body) == (["large_xcom"] if flagged else [])


def test_an_operators_callable_is_a_task_unless_it_pushes_nothing(linter):
    source = OPERATORS + "import pandas\ndef load():\n    return pandas.read_csv('a')\n"
    assert linter.codes(source) == []
    assert linter.codes(source + "PythonOperator(task_id='t', python_callable=load)") == ["large_xcom"]
    assert linter.codes(source + "PythonOperator(python_callable=load, do_xcom_push=False)") == []


@pytest.mark.parametrize(
    ("source", "codes"),
    [
        ("CRON = '0 2 * * *'\nDAG('d', schedule=CRON)", ["own_schedule"]),
        ("DAG('d', schedule=None)\nDAG('e', schedule='@once')", []),
        ("DAG('d', schedule_interval='@daily')", ["own_schedule", "removed_api"]),
        ("from airflow.sensors.time_sensor import TimeSensor", []),
        ("from airflow.operators.dummy import DummyOperator", ["removed_api"]),
        (
            "from airflow.providers.common.sql.sensors.sql import SqlSensor as Wait\nWait()",
            ["replaceable_sensor"],
        ),
        ("from airflow.providers.amazon.aws.sensors.emr import EmrStepSensor\nEmrStepSensor()", []),
        (
            HOOK + "@task.branch\ndef pick():\n    return PostgresHook().get_first('q')",
            ["branch_on_outside_data"],
        ),
        (
            OPERATORS + "BranchPythonOperator(python_callable=lambda: Variable.get('mode'))",
            ["branch_on_outside_data"],
        ),
        ("@task.branch\ndef pick(logical_date):\n    return str(logical_date.weekday())", []),
    ],
)
def test_what_a_rule_could_replace_is_advice_and_does_not_fail(linter, source, codes):
    assert linter.codes(source) == codes
    assert linter.run().exit_code == 0
